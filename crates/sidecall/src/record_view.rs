//! A record as JSON, the same in the API and in notifications.

use serde::{Serialize, Serializer};
use serde_json::Value;
use sidecall_core::attempt::Exchange;
use sidecall_core::header_log::HeaderLog;
use sidecall_core::id::Id;
use sidecall_core::outcome::ErrorCode;
use sidecall_core::record::{Attempt, DispatchError, DispatchResult, Record};
use sidecall_core::time::Millis;
use utoipa::ToSchema;

/// RFC 3339, in UTC.
#[derive(Clone, Copy, Debug, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub(crate) struct Time(pub(crate) Millis);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let moment = jiff::Timestamp::from_millisecond(self.0.0).map_err(serde::ser::Error::custom)?;
        serializer.collect_str(&format_args!("{moment:.3}"))
    }
}

/// A dispatch's result in its latest state, with its arguments and times.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct RecordView {
    #[serde(flatten)]
    result: DispatchResult,
    /// As the model gave them; null once erased.
    arguments: Value,
    turn: u32,
    started_at: Time,
    finished_at: Option<Time>,
    /// What the model was told, if it was answered before the real result was in.
    #[serde(skip_serializing_if = "Option::is_none")]
    early_answer: Option<EarlyAnswerView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    resend_of: Option<Id>,
    /// Only when one record is asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    attempt_log: Option<Vec<AttemptView>>,
}

#[derive(Debug, Serialize, ToSchema)]
struct EarlyAnswerView {
    at: Time,
    code: ErrorCode,
    content: String,
}

impl RecordView {
    pub(crate) fn brief(record: Record) -> Self {
        Self {
            arguments: record.arguments_value(),
            result: record.result,
            turn: record.turn,
            started_at: Time(record.started_at),
            finished_at: record.finished_at.map(Time),
            early_answer: record.early_answer.map(|early| EarlyAnswerView {
                at: Time(early.at),
                code: early.code,
                content: early.content,
            }),
            resend_of: record.resend_of,
            attempt_log: None,
        }
    }

    pub(crate) fn whole(mut record: Record) -> Self {
        let attempts = std::mem::take(&mut record.attempts);
        Self { attempt_log: Some(attempts.into_iter().map(AttemptView::of).collect()), ..Self::brief(record) }
    }
}

/// One try. Its own fields are those of its last request.
#[derive(Debug, Serialize, ToSchema)]
struct AttemptView {
    started_at: Time,
    #[serde(flatten)]
    last: ExchangeView,
    /// The requests before that one, such as those that were redirected.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    earlier: Vec<ExchangeView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<DispatchError>,
}

impl AttemptView {
    fn of(Attempt { started_at, mut exchanges, error }: Attempt) -> Self {
        let last = ExchangeView::of(exchanges.pop().unwrap_or_default());
        Self {
            started_at: Time(started_at),
            last,
            earlier: exchanges.into_iter().map(ExchangeView::of).collect(),
            error,
        }
    }
}

#[derive(Debug, Serialize, ToSchema)]
struct ExchangeView {
    request: RequestView,
    response: Option<ResponseView>,
    dns_ms: f64,
    connect_ms: f64,
    tls_ms: f64,
    wait_ms: f64,
    read_ms: f64,
}

#[derive(Debug, Serialize, ToSchema)]
struct RequestView {
    method: String,
    url: String,
    #[serde(flatten)]
    message: Message,
}

#[derive(Debug, Serialize, ToSchema)]
struct ResponseView {
    status: u16,
    #[serde(flatten)]
    message: Message,
}

/// Secrets are masked.
#[derive(Debug, Serialize, ToSchema)]
struct Message {
    /// `name: value` lines.
    headers: Vec<String>,
    /// Its first 64 KiB.
    body: String,
}

impl Message {
    fn of(headers: &HeaderLog, body: &[u8]) -> Self {
        Self { headers: headers.lines(), body: String::from_utf8_lossy(body).into_owned() }
    }
}

impl ExchangeView {
    fn of(exchange: Exchange) -> Self {
        let (timings, ms) = (exchange.timings, |micros: u32| f64::from(micros) / 1000.0);
        let message = Message::of(&exchange.request_headers, &exchange.request_body);
        let response =
            |status| ResponseView { status, message: Message::of(&exchange.response_headers, &exchange.response_body) };
        Self {
            response: exchange.status.map(response),
            request: RequestView { method: exchange.method, url: exchange.url, message },
            dns_ms: ms(timings.dns),
            connect_ms: ms(timings.connect),
            tls_ms: ms(timings.tls),
            wait_ms: ms(timings.wait),
            read_ms: ms(timings.read),
        }
    }
}
