//! Whether to try a request again, and after how long.

use std::time::{Duration, UNIX_EPOCH};

use http::StatusCode;
use http::header::RETRY_AFTER;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::attempt::{Answer, Ending};
use crate::outcome::ErrorCode;
use crate::time::Millis;

pub const MAX_ATTEMPTS: u32 = 3;
const SAFE_WAIT: Duration = Duration::from_millis(100);
const ANY_FAILURE_WAIT: Duration = Duration::from_millis(500);

/// What running a tool twice would do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// It changes nothing.
    Read,
    /// It would act twice.
    Write,
    /// It would act once.
    Idempotent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Retry {
    /// Only when that cannot repeat an action.
    Safe,
    /// After any network error or non-2xx answer, which can repeat an action. The timeout covers each attempt.
    AnyFailure,
    Never,
}

impl Retry {
    /// The longest that a dispatch with this timeout can keep the model waiting.
    pub fn longest(self, timeout: Duration) -> Duration {
        match self {
            Self::AnyFailure => timeout * MAX_ATTEMPTS + ANY_FAILURE_WAIT * (MAX_ATTEMPTS - 1),
            Self::Safe | Self::Never => timeout,
        }
    }

    /// The wait before another attempt, or `None` to stop. `left` is the time until the deadline.
    pub fn wait(self, effect: Effect, attempts: u32, ending: &Ending, left: Duration, now: Millis) -> Option<Duration> {
        if attempts >= MAX_ATTEMPTS {
            return None;
        }
        match self {
            Self::Safe => safe_wait(effect, ending, now).filter(|wait| *wait < left),
            Self::AnyFailure => failed_in_transit(ending).then_some(ANY_FAILURE_WAIT),
            Self::Never => None,
        }
    }
}

fn failed_in_transit(ending: &Ending) -> bool {
    match ending {
        Ending::Answered(answer) => !answer.status.is_success(),
        Ending::NotSent(failure) | Ending::MaybeSent(failure) => {
            matches!(failure.code, ErrorCode::Unreachable | ErrorCode::ConnectionLost)
        }
    }
}

fn safe_wait(effect: Effect, ending: &Ending, now: Millis) -> Option<Duration> {
    let repeatable = effect != Effect::Write;
    match ending {
        Ending::NotSent(_) => failed_in_transit(ending).then_some(SAFE_WAIT),
        Ending::MaybeSent(_) => (repeatable && failed_in_transit(ending)).then_some(SAFE_WAIT),
        Ending::Answered(answer) => {
            let passing = matches!(answer.status.as_u16(), 408 | 502 | 503 | 504);
            (answer.status == StatusCode::TOO_MANY_REQUESTS || repeatable && passing)
                .then(|| retry_after(answer, now).unwrap_or(SAFE_WAIT))
        }
    }
}

/// How long the answer's `Retry-After` asks to be left alone.
pub fn retry_after(answer: &Answer, now: Millis) -> Option<Duration> {
    let text = answer.headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = text.parse::<f64>() {
        return (seconds >= 0.0).then(|| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    }
    let moment = httpdate::parse_http_date(text).ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some((Millis(0) + moment).since(now))
}

#[cfg(test)]
mod tests {
    use http::HeaderMap;

    use super::*;
    use crate::outcome::Failure;

    const LEFT: Duration = Duration::from_secs(10);

    fn answered(status: u16, retry_after: Option<&str>) -> Ending {
        let headers = HeaderMap::from_iter(retry_after.map(|value| (RETRY_AFTER, value.parse().unwrap())));
        Ending::Answered(Answer { status: status.try_into().unwrap(), headers, body: Default::default() })
    }

    #[test]
    fn each_policy_retries_what_it_says() {
        let failure = |code| Failure::new(code, "");
        // Retried by: a safe write, a safe read, any_failure.
        let cases = [
            (Ending::NotSent(failure(ErrorCode::Unreachable)), [true, true, true]),
            (Ending::NotSent(failure(ErrorCode::BlockedAddress)), [false, false, false]),
            (Ending::MaybeSent(failure(ErrorCode::ConnectionLost)), [false, true, true]),
            (Ending::MaybeSent(failure(ErrorCode::Timeout)), [false, false, false]),
            (Ending::MaybeSent(failure(ErrorCode::BadResponse)), [false, false, false]),
            (answered(200, None), [false, false, false]),
            (answered(400, None), [false, false, true]),
            (answered(429, None), [true, true, true]),
            (answered(500, None), [false, false, true]),
            (answered(503, None), [false, true, true]),
        ];
        for (ending, wanted) in cases {
            let policies =
                [(Retry::Safe, Effect::Write), (Retry::Safe, Effect::Read), (Retry::AnyFailure, Effect::Write)];
            let retried = |attempts| {
                policies.map(|(retry, effect)| retry.wait(effect, attempts, &ending, LEFT, Millis(0)).is_some())
            };
            assert_eq!(retried(2), wanted, "{ending:?}");
            assert_eq!(retried(3), [false; 3]);
            assert_eq!(Retry::Never.wait(Effect::Read, 1, &ending, LEFT, Millis(0)), None);
        }
    }

    #[test]
    fn retry_after_is_obeyed_only_if_it_fits() {
        let wait =
            |text| Retry::Safe.wait(Effect::Write, 1, &answered(429, Some(text)), LEFT, Millis(1_767_225_600_000));
        assert_eq!(wait("2"), Some(Duration::from_secs(2)));
        assert_eq!(wait("Thu, 01 Jan 2026 00:00:03 GMT"), Some(Duration::from_secs(3)));
        assert_eq!(wait("soon"), Some(SAFE_WAIT));
        assert_eq!(wait("60"), None);
        assert_eq!(wait("1e300"), None);
    }
}
