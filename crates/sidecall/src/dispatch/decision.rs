//! One look at a tool call, under its call's lock: check it, put it to the call's rules, and note the claim to send it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use sidecall_core::arguments;
use sidecall_core::call::{Admission, Call, Head, Tick, Wish};
use sidecall_core::context::{Context, Vars};
use sidecall_core::fingerprint::Fingerprint;
use sidecall_core::outcome::{ErrorCode, Failure, Outcome};
use sidecall_core::record::Record;
use sidecall_core::request::{Request, Stamp};
use sidecall_core::retry::Effect;
use sidecall_core::time::Millis;
use sidecall_core::tool::Tool;

use super::job::Job;
use super::speech::Script;
use super::unsent::unavailable;
use super::{Cause, RUN_ON};
use crate::calls::{Durability, Edit};
use crate::store::{RecordRow, StoreError};

/// How many tools an `unknown_tool` answer names.
const LISTED_TOOLS: usize = 100;

pub(super) type Decision<'a> = Admission<(&'a Tool, Request)>;

/// What a look needs besides the job.
pub(super) struct Pass<'a> {
    pub(super) since: Option<Tick>,
    pub(super) over_limit: Option<&'a Failure>,
    pub(super) speech: Option<&'a Script>,
}

/// A tool, and arguments that its schema has passed.
type Checked<'a> = Result<(&'a Tool, Map<String, Value>), Failure>;

impl<'a> Job<'a> {
    pub(super) fn decide(&self, edit: &mut Edit, pass: &Pass, record: &mut Record) -> Decision<'a> {
        let (now, name) = (edit.now, record.result.name.as_str());
        let (tool, given) = (self.find_tool(edit.call.head(), name), arguments::parse(record.arguments.as_deref()));
        let known = tool.as_ref().ok().copied();
        let asked = given.as_ref().ok().and_then(|given| self.asked(edit.call, known, name, given));
        record.result.warnings.clear();
        let checked = tool.and_then(|tool| Ok((tool, tool.schema.check(given?, &mut record.result.warnings)?)));

        let stamp = Stamp { nonce: rand::random(), now };
        let build = |head: &Head| {
            let (tool, arguments) = checked.as_ref().map_err(Failure::clone)?;
            Ok((*tool, tool.request.build(arguments, &self.context(head), stamp)?))
        };
        let gate = || self.gate(name, pass.over_limit, now);
        let mut decision = match self.cause {
            Cause::Resend(earlier) => {
                resend(earlier, build(edit.call.head()).and_then(|built| gate().map(|()| built)), stamp)
            }
            Cause::Model | Cause::CallStart => {
                let (arrival, sets) = (self.arrival(asked, pass.since), known.map_or(Vec::new(), variables_set));
                let wish = wish(&checked, &sets, stamp);
                edit.call.admit(&arrival, wish.as_ref().map_err(|failure| *failure), build, gate, now)
            }
        };
        self.note(edit.call.head(), &checked, &decision, pass, record);
        super::warmth::renew(self.tenant, &self.call, edit);
        edit.durability = Durability::MayLag;
        match (&mut decision, known) {
            (Admission::Send { request: (tool, request), idempotency_key, .. }, _) => {
                (request.idempotency_key, record.idempotency_key) = (*idempotency_key, *idempotency_key);
                if is_claimed(tool) {
                    edit.record = Some(RecordRow::new(record, Some(now + tool.retry.longest(tool.timeout) + RUN_ON)));
                    edit.durability = Durability::Fenced;
                }
            }
            (Admission::Refused(failure), Some(tool)) if self.counts_as_miss(tool, failure) => {
                edit.call.miss(&tool.name);
                edit.durability = Durability::Changes;
            }
            _ => {}
        }
        decision
    }

    /// What a retry under this tool-call id would have to ask for, if there can be one.
    fn asked(&self, call: &Call, tool: Option<&Tool>, name: &str, given: &Map<String, Value>) -> Option<Fingerprint> {
        let is_read = tool.is_some_and(|tool| tool.effect == Effect::Read);
        self.tool_call_id.filter(|id| !is_read || call.has_answered(id))?;
        // A dispatch's own id is something that no other can have asked for.
        Some(if self.never_retried { Fingerprint(self.id.0 as u128) } else { Fingerprint::of_arguments(name, given) })
    }

    fn counts_as_miss(&self, tool: &Tool, refusal: &Failure) -> bool {
        let was_tried = refusal.code != ErrorCode::Cancelled && !matches!(self.cause, Cause::Resend(_));
        was_tried && !tool.response.vars.is_empty()
    }

    /// Puts the call's context into the record, and into the lines to say.
    fn note(&self, head: &Head, checked: &Checked, decision: &Decision, pass: &Pass, record: &mut Record) {
        let context = self.context(head);
        record.turn = context.turn;
        if let Cause::Resend(earlier) = self.cause {
            record.resend_of = Some(earlier.result.dispatch_id);
        }
        let Ok((tool, arguments)) = checked else { return };
        record.context_vars = self.variables_used(tool, head);
        if let (Some(speech), Admission::Send { .. } | Admission::Wait { .. }) = (pass.speech, decision) {
            speech.write(tool, &context, arguments, self.arrived);
        }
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
}

/// A resend stands outside the call's rules.
fn resend<R>(earlier: &Record, request: Result<R, Failure>, stamp: Stamp) -> Admission<R> {
    let may_have_acted = matches!(earlier.result.outcome, Outcome::Unknown | Outcome::Pending);
    let idempotency_key = if may_have_acted { earlier.idempotency_key } else { stamp.nonce };
    request.map_or_else(Admission::Refused, |request| Admission::Send {
        since: Tick::default(),
        request,
        idempotency_key,
    })
}

fn wish<'b>(checked: &'b Checked, sets: &'b [String], stamp: Stamp) -> Result<Wish<'b>, &'b Failure> {
    checked.as_ref().map(|(tool, arguments)| Wish {
        tool: &tool.name,
        effect: tool.effect,
        once: tool.once,
        background: tool.background,
        arguments: match tool.effect {
            Effect::Read => Fingerprint(0),
            Effect::Write | Effect::Idempotent => Fingerprint::of_arguments(&tool.name, arguments),
        },
        uses: tool.request.variables(),
        carries_all: tool.request.sends_all_variables(),
        sets,
        idempotency_key: stamp.nonce,
        over_by: stamp.now + longest_run(tool),
    })
}

fn variables_set(tool: &Tool) -> Vec<String> {
    tool.response.vars.iter().map(|(name, _)| name.clone()).collect()
}

/// Whether it must be on disk before it is sent.
pub(super) fn is_claimed(tool: &Tool) -> bool {
    tool.effect != Effect::Read || tool.background
}

fn longest_run(tool: &Tool) -> Duration {
    tool.retry.longest(tool.timeout) + if tool.effect == Effect::Read { Duration::ZERO } else { RUN_ON }
}
