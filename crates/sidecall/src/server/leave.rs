//! Leaving a load balancer: a node that is told to stop says so, and serves on until the balancer has noticed.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::response::Response;
use http::{HeaderValue, header};

use crate::api::App;

/// Resolves `delay` after `stop`. Meanwhile `/readyz` answers 503.
pub(super) async fn after(stop: impl Future<Output = ()>, delay: Duration, app: &App) {
    stop.await;
    app.stopping.store(true, Relaxed);
    tokio::time::sleep(delay).await;
}

/// While the node is stopping, each answer ends its connection, so that none is closed under a client's next request.
pub(super) fn end_connection(app: &App, mut response: Response) -> Response {
    if app.stopping.load(Relaxed) {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}
