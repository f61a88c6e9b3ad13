//! Finding a call, and its page.

use askama::Template;
use serde::Deserialize;
use sidecall_core::call::Head;
use sidecall_core::context::CallDetails;
use sidecall_core::id::Id;
use sidecall_core::time::Millis;

use super::page::{Answer, PAGE_SIZE, Query, Section, go_to};
use super::session::Session;
use super::show::{self, When};
use super::timeline::{self, Entry};
use crate::dispatch::Refusal;
use crate::store::{CallFilter, RecordFilter};

struct Summary {
    id: String,
    url: String,
    started: When,
    ended: Option<When>,
    head: Head,
}

impl Summary {
    fn of(id: String, key: Id, head: Head, now: Millis) -> Self {
        Self { url: show::call_url(&id), id, started: When(key.time()), ended: head.ended_at(now).map(When), head }
    }

    fn kind(&self) -> String {
        format!("{}, {}", show::word(&self.head.details.channel), self.head.details.direction.as_str())
    }

    /// The details that the pipeline gave, with their labels.
    fn details(&self) -> Vec<(&'static str, &str)> {
        let CallDetails { agent, from_number, to_number, origin_domain, jurisdiction, .. } = &*self.head.details;
        let all = [
            ("From", from_number),
            ("To", to_number),
            ("Origin", origin_domain),
            ("Agent", agent),
            ("Jurisdiction", jurisdiction),
        ];
        all.into_iter().filter_map(|(label, text)| Some((label, text.as_deref()?))).collect()
    }
}

#[derive(Deserialize)]
pub(super) struct Search {
    #[serde(default)]
    q: String,
    cursor: Option<Id>,
}

#[derive(Template)]
#[template(path = "calls.html")]
struct List<'a> {
    query: &'a str,
    calls: Vec<Summary>,
    next_cursor: Option<Id>,
}

pub(super) async fn list(session: Session, Query(Search { q, cursor }): Query<Search>) -> Answer {
    let query = q.trim();
    let find = |number: Option<&str>| {
        session.store().list_calls(CallFilter { number: number.map(str::to_owned), cursor, limit: PAGE_SIZE })
    };
    let mut found = find(Some(query).filter(|query| !query.is_empty())).await?;
    if let Some(number) = as_dialled(query).filter(|_| found.items.is_empty()) {
        found = find(Some(&number)).await?;
    }
    let now = session.now();
    let mut calls: Vec<_> =
        found.items.into_iter().map(|row| Summary::of(row.call_id, row.key, row.head, now)).collect();

    if !query.is_empty() && cursor.is_none() {
        match session.app.dispatcher.call(&session.tenant, query).await {
            Ok(_) if calls.is_empty() => return go_to(&show::call_url(query)),
            Ok(call) => {
                calls.retain(|listed| listed.id != query);
                calls.insert(0, Summary::of(query.to_owned(), call.key, call.head, now));
            }
            Err(Refusal::NoSuchCall) => {}
            Err(other) => return Err(other.into()),
        }
    }
    session.page(Section::Calls, "Calls", &List { query, calls, next_cursor: found.next_cursor })
}

/// A number as people write it, in the form that carriers give: a plus and digits.
fn as_dialled(text: &str) -> Option<String> {
    let digits: String = text.chars().filter(|character| !" +-()./".contains(*character)).collect();
    (!digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_digit())).then(|| format!("+{digits}"))
}

#[derive(Deserialize)]
pub(super) struct Which {
    id: String,
    cursor: Option<Id>,
}

#[derive(Template)]
#[template(path = "call.html")]
struct CallPage {
    call: Summary,
    entries: Vec<Entry>,
    /// Where the dispatches before these start.
    earlier: Option<Id>,
    is_latest: bool,
}

pub(super) async fn show(session: Session, Query(Which { id, cursor }): Query<Which>) -> Answer {
    let dispatcher = &session.app.dispatcher;
    let call = dispatcher.call(&session.tenant, &id).await?;
    let filter = RecordFilter { call_id: Some(id.clone()), cursor, limit: 2 * PAGE_SIZE, ..RecordFilter::default() };
    let records = session.store().list_records(filter).await?;
    let writes = dispatcher.call_writes(&session.tenant, &id).await?;
    let page = CallPage {
        entries: timeline::entries(call.key.time(), records.items.into_iter().rev(), &writes),
        call: Summary::of(id, call.key, call.head, session.now()),
        earlier: records.next_cursor,
        is_latest: cursor.is_none(),
    };
    session.page(Section::Calls, &format!("Call {}", page.call.id), &page)
}
