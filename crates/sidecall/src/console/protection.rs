//! What keeps other sites out: the headers on every answer, and the refusal of forms that they post.
//!
//! A signed-in form also carries a token (see `form`). This check comes first, and covers signing in too.

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, HeaderValue, header};

use super::page::Trouble;
use crate::api::ApiError;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const HEADERS: [(&str, &str); 7] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    // With `no-referrer`, browsers would send `Origin: null` with our own forms.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(super) async fn protect(request: Request, next: Next) -> Response {
    let mut response = if request.method().is_safe() || !is_from_elsewhere(request.headers()) {
        next.run(request).await
    } else {
        Trouble::from(ApiError::forbidden("nothing was changed, because this form came from another site"))
            .into_response()
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Browsers send `Sec-Fetch-Site` only over HTTPS or to loopback. A request with neither header is from no browser.
fn is_from_elsewhere(headers: &HeaderMap) -> bool {
    if let Some(site) = headers.get("sec-fetch-site") {
        return site != "same-origin" && site != "none";
    }
    headers.get(header::ORIGIN).is_some_and(|origin| {
        let authority = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
        authority.zip(headers.get(header::HOST)).is_none_or(|((_, authority), host)| host != authority)
    })
}
