use serde_json::json;
use sidecall_core::outcome::Outcome;
use sidecall_core::tool::{Inherited, compile};

use super::*;

const TENANT: TenantKey = TenantKey::DEFAULT;

fn result(outcome: Outcome, attempts: u32, duration_ms: f64) -> DispatchResult {
    DispatchResult { outcome, attempts, duration_ms, ..DispatchResult::pending(Id(1), "c".into(), "book".into(), None) }
}

fn tools() -> ToolSet {
    let file = json!({"type": "function", "function": {"name": "book"}, "endpoint": {"url": "https://example.com"}});
    compile(&file, &|_| None, &Inherited::default()).unwrap()
}

async fn totals(statistics: &Statistics, period: Period) -> Counts {
    let mut sum = Counts::default();
    statistics.history(TENANT, period).await.unwrap().tools.values().flatten().for_each(|counts| sum.add(counts));
    sum
}

#[test]
fn percentiles_are_within_five_percent_at_every_scale() {
    for unit_ms in [0.01, 1.0, 37.0, 6600.0] {
        let mut counts = Counts::default();
        (1..=100).for_each(|step| counts.count(Outcome::Ok, Some(f64::from(step) * unit_ms)));
        for percent in [1, 50, 95, 99, 100] {
            let error = counts.percentile(percent).unwrap() / (percent as f64 * unit_ms) - 1.0;
            assert!(error.abs() < 0.05, "p{percent} in units of {unit_ms} ms is off by {error}");
        }
    }
    assert_eq!(Counts::default().percentile(50), None);
}

#[test]
fn quiet_tools_are_folded_together_and_nothing_is_lost() {
    let mut tools = ByTool::default();
    for (tool, times) in [("a", 1), ("b", 5), (OTHER, 9), ("c", 3), ("d", 2)] {
        (0..times).for_each(|_| tools.edit(tool, |counts| counts.count(Outcome::Ok, None)));
    }
    let kept: Vec<_> = tools.busiest(2).into_iter().map(|(tool, counts)| (tool, counts.total())).collect();
    assert_eq!(kept, [("b".to_owned(), 5), ("c".to_owned(), 3), (OTHER.to_owned(), 12)]);
}

#[tokio::test]
async fn nodes_add_up_and_repeated_flushes_count_nothing_twice() {
    let store = Arc::new(Store::in_memory().await.unwrap());
    let nodes = [Statistics::new(store.clone()), Statistics::new(store)];
    for node in [0, 1, 0].map(|index| &nodes[index]) {
        node.count(TENANT, &tools(), &result(Outcome::Ok, 1, 40.0));
        node.count(TENANT, &tools(), &result(Outcome::Failed, 0, 0.02));
        node.count(TenantKey(7), &tools(), &result(Outcome::Unknown, 1, 40.0));
        node.flush(None).await.unwrap();
        node.flush(None).await.unwrap();
    }
    for period in Period::ALL {
        let sum = totals(&nodes[1], period).await;
        assert_eq!((sum.ok, sum.failed, sum.unknown), (3, 3, 0));
        assert!(sum.percentile(1).unwrap() > 30.0, "a refusal has no latency");
    }
}

#[tokio::test]
async fn a_purge_keeps_only_slots_that_end_after_its_moment() {
    let store = Arc::new(Store::in_memory().await.unwrap());
    let statistics = Statistics::new(store.clone());
    statistics.count(TENANT, &tools(), &result(Outcome::Ok, 1, 40.0));
    let before = store.now();
    statistics.flush(None).await.unwrap();
    statistics.purge_before(TENANT, before).await.unwrap();
    assert_eq!(totals(&statistics, Period::Month).await.total(), 1);
    statistics.purge_before(TENANT, before + Duration::from_secs(24 * 60 * 60)).await.unwrap();
    assert_eq!(totals(&statistics, Period::Month).await.total(), 0);
}
