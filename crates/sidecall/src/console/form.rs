//! Forms that change something. A handler gets a form's fields only once it is known to come from one of our own pages.

use std::collections::HashMap;
use std::sync::Arc;

use askama::Template;
use axum::extract::{FromRequest, FromRequestParts, Multipart, Request};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header;
use http::request::Parts;
use sidecall_core::tool::MAX_FILE_BYTES;
use subtle::ConstantTimeEq;

use super::page::{Answer, Section, Trouble};
use super::session::Session;
use crate::api::{ApiError, App, MAX_BODY_BYTES};

/// A whole tool file, and the other fields of its form.
const MAX_FORM_BYTES: usize = MAX_FILE_BYTES + MAX_BODY_BYTES;
const MAX_FIELDS: usize = 20_000;

pub(super) struct Upload {
    pub(super) file_name: String,
    pub(super) bytes: Bytes,
}

#[derive(Default)]
pub(super) struct Fields {
    texts: HashMap<String, String>,
    pub(super) upload: Option<Upload>,
    /// Keeps the form counted in the node's budget while it waits for its tenant's turn.
    _body: Bytes,
}

impl Fields {
    pub(super) async fn parse(parts: Parts, bytes: Bytes) -> Result<Self, Trouble> {
        let mut fields = Self { _body: bytes.clone(), ..Self::default() };
        if !parts.headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/")) {
            url::form_urlencoded::parse(&bytes).try_for_each(|(name, text)| fields.add(&name, &text))?;
            return Ok(fields);
        }
        let unreadable = |why: String| ApiError::invalid(format!("the form could not be read: {why}"));
        let request = Request::from_parts(parts, bytes.into());
        let mut form = Multipart::from_request(request, &()).await.map_err(|error| unreadable(error.body_text()))?;
        while let Some(field) = form.next_field().await.map_err(|error| unreadable(error.body_text()))? {
            let (name, file_name) = (field.name().unwrap_or_default().to_owned(), field.file_name().map(str::to_owned));
            let bytes = field.bytes().await.map_err(|error| unreadable(error.body_text()))?;
            match file_name {
                Some(file_name) => fields.upload = Some(Upload { file_name, bytes }),
                None => fields.add(&name, &String::from_utf8_lossy(&bytes))?,
            }
        }
        Ok(fields)
    }

    /// A browser sends each line break as CRLF, whatever was typed.
    fn add(&mut self, name: &str, text: &str) -> Result<(), ApiError> {
        if self.texts.len() >= MAX_FIELDS {
            return Err(ApiError::invalid(format!("a form has at most {MAX_FIELDS} fields")));
        }
        self.texts.insert(name.to_owned(), text.replace("\r\n", "\n"));
        Ok(())
    }

    /// Empty if there is no such field.
    pub(super) fn get(&self, name: &str) -> &str {
        self.texts.get(name).map_or("", String::as_str)
    }

    /// Without the spaces around it; none if that leaves nothing.
    pub(super) fn given(&self, name: &str) -> Option<&str> {
        Some(self.get(name).trim()).filter(|text| !text.is_empty())
    }
}

pub(super) struct Posted {
    pub(super) session: Session,
    pub(super) fields: Fields,
}

impl FromRequest<Arc<App>> for Posted {
    type Rejection = Response;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Response> {
        let (mut parts, body) = request.into_parts();
        let session = Session::from_request_parts(&mut parts, app).await?;
        let read = async {
            let bytes = app.intake.read(body, MAX_FORM_BYTES, || Some(session.tenant.key)).await?;
            Fields::parse(parts, bytes).await
        };
        let fields = read.await.map_err(Trouble::into_response)?;
        if !bool::from(fields.get("form_token").as_bytes().ct_eq(session.form_token.as_bytes())) {
            let message = "nothing was changed, because this form is from an earlier sign-in or for another tenant; \
                           load its page again";
            return Err(Trouble::from(ApiError::forbidden(message)).into_response());
        }
        Ok(Self { session, fields })
    }
}

pub(super) struct Question<'a> {
    pub(super) title: &'a str,
    pub(super) consequence: &'a str,
    /// The text of the button that says yes.
    pub(super) yes: &'a str,
    /// Where saying no leads.
    pub(super) back: &'a str,
}

#[derive(Template)]
#[template(path = "confirm.html")]
struct Confirmation<'a> {
    session: &'a Session,
    question: Question<'a>,
}

impl Posted {
    /// The page that asks, unless this form is its answer. That page posts to the same address.
    pub(super) fn ask_first(&self, question: Question) -> Option<Answer> {
        let page = Confirmation { session: &self.session, question };
        self.fields.given("confirmed").is_none().then(|| self.session.page(Section::None, page.question.title, &page))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::Budget;

    #[tokio::test]
    async fn a_form_counts_against_the_budget_for_as_long_as_its_fields_live() {
        let budget = Budget::new(3);
        let body = budget.try_claim((), 3).unwrap().attach_to(Bytes::from_static(b"a=b"));
        let fields = Fields::parse(Request::new(()).into_parts().0, body).await.ok().unwrap();
        assert_eq!((fields.get("a"), budget.try_claim((), 1).is_some()), ("b", false));
        drop(fields);
        assert!(budget.try_claim((), 1).is_some());
    }
}
