//! The circuit breakers of one tenant's tools, on this node.

use foldhash::HashMap;
use parking_lot::Mutex;
use sidecall_core::circuit::Circuit;
use sidecall_core::id::Id;
use sidecall_core::outcome::{ErrorCode, Failure};
use sidecall_core::time::Millis;
use sidecall_core::tool::ToolSet;

/// Only a tool that is failing has an entry.
#[derive(Default)]
pub(crate) struct Circuits(Mutex<HashMap<String, Circuit>>);

impl Circuits {
    pub(crate) fn admit(&self, tool: &str, now: Millis) -> Result<(), Failure> {
        if self.0.lock().get_mut(tool).is_none_or(|circuit| circuit.lets_through(now)) {
            return Ok(());
        }
        let message = "not sent: the tool's last dispatches all timed out or were unreachable; one is let through every \
                       few seconds until the endpoint answers";
        Err(Failure::new(ErrorCode::CircuitOpen, message))
    }

    pub(crate) fn note_answer(&self, tool: &str) {
        self.0.lock().remove(tool);
    }

    /// `tools` is the current set, so that entries of deleted tools do not pile up.
    pub(crate) fn note_silence(&self, tools: &ToolSet, tool: &str, call: Id, now: Millis) {
        let mut circuits = self.0.lock();
        if circuits.len() > tools.tools.len() {
            circuits.retain(|name, _| tools.tools.contains_key(name));
        }
        circuits.entry(tool.to_owned()).or_default().fail(call, now);
    }

    /// The tools whose circuit is open.
    pub(crate) fn open(&self) -> Vec<String> {
        self.0.lock().iter().filter(|(_, circuit)| circuit.is_open()).map(|(tool, _)| tool.clone()).collect()
    }
}
