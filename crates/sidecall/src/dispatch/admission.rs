//! The first stage: check the tool call, put it to the call's rules, and store the claim to send it.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use sidecall_core::call::{Admission, Call, Head, Tick, Wish};
use sidecall_core::context::{Context, Vars};
use sidecall_core::fingerprint::Fingerprint;
use sidecall_core::id::Id;
use sidecall_core::outcome::{ErrorCode, Failure, Outcome};
use sidecall_core::record::Record;
use sidecall_core::request::{Request, Stamp};
use sidecall_core::retry::Effect;
use sidecall_core::time::Millis;
use sidecall_core::tool::Tool;
use sidecall_core::{arguments, json};
use tokio::time::Instant;

use super::job::{Job, Standing, Stop, Waiter};
use super::speech::Script;
use super::unsent::unavailable;
use super::{Cause, RUN_ON, Refusal};
use crate::calls::{CallError, Durability, Edit, Which};
use crate::patience;
use crate::store::{RecordRow, StoreError};

/// The store gets at least the first of these to answer, however short the tool's timeout, and at most the second.
const STORE_PATIENCE: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(5)];

/// Other nodes' signals can be lost, so a dispatch that waits for another also looks this often.
const WAIT_POLL: Duration = Duration::from_millis(500);

/// How many tools an `unknown_tool` answer names.
const LISTED_TOOLS: usize = 100;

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

/// What one look at the call needs besides the job.
struct Pass<'a> {
    since: Option<Tick>,
    over_limit: Option<&'a Failure>,
    speech: Option<&'a Script>,
}

pub(super) type Decision<'a> = Admission<(&'a Tool, Request)>;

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

    /// Runs under the call's lock.
    fn decide(&self, edit: &mut Edit, pass: &Pass, record: &mut Record) -> Decision<'a> {
        let (now, name) = (edit.now, record.result.name.as_str());
        let given = arguments::parse(record.arguments.as_deref());
        let tool = self.find_tool(edit.call.head(), name);
        let is_read = tool.as_ref().is_ok_and(|tool| tool.effect == Effect::Read);
        let matters = self.tool_call_id.is_some_and(|id| !is_read || edit.call.has_answered(id));
        let asked = given.as_ref().ok().filter(|_| matters).map(|given| match self.never_retried {
            // No other dispatch can have asked for this.
            true => Fingerprint(self.id.0 as u128),
            false => fingerprint(name, given),
        });
        record.result.warnings.clear();
        let checked = tool.and_then(|tool| {
            let arguments = tool.schema.check(given?, &mut record.result.warnings)?;
            Ok((tool, arguments))
        });
        let stamp = Stamp { nonce: rand::random(), now };
        let checked_ok = checked.as_ref().ok();
        let build = |head: &Head| {
            let (tool, arguments) = checked.as_ref().map_err(Failure::clone)?;
            Ok((*tool, tool.request.build(arguments, &self.context(head), stamp)?))
        };
        let gate = || self.gate(name, pass.over_limit, now);

        let mut decision = if let Cause::Resend(earlier) = self.cause {
            let may_have_acted = matches!(earlier.result.outcome, Outcome::Unknown | Outcome::Pending);
            let idempotency_key = if may_have_acted { earlier.idempotency_key } else { stamp.nonce };
            record.resend_of = Some(earlier.result.dispatch_id);
            match build(edit.call.head()).and_then(|request| gate().map(|()| request)) {
                Ok(request) => Admission::Send { since: Tick::default(), request, idempotency_key },
                Err(failure) => Admission::Refused(failure),
            }
        } else {
            let sets: Vec<_> =
                checked_ok.iter().flat_map(|(tool, _)| &tool.response.vars).map(|(name, _)| name.clone()).collect();
            let wish = checked.as_ref().map(|(tool, arguments)| Wish {
                tool: &tool.name,
                effect: tool.effect,
                once: tool.once,
                background: tool.background,
                arguments: if is_read { Fingerprint(0) } else { fingerprint(name, arguments) },
                uses: tool.request.variables(),
                sets: &sets,
                idempotency_key: stamp.nonce,
                over_by: now + longest_run(tool),
            });
            edit.call.admit(
                &self.arrival(asked, pass.since),
                wish.as_ref().map_err(|failure| *failure),
                build,
                gate,
                now,
            )
        };

        let head = edit.call.head();
        record.turn = self.context(head).turn;
        if let Some((tool, arguments)) = checked_ok {
            record.context_vars = self.variables_used(tool, head);
            if let (Some(speech), Admission::Send { .. } | Admission::Wait { .. }) = (pass.speech, &decision) {
                speech.write(tool, &self.context(head), arguments, self.arrived);
            }
        }
        super::warmth::renew(self.tenant, &self.call, edit);
        edit.durability = Durability::MayLag;
        if let Admission::Send { request: (tool, request), idempotency_key, .. } = &mut decision {
            (request.idempotency_key, record.idempotency_key) = (*idempotency_key, *idempotency_key);
            if is_claimed(tool) {
                edit.record = Some(RecordRow::new(record, Some(now + tool.retry.longest(tool.timeout) + RUN_ON)));
                edit.durability = Durability::Fenced;
            }
        }
        decision
    }

    fn find_tool(&self, head: &Head, name: &str) -> Result<&'a Tool, Failure> {
        let (tools, agent) = (&self.tenant.tools, head.details.agent.as_deref());
        let found = match self.cause {
            Cause::Model => tools.find(agent, name),
            Cause::CallStart | Cause::Resend(_) => tools.tools.get(name),
        };
        found.map(Arc::as_ref).ok_or_else(|| {
            let names: Vec<_> = tools.offered(agent).take(LISTED_TOOLS).map(|tool| tool.name.as_str()).collect();
            Failure::new(ErrorCode::UnknownTool, format!("this call's agent has no tool {name:?}"))
                .saying("There is no such tool, so nothing was done. Use one of the tools listed here.")
                .with("tools", names)
        })
    }

    fn context<'b>(&'b self, head: &'b Head) -> Context<'b> {
        let live = head.context(&self.tenant.tools.tenant_id, self.call_id);
        match self.cause {
            Cause::Resend(earlier) => Context { turn: earlier.turn, vars: &earlier.context_vars, ..live },
            Cause::Model | Cause::CallStart => Context { turn: self.turn.unwrap_or(live.turn), ..live },
        }
    }

    /// What a resend would need. A call's variables can be far more than that.
    fn variables_used(&self, tool: &Tool, head: &Head) -> Arc<Vars> {
        let vars = if let Cause::Resend(earlier) = self.cause { &earlier.context_vars } else { head.vars() };
        if vars.is_empty() || tool.request.sends_all_variables() {
            return vars.clone();
        }
        let used = tool.request.variables().iter().filter_map(|name| Some((name.clone(), vars.get(name)?.clone())));
        Arc::new(used.collect())
    }

    fn gate(&self, tool: &str, over_limit: Option<&Failure>, now: Millis) -> Result<(), Failure> {
        over_limit.map_or(Ok(()), |failure| Err(failure.clone()))?;
        if !self.dispatcher.store.is_healthy() {
            return Err(unavailable(&StoreError::Down("it has not recovered yet".into())));
        }
        self.tenant.circuits.admit(tool, now)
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

fn fingerprint(tool: &str, arguments: &Map<String, Value>) -> Fingerprint {
    let mut text = Vec::with_capacity(256);
    json::write_canonical_map(&mut text, arguments);
    Fingerprint::of([tool.as_bytes(), &text])
}

/// Whether it must be on disk before it is sent.
fn is_claimed(tool: &Tool) -> bool {
    tool.effect != Effect::Read || tool.background
}

fn longest_run(tool: &Tool) -> Duration {
    tool.retry.longest(tool.timeout) + if tool.effect == Effect::Read { Duration::ZERO } else { RUN_ON }
}
