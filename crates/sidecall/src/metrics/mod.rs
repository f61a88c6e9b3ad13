//! `/metrics`: the tenants' meters and the state of the node, gathered when they are asked for.

mod families;

use std::sync::Arc;

use prometheus_client::encoding::text;
use prometheus_client::registry::Registry;

use crate::dispatch::Dispatcher;
use crate::store::Backlog;
use crate::tenant::{Meters, Tenant, ToolMeter};

pub(crate) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A scrape matters most while the store is in trouble, so it does not wait long for it.
const STORE_PATIENCE: std::time::Duration = std::time::Duration::from_secs(2);

/// Whose figures a scrape shows.
pub(crate) enum Audience {
    Tenant(Arc<Tenant>),
    /// Every tenant's, and the node's own.
    Operator(Vec<Arc<Tenant>>),
}

#[derive(Debug)]
struct Scrape {
    tenants: Vec<TenantReading>,
    node: Option<NodeReading>,
}

#[derive(Debug)]
struct TenantReading {
    id: Arc<str>,
    meters: Arc<Meters>,
    tools: Vec<(String, Arc<ToolMeter>)>,
    open_circuits: Vec<String>,
    guard_refusals: u64,
    /// None if the store did not answer.
    outbox: Option<Outbox>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Outbox {
    depth: u64,
    oldest_seconds: u64,
}

#[derive(Debug)]
struct NodeReading {
    running: usize,
    store_queue_depth: usize,
    store_is_up: bool,
}

pub(crate) async fn render(dispatcher: &Dispatcher, audience: Audience) -> String {
    let store = dispatcher.store();
    let node = NodeReading {
        running: dispatcher.running(),
        store_queue_depth: store.queue_depth(),
        store_is_up: store.is_healthy(),
    };
    let backlogs = async {
        match &audience {
            Audience::Tenant(tenant) => store.of(tenant.key).backlogs().await,
            Audience::Operator(_) => store.backlogs().await,
        }
    };
    let backlogs = tokio::time::timeout(STORE_PATIENCE, backlogs).await.ok().and_then(Result::ok);
    let outboxes = backlogs.map(|backlogs| {
        let mut outboxes = foldhash::HashMap::<_, Outbox>::default();
        for Backlog { queue, pending, oldest } in backlogs {
            let outbox = outboxes.entry(queue.tenant).or_default();
            outbox.depth += pending;
            outbox.oldest_seconds = outbox.oldest_seconds.max(store.now().since(oldest).as_secs());
        }
        outboxes
    });
    let (tenants, node) = match audience {
        Audience::Tenant(tenant) => (vec![tenant], None),
        Audience::Operator(tenants) => (tenants, Some(node)),
    };
    let read = move |tenant: Arc<Tenant>| TenantReading {
        id: tenant.id.clone(),
        meters: tenant.meters.clone(),
        tools: tenant.meters.of_tools(&tenant.tools),
        open_circuits: tenant
            .circuits
            .open()
            .into_iter()
            .filter(|name| tenant.tools.tools.contains_key(name))
            .collect(),
        guard_refusals: tenant.client.refusals(),
        outbox: outboxes.as_ref().map(|outboxes| outboxes.get(&tenant.key).copied().unwrap_or_default()),
    };
    // Thousands of tools make megabytes of text, which must not hold up this thread's dispatches.
    let encode = move || {
        let (mut registry, mut page) = (Registry::with_prefix("sidecall"), String::new());
        registry.register_collector(Box::new(Scrape { tenants: tenants.into_iter().map(read).collect(), node }));
        text::encode(&mut page, &registry).expect("writing to a string cannot fail");
        page
    };
    tokio::task::spawn_blocking(encode).await.expect("encoding does not panic")
}
