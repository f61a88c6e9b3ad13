//! One dispatch's request: built once, then signed afresh for each hop of each attempt.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use percent_encoding::{CONTROLS, utf8_percent_encode};
use serde_json::{Map, Value};
use uuid::Uuid;

use super::headers::Header;
use super::{Blueprint, query};
use crate::context::{CallDetails, Context, Vars};
use crate::dialect::RequestFormat;
use crate::envelope::Envelope;
use crate::outcome::{ErrorCode, Failure};
use crate::percent;
use crate::retry::Effect;
use crate::secret::MASK;
use crate::signature::Message;
use crate::template::{Scope, Template};
use crate::time::Millis;

/// With its origin, a URL must fit the 64 KiB that the HTTP library can hold.
const MAX_TARGET_BYTES: usize = 60_000;

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
const JSON: HeaderValue = HeaderValue::from_static("application/json");
const FORM: HeaderValue = HeaderValue::from_static("application/x-www-form-urlencoded");

/// Room for the content type, the idempotency key, the signatures, and what the HTTP client adds.
const OTHER_HEADERS: usize = 10;

/// What makes one dispatch's request differ from an equal one's.
#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    /// Unique to the dispatch.
    pub nonce: u128,
    pub now: Millis,
}

#[derive(Clone)]
pub struct Request {
    pub blueprint: Arc<Blueprint>,
    pub method: Method,
    /// The path and query, as they are sent.
    pub target: String,
    pub body: Bytes,
    /// Also Standard Webhooks' message id. It starts as the nonce.
    pub idempotency_key: u128,
    vapi_id: Option<String>,
    /// The headers whose values depend on the call.
    call_headers: Vec<Header>,
    /// The target and body with masks for their `${NAME}` values, if they hold any.
    masked: Option<Box<(String, Bytes)>>,
}

impl Blueprint {
    /// The request for arguments that passed the schema. A failure means that nothing can be sent.
    pub fn build(
        self: &Arc<Self>,
        args: &Map<String, Value>,
        context: &Context,
        stamp: Stamp,
    ) -> Result<Request, Failure> {
        let scope = Scope { context, args, constants: &self.constants.names, masked: false };
        let mut request = self.fill(&scope, stamp)?;
        if request.target.len() > MAX_TARGET_BYTES {
            return Err(too_long(args));
        }
        if self.sends_secret_text {
            // Building it again is exact, where searching for a short secret would not be.
            let Request { target, body, .. } = self.fill(&Scope { masked: true, ..scope }, stamp)?;
            request.masked = Some(Box::new((target.replace(&percent::value(MASK).to_string(), MASK), body)));
        }
        Ok(request)
    }

    /// The request that delivers `body`. The blueprint must come from [`Blueprint::for_notification`].
    pub fn notification(self: &Arc<Self>, body: Bytes, event_id: u128, call_id: &str) -> Request {
        let context = Context { tenant_id: "", call_id, details: &CallDetails::default(), turn: 1, vars: &Vars::new() };
        let mut request = self
            .build(&Map::new(), &context, Stamp { nonce: event_id, now: Millis::default() })
            .expect("a notification's URL is short and holds no placeholder");
        if let Some(masked) = &mut request.masked {
            masked.1 = body.clone();
        }
        Request { body, ..request }
    }

    fn fill(self: &Arc<Self>, scope: &Scope, stamp: Stamp) -> Result<Request, Failure> {
        let all =
            if self.constants.is_empty() { Cow::Borrowed(scope.args) } else { Cow::Owned(self.constants.set(scope)?) };
        let scope = Scope { args: &all, ..*scope };
        let args = self.unplaced(&scope);
        let has_body = has_body(&self.method);
        let target = self.target.fill(&scope, (!has_body).then_some(&args))?;
        let mut call_headers = self.headers.fill(&scope)?;
        call_headers.extend(self.dialect.call_id_header().map(|name| (name, call_id_value(scope.context.call_id))));
        let (body, vapi_id) = if has_body { self.body(&args, scope.context, stamp) } else { (Vec::new(), None) };
        Ok(Request {
            blueprint: Arc::clone(self),
            method: self.method.clone(),
            target,
            body: body.into(),
            idempotency_key: stamp.nonce,
            vapi_id,
            call_headers,
            masked: None,
        })
    }

    /// The arguments that no placeholder has taken. A field that is left out for want of another value takes none.
    fn unplaced<'a>(&self, scope: &Scope<'a>) -> Cow<'a, Map<String, Value>> {
        if self.placing.is_empty() {
            return Cow::Borrowed(scope.args);
        }
        let filled =
            self.placing.iter().filter(|template| template.placeholders().count() == 1 || template.is_complete(scope));
        let placed = BTreeSet::from_iter(filled.flat_map(Template::arguments));
        let kept = scope.args.iter().filter(|(name, _)| !placed.contains(name.as_str()));
        Cow::Owned(kept.map(|(name, value)| (name.clone(), value.clone())).collect())
    }

    /// The body, and the tool-call id in it if it is Vapi's.
    fn body(&self, args: &Map<String, Value>, context: &Context, stamp: Stamp) -> (Vec<u8>, Option<String>) {
        let envelope =
            Envelope { name: &self.name, args, context, detailed: self.format == self.dialect.default_format() };
        match self.format {
            RequestFormat::Standard => (envelope.standard(), None),
            RequestFormat::Form => (query::form(args), None),
            RequestFormat::Audact => (envelope.audact(), None),
            RequestFormat::Retell => (envelope.retell(), None),
            RequestFormat::Webhook => (envelope.webhook(), None),
            RequestFormat::Vapi => {
                let id = format!("call_{:032x}", stamp.nonce);
                (envelope.vapi(&id, stamp.now), Some(id))
            }
        }
    }
}

impl Request {
    /// The tool-call id that a Vapi answer must name; `None` if no Vapi message is sent.
    pub fn vapi_id(&self) -> Option<&str> {
        self.vapi_id.as_deref()
    }

    /// The headers for one hop on the tool's own origin. Each secret value is marked as sensitive.
    pub fn headers(&self, method: &Method, target: &str, body: &[u8], now: Millis) -> HeaderMap {
        let blueprint = &*self.blueprint;
        let mut headers =
            HeaderMap::with_capacity(blueprint.headers.fixed.len() + self.call_headers.len() + OTHER_HEADERS);
        for (name, value) in blueprint.headers.fixed.iter().chain(&self.call_headers) {
            headers.append(name, value.clone());
        }
        if has_body(method) {
            headers.entry(CONTENT_TYPE).or_insert(if blueprint.format == RequestFormat::Form { FORM } else { JSON });
        }
        // The GET that fetches an action's result is another request, and must not be taken for a repeat of the action.
        if blueprint.effect != Effect::Read && *method == self.method {
            headers.entry(IDEMPOTENCY_KEY).or_insert_with(|| uuid_value(self.idempotency_key));
        }
        if let Some(signer) = &blueprint.signer {
            signer.sign(&Message { method, target, body, id: self.idempotency_key, now }, &mut headers);
        }
        headers
    }

    /// The target with a mask for each `${NAME}` value, however short.
    pub fn masked_target(&self) -> Cow<'_, str> {
        self.masked.as_ref().map_or(&self.target, |masked| &masked.0).into()
    }

    /// The body with a mask for each `${NAME}` value, however short.
    pub fn masked_body(&self) -> Bytes {
        self.masked.as_ref().map_or(&self.body, |masked| &masked.1).clone()
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Request({} {}{})", self.method, self.blueprint.origin(), self.masked_target())
    }
}

fn has_body(method: &Method) -> bool {
    !matches!(*method, Method::GET | Method::DELETE)
}

/// A call's id can be any text, so what a header cannot carry is percent-encoded.
fn call_id_value(call_id: &str) -> HeaderValue {
    HeaderValue::from_str(&Cow::from(utf8_percent_encode(call_id, CONTROLS))).expect("only printable ASCII is left")
}

fn uuid_value(id: u128) -> HeaderValue {
    let mut buffer = Uuid::encode_buffer();
    HeaderValue::from_str(Uuid::from_u128(id).hyphenated().encode_lower(&mut buffer)).expect("a UUID is ASCII")
}

fn too_long(args: &Map<String, Value>) -> Failure {
    let message = format!("the path and query would be longer than {MAX_TARGET_BYTES} bytes");
    if args.is_empty() {
        return Failure::new(ErrorCode::MissingVariable, message);
    }
    Failure::new(ErrorCode::InvalidArguments, message)
        .saying("The arguments are too long to send. Nothing was sent. Shorten them and try again.")
}
