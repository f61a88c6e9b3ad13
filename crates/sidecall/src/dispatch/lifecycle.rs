//! What the pipeline does to a call besides dispatching: start, read, change, cancel, end and erase it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use sidecall_core::call::{Call, Head, Write};
use sidecall_core::context::{CallDetails, Vars};
use sidecall_core::fingerprint::Fingerprint;
use sidecall_core::id::Id;
use sidecall_core::json;
use sidecall_core::record::Record;

use super::{Cause, Dispatcher, Refusal, ToolCall, warmth};
use crate::calls::{CallError, CallHandle, Edit, Owed, Which};
use crate::store::{RecordFilter, RecordRow, Signal, StoreError, TenantKey};
use crate::tenant::Tenant;

/// How long the start of a call waits for its `on_call_start` tools. They run on, and dispatches wait for them.
const CALL_START_WAIT: Duration = Duration::from_secs(2);
/// How often a repeated start looks whether those tools have finished, perhaps on another node.
const CALL_START_POLL: Duration = Duration::from_millis(20);

#[derive(Debug, Default)]
pub(crate) struct Opening {
    pub(crate) call_id: Option<String>,
    pub(crate) details: CallDetails,
    pub(crate) vars: Vars,
}

pub(crate) struct Opened {
    pub(crate) call_id: String,
    /// False if the same request had started it already.
    pub(crate) started: bool,
    pub(crate) call: CallView,
}

pub(crate) struct CallView {
    pub(crate) key: Id,
    pub(crate) head: Head,
}

impl CallView {
    fn of(edit: &mut Edit) -> Self {
        Self { key: edit.key, head: edit.call.head().clone() }
    }
}

/// A repeated start gets what the first one gets: it waits for the same variables, until the same moment.
async fn once_started(handle: &CallHandle<'_>, key: Id, awaited: &[String]) -> Result<CallView, CallError> {
    let settled = |edit: &mut Edit| {
        let waits = edit.now < key.time() + CALL_START_WAIT && edit.call.may_yet_set(awaited, edit.now);
        (!waits).then(|| CallView::of(edit))
    };
    loop {
        if let Some(call) = handle.update(Which::Exactly(key), settled).await? {
            return Ok(call);
        }
        tokio::time::sleep(CALL_START_POLL).await;
    }
}

impl Dispatcher {
    pub(crate) async fn start_call(
        self: &Arc<Self>,
        tenant: &Arc<Tenant>,
        opening: Opening,
    ) -> Result<Opened, Refusal> {
        if tenant.tools.at_call_start(opening.details.agent.as_deref()).next().is_none() {
            return self.open_call(tenant, opening).await;
        }
        // In a task of its own, or a client that left could leave a call whose `on_call_start` tools never run.
        let (dispatcher, tenant) = (self.clone(), tenant.clone());
        let opened = self.tasks.spawn(async move { dispatcher.open_call(&tenant, opening).await });
        opened.await.map_err(|error| StoreError::Down(error.to_string()))?
    }

    async fn open_call(self: &Arc<Self>, tenant: &Arc<Tenant>, opening: Opening) -> Result<Opened, Refusal> {
        let Opening { call_id, details, vars } = opening;
        let agent = details.agent.as_deref();
        if let Some(unknown) = agent.filter(|agent| !tenant.tools.has_agent(agent)) {
            return Err(Refusal::NoSuchAgent(unknown.to_owned()));
        }
        let request = Fingerprint::of([json::canonical(&json!([details, vars]))]);
        let only_defaults = details == CallDetails::default() && vars.is_empty();
        let fresh = |now| {
            let mut call = Call::start(details.clone(), Some(request), tenant.is_forgetful(), now);
            call.merge_vars(&vars).map(|()| call)
        };
        fresh(self.store.now())?;
        let start = |now| fresh(now).expect("the same variables fitted a moment ago");

        let call_id = call_id.unwrap_or_else(|| tenant.new_call_id());
        let handle = self.calls.get(tenant.key, &call_id);
        let open = |edit: &mut Edit| {
            if !edit.call.head().opening.map_or(only_defaults, |first| first == request) {
                return Err(Refusal::CallDiffers);
            }
            if edit.call.has_ended(edit.now) {
                return Err(Refusal::CallEnded);
            }
            warmth::renew(tenant, &handle, edit);
            Ok((edit.started, CallView::of(edit)))
        };
        let (started, mut call) = handle.update(Which::OrStart(&start), open).await??;

        if started && tenant.tools.at_call_start(agent).next().is_some() {
            let run = |name: &str| {
                let (call_id, call_key) = (Some(call_id.clone()), Some(call.key));
                let tool_call = ToolCall { name: name.to_owned(), call_id, call_key, ..ToolCall::default() };
                // A task of its own stays the waiter, so that the dispatch is not cancelled when this wait ends.
                tokio::spawn(self.begin(tenant.clone(), tool_call, Cause::CallStart, None))
            };
            let running: Vec<_> = tenant.tools.at_call_start(agent).map(|tool| run(&tool.name)).collect();
            tokio::time::timeout(CALL_START_WAIT, join_all(running)).await.ok();
            call = handle.update(Which::Exactly(call.key), CallView::of).await?;
        } else if !started {
            let awaited = tenant.tools.at_call_start(agent).flat_map(|tool| &tool.response.vars);
            let awaited: Vec<_> = awaited.map(|(name, _)| name.clone()).collect();
            call = once_started(&handle, call.key, &awaited).await?;
        }
        drop(handle);
        Ok(Opened { call_id, started, call })
    }

    pub(crate) async fn call(&self, tenant: &Tenant, call_id: &str) -> Result<CallView, Refusal> {
        Ok(self.calls.get(tenant.key, call_id).update(Which::Existing, CallView::of).await?)
    }

    /// Whose tools a dispatch to this call would find. With a `key`, the call must exist, and be that very one.
    pub(crate) async fn agent_of(
        &self,
        tenant: &Tenant,
        call_id: &str,
        key: Option<Id>,
    ) -> Result<Option<String>, Refusal> {
        let agent = |edit: &mut Edit| match edit.call.has_ended(edit.now) {
            true => Err(Refusal::CallEnded),
            false => Ok(edit.call.head().details.agent.clone()),
        };
        match self.calls.get(tenant.key, call_id).update(key.map_or(Which::Existing, Which::Exactly), agent).await {
            Err(CallError::Missing) if key.is_none() => Ok(None),
            found => found?,
        }
    }

    /// The call's dispatches that were not reads, with the tool-call ids that each has answered for.
    pub(crate) async fn call_writes(&self, tenant: &Tenant, call_id: &str) -> Result<Vec<Write>, Refusal> {
        Ok(self.calls.get(tenant.key, call_id).update(Which::Existing, |edit| edit.call.writes().to_vec()).await?)
    }

    pub(crate) async fn change_call(
        &self,
        tenant: &Tenant,
        call_id: &str,
        vars: &Vars,
        turn: Option<u32>,
    ) -> Result<CallView, Refusal> {
        let change = |edit: &mut Edit| {
            if edit.call.has_ended(edit.now) {
                return Err(Refusal::CallEnded);
            }
            edit.call.merge_vars(vars)?;
            edit.call.touch(turn, edit.now);
            Ok(CallView::of(edit))
        };
        self.calls.get(tenant.key, call_id).update(Which::Existing, change).await?
    }

    /// Cancels one dispatch, or all that are running. With a `key`, the call must be that very one, and live.
    pub(crate) async fn cancel(
        &self,
        tenant: &Tenant,
        call_id: &str,
        key: Option<Id>,
        tool_call_id: Option<&str>,
    ) -> Result<(), Refusal> {
        let cancel = |edit: &mut Edit| {
            if !edit.call.has_ended(edit.now) {
                edit.call.cancel(tool_call_id, edit.now);
            } else if key.is_some() {
                return Err(Refusal::CallEnded);
            }
            Ok((edit.key, tool_call_id.filter(|id| edit.call.has_early_cancel(id, edit.now))))
        };
        let handle = self.calls.get(tenant.key, call_id);
        let stored = handle.update(key.map_or(Which::Existing, Which::Exactly), cancel).await;
        match (&stored, tool_call_id.map(str::to_owned)) {
            (Err(CallError::Store(_)), Some(tool_call_id)) => handle.owe(Owed::Cancel { tool_call_id }),
            // The call may be about to start, on any node, with the very dispatch that this cancel has overtaken.
            (Err(CallError::Missing), Some(tool_call_id)) if key.is_none() => {
                handle.owe(Owed::Overtook { tool_call_id: tool_call_id.clone() });
                if self.store.is_shared() {
                    self.store.announce(Signal::Overtook { call: handle.fingerprint(), tool_call_id }).await?;
                    self.store.let_others_catch_up().await;
                }
            }
            _ => {}
        }
        let (key, unseen) = stored??;
        // A read leaves no trace in its call. If another node ran it, the cancel must not wait for the id's next use.
        if let Some(id) = unseen.filter(|_| self.store.is_shared())
            && self.was_recorded(tenant, call_id, id).await
        {
            handle.update(Which::Exactly(key), |edit| edit.call.take_early_cancel(id, edit.now)).await?;
        }
        Ok(())
    }

    /// Whether one of the call's latest records is known to have this id.
    async fn was_recorded(&self, tenant: &Tenant, call_id: &str, tool_call_id: &str) -> bool {
        self.store.let_others_catch_up().await;
        let filter = RecordFilter { call_id: Some(call_id.to_owned()), limit: 16, ..RecordFilter::default() };
        let has_id = |record: &Record| record.result.tool_call_id.as_deref() == Some(tool_call_id);
        self.store.of(tenant.key).list_records(filter).await.is_ok_and(|page| page.items.iter().any(has_id))
    }

    pub(crate) async fn end_call(&self, tenant: &Tenant, call_id: &str) -> Result<CallView, Refusal> {
        let handle = self.calls.get(tenant.key, call_id);
        let end = |edit: &mut Edit| {
            edit.call.end(tenant.is_forgetful(), edit.now);
            CallView::of(edit)
        };
        let call = handle.update(Which::Existing, end).await?;
        warmth::release(tenant, handle.fingerprint());
        if call.head.forgetful {
            self.strip_records(tenant.key, call_id).await?;
        }
        Ok(call)
    }

    pub(crate) async fn erase_call(&self, tenant: &Tenant, call_id: &str) -> Result<(), Refusal> {
        let handle = self.calls.get(tenant.key, call_id);
        handle.erase().await?;
        warmth::release(tenant, handle.fingerprint());
        self.erased.store(true, Relaxed);
        Ok(())
    }

    /// Erases the arguments, bodies and variables from a call's records.
    pub(super) async fn strip_records(&self, tenant: TenantKey, call_id: &str) -> Result<(), StoreError> {
        let store = self.store.of(tenant);
        let mut filter = RecordFilter { call_id: Some(call_id.to_owned()), limit: 100, ..RecordFilter::default() };
        loop {
            let page = store.list_records(filter.clone()).await?;
            let stripped = page.items.into_iter().filter(|record| !record.stripped).map(|mut record| {
                record.strip();
                RecordRow::new(&mut record, None)
            });
            self.store.commit(store.rewrite_records(stripped)).await?;
            self.erased.store(true, Relaxed);
            filter.cursor = page.next_cursor;
            if filter.cursor.is_none() {
                return Ok(());
            }
        }
    }
}
