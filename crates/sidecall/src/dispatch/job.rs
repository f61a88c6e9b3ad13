//! One dispatch, from arrival to its last commit. Its stages are in `admission`, `sending` or `unsent`, and
//! `settling`.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use sidecall_core::call::{Arrival, Tick};
use sidecall_core::fingerprint::Fingerprint;
use sidecall_core::id::Id;
use sidecall_core::outcome::{ErrorCode, Failure};
use sidecall_core::record::{DispatchResult, Record, Told};
use sidecall_core::retry::Effect;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::speech::Script;
use super::{Cause, Dispatcher, Reply, ToolCall};
use crate::calls::{CallError, CallHandle, Wake, Which};
use crate::store::TenantStore;
use crate::tenant::Tenant;

/// For a tool call that names no tool that there is, yet waits for an earlier dispatch.
const FALLBACK_TIMEOUT: Duration = Duration::from_secs(20);

/// A refusal costs nearly what a dispatch does, so a client that asks again at once could otherwise fill the node.
const OVER_LIMIT_PAUSE: Duration = Duration::from_millis(50);

/// Other nodes' signals can be lost, so a running dispatch also looks for a cancel this often.
const CANCEL_POLL: Duration = Duration::from_secs(5);

/// What does not change while a dispatch runs.
pub(super) struct Job<'a> {
    pub(super) dispatcher: &'a Dispatcher,
    pub(super) tenant: &'a Tenant,
    pub(super) call: CallHandle<'a>,
    pub(super) call_id: &'a str,
    pub(super) id: Id,
    pub(super) tool_call_id: Option<&'a str>,
    pub(super) never_retried: bool,
    pub(super) turn: Option<u32>,
    /// The dispatch is a call of its own.
    pub(super) alone: bool,
    outlives_waiter: bool,
    pub(super) cause: &'a Cause,
    pub(super) traceparent: Option<&'a HeaderValue>,
    pub(super) arrived: Instant,
    pub(super) timeout: Duration,
}

/// Whoever asked, until they are answered.
pub(super) struct Waiter(Option<oneshot::Sender<Reply>>);

impl Waiter {
    /// False if the answer reached nobody.
    pub(super) fn answer(&mut self, reply: Reply) -> bool {
        self.0.take().is_some_and(|waiter| waiter.send(reply).is_ok())
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.0.is_some()
    }

    async fn gone(&mut self) {
        match &mut self.0 {
            Some(waiter) => waiter.closed().await,
            None => std::future::pending().await,
        }
    }
}

/// Why a waiter is answered before the result is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    Timeout,
    Cancelled,
}

/// What a dispatch needs in order to notice that it was cancelled.
#[derive(Clone, Copy, Debug)]
pub(super) struct Standing {
    pub(super) key: Id,
    pub(super) since: Tick,
    /// The call's `interrupted` count, from before it was last looked at.
    pub(super) interrupts_seen: u64,
}

impl Job<'_> {
    pub(super) fn run(
        dispatcher: Arc<Dispatcher>,
        tenant: Arc<Tenant>,
        mut call: ToolCall,
        cause: Cause,
        waiter: oneshot::Sender<Reply>,
        speech: Option<Script>,
    ) -> impl Future<Output = ()> {
        let (arrived, tracked) = (Instant::now(), dispatcher.tasks.token());
        async move {
            let _tracked = tracked;
            let _running = tenant.meters.enter();
            let alone = call.alone || call.call_id.is_none();
            let call_id = &*call.call_id.get_or_insert_with(|| tenant.new_call_id());
            let (now, tool) = (dispatcher.store.now(), tenant.tools.tools.get(&call.name));
            let job = Job {
                dispatcher: &dispatcher,
                tenant: &tenant,
                call: dispatcher.calls.get(tenant.key, call_id),
                call_id,
                id: dispatcher.store.new_id(now),
                tool_call_id: call.tool_call_id.as_deref(),
                never_retried: call.never_retried,
                turn: call.turn,
                alone,
                outlives_waiter: call.read_outlives_waiter && tool.is_some_and(|tool| tool.effect == Effect::Read),
                cause: &cause,
                traceparent: call.traceparent.as_ref(),
                arrived,
                timeout: tool.map_or(FALLBACK_TIMEOUT, |tool| tool.timeout),
            };
            let room = dispatcher.capacity.admit(tenant.key, call.arguments.as_ref().map_or(0, String::len));
            let permits = room.and_then(|room| Ok((room, tenant.limiter.admit()?))).map_err(Box::new);
            let result = DispatchResult::pending(job.id, call_id.clone(), call.name, call.tool_call_id.clone());
            let (mut record, mut waiter) = (Record::new(result, call.arguments, now), Waiter(Some(waiter)));
            record.told = if matches!(cause, Cause::Model) { Told::Result } else { Told::Nothing };

            let over_limit = permits.as_ref().err().map(Box::as_ref);
            if over_limit.is_some() {
                tokio::time::sleep(OVER_LIMIT_PAUSE.min(job.timeout / 2)).await;
            }
            // These two stages are boxed, so that a dispatch does not hold their room while it waits for its endpoint.
            let Some(cleared) = Box::pin(job.admit(call.call_key, over_limit, speech, &mut record, &mut waiter)).await
            else {
                return;
            };
            let fate = job.send(&cleared, &mut record, &mut waiter).await;
            Box::pin(job.settle(cleared.standing.key, fate, cleared.durability(), &mut record, &mut waiter)).await;
        }
    }

    pub(super) fn store(&self) -> TenantStore<'_> {
        self.dispatcher.store.of(self.tenant.key)
    }

    pub(super) fn arrival(&self, asked: Option<Fingerprint>, since: Option<Tick>) -> Arrival<'_> {
        Arrival { id: self.id, tool_call_id: self.tool_call_id, turn: self.turn, asked, since }
    }

    pub(super) fn elapsed_ms(&self) -> f64 {
        (self.arrived.elapsed().as_micros() / 10) as f64 / 100.0
    }

    pub(super) fn stop_failure(&self, stop: Stop) -> Failure {
        match stop {
            Stop::Timeout => Failure::new(ErrorCode::Timeout, format!("no answer in {} s", self.timeout.as_secs_f64())),
            Stop::Cancelled => Failure::new(ErrorCode::Cancelled, "cancelled, or its call ended, or its client left"),
        }
    }

    /// Resolves when the waiter must be answered, or has left. With no `standing`, cancels do not concern it.
    pub(super) async fn stopped(&self, deadline: Instant, standing: Option<&Standing>, waiter: &mut Waiter) -> Stop {
        tokio::select! {
            biased;
            () = self.cancelled(standing) => Stop::Cancelled,
            () = waiter.gone(), if !self.outlives_waiter => Stop::Cancelled,
            () = tokio::time::sleep_until(deadline) => Stop::Timeout,
        }
    }

    async fn cancelled(&self, standing: Option<&Standing>) {
        let Some(&Standing { key, since, mut interrupts_seen }) = standing else { return std::future::pending().await };
        loop {
            self.woken(self.call.interrupted(), interrupts_seen, CANCEL_POLL).await;
            interrupts_seen = self.call.interrupted().count();
            // A cancel counts even if the store will not take it.
            let mut cancelled = false;
            let look = self
                .call
                .update(Which::Exactly(key), |edit| cancelled = edit.call.is_cancelled(self.tool_call_id, since));
            if matches!(Box::pin(look).await, Err(CallError::Missing)) || cancelled {
                return;
            }
        }
    }

    /// Waits for a wake-up or, on a shared store, for the next poll.
    pub(super) async fn woken(&self, wake: &Wake, seen: u64, poll: Duration) {
        if self.dispatcher.store.is_shared() {
            Box::pin(tokio::time::timeout(poll, wake.after(seen))).await.ok();
        } else {
            wake.after(seen).await;
        }
    }
}
