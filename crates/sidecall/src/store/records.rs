//! The SQL for the records of dispatches.

use std::time::Duration;

use bytes::Bytes;
use sidecall_core::attempt::Exchange;
use sidecall_core::id::Id;
use sidecall_core::outcome::Outcome;
use sidecall_core::record::Record;
use sidecall_core::time::Millis;

use super::sql::{Row, Statement, decode, encode};
use super::{Commit, Page, Store, StoreError, TenantKey, TenantStore, Urgency};

/// A record that ended this soon after it started is found by its id. A slower one also has its end in an index.
const QUICK: Duration = Duration::from_secs(1);

const COMPRESS_FROM: usize = 4096;
/// Comes before a record that is compressed with LZ4. No MessagePack starts with it.
const COMPRESSED: u8 = 0xc1;

/// A record, ready to be stored.
#[derive(Clone, Debug)]
pub(crate) struct RecordRow {
    pub(super) id: Id,
    name: String,
    outcome: Outcome,
    ends_at: Option<Millis>,
    blob: Vec<u8>,
}

impl RecordRow {
    /// `ends_at` is for a pending record: the time at which its server is taken to have died.
    /// The record is left as it was; it is borrowed mutably only to store a body that equals its content once.
    pub(crate) fn new(record: &mut Record, ends_at: Option<Millis>) -> Self {
        let content = std::mem::take(&mut record.result.content);
        let body = last_exchange(record).map(|last| &mut last.response_body);
        let shared = body.filter(|body| **body == content).map(std::mem::take);
        let size = 512
            + 2 * record.arguments.as_ref().map_or(0, String::len)
            + content.len()
            + last_exchange(record).map_or(0, |last| last.response_body.len());
        record.result.content = content;
        let blob = pack(encode(&(shared.is_some(), &*record), size));
        if let (Some(last), Some(body)) = (last_exchange(record), shared) {
            last.response_body = body;
        }
        let result = &record.result;
        let ends_at = ends_at.or(record.finished_at.filter(|end| *end > result.dispatch_id.time() + QUICK));
        Self { id: result.dispatch_id, name: result.name.clone(), outcome: result.outcome, ends_at, blob }
    }
}

/// Writing a page costs more than compressing one.
fn pack(blob: Vec<u8>) -> Vec<u8> {
    if blob.len() < COMPRESS_FROM {
        return blob;
    }
    let mut packed = lz4_flex::block::compress_prepend_size(&blob);
    packed.insert(0, COMPRESSED);
    packed.shrink_to_fit();
    packed
}

fn unpack(blob: Vec<u8>) -> Result<Vec<u8>, StoreError> {
    let Some(packed) = blob.strip_prefix(&[COMPRESSED]) else { return Ok(blob) };
    lz4_flex::block::decompress_size_prepended(packed).map_err(|error| StoreError::Damaged(error.to_string()))
}

fn last_exchange(record: &mut Record) -> Option<&mut Exchange> {
    record.attempts.last_mut()?.exchanges.last_mut()
}

fn read_record(row: &mut Row) -> Result<Record, StoreError> {
    let (body_is_content, mut record): (bool, Record) = decode(&unpack(row.next()?)?)?;
    let body = body_is_content.then(|| Bytes::from(record.result.content.clone()));
    if let (Some(last), Some(body)) = (last_exchange(&mut record), body) {
        last.response_body = body;
    }
    Ok(Record { result: record.result.shown(), ..record })
}

#[derive(Clone, Debug, Default)]
pub(crate) struct RecordFilter {
    pub(crate) call_id: Option<String>,
    pub(crate) name: Option<String>,
    pub(crate) outcome: Option<Outcome>,
    pub(crate) since: Option<Millis>,
    /// By the time of its end, or of its start while it is pending.
    pub(crate) changed_since: Option<Millis>,
    pub(crate) cursor: Option<Id>,
    pub(crate) limit: usize,
}

impl TenantStore<'_> {
    /// If another node has erased the call meanwhile, the foreign key refuses it.
    pub(super) fn save_record(self, call: Id, record: RecordRow, version: i64, summary: Option<Vec<u8>>) -> Statement {
        let sql = "INSERT INTO dispatches (tenant, id, call_key, name, outcome, ends_at, version, summary, record)
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
                   ON CONFLICT (id) DO UPDATE SET outcome = excluded.outcome, ends_at = excluded.ends_at,
                       version = excluded.version, summary = COALESCE(excluded.summary, dispatches.summary),
                       record = excluded.record";
        let head = self.statement(sql).bind(record.id).bind(call).bind(record.name).bind_word(record.outcome.as_str());
        head.bind_optional(record.ends_at).bind(version).bind_optional(summary).bind(record.blob)
    }

    /// Replaces a record, unless its outcome is no longer the one that was read.
    pub(crate) fn replace_record(self, record: RecordRow, was: Outcome) -> Statement {
        let sql = "UPDATE dispatches SET outcome = ?4, record = ?5, ends_at = COALESCE(?6, ends_at)
                   WHERE id = ?2 AND tenant = ?1 AND outcome = ?3";
        let head = self.statement(sql).bind(record.id).bind_word(was.as_str()).bind_word(record.outcome.as_str());
        head.bind(record.blob).bind_optional(record.ends_at)
    }

    /// A record, and the key of its call.
    pub(crate) async fn record(self, id: Id) -> Result<Option<(Id, Record)>, StoreError> {
        // Only a read's record can still be in the queue, so a replay does not wait for it.
        let statement =
            self.statement("SELECT call_key, record FROM dispatches WHERE id = ?2 AND tenant = ?1").bind(id);
        let read = |mut row: Row| Ok((row.next()?, read_record(&mut row)?));
        match self.store.rows(statement.clone(), Urgency::Live, read).await?.pop() {
            Some(found) => Ok(Some(found)),
            None => Ok(self.browse(statement, read).await?.pop()),
        }
    }

    pub(crate) async fn list_records(self, filter: RecordFilter) -> Result<Page<Record>, StoreError> {
        // Each form leaves the planner one index to choose; `tenant + 0` rules out the tenant's.
        let statement = match (filter.call_id, filter.outcome) {
            (Some(call_id), _) => self
                .statement(
                    "SELECT record FROM dispatches WHERE tenant + 0 = ?1
                     AND call_key = (SELECT id FROM calls WHERE tenant = ?1 AND call_id = ?2)",
                )
                .bind(call_id),
            (None, None | Some(Outcome::Ok)) => self.statement("SELECT record FROM dispatches WHERE tenant = ?1"),
            (None, Some(_)) => self.statement("SELECT record FROM dispatches WHERE tenant = ?1 AND outcome <> 'ok'"),
        };
        let statement = match filter.changed_since {
            Some(moment) => self.changed_since(statement, moment).await?,
            None => statement,
        };
        let statement = statement
            .and("AND outcome = ?", filter.outcome.map(|outcome| outcome.as_str().to_owned()))
            .and("AND name = ?", filter.name)
            .and("AND id >= ?", filter.since.map(Id::first_at))
            .and("AND id < ?", filter.cursor)
            .and("ORDER BY id DESC LIMIT ?", Some(filter.limit as i64 + 1));
        let records = self.browse(statement, |mut row| read_record(&mut row)).await?;
        let mut page = Page::of(records, filter.limit, |record| record.result.dispatch_id);
        page.items.retain(|record| Some(record.finished_at.unwrap_or(record.started_at)) >= filter.changed_since);
        Ok(page)
    }

    /// Narrows a list to the records that may have changed since `moment`, and to the range of ids that holds them.
    async fn changed_since(self, list: Statement, moment: Millis) -> Result<Statement, StoreError> {
        let quick = Id::first_at(moment - QUICK);
        let sql = "SELECT MIN(id + 0) FROM dispatches WHERE tenant = ?1 AND ends_at >= ?2 AND outcome <> 'pending'";
        let slow = self.browse(self.statement(sql).bind(moment), |mut row| Ok(row.optional::<Id>())).await?;
        let first = slow.into_iter().flatten().fold(quick, Id::min);
        Ok(list.and("AND id >= ?", Some(first)).and("AND (id >= ?", Some(quick)).and("OR ends_at >= ?)", Some(moment)))
    }

    /// Stores records that were read and changed, with the outcomes that they had.
    pub(crate) fn rewrite_records(self, records: impl IntoIterator<Item = RecordRow>) -> Commit {
        Commit::of(records.into_iter().map(|record| {
            let outcome = record.outcome;
            self.replace_record(record, outcome)
        }))
    }
}

impl Store {
    /// Some of the records, of every tenant, that are still pending though they should have ended by `moment`.
    pub(crate) async fn overdue_records(&self, moment: Millis) -> Result<Vec<(TenantKey, Id, Record)>, StoreError> {
        let sql = "SELECT tenant, call_key, record FROM dispatches
                   WHERE outcome = 'pending' AND outcome <> 'ok' AND ends_at <= ?1 LIMIT 500";
        let read = |mut row: Row| Ok((row.next()?, row.next()?, read_record(&mut row)?));
        self.rows(Statement::new(sql).bind(moment), Urgency::Browse, read).await
    }
}
