//! The second stage: attempts, the waits between them, and the shaping of the last one's answer.

use std::pin::{Pin, pin};

use sidecall_core::attempt::{Answer, Ending};
use sidecall_core::call::Fate;
use sidecall_core::outcome::{ErrorCode, Failure};
use sidecall_core::record::{Attempt, DispatchError, EarlyAnswer, Record, Told};
use sidecall_core::response::{self, Shaped};
use sidecall_core::retry::{Effect, Retry};
use sidecall_core::tally::Tally;
use tokio::time::{Instant, sleep, timeout_at};

use super::admission::Cleared;
use super::job::{Job, Standing, Stop, Waiter};
use super::settling::Missed;
use super::{Cause, RUN_ON};
use crate::egress::Trace;
use crate::heavy;
use crate::store::RecordRow;

impl Job<'_> {
    /// Sends the request until it is answered for good, and writes the result into the record.
    pub(super) async fn send(&self, cleared: &Cleared<'_>, record: &mut Record, waiter: &mut Waiter) -> Fate {
        let tool = cleared.tool;
        if tool.background && record.told == Told::Result {
            record.told = Told::Pending;
        }
        if tool.background && !waiter.answer(Ok(record.result.clone().shown())) {
            Box::pin(self.note_missed(cleared.standing.key, Missed::cancelled(self.id))).await;
        }
        let follows_call = !tool.background && !matches!(self.cause, Cause::Resend(_));
        let standing = follows_call.then_some(&cleared.standing);
        let (mut tally, mut deadline) = (Tally::default(), self.arrived + tool.timeout);
        loop {
            let (trace, started_at) = (Trace::new(self.traceparent.cloned()), self.dispatcher.store.now());
            let (ending, stop) = {
                let mut attempt = pin!(self.tenant.client.attempt(&cleared.request, &trace));
                let ended = tokio::select! {
                    biased;
                    stop = self.stopped(deadline, standing, waiter) => Err(stop),
                    ending = &mut attempt => Ok(ending),
                };
                match ended {
                    Ok(ending) => (ending, None),
                    Err(stop) => {
                        let cut = CutShort { cleared, trace: &trace, stop, deadline, tally };
                        (Box::pin(self.cut_short(cut, attempt, record, waiter)).await, Some(stop))
                    }
                }
            };
            tally.count(&ending);
            record.attempts.push(logged(&ending, &trace, started_at));

            let left = deadline.saturating_duration_since(Instant::now());
            let wait = tool.retry.wait(tool.effect, tally.attempts, &ending, left, started_at);
            let last = match wait.filter(|_| stop.is_none()) {
                None => shape(cleared, ending, &trace, &mut record.result.warnings),
                Some(wait) => {
                    if tool.retry == Retry::AnyFailure {
                        deadline = Instant::now() + wait + tool.timeout;
                    }
                    match Box::pin(self.pause(wait, deadline, standing, waiter)).await {
                        Some(stop) => Err(self.stop_failure(stop)),
                        None => continue,
                    }
                }
            };
            let fate = tally.conclude(tool.effect, last, &mut record.result);
            self.tell_circuit(cleared, stop, record);
            if record.result.code() == Some(ErrorCode::Cancelled) {
                Box::pin(self.try_to_note_missed(cleared.standing.key, &Missed::cancelled(self.id))).await;
            }
            return fate;
        }
    }

    async fn pause(
        &self,
        wait: std::time::Duration,
        deadline: Instant,
        standing: Option<&Standing>,
        waiter: &mut Waiter,
    ) -> Option<Stop> {
        tokio::select! {
            biased;
            stop = self.stopped(deadline, standing, waiter) => Some(stop),
            () = sleep(wait) => None,
        }
    }

    /// The waiter can wait no longer. A read is dropped; a write that is on its way runs on, to learn what it did.
    async fn cut_short(
        &self,
        CutShort { cleared, trace, stop, deadline, tally }: CutShort<'_>,
        attempt: Pin<&mut impl Future<Output = Ending>>,
        record: &mut Record,
        waiter: &mut Waiter,
    ) -> Ending {
        trace.stop();
        if stop == Stop::Timeout {
            self.note_silence(cleared);
        }
        if !trace.sent() {
            return Ending::NotSent(self.stop_failure(stop));
        }
        if cleared.tool.effect == Effect::Read {
            return Ending::MaybeSent(self.stop_failure(stop));
        }
        let answering = async {
            if !waiter.is_waiting() {
                return;
            }
            let (failure, mut result) = (self.stop_failure(stop), record.result.clone());
            let (code, at) = (failure.code, self.dispatcher.store.now());
            result.fail(failure, true);
            result.attempts = tally.attempts + 1;
            record.early_answer = Some(EarlyAnswer { at, code, content: result.content.clone() });
            let lost_at = at + deadline.saturating_duration_since(Instant::now()) + RUN_ON;
            let pending = Some(RecordRow::new(record, Some(lost_at)));
            let missed = Missed { write: Some(self.id), cancelled: stop == Stop::Cancelled, pending };
            self.answer_early(cleared.standing.key, missed, result, waiter).await;
        };
        let ((), late) = tokio::join!(answering, timeout_at(deadline + RUN_ON, attempt));
        late.unwrap_or_else(|_| Ending::MaybeSent(self.stop_failure(Stop::Timeout)))
    }

    /// A timeout was counted when it struck, and a late answer does not undo it.
    fn tell_circuit(&self, cleared: &Cleared, stop: Option<Stop>, record: &Record) {
        match record.result.code() {
            _ if stop == Some(Stop::Timeout) => {}
            Some(ErrorCode::Timeout | ErrorCode::Unreachable) => self.note_silence(cleared),
            _ if record.result.status.is_some() => self.tenant.circuits.note_answer(&cleared.tool.name),
            _ => {}
        }
    }

    fn note_silence(&self, cleared: &Cleared) {
        let (tenant, now) = (self.tenant, self.dispatcher.store.now());
        tenant.circuits.note_silence(&tenant.tools, &cleared.tool.name, cleared.standing.key, now);
    }
}

struct CutShort<'a> {
    cleared: &'a Cleared<'a>,
    trace: &'a Trace,
    stop: Stop,
    deadline: Instant,
    tally: Tally,
}

fn logged(ending: &Ending, trace: &Trace, started_at: sidecall_core::time::Millis) -> Attempt {
    let error = match ending {
        Ending::NotSent(failure) | Ending::MaybeSent(failure) => {
            Some(DispatchError { code: failure.code, message: failure.message.clone() })
        }
        Ending::Answered(_) => None,
    };
    Attempt { started_at, exchanges: trace.take_exchanges(), error }
}

fn shape(cleared: &Cleared, ending: Ending, trace: &Trace, warnings: &mut Vec<String>) -> Result<Shaped, Failure> {
    let answer: Answer = match ending {
        Ending::Answered(answer) => answer,
        Ending::NotSent(failure) | Ending::MaybeSent(failure) => return Err(failure),
    };
    let Cleared { tool, request, .. } = cleared;
    let mask = |text: &str| trace.mask(request, text);
    heavy::if_large(answer.body.len(), || response::shape(&tool.response, &answer, request.vapi_id(), &mask, warnings))
}
