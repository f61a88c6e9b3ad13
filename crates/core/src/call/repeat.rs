//! The repeat rules: whether a dispatch is new, or an earlier one over again.

use super::admit::{Arrival, Wish};
use super::carried::Carried;
use super::writes::{Fate, Given, Write};
use super::{Call, Tick};
use crate::fingerprint::Fingerprint;
use crate::id::Id;
use crate::retry::Effect;
use crate::time::Millis;

/// An answer that comes from an earlier dispatch's record. Nothing is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Echo {
    /// Its result, as it stands.
    Same(Id),
    /// Its result, with a note that it was not repeated.
    AlreadyDone(Id),
    /// Its outcome is unknown, and the model should check before it asks again.
    CheckFirst(Id),
}

impl Echo {
    pub fn record(self) -> Id {
        match self {
            Self::Same(id) | Self::AlreadyDone(id) | Self::CheckFirst(id) => id,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ruling {
    /// Rule 1: the pipeline asks again, and gets the same answer. `about` is the write that answers for the id.
    Retry { about: Id, echo: Echo },
    /// Rule 1, while its dispatch is still running.
    RetryRunning(Id),
    /// Rule 2, while the earlier one is still running. The repeat arrived at `since`.
    Follow { earlier: Id, since: Tick },
    /// Rule 2, once the earlier one has settled.
    Repeat(Echo),
    /// Rule 2: a further repeat of an unknown one, which is sent under its idempotency key.
    Resend(Id),
    /// Rule 3: the model has moved on from this write without knowing what became of it.
    Hold(Id),
    /// Rule 4, or no repeat at all.
    New,
}

/// The four rules, in order. `request` identifies the tool, arguments and variables used; none for a read.
pub(super) fn decide(call: &Call, arrival: &Arrival, request: Option<(&Wish, Fingerprint)>, now: Millis) -> Ruling {
    let mut since = arrival.since.unwrap_or(call.clock);
    if let Some((write, given)) = same_request_again(call, arrival) {
        let about = write.id;
        match (given, write.fate) {
            (Given::Own, Fate::NotSent) => {}
            (Given::Own, Fate::Running) => return Ruling::RetryRunning(about),
            (Given::Own, _) => return Ruling::Retry { about, echo: Echo::Same(about) },
            (Given::AlreadyDone, _) => return Ruling::Retry { about, echo: Echo::AlreadyDone(about) },
            (Given::CheckFirst, _) => return Ruling::Retry { about, echo: Echo::CheckFirst(about) },
            (Given::Held(record), _) => return Ruling::Retry { about, echo: Echo::Same(record) },
            (Given::Waiting(first_arrived), _) => since = since.min(first_arrived),
        }
    }
    let Some((wish, request)) = request else { return Ruling::New };

    let carried = Carried::of(call.head.vars(), wish);
    if let Some(earlier) = repeated(call, request, since, now, |write| !write.carried.contradicts(&carried)) {
        // Only a repeat that arrived after the warning can have taken it into account.
        let insists = wish.effect == Effect::Idempotent || earlier.warned.is_some_and(|warned| warned <= since);
        return match earlier.fate {
            Fate::Running => Ruling::Follow { earlier: earlier.id, since },
            Fate::Succeeded if wish.effect == Effect::Idempotent && !wish.once && was_overwritten(call, earlier) => {
                Ruling::New
            }
            Fate::Succeeded => Ruling::Repeat(Echo::AlreadyDone(earlier.id)),
            _ if insists && !wish.once => Ruling::Resend(earlier.id),
            _ => Ruling::Repeat(Echo::CheckFirst(earlier.id)),
        };
    }

    // The same but for its envelope: to send it might repeat the action, and to call it done might be false.
    match repeated(call, request, since, now, |write| {
        write.carried.contradicts(&carried) && !write.has_held && wish.effect == Effect::Write
    }) {
        Some(earlier) if earlier.fate == Fate::Running => return Ruling::Follow { earlier: earlier.id, since },
        Some(earlier) => return Ruling::Hold(earlier.id),
        None => {}
    }

    let left_behind = |write: &&Write| {
        let other_arguments = write.tool == wish.tool && write.arguments != wish.arguments;
        let may_surprise = write.fate == Fate::Succeeded || write.cancelled;
        other_arguments && may_surprise && !write.has_held && write.is_unheard(now)
    };
    match call.writes.open().find(left_behind) {
        Some(write) if wish.effect == Effect::Write => Ruling::Hold(write.id),
        _ => Ruling::New,
    }
}

fn same_request_again<'a>(call: &'a Call, arrival: &Arrival) -> Option<(&'a Write, Given)> {
    let (write, latest) = call.writes.latest_use(arrival.tool_call_id?)?;
    let same = Some(latest.asked) == arrival.asked && arrival.turn.is_none_or(|turn| turn == latest.turn);
    same.then_some((write, latest.given))
}

/// Whether the same tool may have set something else since.
fn was_overwritten(call: &Call, write: &Write) -> bool {
    call.writes
        .after(write.id)
        .iter()
        .any(|later| later.tool == write.tool && later.request != write.request && later.may_have_acted())
}

/// The latest write of this request that `fits`, and that the model could not have known about when the repeat arrived.
fn repeated(
    call: &Call,
    request: Fingerprint,
    since: Tick,
    now: Millis,
    fits: impl Fn(&Write) -> bool,
) -> Option<&Write> {
    let stands_in_the_way = |write: &&Write| {
        let unknown_to_model = write.fate == Fate::Running || write.settled > since || write.is_unheard(now);
        write.request == request && write.may_have_acted() && (write.once || unknown_to_model) && fits(write)
    };
    if since < call.clock {
        // The repeat has waited, and a write that has settled meanwhile may no longer be open.
        call.writes.all().iter().rev().find(stands_in_the_way)
    } else {
        call.writes.open().find(stands_in_the_way)
    }
}
