//! The ways in which a dispatch ends without a request: refused, held, answered from an earlier one, or given up.

use std::pin::pin;
use std::time::Duration;

use sidecall_core::call::{Admission, Echo, Fate, Given};
use sidecall_core::id::Id;
use sidecall_core::outcome::{ErrorCode, Failure};
use sidecall_core::record::{DispatchResult, Record};

use super::Refusal;
use super::decision::Decision;
use super::job::{Job, Waiter};
use super::settling::Missed;
use crate::calls::Durability;
use crate::store::StoreError;

const RECORD_LOOKS: u32 = 100;
const RECORD_LOOK_EVERY: Duration = Duration::from_millis(10);

impl Job<'_> {
    pub(super) async fn answer_unsent(
        &self,
        key: Id,
        decision: Decision<'_>,
        record: &mut Record,
        waiter: &mut Waiter,
    ) {
        let news = self.news(&decision);
        let told = match decision {
            Admission::Echo(echo) => self.answer_with_echo(key, echo, record, waiter).await,
            Admission::Held(earlier) => {
                let notice = self.earlier_record(earlier).await.map(|earlier| earlier.hold_notice());
                let told = notice.is_ok();
                record.result.fail(notice.unwrap_or_else(|unavailable| unavailable), false);
                self.settle(key, Fate::NotSent, Durability::Changes, record, waiter).await && told
            }
            Admission::Refused(failure) => {
                record.result.fail(failure, false);
                self.settle(key, Fate::NotSent, Durability::MayLag, record, waiter).await
            }
            _ => waiter.answer(Err(Refusal::CallEnded)),
        };
        if let Some(news) = news.filter(|_| !told) {
            self.retract(key, news).await;
        }
    }

    /// The earlier write that a decision tells the model about, and what it says.
    pub(super) fn news(&self, decision: &Decision) -> Option<(Id, Given)> {
        match *decision {
            Admission::Echo(Echo::Same(write)) => Some((write, Given::Own)),
            Admission::Echo(Echo::AlreadyDone(write)) => Some((write, Given::AlreadyDone)),
            Admission::Echo(Echo::CheckFirst(write)) => Some((write, Given::CheckFirst)),
            Admission::Held(write) => Some((write, Given::Held(self.id))),
            _ => None,
        }
    }

    /// False if the model did not get it.
    async fn answer_with_echo(&self, key: Id, echo: Echo, record: &mut Record, waiter: &mut Waiter) -> bool {
        let (result, told) = match self.earlier_record(echo.record()).await {
            Ok(earlier) if earlier.stripped => return waiter.answer(Err(Refusal::CallEnded)),
            Ok(earlier) => {
                self.report_replay(&record.result.name, echo.record());
                let DispatchResult { name, vars, .. } = &earlier.result;
                if matches!(echo, Echo::AlreadyDone(_)) && !vars.is_empty() {
                    self.try_to_store(key, |edit| edit.call.set_again(name, vars, edit.now)).await;
                }
                (earlier.echo(echo, record.result.tool_call_id.take()), true)
            }
            Err(unavailable) => {
                record.result.fail(unavailable, false);
                self.report(&record.result);
                (record.result.clone(), false)
            }
        };
        waiter.answer(Ok(DispatchResult { duration_ms: self.elapsed_ms(), ..result })) && told
    }

    async fn earlier_record(&self, id: Id) -> Result<Record, Failure> {
        // The call notes a `held` answer just before its record is stored, and a retry can come in between.
        let stored = async {
            for _ in 0..RECORD_LOOKS {
                if let Some(found) = self.store().record(id).await? {
                    return Ok(Some(found));
                }
                tokio::time::sleep(RECORD_LOOK_EVERY).await;
            }
            Ok(None)
        };
        match self.with_patience(pin!(stored)).await {
            Ok(Some((_, record))) => Ok(record),
            Ok(None) => Err(unavailable(&format!("the record of dispatch {id} is not in the store"))),
            Err(error) => Err(unavailable(&error)),
        }
    }

    /// Ends a wait. A repeat that was waiting for a write is as unknown as that write.
    pub(super) async fn stop_waiting(
        &self,
        key: Id,
        awaited: Option<Id>,
        why: Failure,
        record: &mut Record,
        waiter: &mut Waiter,
    ) {
        let missed = Missed { write: awaited, cancelled: why.code == ErrorCode::Cancelled, pending: None };
        record.result.fail(why, awaited.is_some());
        if let Some(dispatch_id) = awaited {
            self.report_replay(&record.result.name, dispatch_id);
            let result = DispatchResult { dispatch_id, replayed: true, ..record.result.clone() };
            self.answer_early(key, missed, result, waiter).await;
        } else {
            self.try_to_note_missed(key, &missed).await;
            self.settle(key, Fate::NotSent, Durability::Changes, record, waiter).await;
        }
    }

    /// The store failed, perhaps after it took the claim, or noted that the model is given this `news`. Nothing is sent
    /// or told, and both are withdrawn when it is back.
    pub(super) async fn give_up_on_store(
        &self,
        key: Option<Id>,
        awaited: Option<Id>,
        news: Option<(Id, Given)>,
        error: &StoreError,
        record: &mut Record,
        waiter: &mut Waiter,
    ) {
        record.result.fail(unavailable(error), false);
        waiter.answer(Ok(DispatchResult { duration_ms: self.elapsed_ms(), ..record.result.clone() }));
        if let Some((key, news)) = key.zip(news) {
            self.retract(key, news).await;
        }
        match (key, awaited) {
            (Some(key), Some(_)) => {
                self.report(&record.result);
                self.note_missed(key, Missed { write: awaited, cancelled: false, pending: None }).await;
            }
            (Some(key), None) => _ = self.settle(key, Fate::NotSent, Durability::Fenced, record, waiter).await,
            (None, _) => self.report(&record.result),
        }
    }
}

pub(super) fn unavailable(cause: &impl ToString) -> Failure {
    Failure::new(ErrorCode::Unavailable, cause.to_string())
}
