//! The operator's pages: making, changing and deleting tenants, and switching between them.

use std::num::NonZeroU32;

use askama::Template;
use axum::response::{IntoResponse, Redirect};
use http::HeaderMap;

use super::form::{Fields, Posted, Question};
use super::page::{Answer, Path, Section, go_to, sentence, with_status};
use super::session::{Cookie, Session};
use super::settings::ShownOnce;
use super::show::When;
use crate::api::ApiError;
use crate::directory::{Caller, Credentials, Grant, TenantSettings, TenantView};
use crate::tenant::{DEFAULT_ID, Limits};

const ADDRESS: &str = "/console/tenants";

/// A tenant's settings, as its form holds them.
#[derive(Default)]
struct Draft {
    name: String,
    allow: String,
    per_second: String,
    in_flight: String,
}

impl Draft {
    fn typed(fields: &Fields) -> Self {
        let [name, allow, per_second, in_flight] =
            ["name", "allow", "per_second", "in_flight"].map(|field| fields.get(field).trim().to_owned());
        Self { name, allow, per_second, in_flight }
    }

    fn stored(TenantView { name, allow, limits, .. }: TenantView) -> Self {
        let text = |limit: Option<NonZeroU32>| limit.map(|limit| limit.to_string()).unwrap_or_default();
        Self { name, allow: allow.join(", "), per_second: text(limits.per_second), in_flight: text(limits.in_flight) }
    }

    async fn save(&self, session: &Session, id: Option<&str>) -> Result<Option<Credentials>, ApiError> {
        let limit = |text: &str| {
            let number = (!text.is_empty()).then(|| text.parse()).transpose();
            number.map_err(|_| ApiError::invalid("a limit is a whole number, from 1"))
        };
        let rules = self.allow.split([',', ' ']).filter(|rule| !rule.is_empty());
        let settings = TenantSettings {
            name: Some(self.name.clone()),
            allow: Some(rules.map(str::to_owned).collect()),
            limits: Some(Limits { per_second: limit(&self.per_second)?, in_flight: limit(&self.in_flight)? }),
        };
        Ok(session.app.directory.put_tenant(id, settings).await?.1)
    }
}

#[derive(Template)]
#[template(path = "tenants.html")]
struct List<'a> {
    session: &'a Session,
    tenants: Vec<TenantView>,
    draft: Draft,
    problem: Option<String>,
}

#[derive(Template)]
#[template(path = "tenant.html")]
struct TenantPage<'a> {
    session: &'a Session,
    id: &'a str,
    draft: Draft,
    problem: Option<String>,
}

fn list_page(session: &Session, draft: Draft, problem: Option<String>) -> Answer {
    let page = List { session, tenants: session.app.directory.tenants(), draft, problem };
    session.page(Section::Tenants, "Tenants", &page)
}

/// Only the operator finds any.
fn find(session: &Session, id: &str) -> Result<TenantView, ApiError> {
    session.require_operator()?;
    let found = session.app.directory.tenants().into_iter().find(|tenant| tenant.id == id);
    found.ok_or_else(|| ApiError::not_found("there is no such tenant; it may have been deleted"))
}

pub(super) async fn list(session: Session) -> Answer {
    session.require_operator()?;
    list_page(&session, Draft::default(), None)
}

pub(super) async fn create(Posted { session, fields }: Posted) -> Answer {
    session.require_operator()?;
    let draft = Draft::typed(&fields);
    match draft.save(&session, None).await {
        Ok(Some(Credentials { api_key, signing_secret })) => {
            let page = ShownOnce {
                title: &format!("{} is ready", draft.name),
                secrets: &[("API key, with the scope manage", &api_key), ("Signing secret", &signing_secret)],
                advice: "Hand both to the tenant.",
                back: ADDRESS,
            };
            session.page(Section::Tenants, page.title, &page)
        }
        Ok(None) => go_to(ADDRESS),
        Err(error) => with_status(error.status, list_page(&session, draft, Some(sentence(&error)))),
    }
}

pub(super) async fn show(session: Session, Path(id): Path) -> Answer {
    let page = TenantPage { session: &session, id: &id, draft: Draft::stored(find(&session, &id)?), problem: None };
    session.page(Section::Tenants, &page.draft.name, &page)
}

pub(super) async fn update(Path(id): Path, Posted { session, fields }: Posted) -> Answer {
    let (stored, draft) = (find(&session, &id)?, Draft::typed(&fields));
    let Err(error) = draft.save(&session, Some(&id)).await else { return go_to(ADDRESS) };
    let page = TenantPage { session: &session, id: &id, draft, problem: Some(sentence(&error)) };
    with_status(error.status, session.page(Section::Tenants, &stored.name, &page))
}

pub(super) async fn switch(Path(id): Path, headers: HeaderMap, Posted { session, .. }: Posted) -> Answer {
    session.require_operator()?;
    let operator = Caller { tenant: session.tenant.clone(), grant: Grant::Operator };
    let chosen = session.app.directory.act_as(operator, &id).await?.tenant;
    Ok(([Cookie::TENANT.set(Some(&chosen.id), &headers)], Redirect::to("/")).into_response())
}

pub(super) async fn delete(Path(id): Path, posted: Posted) -> Answer {
    let question = Question {
        title: &format!("Delete {}?", find(&posted.session, &id)?.name),
        consequence: "Its keys stop working at once. Its tools, secrets, calls and records are erased for good.",
        yes: "Delete the tenant",
        back: ADDRESS,
    };
    if let Some(page) = posted.ask_first(question) {
        return page;
    }
    posted.session.app.directory.delete_tenant(&id).await?;
    go_to(ADDRESS)
}
