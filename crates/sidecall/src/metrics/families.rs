//! Each metric's name, meaning and labels. `docs/monitoring.md` lists them too.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeLabelSet, EncodeMetric, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use sidecall_core::outcome::{ErrorCode, Outcome};

use super::{NodeReading, Scrape, TenantReading};
use crate::tenant::{Delivery, LATENCY_BOUNDS, ToolMeter};

type Label<'a> = (&'static str, &'a str);

impl Collector for Scrape {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        self.encode_tools(&mut out)?;
        self.encode_latencies(&mut out)?;
        self.encode_tenants(&mut out)?;
        self.node.as_ref().map_or(Ok(()), |node| node.encode(&mut out))
    }
}

impl Scrape {
    fn tools(&self) -> impl Iterator<Item = ([Label<'_>; 2], &ToolMeter)> {
        self.tenants.iter().flat_map(|tenant| {
            tenant.tools.iter().map(|(name, meter)| ([tenant.label(), ("tool", name.as_str())], &**meter))
        })
    }

    fn encode_tools(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let outcomes = self.tools().flat_map(|([tenant, tool], meter)| {
            let finished =
                Outcome::ALL.iter().zip(&meter.outcomes).filter(|(outcome, _)| **outcome != Outcome::Pending);
            finished.map(move |(outcome, count)| ([tenant, tool, ("outcome", outcome.as_str())], counter(count)))
        });
        family(out, "dispatches", "Dispatches that finished.", MetricType::Counter, outcomes)?;

        let errors = self.tools().flat_map(|([tenant, tool], meter)| {
            let seen = ErrorCode::ALL.iter().zip(&meter.errors).filter(|(_, count)| count.load(Relaxed) > 0);
            seen.map(move |(code, count)| ([tenant, tool, ("code", code.as_str())], counter(count)))
        });
        family(out, "dispatch_errors", "Dispatches that were not ok.", MetricType::Counter, errors)?;

        let retries = self.tools().map(|(labels, meter)| (labels, counter(&meter.retries)));
        family(out, "retries", "Attempts after a dispatch's first.", MetricType::Counter, retries)?;
        let replays = self.tools().map(|(labels, meter)| (labels, counter(&meter.replays)));
        family(out, "replays", "Tool calls answered from an earlier dispatch.", MetricType::Counter, replays)
    }

    fn encode_latencies(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let help = "From a dispatch's arrival until its result is stored.";
        let mut family = out.encode_descriptor("dispatch_duration_seconds", help, None, MetricType::Histogram)?;
        self.tools().try_for_each(|(labels, meter)| {
            let buckets: Vec<_> =
                LATENCY_BOUNDS.into_iter().zip(meter.latencies.iter().map(|count| count.load(Relaxed))).collect();
            let (sum, count) = (meter.total_micros.load(Relaxed) as f64 / 1e6, buckets.iter().map(|each| each.1).sum());
            family.encode_family(&labels)?.encode_histogram::<NoLabelSet>(sum, count, &buckets, None)
        })
    }

    fn encode_tenants(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let tenants = || self.tenants.iter();
        let running = tenants().map(|tenant| ([tenant.label()], ConstGauge::new(tenant.meters.running())));
        family(out, "dispatches_running", "Dispatches that have not finished.", MetricType::Gauge, running)?;

        let open = tenants().flat_map(|tenant| {
            tenant.open_circuits.iter().map(|tool| ([tenant.label(), ("tool", tool.as_str())], ConstGauge::new(1_u64)))
        });
        family(out, "circuit_open", "1 for each tool whose circuit is open.", MetricType::Gauge, open)?;

        let refusals = tenants().map(|tenant| ([tenant.label()], ConstCounter::new(tenant.guard_refusals)));
        family(out, "guard_refusals", "Connections that the address guard refused.", MetricType::Counter, refusals)?;

        let tries = tenants().flat_map(|tenant| {
            Delivery::ALL.map(|(delivery, name)| {
                ([tenant.label(), ("result", name)], ConstCounter::new(tenant.meters.deliveries(delivery)))
            })
        });
        family(out, "notification_attempts", "Tries at delivering a notification.", MetricType::Counter, tries)?;

        let outboxes = || tenants().filter_map(|tenant| Some(([tenant.label()], tenant.outbox?)));
        let depths = outboxes().map(|(labels, outbox)| (labels, ConstGauge::new(outbox.depth)));
        family(out, "outbox_depth", "Notifications that are not delivered yet.", MetricType::Gauge, depths)?;
        let ages = outboxes().map(|(labels, outbox)| (labels, ConstGauge::new(outbox.oldest_seconds)));
        family(out, "outbox_oldest_seconds", "The age of the oldest undelivered notification.", MetricType::Gauge, ages)
    }
}

impl TenantReading {
    fn label(&self) -> Label<'_> {
        ("tenant", &self.id)
    }
}

impl NodeReading {
    fn encode(&self, out: &mut DescriptorEncoder) -> fmt::Result {
        let gauges = [
            ("node_dispatches_running", "Dispatches on this node, of every tenant.", self.running),
            ("store_queue_depth", "Commits that are waiting to be stored.", self.store_queue_depth),
            ("store_up", "1 if the store can be reached, and took the last commit.", self.store_is_up.into()),
        ];
        gauges.into_iter().try_for_each(|(name, help, value)| {
            out.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&value)
        })
    }
}

fn counter(count: &AtomicU64) -> ConstCounter {
    ConstCounter::new(count.load(Relaxed))
}

fn family(
    out: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    kind: MetricType,
    mut series: impl Iterator<Item = (impl EncodeLabelSet, impl EncodeMetric)>,
) -> fmt::Result {
    let mut family = out.encode_descriptor(name, help, None, kind)?;
    series.try_for_each(|(labels, metric)| metric.encode(family.encode_family(&labels)?))
}
