//! Where `--follow` has got to.
//!
//! Ids will not do: they are in the order of starting, and a slow read is stored only when it ends. So each look asks
//! for what changed since a moment before the last change seen, and what was shown from that moment on is remembered.
//! All times are the server's.

use std::collections::BTreeSet;
use std::time::Duration;

use sidecall_core::id::Id;
use sidecall_core::time::Millis;

/// How much later than a newer record an older one may be stored.
const LAG: Duration = Duration::from_secs(5);
/// How far back a look reaches while nothing new comes, as when the store is down and records are queued.
const PATIENCE: Duration = Duration::from_secs(600);

/// A record as it started, or as it ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version {
    pub(super) at: Millis,
    pub(super) id: Id,
    pub(super) is_settled: bool,
}

#[derive(Default)]
pub(super) struct Cursor {
    /// All that changed before this has been dealt with.
    since: Millis,
    /// The versions dealt with from `since` on.
    seen: BTreeSet<Version>,
    /// What `--limit` left out at the start: records below this id that had changed by that time.
    left_out: Option<(Id, Millis)>,
}

impl Cursor {
    /// Continues from the records that were listed at `now`. `has_more` says that older ones were left out.
    pub(super) fn after(listed: &[Version], has_more: bool, now: Millis) -> Self {
        let oldest = listed.iter().map(|version| version.id).min().filter(|_| has_more);
        let left_out = oldest.zip(listed.iter().map(|version| version.at).max());
        let mut cursor = Self { seen: listed.iter().copied().collect(), left_out, ..Self::default() };
        cursor.advance(cursor.next_since(listed.iter().copied(), now));
        cursor
    }

    pub(super) fn since(&self) -> Millis {
        self.since
    }

    /// Where the next look will start, given this one's first page. Later pages cannot tell: they are read later, and
    /// hold nothing that started meanwhile.
    pub(super) fn next_since(&self, first_page: impl Iterator<Item = Version>, now: Millis) -> Millis {
        first_page.map(|version| version.at - LAG).fold(self.since.max(now - PATIENCE), Millis::max)
    }

    /// Whether to show it. It is remembered only if the next look can find it again.
    pub(super) fn is_new(&mut self, version: Version, next_since: Millis) -> bool {
        let was_left_out = self.left_out.is_some_and(|(id, at)| version.id < id && version.at <= at);
        let is_new = !was_left_out && !self.seen.contains(&version);
        if is_new && version.at >= next_since {
            self.seen.insert(version);
        }
        is_new
    }

    pub(super) fn advance(&mut self, since: Millis) {
        self.since = since;
        self.seen = self.seen.split_off(&Version { at: since, ..Version::default() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settled(id: i64, at: i64) -> Version {
        Version { at: Millis(at), id: Id(id), is_settled: true }
    }

    fn look(cursor: &mut Cursor, stored: &[Version], now: i64) -> Vec<Version> {
        let page: Vec<_> = stored.iter().copied().filter(|version| version.at >= cursor.since()).collect();
        let next_since = cursor.next_since(page.iter().copied(), Millis(now));
        let shown = page.into_iter().filter(|version| cursor.is_new(*version, next_since)).collect();
        cursor.advance(next_since);
        shown
    }

    #[test]
    fn records_that_are_stored_late_are_shown_once_and_then_forgotten() {
        // One ends every 100 ms, and is stored up to 4.9 s later.
        let all: Vec<_> = (0..2000).map(|n| (settled(n * 7919 % 2003, n * 100), n * 100 + n * 37 % 50 * 100)).collect();
        let (mut cursor, mut shown) = (Cursor::after(&[], false, Millis(0)), Vec::new());
        for now in (0..210_000).step_by(500) {
            let stored: Vec<_> = all.iter().filter(|(_, stored)| *stored <= now).map(|(version, _)| *version).collect();
            shown.extend(look(&mut cursor, &stored, now));
            assert!(cursor.seen.len() <= 51);
        }
        shown.sort();
        assert_eq!(shown, Vec::from_iter(all.iter().map(|(version, _)| *version)));
    }

    #[test]
    fn a_pending_record_is_shown_again_when_it_settles() {
        let pending = Version { is_settled: false, ..settled(1, 1000) };
        let mut cursor = Cursor::after(&[pending], false, Millis(1000));
        assert_eq!(look(&mut cursor, &[pending], 2000), []);
        assert_eq!(look(&mut cursor, &[settled(1, 1000)], 3000), [settled(1, 1000)]);
    }

    #[test]
    fn what_the_limit_left_out_stays_out_unless_it_changes() {
        let mut cursor = Cursor::after(&[settled(3, 1000)], true, Millis(1000));
        let stored = [settled(1, 9000), settled(2, 900), settled(3, 1000)];
        assert_eq!(look(&mut cursor, &stored, 9000), [settled(1, 9000)]);
    }
}
