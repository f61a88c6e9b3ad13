//! `/v1/secrets` and the signing secret. A value goes in, and is never read back.

use std::sync::Arc;

use axum::extract::State;
use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::auth::Manager;
use super::body::{Json, Path};
use super::{ApiError, App, Routes};
use crate::directory::SecretView;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_secrets))
        .routes(routes!(put_secret, delete_secret))
        .routes(routes!(rotate_signing_secret))
}

#[derive(Serialize, ToSchema)]
struct SecretList {
    secrets: Vec<SecretView>,
}

/// List the names of secrets
#[utoipa::path(get, path = "/v1/secrets", tag = "secrets", responses((status = 200, description = "All of them", body = SecretList)))]
async fn list_secrets(
    State(app): State<Arc<App>>,
    Manager(tenant): Manager,
) -> Result<axum::Json<SecretList>, ApiError> {
    Ok(axum::Json(SecretList { secrets: app.directory.secrets(&tenant)? }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SecretValue {
    /// Up to 64 KiB.
    value: String,
}

/// Set what `${NAME}` stands for
///
/// The tools that use it get the new value at once.
#[utoipa::path(put, path = "/v1/secrets/{name}", tag = "secrets", params(("name" = String, Path, pattern = "^[A-Za-z0-9_]{1,128}$")), request_body = SecretValue, responses((status = 204, description = "Set")))]
async fn put_secret(
    State(app): State<Arc<App>>,
    Manager(tenant): Manager,
    Path(name): Path,
    Json(SecretValue { value }): Json<SecretValue>,
) -> Result<StatusCode, ApiError> {
    app.directory.put_secret(&tenant, &name, value).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Delete a secret that nothing uses
#[utoipa::path(delete, path = "/v1/secrets/{name}", tag = "secrets", params(("name" = String, Path)), responses((status = 204, description = "Deleted")))]
async fn delete_secret(
    State(app): State<Arc<App>>,
    Manager(tenant): Manager,
    Path(name): Path,
) -> Result<StatusCode, ApiError> {
    app.directory.delete_secret(&tenant, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Serialize, ToSchema)]
struct Rotated {
    /// It is shown only now.
    signing_secret: String,
}

/// Make a new signing secret
///
/// For 72 hours requests are signed with both, the old one first.
#[utoipa::path(post, path = "/v1/signing-secret/rotate", tag = "secrets", responses((status = 200, description = "The new secret", body = Rotated)))]
async fn rotate_signing_secret(
    State(app): State<Arc<App>>,
    Manager(tenant): Manager,
) -> Result<axum::Json<Rotated>, ApiError> {
    Ok(axum::Json(Rotated { signing_secret: app.directory.rotate_signing_secret(&tenant).await? }))
}
