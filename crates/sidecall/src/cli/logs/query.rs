//! The filters of `sidecall logs`, and the pages that the server gives for them.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use http::Method;
use http::header::DATE;
use jiff::fmt::rfc2822;
use jiff::{Span, SpanRelativeTo, Timestamp};
use serde::Deserialize;
use sidecall_core::outcome::Outcome;
use sidecall_core::time::Millis;

use super::entry::Entry;
use crate::api::parse_time;
use crate::clock;
use crate::remote::{Remote, RemoteError};

/// The most that the API gives at once.
pub(super) const PAGE_SIZE: usize = 1000;

#[derive(clap::Args)]
pub(super) struct Filters {
    /// Only this call's dispatches
    #[arg(long, value_name = "ID", visible_alias = "call")]
    call_id: Option<String>,
    /// Only this tool's dispatches
    #[arg(long, value_name = "TOOL", visible_alias = "tool")]
    name: Option<String>,
    /// Only the dispatches with this outcome
    #[arg(long, value_parser = outcomes())]
    outcome: Option<String>,
    /// Only those that started since: a span such as 10m or 2d, a date, an RFC 3339 time, or seconds since 1970
    #[arg(long, value_name = "WHEN", value_parser = |text: &str| moment(text, clock::now()))]
    since: Option<Millis>,
}

fn outcomes() -> impl TypedValueParser<Value = String> {
    PossibleValuesParser::new(Outcome::ALL.iter().map(|outcome| outcome.as_str()))
}

fn moment(text: &str, now: Millis) -> Result<Millis, &'static str> {
    let ago = || {
        let span = text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        Some(now - span.unsigned_abs())
    };
    parse_time(text).or_else(ago).ok_or("write it like 10m, 2h, 3d, 2027-01-31 or 2027-01-31T09:00:00Z")
}

#[derive(Deserialize)]
pub(super) struct Page {
    /// The one that started last comes first.
    pub(super) dispatches: Vec<Entry>,
    pub(super) next_cursor: Option<String>,
    /// By the server's clock.
    #[serde(skip)]
    pub(super) read_at: Millis,
}

#[derive(Clone, Copy)]
pub(super) struct Position<'a> {
    pub(super) changed_since: Option<Millis>,
    pub(super) cursor: Option<&'a str>,
    pub(super) limit: usize,
}

impl Filters {
    pub(super) async fn page(&self, remote: &Remote, position: Position<'_>) -> Result<Page, RemoteError> {
        let seconds = |moment: Millis| format!("{:.3}", moment.0 as f64 / 1000.0);
        let pairs = [
            ("call_id", self.call_id.clone()),
            ("name", self.name.clone()),
            ("outcome", self.outcome.clone()),
            ("since", self.since.map(seconds)),
            ("changed_since", position.changed_since.map(seconds)),
            ("cursor", position.cursor.map(str::to_owned)),
            ("limit", Some(position.limit.to_string())),
        ];
        let given = pairs.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
        let answer = remote.ask::<Page>(Method::GET, &format!("/v1/dispatches?{query}"), None).await?;

        let date =
            answer.headers().get(DATE).and_then(|date| rfc2822::DateTimeParser::new().parse_timestamp(date).ok());
        Ok(Page { read_at: Millis(date.map_or(0, Timestamp::as_millisecond)), ..answer.into_body() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn since_takes_spans_dates_and_times() {
        let now = Millis(1_000_000_000);
        let given = ["10m", "2d", "1h 30s", "1970-01-02", "1970-01-01T01:00:01+01:00", "1.001"];
        let wanted = [999_400_000, 827_200_000, 996_370_000, 86_400_000, 1000, 1001];
        assert_eq!(given.map(|text| moment(text, now)), wanted.map(|millis| Ok(Millis(millis))));
        assert!(moment("yesterday", now).is_err());
    }
}
