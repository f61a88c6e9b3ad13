//! The one way in which a tenant changes: catch up, edit a copy, compile, store with a version check, publish.
//! A change that is refused at any step has touched nothing.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use sidecall_core::tool::ToolSet;

use super::compiled::Compiled;
use super::contents::Contents;
use super::index::{Account, State, Update};
use super::{Directory, DirectoryError, Result};
use crate::heavy;
use crate::store::{Commit, Standing, StoreError, TenantKey};
use crate::tenant::{DEFAULT_ID, Tenant};

/// How often another node may get there first before a change gives up.
pub(super) const MAX_TRIES: u32 = 40;

/// A tenant being edited.
pub(super) struct Draft {
    pub(super) contents: Contents,
    /// What the contents compiled to before the edit.
    pub(super) before: Arc<ToolSet>,
    /// An edit that has compiled all of the contents itself leaves the outcome here.
    pub(super) compiled: Option<Compiled>,
}

impl Directory {
    /// `edit` runs off the async threads, and again if another node has changed this tenant meanwhile.
    pub(super) async fn change<T>(&self, tenant: &Tenant, edit: impl Fn(&mut Draft) -> Result<T>) -> Result<T> {
        let _turn = self.account(tenant)?.turns.change.clone().lock_owned().await;
        for lost in 0..MAX_TRIES {
            back_off(lost).await;
            let old = self.latest(&tenant.id).await?.filter(|old| old.tenant.key == tenant.key);
            let old = old.ok_or_else(|| DirectoryError::missing("tenant", &tenant.id))?;
            let (answer, contents, compiled) = heavy::always(|| {
                let mut draft =
                    Draft { contents: old.contents.clone(), before: old.compiled.tools.clone(), compiled: None };
                let answer = edit(&mut draft)?;
                draft.contents.check_size()?;
                let compiled = draft.compiled.map_or_else(|| recompiled(&old, &draft.contents), Ok)?;
                Ok::<_, DirectoryError>((answer, draft.contents, compiled))
            })?;
            if self.save(&tenant.id, Some(&old), contents, compiled).await? {
                return Ok(answer);
            }
        }
        Err(DirectoryError::Busy)
    }

    /// The tenant with this id, as the store has it now.
    pub(super) async fn latest(&self, id: &str) -> Result<Option<Arc<Account>>> {
        let Some(row) = self.store.tenant_with_id(id).await? else { return Ok(None) };
        self.catch_up_with(&row).await?;
        Ok(self.index.load().account(row.key).cloned())
    }

    /// Stores and publishes a tenant, which is new if there is no `old`. False if `old` is no longer what is stored.
    pub(super) async fn save(
        &self,
        id: &str,
        old: Option<&Account>,
        contents: Contents,
        compiled: Compiled,
    ) -> Result<bool> {
        let changes = contents.changes_from(old.map(|old| &old.contents));
        if changes.is_empty() {
            return Ok(true);
        }
        // A new tenant's number is the revision that makes it, so none is ever used twice.
        let key_at = |revision| match old {
            Some(old) => old.tenant.key,
            None if id == DEFAULT_ID => TenantKey::DEFAULT,
            None => TenantKey(revision),
        };
        let write = |standing: Standing| {
            let key = key_at(standing.next_revision());
            let sealed = changes.iter().map(|change| change.sealed(&self.setup.master_key, key));
            self.store.of(key).save_tenant(standing, id, heavy::always(|| sealed.collect()))
        };
        let Some(revision) = self.commit(id, old.map(|old| old.revision), write).await? else { return Ok(false) };
        self.publish(Update { key: key_at(revision), revision, state: State::served(id, contents, compiled) });
        Ok(true)
    }

    /// Gives the new revision; none if the tenant with this id is not at the revision `was`, or absent if that is none.
    pub(super) async fn commit(
        &self,
        id: &str,
        was: Option<i64>,
        write: impl Fn(Standing) -> Commit,
    ) -> Result<Option<i64>> {
        let _turn = self.committing.lock().await;
        for lost in 0..MAX_TRIES {
            back_off(lost).await;
            let standing = self.standing().await?;
            if self.store.tenant_with_id(id).await?.map(|row| row.revision) != was {
                return Ok(None);
            }
            if self.store.commit(write(standing)).await? {
                return Ok(Some(standing.next_revision()));
            }
        }
        Err(DirectoryError::Busy)
    }

    /// Fails if this node's master key is not the store's, so that nothing is ever sealed with another.
    pub(super) async fn standing(&self) -> Result<Standing> {
        let standing = self.store.directory_standing().await?;
        let standing = standing.ok_or_else(|| StoreError::Damaged("the directory is missing".into()))?;
        (standing.master_key == self.setup.master_key.id()).then_some(standing).ok_or(DirectoryError::WrongMasterKey)
    }
}

/// A tenant whose stored file is broken can still change its keys and mend its tools one by one, but add no mistake.
pub(super) fn recompiled(old: &Account, contents: &Contents) -> Result<Compiled> {
    let compiled = Compiled::of(&old.tenant.id, contents, Some((&old.contents, &old.compiled)));
    if compiled.mistakes.is_empty() {
        return Ok(compiled);
    }
    let known: HashSet<_> = old.compiled.mistakes.iter().map(|mistake| &mistake.problem).collect();
    let is_newly_broken = |(name, tool): (&Arc<str>, &Arc<_>)| {
        let was_broken = !old.compiled.tools.tools.contains_key(&**name)
            && old.contents.tools.get(name).is_some_and(|was| Arc::ptr_eq(was, tool));
        !was_broken && !compiled.tools.tools.contains_key(&**name)
    };
    if compiled.mistakes.iter().any(|mistake| !known.contains(&mistake.problem))
        || contents.tools.iter().any(is_newly_broken)
    {
        return Err(compiled.mistakes.into());
    }
    Ok(compiled)
}

async fn back_off(lost: u32) {
    if lost > 0 {
        tokio::time::sleep(Duration::from_millis(rand::random_range(0..=2 * u64::from(lost)))).await;
    }
}
