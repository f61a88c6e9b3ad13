//! Adding and removing the receivers of notifications, which are the `notifications` of the tool file.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::form::{Posted, Question};
use super::page::{Answer, Path};
use super::session::Session;
use super::settings::{ADDRESS, conclude};
use crate::api::ApiError;
use crate::tenant::Tenants;

/// `edit` also gets each receiver's key, in the order of the list.
async fn change(
    Session { app, tenant, .. }: &Session,
    edit: impl FnOnce(&mut Vec<Value>, Vec<&str>) -> Result<(), ApiError>,
) -> Result<(), ApiError> {
    let _turn = app.directory.turn_for_file(tenant).await?;
    // The session's snapshot is from before this turn.
    let latest = Tenants::get(&*app.directory, tenant.key).unwrap_or_else(|| tenant.clone());
    let mut file = app.directory.config(tenant)?;
    let mut receivers = file["notifications"].as_array().cloned().unwrap_or_default();
    edit(&mut receivers, latest.tools.notifications.iter().map(|receiver| receiver.key.as_str()).collect())?;
    file["notifications"] = receivers.into();
    app.directory.put_config(tenant, file, BTreeMap::new(), false).await?;
    Ok(())
}

pub(super) async fn add(posted: Posted) -> Answer {
    let given =
        ["url", "signing_secret", "dialect"].map(|key| Some((key.to_owned(), json!(posted.fields.given(key)?))));
    let adding = change(&posted.session, |receivers, _| {
        receivers.push(Value::Object(given.into_iter().flatten().collect()));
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
    let removing = change(&posted.session, |receivers, keys| {
        let at = keys.iter().position(|each| *each == key).filter(|_| keys.len() == receivers.len());
        receivers.remove(at.ok_or_else(|| ApiError::not_found("this receiver is no longer in the tool file"))?);
        Ok(())
    });
    conclude(&posted, "notifications", removing.await).await
}
