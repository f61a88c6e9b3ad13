//! An endpoint's "no", passed on so that the model can read why.

use http::header::LOCATION;
use serde_json::Value;

use super::cut::{cut_json, cut_text, fits};
use super::{MIN_MAX_CHARS, decode};
use crate::attempt::Answer;
use crate::json::{Cursor, Kind, Minified, excerpt};
use crate::outcome::{ErrorCode, Failure, Outcome};

const MAX_BODY_CHARS: usize = 2_000;
const MAX_LOCATION_CHARS: usize = 500;

/// Quotes an endpoint without its secrets, and briefly.
pub(super) struct Refusals<'a> {
    pub(super) mask: &'a dyn Fn(&str) -> String,
    pub(super) max_chars: usize,
}

impl Refusals<'_> {
    pub(super) fn http_error(&self, answer: &Answer) -> Failure {
        let status = answer.status;
        let failure = |detail: &str| {
            Failure::new(ErrorCode::HttpError, format!("the endpoint answered {status}{detail}"))
                .with("status", status.as_u16())
        };
        if !status.is_redirection() {
            let outcome = if status.is_server_error() { Outcome::Unknown } else { Outcome::Failed };
            return self.with_body(failure(""), outcome, &decode(answer));
        }
        // A redirect's body repeats its target, which the model must not be shown.
        let Some(location) = answer.headers.get(LOCATION) else { return failure(" with no Location to follow") };
        let location = excerpt(&(self.mask)(&String::from_utf8_lossy(location.as_bytes())), MAX_LOCATION_CHARS);
        failure(&format!(", a redirect to {location:?} that was not followed"))
    }

    /// `error` is what reports the error, somewhere in `whole`.
    pub(super) fn tool_error(&self, message: String, error: Cursor<'_>, whole: Cursor<'_>) -> Failure {
        let words = match error.kind() {
            Kind::String => error.string(),
            Kind::Object | Kind::Array => error.json().into(),
            // A flag or a code explains nothing by itself.
            _ => whole.json().into(),
        };
        self.with_body(Failure::new(ErrorCode::ToolError, message), Outcome::Failed, &words)
    }

    fn with_body(&self, failure: Failure, outcome: Outcome, body: &str) -> Failure {
        // Masking comes first: a secret that was cut in two would no longer be recognised.
        let masked = (self.mask)(body);
        let json = Minified::new(&masked);
        let around = failure.clone().with("body", "").content(outcome).chars().count();
        let room = self.max_chars.saturating_sub(around);
        let mut limit = room.clamp(MIN_MAX_CHARS, MAX_BODY_CHARS);
        loop {
            let body = Value::from(match &json {
                Some(json) => cut_json(json.cursor(), limit),
                None if fits(masked.trim(), limit) => masked.trim().to_owned(),
                None => cut_text(masked.trim(), limit),
            });
            // Inside the content the body is a string, which its escapes make longer.
            let escaped = body.to_string().chars().count() - 2;
            if escaped <= room || limit == MIN_MAX_CHARS {
                return failure.with("body", body);
            }
            limit = (limit * room / escaped).max(MIN_MAX_CHARS);
        }
    }
}
