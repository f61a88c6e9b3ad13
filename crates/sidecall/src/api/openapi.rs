//! `/openapi.json`: the handlers' own annotations, with what holds for every route added here once.

use std::sync::LazyLock;

use axum::response::IntoResponse;
use http::header;
use serde_json::{Value, json};
use utoipa::OpenApi;
use utoipa_axum::routes;

use super::{ApiError, Routes};

#[derive(OpenApi)]
#[openapi(info(title = "sidecall"), components(schemas(ApiError)))]
struct Base;

/// The refusals that any route with a key can give.
const REFUSALS: [(&str, &str); 7] = [
    ("400", "The request is wrong; the message says where"),
    ("401", "There is no valid key"),
    ("403", "The key's scope does not cover this"),
    ("404", "There is no such thing in this tenant, or no such tenant"),
    ("409", "The state of things does not allow it"),
    ("429", "The call token is used too often"),
    ("503", "The store is unavailable or busy"),
];
const BODY_REFUSALS: [(&str, &str); 2] = [("408", "The body did not arrive in time"), ("413", "The body is too large")];

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_openapi))
}

/// This document
#[utoipa::path(get, path = "/openapi.json", tag = "operations", security(()), responses((status = 200, description = "OpenAPI 3.1", body = Object)))]
async fn get_openapi() -> impl IntoResponse {
    static TEXT: LazyLock<String> = LazyLock::new(text);
    ([(header::CONTENT_TYPE, "application/json")], TEXT.as_str())
}

fn text() -> String {
    let routes = super::token_routes().merge(super::other_routes());
    let mut document = json!(Base::openapi().merge_from(routes.into_openapi()));
    document["security"] = json!([{"bearer": []}]);
    let components = &mut document["components"];
    components["securitySchemes"]["bearer"] = json!({"type": "http", "scheme": "bearer", "description": "The operator's key, a tenant's key or a call's token"});
    components["parameters"]["Tenant"] = json!({
        "name": "Sidecall-Tenant",
        "in": "header",
        "description": "The id of the tenant that the operator's key acts as; `default` if absent",
        "schema": {"type": "string"},
    });
    for (status, description) in REFUSALS.iter().chain(&BODY_REFUSALS) {
        let content = json!({"application/json": {"schema": {"$ref": "#/components/schemas/ApiError"}}});
        components["responses"][status] = json!({"description": description, "content": content});
    }
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    let operations = paths.filter_map(Value::as_object_mut).flat_map(|methods| methods.values_mut());
    operations.filter(|operation| operation["security"].is_null()).for_each(|operation| {
        add_what_keys_bring(operation);
        rule_out_null_body(operation);
    });
    format!("{document:#}\n")
}

fn add_what_keys_bring(operation: &mut Value) {
    let body_refusals = if operation["requestBody"].is_null() { &[][..] } else { &BODY_REFUSALS };
    for (status, _) in REFUSALS.iter().chain(body_refusals) {
        if operation["responses"][status].is_null() {
            operation["responses"][status] = json!({"$ref": format!("#/components/responses/{status}")});
        }
    }
    let own = operation["parameters"].as_array().cloned().unwrap_or_default();
    operation["parameters"] = own.into_iter().chain([json!({"$ref": "#/components/parameters/Tenant"})]).collect();
}

/// A body that may be left out cannot be `null`, which is what utoipa makes of an `Option`.
fn rule_out_null_body(operation: &mut Value) {
    if let Some(schema) = operation.pointer_mut("/requestBody/content/application~1json/schema")
        && schema["oneOf"][1]["type"] == "null"
    {
        *schema = schema["oneOf"][0].take();
    }
}

#[cfg(test)]
mod tests {
    const COMMITTED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/openapi.json");

    #[test]
    fn the_committed_document_is_the_generated_one() {
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(COMMITTED, super::text()).expect("docs/ can be written");
        }
        let committed = std::fs::read_to_string(COMMITTED).unwrap_or_default();
        assert!(committed == super::text(), "docs/openapi.json is out of date: run `UPDATE_DOCS=1 cargo test openapi`");
    }
}
