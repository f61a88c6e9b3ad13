//! Word that the model missed something, which could not be stored when it came: the store was down, or the call did
//! not exist yet. This node's next update of the call applies it first, so that no repeat is judged without it.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use sidecall_core::call::{Call, Given};
use sidecall_core::id::Id;
use sidecall_core::time::Millis;

const MAX_OWED: usize = 16;
/// By then nothing that it names is unheard any more, and a tool-call id may have a new use.
pub(super) const KEPT_FOR: Duration = Duration::from_secs(5 * 60);

pub(crate) enum Owed {
    Cancel {
        tool_call_id: String,
    },
    /// A cancel that came before the call started. Every node is told of it, and the first to see the call applies it.
    Overtook {
        tool_call_id: String,
    },
    Retraction {
        write: Id,
        given: Given,
    },
}

struct Entry {
    number: u64,
    at: Millis,
    owed: Owed,
}

#[derive(Default)]
pub(super) struct Debts(Mutex<VecDeque<Entry>>);

impl Debts {
    pub(super) fn add(&self, owed: Owed, at: Millis) {
        let mut entries = self.0.lock();
        let number = entries.back().map_or(0, |last| last.number + 1);
        if entries.len() == MAX_OWED {
            entries.pop_front();
        }
        entries.push_back(Entry { number, at, owed });
    }

    /// Gives what to pass to [`Debts::clear_through`] once the call is stored.
    pub(super) fn apply(&self, call: &mut Call, now: Millis) -> Option<u64> {
        let entries = self.0.lock();
        for Entry { at, owed, .. } in entries.iter().filter(|entry| now < entry.at + KEPT_FOR) {
            match owed {
                Owed::Overtook { tool_call_id } if call.has_cancel(tool_call_id) => {}
                Owed::Cancel { tool_call_id } | Owed::Overtook { tool_call_id } => call.cancel(Some(tool_call_id), *at),
                Owed::Retraction { write, given } => call.retract(*write, *given, *at),
            }
        }
        entries.back().map(|last| last.number)
    }

    pub(super) fn clear_through(&self, number: u64) {
        self.0.lock().retain(|entry| entry.number > number);
    }
}
