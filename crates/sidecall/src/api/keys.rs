//! `/v1/keys`: a tenant's API keys.

use std::sync::Arc;

use axum::extract::State;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::auth::Manager;
use super::body::{Json, Path};
use super::{ApiError, App, Routes};
use crate::directory::{KeyView, Scope};
use crate::record_view::Time;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(list_keys, create_key)).routes(routes!(revoke_key))
}

#[derive(Serialize, ToSchema)]
struct KeySummary {
    id: String,
    scope: Scope,
    name: Option<String>,
    created_at: Time,
    /// The key itself. It is shown only when it is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

impl KeySummary {
    fn of(KeyView { id, scope, name, created_at }: KeyView, key: Option<String>) -> Self {
        Self { id, scope, name, created_at: Time(created_at), key }
    }
}

#[derive(Serialize, ToSchema)]
struct KeyList {
    keys: Vec<KeySummary>,
}

/// List keys, oldest first
#[utoipa::path(get, path = "/v1/keys", tag = "keys", responses((status = 200, description = "All of them", body = KeyList)))]
async fn list_keys(State(app): State<Arc<App>>, Manager(tenant): Manager) -> Result<axum::Json<KeyList>, ApiError> {
    let keys = app.directory.keys(&tenant)?.into_iter().map(|view| KeySummary::of(view, None));
    Ok(axum::Json(KeyList { keys: keys.collect() }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewKey {
    scope: Scope,
    /// To tell it from the others by.
    #[schema(min_length = 1, max_length = 200)]
    name: Option<String>,
}

/// Make a key
#[utoipa::path(post, path = "/v1/keys", tag = "keys", request_body = NewKey, responses((status = 201, description = "Made", body = KeySummary)))]
async fn create_key(
    State(app): State<Arc<App>>,
    Manager(tenant): Manager,
    Json(NewKey { scope, name }): Json<NewKey>,
) -> Result<(StatusCode, axum::Json<KeySummary>), ApiError> {
    let (view, key) = app.directory.create_key(&tenant, scope, name).await?;
    Ok((StatusCode::CREATED, axum::Json(KeySummary::of(view, Some(key)))))
}

/// Revoke a key
#[utoipa::path(delete, path = "/v1/keys/{id}", tag = "keys", params(("id" = String, Path)), responses((status = 204, description = "Revoked")))]
async fn revoke_key(
    State(app): State<Arc<App>>,
    Manager(tenant): Manager,
    Path(id): Path,
) -> Result<StatusCode, ApiError> {
    app.directory.revoke_key(&tenant, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}
