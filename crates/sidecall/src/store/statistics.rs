//! The SQL for statistics: one row for each tenant, slot of time and process.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sidecall_core::id::Id;
use sidecall_core::time::Millis;

use super::sql::{Row, encode};
use super::{Commit, Store, StoreError, TenantKey, TenantStore, Urgency};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Slot {
    /// In milliseconds.
    pub(crate) length: i64,
    pub(crate) starts_at: Millis,
}

impl Store {
    /// Replaces these rows of `writer`, but for those of a deleted tenant.
    pub(crate) async fn save_statistics(
        &self,
        writer: Id,
        rows: Vec<(TenantKey, Slot, impl Serialize)>,
    ) -> Result<(), StoreError> {
        let sql = "INSERT INTO statistics (tenant, length, starts_at, writer, counts) SELECT ?1, ?2, ?3, ?4, ?5
                   WHERE NOT EXISTS (SELECT 1 FROM tenants WHERE tenant = ?1 AND id IS NULL)
                   ON CONFLICT (tenant, length, starts_at, writer) DO UPDATE SET counts = excluded.counts";
        let commit = Commit::of(rows.into_iter().map(|(tenant, slot, counts)| {
            let which = self.of(tenant).statement(sql).bind(slot.length).bind(slot.starts_at).bind(writer);
            which.bind(encode(&counts, 256))
        }));
        self.commit(commit).await.map(drop)
    }
}

impl TenantStore<'_> {
    /// Every process's rows for `first` and the later slots of its length.
    pub(crate) async fn statistics_since<T: DeserializeOwned>(
        self,
        first: Slot,
    ) -> Result<Vec<(Millis, T)>, StoreError> {
        let sql = "SELECT starts_at, counts FROM statistics WHERE tenant = ?1 AND length = ?2 AND starts_at >= ?3";
        let statement = self.statement(sql).bind(first.length).bind(first.starts_at);
        self.store.rows(statement, Urgency::Browse, |mut row: Row| Ok((row.next()?, row.decoded()?))).await
    }

    /// For each of these slots, removes the earlier ones of its length.
    pub(crate) async fn purge_statistics(self, kept: impl IntoIterator<Item = Slot>) -> Result<(), StoreError> {
        let sql = "DELETE FROM statistics WHERE tenant = ?1 AND length = ?2 AND starts_at < ?3";
        let commit =
            Commit::of(kept.into_iter().map(|slot| self.statement(sql).bind(slot.length).bind(slot.starts_at)));
        self.store.commit(commit).await.map(drop)
    }
}
