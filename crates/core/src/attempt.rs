//! One try at a request: how it ended, and the log of what went over the wire.

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};

use crate::header_log::HeaderLog;
use crate::outcome::Failure;
use crate::time::Millis;

/// The most of a response body that is read, once decompressed.
pub const MAX_BODY_BYTES: usize = 8 * 1024 * 1024;

/// The most of a body that an attempt log keeps.
pub const MAX_LOGGED_BODY_BYTES: usize = 64 * 1024;

#[derive(Debug)]
pub enum Ending {
    /// The endpoint cannot have acted: no byte of the request left, or it only answered with a redirect that asks for
    /// the request again.
    NotSent(Failure),
    /// The endpoint may have acted, but there is no usable answer.
    MaybeSent(Failure),
    /// The endpoint's last word, of any status, after the redirects that were followed.
    Answered(Answer),
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Decompressed, but not decoded.
    pub body: Bytes,
}

/// One request and its response, with secrets masked. An attempt has several if it was redirected.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    pub method: String,
    pub url: String,
    pub request_headers: HeaderLog,
    pub request_body: Bytes,
    pub status: Option<u16>,
    pub response_headers: HeaderLog,
    pub response_body: Bytes,
    pub timings: Timings,
    /// When its headers were made and signed. `None` away from the tool's origin, where they do not go.
    pub signed_at: Option<Millis>,
}

/// Microseconds spent in each phase of an exchange. The first three are zero on a connection that was already open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timings {
    pub dns: u32,
    pub connect: u32,
    pub tls: u32,
    /// From sending the request to the response's head.
    pub wait: u32,
    /// From the response's head to its last byte.
    pub read: u32,
}
