//! `/v1/tenants`: the operator's routes.

use std::sync::Arc;

use axum::extract::State;
use http::StatusCode;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::auth::Operator;
use super::body::{Json, Path};
use super::{ApiError, App, Routes};
use crate::directory::{Credentials, TenantSettings, TenantView};
use crate::record_view::Time;
use crate::tenant::Limits;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_tenants, create_tenant)).routes(routes!(put_tenant, delete_tenant))
}

#[derive(Serialize, ToSchema)]
struct TenantSummary {
    id: String,
    name: String,
    allow: Vec<String>,
    limits: Limits,
    created_at: Time,
    /// A key with the scope `manage`. It is shown only when the tenant is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    api_key: Option<String>,
    /// It is shown only when the tenant is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    signing_secret: Option<String>,
}

impl TenantSummary {
    fn of(TenantView { id, name, allow, limits, created_at }: TenantView, credentials: Option<Credentials>) -> Self {
        let (api_key, signing_secret) = credentials.map(|made| (made.api_key, made.signing_secret)).unzip();
        Self { id, name, allow, limits, created_at: Time(created_at), api_key, signing_secret }
    }
}

#[derive(Serialize, ToSchema)]
struct TenantList {
    tenants: Vec<TenantSummary>,
}

/// List tenants, oldest first
///
/// The default tenant is not among them.
#[utoipa::path(get, path = "/v1/tenants", tag = "tenants", responses((status = 200, description = "All of them", body = TenantList)))]
async fn list_tenants(State(app): State<Arc<App>>, _: Operator) -> axum::Json<TenantList> {
    let tenants = app.directory.tenants().into_iter().map(|tenant| TenantSummary::of(tenant, None));
    axum::Json(TenantList { tenants: tenants.collect() })
}

type Saved = Result<(StatusCode, axum::Json<TenantSummary>), ApiError>;

async fn save(app: &App, id: Option<&str>, settings: TenantSettings) -> Saved {
    let (tenant, credentials) = app.directory.put_tenant(id, settings).await?;
    let status = if credentials.is_some() { StatusCode::CREATED } else { StatusCode::OK };
    Ok((status, axum::Json(TenantSummary::of(tenant, credentials))))
}

/// Make a tenant
#[utoipa::path(post, path = "/v1/tenants", tag = "tenants", request_body = TenantSettings, responses((status = 201, description = "Made, with a new UUID", body = TenantSummary)))]
async fn create_tenant(State(app): State<Arc<App>>, _: Operator, Json(settings): Json<TenantSettings>) -> Saved {
    save(&app, None, settings).await
}

/// Change a tenant, or make one with this id
#[utoipa::path(put, path = "/v1/tenants/{id}", tag = "tenants", params(("id" = String, Path, pattern = "^[A-Za-z0-9_-][A-Za-z0-9._-]{0,127}$")), request_body = TenantSettings, responses(
    (status = 201, description = "Made", body = TenantSummary),
    (status = 200, description = "Changed", body = TenantSummary),
))]
async fn put_tenant(
    State(app): State<Arc<App>>,
    _: Operator,
    Path(id): Path,
    Json(settings): Json<TenantSettings>,
) -> Saved {
    save(&app, Some(&id), settings).await
}

/// Erase a tenant and everything that it has
#[utoipa::path(delete, path = "/v1/tenants/{id}", tag = "tenants", params(("id" = String, Path)), responses((status = 204, description = "Erased")))]
async fn delete_tenant(State(app): State<Arc<App>>, _: Operator, Path(id): Path) -> Result<StatusCode, ApiError> {
    app.directory.delete_tenant(&id).await?;
    Ok(StatusCode::NO_CONTENT)
}
