//! How a tenant is doing: `/metrics` and `/v1/notifications`.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::IntoResponse;
use http::header;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::auth::{Manager, Monitor};
use super::{ApiError, App, Routes};
use crate::metrics::{self, Audience};
use crate::notify::ReceiverStatus;
use crate::tenant::Tenants;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_metrics)).routes(routes!(list_receivers))
}

/// Metrics for Prometheus
///
/// A key with the scope `metrics` or `manage` sees its tenant. The operator sees every tenant and the node, or the one
/// tenant in `Sidecall-Tenant`.
#[utoipa::path(get, path = "/metrics", tag = "operations", responses(
    (status = 200, description = "OpenMetrics text", body = String, content_type = "application/openmetrics-text"),
))]
async fn get_metrics(State(app): State<Arc<App>>, Monitor(tenant): Monitor) -> impl IntoResponse {
    let audience = tenant.map_or_else(|| Audience::Operator(app.directory.all()), Audience::Tenant);
    ([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::render(&app.dispatcher, audience).await)
}

#[derive(Serialize, ToSchema)]
struct ReceiverList {
    receivers: Vec<ReceiverStatus>,
}

/// See how notifications are being delivered
#[utoipa::path(get, path = "/v1/notifications", tag = "records", responses((status = 200, description = "Each receiver, in the order of the tool file", body = ReceiverList)))]
async fn list_receivers(State(app): State<Arc<App>>, Manager(tenant): Manager) -> Result<Json<ReceiverList>, ApiError> {
    Ok(Json(ReceiverList { receivers: app.dispatcher.notifier().status(&tenant).await? }))
}
