//! What a tool file says about a request, before it is checked and compiled.

use std::fmt;
use std::sync::Arc;

use http::Method;
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;

use crate::dialect::{Dialect, RequestFormat};
use crate::retry::Effect;
use crate::secret::Text;

/// The input of [`Blueprint::compile`](super::Blueprint::compile).
#[derive(Clone)]
pub struct Spec {
    /// The tool's name.
    pub name: String,
    pub url: Text,
    pub method: Method,
    pub headers: Vec<(String, Text)>,
    pub query: Vec<(String, Text)>,
    /// [`RequestFormat::Webhook`] is always signed as `thunderphone`, whatever `dialect` says.
    pub format: RequestFormat,
    pub dialect: Dialect,
    pub effect: Effect,
    /// The secrets that sign this tool: its own or the tenant's. A header with room for one signature uses the first.
    pub signing_secrets: Vec<String>,
    pub auth: Option<Auth>,
    pub client_certificate: Option<Identity>,
    pub constants: Vec<Constant>,
}

impl Spec {
    /// An unsigned POST of the arguments, as a `write`.
    pub fn new(name: &str, url: Text) -> Self {
        Self {
            name: name.to_owned(),
            url,
            method: Method::POST,
            headers: Vec::new(),
            query: Vec::new(),
            format: RequestFormat::Standard,
            dialect: Dialect::Unsigned,
            effect: Effect::Write,
            signing_secrets: Vec::new(),
            auth: None,
            client_certificate: None,
            constants: Vec::new(),
        }
    }
}

/// An argument that the tool file sets and the model does not see.
#[derive(Clone, Debug)]
pub struct Constant {
    /// The property names that lead to it; never empty.
    pub path: Vec<String>,
    pub value: ConstValue,
    /// The JSON Schema types that the property allows; empty if it names none.
    pub types: Vec<String>,
}

/// A JSON value whose strings have had `${NAME}` expanded.
#[derive(Clone, Debug)]
pub enum ConstValue {
    Text(Text),
    /// A number, a boolean or `null`.
    Scalar(Value),
    Array(Vec<ConstValue>),
    Object(Vec<(String, ConstValue)>),
}

impl ConstValue {
    /// Passes each string in `value`, but no key, through `expand`.
    pub fn new(value: &Value, expand: &mut dyn FnMut(&str) -> Text) -> Self {
        match value {
            Value::String(raw) => Self::Text(expand(raw)),
            Value::Array(items) => Self::Array(items.iter().map(|item| Self::new(item, expand)).collect()),
            Value::Object(fields) => {
                Self::Object(fields.iter().map(|(key, field)| (key.clone(), Self::new(field, expand))).collect())
            }
            scalar => Self::Scalar(scalar.clone()),
        }
    }
}

#[derive(Clone)]
pub enum Auth {
    Basic { username: String, password: String },
    OAuth2(Arc<OAuth2>),
}

/// The client credentials grant. Tools with equal settings can share a token.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct OAuth2 {
    pub token_url: Url,
    pub client_id: String,
    pub client_secret: String,
    pub scope: Option<String>,
}

/// A certificate chain and its key, for mutual TLS.
#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    pem: Arc<str>,
    digest: [u8; 32],
}

impl Identity {
    pub fn new(pem: &str) -> Self {
        Self { pem: pem.into(), digest: Sha256::digest(pem).into() }
    }

    pub fn pem(&self) -> &str {
        &self.pem
    }

    /// Tells identities apart without holding the key.
    pub fn digest(&self) -> [u8; 32] {
        self.digest
    }
}

impl fmt::Debug for OAuth2 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth2").finish_non_exhaustive()
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").finish_non_exhaustive()
    }
}

/// A field of a [`Spec`]. A number is an index into that field's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Url,
    Header(usize),
    Query(usize),
    Constant(usize),
    SigningSecret(usize),
    Auth,
}

/// Why a [`Spec`] cannot be used. It quotes no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecMistake {
    pub place: Place,
    pub problem: String,
    pub fix: Option<String>,
}

impl SpecMistake {
    pub(super) fn new(place: Place, problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { place, problem: problem.into(), fix: Some(fix.into()) }
    }
}
