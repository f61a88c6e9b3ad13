//! When to try again. Each notification backs off by itself, so that one which is always refused holds up no other;
//! and so does each receiver, so that a dead one gets a trickle of requests however long its backlog.

use std::time::Duration;

pub(super) const GIVE_UP_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(10 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
pub(super) const LONGEST_ASKED_PAUSE: Duration = Duration::from_secs(60);

/// How many requests a receiver gets at once, once it has taken one and until then.
const PROVEN_WINDOW: usize = 64;
const DOUBTFUL_WINDOW: usize = 8;

/// The wait after a notification's try, if it had failed this often before.
pub(super) fn backoff(earlier_failures: u32) -> Duration {
    FIRST_WAIT.saturating_mul(2_u32.saturating_pow(earlier_failures)).min(LONGEST_WAIT)
}

/// How one receiver has been doing.
#[derive(Debug, Default)]
pub(super) struct Pace {
    pub(super) proven: bool,
    failed_rounds: u32,
}

impl Pace {
    pub(super) fn window(&self) -> usize {
        if self.proven { PROVEN_WINDOW } else { DOUBTFUL_WINDOW }
    }

    /// Gives the pause after a round. `asked` is its longest `Retry-After`.
    pub(super) fn after_round(&mut self, delivered: bool, failed: bool, asked: Duration) -> Duration {
        let mut pause = Duration::ZERO;
        if delivered {
            *self = Self { proven: true, failed_rounds: 0 };
        } else if failed {
            pause = backoff(self.failed_rounds).min(LONGEST_PAUSE);
            *self = Self { proven: false, failed_rounds: self.failed_rounds.saturating_add(1) };
        }
        pause.max(asked.min(LONGEST_ASKED_PAUSE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_ten_minutes() {
        assert_eq!([0, 1, 2, 9, 10, 40, u32::MAX].map(|n| backoff(n).as_secs()), [1, 2, 4, 512, 600, 600, 600]);
    }

    #[test]
    fn a_dead_receiver_gets_a_trickle_until_it_takes_one() {
        let mut pace = Pace::default();
        pace.after_round(true, false, Duration::ZERO);
        let pauses = [(); 6].map(|()| pace.after_round(false, true, Duration::ZERO).as_secs());
        assert_eq!((pauses, pace.window()), ([1, 2, 4, 8, 15, 15], 8));
        assert_eq!((pace.after_round(true, true, Duration::ZERO), pace.window()), (Duration::ZERO, 64));
    }

    #[test]
    fn retry_after_is_obeyed_up_to_a_minute() {
        let pause = |asked| Pace::default().after_round(true, true, asked).as_secs();
        assert_eq!([Duration::from_secs(7), Duration::MAX].map(pause), [7, 60]);
    }
}
