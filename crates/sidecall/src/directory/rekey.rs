//! Changing the master key: every entry is encrypted afresh in one transaction, so a store never needs two keys.

use super::change::MAX_TRIES;
use super::{DirectoryError, MasterKey, Result};
use crate::store::{Entry, Store};

/// Gives the number of entries. If a running node changes anything meanwhile, the work starts over.
pub(crate) async fn rekey(store: &Store, old: &MasterKey, new: &MasterKey) -> Result<usize> {
    for _ in 0..MAX_TRIES {
        let standing = store.directory_standing().await?.filter(|standing| standing.master_key == old.id());
        let standing = standing.ok_or(DirectoryError::WrongMasterKey)?;
        let mut resealed = Vec::new();
        for tenant in store.tenants_changed_since(0).await? {
            let entries = store.of(tenant.key).entries(0).await?.into_iter().flat_map(|(_, entries)| entries);
            for Entry { name, sealed, .. } in entries {
                let sealed = new.seal(tenant.key, &name, &old.open(tenant.key, &name, &sealed.unwrap_or_default())?);
                resealed.push((tenant.key, name, sealed));
            }
        }
        let count = resealed.len();
        if store.commit(standing.reseal(new.id(), resealed)).await? {
            return Ok(count);
        }
    }
    Err(DirectoryError::Busy)
}
