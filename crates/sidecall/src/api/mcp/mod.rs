//! `/mcp`: the tools over the Model Context Protocol's streamable HTTP, with nothing kept between requests.
//!
//! The protocol is rmcp's. It starts a service, with tasks and channels, for each request, which costs more than a
//! whole dispatch. So a plain `tools/call` is answered here, and any message that leaves a doubt goes to rmcp.

mod client;
mod handler;
mod message;
mod session;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use rmcp::model::{CallToolResult, RequestId, ServerJsonRpcMessage, ServerResult};
use utoipa_axum::routes;

use self::client::Client;
use self::message::{Generation, Message};
use self::session::Session;
use super::auth::InCall;
use super::views::json_response;
use super::{ApiError, App, MAX_BODY_BYTES, Routes};

pub(super) fn routes() -> Routes {
    // There is no stream to listen to and no session to end, but only the holder of a key is told so.
    let post_only = async |_: InCall| {
        let refusal = ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", "send MCP messages by POST");
        ([(header::ALLOW, "POST")], refusal)
    };
    Routes::new().routes(routes!(mcp)).route("/mcp", get(post_only).delete(post_only))
}

/// Speak MCP
///
/// Streamable HTTP, for protocol versions up to 2025-11-25 and for 2026-07-28. The call is the token's, or the one in
/// `X-Call-Id`; with neither, each tool call is a call of its own.
#[utoipa::path(post, path = "/mcp", tag = "calls", params(("X-Call-Id" = Option<String>, Header, min_length = 1, max_length = 128)), request_body = Object, responses(
    (status = 200, description = "A JSON-RPC answer", content((Object = "application/json"), (String = "text/event-stream"))),
    (status = 202, description = "A notification was taken"),
    (status = 400, description = "The message or its headers are wrong", content((Object = "application/json"), (String = "text/plain"))),
    (status = 404, description = "There is no such method, call or tenant", body = Object),
    (status = 406, description = "`Accept` must allow both `application/json` and `text/event-stream`"),
    (status = 409, description = "The call has ended", body = Object),
    (status = 415, description = "The body is no JSON-RPC message"),
    (status = 503, description = "The store is unavailable", body = Object),
))]
pub(super) async fn mcp(
    State(app): State<Arc<App>>,
    InCall(caller): InCall,
    request: Request,
) -> Result<Response, ApiError> {
    let (mut parts, body) = request.into_parts();
    spell_out_accept(&mut parts.headers);
    let bytes = Box::pin(app.intake.read(body, MAX_BODY_BYTES, || Some(caller.tenant.key))).await?;
    let client = Client::new(app, caller, &parts.headers)?;
    let message = Message::read(&bytes);

    if let Some(plain) = message.as_ref().and_then(|message| message.plain_call(&parts.headers))
        && !(plain.wants_progress && client.may_speak(plain.name))
    {
        let reply = client.call_tool(&plain.id, plain.name, plain.arguments.map(str::to_owned));
        let (id, generation) = (plain.id, plain.generation);
        // They hold the connection's read buffer, which a waiting dispatch has no use for.
        drop(message);
        drop((parts, bytes));
        return Ok(answer(id, generation, client.result(reply.await)));
    }
    Box::pin(through_rmcp(client, parts, &bytes, message)).await
}

/// In HTTP, `*/*` and no `Accept` at all take every type, but rmcp looks for its two by name.
fn spell_out_accept(headers: &mut HeaderMap) {
    if headers.get(header::ACCEPT).is_none_or(|accept| accept.to_str().is_ok_and(|types| types.contains("*/*"))) {
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    }
}

fn answer(id: RequestId, generation: Generation, result: Result<CallToolResult, ApiError>) -> Response {
    let (status, message) = match result {
        Ok(result) => {
            let mut result = ServerResult::CallToolResult(result);
            if generation == Generation::Handshake {
                result.strip_result_type_for_legacy_peer();
            }
            (StatusCode::OK, ServerJsonRpcMessage::response(result, id))
        }
        Err(error) => (error.status, ServerJsonRpcMessage::error(handler::rpc_error(error), Some(id))),
    };
    let mut json = Vec::with_capacity(512);
    serde_json::to_writer(&mut json, &message).expect("a message is plain data");
    (status, json_response(json)).into_response()
}

/// rmcp judges and answers the message. It has no sessions here, so their one use, cancelling, is added around it.
async fn through_rmcp(
    client: Client,
    parts: Parts,
    bytes: &Bytes,
    message: Option<Message<'_>>,
) -> Result<Response, ApiError> {
    let client = Arc::new(client);
    let Some(message) = message else { return Ok(handler::serve(client, parts, bytes.clone(), None).await) };
    let (rest, arguments) = message.split();
    let mut response = handler::serve(client.clone(), parts, rest.into(), Some(arguments)).await;
    if response.status().is_success() {
        if message.is_initialize() {
            Session::new().announce(response.headers_mut());
        } else if let Some(request) = message.cancelled_request() {
            client.cancel(&request).await?;
        }
    }
    Ok(response)
}
