//! Writes a draft as a tool of the tool file, with only what differs from the defaults.

use std::collections::BTreeSet;
use std::mem::take;

use serde_json::{Map, Value, json};
use sidecall_core::dialect::RequestFormat;
use sidecall_core::request::HeaderOwner;
use sidecall_core::retry::Retry;

use super::{Auth, Draft, address};
use crate::fields::{Fields, asks_for_something};
use crate::options::Base;
use crate::secrets::{Owner, REMOVED, Secrets, reference};
use crate::text::{Hidden, IfUnset, Piece, Place, Text, escape, escape_template};
use crate::{credential, schema};

/// The keywords besides `properties` by which a schema can name arguments.
const DECLARING: &[&str] = &[
    "$ref",
    "anyOf",
    "oneOf",
    "allOf",
    "if",
    "required",
    "patternProperties",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
];

pub(crate) struct Writer<'a> {
    pub(crate) secrets: Secrets,
    pub(crate) base: Option<&'a Base>,
}

pub(crate) struct Written {
    pub(crate) tool: Value,
    /// What the tool needs at the top of the file.
    pub(crate) file_keys: Map<String, Value>,
    /// Where its constants are, as JSON pointers into `parameters`.
    pub(crate) constants: BTreeSet<String>,
    /// The variables that it cannot do without.
    pub(crate) variables: BTreeSet<String>,
    pub(crate) notes: Vec<String>,
}

impl Writer<'_> {
    pub(crate) fn write(&mut self, mut draft: Draft<'_>) -> Result<Written, String> {
        let address = address::resolve(take(&mut draft.url), self.base, &mut draft.notes)?;
        draft.auth = draft.auth.or(address.auth);
        let mut spelling =
            Spelling { draft, secrets: &mut self.secrets, service: address.service, variables: BTreeSet::new() };

        let mut tool = json!({"type": "function", "function": {"name": spelling.draft.name}});
        let mut file_keys = Map::new();
        let constants = spelling.function(&mut tool["function"])?;
        if spelling.draft.via_webhook {
            file_keys.insert("webhook_url".into(), spelling.spell(&address.url).into());
        } else {
            tool["endpoint"] = spelling.endpoint(&address.url)?;
        }
        tool["dialect"] = spelling.draft.dialect.as_str().into();
        if let Some(secret) = spelling.draft.signing_secret.take() {
            let is_tenants = secret.is_shared && spelling.draft.dialect.uses_tenant_secret();
            let reference = spelling.refer(&secret).into();
            if is_tenants {
                drop(file_keys.insert("signing_secret".into(), reference));
            } else {
                tool["signing_secret"] = reference;
            }
        }
        spelling.behaviour(&mut tool);
        Ok(Written { tool, file_keys, constants, variables: spelling.variables, notes: spelling.draft.notes })
    }
}

/// One draft on its way into sidecall's spelling.
pub(super) struct Spelling<'s, 'd> {
    pub(super) draft: Draft<'d>,
    secrets: &'s mut Secrets,
    service: String,
    variables: BTreeSet<String>,
}

impl Spelling<'_, '_> {
    /// Gives the places of the constants.
    fn function(&mut self, function: &mut Value) -> Result<BTreeSet<String>, String> {
        let description = take(&mut self.draft.description);
        put(function, "description", self.prose(description.trim()).into());
        let mut parameters = schema::tidy(&take(&mut self.draft.parameters).into(), "", &mut self.draft.notes);
        if let Some(map) = parameters.as_object_mut().filter(|map| !map.get("type").is_some_and(Value::is_string)) {
            map.shift_insert(0, "type".into(), "object".into());
        }
        let constants = self.parameters(&mut parameters)?;
        let is_open = ["additionalProperties", "unevaluatedProperties"]
            .iter()
            .any(|key| parameters.get(key).is_some_and(|others| others != false));
        if is_open || parameters.entries("properties").next().is_some() || parameters.has_any(DECLARING) {
            function["parameters"] = parameters;
        } else if parameters["type"] != "object" {
            return Err("its arguments are not an object".into());
        }
        Ok(constants)
    }

    fn endpoint(&mut self, url: &Text) -> Result<Value, String> {
        let mut endpoint = json!({"url": self.spell(url)});
        if self.draft.method != "POST" {
            put(&mut endpoint, "method", self.draft.method.clone().into());
        }
        let headers = self.sendable_headers();
        put(&mut endpoint, "headers", self.named(Place::Header, headers));
        let query = take(&mut self.draft.query);
        put(&mut endpoint, "query", self.named(Place::Query, query));
        let format = self
            .draft
            .format
            .filter(|format| *format != self.draft.dialect.default_format() && self.draft.sends_body());
        put(&mut endpoint, "request_format", format.map(RequestFormat::as_str).into());
        match self.draft.auth.take() {
            Some(Auth::Basic { username, password }) => {
                let username = self.refer(&username);
                let password = password.map(|password| self.refer(&password)).unwrap_or_default();
                endpoint["auth"] = json!({"basic": {"username": username, "password": password}});
            }
            Some(Auth::OAuth2 { token_url, scope }) => {
                let token_url = address::resolve(token_url, None, &mut self.draft.notes)?.url;
                let mut oauth2 = json!({"token_url": self.spell(&token_url)});
                for (key, purpose) in
                    [("client_id", "the OAuth2 client id"), ("client_secret", "the OAuth2 client secret")]
                {
                    oauth2[key] = self.refer(&Hidden::missing(key, purpose)).into();
                }
                put(&mut oauth2, "scope", escape(&scope).into());
                endpoint["auth"] = json!({"oauth2": oauth2});
            }
            None => {}
        }
        if let Some(certificate) = self.draft.client_certificate.take() {
            endpoint["client_certificate"] = self.refer(&certificate).into();
        }
        Ok(endpoint)
    }

    fn sendable_headers(&mut self) -> Vec<(String, Text)> {
        let own_type = match self.draft.format {
            Some(RequestFormat::Form) => "application/x-www-form-urlencoded",
            _ => "application/json",
        };
        let mut headers = take(&mut self.draft.headers);
        headers.retain(|(name, value)| {
            let lower = name.to_ascii_lowercase();
            let owner = |name| HeaderOwner::of(&name, self.draft.dialect, self.draft.auth.is_some());
            let is_owned = lower.parse().ok().and_then(owner).is_some();
            if is_owned {
                self.draft.note(format!("the header {name} was dropped: sidecall sets it"));
            }
            let is_default = lower == "content-type" && value.as_literal().is_some_and(|value| value == own_type);
            !is_owned && !is_default
        });
        headers
    }

    fn named(&mut self, place: Place, pairs: Vec<(String, Text)>) -> Value {
        let mut seen = BTreeSet::new();
        let mut map = Map::new();
        for (name, value) in pairs {
            let value = self.spell(&value.protect(place, &name));
            if seen.insert(if place == Place::Header { name.to_ascii_lowercase() } else { name.clone() }) {
                map.insert(name, value.into());
            } else {
                self.draft.note(format!("`{name}` is set more than once; only the first value is sent"));
            }
        }
        map.into()
    }

    fn behaviour(&mut self, tool: &mut Value) {
        let dialect = self.draft.dialect;
        let (default, most) = (dialect.default_timeout().as_secs_f64(), dialect.max_timeout().as_secs_f64());
        if let Some(wanted) = self.draft.timeout_seconds.filter(|seconds| *seconds != 0.0) {
            let timeout = if wanted < 0.0 { default } else { wanted.min(most) };
            if timeout != wanted {
                self.draft.note(format!("the timeout of {wanted} s is out of range and became {timeout} s"));
            }
            if timeout != default {
                tool["timeout"] = seconds(timeout);
            }
        }
        put(tool, "effect", self.draft.is_idempotent.then_some("idempotent").into());
        put(tool, "retry", (dialect.default_retry() != Retry::Safe).then_some("safe").into());
        put(tool, "background", self.draft.background.into());
        put(tool, "on_call_start", self.draft.on_call_start.into());

        // A line that lacks a variable is skipped, so speech needs none.
        let needed = take(&mut self.variables);
        let lines = take(&mut self.draft.speech).into_iter();
        put(
            tool,
            "speech",
            lines.map(|(after, text)| json!({"after": seconds(after), "text": self.spell(&text)})).collect(),
        );
        self.variables = needed;

        let mut response = json!({});
        put(&mut response, "vars", take(&mut self.draft.response_vars).into());
        put(&mut response, "select", take(&mut self.draft.select).into());
        put(tool, "response", response);
    }

    /// Text for the model, in which nothing is filled in.
    pub(super) fn prose(&mut self, text: &str) -> String {
        if !self.draft.placeholders.is_literal {
            for inner in text.split("{{").skip(1).filter_map(|rest| Some(rest.split_once("}}")?.0)) {
                let name = inner.split('|').next().unwrap_or_default().trim();
                self.draft.note(format!(
                    "{{{{{name}}}}} in a description or default is not filled in: the model sees it as written"
                ));
            }
        }
        let mut text = text.to_owned();
        if credential::has_known_key(&text) {
            self.draft.note("what looks like a key was removed from a description or default");
            text = credential::without_known_keys(&text, REMOVED);
        }
        escape(&text)
    }

    fn refer(&mut self, hidden: &Hidden) -> String {
        reference(&self.secrets.name(hidden, Owner { service: &self.service, tool: &self.draft.name }))
    }

    pub(super) fn spell(&mut self, text: &Text) -> String {
        let mut spelled = String::new();
        for piece in text.pieces() {
            let next = match piece {
                Piece::Literal(text) => self.literal(text),
                Piece::Hidden(hidden) => self.refer(hidden),
                Piece::Argument(name) => format!("{{{{args.{name}}}}}"),
                Piece::Variable { name, if_unset: IfUnset::Use(fallback) } => {
                    format!("{{{{{name}|{}}}}}", escape(fallback))
                }
                Piece::Variable { name, if_unset: IfUnset::UseHidden(hidden) } => {
                    format!("{{{{{name}|{}}}}}", self.refer(hidden))
                }
                Piece::Variable { name, if_unset: IfUnset::Omit } => format!("{{{{{name}?}}}}"),
                Piece::Variable { name, if_unset: IfUnset::Fail } => {
                    self.variables.extend((!name.contains('.')).then(|| name.clone()));
                    format!("{{{{{name}}}}}")
                }
            };
            // `$${{price}}` would lose one of its dollar signs.
            if next.starts_with("{{") && spelled.ends_with("$$") {
                spelled.push('$');
            }
            spelled.push_str(&next);
        }
        spelled
    }

    fn literal(&mut self, text: &str) -> String {
        if text.contains("${") {
            self.draft.note("`${` in the source is sent as text and written `$${`; remove one `$` to make it a secret");
        }
        escape_template(text)
    }
}

/// Sets `key`, unless `value` is empty or off.
fn put(object: &mut Value, key: &str, value: Value) {
    if value.as_object().map_or_else(|| asks_for_something(&value), |map| !map.is_empty()) {
        object[key] = value;
    }
}

fn seconds(seconds: f64) -> Value {
    if seconds.fract() == 0.0 { json!(seconds as u64) } else { json!(seconds) }
}
