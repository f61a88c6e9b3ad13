//! Who wants a connection to an origin kept open, and when the next one may be opened.

use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;

/// With this many live calls the origin stays warm without counting more.
const MAX_HOLDERS: usize = 1024;
/// The least time between two warm connections to one origin.
pub(super) const MIN_GAP: Duration = Duration::from_millis(500);
const MAX_GAP: Duration = Duration::from_secs(30);
/// A connection that was just taken usually comes back within this time, and then needs no stand-in.
const SPARE_DELAY: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(super) struct Warmth {
    /// Until when each live call holds the origin.
    holders: HashMap<u64, Instant>,
    last_opening: Option<Instant>,
    last_taken: Option<Instant>,
    failures: u32,
}

impl Warmth {
    pub(super) fn hold(&mut self, holder: u64, until: Instant) {
        if self.holders.len() < MAX_HOLDERS || self.holders.contains_key(&holder) {
            self.holders.insert(holder, until);
        }
    }

    pub(super) fn release(&mut self, holder: u64) {
        self.holders.remove(&holder);
    }

    pub(super) fn expire(&mut self, now: Instant) {
        self.holders.retain(|_, until| *until > now);
        if self.holders.is_empty() {
            self.holders.shrink_to_fit();
        }
    }

    pub(super) fn is_held(&self) -> bool {
        !self.holders.is_empty()
    }

    pub(super) fn may_open(&self, now: Instant) -> bool {
        let gap = MIN_GAP.saturating_mul(2u32.saturating_pow(self.failures)).min(MAX_GAP);
        self.is_held()
            && self.last_opening.is_none_or(|last| now - last >= gap)
            && self.last_taken.is_none_or(|last| now - last >= SPARE_DELAY)
    }

    pub(super) fn opening(&mut self, now: Instant) {
        self.last_opening = Some(now);
    }

    pub(super) fn taken(&mut self, now: Instant) {
        self.last_taken = Some(now);
    }

    pub(super) fn succeeded(&mut self) {
        self.failures = 0;
    }

    pub(super) fn failed(&mut self) {
        self.failures = self.failures.saturating_add(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_double_the_gap_up_to_a_limit() {
        let (start, mut warmth) = (Instant::now(), Warmth::default());
        warmth.hold(1, start + Duration::from_secs(3600));
        warmth.opening(start);
        let gap = |warmth: &Warmth| (0..).step_by(100).find(|ms| warmth.may_open(start + Duration::from_millis(*ms)));
        for wanted in [500, 1000, 2000, 4000, 8000, 16_000].into_iter().chain([30_000; 40]) {
            assert_eq!(gap(&warmth), Some(wanted));
            warmth.failed();
        }
        warmth.succeeded();
        assert_eq!(gap(&warmth), Some(500));
    }

    #[test]
    fn holders_are_bounded_and_lapse() {
        let (start, mut warmth) = (Instant::now(), Warmth::default());
        (0..5000).for_each(|holder| warmth.hold(holder, start + MIN_GAP));
        assert_eq!(warmth.holders.len(), MAX_HOLDERS);
        warmth.hold(7, start + MAX_GAP);
        warmth.expire(start + MIN_GAP);
        assert!(warmth.may_open(start + MIN_GAP));
        warmth.release(7);
        assert!(!warmth.may_open(start + MIN_GAP));
    }
}
