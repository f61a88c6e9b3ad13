//! The SQL for the outbox: a queue of notifications for each receiver, and how the last tries at it went.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sidecall_core::id::Id;
use sidecall_core::time::Millis;

use super::sql::{Row, Statement, encode};
use super::{Commit, Store, StoreError, TenantKey, TenantStore, Urgency};

/// A claim takes no further notification once it holds this much.
const CLAIM_BYTES: i64 = 1024 * 1024;

const BACKLOGS: &str = "SELECT tenant, receiver, COUNT(*), MIN(dispatch) FROM outbox";

/// One receiver of one tenant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Queue {
    pub(crate) tenant: TenantKey,
    pub(crate) receiver: String,
}

pub(crate) struct Claimed<E> {
    pub(crate) dispatch: Id,
    pub(crate) failures: u32,
    /// An unreadable one must not block those that were claimed with it.
    pub(crate) event: Result<E, StoreError>,
}

/// What is to become of a claimed notification.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Verdict {
    Remove,
    RetryAt(Millis),
}

/// The last success and the last failure at a receiver.
#[derive(Clone, Debug, Default)]
pub(crate) struct Contact {
    pub(crate) succeeded_at: Option<Millis>,
    pub(crate) failure: Option<(Millis, String)>,
}

impl Contact {
    pub(crate) fn tried_at(&self) -> Option<Millis> {
        self.succeeded_at.max(self.failure.as_ref().map(|(at, _)| *at))
    }
}

/// A queue that is not empty.
pub(crate) struct Backlog {
    pub(crate) queue: Queue,
    pub(crate) pending: u64,
    /// When the earliest of its dispatches started.
    pub(crate) oldest: Millis,
}

fn read_backlog(mut row: Row) -> Result<Backlog, StoreError> {
    let queue = Queue { tenant: row.next()?, receiver: row.next()? };
    Ok(Backlog { queue, pending: row.next::<i64>()?.unsigned_abs(), oldest: row.next::<Id>()?.time() })
}

impl TenantStore<'_> {
    /// To follow the dispatch's record in its commit. With no record, as when the call was erased, they do nothing.
    pub(crate) fn enqueue<'r>(
        self,
        dispatch: Id,
        event: &impl Serialize,
        receivers: impl Iterator<Item = &'r str>,
    ) -> Vec<Statement> {
        let sql = "INSERT INTO outbox (tenant, dispatch, due_at, event, receiver, failures)
                   SELECT ?1, ?2, ?3, ?4, ?5, 0 WHERE EXISTS (SELECT 1 FROM dispatches WHERE id = ?2)
                   ON CONFLICT DO NOTHING";
        let common = self.statement(sql).bind(dispatch).bind(self.store.now()).bind(encode(event, 1024));
        receivers.map(|receiver| common.clone().bind(receiver.to_owned())).collect()
    }

    /// Takes up to `limit` of the notifications that are due, longest due first.
    ///
    /// On a shared store they are leased: no node gets them again before `until`. A process that is alone at its store
    /// needs no lease, and so has none to wait out after a crash.
    pub(crate) async fn claim<E: DeserializeOwned>(
        self,
        receiver: &str,
        limit: usize,
        until: Millis,
    ) -> Result<Vec<Claimed<E>>, StoreError> {
        let shared = self.store.is_shared();
        let lock = if shared { "FOR UPDATE SKIP LOCKED" } else { "" };
        let chosen = format!(
            "(dispatch, receiver) IN (SELECT dispatch, receiver FROM (
                 SELECT dispatch, receiver, SUM(size) OVER (ORDER BY due_at, dispatch) - size AS ahead FROM (
                     SELECT dispatch, receiver, due_at, LENGTH(event) AS size FROM outbox
                     WHERE tenant = ?1 AND receiver = ?2 AND due_at <= ?3 ORDER BY due_at, dispatch LIMIT ?4 {lock}
                 ) AS due
             ) AS sized WHERE ahead < {CLAIM_BYTES})"
        );
        let due = |sql: String| {
            Statement::new(sql).bind(self.tenant).bind(receiver.to_owned()).bind(self.store.now()).bind(limit as i64)
        };
        let statement = if shared {
            due(format!("UPDATE outbox SET due_at = ?5 WHERE {chosen} RETURNING dispatch, failures, event")).bind(until)
        } else {
            due(format!("SELECT dispatch, failures, event FROM outbox WHERE {chosen}"))
        };
        let read = |mut row: Row| {
            let (dispatch, failures) = (row.next()?, row.next::<i64>()?.try_into().unwrap_or(u32::MAX));
            Ok(Claimed { dispatch, failures, event: row.decoded() })
        };
        self.store.rows(statement, Urgency::Outbox, read).await
    }

    /// Stores what became of claimed notifications, and the news about their receiver.
    pub(crate) fn acknowledge(self, receiver: &str, verdicts: &[(Id, Verdict)], news: &Contact) -> Commit {
        let at = |sql| self.statement(sql).bind(receiver.to_owned());
        // `tenant + 0` keeps the planner to the primary key.
        let remove = "DELETE FROM outbox WHERE dispatch = ?3 AND receiver = ?2 AND tenant + 0 = ?1";
        let retry = "UPDATE outbox SET due_at = ?4, failures = failures + 1
                     WHERE dispatch = ?3 AND receiver = ?2 AND tenant + 0 = ?1";
        let statements = verdicts.iter().map(|(dispatch, verdict)| match verdict {
            Verdict::Remove => at(remove).bind(*dispatch),
            Verdict::RetryAt(moment) => at(retry).bind(*dispatch).bind(*moment),
        });
        let note = "INSERT INTO receivers (tenant, receiver, tried_at, succeeded_at, failed_at, error)
                    VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                    ON CONFLICT (tenant, receiver) DO UPDATE SET tried_at = excluded.tried_at,
                        succeeded_at = COALESCE(excluded.succeeded_at, receivers.succeeded_at),
                        failed_at = COALESCE(excluded.failed_at, receivers.failed_at),
                        error = COALESCE(excluded.error, receivers.error)";
        let (failed_at, error) = news.failure.clone().unzip();
        // Every node writes this row. As a guard it is locked in an order that all of them share.
        let guard = news.tried_at().map(|tried_at| {
            at(note).bind(tried_at).bind_optional(news.succeeded_at).bind_optional(failed_at).bind_optional(error)
        });
        let mut subject = DefaultHasher::new();
        (self.tenant, receiver).hash(&mut subject);
        Commit { subject: subject.finish(), guard, ..Commit::of(statements) }
    }

    /// Removes a batch of a receiver's notifications of dispatches before `moment`. False if there was none.
    pub(crate) async fn expire(self, receiver: &str, moment: Millis) -> Result<bool, StoreError> {
        let sql = "DELETE FROM outbox WHERE (dispatch, receiver) IN (SELECT dispatch, receiver FROM outbox
                   WHERE dispatch < ?2 AND receiver = ?3 AND tenant + 0 = ?1 LIMIT 250)";
        self.store.remove(self.statement(sql).bind(Id::first_at(moment)).bind(receiver.to_owned())).await
    }

    /// Removes a batch of a receiver's notifications, of any age. False if there was none.
    pub(crate) async fn discard(self, receiver: &str) -> Result<bool, StoreError> {
        let sql = "DELETE FROM outbox WHERE (dispatch, receiver) IN
                   (SELECT dispatch, receiver FROM outbox WHERE tenant = ?1 AND receiver = ?2 LIMIT 250)";
        self.store.remove(self.statement(sql).bind(receiver.to_owned())).await
    }

    /// Removes the notifications of the batch of records that [`Self::purge_before`] is about to remove, and what is
    /// known of receivers that have not been tried since `moment`.
    pub(super) fn purge_outbox(self, moment: Millis) -> Commit {
        let events = "DELETE FROM outbox WHERE dispatch IN
                      (SELECT id FROM dispatches WHERE tenant = ?1 AND id < ?2 ORDER BY id LIMIT 250)";
        let contacts = "DELETE FROM receivers WHERE tenant = ?1 AND tried_at < ?2";
        Commit::of([self.statement(events).bind(Id::first_at(moment)), self.statement(contacts).bind(moment)])
    }

    pub(crate) async fn backlogs(self) -> Result<Vec<Backlog>, StoreError> {
        let statement = Statement::new(format!("{BACKLOGS} WHERE tenant = ?1 GROUP BY tenant, receiver"));
        self.store.rows(statement.bind(self.tenant), Urgency::Browse, read_backlog).await
    }

    pub(crate) async fn contact(self, receiver: &str) -> Result<Contact, StoreError> {
        let sql = "SELECT succeeded_at, failed_at, error FROM receivers WHERE tenant = ?1 AND receiver = ?2";
        let read =
            |mut row: Row| Ok(Contact { succeeded_at: row.optional(), failure: row.optional().zip(row.optional()) });
        let statement = self.statement(sql).bind(receiver.to_owned());
        Ok(self.store.rows(statement, Urgency::Browse, read).await?.pop().unwrap_or_default())
    }
}

impl Store {
    /// The backlogs of every tenant.
    pub(crate) async fn backlogs(&self) -> Result<Vec<Backlog>, StoreError> {
        self.rows(Statement::new(format!("{BACKLOGS} GROUP BY tenant, receiver")), Urgency::Browse, read_backlog).await
    }

    /// Every queue that is not empty, and when it is next due. It steps from queue to queue in the index, so a long
    /// one costs no more than a short one.
    pub(crate) async fn queues(&self) -> Result<Vec<(Queue, Millis)>, StoreError> {
        let sql = "SELECT tenant, receiver, due_at FROM outbox WHERE (tenant, receiver, due_at) > (?1, ?2, ?3)
                   ORDER BY tenant, receiver, due_at LIMIT 1";
        let (mut queues, mut after) = (Vec::new(), Queue { tenant: TenantKey(i64::MIN), receiver: String::new() });
        loop {
            let statement = Statement::new(sql).bind(after.tenant).bind(after.receiver).bind(i64::MAX);
            let read = |mut row: Row| Ok((Queue { tenant: row.next()?, receiver: row.next()? }, row.next()?));
            let Some(next) = self.rows(statement, Urgency::Outbox, read).await?.pop() else { return Ok(queues) };
            after = next.0.clone();
            queues.push(next);
        }
    }

    /// False if the statement found nothing to remove.
    pub(super) async fn remove(&self, statement: Statement) -> Result<bool, StoreError> {
        self.commit(Commit { guard: Some(statement), ..Commit::default() }).await
    }
}
