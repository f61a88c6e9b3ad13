//! Logged requests and responses as text for people. The log has already masked their secrets.

use console::style;
use sidecall_core::attempt::{Exchange, Timings};
use sidecall_core::header_log::HeaderLog;
use sidecall_core::record::Record;
use sidecall_core::request::Blueprint;
use sidecall_core::tool::printable;

use crate::terminal::{self, printable_lines};
use crate::wording;

pub(super) fn attempts(record: &Record, blueprint: &Blueprint) -> String {
    let mut lines = Vec::new();
    for (index, attempt) in record.attempts.iter().enumerate() {
        lines.push(style(format!("attempt {}", index + 1)).for_stderr().bold().to_string());
        for exchange in &attempt.exchanges {
            lines.push(marked('>', &request(exchange)));
            lines.extend(blueprint.signed_text(exchange, record.idempotency_key).as_deref().map(signed));
            if let Some(status) = exchange.status {
                let response = message(&status.to_string(), &exchange.response_headers, &exchange.response_body);
                lines.push(marked('<', &response));
            }
            lines.push(style(times(exchange.timings)).for_stderr().dim().to_string());
        }
        lines.extend(attempt.error.iter().map(|error| printable(&error.message)));
        lines.push(String::new());
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

pub(super) fn request(exchange: &Exchange) -> String {
    message(&format!("{} {}", exchange.method, exchange.url), &exchange.request_headers, &exchange.request_body)
}

/// As a JSON string: each line break shows, and it can be pasted into most languages.
pub(super) fn signed(text: &str) -> String {
    format!("{} {}", style("signed text:").for_stderr().dim(), terminal::json_line(&text))
}

fn message(first_line: &str, headers: &HeaderLog, body: &[u8]) -> String {
    let gap = if body.is_empty() { "" } else { "\n" };
    printable_lines(&format!("{first_line}\n{headers}{gap}{}", String::from_utf8_lossy(body)))
}

fn marked(mark: char, text: &str) -> String {
    text.lines().map(|line| format!("{} {line}", style(mark).for_stderr().dim())).collect::<Vec<_>>().join("\n")
}

fn times(timings: Timings) -> String {
    let spent = wording::phases(timings).into_iter().filter(|(_, took)| took.0 > 0.0);
    spent.map(|(phase, took)| format!("{phase} {took}")).collect::<Vec<_>>().join(", ")
}
