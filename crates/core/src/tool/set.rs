//! A tenant's compiled tools. Whatever a call or a dispatch asks of them is worked out when they are loaded.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::mistake::{Mistake, Mistakes};
use super::notes::{Note, Notes, Signing};
use crate::arguments::Schema;
use crate::dialect::Dialect;
use crate::request::{Blueprint, Identity};
use crate::response::Rules;
use crate::retry::{Effect, Retry};
use crate::template::Template;

pub struct Tool {
    pub name: String,
    pub description: String,
    pub effect: Effect,
    pub dialect: Dialect,
    pub retry: Retry,
    pub timeout: Duration,
    pub once: bool,
    pub background: bool,
    pub on_call_start: bool,
    /// Sorted by `after`.
    pub speech: Vec<Line>,
    pub schema: Arc<Schema>,
    pub response: Rules,
    pub request: Arc<Blueprint>,
    pub(super) signing: Signing,
}

/// Something to say while the caller waits.
pub struct Line {
    pub after: Duration,
    pub text: Template,
}

/// What a record keeps once its call has ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum RecordLevel {
    #[default]
    Full,
    /// No arguments, bodies or variables.
    Metadata,
}

/// Someone who is told about each dispatch.
#[derive(Clone)]
pub struct Receiver {
    /// A digest of its URL, which stays the same when its secret or its place in the list changes.
    pub key: String,
    pub blueprint: Arc<Blueprint>,
}

pub struct ToolSet {
    pub tenant_id: String,
    /// By name, in the order of the file.
    pub tools: IndexMap<String, Arc<Tool>>,
    pub agents: IndexMap<String, Selection>,
    pub retention_days: u32,
    pub record: RecordLevel,
    pub notifications: Vec<Receiver>,
    pub has_audact: bool,
    /// For calls that name no agent.
    pub(super) everything: Selection,
    pub(super) notes: OnceLock<Vec<Note>>,
    /// Each distinct client certificate, and the pointer to its first use.
    pub(super) certificates: Vec<(String, Identity)>,
}

/// The tools of one agent.
#[derive(Default)]
pub struct Selection {
    offered: IndexMap<String, Arc<Tool>, foldhash::fast::RandomState>,
    at_call_start: Vec<Arc<Tool>>,
    one_per_origin: Vec<Arc<Tool>>,
}

impl Selection {
    pub(super) fn of<'a>(tools: impl IntoIterator<Item = &'a Arc<Tool>>) -> Self {
        let mut selection = Self::default();
        let mut connections = HashSet::new();
        for tool in tools {
            if tool.on_call_start {
                selection.at_call_start.push(tool.clone());
                continue;
            }
            selection.offered.insert(tool.name.clone(), tool.clone());
            if connections.insert((tool.request.origin(), tool.request.client_certificate().map(Identity::digest))) {
                selection.one_per_origin.push(tool.clone());
            }
        }
        selection
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.offered.values().chain(&self.at_call_start).map(|tool| tool.name.as_str())
    }
}

impl ToolSet {
    /// An agent that is not, or no longer, in the file has no tools.
    fn selection(&self, agent: Option<&str>) -> Option<&Selection> {
        agent.map_or(Some(&self.everything), |name| self.agents.get(name))
    }

    /// The tool that this agent's model may call by that name.
    pub fn find(&self, agent: Option<&str>, name: &str) -> Option<&Arc<Tool>> {
        self.selection(agent)?.offered.get(name)
    }

    /// The tools that this agent's model sees.
    pub fn offered(&self, agent: Option<&str>) -> impl Iterator<Item = &Arc<Tool>> + use<'_> {
        self.selection(agent).into_iter().flat_map(|selection| selection.offered.values())
    }

    pub fn at_call_start(&self, agent: Option<&str>) -> impl Iterator<Item = &Arc<Tool>> + use<'_> {
        self.selection(agent).into_iter().flat_map(|selection| &selection.at_call_start)
    }

    /// One offered tool for each origin and client certificate: the connections that are worth keeping warm.
    pub fn one_per_origin(&self, agent: Option<&str>) -> impl Iterator<Item = &Arc<Tool>> + use<'_> {
        self.selection(agent).into_iter().flat_map(|selection| &selection.one_per_origin)
    }

    /// The set for trying one tool by hand, with its `request` replaced. That tool is offered and waited for whatever
    /// its flags say, and nothing else makes a connection: no call-start tool, warming or notification.
    pub fn for_trial(mut self, name: &str, request: Option<Arc<Blueprint>>) -> Self {
        let members = |(agent, tools): (String, Selection)| (agent, tools.names().map(str::to_owned).collect());
        let agents: Vec<(String, Vec<String>)> = self.agents.drain(..).map(members).collect();
        self.everything = Selection::default();
        if let Some((tool, request)) = self.tools.get_mut(name).zip(request) {
            let tool = Arc::get_mut(tool).expect("only the selections shared it");
            (tool.request, tool.background, tool.on_call_start) = (request, false, false);
        }
        let quiet = |all: Selection| Selection { offered: all.offered, ..Selection::default() };
        for (agent, names) in agents {
            self.agents.insert(agent, quiet(Selection::of(names.iter().map(|name| &self.tools[name]))));
        }
        Self { everything: quiet(Selection::of(self.tools.values())), notifications: Vec::new(), ..self }
    }

    pub fn has_agent(&self, name: &str) -> bool {
        self.agents.contains_key(name)
    }

    /// What is allowed, but worth a second look.
    pub fn notes(&self) -> &[Note] {
        self.notes.get_or_init(|| Notes::about(self.tools.values()))
    }

    /// Has each client certificate's PEM text judged by `check`, because only the TLS library can.
    pub fn check_certificates(&self, check: impl Fn(&str) -> Result<(), String>) -> Result<(), Vec<Mistake>> {
        let mut mistakes = Mistakes::default();
        for (pointer, identity) in &self.certificates {
            if let Err(problem) = check(identity.pem()) {
                mistakes
                    .add(Mistake::new(pointer, problem).fix("give the PEM text of the certificate chain and its key"));
            }
        }
        mistakes.into_result()
    }
}
