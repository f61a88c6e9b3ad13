//! The last stage: store what became of a dispatch, then answer. A store that fails delays the answer by a moment at
//! most, and gets the news when it is back.

use std::pin::pin;
use std::time::Duration;

use sidecall_core::call::{Fate, Finish, Given};
use sidecall_core::context::Vars;
use sidecall_core::id::Id;
use sidecall_core::record::{DispatchResult, Record};
use tokio::time::{Instant, sleep};

use super::job::{Job, Waiter};
use crate::calls::{CallError, Durability, Edit, Owed, Which};
use crate::patience;
use crate::store::RecordRow;

/// How long an answer waits for the store.
const PATIENCE: Duration = Duration::from_secs(1);
const RETRY_EVERY: Duration = Duration::from_millis(250);
/// How many more tries a failing store gets once the server is stopping.
const TRIES_WHILE_STOPPING: u32 = 40;

const NOT_STORED_YET: &str = "the store did not take this result in time; it will be stored when the store recovers";

/// The model did not get a dispatch's real result.
pub(super) struct Missed {
    /// The write whose result it was; none if nothing was sent.
    pub(super) write: Option<Id>,
    pub(super) cancelled: bool,
    /// The dispatch's own record, while it runs on.
    pub(super) pending: Option<RecordRow>,
}

impl Missed {
    pub(super) fn cancelled(write: Id) -> Self {
        Self { write: Some(write), cancelled: true, pending: None }
    }
}

impl Job<'_> {
    /// Stores the result in `record`, and gives it to the waiter. False if the answer reached nobody.
    pub(super) async fn settle(
        &self,
        key: Id,
        fate: Fate,
        durability: Durability,
        record: &mut Record,
        waiter: &mut Waiter,
    ) -> bool {
        record.result.duration_ms = self.elapsed_ms();
        record.finished_at = Some(self.dispatcher.store.now());
        let (found, warnings) = (std::mem::take(&mut record.result.vars), record.result.warnings.len());
        let finish = |edit: &mut Edit, record: &mut Record| {
            record.result.warnings.truncate(warnings);
            self.finish(edit, fate, &found, durability, record);
        };
        let stored = self.try_to_store(key, |edit| finish(edit, record)).await;

        self.dispatcher.notifier.ring(self.tenant);
        self.report(&record.result);

        let was_waiting = waiter.is_waiting();
        let delivered = was_waiting && {
            let mut result = if stored { std::mem::take(&mut record.result) } else { record.result.clone() };
            result.warnings.extend((!stored).then(|| NOT_STORED_YET.to_owned()));
            waiter.answer(Ok(result))
        };
        let lost = was_waiting && !delivered && durability == Durability::Fenced;
        if !stored {
            Box::pin(self.keep_trying(key, fate != Fate::NotSent, |edit| {
                if lost {
                    self.apply_missed(edit, &Missed::cancelled(self.id));
                }
                finish(edit, record);
            }))
            .await;
        } else if lost {
            Box::pin(self.note_missed(key, Missed::cancelled(self.id))).await;
        }
        delivered
    }

    /// Runs under the call's lock, perhaps more than once.
    fn finish(&self, edit: &mut Edit, fate: Fate, found: &Vars, durability: Durability, record: &mut Record) {
        if edit.call.is_setter(self.id) {
            // What an earlier run set was not stored.
            record.result.vars.clear();
        }
        let set = edit.call.finish(Finish { id: self.id, fate, vars: found }, &mut record.result.warnings, edit.now);
        record.result.vars.extend(set);
        let forgetful = edit.call.head().forgetful;
        if forgetful && self.alone {
            edit.call.end(true, edit.now);
        }
        edit.durability = if forgetful { Durability::Fenced } else { durability };
        edit.record = Some(row(edit, record));
        if !self.tenant.tools.notifications.is_empty() {
            edit.statements.extend(self.dispatcher.notifier.enqueue(
                self.tenant,
                edit.call.head().details.channel,
                record,
            ));
            // Written behind, a crash could lose the notification of a dispatch that was answered.
            if edit.durability == Durability::MayLag {
                edit.durability = Durability::Changes;
            }
        }
    }

    /// Answers before the real result is in, having first stored that the model will not hear it.
    pub(super) async fn answer_early(&self, key: Id, missed: Missed, result: DispatchResult, waiter: &mut Waiter) {
        let stored = self.try_to_note_missed(key, &missed).await;
        waiter.answer(Ok(DispatchResult { duration_ms: self.elapsed_ms(), ..result }));
        if !stored {
            self.note_missed(key, missed).await;
        }
    }

    pub(super) async fn note_missed(&self, key: Id, missed: Missed) {
        self.keep_trying(key, true, |edit| self.apply_missed(edit, &missed)).await;
    }

    /// The model was to be told about an earlier write, and was not.
    pub(super) async fn retract(&self, key: Id, (write, given): (Id, Given)) {
        self.call.owe(Owed::Retraction { write, given });
        self.keep_trying(key, true, |edit| edit.call.abandon(&self.arrival(None, None), None, false, edit.now)).await;
    }

    pub(super) async fn try_to_note_missed(&self, key: Id, missed: &Missed) -> bool {
        self.try_to_store(key, |edit| self.apply_missed(edit, missed)).await
    }

    fn apply_missed(&self, edit: &mut Edit, missed: &Missed) {
        edit.call.abandon(&self.arrival(None, None), missed.write, missed.cancelled, edit.now);
        // While this node was cut off, another may have settled it as lost.
        let running = edit.call.write(self.id).is_none_or(|write| write.fate == Fate::Running);
        edit.record = missed.pending.clone().filter(|_| running && !is_forgotten(edit));
    }

    /// True also if the call has been erased: then there is nothing to store.
    pub(super) async fn try_to_store(&self, key: Id, change: impl FnMut(&mut Edit)) -> bool {
        let storing = pin!(self.call.update(Which::Cached(key), change));
        matches!(patience::until(|| Instant::now() + PATIENCE, storing).await, Some(Ok(()) | Err(CallError::Missing)))
    }

    /// What is `essential` belongs to a dispatch that holds a place on this node. The rest shares a small backlog.
    async fn keep_trying(&self, key: Id, essential: bool, mut change: impl FnMut(&mut Edit)) {
        let place = (!essential).then(|| self.dispatcher.capacity.backlog());
        let mut tries_left = if matches!(place, Some(None)) { 0 } else { TRIES_WHILE_STOPPING };
        while tries_left > 0 {
            if !matches!(self.call.update(Which::Exactly(key), &mut change).await, Err(CallError::Store(_))) {
                return;
            }
            tries_left -= u32::from(self.dispatcher.tasks.is_closed());
            sleep(RETRY_EVERY).await;
        }
        tracing::warn!(dispatch_id = %self.id, "the store is down, and this dispatch's result was not stored");
    }
}

fn is_forgotten(edit: &Edit) -> bool {
    edit.call.head().forgetful && edit.call.has_ended(edit.now)
}

/// The record as the call's tenant lets it be kept.
pub(super) fn row(edit: &Edit, record: &mut Record) -> RecordRow {
    if !is_forgotten(edit) {
        return RecordRow::new(record, None);
    }
    let mut stripped = record.clone();
    stripped.strip();
    RecordRow::new(&mut stripped, None)
}
