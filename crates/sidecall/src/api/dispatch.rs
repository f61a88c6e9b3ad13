//! `POST /v1/dispatch`: the route that a caller is waiting on.

use std::borrow::Cow;
use std::convert::Infallible;
use std::num::NonZeroU32;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::sse::{self, Sse};
use axum::response::{IntoResponse, Response};
use http::header;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use sidecall_core::json::excerpt;
use sidecall_core::record::DispatchResult;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::auth::InCall;
use super::ident::{self, Ident, MAX_ID_CHARS};
use super::views::{json_response, result_json};
use super::{ApiError, App, MAX_BODY_BYTES, Routes, body};
use crate::directory::{Caller, Grant};
use crate::dispatch::{Event, Speaking, ToolCall};

const EVENT_STREAM: &str = "text/event-stream";

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(dispatch))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct DispatchRequest<'a> {
    /// The tool that the model called.
    #[serde(borrow)]
    name: Cow<'a, str>,
    /// An object, or the JSON text of one, as the model gave it.
    #[serde(borrow)]
    #[schema(value_type = Option<Value>)]
    arguments: Option<&'a RawValue>,
    /// The model's id for this tool call. With it, this request is safe to retry. `""` counts as none.
    #[serde(default, deserialize_with = "ident::unless_empty")]
    tool_call_id: Option<Ident>,
    /// A new one starts a call with defaults. With none, the dispatch is a call of its own.
    call_id: Option<Ident>,
    #[schema(value_type = Option<i64>, minimum = 1, maximum = 4_294_967_295_u32)]
    turn: Option<NonZeroU32>,
}

/// Run a tool call
///
/// Whatever the model or the endpoint did wrong is a 200 with a result. With `Accept: text/event-stream` the answer is
/// a `speech` event for each line whose time comes, and then one `result` event.
#[utoipa::path(post, path = "/v1/dispatch", tag = "calls", request_body = DispatchRequest, responses(
    (status = 200, description = "The result", content((DispatchResult = "application/json"), (String = "text/event-stream"))),
))]
pub(super) async fn dispatch(
    State(app): State<Arc<App>>,
    InCall(caller): InCall,
    request: Request,
) -> Result<Response, ApiError> {
    let accept = request.headers().get(header::ACCEPT).and_then(|accept| accept.to_str().ok());
    let streams = accept.is_some_and(|accept| accept.contains(EVENT_STREAM));
    let call = {
        let traceparent = crate::traceparent::continued(request.headers());
        // Boxed, so that a dispatch does not hold its room while it waits.
        let bytes = Box::pin(app.intake.read(request.into_body(), MAX_BODY_BYTES, || Some(caller.tenant.key))).await?;
        let DispatchRequest { name, arguments, tool_call_id, call_id, turn } = body::parse_borrowed(&bytes)?;
        let call = ToolCall {
            // A name that is too long is the model's mistake, so it gets `unknown_tool` and not a refusal.
            name: excerpt(&name, MAX_ID_CHARS),
            arguments: arguments.map(|raw| raw.get().to_owned()),
            tool_call_id: tool_call_id.map(|id| id.0),
            call_id: call_id.map(|id| id.0),
            turn: turn.map(NonZeroU32::get),
            traceparent,
            ..ToolCall::default()
        };
        within_grant(&caller, call)?
    };
    if streams {
        let speaking = app.dispatcher.dispatch_speaking(caller.tenant.clone(), call);
        return Box::pin(stream(caller, speaking)).await;
    }
    let result = app.dispatcher.dispatch(caller.tenant.clone(), call).await?;
    Ok(json_response(result_json(&caller, result)))
}

/// Holds a call token to its own call.
pub(crate) fn within_grant(caller: &Caller, call: ToolCall) -> Result<ToolCall, ApiError> {
    let Grant::Call { call_id, key } = &caller.grant else { return Ok(call) };
    if call.call_id.as_ref().is_some_and(|named| named != call_id) {
        return Err(ApiError::forbidden("a call token works for its own call alone; leave out call_id and X-Call-Id"));
    }
    if call.turn.is_some() {
        return Err(ApiError::forbidden("a call token cannot set the turn; leave it out"));
    }
    Ok(ToolCall { call_id: Some(call_id.clone()), call_key: Some(*key), ..call })
}

/// The response starts with the first event, so that a refusal still gets its own status.
async fn stream(caller: Caller, mut speaking: Speaking) -> Result<Response, ApiError> {
    let first = match speaking.next().await {
        Event::Result(reply) => Event::Result(Box::new(Ok((*reply)?))),
        speech => speech,
    };
    let events = futures_util::stream::unfold(Some((caller, speaking, Some(first))), async |state| {
        let (caller, mut speaking, first) = state?;
        let event = if let Some(first) = first { first } else { speaking.next().await };
        let (name, data, rest) = match event {
            Event::Speech(text) => ("speech", json!({"text": text}).to_string(), Some((caller, speaking, None))),
            Event::Result(reply) => match *reply {
                Ok(result) => ("result", String::from_utf8_lossy(&result_json(&caller, result)).into_owned(), None),
                Err(refusal) => ("error", json!(ApiError::from(refusal)).to_string(), None),
            },
        };
        Some((Ok::<_, Infallible>(sse::Event::default().event(name).data(data)), rest))
    });
    // nginx would otherwise hold the speech back until the result is in.
    Ok(([("x-accel-buffering", "no")], Sse::new(events)).into_response())
}
