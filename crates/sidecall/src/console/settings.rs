//! A tenant's keys, secrets, signing secret and notifications.

use askama::Template;
use serde_json::json;

use super::form::{Fields, Posted, Question};
use super::page::{Answer, Path, Section, go_to, sentence, with_status};
use super::session::Session;
use super::show::When;
use crate::api::ApiError;
use crate::directory::{KeyView, SecretView, Signing};
use crate::notify::ReceiverStatus;

pub(super) const ADDRESS: &str = "/console/settings";

#[derive(Template)]
#[template(path = "settings.html")]
struct Settings<'a> {
    session: &'a Session,
    keys: Vec<KeyView>,
    secrets: Vec<SecretView>,
    signing: Signing,
    /// Each with its receiver's key.
    receivers: Vec<(&'a str, ReceiverStatus)>,
    /// A form that was refused, and why.
    fields: &'a Fields,
    problem: Option<String>,
}

/// A receiver's state in a word, and the class that colours it.
fn delivery(status: &ReceiverStatus) -> (&'static str, &'static str) {
    let (failed, succeeded) = (status.last_error_at.map(|at| at.0), status.last_success_at.map(|at| at.0));
    match status.pending {
        _ if failed > succeeded => ("failing", "failed"),
        1.. => ("sending", "pending"),
        0 if succeeded.is_some() => ("delivered", "ok"),
        0 => ("nothing yet", ""),
    }
}

/// Credentials that cannot be read again.
#[derive(Template)]
#[template(path = "shown_once.html")]
pub(super) struct ShownOnce<'a> {
    pub(super) title: &'a str,
    /// Each with its label.
    pub(super) secrets: &'a [(&'a str, &'a str)],
    pub(super) advice: &'a str,
    pub(super) back: &'a str,
}

async fn page(session: &Session, fields: &Fields, problem: Option<String>) -> Answer {
    let Session { app, tenant, .. } = session;
    let statuses = app.dispatcher.notifier().status(tenant).await?;
    let page = Settings {
        session,
        keys: app.directory.keys(tenant)?,
        secrets: app.directory.secrets(tenant)?,
        signing: app.directory.signing(tenant)?,
        receivers: tenant.tools.notifications.iter().map(|receiver| receiver.key.as_str()).zip(statuses).collect(),
        fields,
        problem,
    };
    session.page(Section::Settings, "Settings", &page)
}

pub(super) async fn show(session: Session) -> Answer {
    page(&session, &Fields::default(), None).await
}

async fn refuse(posted: &Posted, error: impl Into<ApiError>) -> Answer {
    let error = error.into();
    with_status(error.status, page(&posted.session, &posted.fields, Some(sentence(&error))).await)
}

/// The settings again: as they are now, or with the reason why they did not change.
pub(super) async fn conclude(posted: &Posted, section: &str, changed: Result<(), impl Into<ApiError>>) -> Answer {
    match changed {
        Ok(()) => go_to(&format!("{ADDRESS}#{section}")),
        Err(error) => refuse(posted, error).await,
    }
}

pub(super) async fn create_key(posted: Posted) -> Answer {
    let Posted { session, fields } = &posted;
    let scope = serde_json::from_value(json!(fields.get("scope")));
    let scope = scope.map_err(|_| ApiError::invalid("a scope is dispatch, manage or metrics"))?;
    match session.app.directory.create_key(&session.tenant, scope, fields.given("key_name").map(str::to_owned)).await {
        Ok((_, key)) => {
            let (title, advice) = ("Your new key", "Send it as “Authorization: Bearer KEY”.");
            session.page(
                Section::Settings,
                title,
                &ShownOnce { title, secrets: &[("Key", &key)], advice, back: ADDRESS },
            )
        }
        Err(error) => refuse(&posted, error).await,
    }
}

pub(super) async fn revoke_key(Path(id): Path, posted: Posted) -> Answer {
    let Session { app, tenant, .. } = &posted.session;
    let consequence = "Whatever uses this key stops working at once, and whoever signed in with it is signed out.";
    let title = &format!("Revoke the key {id}?");
    match posted.ask_first(Question { title, consequence, yes: "Revoke the key", back: ADDRESS }) {
        Some(page) => page,
        None => conclude(&posted, "keys", app.directory.revoke_key(tenant, &id).await).await,
    }
}

pub(super) async fn set_secret(posted: Posted) -> Answer {
    let Posted { session: Session { app, tenant, .. }, fields } = &posted;
    let (name, value) = (fields.get("secret_name").trim(), fields.get("value").trim());
    conclude(&posted, "secrets", app.directory.put_secret(tenant, name, value.to_owned()).await).await
}

pub(super) async fn delete_secret(Path(name): Path, posted: Posted) -> Answer {
    let Session { app, tenant, .. } = &posted.session;
    let (title, consequence) = (&format!("Delete the secret {name}?"), "Its value cannot be brought back.");
    match posted.ask_first(Question { title, consequence, yes: "Delete the secret", back: ADDRESS }) {
        Some(page) => page,
        None => conclude(&posted, "secrets", app.directory.delete_secret(tenant, &name).await).await,
    }
}

pub(super) async fn rotate(posted: Posted) -> Answer {
    let session = &posted.session;
    let advice = "An earlier secret is used too for 72 hours. Your endpoints must accept the new one by then.";
    let question =
        Question { title: "Make a new signing secret?", consequence: advice, yes: "Rotate the secret", back: ADDRESS };
    if let Some(page) = posted.ask_first(question) {
        return page;
    }
    match session.app.directory.rotate_signing_secret(&session.tenant).await {
        Ok(secret) => {
            let (title, secrets) = ("Your new signing secret", &[("Signing secret", secret.as_str())]);
            session.page(Section::Settings, title, &ShownOnce { title, secrets, advice, back: ADDRESS })
        }
        Err(error) => refuse(&posted, error).await,
    }
}
