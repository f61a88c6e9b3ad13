//! A tenant as a dispatch sees it: one unchanging snapshot. A change of configuration makes a new one.

mod circuits;
mod limits;
mod meters;

use std::sync::Arc;

use sidecall_core::tool::{RecordLevel, ToolSet};

pub(crate) use self::circuits::Circuits;
pub(crate) use self::limits::{Limiter, Limits};
pub(crate) use self::meters::{Delivery, LATENCY_BOUNDS, Meters, ToolMeter};
use crate::egress::Client;
use crate::store::{Queue, TenantKey};

pub(crate) const DEFAULT_ID: &str = "default";

/// The tenants that a server has now.
pub(crate) trait Tenants: Send + Sync {
    fn get(&self, key: TenantKey) -> Option<Arc<Tenant>>;
    fn all(&self) -> Vec<Arc<Tenant>>;
    /// Whether a queue's receiver or tenant is gone. One that has only failed to load is not.
    fn has_removed(&self, queue: &Queue) -> bool;
}

#[derive(Clone)]
pub(crate) struct Tenant {
    pub(crate) key: TenantKey,
    /// As the API shows it.
    pub(crate) id: Arc<str>,
    pub(crate) tools: Arc<ToolSet>,
    /// These outlive a snapshot, unless the change is to their own settings.
    pub(crate) client: Client,
    pub(crate) limiter: Arc<Limiter>,
    pub(crate) circuits: Arc<Circuits>,
    pub(crate) meters: Arc<Meters>,
}

impl Tenant {
    /// The default tenant of a command that runs with no server, and with no limits.
    pub(crate) fn standalone(tools: ToolSet, client: Client) -> Self {
        Self {
            key: TenantKey::DEFAULT,
            id: DEFAULT_ID.into(),
            tools: Arc::new(tools),
            client,
            limiter: Arc::new(Limiter::new(Limits::default())),
            circuits: Arc::default(),
            meters: Arc::default(),
        }
    }

    /// Whether its calls' arguments, bodies and variables are erased when they end.
    pub(crate) fn is_forgetful(&self) -> bool {
        self.tools.record == RecordLevel::Metadata
    }

    /// A call id of the kind that its endpoints expect.
    pub(crate) fn new_call_id(&self) -> String {
        self.call_id_from(rand::random())
    }

    /// The same, made from random bits that the caller can come by again.
    pub(crate) fn call_id_from(&self, bits: u128) -> String {
        let (least, end) = (10_u64.pow(15), 1 << 53);
        match self.tools.has_audact {
            true => uuid::Builder::from_random_bytes(bits.to_be_bytes()).into_uuid().to_string(),
            false => (least + bits as u64 % (end - least)).to_string(),
        }
    }
}
