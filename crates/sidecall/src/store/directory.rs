//! The SQL for tenants and their sealed entries.
//!
//! Every change raises the directory's one revision, guarded by its old value. So changes have one order on all nodes,
//! and a node finds what it has missed by asking for the revisions above its own.

use sidecall_core::time::Millis;

use super::sql::{Row, Statement};
use super::{Commit, Store, StoreError, TenantKey, TenantStore, Urgency};

/// The directory as a whole.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Standing {
    pub(crate) revision: i64,
    /// The id of the master key that seals every entry.
    pub(crate) master_key: i64,
}

#[derive(Clone, Debug)]
pub(crate) struct TenantRow {
    pub(crate) key: TenantKey,
    /// None once it is deleted.
    pub(crate) id: Option<String>,
    /// The directory's revision when this tenant last changed.
    pub(crate) revision: i64,
}

/// One part of a tenant, such as a tool or a secret.
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) position: i64,
    /// When read: None if it has not changed. When written: None to remove it.
    pub(crate) sealed: Option<Vec<u8>>,
}

impl Standing {
    pub(crate) fn next_revision(self) -> i64 {
        self.revision + 1
    }

    fn guarding(self, master_key: i64, statements: Vec<Statement>) -> Commit {
        let raise = Statement::new("UPDATE directory SET revision = revision + 1, master_key = ?2 WHERE revision = ?1");
        Commit { guard: Some(raise.bind(self.revision).bind(master_key)), statements, ..Commit::default() }
    }

    /// Replaces every ciphertext. No tenant's revision rises, since what the entries say stays the same.
    pub(crate) fn reseal(self, master_key: i64, entries: Vec<(TenantKey, String, Vec<u8>)>) -> Commit {
        let sql = "UPDATE tenant_entries SET sealed = ?3 WHERE tenant = ?1 AND name = ?2";
        let replace = |(tenant, name, sealed)| Statement::new(sql).bind(tenant).bind(name).bind(sealed);
        self.guarding(master_key, entries.into_iter().map(replace).collect())
    }
}

fn tenant_row(row: &mut Row) -> Result<TenantRow, StoreError> {
    Ok(TenantRow { key: row.next()?, id: row.optional(), revision: row.next()? })
}

impl Store {
    /// None until a server has started on this store.
    pub(crate) async fn directory_standing(&self) -> Result<Option<Standing>, StoreError> {
        let read = |mut row: Row| Ok(Standing { revision: row.next()?, master_key: row.next()? });
        Ok(self.rows(Statement::new("SELECT revision, master_key FROM directory"), Urgency::Live, read).await?.pop())
    }

    /// Ties the store to a master key, unless it has one.
    pub(crate) async fn begin_directory(&self, master_key: i64) -> Result<(), StoreError> {
        let sql = "INSERT INTO directory (id, revision, master_key) VALUES (1, 0, ?1) ON CONFLICT DO NOTHING";
        self.commit(Commit::of([Statement::new(sql).bind(master_key)])).await.map(drop)
    }

    pub(crate) async fn tenants_changed_since(&self, revision: i64) -> Result<Vec<TenantRow>, StoreError> {
        let statement = Statement::new("SELECT tenant, id, revision FROM tenants WHERE revision > ?1").bind(revision);
        self.rows(statement, Urgency::Live, |mut row| tenant_row(&mut row)).await
    }

    pub(crate) async fn tenant_with_id(&self, id: &str) -> Result<Option<TenantRow>, StoreError> {
        let statement = Statement::new("SELECT tenant, id, revision FROM tenants WHERE id = ?1").bind(id.to_owned());
        Ok(self.rows(statement, Urgency::Live, |mut row| tenant_row(&mut row)).await?.pop())
    }

    /// The deleted tenants that have calls left, or whose last sweep is due; and whether it is.
    pub(crate) async fn tenants_to_erase(&self) -> Result<Vec<(TenantKey, bool)>, StoreError> {
        let sql = "SELECT tenant, last_sweep_at FROM tenants t WHERE last_sweep_at IS NOT NULL
                   AND (last_sweep_at <= ?1 OR EXISTS (SELECT 1 FROM calls WHERE tenant = t.tenant))";
        let now = self.now();
        let read = |mut row: Row| Ok((row.next()?, row.next::<Millis>()? <= now));
        self.rows(Statement::new(sql).bind(now), Urgency::Browse, read).await
    }
}

impl TenantStore<'_> {
    /// The tenant and all its entries in order, from one snapshot; the ciphertexts only of those above `revision`.
    pub(crate) async fn entries(self, revision: i64) -> Result<Option<(TenantRow, Vec<Entry>)>, StoreError> {
        let sql = "SELECT t.tenant, t.id, t.revision, e.name, e.position, CASE WHEN e.revision > ?2 THEN e.sealed END
                   FROM tenants t JOIN tenant_entries e ON e.tenant = t.tenant WHERE t.tenant = ?1 ORDER BY e.position";
        let mut tenant = None;
        let read = |mut row: Row| {
            tenant = Some(tenant_row(&mut row)?);
            Ok(Entry { name: row.next()?, position: row.next()?, sealed: row.optional() })
        };
        let entries = self.store.rows(self.statement(sql).bind(revision), Urgency::Browse, read).await?;
        Ok(tenant.map(|tenant| (tenant, entries)))
    }

    /// Makes the tenant if need be, and writes or removes these entries.
    pub(crate) fn save_tenant(self, standing: Standing, id: &str, entries: Vec<Entry>) -> Commit {
        let revision = standing.next_revision();
        let tenant = "INSERT INTO tenants (tenant, id, revision) VALUES (?1, ?2, ?3)
                      ON CONFLICT (tenant) DO UPDATE SET revision = excluded.revision";
        let write = "INSERT INTO tenant_entries (tenant, name, position, revision, sealed) VALUES (?1, ?2, ?3, ?4, ?5)
                     ON CONFLICT (tenant, name) DO UPDATE
                     SET position = excluded.position, revision = excluded.revision, sealed = excluded.sealed";
        let mut statements = vec![self.statement(tenant).bind(id.to_owned()).bind(revision)];
        statements.extend(entries.into_iter().map(|Entry { name, position, sealed }| match sealed {
            Some(sealed) => self.statement(write).bind(name).bind(position).bind(revision).bind(sealed),
            None => self.statement("DELETE FROM tenant_entries WHERE tenant = ?1 AND name = ?2").bind(name),
        }));
        standing.guarding(standing.master_key, statements)
    }

    /// Leaves only the tenant's number, which tells other nodes that it is gone. Its calls are yet to be purged.
    pub(crate) fn delete_tenant(self, standing: Standing, last_sweep_at: Millis) -> Commit {
        let tenant =
            self.statement("UPDATE tenants SET id = NULL, revision = ?2, last_sweep_at = ?3 WHERE tenant = ?1");
        let entries = self.statement("DELETE FROM tenant_entries WHERE tenant = ?1");
        let statistics = self.statement("DELETE FROM statistics WHERE tenant = ?1");
        let tenant = tenant.bind(standing.next_revision()).bind(last_sweep_at);
        standing.guarding(standing.master_key, vec![tenant, entries, statistics])
    }

    pub(crate) fn mark_swept(self) -> Commit {
        // On PostgreSQL another node may have stored statistics at the very moment of the deletion.
        let sql =
            ["UPDATE tenants SET last_sweep_at = NULL WHERE tenant = ?1", "DELETE FROM statistics WHERE tenant = ?1"];
        Commit::of(sql.map(|sql| self.statement(sql)))
    }
}
