//! What an MCP client can do: list, call and cancel. The direct answer and rmcp's both come from here.

use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue};
use rmcp::model::{self, CallToolResult, ContentBlock, RequestId, ToolAnnotations};
use serde_json::Value;
use sidecall_core::id::Id;
use sidecall_core::json::excerpt;
use sidecall_core::outcome::Outcome;
use sidecall_core::retry::Effect;
use sidecall_core::tool::Tool;

use super::message::Generation;
use super::session::Session;
use crate::api::dispatch::within_grant;
use crate::api::ident::{Ident, MAX_ID_CHARS};
use crate::api::providers::with_offered;
use crate::api::views::content_for;
use crate::api::{ApiError, App};
use crate::directory::Caller;
use crate::dispatch::{Refusal, Reply, Speaking, ToolCall};
use crate::traceparent;

static CALL_ID: HeaderName = HeaderName::from_static("x-call-id");

/// The sender of one request.
pub(super) struct Client {
    app: Arc<App>,
    caller: Caller,
    call_id: Option<String>,
    call_key: Option<Id>,
    generation: Generation,
    session: Option<Session>,
    traceparent: Option<HeaderValue>,
}

impl Client {
    pub(super) fn new(app: Arc<App>, caller: Caller, headers: &HeaderMap) -> Result<Self, ApiError> {
        let named = headers.get(&CALL_ID).map(|value| {
            let text = str::from_utf8(value.as_bytes()).map_err(|error| error.to_string());
            text.and_then(Ident::try_from).map_err(|problem| ApiError::invalid(format!("X-Call-Id: {problem}")))
        });
        let named = ToolCall { call_id: named.transpose()?.map(|id| id.0), ..ToolCall::default() };
        let ToolCall { call_id, call_key, .. } = within_grant(&caller, named)?;
        Ok(Self {
            app,
            caller,
            call_id,
            call_key,
            generation: Generation::of(headers),
            session: Session::of(headers),
            traceparent: traceparent::continued(headers),
        })
    }

    pub(super) async fn list_tools(&self) -> Result<Vec<model::Tool>, ApiError> {
        let agent = match &self.call_id {
            Some(call_id) => self.app.dispatcher.agent_of(&self.caller.tenant, call_id, self.call_key).await?,
            None => None,
        };
        Ok(with_offered(&self.caller, agent.as_deref(), |tools| tools.iter().map(|tool| listed(tool)).collect()))
    }

    pub(super) fn may_speak(&self, name: &str) -> bool {
        self.caller.tenant.tools.tools.get(name).is_some_and(|tool| !tool.speech.is_empty())
    }

    /// Dropping the future cancels the dispatch.
    pub(super) fn call_tool(
        &self,
        request: &RequestId,
        name: &str,
        arguments: Option<String>,
    ) -> impl Future<Output = Reply> + use<> {
        self.app.dispatcher.dispatch(self.caller.tenant.clone(), self.tool_call(request, name, arguments))
    }

    pub(super) fn call_tool_speaking(&self, request: &RequestId, name: &str, arguments: Option<String>) -> Speaking {
        self.app.dispatcher.dispatch_speaking(self.caller.tenant.clone(), self.tool_call(request, name, arguments))
    }

    /// The content says by itself what went wrong, because some clients ignore `isError`.
    pub(super) fn result(&self, reply: Reply) -> Result<CallToolResult, ApiError> {
        let result = reply?;
        let content = vec![ContentBlock::text(content_for(&self.caller, &result))];
        Ok(match result.outcome {
            Outcome::Ok | Outcome::Pending => CallToolResult::success(content),
            Outcome::Failed | Outcome::Unknown => CallToolResult::error(content),
        })
    }

    /// Without a session the id could be any client's, so nothing is cancelled.
    pub(super) async fn cancel(&self, request: &RequestId) -> Result<(), ApiError> {
        let (Some(call_id), Some(tool_call_id)) = self.place(request) else { return Ok(()) };
        match self.app.dispatcher.cancel(&self.caller.tenant, &call_id, self.call_key, Some(&tool_call_id)).await {
            // The protocol has a cancel ignored if there is nothing to cancel.
            Ok(()) | Err(Refusal::NoSuchCall | Refusal::CallEnded) => Ok(()),
            Err(refusal) => Err(refusal.into()),
        }
    }

    fn tool_call(&self, request: &RequestId, name: &str, arguments: Option<String>) -> ToolCall {
        let (call_id, tool_call_id) = self.place(request);
        ToolCall {
            name: excerpt(name, MAX_ID_CHARS),
            arguments,
            tool_call_id,
            never_retried: true,
            // To these clients a disconnect is no cancel. A write is still stopped: the model will not hear of it.
            read_outlives_waiter: self.generation == Generation::Handshake,
            call_id,
            alone: self.call_id.is_none(),
            call_key: self.call_key,
            traceparent: self.traceparent.clone(),
            ..ToolCall::default()
        }
    }

    /// The call id and tool-call id under which a cancel finds this request's dispatch.
    fn place(&self, request: &RequestId) -> (Option<String>, Option<String>) {
        let name = self.session.map(|session| session.name(request));
        let call_id = self.call_id.clone().or_else(|| name.map(|name| self.caller.tenant.call_id_from(name)));
        (call_id, name.map(|name| format!("mcp_{name:032x}")))
    }
}

fn listed(tool: &Tool) -> model::Tool {
    let Value::Object(schema) = tool.schema.inlined() else { unreachable!("parameters are an object's schema") };
    let reads = tool.effect == Effect::Read;
    let hints = ToolAnnotations::new().read_only(reads).destructive(!reads).idempotent(tool.effect != Effect::Write);
    model::Tool::new(tool.name.clone(), tool.description.clone(), schema).with_annotations(hints)
}
