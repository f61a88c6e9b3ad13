//! What went over the wire: each attempt's requests and responses, and where its time went.

use sidecall_core::attempt::{Exchange, Timings};
use sidecall_core::record::{DispatchError, Record};

use super::show::{self, Took};
use crate::wording;

pub(super) struct AttemptView {
    /// Since the dispatch arrived.
    pub(super) offset: Took,
    pub(super) exchanges: Vec<ExchangeView>,
    pub(super) error: Option<DispatchError>,
}

pub(super) struct ExchangeView {
    pub(super) method: String,
    pub(super) url: String,
    pub(super) status: Option<u16>,
    pub(super) phases: Vec<Phase>,
    pub(super) reused_connection: bool,
    /// Each with its heading, headers and body.
    pub(super) messages: Vec<(&'static str, String, String)>,
}

/// One bar of a waterfall. Its start and width are percentages of the exchange.
pub(super) struct Phase {
    pub(super) name: &'static str,
    pub(super) took: Took,
    pub(super) start: f64,
    pub(super) width: f64,
}

pub(super) fn attempts(record: &Record) -> Vec<AttemptView> {
    let views = record.attempts.iter().map(|attempt| AttemptView {
        offset: Took::between(record.started_at, attempt.started_at),
        exchanges: attempt.exchanges.iter().map(exchange).collect(),
        error: attempt.error.clone(),
    });
    views.collect()
}

/// The target and the body of the first request: arguments can be in either.
pub(super) fn as_sent(record: &Record) -> Option<String> {
    let first = record.attempts.iter().find_map(|attempt| attempt.exchanges.first())?;
    Some(format!("{} {}\n{}", first.method, first.url, body(&first.request_body)))
}

fn body(bytes: &[u8]) -> String {
    show::indented(&String::from_utf8_lossy(bytes))
}

fn exchange(exchange: &Exchange) -> ExchangeView {
    let Timings { dns, connect, tls, .. } = exchange.timings;
    let request = ("Request", exchange.request_headers.to_string(), body(&exchange.request_body));
    let response =
        exchange.status.map(|_| ("Response", exchange.response_headers.to_string(), body(&exchange.response_body)));
    ExchangeView {
        method: exchange.method.clone(),
        url: exchange.url.clone(),
        status: exchange.status,
        phases: waterfall(exchange.timings),
        reused_connection: exchange.status.is_some() && [dns, connect, tls] == [0; 3],
        messages: std::iter::once(request).chain(response).collect(),
    }
}

fn waterfall(timings: Timings) -> Vec<Phase> {
    let phases = wording::phases(timings);
    let total = phases.iter().map(|(_, took)| took.0).sum::<f64>().max(f64::MIN_POSITIVE);
    let mut end = 0.0;
    let phase = |(name, took): (_, Took)| {
        let (start, width) = (end, took.0 / total * 100.0);
        end += width;
        Phase { name, took, start, width }
    };
    phases.into_iter().map(phase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_phase_starts_where_the_last_one_ended() {
        let bars = |timings| waterfall(timings).iter().map(|phase| (phase.start, phase.width)).collect::<Vec<_>>();
        let timings = Timings { dns: 0, connect: 1000, tls: 1000, wait: 2000, read: 0 };
        assert_eq!(bars(timings), [(0.0, 0.0), (0.0, 25.0), (25.0, 25.0), (50.0, 50.0), (100.0, 0.0)]);
        assert_eq!(bars(Timings::default()), [(0.0, 0.0); 5]);
    }
}
