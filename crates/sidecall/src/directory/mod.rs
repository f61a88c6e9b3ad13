//! The server's tenants, what each has configured, and whose key is whose.
//!
//! Requests read an `index` in memory, and never the store. A `change` edits one tenant's `contents`, compiles them,
//! stores what differs under the master key's `seal`, and publishes a new index. `refresh` follows the other nodes.

mod access;
mod change;
mod compiled;
mod config;
mod contents;
mod difference;
mod error;
mod index;
mod keys;
mod profile;
mod refresh;
mod rekey;
mod seal;
mod secrets;
mod signed;
mod tenants;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use sidecall_core::address::Allow;

use self::access::TokenRates;
pub(crate) use self::access::{Caller, Grant};
pub(crate) use self::difference::Difference;
pub(crate) use self::error::DirectoryError;
use self::index::Index;
pub(crate) use self::keys::KeyView;
pub(crate) use self::profile::{Scope, new_key};
use self::refresh::Freshness;
pub(crate) use self::rekey::rekey;
pub(crate) use self::seal::MasterKey;
pub(crate) use self::secrets::{SecretView, Signing};
pub(crate) use self::tenants::{Credentials, TenantSettings, TenantView};
use crate::egress::Egress;
use crate::store::{Queue, Store, TenantKey};
use crate::tenant::{Tenant, Tenants};

type Result<T, E = DirectoryError> = std::result::Result<T, E>;

/// What a node is given at start.
pub(crate) struct Setup {
    pub(crate) operator_key: String,
    pub(crate) master_key: MasterKey,
    pub(crate) egress: Egress,
    /// What the default tenant may reach besides public addresses.
    pub(crate) allow: Allow,
}

pub(crate) struct Directory {
    store: Arc<Store>,
    setup: Setup,
    index: ArcSwap<Index>,
    /// Held while the next index is made from the last.
    publishing: Mutex<()>,
    /// This node's changes take turns at the directory's revision, so that only other nodes' can get in their way.
    committing: tokio::sync::Mutex<()>,
    freshness: Freshness,
    token_rates: TokenRates,
}

impl Directory {
    /// Loads every tenant. A new store gets its default tenant, and is tied to the master key from then on.
    pub(crate) async fn open(store: Arc<Store>, setup: Setup) -> Result<Self> {
        store.begin_directory(setup.master_key.id()).await?;
        let directory = Self {
            store,
            setup,
            index: ArcSwap::default(),
            publishing: Mutex::default(),
            committing: tokio::sync::Mutex::default(),
            freshness: Freshness::default(),
            token_rates: TokenRates::default(),
        };
        directory.standing().await?;
        directory.begin_default_tenant().await?;
        directory.refresh().await?;
        Ok(directory)
    }
}

impl Tenants for Directory {
    fn get(&self, key: TenantKey) -> Option<Arc<Tenant>> {
        self.index.load().account(key).map(|account| account.tenant.clone())
    }

    fn all(&self) -> Vec<Arc<Tenant>> {
        self.index.load().accounts().map(|account| account.tenant.clone()).collect()
    }

    fn has_removed(&self, queue: &Queue) -> bool {
        self.index.load().has_removed(queue)
    }
}
