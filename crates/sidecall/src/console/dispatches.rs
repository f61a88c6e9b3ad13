//! The live list of dispatches, one dispatch in full, and sending it again.

use askama::Template;
use serde::Deserialize;
use sidecall_core::id::Id;
use sidecall_core::json::excerpt;
use sidecall_core::outcome::Outcome;
use sidecall_core::record::{Record, Told};
use sidecall_core::retry::Effect;

use super::form::{Posted, Question};
use super::page::{Answer, PAGE_SIZE, Path, Query, Section, Trouble, go_to};
use super::session::Session;
use super::show::{self, Took, When};
use super::timeline::{self, Step};
use super::wire::{self, AttemptView};
use crate::api::ApiError;
use crate::dispatch::Refusal;
use crate::store::RecordFilter;

#[derive(Template)]
#[template(path = "dispatch_table.html")]
pub(super) struct Table {
    pub(super) rows: Vec<Shown>,
}

impl Table {
    pub(super) fn of(records: Vec<Record>) -> Self {
        Self { rows: records.into_iter().map(Shown).collect() }
    }
}

/// A record, with its parts in the form that pages need.
pub(super) struct Shown(Record);

impl Shown {
    fn started(&self) -> When {
        When(self.0.started_at)
    }

    fn took(&self) -> Took {
        Took(self.0.result.duration_ms)
    }

    fn call_url(&self) -> String {
        show::call_url(&self.0.result.call_id)
    }

    fn brief_arguments(&self) -> String {
        if self.0.stripped { String::new() } else { excerpt(&self.0.arguments_value().to_string(), 120) }
    }

    fn arguments(&self) -> String {
        format!("{:#}", self.0.arguments_value())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Filter {
    name: String,
    outcome: String,
    call_id: String,
    cursor: Option<Id>,
}

#[derive(Template)]
#[template(path = "dispatches.html")]
struct List<'a> {
    filter: &'a Filter,
    session: &'a Session,
    table: Table,
    next_cursor: Option<Id>,
}

pub(super) async fn list(session: Session, Query(filter): Query<Filter>) -> Answer {
    let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    let outcome = Outcome::ALL.iter().copied().find(|outcome| outcome.as_str() == filter.outcome);
    if outcome.is_none() && !filter.outcome.is_empty() {
        return Err(ApiError::invalid("an outcome is ok, failed, unknown or pending").into());
    }
    let (name, call_id, cursor) = (given(&filter.name), given(&filter.call_id), filter.cursor);
    let wanted = RecordFilter { call_id, name, outcome, cursor, limit: PAGE_SIZE, ..RecordFilter::default() };
    let found = session.store().list_records(wanted).await?;
    let page =
        List { filter: &filter, session: &session, table: Table::of(found.items), next_cursor: found.next_cursor };
    session.page(Section::Dispatches, "Dispatches", &page)
}

#[derive(Template)]
#[template(path = "dispatch.html")]
struct DispatchPage<'a> {
    session: &'a Session,
    shown: Shown,
    sent: Option<String>,
    attempts: Vec<AttemptView>,
    repeats: Vec<Step>,
    /// Of the tool as it is now; none if it is gone.
    effect: Option<Effect>,
}

async fn load(session: &Session, id: &str) -> Result<Record, Trouble> {
    let id = id.parse().map_err(|_| Refusal::NoSuchDispatch)?;
    Ok(session.store().record(id).await?.ok_or(Refusal::NoSuchDispatch)?.1)
}

fn effect(session: &Session, record: &Record) -> Option<Effect> {
    session.tenant.tools.tools.get(&record.result.name).map(|tool| tool.effect)
}

pub(super) async fn show(session: Session, Path(id): Path) -> Answer {
    let record = load(&session, &id).await?;
    let writes = session.app.dispatcher.call_writes(&session.tenant, &record.result.call_id).await?;
    let write = writes.iter().find(|write| write.id == record.result.dispatch_id);
    let page = DispatchPage {
        session: &session,
        sent: wire::as_sent(&record),
        attempts: wire::attempts(&record),
        repeats: write.into_iter().flat_map(timeline::repeats).collect(),
        effect: effect(&session, &record),
        shown: Shown(record),
    };
    session.page(Section::Dispatches, &page.shown.0.result.name, &page)
}

pub(super) async fn resend(Path(id): Path, posted: Posted) -> Answer {
    let session = &posted.session;
    let record = load(session, &id).await?;
    let id = record.result.dispatch_id;
    let question = Question {
        title: &format!("Send {} again?", record.result.name),
        consequence: "This tool changes something. The request really goes to the endpoint, and no rule against \
                      repeats applies: if the first one went through, the action may happen twice.",
        yes: "Send it again",
        back: &format!("/console/dispatches/{id}"),
    };
    if effect(session, &record) != Some(Effect::Read)
        && let Some(page) = posted.ask_first(question)
    {
        return page;
    }
    let result = session.app.dispatcher.resend(session.tenant.clone(), id).await?;
    go_to(&format!("/console/dispatches/{}", result.dispatch_id))
}
