//! The tenant's tools, and what the model sees of each.

use askama::Template;
use serde::Deserialize;
use sidecall_core::json::excerpt;
use sidecall_core::provider::{self, Provider};
use sidecall_core::tool::{Note, Tool};

use super::form::{Posted, Question};
use super::page::{Answer, Path, Query, Section, go_to};
use super::session::Session;
use super::show;
use crate::api::ApiError;

/// A longer list asks for a search.
const TOOLS_SHOWN: usize = 200;

pub(super) fn find<'a>(session: &'a Session, name: &str) -> Result<&'a Tool, ApiError> {
    let tool = session.tenant.tools.tools.get(name);
    tool.map(|tool| &**tool).ok_or_else(|| ApiError::not_found("there is no such tool; it may have been deleted"))
}

#[derive(Deserialize)]
pub(super) struct Search {
    #[serde(default)]
    q: String,
}

#[derive(Template)]
#[template(path = "tools.html")]
struct List<'a> {
    session: &'a Session,
    query: &'a str,
    tools: Vec<&'a Tool>,
    left_out: usize,
    /// Of stored tools that a newer sidecall no longer accepts.
    mistakes: usize,
}

pub(super) async fn list(session: Session, Query(Search { q }): Query<Search>) -> Answer {
    let wanted = q.trim().to_lowercase();
    let all = session.tenant.tools.tools.values().map(|tool| &**tool);
    let mut matching = all.filter(|tool| tool.name.to_lowercase().contains(&wanted));
    let tools = matching.by_ref().take(TOOLS_SHOWN).collect();
    let mistakes = session.app.directory.mistakes(&session.tenant).len();
    let page = List { session: &session, query: &q, tools, left_out: matching.count(), mistakes };
    session.page(Section::Tools, "Tools", &page)
}

#[derive(Deserialize)]
pub(super) struct Choice {
    provider: Option<String>,
}

#[derive(Template)]
#[template(path = "tool.html")]
struct ToolPage<'a> {
    tool: &'a Tool,
    provider: Provider,
    /// The provider's `tools` with this one alone, or why it would refuse it.
    offered: Result<String, String>,
    facts: Vec<(&'static str, String)>,
    notes: Vec<&'a Note>,
}

pub(super) async fn show(session: Session, Path(name): Path, Query(choice): Query<Choice>) -> Answer {
    let tool = find(&session, &name)?;
    let provider =
        choice.provider.map_or(Ok(Provider::OpenAiChat), |name| name.parse()).map_err(ApiError::not_found)?;
    let entry = (tool.name.as_str(), tool.description.as_str(), tool.schema.inlined());
    let page = ToolPage {
        tool,
        provider,
        offered: provider::tool_list(provider, std::iter::once(entry)).map(|list| format!("{list:#}")),
        facts: facts(&session, tool),
        notes: session.tenant.tools.notes().iter().filter(|note| note.tools.contains(&tool.name)).collect(),
    };
    session.page(Section::Tools, &tool.name, &page)
}

pub(super) async fn delete(Path(name): Path, posted: Posted) -> Answer {
    let question = Question {
        title: &format!("Delete {name}?"),
        consequence: "The model can no longer call it, also in calls that are going on. Its records stay.",
        yes: "Delete the tool",
        back: "/console/tools",
    };
    if let Some(page) = posted.ask_first(question) {
        return page;
    }
    posted.session.app.directory.delete_tool(&posted.session.tenant, &name).await?;
    go_to("/console/tools")
}

fn facts(session: &Session, tool: &Tool) -> Vec<(&'static str, String)> {
    let flags =
        [(tool.once, "once a call"), (tool.background, "in the background"), (tool.on_call_start, "at call start")];
    let agents = session.tenant.tools.agents.iter().filter(|(_, tools)| tools.names().any(|name| name == tool.name));
    let mut facts = vec![
        ("Effect", show::word(&tool.effect)),
        ("Dialect", tool.dialect.as_str().to_owned()),
        ("Signed", if tool.request.is_signed() { "yes" } else { "no" }.to_owned()),
        ("Timeout", format!("{} s", tool.timeout.as_secs_f64())),
        ("Retry", show::word(&tool.retry)),
        ("Runs", listed(flags.into_iter().filter(|(is_set, _)| *is_set).map(|(_, text)| text))),
        ("Uses", tool.request.variables().join(", ")),
        ("Sets", listed(tool.response.vars.iter().map(|(name, _)| name.as_str()))),
        ("Agents", listed(agents.map(|(name, _)| name.as_str()))),
    ];
    facts.retain(|(_, text)| !text.is_empty());
    facts
}

fn listed<'a>(items: impl Iterator<Item = &'a str>) -> String {
    items.collect::<Vec<_>>().join(", ")
}
