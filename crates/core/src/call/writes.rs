//! A short summary of each dispatch that was not a read, indexed so that a long call costs what a short one does.

use std::collections::BTreeSet;
use std::time::Duration;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Tick;
use super::carried::Carried;
use crate::fingerprint::Fingerprint;
use crate::id::Id;
use crate::time::Millis;

const UNHEARD_FOR: Duration = Duration::from_secs(5 * 60);

/// Settled writes beyond this many are forgotten, oldest first. Only a retry under their ids could still need them.
const REMEMBERED: usize = 4096;

/// How many tool-call ids one write can answer for.
const MAX_USES: usize = 256;

/// What is known of a write's effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    Running,
    Succeeded,
    /// The endpoint refused it.
    Failed,
    NotSent,
    Unknown,
}

/// What a tool-call id was, or is to be, answered with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Given {
    /// The write is this id's own dispatch.
    Own,
    /// Nothing yet: it repeats the write, and has waited for it since this tick.
    Waiting(Tick),
    AlreadyDone,
    CheckFirst,
    /// It was held because of the write. The answer is in this record.
    Held(Id),
}

/// The latest use of a tool-call id, kept with the write that answers for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Use {
    pub tool_call_id: String,
    /// The tool and the arguments, as they arrived.
    pub(super) asked: Fingerprint,
    pub(super) turn: u32,
    pub given: Given,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Write {
    pub id: Id,
    pub(super) tool: String,
    /// The tool and its checked arguments.
    pub(super) arguments: Fingerprint,
    /// Those, and the variables used.
    pub(super) request: Fingerprint,
    pub(super) idempotency_key: u128,
    pub(super) once: bool,
    pub(super) background: bool,
    pub fate: Fate,
    pub(super) settled: Tick,
    /// When the model last missed its real result.
    pub(super) missed_at: Option<Millis>,
    pub cancelled: bool,
    /// When a repeat was told to check first.
    pub(super) warned: Option<Tick>,
    /// It has held another dispatch, which it does only once.
    pub(super) has_held: bool,
    pub uses: Vec<Use>,
    pub(super) carried: Carried,
}

impl Write {
    pub(super) fn may_have_acted(&self) -> bool {
        matches!(self.fate, Fate::Running | Fate::Succeeded | Fate::Unknown)
    }

    pub(super) fn is_unheard(&self, now: Millis) -> bool {
        self.missed_at.is_some_and(|missed_at| self.fate == Fate::Running || now < missed_at + UNHEARD_FOR)
    }

    pub(super) fn last_tick(&self) -> Tick {
        self.settled.max(self.warned.unwrap_or_default())
    }

    pub(super) fn remember(&mut self, new: Use) {
        if self.uses.len() >= MAX_USES {
            // The first is the write's own.
            self.uses.remove(1);
        }
        self.uses.reserve_exact(1);
        self.uses.push(new);
    }

    /// Whether it can stand in the way of a dispatch that arrives now or later.
    fn is_open(&self) -> bool {
        self.may_have_acted() && (self.fate == Fate::Running || self.once || self.missed_at.is_some())
    }
}

#[derive(Debug, Default)]
pub(super) struct Writes {
    /// In order of id.
    all: Vec<Write>,
    open: BTreeSet<Id>,
    /// Where each tool-call id was last seen. An entry may be stale: the write's `uses` are the truth.
    by_tool_call_id: HashMap<String, Id>,
}

impl Writes {
    pub(super) fn all(&self) -> &[Write] {
        &self.all
    }

    pub(super) fn get(&self, id: Id) -> Option<&Write> {
        self.position(id).ok().map(|at| &self.all[at])
    }

    /// Running, unheard or `once`; newest first.
    pub(super) fn open(&self) -> impl Iterator<Item = &Write> {
        self.open.iter().rev().filter_map(|id| self.get(*id))
    }

    /// The writes that were claimed after this one.
    pub(super) fn after(&self, id: Id) -> &[Write] {
        &self.all[self.all.partition_point(|write| write.id <= id)..]
    }

    pub(super) fn weight(&self) -> usize {
        let indexes = if self.all.is_empty() { 0 } else { 512 };
        let carried = self.all.last().map_or(0, |latest| self.all.len() * latest.carried.weight());
        indexes + carried + self.all.capacity() * size_of::<Write>() + self.by_tool_call_id.len() * 256
    }

    pub(super) fn open_count(&self) -> usize {
        self.open.len()
    }

    pub(super) fn latest_use(&self, tool_call_id: &str) -> Option<(&Write, &Use)> {
        let write = self.get(*self.by_tool_call_id.get(tool_call_id)?)?;
        Some((write, write.uses.iter().find(|each| each.tool_call_id == tool_call_id)?))
    }

    pub(super) fn put(&mut self, write: Write) {
        let at = match self.position(write.id) {
            Ok(at) => {
                self.all[at] = write;
                at
            }
            Err(at) => {
                // Most calls have one write, and need no room for four.
                self.all.reserve_exact(usize::from(self.all.is_empty()));
                self.all.insert(at, write);
                at
            }
        };
        self.index(at);
        if self.all.len() >= 2 * REMEMBERED + self.open.len() {
            self.forget_oldest();
        }
    }

    pub(super) fn edit(&mut self, id: Id, edit: impl FnOnce(&mut Write)) {
        let Ok(at) = self.position(id) else { return };
        edit(&mut self.all[at]);
        self.index(at);
    }

    pub(super) fn remove(&mut self, id: Id) {
        let Ok(at) = self.position(id) else { return };
        self.all.remove(at);
        self.open.remove(&id);
    }

    fn position(&self, id: Id) -> Result<usize, usize> {
        self.all.binary_search_by_key(&id, |write| write.id)
    }

    fn index(&mut self, at: usize) {
        let write = &self.all[at];
        if write.is_open() {
            self.open.insert(write.id);
        } else {
            self.open.remove(&write.id);
        }
        for each in &write.uses {
            if self.by_tool_call_id.get(&each.tool_call_id) != Some(&write.id) {
                self.by_tool_call_id.insert(each.tool_call_id.clone(), write.id);
            }
        }
    }

    fn forget_oldest(&mut self) {
        let first_kept = self.all[self.all.len() - REMEMBERED].id;
        let kept = |id: &Id| *id >= first_kept || self.open.contains(id);
        self.all.retain(|write| kept(&write.id));
        self.by_tool_call_id.retain(|_, id| kept(id));
    }
}
