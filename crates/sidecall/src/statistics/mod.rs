//! What each tool did over time, for the console's overview, which must not read a million records to draw a chart.
//!
//! A dispatch only adds to a number in memory. Every few seconds those numbers go into this process's running totals
//! for the current slot of each period, and the totals replace its own rows in the store. No row has two writers and
//! storing one twice changes nothing, so nodes need no agreement: a reader adds up their rows.

mod counts;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::Deserialize;
use sidecall_core::id::Id;
use sidecall_core::record::DispatchResult;
use sidecall_core::time::Millis;
use sidecall_core::tool::ToolSet;

use self::counts::ByTool;
pub(crate) use self::counts::{Counts, OTHER};
use crate::store::{Slot, Store, StoreError, TenantKey};

/// A stored slot names this many tools at most, which bounds the work of a reader.
const TOOLS_PER_SLOT: usize = 100;

/// A stretch of time that ends now, cut into slots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Period {
    Hour,
    #[default]
    Day,
    Month,
}

impl Period {
    pub(crate) const ALL: [Self; 3] = [Self::Hour, Self::Day, Self::Month];

    /// A slot's length in milliseconds, and how many there are.
    fn shape(self) -> (i64, usize) {
        const MINUTE: i64 = 60_000;
        match self {
            Self::Hour => (MINUTE, 60),
            Self::Day => (30 * MINUTE, 48),
            Self::Month => (12 * 60 * MINUTE, 60),
        }
    }

    fn slot_at(self, moment: Millis) -> Slot {
        let (length, _) = self.shape();
        Slot { length, starts_at: Millis(moment.0 - moment.0.rem_euclid(length)) }
    }

    fn first_slot(self, now: Millis) -> Slot {
        let (length, slots) = self.shape();
        self.slot_at(Millis(now.0 - length * (slots as i64 - 1)))
    }
}

/// A period's numbers, for each tool and each slot.
pub(crate) struct History {
    /// When each slot starts, oldest first.
    pub(crate) starts: Vec<Millis>,
    pub(crate) tools: HashMap<String, Vec<Counts>>,
}

struct Running {
    period: Period,
    totals: ByTool,
    stored: bool,
}

pub(crate) struct Statistics {
    store: Arc<Store>,
    /// Tells this process's rows from those of other nodes, and of earlier runs.
    writer: Id,
    fresh: Mutex<HashMap<TenantKey, ByTool>>,
    running: tokio::sync::Mutex<HashMap<(TenantKey, Slot), Running>>,
}

impl Statistics {
    pub(crate) const FLUSH_EVERY: Duration = Duration::from_secs(5);

    pub(crate) fn new(store: Arc<Store>) -> Self {
        Self { writer: store.new_id(store.now()), store, fresh: Mutex::default(), running: Default::default() }
    }

    /// Counts a final result. What was refused at once says nothing of the endpoint, and has no latency.
    pub(crate) fn count(&self, tenant: TenantKey, tools: &ToolSet, result: &DispatchResult) {
        let tool = if tools.tools.contains_key(&result.name) { &result.name } else { OTHER };
        let latency = (result.attempts > 0 && result.duration_ms > 0.0).then_some(result.duration_ms);
        self.fresh.lock().entry(tenant).or_default().edit(tool, |counts| counts.count(result.outcome, latency));
    }

    /// Stores what was counted, for one tenant or for all. What cannot be stored waits for the next time.
    pub(crate) async fn flush(&self, only: Option<TenantKey>) -> Result<(), StoreError> {
        let mut running = self.running.lock().await;
        let now = self.store.now();
        let wanted = |tenant: &TenantKey| only.is_none_or(|only| only == *tenant);
        let fresh: Vec<_> = self.fresh.lock().extract_if(|tenant, _| wanted(tenant)).collect();
        for (tenant, counts) in &fresh {
            for period in Period::ALL {
                let empty = || Running { period, totals: ByTool::default(), stored: false };
                let slot = running.entry((*tenant, period.slot_at(now))).or_insert_with(empty);
                slot.totals.add(counts);
                slot.stored = false;
            }
        }
        // A slot that has just ended is kept, in case the clock is set back into it.
        running.retain(|(_, slot), each| match each.stored {
            true => slot.starts_at.0 + 2 * slot.length > now.0,
            false => slot.starts_at >= each.period.first_slot(now).starts_at,
        });

        let mut changed: Vec<_> = running.iter_mut().filter(|(key, each)| !each.stored && wanted(&key.0)).collect();
        for batch in changed.chunks_mut(100) {
            let rows = batch.iter().map(|((tenant, slot), each)| (*tenant, *slot, each.totals.busiest(TOOLS_PER_SLOT)));
            self.store.save_statistics(self.writer, rows.collect()).await?;
            batch.iter_mut().for_each(|(_, each)| each.stored = true);
        }
        Ok(())
    }

    /// Up to date for this node, and a few seconds behind for others.
    pub(crate) async fn history(&self, tenant: TenantKey, period: Period) -> Result<History, StoreError> {
        // While commits fail, what is stored is still worth reading.
        self.flush(Some(tenant)).await.ok();
        let (first, (length, slots)) = (period.first_slot(self.store.now()), period.shape());
        let starts: Vec<_> = (0..slots as i64).map(|index| Millis(first.starts_at.0 + index * length)).collect();
        let mut tools = HashMap::<String, Vec<Counts>>::default();
        for (starts_at, row) in self.store.of(tenant).statistics_since::<Vec<(String, Counts)>>(first).await? {
            let Ok(index) = starts.binary_search(&starts_at) else { continue };
            for (tool, counts) in row {
                tools.entry(tool).or_insert_with(|| vec![Counts::default(); slots])[index].add(&counts);
            }
        }
        Ok(History { starts, tools })
    }

    /// Removes the slots that no period shows any more, and those that ended before `moment`.
    pub(crate) async fn purge_before(&self, tenant: TenantKey, moment: Millis) -> Result<(), StoreError> {
        let now = self.store.now();
        let oldest_kept = Period::ALL.map(|period| period.slot_at(moment.max(period.first_slot(now).starts_at)));
        self.store.of(tenant).purge_statistics(oldest_kept).await
    }
}
