//! What a tenant has besides its tool file and its secrets, and how keys and signing secrets are made.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sidecall_core::time::Millis;
use sidecall_core::tool::MAX_SIGNING_SECRETS;
use utoipa::ToSchema;

use super::{DirectoryError, Result};
use crate::tenant::Limits;

pub(super) const KEY_PREFIX: &str = "sck_";
const MAX_KEYS: usize = 1_000;
const MAX_NAME_CHARS: usize = 200;
/// How long a signing secret is still used after the next one is made.
const OVERLAP: Duration = Duration::from_secs(72 * 60 * 60);

/// What a key is for. `manage` includes the other two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Scope {
    Dispatch,
    Manage,
    Metrics,
}

impl Scope {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Dispatch => "dispatch",
            Self::Manage => "manage",
            Self::Metrics => "metrics",
        }
    }
}

pub(super) type KeyHash = [u8; 32];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Key {
    pub(super) hash: KeyHash,
    pub(super) scope: Scope,
    pub(super) name: Option<String>,
    pub(super) created_at: Millis,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct SigningSecret {
    value: String,
    /// None for the newest.
    until: Option<Millis>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Profile {
    pub(super) name: String,
    pub(super) allow: Vec<String>,
    pub(super) limits: Limits,
    pub(super) created_at: Millis,
    /// By id.
    pub(super) keys: IndexMap<String, Key>,
    /// Signs the tenant's call tokens and console sessions.
    pub(super) token_key: [u8; 32],
    /// Oldest first.
    signing_secrets: Vec<SigningSecret>,
}

impl Profile {
    pub(super) fn new(limits: Limits, now: Millis) -> Self {
        Self {
            name: String::new(),
            allow: Vec::new(),
            limits,
            created_at: now,
            keys: IndexMap::new(),
            token_key: rand::random(),
            signing_secrets: Vec::new(),
        }
    }

    /// Gives the new key's id, and the key.
    pub(super) fn add_key(&mut self, scope: Scope, name: Option<String>, now: Millis) -> Result<(String, String)> {
        name.as_deref().map(check_name).transpose()?;
        if self.keys.len() >= MAX_KEYS {
            return Err(DirectoryError::OverLimit(format!("a tenant has at most {MAX_KEYS} keys; revoke some")));
        }
        let (id, key) = (hex::encode(rand::random::<[u8; 8]>()), new_key());
        self.keys.insert(id.clone(), Key { hash: hash(&key), scope, name, created_at: now });
        Ok((id, key))
    }

    pub(super) fn signing_secrets(&self) -> Vec<String> {
        self.signing_secrets.iter().map(|secret| secret.value.clone()).collect()
    }

    /// Gives the new signing secret. Each older one keeps the time that it was promised.
    pub(super) fn rotate(&mut self, now: Millis) -> Result<String> {
        self.drop_expired(now);
        if self.signing_secrets.len() >= MAX_SIGNING_SECRETS {
            let advice = format!("{MAX_SIGNING_SECRETS} signing secrets are in use; wait until the oldest has expired");
            return Err(DirectoryError::OverLimit(advice));
        }
        self.signing_secrets.iter_mut().for_each(|old| _ = old.until.get_or_insert(now + OVERLAP));
        let value = format!("whsec_{}", STANDARD.encode(rand::random::<[u8; 32]>()));
        self.signing_secrets.push(SigningSecret { value: value.clone(), until: None });
        Ok(value)
    }

    pub(super) fn overlap_ends_at(&self) -> Option<Millis> {
        self.signing_secrets.iter().filter_map(|secret| secret.until).max()
    }

    pub(super) fn has_expired_secret(&self, now: Millis) -> bool {
        self.signing_secrets.iter().any(|secret| secret.has_expired(now))
    }

    pub(super) fn drop_expired(&mut self, now: Millis) {
        self.signing_secrets.retain(|secret| !secret.has_expired(now));
    }
}

impl SigningSecret {
    fn has_expired(&self, now: Millis) -> bool {
        self.until.is_some_and(|until| until <= now)
    }
}

pub(crate) fn new_key() -> String {
    format!("{KEY_PREFIX}{}", hex::encode(rand::random::<[u8; 24]>()))
}

/// A key is 192 random bits, so a quick hash is as safe as a slow one.
pub(super) fn hash(key: &str) -> KeyHash {
    Sha256::digest(key).into()
}

pub(super) fn check_name(name: &str) -> Result<()> {
    if (1..=MAX_NAME_CHARS).contains(&name.chars().count()) && !name.contains(char::is_control) {
        return Ok(());
    }
    Err(DirectoryError::Invalid(format!("name: it is one line of 1 to {MAX_NAME_CHARS} characters")))
}
