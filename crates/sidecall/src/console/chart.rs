//! The overview's charts, as SVG. A slot is one unit wide and a chart 100 high; the page stretches it, and has the text.

use std::fmt::Write;

use askama::Template;
use sidecall_core::time::Millis;

use super::show::{self, Took, When};
use crate::statistics::Counts;

const HEIGHT: f64 = 100.0;
/// So that one failure among thousands of successes can still be seen.
const THINNEST: f64 = 2.0;

#[derive(Template)]
#[template(path = "charts.html")]
pub(super) struct Charts {
    width: usize,
    since: When,
    most: String,
    slowest: Option<Took>,
    /// A class and a path for each outcome, and for each percentile.
    bars: [(&'static str, String); 3],
    lines: [(&'static str, String); 3],
    /// The numbers of each slot that has any, by its position.
    tips: Vec<(usize, String)>,
}

impl Charts {
    pub(super) fn of(starts: &[Millis], slots: &[Counts]) -> Self {
        let most = slots.iter().map(Counts::total).max().unwrap_or(0);
        let slowest = slots.iter().filter_map(|slot| slot.percentile(99)).reduce(f64::max);
        let line = |percent| line(slots.iter().map(|slot| Some(slot.percentile(percent)? / slowest?)));
        let busy = slots.iter().zip(starts).enumerate().filter(|(_, (slot, _))| slot.total() > 0);
        Self {
            width: slots.len(),
            since: When(starts.first().copied().unwrap_or_default()),
            most: show::count(most).to_string(),
            slowest: slowest.map(Took),
            bars: bars(slots, most),
            lines: [("p99", line(99)), ("p95", line(95)), ("p50", line(50))],
            tips: busy.map(|(at, (slot, start))| (at, tip(*start, slot))).collect(),
        }
    }
}

fn bars(slots: &[Counts], most: u64) -> [(&'static str, String); 3] {
    let mut paths = ["unknown", "failed", "ok"].map(|class| (class, String::new()));
    for (at, slot) in slots.iter().enumerate() {
        let mut base = HEIGHT;
        for (count, (_, path)) in [slot.unknown, slot.failed, slot.ok].into_iter().zip(&mut paths) {
            if count > 0 {
                let height = (count as f64 / most as f64 * HEIGHT).max(THINNEST).min(base);
                _ = write!(path, "M{at}.1 {base:.1}v-{height:.1}h.8v{height:.1}z");
                base -= height;
            }
        }
    }
    paths
}

/// A step for each slot, from its share of the height. Where a slot has no value the line has a gap.
fn line(shares: impl Iterator<Item = Option<f64>>) -> String {
    let (mut path, mut joined) = (String::new(), false);
    for (at, share) in shares.enumerate() {
        if let Some(share) = share {
            _ = write!(path, "{}{at}.2 {:.1}h.6", if joined { 'L' } else { 'M' }, HEIGHT * (1.0 - share));
        }
        joined = share.is_some();
    }
    path
}

fn tip(start: Millis, slot: &Counts) -> String {
    let [ok, failed, unknown] = [slot.ok, slot.failed, slot.unknown].map(show::count);
    let mut tip = format!("From {}: {ok} ok, {failed} failed, {unknown} unknown", When(start).utc());
    for percent in [50, 95, 99] {
        tip.extend(slot.percentile(percent).map(|ms| format!(", p{percent} {}", Took(ms))));
    }
    tip
}

#[cfg(test)]
mod tests {
    use sidecall_core::outcome::Outcome;

    use super::*;

    #[test]
    fn a_rare_failure_is_visible_and_the_stack_stays_in_the_chart() {
        let mut busy = Counts::default();
        (0..999).for_each(|_| busy.count(Outcome::Ok, None));
        busy.count(Outcome::Failed, None);
        let [unknown, failed, ok] = bars(&[Counts::default(), busy], 1000).map(|(_, path)| path);
        assert_eq!([unknown, failed, ok], ["", "M1.1 100.0v-2.0h.8v2.0z", "M1.1 98.0v-98.0h.8v98.0z"]);
    }

    #[test]
    fn a_line_breaks_where_nothing_was_sent() {
        let path = line([Some(1.0), Some(0.5), None, Some(0.0)].into_iter());
        assert_eq!(path, "M0.2 0.0h.6L1.2 50.0h.6M3.2 100.0h.6");
    }
}
