//! `/v1/calls`: a call's life.

use std::num::NonZeroU32;
use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sidecall_core::context::{CallDetails, Channel, Direction, Vars};
use sidecall_core::fingerprint::Fingerprint;
use sidecall_core::id::Id;
use sidecall_core::retry::Effect;
use sidecall_core::tool::Tool;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::auth::{InCall, Manager, Pipeline};
use super::body::{Filters, Json, Path, page_size};
use super::ident::Ident;
use super::views::CallSummary;
use super::{ApiError, App, Routes};
use crate::directory::Grant;
use crate::dispatch::{CallView, Opening};
use crate::store::CallFilter;

/// A call's details go into every envelope and are indexed, so they are kept short.
const MAX_DETAIL_CHARS: usize = 256;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(start_call, list_calls))
        .routes(routes!(get_call, change_call, erase_call))
        .routes(routes!(end_call))
}

pub(super) fn token_routes() -> Routes {
    Routes::new().routes(routes!(cancel))
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct StartCall {
    /// Made if absent.
    call_id: Option<Ident>,
    /// One of the tool file's `agents`; all tools if absent.
    agent: Option<String>,
    channel: Option<Channel>,
    direction: Option<Direction>,
    from_number: Option<String>,
    to_number: Option<String>,
    origin_domain: Option<String>,
    jurisdiction: Option<String>,
    #[schema(value_type = Option<Object>)]
    vars: Option<Vars>,
    #[schema(value_type = Option<Object>)]
    metadata: Option<Map<String, Value>>,
}

impl StartCall {
    pub(crate) fn into_opening(self) -> Result<Opening, ApiError> {
        let Self {
            call_id,
            agent,
            channel,
            direction,
            from_number,
            to_number,
            origin_domain,
            jurisdiction,
            vars,
            metadata,
        } = self;
        let texts = [
            ("agent", &agent),
            ("from_number", &from_number),
            ("to_number", &to_number),
            ("origin_domain", &origin_domain),
            ("jurisdiction", &jurisdiction),
        ];
        if let Some((name, _)) =
            texts.iter().find(|(_, text)| text.as_ref().is_some_and(|text| text.chars().count() > MAX_DETAIL_CHARS))
        {
            return Err(ApiError::invalid(format!("{name}: it has at most {MAX_DETAIL_CHARS} characters")));
        }
        let (channel, direction) = (channel.unwrap_or_default(), direction.unwrap_or_default());
        let details =
            CallDetails { agent, channel, direction, from_number, to_number, origin_domain, jurisdiction, metadata };
        Ok(Opening { call_id: call_id.map(|id| id.0), details, vars: vars.unwrap_or_default() })
    }
}

#[derive(Serialize, ToSchema)]
struct StartedCall<'a> {
    call_id: &'a str,
    /// A bearer key for this call alone, fit for a browser or an MCP client.
    token: String,
    #[schema(value_type = Object)]
    vars: &'a Vars,
    tools: Vec<OfferedTool<'a>>,
}

#[derive(Serialize, ToSchema)]
struct OfferedTool<'a> {
    name: &'a str,
    description: &'a str,
    /// The JSON Schema that the model sees: constants are removed.
    #[schema(value_type = Object)]
    parameters: &'a Value,
    effect: Effect,
    /// In seconds.
    timeout: f64,
    /// The longest that a dispatch can take, in seconds. Present only where `timeout` covers each attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    total_timeout: Option<f64>,
    speech: Vec<SpeechLine>,
}

#[derive(Serialize, ToSchema)]
struct SpeechLine {
    after: f64,
    text: String,
}

impl<'a> OfferedTool<'a> {
    fn of(tool: &'a Tool) -> Self {
        let speech =
            tool.speech.iter().map(|line| SpeechLine { after: line.after.as_secs_f64(), text: line.text.to_string() });
        let longest = tool.retry.longest(tool.timeout);
        Self {
            name: &tool.name,
            description: &tool.description,
            parameters: tool.schema.visible(),
            effect: tool.effect,
            timeout: tool.timeout.as_secs_f64(),
            total_timeout: (longest != tool.timeout).then_some(longest.as_secs_f64()),
            speech: speech.collect(),
        }
    }
}

/// Start a call
#[utoipa::path(post, path = "/v1/calls", tag = "calls", request_body = Option<StartCall>, params(
    ("Idempotency-Key" = Option<String>, Header, description = "Makes a request with no `call_id` safe to retry: the id is made from it"),
), responses(
    (status = 201, description = "Started", body = StartedCall),
    (status = 200, description = "The same request had started it already", body = StartedCall),
))]
async fn start_call(
    State(app): State<Arc<App>>,
    Pipeline(tenant): Pipeline,
    headers: HeaderMap,
    Json(body): Json<StartCall>,
) -> Result<Response, ApiError> {
    let mut opening = body.into_opening()?;
    let key = headers.get("idempotency-key").filter(|key| !key.is_empty());
    opening.call_id = opening.call_id.or_else(|| key.map(|key| tenant.call_id_from(Fingerprint::of([key]).0)));
    let opened = app.dispatcher.start_call(&tenant, opening).await?;
    let CallView { key, head } = &opened.call;
    let answer = StartedCall {
        call_id: &opened.call_id,
        token: app.directory.call_token(&tenant, &opened.call_id, *key),
        vars: head.vars(),
        tools: tenant.tools.offered(head.details.agent.as_deref()).map(|tool| OfferedTool::of(tool)).collect(),
    };
    Ok((if opened.started { StatusCode::CREATED } else { StatusCode::OK }, axum::Json(answer)).into_response())
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct CallQuery {
    /// Only the calls from or to this number.
    number: Option<String>,
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The last answer's `next_cursor`.
    #[param(value_type = Option<String>, pattern = "^[0-9a-fA-F]{16}$")]
    cursor: Option<Id>,
}

#[derive(Serialize, ToSchema)]
struct CallList {
    calls: Vec<CallSummary>,
    #[schema(value_type = Option<String>)]
    next_cursor: Option<Id>,
}

/// List calls, newest first
#[utoipa::path(get, path = "/v1/calls", tag = "records", params(CallQuery), responses((status = 200, description = "A page", body = CallList)))]
async fn list_calls(
    State(app): State<Arc<App>>,
    Manager(tenant): Manager,
    Filters(query): Filters<CallQuery>,
) -> Result<axum::Json<CallList>, ApiError> {
    // A `+` that was typed into a query arrives as a space.
    let number =
        query.number.map(|number| number.strip_prefix(' ').map_or(number.clone(), |digits| format!("+{digits}")));
    let store = app.dispatcher.store();
    let page = store
        .of(tenant.key)
        .list_calls(CallFilter { number, cursor: query.cursor, limit: page_size(query.limit)? })
        .await?;
    let calls = page.items.into_iter().map(|row| CallSummary::of(row.call_id, row.key, &row.head, store.now()));
    Ok(axum::Json(CallList { calls: calls.collect(), next_cursor: page.next_cursor }))
}

type Summary = Result<axum::Json<CallSummary>, ApiError>;

fn summary(app: &App, call_id: String, call: &CallView) -> Summary {
    Ok(axum::Json(CallSummary::of(call_id, call.key, &call.head, app.dispatcher.store().now())))
}

/// Read a call
#[utoipa::path(get, path = "/v1/calls/{call_id}", tag = "calls", params(("call_id" = String, Path)), responses((status = 200, description = "The call", body = CallSummary)))]
async fn get_call(State(app): State<Arc<App>>, Pipeline(tenant): Pipeline, Path(call_id): Path) -> Summary {
    let call = app.dispatcher.call(&tenant, &call_id).await?;
    summary(&app, call_id, &call)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ChangeCall {
    /// Merged into the call's variables; `null` unsets one.
    #[schema(value_type = Option<Object>)]
    vars: Option<Vars>,
    #[schema(value_type = Option<i64>, minimum = 1, maximum = 4_294_967_295_u32)]
    turn: Option<NonZeroU32>,
}

/// Set a call's variables or turn
#[utoipa::path(patch, path = "/v1/calls/{call_id}", tag = "calls", params(("call_id" = String, Path)), request_body = Option<ChangeCall>, responses((status = 200, description = "The call", body = CallSummary)))]
async fn change_call(
    State(app): State<Arc<App>>,
    Pipeline(tenant): Pipeline,
    Path(call_id): Path,
    Json(body): Json<ChangeCall>,
) -> Summary {
    let call = app
        .dispatcher
        .change_call(&tenant, &call_id, &body.vars.unwrap_or_default(), body.turn.map(NonZeroU32::get))
        .await?;
    summary(&app, call_id, &call)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CancelRequest {
    /// With none, every running dispatch is cancelled.
    tool_call_id: Option<Ident>,
}

/// Cancel a dispatch
///
/// Also for one that has finished, if an interruption kept its result from the model.
#[utoipa::path(post, path = "/v1/calls/{call_id}/cancel", tag = "calls", params(("call_id" = String, Path)), request_body = Option<CancelRequest>, responses((status = 204, description = "Cancelled")))]
async fn cancel(
    State(app): State<Arc<App>>,
    InCall(caller): InCall,
    Path(call_id): Path,
    Json(body): Json<CancelRequest>,
) -> Result<StatusCode, ApiError> {
    let key = match &caller.grant {
        Grant::Call { call_id: own, key } if *own == call_id => Some(*key),
        Grant::Call { .. } => return Err(ApiError::forbidden("a call token works for its own call alone")),
        _ => None,
    };
    app.dispatcher.cancel(&caller.tenant, &call_id, key, body.tool_call_id.as_ref().map(|id| id.0.as_str())).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// End a call
#[utoipa::path(post, path = "/v1/calls/{call_id}/end", tag = "calls", params(("call_id" = String, Path)), responses((status = 200, description = "The call", body = CallSummary)))]
async fn end_call(State(app): State<Arc<App>>, Pipeline(tenant): Pipeline, Path(call_id): Path) -> Summary {
    let call = app.dispatcher.end_call(&tenant, &call_id).await?;
    summary(&app, call_id, &call)
}

/// Erase a call, its records and its unsent notifications
#[utoipa::path(delete, path = "/v1/calls/{call_id}", tag = "records", params(("call_id" = String, Path)), responses((status = 204, description = "Erased")))]
async fn erase_call(
    State(app): State<Arc<App>>,
    Manager(tenant): Manager,
    Path(call_id): Path,
) -> Result<StatusCode, ApiError> {
    app.dispatcher.erase_call(&tenant, &call_id).await?;
    Ok(StatusCode::NO_CONTENT)
}
