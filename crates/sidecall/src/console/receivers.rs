//! Adding and removing the receivers of notifications, which are the `notifications` of the tool file.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sidecall_core::tool::Receiver;

use super::form::{Posted, Question};
use super::page::{Answer, Path};
use super::session::Session;
use super::settings::{ADDRESS, conclude};
use crate::api::ApiError;
use crate::directory::DirectoryError;

/// `edit` also gets the receivers as they are compiled, in the order of the list.
async fn change(
    Session { app, tenant, .. }: &Session,
    edit: impl Fn(&mut Vec<Value>, &[Receiver]) -> Result<(), DirectoryError>,
) -> Result<(), ApiError> {
    let _turn = app.directory.turn_for_file(tenant).await?;
    let changing = app.directory.edit_config(tenant, BTreeMap::new(), |mut file, tools| {
        let mut receivers = file["notifications"].as_array().cloned().unwrap_or_default();
        edit(&mut receivers, &tools.notifications)?;
        file["notifications"] = receivers.into();
        Ok(file)
    });
    Ok(changing.await?)
}

pub(super) async fn add(posted: Posted) -> Answer {
    let given =
        ["url", "signing_secret", "dialect"].map(|key| Some((key.to_owned(), json!(posted.fields.given(key)?))));
    let adding = change(&posted.session, |receivers, _| {
        receivers.push(Value::Object(given.iter().flatten().cloned().collect()));
        Ok(())
    });
    conclude(&posted, "notifications", adding.await).await
}

pub(super) async fn remove(Path(key): Path, posted: Posted) -> Answer {
    let consequence = "It gets no more notifications, not even those that are still waiting.";
    let question = Question { title: "Remove this receiver?", consequence, yes: "Remove the receiver", back: ADDRESS };
    if let Some(page) = posted.ask_first(question) {
        return page;
    }
    let removing = change(&posted.session, |receivers, compiled| {
        let at = compiled.iter().position(|each| each.key == key).filter(|_| compiled.len() == receivers.len());
        receivers.remove(at.ok_or_else(|| DirectoryError::Missing("receiver", key.clone()))?);
        Ok(())
    });
    conclude(&posted, "notifications", removing.await).await
}
