//! One origin's idle connections.
//!
//! A connection that is too old to use can still show when the origin closes it, so one of each kind stays open as a
//! scout. Without that, the cautious first guess at the origin's limit would never be corrected.

use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use super::connection::Connection;
use super::lifetime::{Lifetimes, Wait};

const MAX_PER_ORIGIN: usize = 512;
/// A connection that was busy more recently than this is not worth a system call to check.
const CHECK_AFTER: Duration = Duration::from_millis(5);
/// Lets a change of address in DNS reach an origin whose connections are never idle for long.
const MAX_AGE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct Idle {
    /// The youngest is last.
    ready: Vec<Parked>,
    /// By [`Wait`].
    scouts: [Option<Parked>; 2],
    pub(super) lifetimes: Lifetimes,
}

struct Parked {
    connection: Box<Connection>,
    wait: Wait,
    since: Instant,
    last_seen_open: Duration,
    _room: OwnedSemaphorePermit,
}

impl Parked {
    /// Whether it is open. Either answer says something about the origin.
    fn look(&mut self, is_open: fn(&mut Connection) -> bool, lifetimes: &mut Lifetimes, now: Instant) -> bool {
        let open = is_open(&mut self.connection);
        if open {
            self.last_seen_open = now - self.since;
            lifetimes.survived(self.wait, self.last_seen_open);
        } else {
            lifetimes.closed(self.wait, self.last_seen_open);
        }
        open
    }

    fn is_usable_at(&self, moment: Instant, lifetimes: &Lifetimes) -> bool {
        moment - self.since < lifetimes.usable(self.wait, self.connection.round_trip)
    }
}

impl Idle {
    pub(super) fn put(&mut self, connection: Box<Connection>, room: OwnedSemaphorePermit, now: Instant) {
        if self.ready.len() < MAX_PER_ORIGIN && now - connection.opened < MAX_AGE {
            let wait = if connection.used { Wait::NextRequest } else { Wait::FirstRequest };
            self.ready.push(Parked { connection, wait, since: now, last_seen_open: Duration::ZERO, _room: room });
        }
    }

    pub(super) fn take(&mut self, now: Instant) -> Option<Box<Connection>> {
        // A server that takes one connection at a time would be waiting on a scout instead of answering.
        self.scouts = [None, None];
        while let Some(mut parked) = self.ready.pop() {
            if now - parked.since < CHECK_AFTER
                || parked.look(Connection::is_open_now, &mut self.lifetimes, now)
                    && parked.is_usable_at(now, &self.lifetimes)
            {
                return Some(parked.connection);
            }
        }
        None
    }

    /// Notes which connections the origin has closed, and retires those that it soon may.
    pub(super) fn sweep(&mut self, now: Instant) {
        let lifetimes = &mut self.lifetimes;
        self.ready.retain_mut(|parked| parked.look(Connection::is_still_open, lifetimes, now));
        for slot in &mut self.scouts {
            slot.take_if(|scout| {
                !scout.look(Connection::is_still_open, lifetimes, now) || !lifetimes.may_grow(scout.wait)
            });
        }
        self.retire(now);
    }

    /// Retires the connections that will be too old at `moment`.
    pub(super) fn retire(&mut self, moment: Instant) {
        for parked in self.ready.extract_if(.., |parked| !parked.is_usable_at(moment, &self.lifetimes)) {
            if self.lifetimes.may_grow(parked.wait) {
                self.scouts[parked.wait as usize].get_or_insert(parked);
            }
        }
    }

    /// Stops watching how long the origin waits for a first request, which only matters for warm connections.
    pub(super) fn cool(&mut self) {
        self.scouts[Wait::FirstRequest as usize] = None;
    }

    pub(super) fn has_usable_at(&self, moment: Instant) -> bool {
        self.ready.iter().rev().any(|parked| parked.is_usable_at(moment, &self.lifetimes))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.ready.is_empty() && self.scouts.iter().all(Option::is_none)
    }
}
