//! How long an origin lets a connection idle.
//!
//! A request that crosses the endpoint's close on the wire is lost, and nobody can tell whether it was acted on. So a
//! connection is given up well before that, going by the origin's `Keep-Alive` hint and by the closes that were seen.

use std::time::Duration;

use http::{HeaderMap, HeaderName};

/// The shortest limit among common servers, assumed until more is known.
const ASSUMED: Duration = Duration::from_secs(2);
const LONGEST: Duration = Duration::from_secs(30);
/// One early close, as in a restart, must not end all reuse under load.
const ALWAYS_USABLE: Duration = Duration::from_millis(50);

static KEEP_ALIVE: HeaderName = HeaderName::from_static("keep-alive");

/// Servers time the wait for a first request apart from the wait between requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wait {
    FirstRequest,
    NextRequest,
}

pub(super) struct Lifetimes {
    hint: Option<Duration>,
    /// By [`Wait`].
    estimates: [Duration; 2],
}

impl Default for Lifetimes {
    fn default() -> Self {
        Self { hint: None, estimates: [ASSUMED; 2] }
    }
}

impl Lifetimes {
    /// The age up to which an idle connection may be given a request.
    pub(super) fn usable(&self, wait: Wait, round_trip: Duration) -> Duration {
        (self.limit(wait) * 3 / 4).saturating_sub(round_trip).max(ALWAYS_USABLE)
    }

    /// The age at which the origin is expected to close it.
    pub(super) fn limit(&self, wait: Wait) -> Duration {
        self.estimates[wait as usize].min(self.ceiling())
    }

    /// Whether watching a connection for longer could raise the limit.
    pub(super) fn may_grow(&self, wait: Wait) -> bool {
        self.limit(wait) < self.ceiling()
    }

    fn ceiling(&self) -> Duration {
        self.hint.unwrap_or(LONGEST)
    }

    pub(super) fn survived(&mut self, wait: Wait, age: Duration) {
        self.estimates[wait as usize] = self.estimates[wait as usize].max(age);
    }

    pub(super) fn closed(&mut self, wait: Wait, last_seen_open: Duration) {
        self.estimates[wait as usize] = last_seen_open;
    }

    /// Only a new hint is believed: the same one again does not undo the closes that were seen since.
    pub(super) fn hinted(&mut self, hint: Duration) {
        if self.hint.replace(hint) != Some(hint) {
            self.estimates[Wait::NextRequest as usize] = hint;
        }
    }
}

/// The `timeout` of a `Keep-Alive` header.
pub(super) fn hint(headers: &HeaderMap) -> Option<Duration> {
    let parameters = headers.get(&KEEP_ALIVE)?.to_str().ok()?.split([',', ';']);
    let (_, seconds) = parameters
        .filter_map(|parameter| parameter.split_once('='))
        .find(|(name, _)| name.trim().eq_ignore_ascii_case("timeout"))?;
    Some(Duration::from_secs(seconds.trim_matches([' ', '"']).parse().ok()?).min(LONGEST))
}

#[cfg(test)]
mod tests {
    use super::Wait::*;
    use super::*;

    const fn ms(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    #[test]
    fn the_limit_follows_what_is_seen() {
        let mut lifetimes = Lifetimes::default();
        assert_eq!(lifetimes.usable(NextRequest, ms(100)), ms(1400));
        lifetimes.survived(NextRequest, ms(8000));
        assert_eq!([FirstRequest, NextRequest].map(|wait| lifetimes.usable(wait, ms(0))), [ms(1500), ms(6000)]);
        lifetimes.closed(NextRequest, ms(0));
        assert_eq!(lifetimes.usable(NextRequest, ms(0)), ALWAYS_USABLE);
        lifetimes.survived(NextRequest, ms(99_000));
        assert_eq!((lifetimes.limit(NextRequest), lifetimes.may_grow(NextRequest)), (LONGEST, false));
    }

    #[test]
    fn a_hint_is_a_ceiling_that_closes_can_lower() {
        let mut lifetimes = Lifetimes::default();
        lifetimes.hinted(ms(5000));
        assert_eq!([FirstRequest, NextRequest].map(|wait| lifetimes.limit(wait)), [ASSUMED, ms(5000)]);
        lifetimes.survived(NextRequest, ms(6000));
        assert_eq!(lifetimes.limit(NextRequest), ms(5000));
        lifetimes.closed(NextRequest, ms(900));
        lifetimes.hinted(ms(5000));
        assert_eq!(lifetimes.limit(NextRequest), ms(900));
    }

    #[test]
    fn hints_are_read_as_servers_write_them() {
        let cases = [
            ("timeout=5, max=100", Some(ms(5000))),
            ("max=9; Timeout = \"1\"", Some(ms(1000))),
            ("timeout=18446744073709551615", Some(LONGEST)),
            ("timeout=-1", None),
            ("300", None),
        ];
        for (text, wanted) in cases {
            assert_eq!(hint(&HeaderMap::from_iter([(KEEP_ALIVE.clone(), text.parse().unwrap())])), wanted, "{text}");
        }
    }
}
