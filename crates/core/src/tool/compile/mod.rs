//! Makes a [`ToolSet`] of a file's value. A part that is wrong gets a stand-in, so that the parts after it are still
//! checked and every mistake is reported at once.

mod parameters;
mod reader;
mod receivers;
mod request;
mod response;
mod tool;

use std::sync::{Arc, OnceLock};

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use self::reader::{Reader, Secrets};
pub use self::tool::{MAX_NAME_CHARS, is_name, is_name_char};
use super::definition::{Definition, Timeout};
use super::document::{MAX_TOOLS, too_many_tools};
use super::form;
use super::mistake::{Mistake, Mistakes, quoted};
use super::node::{Node, name_of};
use super::set::{Selection, Tool, ToolSet};
use super::suggest::{did_you_mean, nearest};
use crate::dialect::Dialect;
use crate::request::{Common, Identity};
use crate::retry::Retry;

pub const MAX_SIGNING_SECRETS: usize = 8;
/// The default tenant's id, unless its file gives another.
pub const DEFAULT_TENANT_ID: &str = "51deca11-0000-4000-8000-000000000001";
const DEFAULT_RETENTION_DAYS: u32 = 30;
const MAX_ID_CHARS: usize = 128;
/// Each suggestion compares a name with every tool's, so only the first few wrong names get one.
const MAX_SUGGESTIONS: usize = 20;

/// What a tenant has apart from its file. It is used where the file sets nothing.
#[derive(Clone)]
pub struct Inherited {
    pub tenant_id: String,
    pub signing_secrets: Vec<String>,
}

impl Default for Inherited {
    fn default() -> Self {
        Self { tenant_id: DEFAULT_TENANT_ID.to_owned(), signing_secrets: Vec::new() }
    }
}

/// What the top level of the file gives to each tool.
struct Shared<'a> {
    dialect: Option<Dialect>,
    timeout: Option<Timeout<'a>>,
    retry: Option<Retry>,
    webhook_url: Option<Node<'a>>,
    secrets: Secrets,
}

/// What is gathered across the tools.
#[derive(Default)]
struct Gathered {
    certificates: IndexMap<[u8; 32], (String, Identity)>,
    common: Common,
    schemas: parameters::Schemas,
}

/// `secrets` gives the value of each `${NAME}`.
pub fn compile(
    file: &Value,
    secrets: &dyn Fn(&str) -> Option<String>,
    tenant: &Inherited,
) -> Result<ToolSet, Vec<Mistake>> {
    compile_part(file, secrets, tenant, Vec::new())
}

/// Compiles a file that holds only some of a tenant's tools, so that the others need not be compiled again.
///
/// `all` names every tool in order, each with what these same settings made of it before, if that still holds. A tool
/// that neither `file` nor `all` supplies is left out, also from the agents that list it.
pub fn compile_part<'a>(
    file: &'a Value,
    secrets: &dyn Fn(&str) -> Option<String>,
    tenant: &Inherited,
    all: Vec<(&'a str, Option<&Arc<Tool>>)>,
) -> Result<ToolSet, Vec<Mistake>> {
    let root = Node::root(file);
    if let Some(excess) = root.tools().nth(MAX_TOOLS) {
        return Err(vec![too_many_tools(&excess.pointer)]);
    }
    let mut mistakes = Mistakes::default();
    form::check(&root, secrets, &mut mistakes).map_err(|fatal| vec![fatal])?;
    if mistakes.is_full() {
        return Err(mistakes.into_list());
    }
    let reader = &mut Reader { lookup: secrets, mistakes };
    let setting = |key| root.settings()?.get(key);

    let defaults = setting("defaults");
    let shared = Shared {
        dialect: defaults.as_ref().and_then(|defaults| reader.choice(defaults, "dialect")),
        timeout: defaults.as_ref().and_then(Timeout::of),
        retry: defaults.as_ref().and_then(|defaults| reader.choice(defaults, "retry")),
        webhook_url: setting("webhook_url"),
        secrets: reader
            .secrets(setting("signing_secret"))
            .unwrap_or_else(|| Secrets::inherited(&tenant.signing_secrets)),
    };
    if let Some(timeout) = &shared.timeout {
        tool::checked_timeout(timeout, Dialect::Unsigned, reader);
    }
    if let Some(url) = &shared.webhook_url {
        request::check_webhook_url(url, reader);
    }
    let mut gathered = Gathered::default();
    let (mut tools, mut names) = tools(&root, &shared, &mut gathered, reader);
    if !all.is_empty() {
        names.extend(all.iter().map(|(name, _)| *name));
        let ready = all.into_iter().filter_map(|(name, kept)| kept.or_else(|| tools.get(name)));
        tools = ready.map(|tool| (tool.name.clone(), tool.clone())).collect();
    }
    let set = ToolSet {
        tenant_id: tenant_id(setting("tenant_id"), reader).unwrap_or_else(|| tenant.tenant_id.clone()),
        agents: agents(setting("agents"), &tools, &names, reader),
        retention_days: setting("retention_days")
            .and_then(|days| days.whole()?.try_into().ok())
            .unwrap_or(DEFAULT_RETENTION_DAYS),
        record: root.settings().and_then(|file| reader.choice(file, "record")).unwrap_or_default(),
        notifications: receivers::compile(setting("notifications"), &shared, tenant, reader),
        has_audact: tools.values().any(|tool| tool.dialect == Dialect::Audact),
        everything: Selection::of(tools.values()),
        notes: OnceLock::new(),
        certificates: gathered.certificates.into_values().collect(),
        tools,
    };
    std::mem::take(&mut reader.mistakes).into_result().map(|()| set)
}

/// The tools that compiled, and the names of all.
fn tools<'a>(
    root: &Node<'a>,
    shared: &Shared<'a>,
    gathered: &mut Gathered,
    reader: &mut Reader,
) -> (IndexMap<String, Arc<Tool>>, IndexSet<&'a str>) {
    let (mut tools, mut names) = (IndexMap::new(), IndexSet::new());
    for node in root.tools().filter(|node| node.value.is_object()) {
        let name = name_of(node.value);
        let definition = Definition::read(node, &mut reader.mistakes);
        if let Some(name) = name
            && !names.insert(name)
            && let Some(node) = definition.function.as_ref().and_then(|function| function.get("name"))
        {
            reader.report(
                node.mistake(format!("duplicate name: another tool is called {}", quoted(name)))
                    .fix("rename one of them"),
            );
        }
        if let Some(tool) = tool::compile(&definition, shared, gathered, reader) {
            tools.insert(tool.name.clone(), Arc::new(tool));
        }
    }
    (tools, names)
}

fn tenant_id(node: Option<Node>, reader: &mut Reader) -> Option<String> {
    let node = node?;
    let id = reader.string(&node)?;
    if !(1..=MAX_ID_CHARS).contains(&id.chars().count()) || id.contains(char::is_control) {
        reader.report(
            node.mistake(format!("a tenant's id is one line of 1 to {MAX_ID_CHARS} characters")).fix("use a UUID"),
        );
    }
    Some(id)
}

fn agents(
    map: Option<Node>,
    tools: &IndexMap<String, Arc<Tool>>,
    names: &IndexSet<&str>,
    reader: &mut Reader,
) -> IndexMap<String, Selection> {
    let mut agents = IndexMap::new();
    let mut absent = 0;
    for (agent, list) in map.into_iter().flat_map(Node::entries) {
        if !(1..=MAX_ID_CHARS).contains(&agent.chars().count()) {
            reader.report(list.key_mistake(format!("an agent's name has 1 to {MAX_ID_CHARS} characters")));
        }
        let mut chosen = IndexMap::new();
        for item in list.items() {
            let Some(name) = item.value.as_str() else { continue };
            if !names.contains(name) {
                absent += 1;
                let meant = (absent <= MAX_SUGGESTIONS).then(|| nearest(name, names.iter().copied())).flatten();
                let fix = meant.map_or("add that tool, or remove it from this agent".to_owned(), did_you_mean);
                reader.report(item.mistake(format!("there is no tool called {}", quoted(name))).fix(fix));
            }
            chosen.extend(tools.get_key_value(name));
        }
        agents.insert(agent.to_owned(), Selection::of(chosen.into_values()));
    }
    agents
}
