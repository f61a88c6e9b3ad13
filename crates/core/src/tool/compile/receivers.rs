//! Compiles `notifications`.
//!
//! A notification has the same `type` as the request for a tool with no endpoint. If it had that request's URL or
//! signature too, it could be taken for a request to act.

use std::collections::HashSet;

use sha2::{Digest, Sha256};
use url::Url;

use super::reader::{Reader, Secrets};
use super::{Inherited, Shared};
use crate::dialect::Dialect;
use crate::request::{Blueprint, Place};
use crate::secret::Text;
use crate::tool::mistake::Mistake;
use crate::tool::node::Node;
use crate::tool::set::Receiver;

/// Each dispatch queues one notification for each.
const MAX_RECEIVERS: usize = 20;
const KEY_BYTES: usize = 16;

pub(super) fn compile(list: Option<Node>, shared: &Shared, tenant: &Inherited, reader: &mut Reader) -> Vec<Receiver> {
    let webhook = shared.webhook_url.as_ref().and_then(|url| reader.text(url)).and_then(|url| resource(&url));
    let mut receivers = Vec::new();
    let mut keys = HashSet::new();
    for (index, node) in list.into_iter().flat_map(Node::items).enumerate() {
        if index == MAX_RECEIVERS {
            reader.report(node.mistake(format!("there are more than {MAX_RECEIVERS} receivers of notifications")));
            break;
        }
        let dialect = reader.choice(&node, "dialect").unwrap_or_default();
        let secrets = own_secrets(&node, dialect, reader);
        for (secret, pointer) in secrets.values.iter().zip(&secrets.pointers) {
            if shared.secrets.values.contains(secret) || tenant.signing_secrets.contains(secret) {
                let problem = "a notification signed with the tenant's secret would be taken for a request to act";
                reader.report(Mistake::new(pointer, problem).fix("give this receiver a secret of its own"));
            }
        }
        let Some((url_node, url)) = node.get("url").and_then(|url| Some((url.clone(), reader.text(&url)?))) else {
            continue;
        };
        let key = hex::encode(&Sha256::digest(url.as_str())[..KEY_BYTES]);
        if webhook.is_some() && resource(&url) == webhook {
            let mistake = url_node.mistake("a notification sent to `webhook_url` would be taken for a request to act");
            reader.report(mistake.fix("use another URL, such as another path on the same server"));
        } else if !keys.insert(key.clone()) {
            reader.report(url_node.mistake("this URL is already in `notifications`").fix("remove one of the two"));
        }
        match Blueprint::for_notification(&url, secrets.values, dialect) {
            Ok(blueprint) => receivers.push(Receiver { key, blueprint }),
            Err(mistakes) => mistakes.into_iter().for_each(|mistake| match mistake.place {
                Place::SigningSecret(index) => reader.report_at(&secrets.pointers[index], mistake),
                _ => reader.report_at(&url_node.pointer, mistake),
            }),
        }
    }
    receivers
}

fn own_secrets(receiver: &Node, dialect: Dialect, reader: &mut Reader) -> Secrets {
    let secrets = reader.secrets(receiver.get("signing_secret"));
    if secrets.is_none() && dialect != Dialect::Unsigned && receiver.value.is_object() {
        let mistake = receiver.mistake("`signing_secret` is missing");
        reader.report(mistake.fix("give this receiver a secret of its own, or set `dialect: unsigned`"));
    }
    secrets.unwrap_or_default()
}

/// The URL without the differences that servers usually ignore.
fn resource(url: &Text) -> Option<Url> {
    let mut url = Url::parse(url.as_str()).ok()?;
    let path = url.path().trim_end_matches('/').to_owned();
    url.set_path(&path);
    Some(url)
}
