//! The first stage: look at the call until the tool call is cleared to be sent, or answered without a request.

use std::pin::{Pin, pin};
use std::time::Duration;

use sidecall_core::call::{Admission, Call};
use sidecall_core::id::Id;
use sidecall_core::outcome::Failure;
use sidecall_core::record::Record;
use sidecall_core::request::Request;
use sidecall_core::tool::Tool;
use tokio::time::Instant;

use super::Refusal;
use super::decision::{Pass, is_claimed};
use super::job::{Job, Standing, Stop, Waiter};
use super::speech::Script;
use crate::calls::{CallError, Durability, Which};
use crate::patience;
use crate::store::StoreError;

/// The store gets at least the first of these to answer, however short the tool's timeout, and at most the second.
const STORE_PATIENCE: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(5)];

/// Other nodes' signals can be lost, so a dispatch that waits for another also looks this often.
const WAIT_POLL: Duration = Duration::from_millis(500);

/// A request that is on record, and may be sent.
pub(super) struct Cleared<'a> {
    pub(super) tool: &'a Tool,
    pub(super) request: Request,
    pub(super) standing: Standing,
}

impl Cleared<'_> {
    /// How its result must be stored. Only that of a read which sets no variable may be written behind.
    pub(super) fn durability(&self) -> Durability {
        match self.tool {
            tool if is_claimed(tool) => Durability::Fenced,
            tool if tool.response.vars.is_empty() => Durability::MayLag,
            _ => Durability::Changes,
        }
    }
}

impl<'a> Job<'a> {
    /// Gives the request to send; otherwise the waiter has been answered.
    pub(super) async fn admit(
        &self,
        call_key: Option<Id>,
        over_limit: Option<&Failure>,
        speech: Option<Script>,
        record: &mut Record,
        waiter: &mut Waiter,
    ) -> Option<Cleared<'a>> {
        let start = |now| Call::start(Default::default(), None, self.tenant.is_forgetful(), now);
        let mut pass = Pass { since: None, over_limit, speech: speech.as_ref() };
        let (mut key, mut awaited, mut news) = (call_key, None, None);
        loop {
            let (changes_seen, interrupts_seen) = (self.call.changed().count(), self.call.interrupted().count());
            let which = key.map_or(Which::OrStart(&start), Which::Exactly);
            let looked = {
                let look = self.call.update(which, |edit| {
                    key = Some(edit.key);
                    let decision = self.decide(edit, &pass, record);
                    news = self.news(&decision);
                    decision
                });
                self.with_patience(pin!(look)).await
            };
            let decision = match looked {
                Ok(decision) => decision,
                Err(CallError::Missing) if pass.since.is_some() => Admission::Interrupted,
                Err(CallError::Missing) => return refuse(waiter, Refusal::NoSuchCall),
                Err(CallError::Store(error)) => {
                    Box::pin(self.give_up_on_store(key, awaited, news, &error, record, waiter)).await;
                    return None;
                }
            };
            let key = key.expect("the call was looked at");
            let stop = match decision {
                Admission::Send { since, request: (tool, request), .. } => {
                    return Some(Cleared { tool, request, standing: Standing { key, since, interrupts_seen } });
                }
                Admission::Wait { since, on } => {
                    (pass.since, awaited) = (Some(since), on);
                    match Box::pin(self.wait(changes_seen, over_limit, waiter)).await {
                        Some(failure) => failure,
                        None => continue,
                    }
                }
                Admission::Interrupted => self.stop_failure(Stop::Cancelled),
                unsent => {
                    Box::pin(self.answer_unsent(key, unsent, record, waiter)).await;
                    return None;
                }
            };
            Box::pin(self.stop_waiting(key, awaited, stop, record, waiter)).await;
            return None;
        }
    }

    pub(super) async fn with_patience<T>(
        &self,
        work: Pin<&mut impl Future<Output = Result<T, CallError>>>,
    ) -> Result<T, CallError> {
        let deadline = || {
            let ([least, most], now) = (STORE_PATIENCE, Instant::now());
            (self.arrived + self.timeout).clamp(now + least, now + most)
        };
        patience::until(deadline, work)
            .await
            .unwrap_or_else(|| Err(StoreError::Down("it did not answer in time".into()).into()))
    }

    /// Waits for the call to change. Gives the reason if the dispatch can wait no longer.
    async fn wait(&self, changes_seen: u64, over_limit: Option<&Failure>, waiter: &mut Waiter) -> Option<Failure> {
        if over_limit.is_some() {
            return over_limit.cloned();
        }
        tokio::select! {
            biased;
            stop = self.stopped(self.arrived + self.timeout, None, waiter) => Some(self.stop_failure(stop)),
            () = self.woken(self.call.changed(), changes_seen, WAIT_POLL) => None,
        }
    }
}

fn refuse<T>(waiter: &mut Waiter, refusal: Refusal) -> Option<T> {
    waiter.answer(Err(refusal));
    None
}
