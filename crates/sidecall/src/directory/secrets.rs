//! The values behind a tenant's `${NAME}`, and its signing secret.

use serde::Serialize;
use sidecall_core::secret;
use sidecall_core::time::Millis;
use utoipa::ToSchema;

use super::contents::{Contents, Secrets};
use super::{Directory, DirectoryError, Result};
use crate::heavy;
use crate::tenant::Tenant;

const MAX_SECRETS: usize = 10_000;
const MAX_NAME_CHARS: usize = 128;
const MAX_VALUE_BYTES: usize = 64 * 1024;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct SecretView {
    pub(crate) name: String,
    /// The tools that name it.
    pub(crate) used_by: Vec<String>,
    /// Whether the rest of the tool file names it.
    pub(crate) used_by_settings: bool,
}

/// The state of a tenant's signing secret.
pub(crate) enum Signing {
    None,
    One,
    /// An earlier secret is used too, until this time.
    Overlapping(Millis),
    /// The tool file sets its own.
    InFile,
}

fn signs_from_file(contents: &Contents) -> bool {
    !contents.settings.value()["signing_secret"].is_null()
}

/// By name.
fn views(contents: &Contents) -> Vec<SecretView> {
    let unused = |name: &str| SecretView {
        name: name.to_owned(),
        used_by: Vec::new(),
        used_by_settings: contents.settings.uses.contains_key(name),
    };
    let mut views: Vec<_> = contents.secrets.keys().map(|name| unused(name)).collect();
    for (tool, definition) in &contents.tools {
        for name in definition.uses.keys() {
            if let Ok(at) = views.binary_search_by(|view| view.name.cmp(name)) {
                views[at].used_by.push(tool.to_string());
            }
        }
    }
    views
}

pub(super) fn set(secrets: &mut Secrets, name: &str, value: &str) -> Result<()> {
    if !secret::is_name(name) || name.len() > MAX_NAME_CHARS {
        return Err(DirectoryError::Invalid(format!(
            "a secret's name has 1 to {MAX_NAME_CHARS} letters, digits and `_`"
        )));
    }
    if value.len() > MAX_VALUE_BYTES {
        return Err(DirectoryError::Invalid(format!("the secret {name} is over {} KiB", MAX_VALUE_BYTES >> 10)));
    }
    secrets.insert(name.into(), value.into());
    if secrets.len() > MAX_SECRETS {
        return Err(DirectoryError::OverLimit(format!("a tenant has at most {MAX_SECRETS} secrets; delete some")));
    }
    Ok(())
}

impl Directory {
    /// Their names, and never their values.
    pub(crate) fn secrets(&self, tenant: &Tenant) -> Result<Vec<SecretView>> {
        let account = self.account(tenant)?;
        Ok(if self.is_read_only(tenant) { Vec::new() } else { heavy::always(|| views(&account.contents)) })
    }

    /// Refused if a tool that uses it would no longer compile.
    pub(crate) async fn put_secret(&self, tenant: &Tenant, name: &str, value: String) -> Result<()> {
        self.change_config(tenant, |draft| set(&mut draft.contents.secrets, name, &value)).await
    }

    pub(crate) async fn delete_secret(&self, tenant: &Tenant, name: &str) -> Result<()> {
        self.change_config(tenant, |draft| {
            let contents = &mut draft.contents;
            contents.secrets.remove(name).ok_or_else(|| DirectoryError::missing("secret", name))?;
            let user = match contents.tools.iter().find(|(_, tool)| tool.uses.contains_key(name)) {
                Some((tool, _)) => format!("the tool `{tool}`"),
                None if contents.settings.uses.contains_key(name) => "the top level of the tool file".to_owned(),
                None => return Ok(()),
            };
            Err(DirectoryError::InUse(format!("{user} uses `${{{name}}}`; change that first")))
        })
        .await
    }

    pub(crate) fn signing(&self, tenant: &Tenant) -> Result<Signing> {
        let contents = &self.account(tenant)?.contents;
        Ok(match contents.profile.overlap_ends_at() {
            _ if signs_from_file(contents) => Signing::InFile,
            Some(until) => Signing::Overlapping(until),
            None if contents.profile.signing_secrets().is_empty() => Signing::None,
            None => Signing::One,
        })
    }

    /// Gives the new secret. For the default tenant, the first rotation is what turns signing on.
    pub(crate) async fn rotate_signing_secret(&self, tenant: &Tenant) -> Result<String> {
        self.change_config(tenant, |draft| {
            if signs_from_file(&draft.contents) {
                return Err(DirectoryError::SecretInFile);
            }
            draft.contents.profile_mut().rotate(self.store.now())
        })
        .await
    }

    pub(super) async fn drop_expired_secrets(&self, now: Millis) -> Result<()> {
        let mut outcome = Ok(());
        let index = self.index.load_full();
        for account in index.accounts().filter(|account| account.contents.profile.has_expired_secret(now)) {
            let dropping = self.change(&account.tenant, |draft| {
                draft.contents.profile_mut().drop_expired(now);
                Ok(())
            });
            outcome = outcome.and(dropping.await);
        }
        outcome
    }
}
