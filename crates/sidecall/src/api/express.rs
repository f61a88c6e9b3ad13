//! A short cut to the two routes that a caller is waiting on. The router's matching, layers and boxing cost a tenth of
//! a whole dispatch, and a request that is not from a browser needs none of them.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::{Method, header};
use hyper::body::Incoming;
use tower::ServiceExt;

use super::auth::InCall;
use super::{ApiError, App, dispatch, mcp};

type Answering = BoxFuture<'static, Result<Response, Infallible>>;

/// Answers every request: these two routes by their own handlers, and the rest through `router`.
pub(crate) fn answer(app: &Arc<App>, router: &Router, request: Request<Incoming>) -> Answering {
    let request = request.map(Body::new);
    let is_plain = request.method() == Method::POST && !request.headers().contains_key(header::ORIGIN);
    match request.uri().path() {
        "/v1/dispatch" if is_plain => in_call(app.clone(), request, dispatch::dispatch),
        "/mcp" if is_plain => in_call(app.clone(), request, mcp::mcp),
        _ => router.clone().oneshot(request).boxed(),
    }
}

fn in_call<F: Future<Output = Result<Response, ApiError>> + Send + 'static>(
    app: Arc<App>,
    request: Request,
    handler: fn(State<Arc<App>>, InCall, Request) -> F,
) -> Answering {
    let (parts, body) = request.into_parts();
    Box::pin(async move {
        Ok(match InCall::asking(&app, &parts.headers).await {
            Ok(caller) => handler(State(app), caller, Request::from_parts(parts, body)).await.into_response(),
            Err(refusal) => refusal.into_response(),
        })
    })
}
