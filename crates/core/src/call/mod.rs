//! A call's state, and every rule that changes it.
//!
//! The call is the unit of consistency. Its methods change it in memory and note what they touched; the caller stores
//! [`Call::take_changes`] before acting on what they return, and throws the call away if that fails.

mod admit;
mod cancel;
mod carried;
mod repeat;
mod variables;
mod writes;

#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::admit::{Admission, Arrival, Finish, Wish};
use self::cancel::Cancel;
pub use self::repeat::Echo;
pub use self::variables::{MAX_VARIABLE_BYTES, MAX_VARIABLES, TooManyVariables};
use self::variables::{Setter, Variables};
use self::writes::Writes;
pub use self::writes::{Fate, Given, Use, Write};
use crate::context::{CallDetails, Context, Vars};
use crate::fingerprint::Fingerprint;
use crate::id::Id;
use crate::time::Millis;

/// A call that nothing has touched for this long has ended.
pub const IDLE_LIMIT: Duration = Duration::from_secs(4 * 60 * 60);

/// Activity is noted this coarsely, so that most dispatches leave the head as it is.
const TOUCH_STEP: Duration = Duration::from_secs(60);

/// A place in the order of one call's events, the same on every node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Tick(u64);

/// All of a call's state but its writes. It is stored as one value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub details: Arc<CallDetails>,
    metadata_weight: usize,
    /// The request that started the call; none if a dispatch did.
    pub opening: Option<Fingerprint>,
    pub turn: u32,
    pub touched_at: Millis,
    ended_at: Option<Millis>,
    /// Arguments, bodies and variables are to be erased once the call has ended.
    pub forgetful: bool,
    variables: Variables,
    setters: Vec<Setter>,
    cancels: Vec<Cancel>,
    /// Some dispatch has waited for another, so other nodes must hear of each result.
    watched: bool,
    clock: Tick,
}

impl Head {
    pub fn vars(&self) -> &Arc<Vars> {
        self.variables.values()
    }

    pub fn ended_at(&self, now: Millis) -> Option<Millis> {
        let idle_at = self.touched_at + IDLE_LIMIT;
        self.ended_at.or((now >= idle_at).then_some(idle_at))
    }

    pub fn context<'a>(&'a self, tenant_id: &'a str, call_id: &'a str) -> Context<'a> {
        Context { tenant_id, call_id, details: &self.details, turn: self.turn, vars: self.vars() }
    }
}

/// What has changed since the call was last stored.
#[derive(Debug, Default)]
pub struct Changes {
    pub head: bool,
    pub writes: Vec<Id>,
    /// Running dispatches must look whether they were cancelled.
    pub interrupts: bool,
    /// For [`Call::undo`]: the writes that were edited and the clock, as they were.
    old_writes: Vec<Write>,
    old_clock: Option<Tick>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        !self.head && self.writes.is_empty()
    }
}

#[derive(Debug)]
pub struct Call {
    head: Head,
    writes: Writes,
    /// At least every tick in the head and the writes. It is derived, so a write can take one without the head changing.
    clock: Tick,
    changes: Changes,
    /// The latest tool-call ids that left no other trace, so that a late cancel of one is not taken for an early one.
    /// Only a hint: it is not stored.
    untraced: Vec<Fingerprint>,
}

impl Call {
    pub fn start(details: CallDetails, opening: Option<Fingerprint>, forgetful: bool, now: Millis) -> Self {
        let mut call = Self::stored(Head {
            metadata_weight: details
                .metadata
                .iter()
                .flatten()
                .map(|(name, value)| variables::weight(name, value))
                .sum(),
            details: Arc::new(details),
            opening,
            turn: 1,
            touched_at: now,
            ended_at: None,
            forgetful,
            variables: Variables::default(),
            setters: Vec::new(),
            cancels: Vec::new(),
            watched: false,
            clock: Tick::default(),
        });
        call.changes.head = true;
        call
    }

    /// A call as the store holds it. Its writes follow through [`Call::catch_up`].
    pub fn stored(head: Head) -> Self {
        Self { clock: head.clock, head, writes: Writes::default(), changes: Changes::default(), untraced: Vec::new() }
    }

    /// Takes in what was stored by someone else.
    pub fn catch_up(&mut self, head: Head, writes: impl IntoIterator<Item = Write>) {
        self.clock = self.clock.max(head.clock);
        self.head = head;
        for write in writes {
            self.clock = self.clock.max(write.last_tick());
            self.writes.put(write);
        }
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    pub fn write(&self, id: Id) -> Option<&Write> {
        self.writes.get(id)
    }

    /// The dispatches that were not reads, oldest first.
    pub fn writes(&self) -> &[Write] {
        self.writes.all()
    }

    /// Whether some write answers for this tool-call id, so that a retry could be meant.
    pub fn has_answered(&self, tool_call_id: &str) -> bool {
        self.writes.latest_use(tool_call_id).is_some()
    }

    pub fn is_watched(&self) -> bool {
        self.head.watched
    }

    /// Whether the pipeline has ended it. See also [`Call::has_ended`], which counts idleness.
    pub fn was_ended(&self) -> bool {
        self.head.ended_at.is_some()
    }

    /// Roughly the memory that it takes.
    pub fn weight(&self) -> usize {
        let head = &self.head;
        let lists = (head.cancels.capacity() + head.setters.capacity()) * 128;
        1024 + head.metadata_weight + head.variables.weight() + lists + self.writes.weight()
    }

    pub fn has_ended(&self, now: Millis) -> bool {
        self.head.ended_at(now).is_some()
    }

    pub fn take_changes(&mut self) -> Changes {
        std::mem::take(&mut self.changes)
    }

    /// Takes back changes that lost to someone else's, so that a long call need not be read again whole.
    /// [`Call::catch_up`] must follow, with the stored head.
    pub fn undo(&mut self, changes: Changes) {
        changes.writes.iter().for_each(|id| self.writes.remove(*id));
        changes.old_writes.into_iter().for_each(|write| self.writes.put(write));
        self.clock = changes.old_clock.unwrap_or(self.clock);
    }

    /// Notes activity, and the turn if one is given.
    pub fn touch(&mut self, turn: Option<u32>, now: Millis) {
        if let Some(turn) = turn.filter(|turn| *turn != self.head.turn) {
            self.edit_head().turn = turn;
        }
        if now >= self.head.touched_at + TOUCH_STEP {
            self.edit_head().touched_at = now;
        }
    }

    /// Ends the call, which cancels what is running. A forgetful call drops its variables and metadata.
    pub fn end(&mut self, forgetful: bool, now: Millis) {
        if self.head.ended_at.is_none() {
            self.cancel(None, now);
            let ended_at = self.head.ended_at(now).unwrap_or(now);
            let head = self.edit_head();
            (head.ended_at, head.touched_at) = (Some(ended_at), ended_at);
        }
        if forgetful || self.head.forgetful {
            let head = self.edit_head();
            head.forgetful = true;
            head.variables = Variables::default();
            head.setters.clear();
            Arc::make_mut(&mut head.details).metadata = None;
            head.metadata_weight = 0;
        }
    }

    fn edit_head(&mut self) -> &mut Head {
        self.changes.head = true;
        self.head.clock = self.clock;
        &mut self.head
    }

    fn edit_write(&mut self, id: Id, edit: impl FnOnce(&mut Write)) {
        if let Some(old) = self.writes.get(id).filter(|_| !self.changes.writes.contains(&id)) {
            self.changes.old_writes.push(old.clone());
            self.changes.writes.push(id);
        }
        self.writes.edit(id, edit);
    }

    fn tick(&mut self) -> Tick {
        self.changes.old_clock.get_or_insert(self.clock);
        self.clock.0 += 1;
        self.clock
    }
}
