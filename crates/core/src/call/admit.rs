//! A dispatch's life as its call sees it: admitted, perhaps given up on, and finished.

use super::carried::Carried;
use super::repeat::{self, Echo, Ruling};
use super::writes::{Fate, Given, Use, Write};
use super::{Call, Head, Tick};
use crate::context::Vars;
use crate::fingerprint::Fingerprint;
use crate::id::Id;
use crate::json;
use crate::outcome::{ErrorCode, Failure};
use crate::retry::Effect;
use crate::time::Millis;

/// The most writes that one call may have running, unheard or `once`.
const MAX_OPEN_WRITES: usize = 20_000;

/// A tool call as it arrived.
#[derive(Clone, Copy, Debug)]
pub struct Arrival<'a> {
    pub id: Id,
    pub tool_call_id: Option<&'a str>,
    pub turn: Option<u32>,
    /// The tool's name and its arguments before any check; none if they cannot be read.
    pub asked: Option<Fingerprint>,
    /// Where it stands among the call's events, if it was admitted before and told to wait.
    pub since: Option<Tick>,
}

/// What the tool call asks for, once its tool is known and its arguments are checked.
#[derive(Clone, Copy, Debug)]
pub struct Wish<'a> {
    pub tool: &'a str,
    pub effect: Effect,
    pub once: bool,
    pub background: bool,
    /// The tool's name and the checked arguments.
    pub arguments: Fingerprint,
    /// The variables in its placeholders.
    pub uses: &'a [String],
    /// Its envelope carries all the others too, whether or not the endpoint reads them.
    pub carries_all: bool,
    pub sets: &'a [String],
    pub idempotency_key: u128,
    /// By then it has finished, unless its server died.
    pub over_by: Millis,
}

#[derive(Debug, PartialEq)]
pub enum Admission<R> {
    /// The call is over.
    Ended,
    /// It was cancelled while it waited, and is to be abandoned.
    Interrupted,
    /// Nothing is sent, for this reason.
    Refused(Failure),
    /// Admit it again, with `since`, when the call changes. `on` is the write whose result it waits for; with none it
    /// waits for a variable.
    Wait {
        since: Tick,
        on: Option<Id>,
    },
    Echo(Echo),
    /// Nothing is sent, and the model is told about this earlier write.
    Held(Id),
    Send {
        since: Tick,
        request: R,
        idempotency_key: u128,
    },
}

/// How a dispatch that was admitted has ended.
#[derive(Clone, Copy, Debug)]
pub struct Finish<'a> {
    pub id: Id,
    pub fate: Fate,
    /// What its answer gave. Whatever else it might have set counts as a miss.
    pub vars: &'a Vars,
}

impl Call {
    /// Decides what becomes of a tool call. `build` makes its request from the call's variables. `gate` may refuse it,
    /// and is asked only when nothing else stands in the way.
    pub fn admit<R>(
        &mut self,
        arrival: &Arrival,
        wish: Result<&Wish, &Failure>,
        build: impl FnOnce(&Head) -> Result<R, Failure>,
        gate: impl FnOnce() -> Result<(), Failure>,
        now: Millis,
    ) -> Admission<R> {
        if arrival.since.is_some_and(|since| self.is_cancelled(arrival.tool_call_id, since)) {
            return Admission::Interrupted;
        }
        let since = arrival.since.unwrap_or(self.clock);
        let tracked = wish.ok().filter(|wish| wish.effect != Effect::Read);
        let request = tracked.map(|wish| (wish, self.request_fingerprint(wish)));
        let ruling = repeat::decide(self, arrival, request, now);

        let admission = match self.answer_retry(ruling, since).or_else(|| self.enter(arrival, now)) {
            Some(admission) => admission,
            None => match wish {
                Err(failure) => Admission::Refused(failure.clone()),
                Ok(wish) => self.answer_repeat(arrival, wish, ruling, since, now).unwrap_or_else(|| {
                    self.clear_to_send(arrival, wish, ruling, build, gate, now).unwrap_or_else(|stopped| stopped)
                }),
            },
        };
        match &admission {
            Admission::Wait { .. } if !self.head.watched => self.edit_head().watched = true,
            Admission::Wait { .. } | Admission::Send { .. } => {}
            _ => self.drop_setter(arrival.id),
        }
        admission
    }

    /// The waiter of a dispatch was answered without its result, or is gone. `write` is what it was waiting for.
    pub fn abandon(&mut self, arrival: &Arrival, write: Option<Id>, cancelled: bool, now: Millis) {
        if let Some(id) = write {
            self.edit_write(id, |write| {
                write.missed_at = Some(now);
                write.cancelled |= cancelled;
            });
        }
        if write != Some(arrival.id) {
            self.drop_setter(arrival.id);
        }
        if let Some(tool_call_id) = arrival.tool_call_id {
            self.take_early_cancel(tool_call_id, now);
        }
    }

    /// Notes a dispatch's real outcome, and gives the variables that it set. What it could not set is in `warnings`.
    pub fn finish(&mut self, finish: Finish, warnings: &mut Vec<String>, now: Millis) -> Vars {
        if self.writes.get(finish.id).is_some() {
            let settled = self.tick();
            self.edit_write(finish.id, |write| {
                (write.fate, write.settled) = (finish.fate, settled);
                if finish.fate == Fate::Unknown || write.missed_at.is_some() {
                    write.missed_at = Some(now);
                }
            });
            if finish.fate == Fate::Succeeded {
                self.supersede(finish.id);
            }
        }
        self.set_from_answer(finish.id, finish.vars, warnings)
    }

    fn request_fingerprint(&self, wish: &Wish) -> Fingerprint {
        let mut used = wish.uses.iter().filter(|name| !wish.sets.contains(name)).peekable();
        if used.peek().is_none() {
            return wish.arguments;
        }
        let values = used.map(|name| self.head.vars().get(name).map(json::canonical).unwrap_or_default().into_bytes());
        Fingerprint::of(values.chain([wish.arguments.0.to_be_bytes().to_vec()]))
    }

    fn answer_retry<R>(&mut self, ruling: Ruling, since: Tick) -> Option<Admission<R>> {
        match ruling {
            Ruling::RetryRunning(id) if self.is_background(id) => Some(Admission::Echo(Echo::Same(id))),
            Ruling::RetryRunning(id) => Some(Admission::Wait { since, on: Some(id) }),
            Ruling::Retry { about, echo } => {
                if echo.record() == about && !matches!(echo, Echo::CheckFirst(_)) {
                    self.hear(about);
                }
                Some(Admission::Echo(echo))
            }
            _ => None,
        }
    }

    /// Makes this the latest use of its tool-call id. Gives an answer if the dispatch goes no further.
    fn enter<R>(&mut self, arrival: &Arrival, now: Millis) -> Option<Admission<R>> {
        if self.has_ended(now) {
            return Some(if arrival.since.is_some() { Admission::Interrupted } else { Admission::Ended });
        }
        if arrival.since.is_some() {
            return None;
        }
        self.touch(arrival.turn, now);
        let tool_call_id = arrival.tool_call_id?;
        self.release_id(tool_call_id);
        self.note_untraced(tool_call_id);
        self.take_early_cancel(tool_call_id, now)
            .then(|| Admission::Refused(Failure::new(ErrorCode::Cancelled, "cancelled before it was sent")))
    }

    /// Applies rule 2, and waits for the variables without which no rule can be sure.
    fn answer_repeat<R>(
        &mut self,
        arrival: &Arrival,
        wish: &Wish,
        ruling: Ruling,
        since: Tick,
        now: Millis,
    ) -> Option<Admission<R>> {
        if let Ruling::Follow { earlier, since: first_arrived } = ruling {
            // Once only, or two waiters that share an id would take it from each other for ever.
            let noted = arrival.tool_call_id.and_then(|id| self.writes.latest_use(id));
            if noted.is_none_or(|(write, latest)| write.id != earlier && Some(latest.asked) == arrival.asked) {
                self.note_use(earlier, arrival, Given::Waiting(first_arrived));
            }
            return Some(match self.is_background(earlier) {
                true => Admission::Echo(Echo::Same(earlier)),
                false => Admission::Wait { since, on: Some(earlier) },
            });
        }
        if self.awaits_variable(wish, since, now) {
            self.add_setter(arrival.id, wish, now);
            return Some(Admission::Wait { since, on: None });
        }
        let Ruling::Repeat(echo) = ruling else { return None };
        let earlier = echo.record();
        if matches!(echo, Echo::CheckFirst(_)) {
            let warned = self.tick();
            self.edit_write(earlier, |write| (write.warned, write.missed_at) = (Some(warned), Some(now)));
            self.note_use(earlier, arrival, Given::CheckFirst);
        } else {
            self.hear(earlier);
            self.note_use(earlier, arrival, Given::AlreadyDone);
        }
        Some(Admission::Echo(echo))
    }

    fn clear_to_send<R>(
        &mut self,
        arrival: &Arrival,
        wish: &Wish,
        ruling: Ruling,
        build: impl FnOnce(&Head) -> Result<R, Failure>,
        gate: impl FnOnce() -> Result<(), Failure>,
        now: Millis,
    ) -> Result<Admission<R>, Admission<R>> {
        let request = build(&self.head).map_err(Admission::Refused)?;
        if let Ruling::Hold(earlier) = ruling {
            self.hear(earlier);
            self.edit_write(earlier, |write| write.has_held = true);
            self.note_use(earlier, arrival, Given::Held(arrival.id));
            return Err(Admission::Held(earlier));
        }
        self.has_room().and_then(|()| gate()).map_err(Admission::Refused)?;
        self.add_setter(arrival.id, wish, now);
        let mut idempotency_key = wish.idempotency_key;
        if let Ruling::Resend(earlier) = ruling {
            self.edit_write(earlier, |write| (idempotency_key, write.has_held) = (write.idempotency_key, true));
        }
        if wish.effect != Effect::Read {
            self.claim(arrival, wish, idempotency_key);
        }
        Ok(Admission::Send { since: self.clock, request, idempotency_key })
    }

    fn has_room(&self) -> Result<(), Failure> {
        if self.writes.open_count() < MAX_OPEN_WRITES {
            return Ok(());
        }
        Err(Failure::new(ErrorCode::RateLimited, format!("the call has {MAX_OPEN_WRITES} unsettled or `once` writes")))
    }

    fn claim(&mut self, arrival: &Arrival, wish: &Wish, idempotency_key: u128) {
        self.writes.put(Write {
            id: arrival.id,
            tool: wish.tool.to_owned(),
            arguments: wish.arguments,
            request: self.request_fingerprint(wish),
            idempotency_key,
            once: wish.once,
            background: wish.background,
            fate: Fate::Running,
            settled: Tick::default(),
            missed_at: None,
            cancelled: false,
            warned: None,
            has_held: false,
            uses: Vec::new(),
            carried: Carried::of(self.head.vars(), wish),
        });
        self.changes.writes.push(arrival.id);
        self.note_use(arrival.id, arrival, Given::Own);
    }

    fn note_use(&mut self, write: Id, arrival: &Arrival, given: Given) {
        if let (Some(tool_call_id), Some(asked)) = (arrival.tool_call_id, arrival.asked) {
            let turn = arrival.turn.unwrap_or(self.head.turn);
            let new = Use { tool_call_id: tool_call_id.to_owned(), asked, turn, given };
            self.release_id(tool_call_id);
            self.edit_write(write, |write| write.remember(new));
        }
    }

    fn release_id(&mut self, tool_call_id: &str) {
        if let Some((write, _)) = self.writes.latest_use(tool_call_id) {
            self.edit_write(write.id, |write| write.uses.retain(|each| each.tool_call_id != tool_call_id));
        }
    }

    /// The model is told this write's result. That is news only if the result is certain.
    fn hear(&mut self, id: Id) {
        if self.writes.get(id).is_some_and(|write| write.fate == Fate::Succeeded && write.missed_at.is_some()) {
            self.edit_write(id, |write| write.missed_at = None);
        }
    }

    /// A success answers the question that earlier tries under the same idempotency key left open.
    fn supersede(&mut self, id: Id) {
        let key = self.writes.get(id).map(|write| write.idempotency_key);
        let tries = self.writes.open().filter(|write| write.id != id && Some(write.idempotency_key) == key);
        for earlier in tries.map(|write| write.id).collect::<Vec<_>>() {
            self.edit_write(earlier, |write| write.missed_at = None);
        }
    }

    fn is_background(&self, id: Id) -> bool {
        self.writes.get(id).is_some_and(|write| write.background)
    }
}
