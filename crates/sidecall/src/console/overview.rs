//! The first page: what a person must check, then how each tool has been doing.

use std::cmp::Reverse;

use askama::Template;
use serde::Deserialize;
use sidecall_core::outcome::Outcome;
use sidecall_core::time::Millis;

use super::chart::Charts;
use super::dispatches::Table;
use super::page::{Answer, Query, Section};
use super::session::Session;
use super::show::{self, Took};
use crate::statistics::{Counts, History, OTHER, Period};
use crate::store::RecordFilter;

const UNKNOWN_SHOWN: usize = 5;
const TOOLS_SHOWN: usize = 20;

#[derive(Deserialize)]
pub(super) struct Choice {
    #[serde(default)]
    period: Period,
}

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    period: Period,
    has_tools: bool,
    unknown: Table,
    more_unknown: bool,
    open_circuits: Vec<String>,
    all: Activity,
    tools: Vec<Activity>,
}

struct Activity {
    name: String,
    counts: Counts,
    charts: Charts,
}

impl Activity {
    fn of(name: String, starts: &[Millis], slots: &[Counts]) -> Self {
        let mut counts = Counts::default();
        slots.iter().for_each(|slot| counts.add(slot));
        Self { name, counts, charts: Charts::of(starts, slots) }
    }

    /// Each with its label, and the class that marks it if it needs attention.
    fn figures(&self) -> Vec<(&'static str, String, &'static str)> {
        let Counts { ok, failed, unknown, .. } = self.counts;
        let outcomes = [("Dispatches", self.counts.total(), ""), ("Ok", ok, "")];
        let troubles = [("Failed", failed, "failed"), ("Unknown", unknown, "unknown")];
        let counts = outcomes
            .into_iter()
            .chain(troubles)
            .map(|(label, count, class)| (label, show::count(count).to_string(), if count > 0 { class } else { "" }));
        let latencies = [("p50", 50), ("p95", 95), ("p99", 99)].map(|(label, percent)| {
            (label, self.counts.percentile(percent).map_or_else(|| "–".to_owned(), |ms| Took(ms).to_string()), "")
        });
        counts.chain(latencies).collect()
    }
}

pub(super) async fn show(session: Session, Query(Choice { period }): Query<Choice>) -> Answer {
    let History { starts, tools } = session.app.dispatcher.statistics().history(session.tenant.key, period).await?;
    let (outcome, since) = (Some(Outcome::Unknown), starts.first().copied());
    let filter = RecordFilter { outcome, since, limit: UNKNOWN_SHOWN, ..RecordFilter::default() };
    let unknown = session.store().list_records(filter).await?;

    let mut tools: Vec<_> = tools.into_iter().collect();
    tools.sort_by_cached_key(|(name, slots)| {
        (name == OTHER, Reverse(slots.iter().map(Counts::total).sum::<u64>()), name.clone())
    });
    let sum = |tools: &[(String, Vec<Counts>)]| {
        let mut sum = vec![Counts::default(); starts.len()];
        for (_, slots) in tools {
            sum.iter_mut().zip(slots).for_each(|(sum, slot)| sum.add(slot));
        }
        sum
    };
    let all = Activity::of(String::new(), &starts, &sum(&tools));
    if tools.len() > TOOLS_SHOWN {
        let rest = tools.split_off(TOOLS_SHOWN);
        tools.push((OTHER.to_owned(), sum(&rest)));
    }

    let mut open_circuits = session.tenant.circuits.open();
    open_circuits.sort();
    let page = Overview {
        period,
        has_tools: !session.tenant.tools.tools.is_empty(),
        more_unknown: unknown.next_cursor.is_some(),
        unknown: Table::of(unknown.items),
        open_circuits,
        all,
        tools: tools.into_iter().map(|(name, slots)| Activity::of(name, &starts, &slots)).collect(),
    };
    session.page(Section::Overview, "Overview", &page)
}
