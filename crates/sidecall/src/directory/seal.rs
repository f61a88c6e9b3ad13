//! Encryption at rest. A ciphertext names its key, and opens only as the entry of the tenant that it was made for.

use std::str::FromStr;

use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use sha2::{Digest, Sha256};

use super::{DirectoryError, Result};
use crate::store::{StoreError, TenantKey};

const NONCE_BYTES: usize = 24;

/// It has no `Debug`, so that it cannot end up in a log.
#[derive(Clone)]
pub(crate) struct MasterKey([u8; 32]);

#[derive(Debug, thiserror::Error)]
#[error("a master key is 64 hexadecimal digits; `openssl rand -hex 32` makes one")]
pub(crate) struct InvalidMasterKey;

impl FromStr for MasterKey {
    type Err = InvalidMasterKey;

    fn from_str(text: &str) -> Result<Self, InvalidMasterKey> {
        let mut key = [0; 32];
        hex::decode_to_slice(text.trim(), &mut key).map(|()| Self(key)).map_err(|_| InvalidMasterKey)
    }
}

impl MasterKey {
    pub(crate) fn random() -> Self {
        Self(rand::random())
    }

    pub(crate) fn to_hex(&self) -> String {
        hex::encode(self.0)
    }

    /// Tells keys apart, and gives nothing away.
    pub(crate) fn id(&self) -> i64 {
        let digest = Sha256::new_with_prefix("sidecall master key id").chain_update(self.0).finalize();
        i64::from_be_bytes(std::array::from_fn(|at| digest[at]))
    }

    /// The key's id, a random nonce, and the ciphertext.
    pub(super) fn seal(&self, tenant: TenantKey, entry: &str, text: &str) -> Vec<u8> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let payload = Payload { msg: text.as_bytes(), aad: &place(tenant, entry) };
        let ciphertext = self.cipher().encrypt(&XNonce::from(nonce), payload).expect("an entry is far below 256 GiB");
        [&self.id().to_be_bytes()[..], &nonce, &ciphertext].concat()
    }

    pub(super) fn open(&self, tenant: TenantKey, entry: &str, sealed: &[u8]) -> Result<String> {
        let damaged = || StoreError::Damaged(format!("the entry {entry:?} does not decrypt"));
        let (id, rest) = sealed.split_first_chunk().ok_or_else(damaged)?;
        if i64::from_be_bytes(*id) != self.id() {
            return Err(DirectoryError::WrongMasterKey);
        }
        let (nonce, msg) = rest.split_first_chunk::<NONCE_BYTES>().ok_or_else(damaged)?;
        let text = self.cipher().decrypt(&XNonce::from(*nonce), Payload { msg, aad: &place(tenant, entry) });
        Ok(text.ok().and_then(|text| String::from_utf8(text).ok()).ok_or_else(damaged)?)
    }

    fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new(&self.0.into())
    }
}

fn place(tenant: TenantKey, entry: &str) -> Vec<u8> {
    [&tenant.0.to_be_bytes(), entry.as_bytes()].concat()
}
