//! The SQL for calls. A call's row holds its head; each of its writes is summarised beside its record.

use std::time::Duration;

use sidecall_core::call::{Call, Changes, Head, IDLE_LIMIT, Write};
use sidecall_core::fingerprint::Fingerprint;
use sidecall_core::id::Id;
use sidecall_core::time::Millis;

use super::records::RecordRow;
use super::sql::{Row, Statement, encode};
use super::{Commit, Page, Signal, Store, StoreError, TenantKey, TenantStore, Urgency};

/// A forgetful call's records are swept once more this long after it ends, for those that were still on their way.
const LAST_RECORDS_WITHIN: Duration = Duration::from_secs(2);

/// The version of a call that a node already holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Known {
    pub(crate) key: Id,
    pub(crate) version: i64,
}

impl Known {
    /// Whether what is stored is this, or this with more changes. After a restore or a failover it may be older.
    pub(crate) fn leads_to(self, stored: Self) -> bool {
        self.key == stored.key && self.version <= stored.version
    }
}

pub(crate) struct StoredCall {
    pub(crate) known: Known,
    /// None if the call is as it was known.
    pub(crate) head: Option<Head>,
    /// Those that changed since it was known.
    pub(crate) writes: Vec<Write>,
}

pub(crate) struct CallRow {
    pub(crate) key: Id,
    pub(crate) call_id: String,
    pub(crate) head: Head,
}

#[derive(Debug)]
pub(crate) struct CallFilter {
    pub(crate) number: Option<String>,
    pub(crate) cursor: Option<Id>,
    pub(crate) limit: usize,
}

/// One step of a call, to be stored whole.
pub(crate) struct CallChange<'a> {
    pub(crate) call_id: &'a str,
    pub(crate) fingerprint: Fingerprint,
    pub(crate) call: &'a Call,
    pub(crate) changes: &'a Changes,
    /// As it was; version 0 for a new call.
    pub(crate) known: Known,
    /// Apply only if the stored version is still the known one, and raise it.
    pub(crate) checked: bool,
    pub(crate) record: Option<RecordRow>,
    pub(crate) statements: Vec<Statement>,
}

impl TenantStore<'_> {
    /// The call, or what is new about it, from one snapshot.
    pub(crate) async fn load_call(self, call_id: &str, known: Known) -> Result<Option<StoredCall>, StoreError> {
        // No join: a planner that last saw few writes would start from those, and read them all.
        let sql = "SELECT id, version, CASE WHEN id <> ?3 OR version <> ?4 THEN head END
                   FROM calls WHERE tenant = ?1 AND call_id = ?2
                   UNION ALL
                   SELECT NULL, NULL, summary FROM dispatches WHERE summary IS NOT NULL
                     AND call_key = (SELECT id FROM calls
                                     WHERE tenant = ?1 AND call_id = ?2 AND (id <> ?3 OR version <> ?4))
                     AND version > (SELECT CASE WHEN id = ?3 AND version >= ?4 THEN ?4 ELSE -1 END FROM calls
                                    WHERE tenant = ?1 AND call_id = ?2)";
        let statement = self.statement(sql).bind(call_id.to_owned()).bind(known.key).bind(known.version);
        let (mut found, mut writes) = (None, Vec::<Write>::new());
        for mut row in self.store.database.query(statement, Urgency::Live).await? {
            match (row.optional(), row.optional()) {
                (Some(key), Some(version)) if known == (Known { key, version }) => found = Some((known, None)),
                (Some(key), Some(version)) => found = Some((Known { key, version }, Some(row.decoded()?))),
                _ => writes.push(row.decoded()?),
            }
        }
        writes.sort_unstable_by_key(|write| write.id);
        Ok(found.map(|(known, head)| StoredCall { known, head, writes }))
    }

    pub(crate) fn change_call(self, change: CallChange) -> Commit {
        let CallChange { call, changes, known, fingerprint, record, mut statements, .. } = change;
        let version = known.version + i64::from(change.checked);
        let summary = |id: Id| call.write(id).map(|write| encode(write, 256));
        let recorded = record.as_ref().map(|record| record.id);
        for id in changes.writes.iter().filter(|id| Some(**id) != recorded) {
            let sql = "UPDATE dispatches SET version = ?3, summary = ?4 WHERE id = ?2 AND tenant = ?1";
            statements.push(self.statement(sql).bind(*id).bind(version).bind_optional(summary(*id)));
        }
        if let Some(record) = record {
            let summary = changes.writes.contains(&record.id).then(|| summary(record.id)).flatten();
            statements.insert(0, self.save_record(known.key, record, version, summary));
        }
        let interrupts = changes.interrupts;
        let newsworthy = self.store.is_shared() && (interrupts || call.is_watched() && !changes.is_empty());
        Commit {
            subject: fingerprint.0 as u64,
            guard: change.checked.then(|| self.save_head(change.call_id, call.head(), known, changes.head)),
            statements,
            signal: newsworthy.then(|| {
                let over = call.has_ended(self.store.now());
                Signal::Call { tenant: self.tenant, call: fingerprint, interrupts, over }
            }),
        }
    }

    fn save_head(self, call_id: &str, head: &Head, known: Known, changed: bool) -> Statement {
        let blob = || encode(head, 128);
        let ends_at = head.ended_at(head.touched_at).unwrap_or(head.touched_at + IDLE_LIMIT);
        let forget_at = head.forgetful.then_some(ends_at + LAST_RECORDS_WITHIN);
        if known.version == 0 {
            let sql =
                "INSERT INTO calls (tenant, id, call_id, version, from_number, to_number, touched_at, forget_at, head)
                       VALUES (?1, ?2, ?3, 1, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO NOTHING";
            let numbers = self.statement(sql).bind(known.key).bind(call_id.to_owned());
            let times =
                numbers.bind_optional(head.details.from_number.clone()).bind_optional(head.details.to_number.clone());
            times.bind(head.touched_at).bind_optional(forget_at).bind(blob())
        } else if changed {
            let sql = "UPDATE calls SET version = version + 1, touched_at = ?4, forget_at = ?5, head = ?6
                       WHERE id = ?2 AND tenant = ?1 AND version = ?3";
            let which = self.statement(sql).bind(known.key).bind(known.version);
            which.bind(head.touched_at).bind_optional(forget_at).bind(blob())
        } else {
            let sql = "UPDATE calls SET version = version + 1 WHERE id = ?2 AND tenant = ?1 AND version = ?3";
            self.statement(sql).bind(known.key).bind(known.version)
        }
    }

    /// Removes a call and everything that belongs to it.
    pub(crate) fn erase_call(self, key: Id, fingerprint: Fingerprint) -> Commit {
        let erase = |sql| self.statement(sql).bind(key);
        Commit {
            subject: fingerprint.0 as u64,
            guard: Some(erase("DELETE FROM calls WHERE id = ?2 AND tenant = ?1")),
            statements: vec![
                erase(
                    "DELETE FROM outbox WHERE dispatch IN
                     (SELECT id FROM dispatches WHERE call_key = ?2 AND tenant + 0 = ?1)",
                ),
                erase("DELETE FROM dispatches WHERE call_key = ?2 AND tenant + 0 = ?1"),
            ],
            signal: Some(Signal::Call { tenant: self.tenant, call: fingerprint, interrupts: true, over: true }),
        }
    }

    pub(crate) async fn list_calls(self, filter: CallFilter) -> Result<Page<CallRow>, StoreError> {
        let sql = match filter.number {
            None => "SELECT id, call_id, head FROM calls WHERE tenant = ?1 AND id < ?2 ORDER BY id DESC LIMIT ?3",
            Some(_) => {
                "SELECT id, call_id, head FROM calls WHERE id IN (
                     SELECT id FROM (SELECT id FROM calls WHERE tenant = ?1 AND from_number = ?4 AND id < ?2
                                     ORDER BY id DESC LIMIT ?3) AS outgoing
                     UNION
                     SELECT id FROM (SELECT id FROM calls WHERE tenant = ?1 AND to_number = ?4 AND id < ?2
                                     ORDER BY id DESC LIMIT ?3) AS incoming
                 ) ORDER BY id DESC LIMIT ?3"
            }
        };
        let mut statement =
            self.statement(sql).bind(filter.cursor.unwrap_or(Id(i64::MAX))).bind(filter.limit as i64 + 1);
        if let Some(number) = filter.number {
            statement = statement.bind(number);
        }
        let read = |mut row: Row| Ok(CallRow { key: row.next()?, call_id: row.next()?, head: row.decoded()? });
        Ok(Page::of(self.browse(statement, read).await?, filter.limit, |call| call.key))
    }

    /// Removes a small batch of the records made before `moment` or, once those are gone, of the calls that have been
    /// idle since then and have no record left. False if there was nothing left.
    pub(crate) async fn purge_before(self, moment: Millis) -> Result<bool, StoreError> {
        let records = "DELETE FROM dispatches WHERE id IN
                       (SELECT id FROM dispatches WHERE tenant = ?1 AND id < ?2 ORDER BY id LIMIT 250)";
        let calls = "DELETE FROM calls WHERE id IN
                     (SELECT id FROM calls WHERE tenant = ?1 AND id < ?2 AND touched_at < ?3
                        AND NOT EXISTS (SELECT 1 FROM dispatches WHERE call_key = calls.id) ORDER BY id LIMIT 250)";
        let before = |sql| self.statement(sql).bind(Id::first_at(moment));
        self.store.commit(self.purge_outbox(moment)).await?;
        Ok(self.store.remove(before(records)).await? || self.store.remove(before(calls).bind(moment)).await?)
    }

    /// Notes that nothing is left to erase of a forgetful call.
    pub(crate) fn mark_forgotten(self, key: Id) -> Commit {
        Commit::of([self.statement("UPDATE calls SET forget_at = NULL WHERE id = ?2 AND tenant = ?1").bind(key)])
    }
}

impl Store {
    /// Waits until every commit that this node has made for a call is stored, or never will be.
    pub(crate) async fn outwait(&self, call: Fingerprint) -> Result<(), StoreError> {
        self.commit(Commit { subject: call.0 as u64, ..Commit::default() }).await.map(drop)
    }

    /// Some of the forgetful calls whose time has come, of every tenant.
    pub(crate) async fn calls_to_forget(&self, limit: i64) -> Result<Vec<(TenantKey, Id, String)>, StoreError> {
        let sql = "SELECT tenant, id, call_id FROM calls WHERE forget_at IS NOT NULL AND forget_at <= ?1 LIMIT ?2";
        let statement = Statement::new(sql).bind(self.now()).bind(limit);
        self.rows(statement, Urgency::Browse, |mut row| Ok((row.next()?, row.next()?, row.next()?))).await
    }

    /// Every stored call's tenant and id, a batch at a time.
    pub(crate) async fn each_call_id(&self, mut visit: impl FnMut(TenantKey, &str)) -> Result<(), StoreError> {
        let sql =
            "SELECT tenant, call_id FROM calls WHERE (tenant, call_id) > (?1, ?2) ORDER BY tenant, call_id LIMIT 20000";
        let mut after = (TenantKey(-1), String::new());
        loop {
            let statement = Statement::new(sql).bind(after.0).bind(after.1);
            let read = |mut row: Row| Ok((row.next()?, row.next::<String>()?));
            let mut batch = self.rows(statement, Urgency::Browse, read).await?;
            batch.iter().for_each(|(tenant, call_id)| visit(*tenant, call_id));
            let Some(last) = batch.pop() else { return Ok(()) };
            after = last;
        }
    }
}
