//! The calls that the embedded store may hold, so that a new call needs no look-up. Being wrong costs one look-up.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use fastbloom::AtomicBloomFilter;
use sidecall_core::fingerprint::Fingerprint;

/// How many calls each filter takes before the next is made. The last one takes all the rest, and gets less exact.
const CALLS: [usize; 4] = [1 << 16, 1 << 18, 1 << 20, 1 << 23];
/// With four hashes, a full filter is wrong about one call in four hundred.
const BITS_FOR_EACH: usize = 16;

#[derive(Default)]
pub(super) struct Seen {
    filters: [OnceLock<AtomicBloomFilter>; CALLS.len()],
    count: AtomicUsize,
}

impl Seen {
    pub(super) fn add(&self, call: Fingerprint) {
        let count = self.count.fetch_add(1, Relaxed);
        let stage = CALLS.iter().position(|calls| count < *calls).unwrap_or(CALLS.len() - 1);
        let empty = || AtomicBloomFilter::with_num_bits(CALLS[stage] * BITS_FOR_EACH).hashes(4);
        self.filters[stage].get_or_init(empty).insert_hash(hash(call));
    }

    pub(super) fn may_hold(&self, call: Fingerprint) -> bool {
        self.filters.iter().filter_map(OnceLock::get).any(|filter| filter.contains_hash(hash(call)))
    }
}

fn hash(call: Fingerprint) -> u64 {
    (call.0 >> 64) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_call_is_forgotten_as_it_grows_and_few_are_imagined() {
        let (seen, call) = (Seen::default(), |number: u32| Fingerprint::of([number.to_be_bytes()]));
        (0..70_000).for_each(|number| seen.add(call(number)));
        assert!((0..70_000).all(|number| seen.may_hold(call(number))));
        assert!((70_000..80_000).filter(|number| seen.may_hold(call(*number))).count() < 100);
    }
}
