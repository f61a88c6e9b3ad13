//! A tenant's tool file: shown masked, and replaced whole or tool by tool.

use std::collections::BTreeMap;

use serde_json::Value;
use sidecall_core::tool::{self, Mistake, ToolSet};
use tokio::sync::OwnedMutexGuard;

use super::change::{Draft, recompiled};
use super::compiled::{Compiled, in_tool};
use super::contents::{Contents, Definition};
use super::{Difference, Directory, DirectoryError, Result, secrets};
use crate::heavy;
use crate::tenant::Tenant;

impl Directory {
    pub(crate) fn is_read_only(&self, tenant: &Tenant) -> bool {
        self.index.load().file_of(tenant.key).is_some()
    }

    /// A file can be 32 MiB, so a tenant has one at a time in memory on its way in or out.
    pub(crate) async fn turn_for_file(&self, tenant: &Tenant) -> Result<OwnedMutexGuard<()>> {
        Ok(self.account(tenant)?.turns.whole_file.clone().lock_owned().await)
    }

    /// Masked, as the map with `tools`.
    pub(crate) fn config(&self, tenant: &Tenant) -> Result<Value> {
        let (file, account) = (self.index.load().file_of(tenant.key).cloned(), self.account(tenant)?);
        Ok(heavy::always(|| file.map_or_else(|| tool::masked(&account.contents.file()), |file| file.masked.clone())))
    }

    /// Masked.
    pub(crate) fn tool(&self, tenant: &Tenant, name: &str) -> Result<Value> {
        let found = match self.index.load().file_of(tenant.key) {
            Some(file) => file.masked["tools"]
                .as_array()
                .into_iter()
                .flatten()
                .find(|each| tool::name_of(each) == Some(name))
                .cloned(),
            None => self.account(tenant)?.contents.tools.get(name).map(|stored| tool::masked(&stored.value())),
        };
        found.ok_or_else(|| DirectoryError::missing("tool", name))
    }

    /// What is wrong with a stored file that no longer compiles.
    pub(crate) fn mistakes(&self, tenant: &Tenant) -> Vec<Mistake> {
        let account = self.account(tenant).ok().filter(|_| !self.is_read_only(tenant));
        account.map(|account| account.compiled.mistakes.clone()).unwrap_or_default()
    }

    /// Replaces the file and sets these secrets, in one step. The tenant's other secrets stay.
    pub(crate) async fn put_config(
        &self,
        tenant: &Tenant,
        file: Value,
        secrets: BTreeMap<String, String>,
        dry_run: bool,
    ) -> Result<Difference> {
        self.change_config(tenant, |draft| set_file(draft, &tenant.id, file.clone(), &secrets, dry_run)).await
    }

    /// As [`Self::put_config`], with the file that `edit` makes of the stored one, so that no change on any node can
    /// come between reading and writing. `edit` gets it masked, with what it compiles to, and may run more than once.
    pub(crate) async fn edit_config(
        &self,
        tenant: &Tenant,
        secrets: BTreeMap<String, String>,
        edit: impl Fn(Value, &ToolSet) -> Result<Value>,
    ) -> Result<()> {
        self.change_config(tenant, |draft| {
            let file = edit(tool::masked(&draft.contents.file()), &draft.before)?;
            set_file(draft, &tenant.id, file, &secrets, false).map(drop)
        })
        .await
    }

    /// True if the tool is new. Mistakes point into the tool.
    pub(crate) async fn put_tool(&self, tenant: &Tenant, name: &str, tool: Value) -> Result<bool> {
        self.put_tool_if(tenant, name, tool, |_| Ok(())).await
    }

    /// As [`Self::put_tool`], unless `check` refuses the tool that it would replace, which it gets masked.
    pub(crate) async fn put_tool_if(
        &self,
        tenant: &Tenant,
        name: &str,
        tool: Value,
        check: impl Fn(Option<Value>) -> Result<()>,
    ) -> Result<bool> {
        let changing = self.change_config(tenant, |draft| {
            check(draft.contents.tools.get(name).map(|stored| tool::masked(&stored.value())))?;
            set_tool(&mut draft.contents, name, &tool)
        });
        changing.await.map_err(|error| self.as_error_of_tool(tenant, name, error))
    }

    /// Finds the mistakes that [`Self::put_tool`] would, and changes nothing.
    pub(crate) fn check_tool(&self, tenant: &Tenant, name: &str, tool: &Value) -> Result<()> {
        let account = self.account(tenant)?;
        let checked = heavy::always(|| {
            let mut contents = account.contents.clone();
            set_tool(&mut contents, name, tool)?;
            contents.check_size()?;
            recompiled(&account, &contents).map(drop)
        });
        checked.map_err(|error| self.as_error_of_tool(tenant, name, error))
    }

    fn as_error_of_tool(&self, tenant: &Tenant, name: &str, mut error: DirectoryError) -> DirectoryError {
        if let (DirectoryError::Mistakes(mistakes), Ok(account)) = (&mut error, self.account(tenant)) {
            let tools = &account.contents.tools;
            point_into_tool(mistakes, tools.get_index_of(name).unwrap_or(tools.len()));
        }
        error
    }

    pub(crate) async fn delete_tool(&self, tenant: &Tenant, name: &str) -> Result<()> {
        self.change_config(tenant, |draft| {
            draft.contents.tools.shift_remove(name).ok_or_else(|| DirectoryError::missing("tool", name))?;
            let settings = draft.contents.settings.value();
            let lists_it = |tools: &Value| tools.as_array().is_some_and(|tools| tools.iter().any(|each| each == name));
            match settings["agents"].as_object().into_iter().flatten().find(|(_, tools)| lists_it(tools)) {
                Some((agent, _)) => Err(DirectoryError::InUse(format!(
                    "the agent {agent:?} has this tool; take it out of `agents` first"
                ))),
                None => Ok(()),
            }
        })
        .await
    }

    /// A change to something that a `--config` file would override.
    pub(super) async fn change_config<T>(&self, tenant: &Tenant, edit: impl Fn(&mut Draft) -> Result<T>) -> Result<T> {
        if self.is_read_only(tenant) { Err(DirectoryError::FromFile) } else { self.change(tenant, edit).await }
    }
}

fn set_file(
    draft: &mut Draft,
    id: &str,
    mut file: Value,
    secrets: &BTreeMap<String, String>,
    dry_run: bool,
) -> Result<Difference> {
    let mut contents = draft.contents.clone();
    tool::unmask(&mut file, &contents.file())?;
    secrets.iter().try_for_each(|(name, value)| secrets::set(&mut contents.secrets, name, value))?;
    let compiled = Compiled::of_file(id, &file, &contents)?;
    contents.set_file(file)?;
    contents.check_size()?;
    let difference = Difference::between(&draft.contents, &contents, compiled.tools.notes(), dry_run);
    if !dry_run {
        (draft.contents, draft.compiled) = (contents, Some(compiled));
    }
    Ok(difference)
}

/// True if the tool is new.
fn set_tool(contents: &mut Contents, name: &str, tool: &Value) -> Result<bool> {
    if tool::name_of(tool) != Some(name) {
        let mistake = Mistake::new("", format!("this is not one tool with the name `{name}`"));
        return Err(vec![mistake.fix("give it that name in `function.name`, or use its own name in the path")].into());
    }
    let tools = &mut contents.tools;
    let (old, mut tool) = (tools.get(name), tool.clone());
    tool::unmask(&mut tool, &old.map(|old| old.value()).unwrap_or_default())?;
    let at_the_end = || tools.last().map_or(0, |(_, last)| last.position + 1);
    let definition = Definition::of(&tool, old.map_or_else(at_the_end, |old| old.position))?;
    Ok(tools.insert(name.into(), definition).is_none())
}

fn point_into_tool(mistakes: &mut [Mistake], index: usize) {
    for mistake in mistakes {
        if let Some((_, inside)) = in_tool(mistake).filter(|(at, _)| *at == index) {
            mistake.pointer = inside.to_owned();
        }
    }
}
