//! A server's background work. Every node does all of it: each step is safe to run twice, so none needs a leader.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::broadcast::error::RecvError;
use tokio::time::{Instant, sleep};

use super::{Dispatcher, warmth};
use crate::calls::{CallError, Owed, Which};
use crate::statistics::Statistics;
use crate::store::{Signal, StoreError, TenantKey};
use crate::tenant::Tenants;

const SWEEP_EVERY: Duration = Duration::from_secs(2);
const PURGE_EVERY: Duration = Duration::from_secs(10 * 60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

impl Dispatcher {
    /// Never returns.
    pub(crate) async fn keep_up(&self, tenants: &dyn Tenants) {
        let sweeping = async {
            loop {
                sleep(SWEEP_EVERY).await;
                report("sweeping", self.sweep(tenants).await);
            }
        };
        let purging = async {
            loop {
                report("purging old records", self.purge(tenants).await);
                sleep(PURGE_EVERY).await;
            }
        };
        let counting = async {
            loop {
                sleep(Statistics::FLUSH_EVERY).await;
                report("storing statistics", self.statistics.flush(None).await);
            }
        };
        tokio::join!(self.follow_signals(tenants), sweeping, purging, counting);
    }

    async fn follow_signals(&self, tenants: &dyn Tenants) {
        let mut signals = self.store.signals();
        loop {
            match signals.recv().await {
                Ok(Signal::Call { tenant, call, interrupts, over }) => {
                    self.calls.wake(Some(call), interrupts);
                    if let Some(tenant) = tenants.get(tenant).filter(|_| over) {
                        warmth::release(&tenant, call);
                    }
                }
                Ok(Signal::Overtook { call, tool_call_id }) => self.calls.owe(call, Owed::Overtook { tool_call_id }),
                Ok(Signal::Missed) | Err(RecvError::Lagged(_)) => self.calls.wake(None, true),
                Err(RecvError::Closed) => return,
            }
        }
    }

    async fn sweep(&self, tenants: &dyn Tenants) -> Result<(), StoreError> {
        if !self.store.is_healthy() {
            return Ok(());
        }
        self.calls.sweep().await;
        self.settle_lost(self.store.now(), tenants).await?;
        self.forget_ended_calls().await?;
        if self.erased.swap(false, Relaxed) | self.notifier.take_erased() {
            self.store.clear_log().await.inspect_err(|_| self.erased.store(true, Relaxed))?;
        }
        Ok(())
    }

    /// Under `record: metadata`: the calls that went idle, and the last records of those that were ended.
    async fn forget_ended_calls(&self) -> Result<(), StoreError> {
        let forget = async |(tenant, key, call_id): (TenantKey, _, String)| {
            let handle = self.calls.get(tenant, &call_id);
            let end = handle.update(Which::Exactly(key), |edit| {
                let over = edit.call.has_ended(edit.now);
                if over {
                    edit.call.end(true, edit.now);
                }
                over
            });
            match end.await {
                Ok(true) => self.strip_records(tenant, &call_id).await?,
                Ok(false) | Err(CallError::Missing) => return Ok(false),
                Err(CallError::Store(error)) => return Err(error),
            }
            self.store.commit(self.store.of(tenant).mark_forgotten(key)).await
        };
        loop {
            let due = self.store.calls_to_forget(64).await?;
            if !futures_util::future::try_join_all(due.into_iter().map(forget)).await?.contains(&true) {
                return Ok(());
            }
        }
    }

    async fn purge(&self, tenants: &dyn Tenants) -> Result<(), StoreError> {
        for tenant in tenants.all() {
            let before = self.store.now() - DAY * tenant.tools.retention_days;
            self.calls.distrust_before(before);
            self.statistics.purge_before(tenant.key, before).await?;
            let mut started = Instant::now();
            while self.store.of(tenant.key).purge_before(before).await? {
                self.erased.store(true, Relaxed);
                // Leaves the store to dispatches for at least half of the time.
                sleep(started.elapsed()).await;
                started = Instant::now();
            }
        }
        Ok(())
    }
}

fn report(work: &str, outcome: Result<(), StoreError>) {
    if let Err(error) = outcome {
        tracing::warn!(%error, "{work} failed, and will be tried again");
    }
}
