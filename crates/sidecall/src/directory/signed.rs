//! Call tokens and console sessions. Neither is stored: each is signed with its tenant's token key, which every node has.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use sidecall_core::id::Id;
use sidecall_core::time::Millis;

use super::index::{Account, Index};
use super::profile::{self, KeyHash};
use super::{Caller, Directory, Grant};
use crate::store::TenantKey;
use crate::tenant::Tenant;

pub(super) const TOKEN_PREFIX: &str = "sct_";
const SESSION_LIFE: Duration = Duration::from_secs(12 * 60 * 60);
const PASS_LIFE: Duration = Duration::from_secs(15 * 60);
const MAC_BYTES: usize = 32;

/// What a signed value says.
struct Claim {
    tenant: TenantKey,
    /// A token's call key, or the end of a session.
    number: i64,
    /// A token's call id, or the id of a session's key; empty for the operator's.
    text: String,
}

/// It is signed along with the claim, so that no kind of value can stand in for another.
enum Purpose<'a> {
    Call,
    /// It holds the key's hash, so a session dies when its key is revoked or the operator's is replaced.
    Session(&'a KeyHash),
    /// It holds the hash of the operator's key.
    Pass(&'a KeyHash),
}

impl Claim {
    fn parse(value: &str) -> Option<(Self, [u8; MAC_BYTES])> {
        let bytes = URL_SAFE_NO_PAD.decode(value).ok()?;
        let (signature, rest) = bytes.split_first_chunk()?;
        let (tenant, rest) = rest.split_first_chunk()?;
        let (number, text) = rest.split_first_chunk()?;
        let (tenant, number) = (TenantKey(i64::from_be_bytes(*tenant)), i64::from_be_bytes(*number));
        Some((Self { tenant, number, text: String::from_utf8(text.to_vec()).ok()? }, *signature))
    }

    fn signed(&self, account: &Account, purpose: Purpose) -> String {
        let signature = self.mac(account, purpose).finalize().into_bytes();
        URL_SAFE_NO_PAD.encode([&signature[..], &self.bytes()].concat())
    }

    fn mac(&self, account: &Account, purpose: Purpose) -> Hmac<Sha256> {
        let mac = Hmac::<Sha256>::new_from_slice(&account.contents.profile.token_key).expect("HMAC takes any key");
        match purpose {
            Purpose::Call => mac.chain_update("call"),
            Purpose::Session(key) => mac.chain_update("session").chain_update(key),
            Purpose::Pass(key) => mac.chain_update("pass").chain_update(key),
        }
        .chain_update(self.bytes())
    }

    fn bytes(&self) -> Vec<u8> {
        [&self.tenant.0.to_be_bytes(), &self.number.to_be_bytes(), self.text.as_bytes()].concat()
    }
}

impl Index {
    pub(super) fn with_token(&self, token: &str) -> Option<(&Arc<Account>, Grant)> {
        let (claim, signature) = Claim::parse(token)?;
        let account = self.account(claim.tenant)?;
        claim.mac(account, Purpose::Call).verify_slice(&signature).ok()?;
        Some((account, Grant::Call { call_id: claim.text, key: Id(claim.number) }))
    }
}

impl Directory {
    /// A later call with the same id has another `key`, and so another token. A deleted tenant's token opens nothing.
    pub(crate) fn call_token(&self, tenant: &Tenant, call_id: &str, key: Id) -> String {
        let claim = Claim { tenant: tenant.key, number: key.0, text: call_id.to_owned() };
        let signed = self.index.load().account(tenant.key).map(|account| claim.signed(account, Purpose::Call));
        [TOKEN_PREFIX, &signed.unwrap_or_default()].concat()
    }

    /// A value for a cookie that stands for this key for twelve hours, on every node. A call token gets none.
    pub(crate) fn session_for(&self, key: &str) -> Option<String> {
        let (account, hash) = (self.account(&self.authenticate(key)?.tenant).ok()?, profile::hash(key));
        let text = match self.is_operators(key) {
            true => String::new(),
            false => account.contents.profile.keys.iter().find(|(_, each)| each.hash == hash)?.0.clone(),
        };
        let claim = Claim { tenant: account.tenant.key, number: (self.store.now() + SESSION_LIFE).0, text };
        Some(claim.signed(&account, Purpose::Session(&hash)))
    }

    /// A value for a link, which for a few minutes can be traded for a session of the operator's.
    pub(crate) fn operator_pass(&self) -> String {
        let claim = Claim { tenant: TenantKey::DEFAULT, number: (self.store.now() + PASS_LIFE).0, text: String::new() };
        let (index, hash) = (self.index.load(), profile::hash(&self.setup.operator_key));
        index.account(claim.tenant).map(|account| claim.signed(account, Purpose::Pass(&hash))).unwrap_or_default()
    }

    pub(crate) fn session_for_pass(&self, pass: &str) -> Option<String> {
        let (claim, signature) = Claim::parse(pass).filter(|(claim, _)| Millis(claim.number) > self.store.now())?;
        let (index, hash) = (self.index.load(), profile::hash(&self.setup.operator_key));
        claim.mac(index.account(TenantKey::DEFAULT)?, Purpose::Pass(&hash)).verify_slice(&signature).ok()?;
        self.session_for(&self.setup.operator_key)
    }

    pub(crate) fn authenticate_session(&self, value: &str) -> Option<Caller> {
        let (claim, signature) = Claim::parse(value).filter(|(claim, _)| Millis(claim.number) > self.store.now())?;
        let account = self.index.load().account(claim.tenant)?.clone();
        let (hash, grant) = match claim.text.as_str() {
            "" if claim.tenant == TenantKey::DEFAULT => (profile::hash(&self.setup.operator_key), Grant::Operator),
            _ if self.is_stale() => return None,
            id => account.contents.profile.keys.get(id).map(|key| (key.hash, Grant::Key(key.scope)))?,
        };
        claim.mac(&account, Purpose::Session(&hash)).verify_slice(&signature).ok()?;
        Some(Caller { tenant: account.tenant.clone(), grant })
    }
}
