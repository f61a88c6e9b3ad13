//! The HTTP API. Handlers translate; the rules are in `dispatch` and `directory`.

mod auth;
pub(crate) mod body;
mod calls;
mod config;
mod cors;
mod dispatch;
mod error;
mod express;
mod health;
mod ident;
mod intake;
mod keys;
mod mcp;
mod monitoring;
mod openapi;
mod providers;
mod records;
mod secrets;
mod tenants;
mod views;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use axum::Router;
use http::StatusCode;
use utoipa_axum::router::OpenApiRouter;

pub(crate) use self::calls::StartCall;
pub(crate) use self::error::ApiError;
pub(crate) use self::express::answer;
pub(crate) use self::intake::{Intake, MAX_BODY_BYTES};
pub(crate) use self::records::parse_time;
use crate::directory::Directory;
use crate::dispatch::Dispatcher;

/// What every handler can reach.
pub(crate) struct App {
    /// The node has been told to stop, though it may serve a little longer.
    pub(crate) stopping: AtomicBool,
    pub(crate) dispatcher: Arc<Dispatcher>,
    pub(crate) directory: Arc<Directory>,
    pub(crate) intake: Intake,
}

type Routes = OpenApiRouter<Arc<App>>;

/// The routes that a call token may use.
fn token_routes() -> Routes {
    Routes::new().merge(dispatch::routes()).merge(calls::token_routes()).merge(providers::routes()).merge(mcp::routes())
}

fn other_routes() -> Routes {
    Routes::new()
        .merge(calls::routes())
        .merge(records::routes())
        .merge(config::routes())
        .merge(secrets::routes())
        .merge(keys::routes())
        .merge(tenants::routes())
        .merge(health::routes())
        .merge(monitoring::routes())
        .merge(openapi::routes())
}

pub(crate) fn router(app: Arc<App>) -> Router {
    let no_route =
        async || ApiError::new(StatusCode::NOT_FOUND, "not_found", "there is no such route; see /openapi.json");
    let wrong_method = async || {
        ApiError::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "method_not_allowed",
            "this route takes the methods in the Allow header",
        )
    };
    // A preflight is a method that no route has, so the layer must wrap that fallback too.
    let for_browsers = Router::from(token_routes()).method_not_allowed_fallback(wrong_method).layer(cors::layer());
    Router::from(other_routes())
        .merge(for_browsers)
        .fallback(no_route)
        .method_not_allowed_fallback(wrong_method)
        .with_state(app)
}
