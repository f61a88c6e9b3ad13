//! Every key that a tool file may hold. The check for unknown keys, the JSON Schema for editors and the masking of
//! secrets all read this one table.

use serde_json::Value;
use utoipa::PartialSchema;

use super::set::RecordLevel;
use crate::dialect::{Dialect, RequestFormat};
use crate::response::MIN_MAX_CHARS;
use crate::retry::{Effect, Retry};

pub(super) const METHODS: [&str; 5] = ["POST", "GET", "PUT", "PATCH", "DELETE"];

/// What a key holds.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Text,
    Url,
    Secret,
    /// One secret, or a list of them.
    Secrets,
    /// A query value: text, a whole number or a boolean.
    Scalar,
    /// A header value: a [`Kind::Scalar`] that is secret, unless the header only names a media type.
    Header,
    Flag,
    Seconds,
    Whole {
        min: u64,
        max: u64,
    },
    Choice(fn() -> Vec<String>),
    /// One of [`METHODS`], in any letter case.
    Method,
    /// A JSON Schema.
    Schema,
    Ignored,
    /// These keys and no others. They come in groups, so that two maps can share some.
    Map(&'static [&'static [Key]]),
    /// Keys of the user's choosing.
    Named(&'static Kind),
    List(&'static Kind),
    /// [`NATIVE_TOOL`] or [`AUDACT_TOOL`].
    Tool,
}

pub(super) struct Key {
    pub(super) name: &'static str,
    pub(super) kind: Kind,
    pub(super) about: &'static str,
    pub(super) is_required: bool,
}

impl Kind {
    pub(super) fn keys(self) -> impl Iterator<Item = &'static Key> + Clone {
        let groups = if let Self::Map(groups) = self { groups } else { &[] };
        groups.iter().copied().flatten()
    }

    pub(super) fn key(self, name: &str) -> Option<&'static Key> {
        self.keys().find(|key| key.name == name)
    }

    /// What the entry `step` of `parent`, a value of this kind, holds. `None` if there may be no such entry.
    pub(super) fn of_entry(self, parent: &Value, step: &str) -> Option<Self> {
        let (kind, header_name) = match (self, parent) {
            (Self::Schema | Self::Ignored, _) => return Some(self),
            (Self::Secrets, Value::Array(_)) => return Some(Self::Secret),
            (Self::List(kind), Value::Array(_)) => (*kind, ""),
            (Self::Named(kind), Value::Object(_)) => (*kind, step),
            (Self::Map(_), Value::Object(_)) => (self.key(step)?.kind, parent["key"].as_str().unwrap_or_default()),
            _ => return None,
        };
        let names_media_type = ["content-type", "accept"].iter().any(|name| header_name.eq_ignore_ascii_case(name));
        Some(match (kind, parent) {
            (Self::Header, _) if names_media_type => Self::Scalar,
            (Self::Tool, Value::Array(tools)) => Self::of_tool(tools.get(step.parse::<usize>().ok()?)?),
            _ => kind,
        })
    }

    pub(super) fn of_file(file: &Value) -> Self {
        match file {
            Value::Array(_) => TOOLS,
            _ if is_one_tool(file) => Self::of_tool(file),
            _ => FILE,
        }
    }

    fn of_tool(tool: &Value) -> Self {
        if is_audact(tool) { AUDACT_TOOL } else { NATIVE_TOOL }
    }

    pub(super) fn is_secret(self) -> bool {
        matches!(self, Self::Secret | Self::Secrets | Self::Header)
    }
}

fn has_any(value: &Value, keys: &[&str]) -> bool {
    keys.iter().any(|key| value.get(key).is_some())
}

pub(super) fn is_one_tool(file: &Value) -> bool {
    !has_any(file, &["tools"]) && has_any(file, &["function", "endpoint", "name", "url"])
}

/// A tool with only one of `name` and `url` counts if nothing says otherwise, so that the other is reported as missing.
pub(super) fn is_audact(tool: &Value) -> bool {
    let (has_name, has_url) = (has_any(tool, &["name"]), has_any(tool, &["url"]));
    has_name && has_url || (has_name || has_url) && !has_any(tool, &["type", "function", "endpoint"])
}

const fn optional(name: &'static str, kind: Kind, about: &'static str) -> Key {
    Key { name, kind, about, is_required: false }
}

const fn required(name: &'static str, kind: Kind, about: &'static str) -> Key {
    Key { name, kind, about, is_required: true }
}

const fn ignored(name: &'static str) -> Key {
    optional(name, Kind::Ignored, "Accepted and ignored.")
}

/// The names that serde gives to the variants of `T`.
fn variants<T: PartialSchema>() -> Vec<String> {
    let schema = serde_json::to_value(T::schema()).unwrap_or_default();
    schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}

const TOOLS: Kind = Kind::List(&Kind::Tool);
const PATHS: Kind = Kind::List(&Kind::Text);
const DIALECT: Kind = Kind::Choice(variants::<Dialect>);
const EDITOR: &[Key] = &[optional("$schema", Kind::Ignored, "The JSON Schema of this file, for editors.")];

pub(super) const FILE: Kind = Kind::Map(&[
    &[
        optional("tools", TOOLS, "The tools."),
        optional("signing_secret", Kind::Secrets, "The tenant's signing secret; a list during rotation."),
        optional("webhook_url", Kind::Url, "Receives the tools that have no endpoint."),
        optional("tenant_id", Kind::Text, "The tenant's id, as endpoints see it."),
        optional("defaults", Kind::Map(&[DEFAULTS]), "Settings for the tools that do not have their own."),
        optional("agents", Kind::Named(&Kind::List(&Kind::Text)), "Named subsets of the tools."),
        optional("retention_days", Kind::Whole { min: 1, max: 36_500 }, "How long records are kept; 30 by default."),
        optional("record", Kind::Choice(variants::<RecordLevel>), "What records keep once their call has ended."),
        optional("notifications", Kind::List(&NOTIFICATION), "Who is told about each dispatch."),
    ],
    EDITOR,
]);

const NOTIFICATION: Kind = Kind::Map(&[&[
    required("url", Kind::Url, "Where notifications go."),
    optional("signing_secret", Kind::Secrets, "This receiver's own signing secret."),
    optional("dialect", DIALECT, "How notifications are signed; `thunderphone` by default."),
]]);

const DEFAULTS: &[Key] = &[
    optional("dialect", DIALECT, "The platform by which the endpoint expects to be called."),
    optional("timeout", Kind::Seconds, "Seconds until the model gets an answer in any case."),
    optional("retry", Kind::Choice(variants::<Retry>), "When a failed request is sent again."),
];

pub(super) const NATIVE_TOOL: Kind = Kind::Map(&[
    &[
        optional("type", Kind::Choice(|| vec!["function".to_owned()]), "Always `function`."),
        required("function", Kind::Map(&[FUNCTION, &[ignored("strict")]]), "What the model sees."),
        optional("endpoint", ENDPOINT, "Where the request goes. Without it, it goes to `webhook_url`."),
    ],
    DEFAULTS,
    BEHAVIOUR,
    EDITOR,
]);

const FUNCTION: &[Key] = &[
    required("name", Kind::Text, "1 to 64 letters, digits, `_` and `-`."),
    optional("description", Kind::Text, "Tells the model what the tool does."),
    optional("parameters", Kind::Schema, "The JSON Schema of the arguments. Without it there are none."),
];

const ENDPOINT: Kind =
    Kind::Map(&[REQUEST, &[optional("headers", Kind::Named(&Kind::Header), "Headers to send, by name.")]]);

const REQUEST: &[Key] = &[
    required("url", Kind::Url, "Its path and query may hold placeholders."),
    optional("method", Kind::Method, "`POST` by default."),
    optional("query", Kind::Named(&Kind::Scalar), "Query parameters to send, by name."),
    optional("request_format", Kind::Choice(variants::<RequestFormat>), "The shape of the body."),
    optional("auth", AUTH, "`basic` or `oauth2`."),
    optional("client_certificate", Kind::Secret, "A PEM certificate chain and its key, for mutual TLS."),
];

const AUTH: Kind = Kind::Map(&[&[
    optional("basic", BASIC, "HTTP basic authentication."),
    optional("oauth2", OAUTH2, "The OAuth2 client credentials grant."),
]]);

const BASIC: Kind = Kind::Map(&[&[
    required("username", Kind::Secret, "The user name."),
    required("password", Kind::Secret, "The password; it may be empty."),
]]);

const OAUTH2: Kind = Kind::Map(&[&[
    required("token_url", Kind::Url, "Where tokens come from."),
    required("client_id", Kind::Secret, "The client's id."),
    required("client_secret", Kind::Secret, "The client's secret."),
    optional("scope", Kind::Text, "The scopes to ask for, separated by spaces."),
]]);

const BEHAVIOUR: &[Key] = &[
    optional("signing_secret", Kind::Secrets, "This tool's own signing secret; a list during rotation."),
    optional("effect", Kind::Choice(variants::<Effect>), "`read` for a GET by default, else `write`."),
    optional("once", Kind::Flag, "Never send the same action twice in one call."),
    optional("response", RESPONSE, "What is made of the answer."),
    optional("speech", Kind::List(&SPEECH_LINE), "What to say while the caller waits."),
    optional("background", Kind::Flag, "Answer `pending` at once, and let the request outlive the call."),
    optional("on_call_start", Kind::Flag, "Run when a call starts, hidden from the model."),
];

const RESPONSE: Kind = Kind::Map(&[&[
    optional("vars", Kind::Named(&Kind::Text), "Variables to set: a dot path for each name."),
    optional("error", Kind::Text, "A dot path. If it holds something, the answer is a `tool_error`."),
    optional("require", PATHS, "Dot paths without which the answer is a `bad_response`."),
    optional("select", PATHS, "The dot paths that the model gets to see; `*` is every element or key."),
    optional("max_chars", Kind::Whole { min: MIN_MAX_CHARS as u64, max: u32::MAX as u64 }, "15000 by default."),
]]);

const SPEECH_LINE: Kind = Kind::Map(&[&[
    optional("after", Kind::Seconds, "Seconds of waiting before it is said; 0 by default."),
    required("text", Kind::Text, "The words; they may hold placeholders."),
]]);

pub(super) const AUDACT_TOOL: Kind = Kind::Map(&[
    FUNCTION,
    REQUEST,
    &[
        optional("headers", Kind::List(&AUDACT_HEADER), "Headers to send."),
        optional("query_params", Kind::List(&AUDACT_QUERY_PARAM), "Query parameters to send."),
        optional("args_only", Kind::Flag, "Send the arguments with no envelope."),
        optional("response_vars", Kind::List(&AUDACT_RESPONSE_VAR), "Variables to set from the answer."),
        optional("execution", AUDACT_EXECUTION, "The timeout, and what to say meanwhile."),
        ignored("tool_id"),
        ignored("tenant_id"),
        ignored("created_at"),
        ignored("updated_at"),
        ignored("deleted_at"),
        ignored("destination_hint"),
        ignored("model_override"),
    ],
    DEFAULTS,
    BEHAVIOUR,
    EDITOR,
]);

const AUDACT_HEADER: Kind =
    Kind::Map(&[&[required("key", Kind::Text, "The header's name."), required("value", Kind::Header, "Its value.")]]);

const AUDACT_QUERY_PARAM: Kind = Kind::Map(&[&[
    required("key", Kind::Text, "The parameter's name."),
    optional(
        "mode",
        Kind::Choice(|| vec!["const".to_owned(), "description".to_owned()]),
        "`const`, the default: `value` is sent. `description`: the model fills it in, and `value` describes it.",
    ),
    required("value", Kind::Scalar, "The value, or its description."),
]]);

const AUDACT_RESPONSE_VAR: Kind = Kind::Map(&[&[
    required("name", Kind::Text, "The variable's name."),
    required("json_path", Kind::Text, "A dot path into the answer."),
]]);

const AUDACT_EXECUTION: Kind = Kind::Map(&[&[
    optional("timeout_ms", Kind::Whole { min: 0, max: 300_000 }, "The timeout; 0 means the default."),
    optional("speak_during", AUDACT_SPEECH, "What to say as soon as the tool runs."),
    ignored("model_override"),
]]);

const AUDACT_SPEECH: Kind = Kind::Map(&[&[
    optional("enabled", Kind::Flag, "Whether `text` is said."),
    optional("text", Kind::Text, "The words; they may hold placeholders."),
]]);
