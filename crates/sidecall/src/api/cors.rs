//! Lets a page on any origin use the routes that a call token may. Nothing there trusts a cookie, so the origin has
//! nothing to prove. Every other route stays closed to browsers.

use std::time::Duration;

use http::{HeaderName, Method, header};
use tower_http::cors::{AllowHeaders, Any, CorsLayer};

/// The longest that every browser honours.
const PREFLIGHT_LASTS: Duration = Duration::from_secs(2 * 60 * 60);

pub(super) fn layer() -> CorsLayer {
    CorsLayer::new()
        .allow_origin(Any)
        .allow_methods([Method::GET, Method::POST, Method::DELETE])
        // A `*` would not cover `Authorization`, and MCP clients send headers that a list could not foresee.
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([header::RETRY_AFTER, HeaderName::from_static("mcp-session-id")])
        .max_age(PREFLIGHT_LASTS)
}
