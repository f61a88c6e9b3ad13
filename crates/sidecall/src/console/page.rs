//! The frame around every page, and the page that an error becomes.

use std::fmt::Display;

use askama::Template;
use axum::extract::FromRequestParts;
use axum::response::{Html, IntoResponse, Redirect, Response};
use http::StatusCode;
use http::request::Parts;
use serde::de::DeserializeOwned;

use super::session::Session;
use crate::api::{ApiError, body};

/// The rows in one page of a list.
pub(super) const PAGE_SIZE: usize = 50;

pub(super) type Answer = Result<Response, Trouble>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Section {
    Overview,
    Calls,
    Dispatches,
    Tools,
    Settings,
    Tenants,
    /// A page that belongs to none of the others.
    None,
}

#[derive(Template)]
#[template(path = "layout.html")]
struct Layout<'a> {
    session: Option<&'a Session>,
    section: Section,
    title: &'a str,
    body: &'a dyn Display,
}

impl Layout<'_> {
    /// Each link's text and address, and whether it is this page's.
    fn links(&self) -> Vec<(&'static str, &'static str, bool)> {
        let all = [
            (Section::Overview, "Overview", "/"),
            (Section::Calls, "Calls", "/console/calls"),
            (Section::Dispatches, "Dispatches", "/console/dispatches"),
            (Section::Tools, "Tools", "/console/tools"),
            (Section::Settings, "Settings", "/console/settings"),
            (Section::Tenants, "Tenants", "/console/tenants"),
        ];
        let is_operator = self.session.is_some_and(|session| session.is_operator);
        let allowed = all.into_iter().filter(|(section, ..)| is_operator || *section != Section::Tenants);
        allowed.map(|(section, text, address)| (text, address, section == self.section)).collect()
    }

    fn respond(self) -> Response {
        Html(self.render().expect("these templates cannot fail")).into_response()
    }
}

impl Session {
    pub(super) fn page(&self, section: Section, title: &str, body: &impl Template) -> Answer {
        Ok(Layout { session: Some(self), section, title, body }.respond())
    }
}

/// A page with no menu.
pub(super) fn bare(status: StatusCode, title: &str, body: &impl Template) -> Response {
    (status, Layout { session: None, section: Section::None, title, body }.respond()).into_response()
}

pub(super) fn with_status(status: StatusCode, answer: Answer) -> Answer {
    answer.map(|page| (status, page).into_response())
}

pub(super) fn go_to(address: &str) -> Answer {
    Ok(Redirect::to(address).into_response())
}

/// What the API would have answered, as a page.
#[derive(Template)]
#[template(path = "trouble.html")]
pub(super) struct Trouble(ApiError);

impl<E: Into<ApiError>> From<E> for Trouble {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl Trouble {
    fn title(&self) -> &'static str {
        self.0.status.canonical_reason().unwrap_or("Error")
    }
}

impl IntoResponse for Trouble {
    fn into_response(self) -> Response {
        bare(self.0.status, self.title(), &self)
    }
}

/// A message of the API's, as a sentence.
pub(super) fn sentence(error: &ApiError) -> String {
    let mut rest = error.error.message.trim_end_matches('.').chars();
    let first = rest.next().into_iter().flat_map(char::to_uppercase);
    first.chain(rest).chain(['.']).collect()
}

pub(super) struct Query<T>(pub(super) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Trouble;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Trouble> {
        Ok(Self(body::Query::from_request_parts(parts, state).await?.0))
    }
}

pub(super) struct Path(pub(super) String);

impl<S: Send + Sync> FromRequestParts<S> for Path {
    type Rejection = Trouble;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Trouble> {
        Ok(Self(body::Path::from_request_parts(parts, state).await?.0))
    }
}

/// Someone has loaded the address that a form posts to.
pub(super) async fn wrong_method() -> Trouble {
    let message = "this address is not a page of its own; go back, and use the button there";
    ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message).into()
}
