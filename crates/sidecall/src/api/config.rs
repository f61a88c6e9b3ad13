//! `/v1/config` and `/v1/tools`: a tenant's tool file, whole or tool by tool.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sidecall_core::tool::{Document, MAX_FILE_BYTES, Mistake, Syntax};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::auth::Manager;
use super::body::{Path, Query};
use super::{ApiError, App, MAX_BODY_BYTES, Routes};
use crate::directory::{Difference, DirectoryError};
use crate::heavy;
use crate::tenant::Tenant;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_config, put_config)).routes(routes!(list_tools)).routes(routes!(
        get_tool,
        put_tool,
        delete_tool
    ))
}

/// JSON or YAML, as the content type says. Clients such as curl send a type that says neither, and then the text decides.
async fn read_document(app: &App, tenant: &Tenant, request: Request, limit: usize) -> Result<Value, ApiError> {
    let (parts, body) = request.into_parts();
    let bytes = app.intake.read(body, limit, || Some(tenant.key)).await?;
    let content_type =
        parts.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let looks_like_json = matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'['));
    let is_json = content_type.contains("json") || looks_like_json && !content_type.contains("yaml");
    let document =
        heavy::if_large(bytes.len(), || Document::read(&bytes, if is_json { Syntax::Json } else { Syntax::Yaml }));
    Ok(document.map_err(|mistake| DirectoryError::Mistakes(vec![mistake]))?.into_value())
}

/// Read the tool file
///
/// Each secret that is written out in it is masked.
#[utoipa::path(get, path = "/v1/config", tag = "tools", responses((status = 200, description = "The map with `tools`", body = Object)))]
async fn get_config(State(app): State<Arc<App>>, Manager(tenant): Manager) -> Result<Response, ApiError> {
    let _turn = app.directory.turn_for_file(&tenant).await?;
    heavy::always(|| Ok(Json(app.directory.config(&tenant)?).into_response()))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ConfigQuery {
    /// Only say what would change.
    dry_run: Option<bool>,
}

/// Takes `{config, secrets}` apart. Any other body is a tool file, which can have neither key.
fn open_envelope(mut body: Value) -> Result<(Value, BTreeMap<String, String>), ApiError> {
    let Some(envelope) = body.as_object_mut().filter(|body| body.contains_key("config")) else {
        return Ok((body, BTreeMap::new()));
    };
    let [file, secrets] = ["config", "secrets"].map(|key| envelope.shift_remove(key).unwrap_or_default());
    if !envelope.is_empty() {
        return Err(ApiError::invalid("a body with `config` may have `secrets` beside it, and nothing else"));
    }
    // The cause is left out, since it would quote a secret.
    let secrets: Option<_> =
        serde_json::from_value(secrets).map_err(|_| ApiError::invalid("secrets: it is a map from names to strings"))?;
    Ok((file, secrets.unwrap_or_default()))
}

/// Replace the tool file
///
/// The body is a tool file of up to 32 MiB, or `{"config": FILE, "secrets": {"NAME": "value"}}` to set secrets in the
/// same step. A mask that is sent back keeps the stored secret, if its tool, its field and the URL are unchanged.
#[utoipa::path(put, path = "/v1/config", tag = "tools", params(ConfigQuery),
    request_body(content((Value = "application/json"), (Value = "application/yaml"))),
    responses((status = 200, description = "What changed, or would", body = Difference)),
)]
async fn put_config(
    State(app): State<Arc<App>>,
    Manager(tenant): Manager,
    Query(query): Query<ConfigQuery>,
    request: Request,
) -> Result<Json<Difference>, ApiError> {
    let _turn = app.directory.turn_for_file(&tenant).await?;
    let (file, secrets) = open_envelope(read_document(&app, &tenant, request, MAX_FILE_BYTES).await?)?;
    Ok(Json(app.directory.put_config(&tenant, file, secrets, query.dry_run.unwrap_or(false)).await?))
}

#[derive(Serialize, ToSchema)]
struct ToolList {
    #[schema(value_type = Vec<Object>)]
    tools: Value,
    /// Only if the stored file no longer compiles. The tools with mistakes are not offered until they are mended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    mistakes: Vec<Mistake>,
}

/// List the tools as they are defined
#[utoipa::path(get, path = "/v1/tools", tag = "tools", responses((status = 200, description = "All of them, masked", body = ToolList)))]
async fn list_tools(State(app): State<Arc<App>>, Manager(tenant): Manager) -> Result<Response, ApiError> {
    let _turn = app.directory.turn_for_file(&tenant).await?;
    heavy::always(|| {
        let tools = app.directory.config(&tenant)?["tools"].take();
        Ok(Json(ToolList { tools, mistakes: app.directory.mistakes(&tenant) }).into_response())
    })
}

/// Read a tool
#[utoipa::path(get, path = "/v1/tools/{name}", tag = "tools", params(("name" = String, Path)), responses((status = 200, description = "The tool, masked", body = Object)))]
async fn get_tool(
    State(app): State<Arc<App>>,
    Manager(tenant): Manager,
    Path(name): Path,
) -> Result<Json<Value>, ApiError> {
    Ok(Json(app.directory.tool(&tenant, &name)?))
}

/// Add or replace a tool
///
/// A mask that is sent back keeps the stored secret, if its field and the URL are unchanged.
#[utoipa::path(put, path = "/v1/tools/{name}", tag = "tools", params(("name" = String, Path)),
    request_body(content((Object = "application/json"), (Object = "application/yaml"))),
    responses((status = 201, description = "Added; the tool, masked", body = Object), (status = 200, description = "Replaced; the tool, masked", body = Object)),
)]
async fn put_tool(
    State(app): State<Arc<App>>,
    Manager(tenant): Manager,
    Path(name): Path,
    request: Request,
) -> Result<(StatusCode, Json<Value>), ApiError> {
    let tool = read_document(&app, &tenant, request, MAX_BODY_BYTES).await?;
    let shown = sidecall_core::tool::masked(&tool);
    let added = app.directory.put_tool(&tenant, &name, tool).await?;
    Ok((if added { StatusCode::CREATED } else { StatusCode::OK }, Json(shown)))
}

/// Delete a tool that no agent lists
#[utoipa::path(delete, path = "/v1/tools/{name}", tag = "tools", params(("name" = String, Path)), responses((status = 204, description = "Deleted")))]
async fn delete_tool(
    State(app): State<Arc<App>>,
    Manager(tenant): Manager,
    Path(name): Path,
) -> Result<StatusCode, ApiError> {
    app.directory.delete_tool(&tenant, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}
