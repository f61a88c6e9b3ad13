//! One tool as its source defines it, in words that all sources share.

mod address;
mod constants;
mod placeholders;
mod write;

use serde_json::{Map, Value, json};
use sidecall_core::dialect::{Dialect, RequestFormat};
use sidecall_core::path::DotPath;

pub(crate) use placeholders::{Placeholders, variable_name};
pub(crate) use write::{Writer, Written};

use crate::fields::{Fields, as_text, asks_for_something};
use crate::names;
use crate::report::{Remarks, Source};
use crate::text::{Hidden, Piece, Text};

/// All that a reader found in a file.
pub(crate) struct Reading<'a> {
    pub(crate) source: Source,
    pub(crate) drafts: Vec<Draft<'a>>,
    /// The id that endpoints know the account by.
    pub(crate) tenant_id: Option<&'a str>,
    pub(crate) left_out: Remarks,
    pub(crate) changed: Remarks,
}

impl Reading<'_> {
    pub(crate) fn new(source: Source) -> Self {
        let (left_out, changed) = Default::default();
        Self { source, drafts: Vec::new(), tenant_id: None, left_out, changed }
    }
}

#[derive(Default)]
pub(crate) struct Draft<'a> {
    pub(crate) name: String,
    pub(crate) description: String,
    /// A schema as the source has it. Each `const` may hold the source's placeholders.
    pub(crate) parameters: Map<String, Value>,
    pub(crate) placeholders: Placeholders<'a>,
    /// The agent that owns it, in a file with several.
    pub(crate) agent: Option<&'a str>,

    pub(crate) url: Text,
    /// It has no endpoint of its own: `url` is the tenant's `webhook_url`.
    pub(crate) via_webhook: bool,
    /// In upper case; empty means POST.
    pub(crate) method: String,
    pub(crate) headers: Vec<(String, Text)>,
    pub(crate) query: Vec<(String, Text)>,
    pub(crate) format: Option<RequestFormat>,
    pub(crate) auth: Option<Auth>,
    pub(crate) client_certificate: Option<Hidden>,
    pub(crate) dialect: Dialect,
    pub(crate) signing_secret: Option<Hidden>,

    pub(crate) timeout_seconds: Option<f64>,
    pub(crate) is_idempotent: bool,
    pub(crate) background: bool,
    pub(crate) on_call_start: bool,
    /// Seconds to wait, and what to say then.
    pub(crate) speech: Vec<(f64, Text)>,
    pub(crate) response_vars: Map<String, Value>,
    pub(crate) select: Vec<String>,

    /// What could not be carried over as it was.
    pub(crate) notes: Vec<String>,
}

pub(crate) enum Auth {
    Basic { username: Hidden, password: Option<Hidden> },
    OAuth2 { token_url: Text, scope: String },
}

impl<'a> Draft<'a> {
    /// Starts from the `name`, `description` and `parameters` of `definition`.
    pub(crate) fn new(definition: &Value, dialect: Dialect, placeholders: Placeholders<'a>) -> Result<Self, String> {
        let name = definition.text("name").ok_or("it has no name")?.trim().to_owned();
        let description = definition.text("description").unwrap_or_default().to_owned();
        let parameters = schema_at(definition, "parameters")?;
        Ok(Self { name, description, parameters, dialect, placeholders, ..Self::default() })
    }

    pub(crate) fn note(&mut self, text: impl Into<String>) {
        self.notes.push(text.into());
    }

    /// Reports each setting of `object` that asks for something and is not among the `handled` ones.
    pub(crate) fn note_others(&mut self, object: &Value, handled: &[&str]) {
        const BOOKKEEPING: &[&str] = &[
            "id",
            "type",
            "name",
            "description",
            "orgId",
            "createdAt",
            "updatedAt",
            "created_at",
            "updated_at",
            "$schema",
        ];
        for (key, value) in object.as_object().into_iter().flatten() {
            let is_known =
                key.starts_with('_') || [handled, BOOKKEEPING].iter().any(|keys| keys.contains(&key.as_str()));
            if !is_known && asks_for_something(value) {
                self.note(format!("the setting `{key}` has no counterpart and was dropped"));
            }
        }
    }

    pub(crate) fn note_unsafe_retry(&mut self, rule: &str) {
        self.note(format!(
            "{rule} retries on any failure, which can repeat an action, so the tool is on `retry: safe`; \
             set `retry: any_failure` if you want that rule"
        ));
    }

    /// Reads a string in the source's placeholder syntax.
    pub(crate) fn text(&mut self, raw: &str) -> Result<Text, String> {
        self.placeholders.parse(raw, &mut self.notes)
    }

    pub(crate) fn set_method(&mut self, method: Option<&str>) {
        self.method = method.unwrap_or_default().trim().to_ascii_uppercase();
    }

    /// Takes the timeout from `key`, if that is set. `per_second` is how many of its unit make a second.
    pub(crate) fn set_timeout(&mut self, object: &Value, key: &str, per_second: f64) {
        match object.number(key) {
            Some(timeout) => self.timeout_seconds = Some(timeout / per_second),
            None if object.has_any(&[key]) => self.note(format!("`{key}` is not a number and was dropped")),
            None => {}
        }
    }

    pub(crate) fn sends_body(&self) -> bool {
        !matches!(self.method.as_str(), "GET" | "DELETE")
    }

    pub(crate) fn set_url(&mut self, url: Option<&str>) -> Result<(), String> {
        self.url = self.text(url.ok_or("it has no URL")?.trim())?;
        Ok(())
    }

    /// Reads the map or list of names and values at `key`.
    pub(crate) fn pairs(&mut self, object: &Value, key: &str) -> Result<Vec<(String, Text)>, String> {
        if object.set(key).is_some_and(|pairs| !pairs.is_object() && !pairs.is_array()) {
            return Err(format!("its `{key}` is neither a map nor a list"));
        }
        object.pairs(key).map(|(name, value)| Ok((name.trim().to_owned(), self.text(&as_text(value))?))).collect()
    }

    /// Sends a credential that the platform keeps under `id`, of a kind that exports do not show.
    pub(crate) fn use_stored_credential(&mut self, setting: &str, id: &str) {
        if !self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization")) {
            let token = Hidden::stored("token", format!("the token behind `{setting}`"), id);
            self.headers.push(("Authorization".into(), Text::literal("Bearer ").then(token)));
        }
        self.note(format!(
            "`{setting}` names a credential that the export does not hold; it is taken for a bearer token, \
             so if it is of another kind, change the Authorization header or use `endpoint.auth`"
        ));
    }

    pub(crate) fn properties(&mut self) -> &mut Map<String, Value> {
        let properties = self.parameters.entry("properties").or_insert(Value::Null);
        if !properties.is_object() {
            *properties = json!({});
        }
        properties.as_object_mut().expect("it was just made a map")
    }

    /// Adds a parameter for the model that goes in `place`, under a name that is free and that providers accept.
    pub(crate) fn add_argument(&mut self, place: &str, wanted: &str, schema: Value, required: bool) -> String {
        let spelled_out = wanted.replace("<=", "_lte").replace(">=", "_gte").replace('<', "_lt").replace('>', "_gt");
        let plain = names::plain(&spelled_out, place);
        let placed = names::plain(&format!("{place}_{plain}"), place);
        let numbered = (self.properties().len()..).map(|count| format!("{place}_{count}"));
        let name = [plain, placed].into_iter().chain(numbered).find(|name| !self.properties().contains_key(name));
        let name = name.expect("the numbers do not run out");
        if name != wanted {
            self.note(format!("the model gives the {place} parameter `{wanted}` as `{name}`"));
        }
        if required {
            match self.parameters.entry("required").or_insert(Value::Null) {
                Value::Array(names) => names.push(name.clone().into()),
                other => *other = json!([name]),
            }
        }
        self.properties().insert(name.clone(), schema);
        name
    }

    pub(crate) fn add_query_argument(&mut self, key: &str, schema: Value, required: bool) {
        let name = self.add_argument("query", key, schema, required);
        // Without a body, arguments go into the query by themselves.
        if self.sends_body() || name != key {
            self.query.push((key.to_owned(), Piece::Argument(name).into()));
        }
    }

    pub(crate) fn add_speech(&mut self, after_seconds: f64, raw: &str) {
        match self.text(raw.trim()) {
            Ok(text) => self.speech.push((after_seconds, text)),
            Err(reason) => self.note(format!("a spoken line was dropped: {reason}")),
        }
    }

    pub(crate) fn add_response_var(&mut self, name: &str, path: &str) {
        match dot_path(path).filter(|path| !path.contains('*')) {
            Some(path) => {
                let name = variable_name(name, &mut self.notes);
                self.response_vars.insert(name, path.into());
            }
            None => self.note(format!("the variable `{name}` is not set: `{path}` is not a path to one value")),
        }
    }
}

/// The schema at `key`, which may also be given as JSON text.
pub(crate) fn schema_at(object: &Value, key: &str) -> Result<Map<String, Value>, String> {
    let parsed = object.text(key).and_then(|text| sidecall_core::json::parse(text).ok());
    match parsed.as_ref().or(object.set(key)) {
        Some(Value::Object(schema)) => Ok(schema.clone()),
        Some(other) if asks_for_something(other) => Err(format!("its `{key}` is not a JSON Schema")),
        _ => Ok(Map::new()),
    }
}

/// `$.a[0]['b']` as `a.0.b`, unless it needs more of JSONPath than that.
pub(crate) fn dot_path(written: &str) -> Option<String> {
    let dotted = written.trim().replace("['", "[").replace("']", "]").replace("[\"", "[").replace("\"]", "]");
    let has_dotted_key =
        dotted.split('[').skip(1).any(|inside| inside.split(']').next().is_some_and(|key| key.contains('.')));
    let dotted = dotted.replace("[]", "[*]").replace('[', ".").replace(']', "");
    let path = dotted.strip_prefix("$.").or(dotted.strip_prefix('.')).unwrap_or(&dotted);
    let is_expression = path == "$" || path.contains(['?', '(', '|', '{', ':', ',', '\\']) || path.contains(".-");
    (!has_dotted_key && !is_expression && DotPath::parse(path).is_ok()).then(|| path.to_owned())
}
