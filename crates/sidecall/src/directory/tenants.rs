//! Making, changing and erasing tenants: the operator's part.

use std::num::NonZeroU32;
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use sidecall_core::address::Allow;
use sidecall_core::time::Millis;
use sidecall_core::tool::DEFAULT_TENANT_ID;
use tokio::time::{Instant, sleep, timeout};
use utoipa::ToSchema;

use super::change::MAX_TRIES;
use super::compiled::Compiled;
use super::contents::Contents;
use super::index::{State, Update};
use super::profile::{self, Profile};
use super::{Directory, DirectoryError, Result, Scope};
use crate::store::{StoreError, TenantKey};
use crate::tenant::{DEFAULT_ID, Limits, Tenant};

const FIRST_LIMITS: Limits = Limits { per_second: NonZeroU32::new(5_000), in_flight: NonZeroU32::new(2_000) };
const HIGHEST_LIMIT: u32 = 1_000_000;
const MAX_ID_CHARS: usize = 128;
const MAX_ALLOW_RULES: usize = 1_000;

/// How long a deletion waits for its erasing. What is left then is erased in the background.
const ERASE_WAIT: Duration = Duration::from_secs(5);
/// By then the longest dispatch has ended, even one that a node out of touch began at its last moment.
const LAST_WRITES_WITHIN: Duration = Duration::from_secs(60 * 60);

#[derive(Clone, Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TenantSettings {
    /// A new tenant needs one. If absent, it stays as it is.
    #[schema(min_length = 1, max_length = 200)]
    pub(crate) name: Option<String>,
    /// Addresses, CIDR ranges and host names that it may reach though they are not public. If absent, it stays as it is.
    #[schema(max_items = 1000)]
    pub(crate) allow: Option<Vec<String>>,
    /// A limit that is absent stays as it is.
    #[serde(default, deserialize_with = "from_map")]
    pub(crate) limits: Option<Limits>,
}

/// serde would also take a list, and give its items to the limits in order.
fn from_map<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Limits>, D::Error> {
    let map = Option::<serde_json::Map<_, _>>::deserialize(deserializer)?;
    map.map(Limits::deserialize).transpose().map_err(serde::de::Error::custom)
}

impl TenantSettings {
    fn apply_to(&self, profile: &mut Profile) -> Result<()> {
        if let Some(name) = &self.name {
            profile.name.clone_from(name);
        }
        profile::check_name(&profile.name)?;
        if let Some(allow) = &self.allow {
            if allow.len() > MAX_ALLOW_RULES {
                return Err(DirectoryError::Invalid(format!("allow: it has at most {MAX_ALLOW_RULES} rules")));
            }
            Allow::parse(allow).map_err(|problem| DirectoryError::Invalid(format!("allow: {problem}")))?;
            profile.allow = allow.clone();
        }
        let (Limits { per_second, in_flight }, old) = (self.limits.unwrap_or_default(), profile.limits);
        if per_second.max(in_flight).is_some_and(|limit| limit.get() > HIGHEST_LIMIT) {
            return Err(DirectoryError::Invalid(format!("limits: each runs from 1 to {HIGHEST_LIMIT}")));
        }
        profile.limits = Limits { per_second: per_second.or(old.per_second), in_flight: in_flight.or(old.in_flight) };
        Ok(())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct TenantView {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) allow: Vec<String>,
    pub(crate) limits: Limits,
    pub(crate) created_at: Millis,
}

impl TenantView {
    fn of(id: &str, profile: &Profile) -> Self {
        let Profile { name, allow, limits, created_at, .. } = profile;
        Self { id: id.to_owned(), name: name.clone(), allow: allow.clone(), limits: *limits, created_at: *created_at }
    }
}

/// Shown once, when the tenant is made.
pub(crate) struct Credentials {
    /// A key with the scope `manage`.
    pub(crate) api_key: String,
    pub(crate) signing_secret: String,
}

impl Directory {
    /// Oldest first, and without the default one.
    pub(crate) fn tenants(&self) -> Vec<TenantView> {
        let index = self.index.load();
        let mut accounts: Vec<_> = index.accounts().filter(|each| each.tenant.key != TenantKey::DEFAULT).collect();
        accounts.sort_unstable_by_key(|account| account.tenant.key.0);
        accounts.into_iter().map(|account| TenantView::of(&account.tenant.id, &account.contents.profile)).collect()
    }

    /// The default tenant has no name, and goes by its id.
    pub(crate) fn tenant_name(&self, tenant: &Tenant) -> String {
        let name = self.account(tenant).map(|account| account.contents.profile.name.clone());
        name.ok().filter(|name| !name.is_empty()).unwrap_or_else(|| tenant.id.to_string())
    }

    /// Changes the tenant with this id, or makes it; with no id, makes one with a new UUID.
    pub(crate) async fn put_tenant(
        &self,
        id: Option<&str>,
        settings: TenantSettings,
    ) -> Result<(TenantView, Option<Credentials>)> {
        let id =
            id.map_or_else(|| uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string(), str::to_owned);
        check_not_default(&id)?;
        check_id(&id)?;
        for _ in 0..MAX_TRIES {
            if let Some(account) = self.latest(&id).await? {
                let changing = self.change(&account.tenant, |draft| {
                    settings.apply_to(draft.contents.profile_mut())?;
                    Ok((TenantView::of(&id, &draft.contents.profile), None))
                });
                return changing.await;
            }
            let now = self.store.now();
            let mut profile = Profile::new(FIRST_LIMITS, now);
            settings.apply_to(&mut profile)?;
            let (api_key, signing_secret) = (profile.add_key(Scope::Manage, None, now)?.1, profile.rotate(now)?);
            let view = TenantView::of(&id, &profile);
            if self.create(&id, profile).await? {
                return Ok((view, Some(Credentials { api_key, signing_secret })));
            }
        }
        Err(DirectoryError::Busy)
    }

    /// It starts with no signing secret: one that nobody was shown would only make endpoints refuse.
    pub(super) async fn begin_default_tenant(&self) -> Result<()> {
        self.create(DEFAULT_ID, Profile::new(Limits::default(), self.store.now())).await.map(drop)
    }

    /// False if there is a tenant with this id.
    async fn create(&self, id: &str, profile: Profile) -> Result<bool> {
        let contents = Contents::new(profile);
        let compiled = Compiled::of(id, &contents, None);
        self.save(id, None, contents, compiled).await
    }

    /// Its keys, tools and secrets go at once, and its calls and records in batches.
    pub(crate) async fn delete_tenant(&self, id: &str) -> Result<()> {
        check_not_default(id)?;
        for _ in 0..MAX_TRIES {
            let row = self.store.tenant_with_id(id).await?.ok_or_else(|| DirectoryError::missing("tenant", id))?;
            let delete =
                |standing| self.store.of(row.key).delete_tenant(standing, self.store.now() + LAST_WRITES_WITHIN);
            if let Some(revision) = self.commit(id, Some(row.revision), delete).await? {
                self.publish(Update { key: row.key, revision, state: State::Deleted });
                timeout(ERASE_WAIT, self.erase(row.key)).await.ok();
                return Ok(());
            }
        }
        Err(DirectoryError::Busy)
    }

    /// Erases what deleted tenants have left, and what their last dispatches have written since.
    pub(super) async fn sweep_deleted(&self) -> Result<()> {
        for (key, is_last_sweep) in self.store.tenants_to_erase().await? {
            self.erase(key).await?;
            if is_last_sweep {
                self.store.commit(self.store.of(key).mark_swept()).await?;
            }
        }
        Ok(())
    }

    async fn erase(&self, key: TenantKey) -> Result<(), StoreError> {
        self.store.flush().await?;
        let mut started = Instant::now();
        while self.store.of(key).purge_before(Millis(i64::MAX)).await? {
            // Leaves the store to other tenants for at least half of the time.
            sleep(started.elapsed()).await;
            started = Instant::now();
        }
        self.store.clear_log().await
    }
}

fn check_not_default(id: &str) -> Result<()> {
    if [DEFAULT_ID, DEFAULT_TENANT_ID].contains(&id) { Err(DirectoryError::DefaultTenant) } else { Ok(()) }
}

/// An id must be fit for a header, a path segment and a metric's label as it is.
fn check_id(id: &str) -> Result<()> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if (1..=MAX_ID_CHARS).contains(&id.len()) && id.bytes().all(is_plain) && !id.starts_with('.') {
        return Ok(());
    }
    let form = format!("a tenant's id has 1 to {MAX_ID_CHARS} letters, digits, `-`, `_` and `.`, and no `.` in front");
    Err(DirectoryError::Invalid(form))
}
