//! The calls in memory, bounded by their size and age. The store holds each of them too, so any that is not in use may go.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use sidecall_core::call::Call;
use sidecall_core::fingerprint::Fingerprint;
use sidecall_core::time::Millis;

use super::owed::{self, Debts};
use super::wake::Wake;
use crate::store::Known;

const BUDGET_BYTES: usize = 96 * 1024 * 1024;
const SLOT_BYTES: usize = 512;

/// A call goes once it has been idle for between one and two times this, so its debts last as long as they matter.
const KEPT_FOR: Duration = owed::KEPT_FOR;

/// Each new entry looks at this many old ones at most, so that no dispatch pays for a long sweep.
const EVICTION_STEPS: usize = 16;
const SWEEP_STEPS: usize = 256;

pub(super) struct Held {
    pub(super) known: Known,
    pub(super) call: Call,
}

#[derive(Default)]
pub(super) struct Slot {
    /// None until it is loaded, and whenever it may differ from the store.
    pub(super) state: tokio::sync::Mutex<Option<Box<Held>>>,
    /// A commit was given up on, and may still take effect.
    pub(super) in_doubt: AtomicBool,
    pub(super) debts: Debts,
    pub(super) changed: Wake,
    pub(super) interrupted: Wake,
    pub(super) upkeep_at: AtomicI64,
    weight: AtomicUsize,
    /// Its share of the cache's bytes, which changes only under the cache's lock.
    counted: AtomicUsize,
}

impl Slot {
    pub(super) fn wake(&self, interrupts: bool) {
        self.changed.raise();
        if interrupts {
            self.interrupted.raise();
        }
    }

    pub(super) fn weigh(&self, call: &Call) {
        self.weight.store(call.weight(), Relaxed);
    }
}

/// Wakes a call's waiters when it is dropped. A commit that is queued is stored even if its maker stops waiting for it.
pub(super) struct News<'a> {
    pub(super) slot: Option<&'a Slot>,
    pub(super) interrupts: bool,
}

impl Drop for News<'_> {
    fn drop(&mut self) {
        self.slot.inspect(|slot| slot.wake(self.interrupts));
    }
}

struct Entry {
    slot: Arc<Slot>,
    used_again: bool,
}

#[derive(Default)]
struct Entries {
    by_call: HashMap<Fingerprint, Entry>,
    /// Each with the time at which it joined the queue.
    oldest_first: VecDeque<(Fingerprint, Millis)>,
    /// As of the last sweep.
    now: Millis,
    bytes: usize,
}

pub(super) struct Cache(Mutex<Entries>);

impl Cache {
    pub(super) fn new(now: Millis) -> Self {
        Self(Mutex::new(Entries { now, ..Entries::default() }))
    }

    /// Lets some of the calls go that have been idle. False once there are no more.
    pub(super) fn sweep(&self, now: Millis) -> bool {
        let mut entries = self.0.lock();
        entries.now = now;
        entries.evict(SWEEP_STEPS);
        entries.oldest_first.front().is_some_and(|(_, queued)| *queued + KEPT_FOR <= now)
    }

    pub(super) fn slot(&self, call: Fingerprint) -> Arc<Slot> {
        let mut entries = self.0.lock();
        if let Some(entry) = entries.by_call.get_mut(&call) {
            entry.used_again = true;
            return entry.slot.clone();
        }
        let slot = Arc::new(Slot { counted: SLOT_BYTES.into(), ..Slot::default() });
        entries.by_call.insert(call, Entry { slot: slot.clone(), used_again: false });
        let now = entries.now;
        entries.oldest_first.push_back((call, now));
        entries.bytes += SLOT_BYTES;
        entries.evict(EVICTION_STEPS);
        slot
    }

    /// Counts what a slot has come to hold.
    pub(super) fn release(&self, slot: &Arc<Slot>) {
        // An ended call is seldom asked for again, so it is let go with its last user. The cache holds it too.
        if Arc::strong_count(slot) == 2
            && let Ok(mut state) = slot.state.try_lock()
            && state.take_if(|held| held.call.was_ended()).is_some()
        {
            slot.weight.store(0, Relaxed);
        }
        let weight = SLOT_BYTES + slot.weight.load(Relaxed);
        if slot.counted.load(Relaxed) != weight {
            let mut entries = self.0.lock();
            let counted = slot.counted.swap(weight, Relaxed);
            entries.bytes = entries.bytes + weight - counted;
            entries.evict(2 * weight.saturating_sub(counted).div_ceil(SLOT_BYTES));
        }
    }

    /// That call's slot, or every slot, if someone holds it.
    pub(super) fn in_use(&self, call: Option<Fingerprint>) -> Vec<Arc<Slot>> {
        let entries = self.0.lock();
        let held = |entry: &Entry| entry.is_in_use().then(|| entry.slot.clone());
        match call {
            Some(call) => entries.by_call.get(&call).and_then(held).into_iter().collect(),
            None => entries.by_call.values().filter_map(held).collect(),
        }
    }
}

impl Entry {
    fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.slot) > 1
    }
}

impl Entries {
    /// First in, first out, with a second chance for calls that were used again.
    fn evict(&mut self, steps: usize) {
        for _ in 0..steps {
            let is_due = |(_, queued): &mut (_, Millis)| self.bytes > BUDGET_BYTES || *queued + KEPT_FOR <= self.now;
            let Some((call, _)) = self.oldest_first.pop_front_if(is_due) else { return };
            let entry = self.by_call.get_mut(&call).expect("the queue and the map hold the same calls");
            if std::mem::take(&mut entry.used_again) || entry.is_in_use() {
                self.oldest_first.push_back((call, self.now));
            } else {
                self.bytes -= entry.slot.counted.load(Relaxed);
                self.by_call.remove(&call);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_stays_within_its_budget_and_keeps_what_is_in_use() {
        let cache = Cache::new(Millis(0));
        let in_use = cache.slot(Fingerprint(0));
        for number in 1..2000 {
            let slot = cache.slot(Fingerprint(number));
            slot.weight.store(256 * 1024, Relaxed);
            cache.release(&slot);
        }
        assert!(cache.0.lock().bytes <= BUDGET_BYTES);
        assert!(Arc::ptr_eq(&in_use, &cache.slot(Fingerprint(0))));
    }

    #[test]
    fn a_call_goes_once_it_has_been_idle_and_no_sooner() {
        let cache = Cache::new(Millis(0));
        let _in_use = cache.slot(Fingerprint(0));
        (1..1000).chain([1]).for_each(|number| drop(cache.slot(Fingerprint(number))));
        let kept_at = |now| {
            while cache.sweep(now) {}
            cache.0.lock().by_call.len()
        };
        let moments = [Millis(-1) + KEPT_FOR, Millis(0) + KEPT_FOR, Millis(0) + 2 * KEPT_FOR];
        assert_eq!(moments.map(kept_at), [1000, 2, 1]);
        assert_eq!(cache.0.lock().bytes, SLOT_BYTES);
    }
}
