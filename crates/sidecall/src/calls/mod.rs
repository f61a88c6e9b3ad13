//! Calls as this node holds them: cached, changed under a lock, and stored before anyone acts on the change.

mod cache;
mod owed;
mod seen;
#[cfg(test)]
mod tests;
mod wake;

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use sidecall_core::call::Call;
use sidecall_core::fingerprint::Fingerprint;
use sidecall_core::id::Id;
use sidecall_core::time::Millis;

use self::cache::{Cache, Held, News, Slot};
pub(crate) use self::owed::Owed;
use self::seen::Seen;
pub(crate) use self::wake::Wake;
use crate::store::{CallChange, Known, RecordRow, Statement, Store, StoreError, TenantKey, TenantStore};

#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error("there is no such call")]
    Missing,
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Which call an update is for. An id can be used again after its call is erased, so a key is more exact.
#[derive(Clone, Copy)]
pub(crate) enum Which<'a> {
    Existing,
    Exactly(Id),
    /// Like `Exactly`, but the cached state is tried first: the store's version check tells if it was stale.
    Cached(Id),
    OrStart(&'a (dyn Fn(Millis) -> Call + Sync)),
}

/// A call under its lock. What is changed here is stored as one commit.
pub(crate) struct Edit<'a> {
    pub(crate) call: &'a mut Call,
    pub(crate) key: Id,
    pub(crate) now: Millis,
    /// The call did not exist before.
    pub(crate) started: bool,
    pub(crate) record: Option<RecordRow>,
    pub(crate) statements: Vec<Statement>,
    pub(crate) durability: Durability,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Durability {
    /// If anything changed, it is on disk when the update returns.
    Changes,
    /// Losing this in a crash cannot repeat an action, so nobody need wait for the disk.
    MayLag,
    /// As `Changes`, and checked against the stored version even if the call's state did not change.
    Fenced,
}

pub(crate) struct Calls {
    store: Arc<Store>,
    cache: Cache,
    /// With no other process at the store: every call that it may hold.
    stored: Option<Seen>,
    /// With no other process at the store: dispatches with lower ids died with an earlier one.
    first_alive: Id,
    /// Calls with lower keys may have been purged, whatever the cache says.
    first_unpurged: AtomicI64,
}

impl Calls {
    pub(crate) async fn open(store: Arc<Store>) -> Result<Self, StoreError> {
        let (mut stored, mut first_alive) = (None, Id::default());
        if !store.is_shared() {
            let seen = Seen::default();
            store.each_call_id(|tenant, call_id| seen.add(fingerprint(tenant, call_id))).await?;
            (stored, first_alive) = (Some(seen), store.new_id(store.now()));
        }
        Ok(Self { cache: Cache::new(store.now()), store, stored, first_alive, first_unpurged: AtomicI64::new(0) })
    }

    /// Frees the memory of idle calls.
    pub(crate) async fn sweep(&self) {
        while self.cache.sweep(self.store.now()) {
            tokio::task::yield_now().await;
        }
    }

    /// Announces a purge of calls that started before `moment`.
    pub(crate) fn distrust_before(&self, moment: Millis) {
        self.first_unpurged.fetch_max(Id::first_at(moment).0, Relaxed);
    }

    pub(crate) fn get<'a>(&'a self, tenant: TenantKey, call_id: &'a str) -> CallHandle<'a> {
        let fingerprint = fingerprint(tenant, call_id);
        CallHandle { calls: self, tenant, call_id, fingerprint, slot: self.cache.slot(fingerprint) }
    }

    /// Leaves this for the call's next update on this node.
    pub(crate) fn owe(&self, call: Fingerprint, owed: Owed) {
        let slot = self.cache.slot(call);
        slot.debts.add(owed, self.store.now());
        slot.wake(true);
    }

    /// Wakes those who wait on a call that another node changed; on every call, if it is not known which.
    pub(crate) fn wake(&self, call: Option<Fingerprint>, interrupts: bool) {
        self.cache.in_use(call).iter().for_each(|slot| slot.wake(interrupts));
    }
}

fn fingerprint(tenant: TenantKey, call_id: &str) -> Fingerprint {
    Fingerprint::of([&tenant.0.to_be_bytes(), call_id.as_bytes()])
}

/// One call id of one tenant. While a handle lives, its call stays in the cache.
pub(crate) struct CallHandle<'a> {
    calls: &'a Calls,
    tenant: TenantKey,
    call_id: &'a str,
    fingerprint: Fingerprint,
    slot: Arc<Slot>,
}

impl CallHandle<'_> {
    pub(crate) fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    /// Raised whenever the call changes.
    pub(crate) fn changed(&self) -> &Wake {
        &self.slot.changed
    }

    /// Raised when the call is cancelled, ended or erased.
    pub(crate) fn interrupted(&self) -> &Wake {
        &self.slot.interrupted
    }

    pub(crate) fn owe(&self, owed: Owed) {
        self.calls.owe(self.fingerprint, owed);
    }

    /// True at most once in each `step`, for upkeep that need not follow every dispatch.
    pub(crate) fn upkeep_is_due(&self, now: Millis, step: std::time::Duration) -> bool {
        let due = self.slot.upkeep_at.load(Relaxed) <= now.0;
        if due {
            self.slot.upkeep_at.store((now + step).0, Relaxed);
        }
        due
    }

    /// Lets `change` edit the call, and stores the edit. `change` runs again if another node got there first.
    ///
    /// The state is out of the cache until the edit is stored, so an error or a dropped future leaves nothing there
    /// that the store might not hold.
    pub(crate) async fn update<R>(
        &self,
        which: Which<'_>,
        mut change: impl FnMut(&mut Edit) -> R,
    ) -> Result<R, CallError> {
        let store = &*self.calls.store;
        let mut cached = self.slot.state.lock().await;
        let mut outrun = None;
        loop {
            let unpurged =
                cached.as_ref().is_some_and(|held| held.known.key.0 >= self.calls.first_unpurged.load(Relaxed));
            let trusted = unpurged && (!store.is_shared() || matches!(which, Which::Cached(_)));
            let mut held = cached.take().or(outrun);
            if !trusted && self.may_be_stored() {
                held = Box::pin(self.load(held)).await?;
            }
            let now = store.now();
            let mut held = match (held, which) {
                (Some(other), Which::Exactly(key) | Which::Cached(key)) if other.known.key != key => {
                    *cached = Some(other);
                    return Err(CallError::Missing);
                }
                (Some(held), _) => held,
                (None, Which::OrStart(start)) => self.start(start(now), now),
                (None, _) => return Err(CallError::Missing),
            };

            let paid = self.slot.debts.apply(&mut held.call, now);
            let (key, started) = (held.known.key, held.known.version == 0);
            let (record, statements, durability) = (None, Vec::new(), Durability::Changes);
            let mut edit = Edit { call: &mut held.call, key, now, started, record, statements, durability };
            let value = change(&mut edit);
            let Edit { record, statements, durability, .. } = edit;
            if self.save(&mut held, record, statements, durability).await? {
                paid.inspect(|paid| self.slot.debts.clear_through(*paid));
                self.slot.weigh(&held.call);
                *cached = Some(held);
                return Ok(value);
            }
            outrun = Some(held).filter(|_| store.is_shared());
        }
    }

    /// Removes the call and its records from the store.
    pub(crate) async fn erase(&self) -> Result<(), CallError> {
        let key = self.update(Which::Existing, |edit| edit.key).await?;
        let mut cached = self.slot.state.lock().await;
        *cached = None;
        let _news = News { slot: Some(&self.slot), interrupts: true };
        self.calls.store.commit(self.store().erase_call(key, self.fingerprint)).await?;
        Ok(())
    }

    fn store(&self) -> TenantStore<'_> {
        self.calls.store.of(self.tenant)
    }

    fn may_be_stored(&self) -> bool {
        self.calls.stored.as_ref().is_none_or(|seen| seen.may_hold(self.fingerprint))
    }

    fn start(&self, call: Call, now: Millis) -> Box<Held> {
        if let Some(seen) = &self.calls.stored {
            seen.add(self.fingerprint);
        }
        Box::new(Held { known: Known { key: self.calls.store.new_id(now), version: 0 }, call })
    }

    async fn load(&self, held: Option<Box<Held>>) -> Result<Option<Box<Held>>, StoreError> {
        if !self.calls.store.is_shared() {
            // The call's last changes may still be in the queue.
            self.calls.store.flush().await?;
        } else if self.slot.in_doubt.load(Relaxed) {
            self.calls.store.outwait(self.fingerprint).await?;
            self.slot.in_doubt.store(false, Relaxed);
        }
        let known = held.as_ref().map(|held| held.known).unwrap_or_default();
        let Some(stored) = self.store().load_call(self.call_id, known).await? else { return Ok(None) };
        let Some(head) = stored.head else { return Ok(held) };
        let mut call = match held {
            Some(held) if known.leads_to(stored.known) => held.call,
            _ => Call::stored(head.clone()),
        };
        call.catch_up(head, stored.writes);
        call.forget_setters_before(self.calls.first_alive);
        Ok(Some(Box::new(Held { known: stored.known, call })))
    }

    /// False if the stored call is no longer the one that was edited; the edit is then undone.
    async fn save(
        &self,
        held: &mut Held,
        record: Option<RecordRow>,
        statements: Vec<Statement>,
        durability: Durability,
    ) -> Result<bool, StoreError> {
        let (store, changes) = (&*self.calls.store, held.call.take_changes());
        if changes.is_empty() && record.is_none() && statements.is_empty() {
            return Ok(true);
        }
        // Alone at the store, the lock is the version check, and the call's row is written only if the head changed.
        let checked = changes.head || store.is_shared() && (!changes.is_empty() || durability == Durability::Fenced);
        let lags = durability == Durability::MayLag && changes.writes.is_empty() && !(checked && store.is_shared());
        let (call_id, fingerprint, call, known) = (self.call_id, self.fingerprint, &held.call, held.known);
        let change = CallChange { call_id, fingerprint, call, changes: &changes, known, checked, record, statements };
        let commit = self.store().change_call(change);
        let mut news = News { slot: (!changes.is_empty()).then_some(&self.slot), interrupts: changes.interrupts };
        if lags {
            store.commit_behind(commit).await;
        } else {
            self.slot.in_doubt.store(true, Relaxed);
            let applied = store.commit(commit).await;
            news.slot = news.slot.filter(|_| matches!(applied, Ok(true)));
            let applied = applied?;
            self.slot.in_doubt.store(false, Relaxed);
            if !applied {
                held.call.undo(changes);
                return Ok(false);
            }
        }
        held.known.version += i64::from(checked);
        Ok(true)
    }
}

impl Drop for CallHandle<'_> {
    fn drop(&mut self) {
        self.calls.cache.release(&self.slot);
    }
}
