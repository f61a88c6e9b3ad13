//! What to say while the caller waits.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use sidecall_core::context::Context;
use sidecall_core::tool::Tool;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::{Cause, Dispatcher, Reply, Running, ToolCall};
use crate::tenant::Tenant;

/// An answer that is on its way already goes before a line with `after: 0`.
const SHORTEST_WAIT: Duration = Duration::from_millis(1);

/// Each of the tool's lines: its time, and its text unless it lacks a variable.
type Lines = Vec<(Instant, Option<String>)>;

/// The dispatch's end of a [`Speaking`]. It writes the lines again if it had to wait for variables.
pub(super) struct Script(watch::Sender<Lines>);

impl Script {
    pub(super) fn write(&self, tool: &Tool, context: &Context, arguments: &Map<String, Value>, arrived: Instant) {
        if !tool.background {
            let lines = tool
                .speech
                .iter()
                .map(|line| (arrived + line.after.max(SHORTEST_WAIT), line.text.speak(context, arguments)));
            self.0.send_replace(lines.collect());
        }
    }
}

pub(crate) enum Event {
    Speech(String),
    Result(Box<Reply>),
}

/// A running dispatch that has things to say. Dropping it cancels the dispatch.
pub(crate) struct Speaking {
    reply: Running,
    lines: watch::Receiver<Lines>,
    spoken: usize,
}

impl Speaking {
    /// The next line whose time comes before the result, or the result. Not to be called again after the result.
    pub(crate) async fn next(&mut self) -> Event {
        loop {
            let line = self.lines.borrow_and_update().get(self.spoken).cloned();
            tokio::select! {
                biased;
                reply = &mut self.reply => return Event::Result(Box::new(reply)),
                Ok(()) = self.lines.changed() => {}
                Some(text) = async { let (at, text) = line?; sleep_until(at).await; Some(text) } => {
                    self.spoken += 1;
                    if let Some(text) = text {
                        return Event::Speech(text);
                    }
                }
            }
        }
    }
}

impl Dispatcher {
    pub(crate) fn dispatch_speaking(self: &Arc<Self>, tenant: Arc<Tenant>, call: ToolCall) -> Speaking {
        let (script, lines) = watch::channel(Lines::new());
        Speaking { reply: self.begin(tenant, call, Cause::Model, Some(Script(script))).detached(), lines, spoken: 0 }
    }
}
