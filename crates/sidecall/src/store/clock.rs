//! The store's time, and the ids that are made from it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};

use parking_lot::Mutex;
use sidecall_core::id::Id;
use sidecall_core::time::Millis;

pub(super) struct Clock {
    /// How far the database's clock is ahead of this machine's, in milliseconds.
    ahead: AtomicI64,
    in_step: AtomicBool,
    node: i64,
    last_id: Mutex<Id>,
}

impl Clock {
    pub(super) fn new(node: i64, last_id: Id) -> Self {
        Self { ahead: AtomicI64::new(0), in_step: AtomicBool::new(true), node, last_id: Mutex::new(last_id) }
    }

    pub(super) fn now(&self) -> Millis {
        Millis(crate::clock::now().0 + self.ahead.load(Relaxed))
    }

    pub(super) fn new_id(&self, now: Millis) -> Id {
        let mut last = self.last_id.lock();
        *last = last.next(self.node, now);
        *last
    }

    /// The database said `reading` at some moment between `asked` and now, by the machine's clock.
    pub(super) fn follow(&self, asked: Millis, reading: Millis) {
        let (least, most) = (reading.0 - crate::clock::now().0, reading.0 - asked.0);
        let ahead = self.ahead.load(Relaxed);
        // Moved no further than the reading demands, so that a slow round trip does not shake it.
        self.ahead.store(ahead.max(least).min(most), Relaxed);
        self.in_step.store(true, Relaxed);
    }

    /// Gives whether this is news.
    pub(super) fn lose_step(&self) -> bool {
        self.in_step.swap(false, Relaxed)
    }

    /// Whether the database answered when it was last asked the time.
    pub(super) fn is_in_step(&self) -> bool {
        self.in_step.load(Relaxed)
    }
}
