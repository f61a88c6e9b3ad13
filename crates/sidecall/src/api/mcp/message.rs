//! A first look at a JSON-RPC message, which leaves its arguments as they were written.
//!
//! Nothing is refused here. What this does not recognise, rmcp judges.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use http::{HeaderMap, HeaderName, HeaderValue, header};
use rmcp::model::{
    CallToolRequestMethod, CancelledNotificationMethod, ClientCapabilities, ConstString, InitializeResultMethod,
    JsonRpcVersion2_0, ProgressToken, ProtocolVersion, RequestId,
};
use rmcp::transport::common::http_header::{EVENT_STREAM_MIME_TYPE, JSON_MIME_TYPE};
use serde::de::value::MapAccessDeserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::session::SESSION_ID;

static PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
static METHOD: HeaderName = HeaderName::from_static("mcp-method");
static NAME: HeaderName = HeaderName::from_static("mcp-name");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Generation {
    /// Up to 2025-11-25: a client starts with `initialize`.
    Handshake,
    /// From 2026-07-28: each request says all that there is to know.
    SelfContained,
}

impl Generation {
    /// By the version that a request names. Only the oldest clients name none.
    pub(super) fn of(headers: &HeaderMap) -> Self {
        match headers.get(&PROTOCOL_VERSION) {
            Some(version) if version.as_bytes() >= ProtocolVersion::NO_INITIALIZE.as_str().as_bytes() => {
                Self::SelfContained
            }
            _ => Self::Handshake,
        }
    }
}

pub(super) struct Message<'a> {
    text: &'a str,
    fields: Fields<'a>,
}

#[derive(Deserialize)]
struct Fields<'a> {
    #[serde(borrow)]
    jsonrpc: Cow<'a, str>,
    id: Option<RequestId>,
    #[serde(borrow)]
    method: Cow<'a, str>,
    #[serde(borrow)]
    params: Object<Params<'a>>,
    #[serde(default, deserialize_with = "even_null")]
    result: Option<IgnoredAny>,
    #[serde(default, deserialize_with = "even_null")]
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params<'a> {
    #[serde(borrow, default)]
    name: Cow<'a, str>,
    #[serde(borrow, default, deserialize_with = "even_null")]
    arguments: Option<&'a RawValue>,
    #[serde(borrow, rename = "_meta")]
    meta: Option<Object<Meta<'a>>>,
    request_id: Option<RequestId>,
    #[serde(default, deserialize_with = "even_null")]
    input_responses: Option<IgnoredAny>,
    #[serde(default, deserialize_with = "even_null")]
    request_state: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Meta<'a> {
    #[serde(rename = "progressToken")]
    progress_token: Option<ProgressToken>,
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    version: Option<ProtocolVersion>,
    #[serde(borrow, rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: Option<&'a RawValue>,
}

/// A struct that must be written as an object. serde would also fill it from an array.
struct Object<T>(T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ObjectVisitor(PhantomData))
    }
}

struct ObjectVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ObjectVisitor<T> {
    type Value = Object<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Object<T>, A::Error> {
        T::deserialize(MapAccessDeserializer::new(fields)).map(Object)
    }
}

fn even_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// A message's `arguments` as they were written. rmcp would parse them, and round long numbers.
pub(super) struct Arguments(pub(super) Option<String>);

/// A `tools/call` that rmcp would accept.
pub(super) struct PlainCall<'a> {
    pub(super) id: RequestId,
    pub(super) generation: Generation,
    pub(super) name: &'a str,
    pub(super) arguments: Option<&'a str>,
    pub(super) wants_progress: bool,
}

impl<'a> Message<'a> {
    /// None for anything but a request or a notification with `params`.
    pub(super) fn read(bytes: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok()?;
        let Object(fields) = serde_json::from_str(text).ok()?;
        Some(Self { text, fields })
    }

    pub(super) fn is_initialize(&self) -> bool {
        self.fields.method == InitializeResultMethod::VALUE
    }

    pub(super) fn cancelled_request(&self) -> Option<RequestId> {
        let cancels = self.fields.method == CancelledNotificationMethod::VALUE && self.fields.id.is_none();
        self.fields.params.0.request_id.clone().filter(|_| cancels)
    }

    /// The message with empty arguments, and its arguments. What is wrong with those is for the model to hear.
    pub(super) fn split(&self) -> (String, Arguments) {
        let Some(arguments) = self.arguments() else { return (self.text.to_owned(), Arguments(None)) };
        let start = arguments.as_ptr().addr() - self.text.as_ptr().addr();
        let rest = [&self.text[..start], "{}", &self.text[start + arguments.len()..]].concat();
        (rest, Arguments(Some(arguments.to_owned())))
    }

    pub(super) fn plain_call(&self, headers: &HeaderMap) -> Option<PlainCall<'_>> {
        let Fields { jsonrpc, id, method, params: Object(params), result, error } = &self.fields;
        let is_call = jsonrpc == JsonRpcVersion2_0::VALUE && method == CallToolRequestMethod::VALUE;
        let has_more =
            result.is_some() || error.is_some() || params.input_responses.is_some() || params.request_state.is_some();
        if !is_call || has_more || params.name.is_empty() || !is_plain_transport(headers) {
            return None;
        }
        Some(PlainCall {
            id: id.clone()?,
            generation: self.generation(headers)?,
            name: &params.name,
            arguments: self.arguments(),
            wants_progress: params.meta.as_ref().is_some_and(|Object(meta)| meta.progress_token.is_some()),
        })
    }

    fn arguments(&self) -> Option<&'a str> {
        self.fields.params.0.arguments.map(RawValue::get)
    }

    /// None unless the headers and the body agree on a known version, and hold all that it requires.
    fn generation(&self, headers: &HeaderMap) -> Option<Generation> {
        let Fields { method, params: Object(params), .. } = &self.fields;
        let (stated, capabilities) =
            params.meta.as_ref().map_or((None, None), |Object(meta)| (meta.version.as_ref(), meta.capabilities));
        let version = match sole(headers, &PROTOCOL_VERSION)? {
            Some(named) => ProtocolVersion::KNOWN_VERSIONS.iter().find(|known| named == known.as_str())?,
            None => &ProtocolVersion::V_2025_03_26,
        };
        if Generation::of(headers) == Generation::Handshake {
            return stated.is_none().then_some(Generation::Handshake);
        }
        let agree = stated == Some(version)
            && sole(headers, &METHOD)?? == method.as_ref()
            && sole(headers, &NAME)?? == params.name.as_ref();
        (agree && are_capabilities(capabilities?.get())).then_some(Generation::SelfContained)
    }
}

fn are_capabilities(text: &str) -> bool {
    text == "{}" || serde_json::from_str::<ClientCapabilities>(text).is_ok()
}

/// JSON in and JSON or events out, spelled in the usual way.
fn is_plain_transport(headers: &HeaderMap) -> bool {
    let accept = headers.get(header::ACCEPT).and_then(|accept| accept.to_str().ok()).unwrap_or_default();
    let accepts = |wanted| accept.split(',').any(|given| given.trim_ascii() == wanted);
    let content_type = headers.get(header::CONTENT_TYPE).map(HeaderValue::as_bytes).unwrap_or_default();
    matches!(content_type.strip_prefix(JSON_MIME_TYPE.as_bytes()), Some([] | [b';', ..]))
        && !accept.contains('"')
        && accepts(JSON_MIME_TYPE)
        && accepts(EVENT_STREAM_MIME_TYPE)
        && sole(headers, &SESSION_ID).is_some()
}

/// The header's value, if it has one. None if it is repeated.
fn sole<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<Option<&'a HeaderValue>> {
    let mut values = headers.get_all(name).iter();
    let first = values.next();
    values.next().is_none().then_some(first)
}
