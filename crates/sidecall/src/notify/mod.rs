//! Notifications, through a durable outbox.
//!
//! A dispatch only adds rows to the commit of its record. Each receiver that has any gets a `courier`, a task of its
//! own, so that one which is dead or slow delays no other. The `roster` starts and wakes the couriers.

mod courier;
mod event;
mod pace;
mod roster;
mod status;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashSet;
use parking_lot::Mutex;
use sidecall_core::context::Channel;
use sidecall_core::record::Record;
use sidecall_core::tool::Receiver;
use tokio::sync::{Notify, Semaphore};

use self::event::Event;
pub(crate) use self::status::ReceiverStatus;
use crate::store::{Queue, Statement, Store, TenantKey};
use crate::tenant::{Tenant, Tenants};

/// Every receiver may have one request in flight. Further ones come out of two allowances for the whole node, so that
/// receivers which hang cannot use up that of those which answer.
const REQUESTS_TO_PROVEN: usize = 512;
const REQUESTS_TO_DOUBTFUL: usize = 128;
/// Further couriers wait before their lease begins, and not at the store while it runs out.
const CLAIMS_AT_ONCE: usize = 8;

pub(crate) struct Notifier {
    store: Arc<Store>,
    /// The tenants with new notifications.
    rung: Mutex<HashSet<TenantKey>>,
    bell: Notify,
    proven: Semaphore,
    doubtful: Semaphore,
    claiming: Semaphore,
    erased: AtomicBool,
}

impl Notifier {
    pub(crate) fn new(store: Arc<Store>) -> Self {
        Self {
            store,
            rung: Mutex::default(),
            bell: Notify::new(),
            proven: Semaphore::new(REQUESTS_TO_PROVEN),
            doubtful: Semaphore::new(REQUESTS_TO_DOUBTFUL),
            claiming: Semaphore::new(CLAIMS_AT_ONCE),
            erased: AtomicBool::new(false),
        }
    }

    /// What to commit with a dispatch's final record, so that each receiver is told. Twice is the same as once.
    pub(crate) fn enqueue(&self, tenant: &Tenant, channel: Channel, record: &Record) -> Vec<Statement> {
        let receivers = tenant.tools.notifications.iter().map(|receiver| receiver.key.as_str());
        self.store.of(tenant.key).enqueue(record.result.dispatch_id, &Event::new(channel, record), receivers)
    }

    /// Has the tenant's new notifications sent now, and not at the next look at the store.
    pub(crate) fn ring(&self, tenant: &Tenant) {
        if !tenant.tools.notifications.is_empty() && self.rung.lock().insert(tenant.key) {
            self.bell.notify_one();
        }
    }

    /// Whether, since this was last asked, notifications were removed of which no trace may stay in the store's log.
    pub(crate) fn take_erased(&self) -> bool {
        self.erased.swap(false, Relaxed)
    }
}

/// A queue's tenant and receiver, unless either is gone.
fn addressee(tenants: &dyn Tenants, queue: &Queue) -> Option<(Arc<Tenant>, Receiver)> {
    let tenant = tenants.get(queue.tenant)?;
    let receiver = tenant.tools.notifications.iter().find(|receiver| receiver.key == queue.receiver)?.clone();
    Some((tenant, receiver))
}
