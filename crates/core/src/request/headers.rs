//! The headers that a tool configures, and basic authentication.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderName, HeaderValue};

use super::compiler::Compiler;
use super::{Auth, Place, Spec};
use crate::dialect::Dialect;
use crate::json::excerpt;
use crate::outcome::Failure;
use crate::template::{Escape, Scope, Template, fits_header};

const MAX_HEADERS: usize = 100;

pub(super) type Header = (HeaderName, HeaderValue);

/// What sets a header that a tool therefore cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderOwner {
    Transport,
    Dialect,
    Auth,
}

impl HeaderOwner {
    /// `None` if a tool may set the header.
    pub fn of(name: &HeaderName, dialect: Dialect, has_auth: bool) -> Option<Self> {
        if [HOST, CONTENT_LENGTH, TRANSFER_ENCODING, UPGRADE].contains(name) {
            Some(Self::Transport)
        } else if dialect.owns_header(name) {
            Some(Self::Dialect)
        } else {
            (has_auth && name == AUTHORIZATION).then_some(Self::Auth)
        }
    }
}

#[derive(Clone)]
pub(super) struct Headers {
    pub fixed: Arc<[Header]>,
    filled_in: Vec<(HeaderName, Template)>,
}

impl Headers {
    pub(super) fn compile(
        spec: &Spec,
        compiler: &mut Compiler,
        share: impl FnOnce(Vec<Header>) -> Arc<[Header]>,
    ) -> Self {
        let (mut fixed, mut filled_in) = (Vec::new(), Vec::new());
        if spec.headers.len() > MAX_HEADERS {
            let problem = format!("a tool can have {MAX_HEADERS} headers at most");
            compiler.mistake(Place::Header(MAX_HEADERS), problem, "remove some");
        }
        for (index, (name, value)) in spec.headers.iter().enumerate() {
            let place = Place::Header(index);
            let template = compiler.admit(place, Template::parse(value));
            let name = checked_name(name, spec).map_err(|(problem, fix)| compiler.mistake(place, problem, fix));
            let literal = template.literal_text();
            if !fits_header(&literal) {
                compiler.mistake(
                    place,
                    "a header's value cannot hold a line break or other control character",
                    "remove it",
                );
            } else if let Ok(name) = name {
                if !is_public(&name) {
                    compiler.secrets.push(literal);
                }
                match template.fixed() {
                    Some(text) => fixed.push(header(name, text, &template)),
                    None => filled_in.push((name, template)),
                }
            }
        }
        match &spec.auth {
            Some(Auth::Basic { username, password }) => fixed.push(basic(username, password, compiler)),
            Some(Auth::OAuth2(oauth2)) => {
                let pair = STANDARD.encode(format!("{}:{}", oauth2.client_id, oauth2.client_secret));
                compiler.secrets.extend([oauth2.client_id.clone(), oauth2.client_secret.clone(), pair]);
            }
            None => {}
        }
        Self { fixed: share(fixed), filled_in }
    }

    /// The headers that hold placeholders, without those that are left out.
    pub(super) fn fill(&self, scope: &Scope) -> Result<Vec<Header>, Failure> {
        let mut headers = Vec::with_capacity(self.filled_in.len());
        for (name, template) in &self.filled_in {
            let mut text = String::new();
            if template.fill(scope, Escape::Header, &mut text)? {
                headers.push(header(name.clone(), text, template));
            }
        }
        Ok(headers)
    }
}

/// The header's name, or a problem and its fix.
fn checked_name(written: &str, spec: &Spec) -> Result<HeaderName, (String, &'static str)> {
    let Ok(name) = HeaderName::try_from(written) else {
        let problem = format!("{:?} is not a valid header name", excerpt(written, 64));
        return Err((problem, "use letters, digits and `-`, with no spaces, colon or placeholder"));
    };
    match HeaderOwner::of(&name, spec.dialect, spec.auth.is_some()) {
        Some(HeaderOwner::Transport) => Err((
            format!("`{written}` describes the connection or the message, so only sidecall can set it"),
            "remove it",
        )),
        Some(HeaderOwner::Dialect) => {
            let problem = format!("sidecall sets `{written}` for the {} dialect", spec.dialect.as_str());
            Err((problem, "remove it and set `signing_secret`, or use `dialect: unsigned`"))
        }
        Some(HeaderOwner::Auth) => Err((format!("`{written}` is also set by `auth`"), "keep one of the two")),
        None => Ok(name),
    }
}

fn is_public(name: &HeaderName) -> bool {
    name == CONTENT_TYPE || name == ACCEPT
}

fn header(name: HeaderName, text: String, source: &Template) -> Header {
    // From bytes, because a string would have to be ASCII.
    let mut value = HeaderValue::try_from(text.into_bytes()).expect("control characters were refused");
    value.set_sensitive(!is_public(&name) || source.secrets().next().is_some());
    (name, value)
}

fn basic(username: &str, password: &str, compiler: &mut Compiler) -> Header {
    if username.contains(':') {
        let fix = "put what follows the colon in `password`";
        compiler.mistake(Place::Auth, "a user name for basic authentication cannot hold a colon", fix);
    }
    let text = format!("Basic {}", STANDARD.encode(format!("{username}:{password}")));
    compiler.secrets.extend([username.to_owned(), password.to_owned(), text.clone()]);
    header(AUTHORIZATION, text, &Template::default())
}
