//! A call as a story: for each dispatch, what the model asked, what it was told, and what happened behind its back.

use std::collections::BTreeMap;

use serde_json::Value;
use sidecall_core::call::{Given, Write};
use sidecall_core::json::excerpt;
use sidecall_core::outcome::{ErrorCode, Outcome};
use sidecall_core::record::{DispatchResult, Record, Told};
use sidecall_core::time::Millis;

use super::show::Took;

/// The dispatch's own page has the whole text.
const QUOTED_CHARS: usize = 600;

pub(super) struct Entry {
    /// Since the call started.
    pub(super) offset: Took,
    pub(super) took: Took,
    pub(super) turn: u32,
    pub(super) result: DispatchResult,
    pub(super) steps: Vec<Step>,
}

#[derive(Debug, PartialEq)]
pub(super) struct Step {
    pub(super) label: &'static str,
    /// Whether it is out of the ordinary, and must catch the eye.
    pub(super) notable: bool,
    pub(super) remark: String,
    pub(super) quote: String,
}

impl Step {
    fn quoting(label: &'static str, quote: &str) -> Self {
        Self { label, notable: false, remark: String::new(), quote: excerpt(quote, QUOTED_CHARS) }
    }

    fn remark(label: &'static str, remark: &str) -> Self {
        Self { remark: excerpt(remark, QUOTED_CHARS), ..Self::quoting(label, "") }
    }

    fn notable(label: &'static str, remark: impl Into<String>, quote: &str) -> Self {
        Self { notable: true, remark: remark.into(), ..Self::quoting(label, quote) }
    }
}

/// `records` and `writes` are oldest first.
pub(super) fn entries(started: Millis, records: impl Iterator<Item = Record>, writes: &[Write]) -> Vec<Entry> {
    let mut variables = Variables::default();
    let entry = |record: Record| {
        let write = writes.binary_search_by_key(&record.result.dispatch_id, |write| write.id).ok();
        let write = write.map(|at| &writes[at]);
        let mut steps = Vec::new();
        if record.resend_of.is_some() {
            steps.push(Step::notable("Resent", "A person sent this again, outside the call.", ""));
        } else if record.told == Told::Nothing {
            steps.push(Step::remark("Started", "By the start of the call. The model does not see it."));
        }
        if !record.stripped && (record.arguments.is_some() || record.told != Told::Nothing) {
            steps.push(Step::quoting("Asked", &record.arguments_value().to_string()));
        }
        steps.extend(variables.used(&record));
        steps.extend(answers(&record, write));
        steps.extend(variables.changed(&record));
        steps.extend(write.into_iter().flat_map(repeats));
        let offset = Took::between(started, record.started_at);
        Entry { offset, took: Took(record.result.duration_ms), turn: record.turn, result: record.result, steps }
    };
    records.map(entry).collect()
}

fn answers(record: &Record, write: Option<&Write>) -> Vec<Step> {
    let result = &record.result;
    let running = result.outcome == Outcome::Pending;
    let after = |moment| Took::between(record.started_at, moment);
    let mut steps = Vec::new();
    if record.told == Told::Pending {
        steps.push(Step::remark("Told", "Only that it was accepted: it runs in the background."));
    }
    if let Some(early) = &record.early_answer {
        let label = if early.code == ErrorCode::Cancelled { "Cancelled" } else { "Timed out" };
        let remark = format!("After {}, with the request already sent. The model was told:", after(early.at));
        steps.push(Step::notable(label, remark, &early.content));
        if let Some(finished) = record.finished_at.filter(|_| !running) {
            let remark = format!("After {}, too late for the model:", after(finished));
            steps.push(Step::notable("Late result", remark, &result.content));
        }
    } else if !running {
        steps.push(Step::quoting(if record.told == Told::Result { "Told" } else { "Result" }, &result.content));
        if write.is_some_and(|write| write.cancelled) && result.code() != Some(ErrorCode::Cancelled) {
            steps.push(Step::notable("Cancelled", "The answer was ready, but the model did not hear it.", ""));
        }
    }
    if running {
        steps.push(Step::notable("Running", "The endpoint has not answered yet.", ""));
    }
    steps.extend(result.error.iter().map(|error| Step::remark("Cause", &error.message)));
    steps.extend(result.warnings.iter().map(|warning| Step::remark("Warning", warning)));
    steps
}

/// The later tool calls that were answered from this write, and so have no record of their own.
pub(super) fn repeats(write: &Write) -> impl Iterator<Item = Step> {
    write.uses.iter().filter_map(|each| {
        let (label, answer) = match each.given {
            Given::Own | Given::Held(_) => return None,
            Given::Waiting(_) => ("Repeated", "it waited for this result"),
            Given::AlreadyDone => ("Replayed", "it got this result, as already done"),
            Given::CheckFirst => ("Replayed", "it was told to check first, as the outcome is unknown"),
        };
        let remark = format!("The model asked again, as {}. Nothing was sent: {answer}.", each.tool_call_id);
        Some(Step::notable(label, remark, ""))
    })
}

/// Each variable's value as far as the records show it, and the tool that set it.
#[derive(Default)]
struct Variables(BTreeMap<String, (Value, Option<String>)>);

impl Variables {
    fn used(&mut self, record: &Record) -> Option<Step> {
        for (name, value) in record.context_vars.iter().filter(|_| record.resend_of.is_none()) {
            if self.0.get(name).is_none_or(|(known, _)| known != value) {
                self.0.insert(name.clone(), (value.clone(), None));
            }
        }
        lines("Used", record.context_vars.iter().map(|(name, value)| format!("{name} = {value}")))
    }

    fn changed(&mut self, record: &Record) -> impl Iterator<Item = Step> + use<> {
        let result = &record.result;
        // A request that fails, or whose answer lacks a variable, unsets what the same tool set earlier.
        let answered = result.attempts > 0 && result.outcome != Outcome::Pending && record.resend_of.is_none();
        let missed = self.0.extract_if(.., |name, (_, tool)| {
            answered && tool.as_ref() == Some(&result.name) && !result.vars.contains_key(name)
        });
        let unset = lines("Unset", missed.map(|(name, (was, _))| format!("{name}  (was {was})")));
        let set = result.vars.iter().map(|(name, value)| {
            match self.0.insert(name.clone(), (value.clone(), Some(result.name.clone()))) {
                Some((was, _)) if was != *value => format!("{name} = {value}  (was {was})"),
                _ => format!("{name} = {value}"),
            }
        });
        lines("Set", set).into_iter().chain(unset)
    }
}

fn lines(label: &'static str, lines: impl Iterator<Item = String>) -> Option<Step> {
    let lines: Vec<_> = lines.collect();
    (!lines.is_empty()).then(|| Step::quoting(label, &lines.join("\n")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sidecall_core::id::Id;

    use super::*;

    fn lookup(attempts: u32, customer: Option<&str>) -> Record {
        let mut result = DispatchResult::pending(Id(1), "call".into(), "find".into(), None);
        (result.outcome, result.attempts) = (if customer.is_some() { Outcome::Ok } else { Outcome::Failed }, attempts);
        result.vars.extend(customer.map(|id| ("customer".to_owned(), json!(id))));
        Record::new(result, None, Millis(0))
    }

    #[test]
    fn variables_are_shown_as_they_changed() {
        let records = [lookup(1, Some("A")), lookup(1, Some("B")), lookup(0, None), lookup(1, None), lookup(1, None)];
        let changes = entries(Millis(0), records.into_iter(), &[]).into_iter().map(|entry| {
            let changes = entry.steps.into_iter().filter(|step| matches!(step.label, "Set" | "Unset"));
            changes.map(|step| format!("{} {}", step.label, step.quote)).collect::<String>()
        });
        let expected =
            [r#"Set customer = "A""#, r#"Set customer = "B"  (was "A")"#, "", r#"Unset customer  (was "B")"#, ""];
        assert_eq!(changes.collect::<Vec<_>>(), expected);
    }
}
