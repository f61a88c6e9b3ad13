//! `/v1/dispatches`: the record of every dispatch.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use sidecall_core::id::Id;
use sidecall_core::outcome::Outcome;
use sidecall_core::record::DispatchResult;
use sidecall_core::time::Millis;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::auth::Manager;
use super::body::{Filters, Path, page_size};
use super::{ApiError, App, Routes};
use crate::dispatch::Refusal;
use crate::record_view::RecordView;
use crate::store::RecordFilter;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_dispatches)).routes(routes!(get_dispatch)).routes(routes!(resend))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct RecordQuery {
    call_id: Option<String>,
    /// The tool's name.
    name: Option<String>,
    #[param(inline)]
    outcome: Option<Outcome>,
    /// Only those that started at or after this time: a date (UTC), RFC 3339, or seconds since 1970.
    since: Option<String>,
    /// Only those that finished, or are pending and started, at or after this time. For following the log.
    changed_since: Option<String>,
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The last answer's `next_cursor`.
    #[param(value_type = Option<String>, pattern = "^[0-9a-fA-F]{16}$")]
    cursor: Option<Id>,
}

#[derive(Serialize, ToSchema)]
struct RecordList {
    dispatches: Vec<RecordView>,
    #[schema(value_type = Option<String>)]
    next_cursor: Option<Id>,
}

/// List dispatches, newest first
#[utoipa::path(get, path = "/v1/dispatches", tag = "records", params(RecordQuery), responses((status = 200, description = "A page", body = RecordList)))]
async fn list_dispatches(
    State(app): State<Arc<App>>,
    Manager(tenant): Manager,
    Filters(query): Filters<RecordQuery>,
) -> Result<Json<RecordList>, ApiError> {
    let RecordQuery { call_id, name, outcome, since, changed_since, limit, cursor } = query;
    let (since, changed_since) = (time_filter("since", since)?, time_filter("changed_since", changed_since)?);
    let filter = RecordFilter { call_id, name, outcome, since, changed_since, cursor, limit: page_size(limit)? };
    let page = app.dispatcher.store().of(tenant.key).list_records(filter).await?;
    Ok(Json(RecordList {
        dispatches: page.items.into_iter().map(RecordView::brief).collect(),
        next_cursor: page.next_cursor,
    }))
}

fn time_filter(name: &str, text: Option<String>) -> Result<Option<Millis>, ApiError> {
    let advice = "give seconds since 1970, a date like 2027-01-31, or a time like 2027-01-31T09:00:00Z";
    // The `+` of an offset that was typed into a query arrives as a space.
    let read = |text: &str| parse_time(text).or_else(|| parse_time(&text.replace(' ', "+")));
    text.map(|text| read(&text).ok_or_else(|| ApiError::invalid(format!("{name}: {advice}")))).transpose()
}

/// Reads seconds since 1970, RFC 3339, or a date, which starts at midnight UTC.
pub(crate) fn parse_time(text: &str) -> Option<Millis> {
    match text.parse::<f64>() {
        Ok(seconds) => seconds.is_finite().then(|| Millis((seconds * 1000.0).round() as i64)),
        Err(_) => {
            let moment = text.parse::<jiff::Timestamp>().or_else(|_| format!("{text}T00:00:00Z").parse());
            moment.ok().map(|moment| Millis(moment.as_millisecond()))
        }
    }
}

fn dispatch_id(text: &str) -> Result<Id, Refusal> {
    text.parse().map_err(|_| Refusal::NoSuchDispatch)
}

/// Read a dispatch, with each request and response
#[utoipa::path(get, path = "/v1/dispatches/{dispatch_id}", tag = "records", params(("dispatch_id" = String, Path)), responses((status = 200, description = "The record", body = RecordView)))]
async fn get_dispatch(
    State(app): State<Arc<App>>,
    Manager(tenant): Manager,
    Path(id): Path,
) -> Result<Json<RecordView>, ApiError> {
    let found = app.dispatcher.store().of(tenant.key).record(dispatch_id(&id)?).await?;
    Ok(Json(RecordView::whole(found.ok_or(Refusal::NoSuchDispatch)?.1)))
}

/// Send a dispatch again
///
/// It runs with the context that it had, outside the live call: no repeat rule applies and no variable changes.
#[utoipa::path(post, path = "/v1/dispatches/{dispatch_id}/resend", tag = "records", params(("dispatch_id" = String, Path)), responses((status = 200, description = "The new result", body = DispatchResult)))]
async fn resend(
    State(app): State<Arc<App>>,
    Manager(tenant): Manager,
    Path(id): Path,
) -> Result<Json<DispatchResult>, ApiError> {
    Ok(Json(app.dispatcher.resend(tenant, dispatch_id(&id)?).await?))
}
