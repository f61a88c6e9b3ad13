//! Signing in, with a key or with the demo's link, and out.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Request, State};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use http::{HeaderMap, StatusCode};
use serde::Deserialize;

use super::form::{Fields, Posted};
use super::page::{Answer, Query, bare};
use super::session::{Cookie, may_manage};
use super::show;
use crate::api::App;
use crate::directory::{Directory, DirectoryError};

/// Anyone can send this form, so it is kept small.
const MAX_FORM_BYTES: usize = 64 * 1024;

/// The path and query that sign the operator in and open a call, for the next few minutes.
pub(crate) fn sign_in_link(directory: &Directory, call_id: &str) -> String {
    format!("/console/enter?call={}&pass={}", show::encoded(call_id), directory.operator_pass())
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn<'a> {
    next: &'a str,
    problem: Option<&'a str>,
}

fn refuse(status: StatusCode, next: &str, problem: &str) -> Response {
    bare(status, "Sign in", &SignIn { next, problem: Some(problem) })
}

/// With no session, it signs out. Either way the operator is back at the default tenant.
fn enter(session: Option<&str>, next: &str, request: &HeaderMap) -> Response {
    let is_ours =
        (next.starts_with("/console/") || next.starts_with("/?")) && next.bytes().all(|c| c.is_ascii_graphic());
    let cookies = AppendHeaders([Cookie::SESSION.set(session, request), Cookie::TENANT.set(None, request)]);
    (cookies, Redirect::to(if is_ours { next } else { "/" })).into_response()
}

#[derive(Deserialize)]
pub(super) struct Wanted {
    #[serde(default)]
    next: String,
}

pub(super) async fn show(Query(Wanted { next }): Query<Wanted>) -> Response {
    bare(StatusCode::OK, "Sign in", &SignIn { next: &next, problem: None })
}

pub(super) async fn with_key(State(app): State<Arc<App>>, request: Request) -> Answer {
    let (parts, body) = request.into_parts();
    let headers = parts.headers.clone();
    let fields = Fields::parse(parts, app.intake.read(body, MAX_FORM_BYTES, || None).await?).await?;
    let (key, next) = (fields.get("key").trim(), fields.get("next"));
    Ok(match app.directory.admit(key).await {
        Ok(caller) if may_manage(&caller) => enter(app.directory.session_for(key).as_deref(), next, &headers),
        Ok(_) => {
            refuse(StatusCode::FORBIDDEN, next, "This key does not have the scope manage, which the console needs.")
        }
        Err(DirectoryError::UnknownKey) => refuse(StatusCode::UNAUTHORIZED, next, "This key is unknown, or revoked."),
        Err(other) => return Err(other.into()),
    })
}

#[derive(Deserialize)]
pub(super) struct Link {
    call: String,
    pass: String,
}

pub(super) async fn with_link(State(app): State<Arc<App>>, Query(link): Query<Link>, headers: HeaderMap) -> Response {
    let next = show::call_url(&link.call);
    match app.directory.session_for_pass(&link.pass) {
        Some(session) => enter(Some(&session), &next, &headers),
        None => refuse(StatusCode::UNAUTHORIZED, &next, "This link has expired. Sign in with the key."),
    }
}

pub(super) async fn sign_out(headers: HeaderMap, _: Posted) -> Response {
    enter(None, "/console/sign-in", &headers)
}
