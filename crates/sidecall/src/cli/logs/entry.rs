//! One record from the server, and its line on the page.

use console::style;
use jiff::Timestamp;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;
use sidecall_core::id::Id;
use sidecall_core::json::excerpt;
use sidecall_core::outcome::Outcome;
use sidecall_core::time::Millis;
use sidecall_core::tool::printable;

use super::cursor::Version;
use crate::terminal;
use crate::wording::Took;

pub(super) const HEADINGS: [&str; 8] =
    ["STARTED (UTC)", "DISPATCH", "CALL", "TOOL", "OUTCOME", "STATUS", "TOOK", "ARGUMENTS OR ERROR"];
const DETAIL_CHARS: usize = 100;

pub(super) struct Entry {
    /// As the server wrote it, with the fields that this version does not know.
    pub(super) json: Box<RawValue>,
    fields: Fields,
}

#[derive(Deserialize)]
struct Fields {
    dispatch_id: Id,
    call_id: String,
    name: String,
    outcome: Outcome,
    status: Option<u16>,
    duration_ms: f64,
    error: Option<Problem>,
    arguments: Value,
    started_at: Time,
    finished_at: Option<Time>,
}

#[derive(Deserialize)]
struct Problem {
    code: String,
    message: String,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct Time(Timestamp);

impl TryFrom<String> for Time {
    type Error = jiff::Error;

    fn try_from(text: String) -> Result<Self, jiff::Error> {
        text.parse().map(Self)
    }
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(deserializer)?;
        Ok(Self { fields: serde_json::from_str(json.get()).map_err(serde::de::Error::custom)?, json })
    }
}

impl Entry {
    pub(super) fn version(&self) -> Version {
        let Fields { dispatch_id, outcome, started_at, finished_at, .. } = self.fields;
        let at = Millis(finished_at.unwrap_or(started_at).0.as_millisecond());
        Version { at, id: dispatch_id, is_settled: outcome != Outcome::Pending }
    }

    pub(super) fn row(&self) -> [String; HEADINGS.len()] {
        let fields = &self.fields;
        let detail = match &fields.error {
            Some(Problem { code, message }) => format!("{code}: {message}"),
            None if fields.arguments.is_null() => String::new(),
            None => fields.arguments.to_string(),
        };
        [
            fields.started_at.0.strftime("%F %T").to_string(),
            style(fields.dispatch_id).dim().to_string(),
            printable(&fields.call_id),
            printable(&fields.name),
            terminal::outcome(fields.outcome).to_string(),
            fields.status.map_or("-".to_owned(), |status| status.to_string()),
            fields.finished_at.map_or("-".to_owned(), |_| Took(fields.duration_ms).to_string()),
            printable(&excerpt(&detail, DETAIL_CHARS)),
        ]
    }
}
