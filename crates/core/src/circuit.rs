//! One tool's circuit breaker: a caller should not wait out the timeout of an endpoint that is down.

use std::time::Duration;

use crate::id::Id;
use crate::time::Millis;

const FAILURES_TO_OPEN: u32 = 5;
/// So that one caller's odd arguments cannot shut a tool for everyone.
const CALLS_TO_OPEN: usize = 3;
const PROBE_EVERY: Duration = Duration::from_secs(3);

/// A run of dispatches that timed out or were unreachable. Any answer from the endpoint ends it: drop the circuit.
#[derive(Clone, Debug, Default)]
pub struct Circuit {
    failures: u32,
    calls: Vec<Id>,
    next_probe: Option<Millis>,
}

impl Circuit {
    pub fn is_open(&self) -> bool {
        self.next_probe.is_some()
    }

    pub fn fail(&mut self, call: Id, now: Millis) {
        self.failures = self.failures.saturating_add(1);
        if self.calls.len() < CALLS_TO_OPEN && !self.calls.contains(&call) {
            self.calls.push(call);
        }
        if !self.is_open() && self.failures >= FAILURES_TO_OPEN && self.calls.len() >= CALLS_TO_OPEN {
            self.next_probe = Some(now + PROBE_EVERY);
        }
    }

    /// Whether a dispatch may go. While the circuit is open, one may every few seconds.
    pub fn lets_through(&mut self, now: Millis) -> bool {
        match &mut self.next_probe {
            Some(next) if now < *next => false,
            Some(next) => {
                *next = now + PROBE_EVERY;
                true
            }
            None => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(calls: &[i64]) -> Circuit {
        let mut circuit = Circuit::default();
        calls.iter().for_each(|call| circuit.fail(Id(*call), Millis(0)));
        circuit
    }

    #[test]
    fn it_takes_five_failures_from_three_calls() {
        assert!(!after(&[1, 2, 3, 4]).is_open());
        assert!(!after(&[1, 2, 1, 2, 1, 2, 1]).is_open());
        assert!(after(&[1, 1, 1, 2, 3]).is_open());
    }

    #[test]
    fn an_open_circuit_lets_one_through_every_few_seconds() {
        let mut circuit = after(&[1, 2, 3, 4, 5]);
        let verdicts = [10, 3000, 3001, 5999, 6000].map(|at| circuit.lets_through(Millis(at)));
        assert_eq!(verdicts, [false, true, false, false, true]);
    }
}
