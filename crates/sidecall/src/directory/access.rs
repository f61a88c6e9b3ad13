//! Whose key is whose. This is on every dispatch's path, so it reads only the index.

use std::num::NonZeroU32;
use std::sync::Arc;

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use sidecall_core::id::Id;
use subtle::ConstantTimeEq;

use super::profile::{self, KEY_PREFIX, Scope};
use super::signed::TOKEN_PREFIX;
use super::{Directory, DirectoryError, Result};
use crate::store::TenantKey;
use crate::tenant::Tenant;

const TOKEN_PER_SECOND: NonZeroU32 = NonZeroU32::new(10).expect("it is not zero");
const TOKEN_BURST: NonZeroU32 = NonZeroU32::new(40).expect("it is not zero");

/// What a key lets its holder do.
#[derive(Clone, Debug)]
pub(crate) enum Grant {
    Operator,
    Key(Scope),
    /// Whoever acts on it must check that the call with this key is live.
    Call {
        call_id: String,
        key: Id,
    },
}

#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) tenant: Arc<Tenant>,
    pub(crate) grant: Grant,
}

/// Holds only the calls whose genuine token was used in the last few seconds.
pub(super) struct TokenRates(DefaultKeyedRateLimiter<Id>);

impl Default for TokenRates {
    fn default() -> Self {
        Self(RateLimiter::keyed(Quota::per_second(TOKEN_PER_SECOND).allow_burst(TOKEN_BURST)))
    }
}

impl TokenRates {
    pub(super) fn forget_idle(&self) {
        self.0.retain_recent();
        self.0.shrink_to_fit();
    }
}

impl Directory {
    /// By what this node knows now.
    pub(crate) fn authenticate(&self, key: &str) -> Option<Caller> {
        let index = self.index.load();
        let (account, grant) = if self.is_operators(key) {
            (index.account(TenantKey::DEFAULT)?, Grant::Operator)
        } else if self.is_stale() {
            return None;
        } else if let Some(token) = key.strip_prefix(TOKEN_PREFIX) {
            index.with_token(token)?
        } else {
            index.with_key(&profile::hash(key)).map(|(account, scope)| (account, Grant::Key(scope)))?
        };
        Some(Caller { tenant: account.tenant.clone(), grant })
    }

    /// For a request: it also finds a key that another node has just made, and holds a call token to its rate.
    pub(crate) async fn admit(&self, key: &str) -> Result<Caller> {
        let caller = match self.authenticate(key) {
            Some(caller) => caller,
            None => Box::pin(self.look_again(key)).await?,
        };
        match &caller.grant {
            Grant::Call { key, .. } if self.token_rates.0.check_key(key).is_err() => Err(DirectoryError::TooFast),
            _ => Ok(caller),
        }
    }

    /// The operator may act as any tenant. Anyone else may name only their own, and learns nothing about others.
    pub(crate) async fn act_as(&self, caller: Caller, id: &str) -> Result<Caller> {
        let find = || self.index.load().with_id(id).map(|account| account.tenant.clone());
        let mut found = find();
        if !matches!(caller.grant, Grant::Operator) {
            return found
                .filter(|named| named.key == caller.tenant.key)
                .map(|_| caller)
                .ok_or(DirectoryError::OtherTenant);
        }
        if found.is_none() {
            Box::pin(self.hear_from_others()).await;
            found = find();
        }
        Ok(Caller { tenant: found.ok_or_else(|| DirectoryError::missing("tenant", id))?, ..caller })
    }

    pub(super) fn is_operators(&self, key: &str) -> bool {
        key.as_bytes().ct_eq(self.setup.operator_key.as_bytes()).into()
    }

    async fn look_again(&self, key: &str) -> Result<Caller> {
        if !key.starts_with(KEY_PREFIX) && !key.starts_with(TOKEN_PREFIX) {
            return Err(DirectoryError::UnknownKey);
        }
        if self.is_stale() {
            return Err(DirectoryError::Stale);
        }
        self.hear_from_others().await;
        self.authenticate(key).ok_or(DirectoryError::UnknownKey)
    }
}
