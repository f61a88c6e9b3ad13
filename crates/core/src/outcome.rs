//! How a dispatch ends, and what the model and the developer are told when it ends badly.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

/// Gives a fieldless enum the names that it has in JSON, in the store and in metrics.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum $name { $($(#[$note])* $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }
    };
}

named! {
    /// `failed`: it did not happen. `unknown`: it may have. `pending`: it is still running.
    #[derive(Default)]
    Outcome {
        Ok = "ok",
        Failed = "failed",
        Unknown = "unknown",
        #[default]
        Pending = "pending",
    }
}

named! {
    /// Why a dispatch was not `ok`.
    ErrorCode {
        UnknownTool = "unknown_tool",
        InvalidArguments = "invalid_arguments",
        MissingVariable = "missing_variable",
        BlockedAddress = "blocked_address",
        RateLimited = "rate_limited",
        CircuitOpen = "circuit_open",
        Held = "held",
        Unavailable = "unavailable",
        Unreachable = "unreachable",
        Timeout = "timeout",
        ConnectionLost = "connection_lost",
        Cancelled = "cancelled",
        HttpError = "http_error",
        ToolError = "tool_error",
        BadResponse = "bad_response",
        ServerLost = "server_lost",
    }
}

impl ErrorCode {
    /// The cause in words for the model. It makes no claim about whether the action happened.
    fn cause(self) -> &'static str {
        match self {
            Self::UnknownTool => "There is no such tool.",
            Self::InvalidArguments => "The arguments are not valid.",
            Self::MissingVariable => "This tool needs information that the call does not have yet.",
            Self::BlockedAddress => "The service is not permitted to be called from here.",
            Self::RateLimited => "There are too many requests at the moment.",
            Self::CircuitOpen => "The service has not been answering.",
            Self::Held => "An earlier request needs attention first.",
            Self::Unavailable => {
                "The system that runs tools is unavailable. This request was not sent, and whether an earlier one \
                 went through could not be checked."
            }
            Self::Unreachable => "The service could not be reached.",
            Self::Timeout => "The service did not answer in time.",
            Self::ConnectionLost => "The connection to the service was lost.",
            Self::Cancelled => "The request was interrupted.",
            Self::HttpError => "The service answered with an error.",
            Self::ToolError => "The service reported an error.",
            Self::BadResponse => "The service's answer could not be used.",
            Self::ServerLost => "The system that runs tools restarted during the request.",
        }
    }
}

const UNKNOWN_ADVICE: &str = "The action may or may not have gone through. Do not tell the caller that it succeeded \
                              or that it failed. Check its status before trying again.";

/// What went wrong, once for the developer and once for the model.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub code: ErrorCode,
    /// For the developer. It may name addresses, but no secret.
    pub message: String,
    sentence: Option<String>,
    facts: Vec<(&'static str, Value)>,
}

impl Failure {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), sentence: None, facts: Vec::new() }
    }

    /// Replaces the code's stock sentence for the model. It must hold no URL or address.
    pub fn saying(mut self, sentence: impl Into<String>) -> Self {
        self.sentence = Some(sentence.into());
        self
    }

    /// Adds a field beside `error` in what the model reads, such as `status` or `body`.
    pub fn with(mut self, name: &'static str, fact: impl Into<Value>) -> Self {
        self.facts.push((name, fact.into()));
        self
    }

    /// The JSON object that the model reads.
    pub fn content(&self, outcome: Outcome) -> String {
        let cause = self.sentence.as_deref().unwrap_or(self.code.cause());
        let sentence = match outcome {
            Outcome::Unknown => format!("{cause} {UNKNOWN_ADVICE}"),
            _ if self.sentence.is_some() || self.code == ErrorCode::Unavailable => cause.to_owned(),
            _ => format!("{cause} The request did not go through."),
        };
        let mut content = Map::from_iter([("error".to_owned(), sentence.into())]);
        content.extend(self.facts.iter().map(|(name, fact)| ((*name).to_owned(), fact.clone())));
        Value::Object(content).to_string()
    }
}
