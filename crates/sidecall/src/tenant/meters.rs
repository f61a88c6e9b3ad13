//! A tenant's counters on this node. They belong to the tenant, so they go when it does. Counting takes a few atomic
//! operations; all formatting waits for `/metrics`.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::RwLock;
use sidecall_core::outcome::{ErrorCode, Outcome};
use sidecall_core::record::DispatchResult;
use sidecall_core::tool::ToolSet;

/// The upper bounds of the latency buckets, in seconds.
pub(crate) const LATENCY_BOUNDS: [f64; 14] =
    [0.001, 0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 20.0, 60.0, f64::INFINITY];

/// Stands for every name that the model invented. No tool can be called this.
const NO_SUCH_TOOL: &str = "(unknown)";

#[derive(Debug, Default)]
pub(crate) struct Meters {
    /// Only a tool that has been called has an entry.
    tools: RwLock<HashMap<String, Arc<ToolMeter>>>,
    running: AtomicU64,
    deliveries: [AtomicU64; Delivery::ALL.len()],
}

/// Each array is in the order of the constant that gives its length.
#[derive(Debug, Default)]
pub(crate) struct ToolMeter {
    pub(crate) outcomes: [AtomicU64; Outcome::ALL.len()],
    pub(crate) errors: [AtomicU64; ErrorCode::ALL.len()],
    pub(crate) latencies: [AtomicU64; LATENCY_BOUNDS.len()],
    pub(crate) total_micros: AtomicU64,
    pub(crate) retries: AtomicU64,
    pub(crate) replays: AtomicU64,
}

/// What became of one try at a notification.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Delivery {
    Delivered,
    Failed,
    Blocked,
}

impl Delivery {
    pub(crate) const ALL: [(Self, &str); 3] =
        [(Self::Delivered, "delivered"), (Self::Failed, "failed"), (Self::Blocked, "blocked")];
}

/// Counts as a running dispatch until it is dropped.
pub(crate) struct Running<'a>(&'a AtomicU64);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Meters {
    pub(crate) fn enter(&self) -> Running<'_> {
        self.running.fetch_add(1, Relaxed);
        Running(&self.running)
    }

    pub(crate) fn count_dispatch(&self, tools: &ToolSet, result: &DispatchResult, took: Option<Duration>) {
        self.with_tool(tools, &result.name, |meter| {
            meter.outcomes[result.outcome as usize].fetch_add(1, Relaxed);
            if let Some(code) = result.code() {
                meter.errors[code as usize].fetch_add(1, Relaxed);
            }
            if result.attempts > 1 {
                meter.retries.fetch_add((result.attempts - 1).into(), Relaxed);
            }
            if let Some(took) = took {
                let seconds = took.as_secs_f64();
                meter.latencies[LATENCY_BOUNDS.partition_point(|bound| *bound < seconds)].fetch_add(1, Relaxed);
                meter.total_micros.fetch_add(took.as_micros() as u64, Relaxed);
            }
        });
    }

    pub(crate) fn count_replay(&self, tools: &ToolSet, name: &str) {
        self.with_tool(tools, name, |meter| _ = meter.replays.fetch_add(1, Relaxed));
    }

    pub(crate) fn count_delivery(&self, delivery: Delivery) {
        self.deliveries[delivery as usize].fetch_add(1, Relaxed);
    }

    pub(crate) fn running(&self) -> u64 {
        self.running.load(Relaxed)
    }

    pub(crate) fn deliveries(&self, delivery: Delivery) -> u64 {
        self.deliveries[delivery as usize].load(Relaxed)
    }

    /// The meters of the current `tools`, by name.
    pub(crate) fn of_tools(&self, tools: &ToolSet) -> Vec<(String, Arc<ToolMeter>)> {
        let mut meters: Vec<_> = self.tools.read().iter().map(|(name, meter)| (name.clone(), meter.clone())).collect();
        meters.retain(|(name, _)| is_label(tools, name));
        meters.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        meters
    }

    fn with_tool(&self, tools: &ToolSet, name: &str, count: impl FnOnce(&ToolMeter)) {
        let label = if tools.tools.contains_key(name) { name } else { NO_SUCH_TOOL };
        if let Some(meter) = self.tools.read().get(label) {
            return count(meter);
        }
        let mut meters = self.tools.write();
        if meters.len() > tools.tools.len() {
            meters.retain(|name, _| is_label(tools, name));
        }
        count(meters.entry(label.to_owned()).or_default());
    }
}

fn is_label(tools: &ToolSet, name: &str) -> bool {
    name == NO_SUCH_TOOL || tools.tools.contains_key(name)
}
