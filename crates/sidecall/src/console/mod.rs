//! The web console: pages rendered here, from the same `Dispatcher` and `Directory` that the API calls.
//!
//! A handler gets its tenant only from a `Session`, and a form's fields only from `Posted`. Templates escape all text.

mod assets;
mod calls;
mod chart;
mod dispatches;
mod editor;
mod form;
mod import;
mod marks;
mod merge;
mod overview;
mod page;
mod protection;
mod receivers;
mod session;
mod settings;
mod show;
mod sign_in;
mod tenants;
mod timeline;
mod tools;
mod trial;
mod wire;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::{any, get, post};

use self::page::{Trouble, go_to};
pub(crate) use self::sign_in::sign_in_link;
use crate::api::{ApiError, App};

pub(crate) fn router(app: Arc<App>) -> Router {
    let no_page = async || Trouble::from(ApiError::not_found("there is no such page"));
    Router::new()
        .route("/", get(overview::show))
        .route("/console", get(async || go_to("/")))
        .route("/console/", get(async || go_to("/")))
        .route("/console/assets/{file}", get(assets::serve))
        .route("/console/sign-in", get(sign_in::show).post(sign_in::with_key))
        .route("/console/enter", get(sign_in::with_link))
        .route("/console/sign-out", post(sign_in::sign_out))
        .route("/console/calls", get(calls::list))
        .route("/console/call", get(calls::show))
        .route("/console/dispatches", get(dispatches::list))
        .route("/console/dispatches/{id}", get(dispatches::show))
        .route("/console/dispatches/{id}/resend", post(dispatches::resend))
        .route("/console/tools", get(tools::list))
        .route("/console/tools/{name}", get(tools::show))
        .route("/console/tools/{name}/try", get(trial::show).post(trial::send))
        .route("/console/tools/{name}/edit", get(editor::show_tool).post(editor::save_tool))
        .route("/console/tools/{name}/delete", post(tools::delete))
        .route("/console/new-tool", get(editor::show_new).post(editor::save_new))
        .route("/console/tool-file", get(editor::show_file).post(editor::save_file))
        .route("/console/import", get(import::show).post(import::review))
        .route("/console/import/save", post(import::save))
        .route("/console/settings", get(settings::show))
        .route("/console/keys", post(settings::create_key))
        .route("/console/keys/{id}/revoke", post(settings::revoke_key))
        .route("/console/secrets", post(settings::set_secret))
        .route("/console/secrets/{name}/delete", post(settings::delete_secret))
        .route("/console/signing-secret/rotate", post(settings::rotate))
        .route("/console/receivers", post(receivers::add))
        .route("/console/receivers/{key}/remove", post(receivers::remove))
        .route("/console/tenants", get(tenants::list).post(tenants::create))
        .route("/console/tenants/{id}", get(tenants::show).post(tenants::update))
        .route("/console/tenants/{id}/switch", post(tenants::switch))
        .route("/console/tenants/{id}/delete", post(tenants::delete))
        .route("/console/{*unknown}", any(no_page))
        .method_not_allowed_fallback(page::wrong_method)
        // `form` has limits of its own.
        .route_layer(DefaultBodyLimit::disable())
        .route_layer(axum::middleware::from_fn(protection::protect))
        .with_state(app)
}
