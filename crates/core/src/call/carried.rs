//! The variables that a write's envelope carried. Nobody knows which of them its endpoint reads, so a changed one may or
//! may not make the next request another.

use serde::{Deserialize, Serialize};

use super::admit::Wish;
use crate::context::Vars;
use crate::fingerprint::Fingerprint;
use crate::json;

/// A short digest of each name and of its value, in order of the first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Carried(Vec<(u32, u32)>);

impl Carried {
    pub(super) fn of(vars: &Vars, wish: &Wish) -> Self {
        if !wish.carries_all {
            return Self::default();
        }
        let digest = |text: &str| Fingerprint::of([text]).0 as u32;
        let carried = vars.iter().filter(|(name, _)| !wish.sets.contains(name));
        let mut digests = Vec::from_iter(carried.map(|(name, value)| (digest(name), digest(&json::canonical(value)))));
        digests.sort_unstable();
        Self(digests)
    }

    /// Whether some variable has another value there. One that only comes or goes is no contradiction.
    pub(super) fn contradicts(&self, other: &Self) -> bool {
        self.0.iter().any(|(name, value)| {
            other.0.binary_search_by_key(name, |(name, _)| *name).is_ok_and(|at| other.0[at].1 != *value)
        })
    }

    pub(super) fn weight(&self) -> usize {
        size_of_val(self.0.as_slice())
    }
}
