//! A tenant's API keys.

use sidecall_core::time::Millis;

use super::profile::Key;
use super::{Directory, DirectoryError, Result, Scope};
use crate::tenant::Tenant;

#[derive(Clone, Debug)]
pub(crate) struct KeyView {
    pub(crate) id: String,
    pub(crate) scope: Scope,
    pub(crate) name: Option<String>,
    pub(crate) created_at: Millis,
}

impl KeyView {
    fn of((id, key): (&String, &Key)) -> Self {
        Self { id: id.clone(), scope: key.scope, name: key.name.clone(), created_at: key.created_at }
    }
}

impl Directory {
    /// Oldest first.
    pub(crate) fn keys(&self, tenant: &Tenant) -> Result<Vec<KeyView>> {
        Ok(self.account(tenant)?.contents.profile.keys.iter().map(KeyView::of).collect())
    }

    /// Also gives the key itself, of which only a hash is kept.
    pub(crate) async fn create_key(
        &self,
        tenant: &Tenant,
        scope: Scope,
        name: Option<String>,
    ) -> Result<(KeyView, String)> {
        self.change(tenant, |draft| {
            let profile = draft.contents.profile_mut();
            let (id, key) = profile.add_key(scope, name.clone(), self.store.now())?;
            Ok((KeyView::of((&id, &profile.keys[&id])), key))
        })
        .await
    }

    pub(crate) async fn revoke_key(&self, tenant: &Tenant, id: &str) -> Result<()> {
        self.change(tenant, |draft| {
            let revoked = draft.contents.profile_mut().keys.shift_remove(id);
            revoked.map(drop).ok_or_else(|| DirectoryError::missing("key", id))
        })
        .await
    }
}
