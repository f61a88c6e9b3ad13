//! Outcomes and latencies as numbers that can be added up, so that any period on any number of nodes is a sum.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use sidecall_core::outcome::Outcome;

/// Latencies are told apart in steps of 9%, from this many milliseconds up.
const SHORTEST_MS: f64 = 0.01;
const STEPS_PER_DOUBLING: f64 = 8.0;

/// Stands for the names that are no tool, and for the quietest tools of a tenant that has very many.
pub(crate) const OTHER: &str = "";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub(crate) ok: u64,
    pub(crate) failed: u64,
    pub(crate) unknown: u64,
    /// How many latencies fell on each step, in order of step.
    latencies: Vec<(u8, u64)>,
}

impl Counts {
    pub(crate) fn count(&mut self, outcome: Outcome, latency_ms: Option<f64>) {
        match outcome {
            Outcome::Ok => self.ok += 1,
            Outcome::Failed => self.failed += 1,
            Outcome::Unknown | Outcome::Pending => self.unknown += 1,
        }
        if let Some(ms) = latency_ms {
            self.add_latencies(((ms / SHORTEST_MS).log2() * STEPS_PER_DOUBLING).round() as u8, 1);
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.ok += other.ok;
        self.failed += other.failed;
        self.unknown += other.unknown;
        other.latencies.iter().for_each(|&(step, count)| self.add_latencies(step, count));
    }

    fn add_latencies(&mut self, step: u8, count: u64) {
        match self.latencies.binary_search_by_key(&step, |(step, _)| *step) {
            Ok(at) => self.latencies[at].1 += count,
            Err(at) => self.latencies.insert(at, (step, count)),
        }
    }

    pub(crate) fn total(&self) -> u64 {
        self.ok + self.failed + self.unknown
    }

    /// The latency, in milliseconds and to within 5%, that this percentage of dispatches did not exceed.
    pub(crate) fn percentile(&self, percent: u64) -> Option<f64> {
        let rank = (self.latencies.iter().map(|(_, count)| count).sum::<u64>() * percent).div_ceil(100);
        let mut seen = 0;
        let (step, _) = self.latencies.iter().find(|(_, count)| {
            seen += count;
            seen >= rank
        })?;
        Some(SHORTEST_MS * (f64::from(*step) / STEPS_PER_DOUBLING).exp2())
    }
}

#[derive(Debug, Default)]
pub(super) struct ByTool(HashMap<String, Counts>);

impl ByTool {
    /// Twice what a tenant can have at once, so that only renaming tools without end reaches it.
    const MAX_NAMES: usize = 2 * sidecall_core::tool::MAX_TOOLS;

    pub(super) fn edit(&mut self, tool: &str, edit: impl FnOnce(&mut Counts)) {
        if let Some(counts) = self.0.get_mut(tool) {
            return edit(counts);
        }
        let name = if self.0.len() < Self::MAX_NAMES { tool } else { OTHER };
        edit(self.0.entry(name.to_owned()).or_default());
    }

    pub(super) fn add(&mut self, other: &Self) {
        other.0.iter().for_each(|(tool, more)| self.edit(tool, |counts| counts.add(more)));
    }

    /// The `most` busiest tools, and the sum of the rest as [`OTHER`].
    pub(super) fn busiest(&self, most: usize) -> Vec<(String, Counts)> {
        let mut tools: Vec<_> = self.0.iter().collect();
        tools.sort_unstable_by_key(|(tool, counts)| (*tool == OTHER, std::cmp::Reverse(counts.total()), *tool));
        let (mut kept, mut rest) = (Vec::new(), Counts::default());
        for (tool, counts) in tools {
            if tool != OTHER && kept.len() < most {
                kept.push((tool.clone(), counts.clone()));
            } else {
                rest.add(counts);
            }
        }
        kept.extend((rest.total() > 0).then(|| (OTHER.to_owned(), rest)));
        kept
    }
}
