//! The tenants as this node holds them. An index never changes: the next one is made from it, and swapped in.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde_json::Value;
use sidecall_core::address::Allow;
use sidecall_core::tool::{self, DEFAULT_TENANT_ID, ToolSet};
use tokio::sync::Mutex;

use super::compiled::Compiled;
use super::contents::Contents;
use super::profile::{KeyHash, Profile, Scope};
use super::{Directory, DirectoryError, Result};
use crate::store::{Queue, TenantKey};
use crate::tenant::{Limiter, Tenant};
use crate::tool_file::Loaded;

/// One tenant at one revision.
pub(super) struct Account {
    pub(super) revision: i64,
    pub(super) contents: Contents,
    pub(super) compiled: Compiled,
    pub(super) tenant: Arc<Tenant>,
    pub(super) turns: Turns,
}

/// A tenant does one of each at a time, however many requests it sends. They outlive a revision.
#[derive(Clone, Default)]
pub(super) struct Turns {
    pub(super) change: Arc<Mutex<()>>,
    pub(super) whole_file: Arc<Mutex<()>>,
}

/// The `--config` file. It stands in for the default tenant's stored one, which stays as it is.
pub(super) struct ConfigFile {
    pub(super) masked: Value,
    tools: Arc<ToolSet>,
}

/// What has become of a tenant at a revision.
pub(super) struct Update {
    pub(super) key: TenantKey,
    pub(super) revision: i64,
    pub(super) state: State,
}

pub(super) enum State {
    Served(Box<Served>),
    /// It exists, but cannot be read.
    Damaged,
    Deleted,
}

pub(super) struct Served {
    id: Arc<str>,
    contents: Contents,
    compiled: Compiled,
}

impl State {
    pub(super) fn served(id: &str, contents: Contents, compiled: Compiled) -> Self {
        Self::Served(Box::new(Served { id: id.into(), contents, compiled }))
    }
}

#[derive(Clone, Default)]
pub(super) struct Index {
    /// Every change up to this revision is in it.
    pub(super) seen: i64,
    accounts: HashMap<TenantKey, Arc<Account>>,
    ids: HashMap<Arc<str>, TenantKey>,
    keys: HashMap<KeyHash, (TenantKey, Scope)>,
    /// The revision at which each went, if that is above `seen`, so that a slow load cannot bring one back.
    withdrawn: HashMap<TenantKey, i64>,
    damaged: HashSet<TenantKey>,
    file: Option<Arc<ConfigFile>>,
}

impl Index {
    pub(super) fn account(&self, key: TenantKey) -> Option<&Arc<Account>> {
        self.accounts.get(&key)
    }

    pub(super) fn accounts(&self) -> impl Iterator<Item = &Arc<Account>> {
        self.accounts.values()
    }

    pub(super) fn with_id(&self, id: &str) -> Option<&Arc<Account>> {
        self.account(if id == DEFAULT_TENANT_ID { TenantKey::DEFAULT } else { *self.ids.get(id)? })
    }

    pub(super) fn with_key(&self, hash: &KeyHash) -> Option<(&Arc<Account>, Scope)> {
        let (tenant, scope) = self.keys.get(hash)?;
        Some((self.account(*tenant)?, *scope))
    }

    /// The node has dealt with this tenant's changes up to this revision.
    pub(super) fn revision(&self, key: TenantKey) -> i64 {
        self.account(key).map(|account| account.revision).or(self.withdrawn.get(&key).copied()).unwrap_or(self.seen)
    }

    /// Whether the receiver or its tenant is gone, and is not just missing because it could not be loaded.
    pub(super) fn has_removed(&self, Queue { tenant, receiver }: &Queue) -> bool {
        let Some(account) = self.account(*tenant) else { return !self.damaged.contains(tenant) };
        let has_settings = account.compiled.has_settings || self.file_of(*tenant).is_some();
        has_settings && account.tenant.tools.notifications.iter().all(|each| each.key != *receiver)
    }

    pub(super) fn file_of(&self, key: TenantKey) -> Option<&Arc<ConfigFile>> {
        self.file.as_ref().filter(|_| key == TenantKey::DEFAULT)
    }

    fn remove(&mut self, key: TenantKey) -> Option<Arc<Account>> {
        let old = self.accounts.remove(&key)?;
        // A new tenant may have taken its id already.
        if self.ids.get(&old.tenant.id) == Some(&key) {
            self.ids.remove(&old.tenant.id);
        }
        old.contents.profile.keys.values().for_each(|key| _ = self.keys.remove(&key.hash));
        Some(old)
    }

    fn insert(&mut self, account: Account) {
        let Tenant { key, id, .. } = &*account.tenant;
        // Of two tenants with one id, the one with the lower number has been deleted.
        let holder = self.ids.entry(id.clone()).or_insert(*key);
        holder.0 = holder.0.max(key.0);
        self.keys.extend(account.contents.profile.keys.values().map(|each| (each.hash, (*key, each.scope))));
        self.accounts.insert(*key, Arc::new(account));
    }
}

impl Directory {
    /// The tenant as it is now, which may be newer than the snapshot that a request was given.
    pub(super) fn account(&self, tenant: &Tenant) -> Result<Arc<Account>> {
        self.index.load().account(tenant.key).cloned().ok_or_else(|| DirectoryError::missing("tenant", &tenant.id))
    }

    /// Puts a revision of a tenant into effect, unless a later one is.
    pub(super) fn publish(&self, update: Update) {
        self.publish_all([update], 0);
    }

    /// The same for many, at the cost of one. With them, every change up to `seen` has been published.
    pub(super) fn publish_all(&self, updates: impl IntoIterator<Item = Update>, seen: i64) {
        self.swap_index(|index| {
            updates.into_iter().for_each(|update| self.apply(index, update));
            index.seen = index.seen.max(seen);
            index.withdrawn.retain(|_, revision| *revision > index.seen);
            index.withdrawn.shrink_to_fit();
        });
    }

    fn apply(&self, index: &mut Index, Update { key, revision, state }: Update) {
        if revision <= index.revision(key) {
            return;
        }
        index.damaged.remove(&key);
        match state {
            State::Served(served) => return self.replace(index, key, revision, *served),
            State::Damaged => _ = index.damaged.insert(key),
            State::Deleted => {}
        }
        index.remove(key);
        index.withdrawn.insert(key, revision);
    }

    /// Gives the default tenant the tools of its `--config` file, and makes it read-only.
    pub(crate) fn set_file(&self, Loaded { file, tools }: Loaded) {
        let file = ConfigFile { masked: tool::normalize(tool::masked(&file)), tools: Arc::new(tools) };
        self.swap_index(|index| {
            index.file = Some(Arc::new(file));
            if let Some(old) = index.account(TenantKey::DEFAULT).cloned() {
                let (id, contents, compiled) = (old.tenant.id.clone(), old.contents.clone(), old.compiled.clone());
                self.replace(index, old.tenant.key, old.revision, Served { id, contents, compiled });
            }
        });
    }

    fn swap_index(&self, edit: impl FnOnce(&mut Index)) {
        let _turn = self.publishing.lock();
        let mut index = Index::clone(&self.index.load());
        edit(&mut index);
        self.index.store(Arc::new(index));
    }

    fn replace(&self, index: &mut Index, key: TenantKey, revision: i64, Served { id, contents, compiled }: Served) {
        let (old, profile) = (index.remove(key), &contents.profile);
        let keeping = |same: &dyn Fn(&Profile) -> bool| {
            old.as_ref().filter(|old| same(&old.contents.profile)).map(|old| &old.tenant)
        };
        let client = keeping(&|old| old.allow == profile.allow).map(|old| old.client.clone());
        let limiter = keeping(&|old| old.limits == profile.limits).map(|old| old.limiter.clone());
        let tenant = Arc::new(Tenant {
            key,
            id,
            tools: index.file_of(key).map_or(&compiled.tools, |file| &file.tools).clone(),
            client: client.unwrap_or_else(|| self.setup.egress.client(self.allow(key, profile))),
            limiter: limiter.unwrap_or_else(|| Arc::new(Limiter::new(profile.limits))),
            circuits: old.as_ref().map(|old| old.tenant.circuits.clone()).unwrap_or_default(),
            meters: old.as_ref().map(|old| old.tenant.meters.clone()).unwrap_or_default(),
        });
        let turns = old.map(|old| old.turns.clone()).unwrap_or_default();
        index.insert(Account { revision, contents, compiled, tenant, turns });
    }

    fn allow(&self, key: TenantKey, profile: &Profile) -> Allow {
        if key == TenantKey::DEFAULT {
            return self.setup.allow.clone();
        }
        Allow::parse(&profile.allow).unwrap_or_else(|problem| {
            tracing::error!(tenant = profile.name, problem, "its `allow` no longer parses, and allows nothing");
            Allow::default()
        })
    }
}
