//! Telling clients apart without remembering them.
//!
//! Up to 2025-11-25 a client cancels by sending its request's JSON-RPC id in a later request, which may reach another
//! node. Every client counts those ids from the start. So `initialize` hands out a random session id, which the client
//! sends back each time, and the two together name a dispatch in its call, where any node can cancel it.
//!
//! A session id grants nothing, so it needs no signature: it reaches only calls that the request's key may cancel.

use http::{HeaderMap, HeaderName, HeaderValue};
use rmcp::model::RequestId;
use sidecall_core::fingerprint::Fingerprint;

pub(super) static SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");

#[derive(Clone, Copy, Debug)]
pub(super) struct Session([u8; 16]);

impl Session {
    pub(super) fn new() -> Self {
        Self(rand::random())
    }

    /// None for a request with no session id, or with one of a kind that sidecall does not hand out.
    pub(super) fn of(headers: &HeaderMap) -> Option<Self> {
        let mut bytes = [0; 16];
        hex::decode_to_slice(headers.get(&SESSION_ID)?, &mut bytes).ok().map(|()| Self(bytes))
    }

    pub(super) fn announce(self, headers: &mut HeaderMap) {
        headers.insert(&SESSION_ID, HeaderValue::try_from(hex::encode(self.0)).expect("hex digits fit in a header"));
    }

    /// The same on every node, and different for each request of each session.
    pub(super) fn name(self, request: &RequestId) -> u128 {
        let name = match request {
            RequestId::Number(number) => Fingerprint::of([&self.0[..], b"#", &number.to_be_bytes()]),
            RequestId::String(text) => Fingerprint::of([&self.0[..], b"$", text.as_bytes()]),
        };
        name.0
    }
}
