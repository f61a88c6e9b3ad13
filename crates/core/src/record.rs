//! A dispatch's result, and the record that keeps it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::attempt::Exchange;
use crate::call::Echo;
use crate::context::Vars;
use crate::id::Id;
use crate::outcome::{ErrorCode, Failure, Outcome};
use crate::time::Millis;

const PENDING: &str = r#"{"status":"pending","note":"The request was accepted and is being carried out. Its result is not known yet, so do not say that it is done."}"#;
const ALREADY_DONE: &str =
    "This was already done a moment ago, and was not repeated. Here is the result of that request.";
const CHECK_FIRST: &str =
    "An identical request was sent earlier and its outcome is not known, so this one was not sent.";
const ERASED: &str = r#"{"note":"The details were erased when the call ended."}"#;

/// How much of an earlier dispatch's arguments, and of its result, a `held` answer quotes.
const QUOTED_CHARS: usize = 6000;

/// What the pipeline gets back for a tool call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DispatchResult {
    pub tool_call_id: Option<String>,
    #[schema(value_type = String)]
    pub dispatch_id: Id,
    pub call_id: String,
    pub name: String,
    pub outcome: Outcome,
    /// The text to hand to the model.
    pub content: String,
    /// The variables that this dispatch set. Left out for a call token.
    #[schema(value_type = Object, required = false)]
    pub vars: Vars,
    /// The endpoint's last HTTP status.
    pub status: Option<u16>,
    pub attempts: u32,
    /// Whether the answer comes from an earlier dispatch, and nothing was sent.
    pub replayed: bool,
    pub truncated: bool,
    /// Left out for a call token.
    #[schema(required = false)]
    pub warnings: Vec<String>,
    pub duration_ms: f64,
    // Stored by position and left out when absent, so it must stay last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<DispatchError>,
}

/// Why a dispatch was not `ok`, for the developer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DispatchError {
    pub code: ErrorCode,
    /// Left out for a call token.
    #[schema(required = false)]
    pub message: String,
}

impl DispatchResult {
    /// The result of a dispatch that has not finished. Few are ever shown, so its content waits for [`Self::shown`].
    pub fn pending(dispatch_id: Id, call_id: String, name: String, tool_call_id: Option<String>) -> Self {
        Self { tool_call_id, dispatch_id, call_id, name, ..Self::default() }
    }

    /// The result as it is handed out.
    pub fn shown(mut self) -> Self {
        if self.outcome == Outcome::Pending && self.content.is_empty() {
            PENDING.clone_into(&mut self.content);
        }
        self
    }

    /// `may_have_acted` makes the difference between `unknown` and `failed`.
    pub fn fail(&mut self, failure: Failure, may_have_acted: bool) {
        self.outcome = if may_have_acted { Outcome::Unknown } else { Outcome::Failed };
        self.content = failure.content(self.outcome);
        self.error = Some(DispatchError { code: failure.code, message: failure.message });
    }

    pub fn code(&self) -> Option<ErrorCode> {
        self.error.as_ref().map(|error| error.code)
    }
}

/// One try, with the requests that it took.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub started_at: Millis,
    pub exchanges: Vec<Exchange>,
    /// Why there was no usable answer.
    pub error: Option<DispatchError>,
}

/// The model was answered before the real result was in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EarlyAnswer {
    pub at: Millis,
    pub code: ErrorCode,
    pub content: String,
}

/// What the model gets from a dispatch that is not cut short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Told {
    Result,
    /// Only that it was accepted: it runs in the background.
    Pending,
    /// The model did not ask: the start of the call did, or a person.
    Nothing,
}

/// Everything that is kept of a dispatch. The store keeps fields by position: add new ones last, with a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub result: DispatchResult,
    /// JSON text, as the pipeline gave it.
    pub arguments: Option<String>,
    pub started_at: Millis,
    pub finished_at: Option<Millis>,
    pub turn: u32,
    /// The variables that its request drew on.
    pub context_vars: Arc<Vars>,
    pub idempotency_key: u128,
    pub attempts: Vec<Attempt>,
    pub early_answer: Option<EarlyAnswer>,
    pub resend_of: Option<Id>,
    /// Its arguments, bodies and variables were erased.
    pub stripped: bool,
    pub told: Told,
}

impl Record {
    pub fn new(result: DispatchResult, arguments: Option<String>, started_at: Millis) -> Self {
        Self {
            result,
            arguments,
            started_at,
            finished_at: None,
            turn: 1,
            context_vars: Arc::default(),
            idempotency_key: 0,
            attempts: Vec::new(),
            early_answer: None,
            resend_of: None,
            stripped: false,
            told: Told::Result,
        }
    }

    /// The arguments as an object, or as the text that was given if they cannot be read as one.
    pub fn arguments_value(&self) -> Value {
        match (self.stripped, crate::arguments::parse(self.arguments.as_deref())) {
            (true, _) => Value::Null,
            (false, Ok(arguments)) => Value::Object(arguments),
            (false, Err(_)) => self.arguments.as_deref().map_or(Value::Null, text_or_json),
        }
    }

    /// Keeps only what `record: metadata` allows. Paths, headers, warnings and messages can all quote the rest.
    pub fn strip(&mut self) {
        self.stripped = true;
        (self.arguments, self.context_vars) = (None, Arc::default());
        (self.result.content, self.result.vars, self.result.warnings) = (ERASED.to_owned(), Vars::new(), Vec::new());
        let errors = self.attempts.iter_mut().filter_map(|attempt| attempt.error.as_mut());
        errors.chain(&mut self.result.error).for_each(|error| error.message = error.code.as_str().replace('_', " "));
        for exchange in self.attempts.iter_mut().flat_map(|attempt| &mut attempt.exchanges) {
            let Exchange { method, url, status, timings, .. } = std::mem::take(exchange);
            let origin = url::Url::parse(&url).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
            *exchange = Exchange { method, url: origin, status, timings, ..Exchange::default() };
        }
        if let Some(early) = &mut self.early_answer {
            ERASED.clone_into(&mut early.content);
        }
    }

    /// The answer that a later tool call gets from this record.
    pub fn echo(self, echo: Echo, tool_call_id: Option<String>) -> DispatchResult {
        let mut result = DispatchResult { tool_call_id, replayed: true, ..self.result };
        match echo {
            Echo::Same(_) => {}
            Echo::AlreadyDone(_) => {
                result.content = format!(r#"{{"note":"{ALREADY_DONE}","result":{}}}"#, as_json(&result.content));
            }
            Echo::CheckFirst(id) => {
                let code = result.code().unwrap_or(ErrorCode::Timeout);
                let message = format!("not sent: it repeats dispatch {id}, whose outcome is unknown");
                result.fail(Failure::new(code, message).saying(CHECK_FIRST), true);
            }
        }
        result
    }

    /// Tells the model what became of this dispatch, which it has moved on from.
    pub fn hold_notice(&self) -> Failure {
        let (became, outcome) = match self.result.outcome {
            Outcome::Ok => ("went through", "succeeded"),
            Outcome::Failed => ("did not go through", "failed"),
            Outcome::Unknown | Outcome::Pending => ("may or may not have gone through", "unknown"),
        };
        let mut earlier = json!({"arguments": quote(&self.arguments_value().to_string()), "outcome": outcome});
        if self.result.outcome == Outcome::Ok {
            earlier["result"] = quote(&self.result.content);
        }
        let message = format!("not sent: the model never heard the result of dispatch {}", self.result.dispatch_id);
        Failure::new(ErrorCode::Held, message)
            .saying(format!(
                "This request was not sent. An earlier request to this tool, with other details, {became}, and you \
                 did not see its result. Decide with the caller whether to keep, change or undo it. Then call this \
                 tool again if the new request is still wanted."
            ))
            .with("earlier", earlier)
    }
}

/// Content as JSON text: itself if it is JSON, which keeps its numbers as written, else a string.
fn as_json(content: &str) -> String {
    match serde_json::from_str::<serde::de::IgnoredAny>(content) {
        Ok(_) => content.to_owned(),
        Err(_) => Value::from(content).to_string(),
    }
}

fn text_or_json(text: &str) -> Value {
    crate::json::parse(text).unwrap_or_else(|_| text.into())
}

fn quote(text: &str) -> Value {
    match text.char_indices().nth(QUOTED_CHARS) {
        Some((end, _)) => format!("{}… (cut)", &text[..end]).into(),
        None => text_or_json(text),
    }
}
