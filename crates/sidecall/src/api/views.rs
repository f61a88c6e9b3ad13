//! Results and calls as the API shows them.

use std::sync::Arc;

use axum::response::Response;
use http::{HeaderValue, header};
use serde::Serialize;
use serde_json::{Map, Value, json};
use sidecall_core::call::Head;
use sidecall_core::context::{CallDetails, Vars};
use sidecall_core::id::Id;
use sidecall_core::record::DispatchResult;
use sidecall_core::time::Millis;
use utoipa::ToSchema;

use crate::directory::{Caller, Grant};
use crate::record_view::Time;

pub(super) fn json_response(json: Vec<u8>) -> Response {
    let mut response = Response::new(json.into());
    response.headers_mut().insert(header::CONTENT_TYPE, const { HeaderValue::from_static("application/json") });
    response
}

/// A result as its caller may see it. A call token may be in a browser, and gets only what the model does.
pub(super) fn result_json(caller: &Caller, result: DispatchResult) -> Vec<u8> {
    if !matches!(caller.grant, Grant::Call { .. }) {
        let mut json = Vec::with_capacity(512 + result.content.len() * 5 / 4);
        serde_json::to_writer(&mut json, &result).expect("a result is plain data");
        return json;
    }
    let content = content_for(caller, &result);
    let mut shown = json!(DispatchResult { content, ..result });
    if let Some(fields) = shown.as_object_mut() {
        fields.retain(|name, _| name != "vars" && name != "warnings");
        fields.get_mut("error").and_then(Value::as_object_mut).map(|error| error.shift_remove("message"));
    }
    shown.to_string().into_bytes()
}

/// `select` says that the rest of an answer is not for the token's holder, and an error's body is all rest.
pub(crate) fn content_for(caller: &Caller, result: &DispatchResult) -> String {
    let selects = || caller.tenant.tools.tools.get(&result.name).is_none_or(|tool| !tool.response.select.is_empty());
    if matches!(caller.grant, Grant::Call { .. })
        && result.error.is_some()
        && selects()
        && let Ok(mut content) = serde_json::from_str::<Map<String, Value>>(&result.content)
    {
        content.shift_remove("body");
        return Value::Object(content).to_string();
    }
    result.content.clone()
}

#[derive(Debug, Serialize, ToSchema)]
pub(super) struct CallSummary {
    call_id: String,
    #[schema(value_type = Object)]
    vars: Arc<Vars>,
    turn: u32,
    ended: bool,
    started_at: Time,
    ended_at: Option<Time>,
    #[serde(flatten)]
    details: CallDetails,
}

impl CallSummary {
    pub(super) fn of(call_id: String, key: Id, head: &Head, now: Millis) -> Self {
        let ended_at = head.ended_at(now).map(Time);
        let (vars, details) = (head.vars().clone(), CallDetails::clone(&head.details));
        Self {
            call_id,
            vars,
            turn: head.turn,
            ended: ended_at.is_some(),
            started_at: Time(key.time()),
            ended_at,
            details,
        }
    }
}
