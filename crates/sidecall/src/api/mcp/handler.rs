//! One request, served by rmcp.

use std::sync::{Arc, OnceLock};

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderValue, Request, StatusCode, header};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ErrorCode, Implementation, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;

use super::client::Client;
use super::message::Arguments;
use crate::api::ApiError;
use crate::dispatch::{Event, Reply};

/// `arguments` is none if the body is no message that they could be taken from.
pub(super) async fn serve(
    client: Arc<Client>,
    mut parts: Parts,
    body: Bytes,
    arguments: Option<Arguments>,
) -> Response {
    // rmcp checks the host to protect servers that have no keys from web pages. Here every request has shown a key.
    parts.headers.insert(header::HOST, HeaderValue::from_static("localhost"));
    let config = StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
    let handler = Arc::new(Handler { client, arguments, refused: OnceLock::new() });
    let shared = handler.clone();
    let service =
        StreamableHttpService::new(move || Ok(shared.clone()), Arc::new(NeverSessionManager::default()), config);

    let mut response = service.handle(Request::from_parts(parts, Body::from(body))).await.map(Body::new);
    if let Some(status) = handler.refused.get() {
        *response.status_mut() = *status;
    }
    response
}

/// The pipeline's own mistake, with the API's error code as its `data`.
pub(super) fn rpc_error(ApiError { status, error }: ApiError) -> ErrorData {
    let code = if status.is_server_error() { ErrorCode::INTERNAL_ERROR } else { ErrorCode::INVALID_REQUEST };
    ErrorData::new(code, error.message, Some(json!({"code": error.code})))
}

struct Handler {
    client: Arc<Client>,
    arguments: Option<Arguments>,
    /// The status that a refusal has on every other route. rmcp would send it with 200.
    refused: OnceLock<StatusCode>,
}

impl Handler {
    fn refuse(&self, error: ApiError) -> ErrorData {
        self.refused.get_or_init(|| error.status);
        rpc_error(error)
    }

    async fn dispatch(&self, name: &str, arguments: Option<String>, context: &RequestContext<RoleServer>) -> Reply {
        let Some(token) = context.meta.get_progress_token() else {
            return self.client.call_tool(&context.id, name, arguments).await;
        };
        let mut speaking = self.client.call_tool_speaking(&context.id, name, arguments);
        let mut spoken = 0.0;
        loop {
            match speaking.next().await {
                Event::Result(reply) => return *reply,
                Event::Speech(text) => {
                    spoken += 1.0;
                    let progress = ProgressNotificationParam::new(token.clone(), spoken).with_message(text);
                    // It fails only if the client has left, which cancels the request.
                    context.peer.notify_progress(progress).await.ok();
                }
            }
        }
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.client.list_tools().await.map(ListToolsResult::with_all_items).map_err(|error| self.refuse(error))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(Arguments(arguments)) = &self.arguments else {
            return Err(ErrorData::invalid_params("the request repeats a field, or has one of the wrong type", None));
        };
        let dispatch = self.dispatch(&request.name, arguments.clone(), &context);
        let reply = context.ct.run_until_cancelled(dispatch).await;
        let reply = reply.ok_or_else(|| ErrorData::internal_error("the client has left", None))?;
        self.client.result(reply).map(CallToolResponse::from).map_err(|error| self.refuse(error))
    }
}
