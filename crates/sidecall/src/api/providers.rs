//! `GET /v1/tools/for/{provider}`: an agent's tools, ready to pass to a model's API.

use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde::Deserialize;
use sidecall_core::provider::{self, Provider};
use sidecall_core::tool::Tool;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::auth::InCall;
use super::body::{Filters, Path};
use super::{ApiError, App, Routes};
use crate::directory::{Caller, Grant};
use crate::dispatch::Refusal;
use crate::heavy;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(tools_for))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct AgentQuery {
    /// One of the tool file's `agents`; all tools if absent. A call token always gets its own call's agent.
    agent: Option<String>,
}

/// List tools for a model provider
///
/// The answer is the value to pass as that provider's `tools`, with constants removed and local `$ref`s written out.
#[utoipa::path(get, path = "/v1/tools/for/{provider}", tag = "calls", params(
    ("provider" = String, Path, example = "anthropic", description = "`openai-chat`, `openai-responses`, `openai-realtime`, `anthropic` or `gemini`"),
    AgentQuery,
), responses((status = 200, description = "The list", body = Vec<Object>)))]
async fn tools_for(
    State(app): State<Arc<App>>,
    InCall(caller): InCall,
    Path(provider): Path,
    Filters(query): Filters<AgentQuery>,
) -> Result<Response, ApiError> {
    let provider: Provider = provider.parse().map_err(ApiError::not_found)?;
    let agent = match (&caller.grant, query.agent) {
        (Grant::Call { call_id, key }, asked) => {
            let own = app.dispatcher.agent_of(&caller.tenant, call_id, Some(*key)).await?;
            if asked.is_some() && asked != own {
                return Err(ApiError::forbidden("a call token lists its own call's tools alone; leave out agent"));
            }
            own
        }
        (_, Some(unknown)) if !caller.tenant.tools.has_agent(&unknown) => {
            return Err(Refusal::NoSuchAgent(unknown).into());
        }
        (_, asked) => asked,
    };
    let list = with_offered(&caller, agent.as_deref(), |tools| {
        let entries = tools.iter().map(|tool| (tool.name.as_str(), tool.description.as_str(), tool.schema.inlined()));
        provider::tool_list(provider, entries).map(|list| axum::Json(list).into_response())
    });
    list.map_err(|message| ApiError::new(StatusCode::CONFLICT, "unsupported_name", message))
}

/// Makes a list of an agent's tools. Writing out its `$ref`s can make even one tool large, so it is always made
/// without holding up the dispatches on this thread.
pub(super) fn with_offered<T>(caller: &Caller, agent: Option<&str>, list: impl FnOnce(&[&Arc<Tool>]) -> T) -> T {
    let tools: Vec<_> = caller.tenant.tools.offered(agent).collect();
    heavy::always(|| list(&tools))
}
