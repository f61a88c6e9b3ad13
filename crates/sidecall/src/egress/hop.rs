//! A request as it goes to one URL, the tool's own or a redirect's: its headers, and its entry in the log.

use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, HOST, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, Uri};
use http_body_util::Full;
use sidecall_core::attempt::Exchange;
use sidecall_core::header_log::HeaderLog;
use sidecall_core::request::{Origin, Request};
use sidecall_core::secret::MASK;
use sidecall_core::time::Millis;

use super::connection::WireRequest;
use crate::traceparent::TRACEPARENT;

pub(super) struct Hop<'a> {
    pub(super) request: &'a Request,
    pub(super) origin: &'a Origin,
    pub(super) method: &'a Method,
    /// The path and query, if a redirect has replaced the request's.
    pub(super) redirected_to: Option<&'a str>,
    /// Whether every hop so far was on the tool's origin. Only then do its headers, signatures and certificate go along.
    pub(super) at_home: bool,
    /// False once the action has run and only its result is being fetched.
    pub(super) is_action: bool,
}

impl<'a> Hop<'a> {
    pub(super) fn first(request: &'a Request) -> Self {
        let origin = request.blueprint.origin();
        Self { request, origin, method: &request.method, redirected_to: None, at_home: true, is_action: true }
    }

    pub(super) fn target(&self) -> &str {
        self.redirected_to.unwrap_or(&self.request.target)
    }

    pub(super) fn body(&self) -> Bytes {
        if self.is_action { self.request.body.clone() } else { Bytes::new() }
    }

    /// The tool's headers, freshly signed.
    pub(super) fn headers(
        &self,
        token: Option<&HeaderValue>,
        traceparent: Option<&HeaderValue>,
        now: Millis,
    ) -> HeaderMap {
        if !self.at_home {
            return HeaderMap::new();
        }
        let body = if self.is_action { &self.request.body[..] } else { &[] };
        let mut headers = self.request.headers(self.method, self.target(), body, now);
        if let Some(token) = token {
            headers.insert(AUTHORIZATION, token.clone());
        }
        if let Some(traceparent) = traceparent {
            headers.entry(&TRACEPARENT).or_insert_with(|| traceparent.clone());
        }
        headers
    }

    pub(super) fn log(&self, wire: &WireRequest, now: Millis) -> Exchange {
        let target = self.redirected_to.map_or_else(|| self.request.masked_target(), Into::into);
        let host = wire.headers().get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        Exchange {
            method: self.method.as_str().to_owned(),
            url: [if self.origin.https { "https://" } else { "http://" }, host, &target].concat(),
            request_headers: HeaderLog::of(wire.headers()),
            request_body: if self.is_action { self.request.masked_body() } else { Bytes::new() },
            signed_at: self.at_home.then_some(now),
            ..Exchange::default()
        }
    }
}

/// Puts a request together, with the headers that every request has.
pub(super) fn assemble(
    method: &Method,
    host: &HeaderValue,
    target: Uri,
    mut headers: HeaderMap,
    body: Bytes,
) -> WireRequest {
    const PRODUCT: HeaderValue = HeaderValue::from_static(concat!("sidecall/", env!("CARGO_PKG_VERSION")));
    const MEDIA_TYPES: HeaderValue = HeaderValue::from_static("application/json, text/plain, */*");
    const CODINGS: HeaderValue = HeaderValue::from_static("gzip, deflate, br");
    headers.reserve(5);
    headers.insert(HOST, host.clone());
    headers.entry(USER_AGENT).or_insert(PRODUCT);
    headers.entry(ACCEPT).or_insert(MEDIA_TYPES);
    headers.entry(ACCEPT_ENCODING).or_insert(CODINGS);
    if matches!(*method, Method::POST | Method::PUT | Method::PATCH) {
        headers.insert(CONTENT_LENGTH, body.len().into());
    }
    let mut wire = WireRequest::new(Full::new(body));
    *wire.method_mut() = method.clone();
    *wire.uri_mut() = target;
    *wire.headers_mut() = headers;
    wire
}

pub(super) fn host_header(origin: &Origin) -> HeaderValue {
    origin.authority().try_into().expect("a parsed host is printable ASCII")
}

/// What the first hop would send, with secrets masked. Nothing is sent, and no token is fetched.
pub(crate) fn preview(request: &Request, now: Millis) -> Exchange {
    let hop = Hop::first(request);
    let token = request.blueprint.oauth2().map(|_| HeaderValue::from_static(MASK));
    let headers = hop.headers(token.as_ref(), None, now);
    hop.log(&assemble(hop.method, &host_header(hop.origin), Uri::default(), headers, hop.body()), now)
}
