//! Compiles a tenant's contents: only the tools that a change touches, and as many as can be when some are broken.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};
use sidecall_core::tool::{self, DEFAULT_TENANT_ID, Inherited, Mistake, RecordLevel, Tool, ToolSet};

use super::contents::{Contents, Definition};
use crate::egress;
use crate::tenant::DEFAULT_ID;

/// While the settings cannot be read, no record may be purged by a default that the tenant never chose.
const LONGEST_RETENTION_DAYS: u32 = 36_500;

#[derive(Clone)]
pub(super) struct Compiled {
    pub(super) tools: Arc<ToolSet>,
    /// Why tools are missing. A file with mistakes is never stored, but a newer sidecall may be stricter.
    pub(super) mistakes: Vec<Mistake>,
    /// False if a mistake outside the tools has left it with none of the file, not even its receivers.
    pub(super) has_settings: bool,
}

/// What becomes of one of the tenant's tools.
enum Plan<'a> {
    Keep(&'a Arc<Tool>),
    Compile,
    LeaveOut,
}

impl Compiled {
    /// A file as it was sent, or all its mistakes.
    pub(super) fn of_file(id: &str, file: &Value, contents: &Contents) -> Result<Self, Vec<Mistake>> {
        let tools = tool::compile(file, &|name| contents.secret(name), &inherited(id, contents))?;
        tools.check_certificates(egress::check_identity)?;
        Ok(Self { tools: Arc::new(tools), mistakes: Vec::new(), has_settings: true })
    }

    pub(super) fn of(id: &str, contents: &Contents, before: Option<(&Contents, &Self)>) -> Self {
        let is_unchanged = |old: &Contents, was: &Definition, is: &Definition| {
            was.says_the_same(is)
                && is.uses.keys().all(|name| old.secrets.get(&**name) == contents.secrets.get(&**name))
        };
        let before = before.filter(|(old, _)| {
            is_unchanged(old, &old.settings, &contents.settings)
                && old.profile.signing_secrets() == contents.profile.signing_secrets()
        });
        if let Some((old, compiled)) = before
            && old.tools.len() == contents.tools.len()
            && old.tools.iter().zip(&contents.tools).all(|((_, was), (_, is))| is_unchanged(old, was, is))
        {
            return compiled.clone();
        }

        let kept = |name: &str, is: &Definition| {
            let (old, compiled) = before?;
            compiled.tools.tools.get(name).filter(|_| old.tools.get(name).is_some_and(|was| is_unchanged(old, was, is)))
        };
        let mut plans: Vec<_> =
            contents.tools.iter().map(|(name, is)| kept(name, is).map_or(Plan::Compile, Plan::Keep)).collect();
        let mistakes = match carry_out(id, contents, &plans) {
            Ok(tools) => return Self { tools: Arc::new(tools), mistakes: Vec::new(), has_settings: true },
            Err(mistakes) => mistakes,
        };
        let broken: BTreeSet<_> = mistakes.iter().filter_map(|mistake| Some(in_tool(mistake)?.0)).collect();
        broken.into_iter().for_each(|at| plans[at] = Plan::LeaveOut);
        let tools = carry_out(id, contents, &plans);
        Self {
            has_settings: tools.is_ok(),
            tools: Arc::new(tools.unwrap_or_else(|_| no_tools(id, contents))),
            mistakes,
        }
    }
}

/// The index of the tool that a mistake is in, and its pointer inside that tool.
pub(super) fn in_tool(mistake: &Mistake) -> Option<(usize, &str)> {
    let rest = mistake.pointer.strip_prefix("/tools/")?;
    let (index, inside) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    Some((index.parse().ok()?, inside))
}

/// The mistakes point into the tenant's whole file.
fn carry_out(id: &str, contents: &Contents, plans: &[Plan]) -> Result<ToolSet, Vec<Mistake>> {
    let chosen: Vec<_> = (0..plans.len()).filter(|at| matches!(plans[*at], Plan::Compile)).collect();
    let part = contents.file_with(chosen.iter().map(|at| contents.tools[*at].value()).collect());
    let all = contents.tools.keys().zip(plans).map(|(name, plan)| match plan {
        Plan::Keep(tool) => (&**name, Some(*tool)),
        Plan::Compile | Plan::LeaveOut => (&**name, None),
    });
    let tools = tool::compile_part(&part, &|name| contents.secret(name), &inherited(id, contents), all.collect());
    tools.and_then(|tools| tools.check_certificates(egress::check_identity).map(|()| tools)).map_err(|mut mistakes| {
        for mistake in &mut mistakes {
            if let Some((index, inside)) = in_tool(mistake) {
                mistake.pointer = format!("/tools/{}{inside}", chosen[index]);
            }
        }
        mistakes
    })
}

fn no_tools(id: &str, contents: &Contents) -> ToolSet {
    let mut set = tool::compile(&json!([]), &|_| None, &inherited(id, contents)).expect("an empty file compiles");
    set.retention_days = LONGEST_RETENTION_DAYS;
    if contents.settings.value()["record"] == "metadata" {
        set.record = RecordLevel::Metadata;
    }
    set
}

fn inherited(id: &str, contents: &Contents) -> Inherited {
    let tenant_id = if id == DEFAULT_ID { DEFAULT_TENANT_ID } else { id }.to_owned();
    Inherited { tenant_id, signing_secrets: contents.profile.signing_secrets() }
}
