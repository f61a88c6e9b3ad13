//! The one pipeline. The HTTP API, MCP, the command line and the console all run tool calls through it:
//! admit, commit, send, shape, commit, answer.
//!
//! Each dispatch has a life of its own, and whoever asked is only its waiter. So a cancel, a timeout or a disconnect
//! answers or loses the waiter, while a write that is already sent runs on and is recorded.

mod admission;
mod capacity;
mod decision;
mod job;
mod lifecycle;
mod recovery;
mod report;
mod running;
mod sending;
mod settling;
mod speech;
mod unsent;
mod upkeep;
mod warmth;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use http::HeaderValue;
use sidecall_core::id::Id;
use sidecall_core::record::{DispatchResult, Record};
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use self::capacity::Capacity;
use self::job::Job;
pub(crate) use self::lifecycle::{CallView, Opening};
use self::running::Running;
pub(crate) use self::speech::{Event, Speaking};
use crate::calls::{CallError, Calls};
use crate::notify::Notifier;
use crate::statistics::Statistics;
use crate::store::{Store, StoreError};
use crate::tenant::Tenant;

/// How long a request that was sent runs on past its deadline, to learn its real outcome.
const RUN_ON: Duration = Duration::from_secs(60);

/// A model's call of a tool.
#[derive(Debug, Default)]
pub(crate) struct ToolCall {
    pub(crate) name: String,
    /// JSON text: an object, or a string that holds one.
    pub(crate) arguments: Option<String>,
    pub(crate) tool_call_id: Option<String>,
    /// The id only lets a cancel find the dispatch: the same id again is no retry.
    pub(crate) never_retried: bool,
    /// A read runs on, and sets its variables, if its waiter leaves.
    pub(crate) read_outlives_waiter: bool,
    /// With none, the dispatch is a call of its own.
    pub(crate) call_id: Option<String>,
    /// It is a call of its own although it has a `call_id`.
    pub(crate) alone: bool,
    /// If given, the call must exist already, and be this very one.
    pub(crate) call_key: Option<Id>,
    pub(crate) turn: Option<u32>,
    pub(crate) traceparent: Option<HeaderValue>,
}

/// Who asked for a dispatch.
#[derive(Debug)]
enum Cause {
    Model,
    CallStart,
    /// A person, who wants this record's request made again. It stands outside the call's rules and variables.
    Resend(Box<Record>),
}

/// The pipeline's own mistake, as opposed to the model's or the endpoint's, which is a result.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("there is no such call")]
    NoSuchCall,
    #[error("there is no such dispatch")]
    NoSuchDispatch,
    #[error("there is no agent `{0}`")]
    NoSuchAgent(String),
    #[error("the call has ended")]
    CallEnded,
    #[error("the call was started with other details")]
    CallDiffers,
    #[error("the dispatch's arguments were erased when its call ended")]
    RecordStripped,
    #[error(transparent)]
    TooManyVariables(#[from] sidecall_core::call::TooManyVariables),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<CallError> for Refusal {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Missing => Self::NoSuchCall,
            CallError::Store(error) => Self::Store(error),
        }
    }
}

pub(crate) type Reply = Result<DispatchResult, Refusal>;

pub(crate) struct Dispatcher {
    store: Arc<Store>,
    calls: Calls,
    notifier: Arc<Notifier>,
    statistics: Statistics,
    capacity: Capacity,
    tasks: TaskTracker,
    /// Something was erased, and the embedded store's log may still hold it. At start that is not known.
    erased: AtomicBool,
}

impl Dispatcher {
    /// Takes over a store. One that has been used before needs [`Self::recover`] next.
    pub(crate) async fn start(store: Store, max_waiting: usize) -> Result<Arc<Self>, StoreError> {
        let store = Arc::new(store);
        let calls = Calls::open(store.clone()).await?;
        let (capacity, tasks) = (Capacity::new(max_waiting), TaskTracker::new());
        let notifier = Arc::new(Notifier::new(store.clone()));
        let statistics = Statistics::new(store.clone());
        Ok(Arc::new(Self { store, calls, notifier, statistics, capacity, tasks, erased: AtomicBool::new(true) }))
    }

    pub(crate) fn store(&self) -> &Arc<Store> {
        &self.store
    }

    pub(crate) fn notifier(&self) -> &Arc<Notifier> {
        &self.notifier
    }

    pub(crate) fn statistics(&self) -> &Statistics {
        &self.statistics
    }

    /// Runs a tool call. Dropping the future cancels it.
    pub(crate) fn dispatch(self: &Arc<Self>, tenant: Arc<Tenant>, call: ToolCall) -> Running {
        self.begin(tenant, call, Cause::Model, None)
    }

    /// Makes a recorded dispatch's request again, with the context that it had, outside the live call.
    pub(crate) async fn resend(self: &Arc<Self>, tenant: Arc<Tenant>, id: Id) -> Reply {
        let (key, record) = self.store.of(tenant.key).record(id).await?.ok_or(Refusal::NoSuchDispatch)?;
        if record.stripped {
            return Err(Refusal::RecordStripped);
        }
        let call = ToolCall {
            name: record.result.name.clone(),
            arguments: record.arguments.clone(),
            call_id: Some(record.result.call_id.clone()),
            call_key: Some(key),
            ..ToolCall::default()
        };
        self.begin(tenant, call, Cause::Resend(Box::new(record)), None).await
    }

    /// Dispatches that have not finished, whether or not anyone still waits for them.
    pub(crate) fn running(&self) -> usize {
        self.tasks.len()
    }

    /// Lets every running dispatch finish, and stores what is queued.
    pub(crate) async fn drain(&self) -> Result<(), StoreError> {
        self.tasks.close();
        self.tasks.wait().await;
        self.statistics.flush(None).await?;
        self.store.flush().await
    }

    fn begin(
        self: &Arc<Self>,
        tenant: Arc<Tenant>,
        call: ToolCall,
        cause: Cause,
        speech: Option<speech::Script>,
    ) -> Running {
        let (waiter, reply) = oneshot::channel();
        Running::new(Box::pin(Job::run(self.clone(), tenant, call, cause, waiter, speech)), reply)
    }
}
