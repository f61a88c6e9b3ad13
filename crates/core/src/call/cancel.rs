//! Cancels: they stop what is running, unsay what was answered, and wait a while for a dispatch that they overtook.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::writes::{Fate, Given};
use super::{Call, Tick};
use crate::fingerprint::Fingerprint;
use crate::id::Id;
use crate::time::Millis;

/// How long a cancel waits for its dispatch. Providers reuse ids, so it must not wait for ever.
const OVERTAKING: Duration = Duration::from_secs(60);
const MAX_CANCELS: usize = 256;
const MAX_UNTRACED: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Cancel {
    /// None for all that were running.
    tool_call_id: Option<String>,
    tick: Tick,
    /// Set while its dispatch has not been seen.
    early_until: Option<Millis>,
}

impl Call {
    /// Cancels the dispatch with this id, or all that are running.
    pub fn cancel(&mut self, tool_call_id: Option<&str>, now: Millis) {
        let seen = match tool_call_id {
            Some(tool_call_id) => {
                self.unsay(tool_call_id, now) || self.untraced.contains(&Fingerprint::of([tool_call_id]))
            }
            None => {
                let running = self.writes.open().filter(|write| write.fate == Fate::Running && !write.background);
                for id in running.map(|write| write.id).collect::<Vec<_>>() {
                    self.edit_write(id, |write| (write.cancelled, write.missed_at) = (true, Some(now)));
                }
                true
            }
        };
        let (tick, early_until) = (self.tick(), (!seen).then(|| now + OVERTAKING));
        let cancels = &mut self.edit_head().cancels;
        cancels.retain(|old| old.tool_call_id.as_deref() != tool_call_id);
        if cancels.len() >= MAX_CANCELS {
            cancels.remove(0);
        }
        cancels.push(Cancel { tool_call_id: tool_call_id.map(str::to_owned), tick, early_until });
        self.changes.interrupts = true;
    }

    /// Whether a dispatch that was admitted at `since` has been cancelled.
    pub fn is_cancelled(&self, tool_call_id: Option<&str>, since: Tick) -> bool {
        let names_it =
            |cancel: &Cancel| cancel.tool_call_id.is_none() || cancel.tool_call_id.as_deref() == tool_call_id;
        self.head.cancels.iter().any(|cancel| cancel.tick > since && names_it(cancel))
    }

    /// Whether this id has been cancelled, in any of its uses.
    pub fn has_cancel(&self, tool_call_id: &str) -> bool {
        self.head.cancels.iter().any(|cancel| cancel.tool_call_id.as_deref() == Some(tool_call_id))
    }

    /// Whether a cancel is waiting for a dispatch with this id.
    pub fn has_early_cancel(&self, tool_call_id: &str, now: Millis) -> bool {
        self.early_cancel(tool_call_id, now).is_some()
    }

    /// Whether a cancel was waiting for this id. It stops one dispatch only.
    pub fn take_early_cancel(&mut self, tool_call_id: &str, now: Millis) -> bool {
        let Some(at) = self.early_cancel(tool_call_id, now) else { return false };
        self.edit_head().cancels[at].early_until = None;
        true
    }

    /// The model did not get the answer that was `given` because of this write.
    pub fn retract(&mut self, write: Id, given: Given, now: Millis) {
        self.edit_write(write, |write| {
            write.missed_at = Some(now);
            match given {
                Given::Held(_) => write.has_held = false,
                Given::CheckFirst => write.warned = None,
                Given::Own | Given::Waiting(_) | Given::AlreadyDone => write.cancelled = true,
            }
        });
    }

    fn early_cancel(&self, tool_call_id: &str, now: Millis) -> Option<usize> {
        self.head.cancels.iter().position(|cancel| {
            cancel.early_until.is_some_and(|until| now < until) && cancel.tool_call_id.as_deref() == Some(tool_call_id)
        })
    }

    pub(super) fn note_untraced(&mut self, tool_call_id: &str) {
        if self.untraced.len() >= MAX_UNTRACED {
            self.untraced.remove(0);
        }
        self.untraced.push(Fingerprint::of([tool_call_id]));
    }

    /// The model did not get what this id was answered with. Gives whether the id is known.
    fn unsay(&mut self, tool_call_id: &str, now: Millis) -> bool {
        let Some((write, latest)) = self.writes.latest_use(tool_call_id) else { return false };
        self.retract(write.id, latest.given, now);
        true
    }
}
