//! Showing a tool file without its secrets, and taking such a file back.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::keys::Kind;
use super::mistake::{Mistake, Mistakes};
use super::node::{Node, each_string, name_of};
use crate::secret::{self, MASK};

/// A file or one tool, with [`MASK`] for each secret. A bare `${NAME}` only names one, and stays.
pub fn masked(file: &Value) -> Value {
    let mut shown = file.clone();
    for found in secrets(file).iter().filter(|found| !found.node.value.as_str().is_some_and(is_reference)) {
        replace(&mut shown, &found.node.pointer, MASK.into());
    }
    shown
}

/// Puts the stored secret in place of each mask in `new`; either may be a file or one tool.
///
/// A secret is kept only for the same field of the same tool with the same URLs. Otherwise whoever may edit a tool
/// could have a secret that they cannot read sent to a server of their own.
pub fn unmask(new: &mut Value, stored: &Value) -> Result<(), Vec<Mistake>> {
    let kept: HashMap<_, _> = secrets(stored).into_iter().map(|found| (found.identity.clone(), found)).collect();
    let mut mistakes = Mistakes::default();
    let mut restored = Vec::new();
    for found in secrets(new).into_iter().filter(|found| *found.node.value == MASK) {
        let problem = match kept.get(&found.identity) {
            Some(old) if old.list_length <= found.list_length => {
                restored.push((found.node.pointer, old.node.value));
                continue;
            }
            Some(_) => "the list is shorter than the stored one, so this mask could stand for any of its secrets",
            None => "a masked secret is kept only while its tool, its field and the URL stay the same",
        };
        mistakes.add(found.node.mistake(problem).fix("send the secret itself, or a `${NAME}` for it"));
    }
    mistakes.into_result()?;
    restored.into_iter().for_each(|(pointer, secret)| replace(new, &pointer, secret.clone()));
    Ok(())
}

/// Every name that a file or tool refers to with `${NAME}`.
pub fn secret_names(file: &Value) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    each_string(file, &mut Vec::new(), &mut |text, _| names.extend(secret::names(text)));
    names
}

pub(super) fn is_reference(text: &str) -> bool {
    text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')).is_some_and(secret::is_name)
}

fn replace(file: &mut Value, pointer: &str, value: Value) {
    *file.pointer_mut(pointer).expect("the pointer was made from an equal value") = value;
}

struct Found<'a> {
    node: Node<'a>,
    identity: Identity<'a>,
    /// How many secrets its field holds.
    list_length: usize,
}

/// What makes a secret of one version of a file the same as one of another.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Identity<'a> {
    tool: Option<&'a str>,
    /// Of the tool or the notification's receiver, and where its tokens come from.
    urls: [Option<&'a str>; 2],
    field: Vec<String>,
    index: usize,
}

fn secrets(file: &Value) -> Vec<Found<'_>> {
    let root = Node::root(file);
    let mut found = Vec::new();
    if let Some(settings) = root.settings() {
        if let Some(secret) = settings.get("signing_secret") {
            collect(secret, Identity::default(), &mut found);
        }
        for receiver in settings.list("notifications") {
            let identity = Identity { urls: [receiver.value["url"].as_str(), None], ..Identity::default() };
            collect(receiver, identity, &mut found);
        }
    }
    for tool in root.tools() {
        let request = tool.value.get("endpoint").filter(|_| tool.kind.key("endpoint").is_some()).unwrap_or(tool.value);
        let urls = [request["url"].as_str(), request["auth"]["oauth2"]["token_url"].as_str()];
        let identity = Identity { tool: name_of(tool.value).or(Some("")), urls, ..Identity::default() };
        collect(tool, identity, &mut found);
    }
    found
}

fn collect<'a>(node: Node<'a>, identity: Identity<'a>, found: &mut Vec<Found<'a>>) {
    let inside = |step: &str| {
        let mut identity = identity.clone();
        identity.field.push(step.to_ascii_lowercase());
        identity
    };
    match (node.kind, node.value) {
        (_, Value::Null) => {}
        (Kind::Secrets, Value::Array(list)) => found.extend(node.items().enumerate().map(|(index, node)| Found {
            node,
            identity: Identity { index, ..identity.clone() },
            list_length: list.len(),
        })),
        (kind, _) if kind.is_secret() => found.push(Found { node, identity, list_length: 1 }),
        (Kind::Map(_) | Kind::Named(_), _) => {
            node.entries().for_each(|(key, entry)| collect(entry, inside(key), found));
        }
        // The only lists with secrets are Audact's headers, which are known by their `key`, not their position.
        (Kind::List(_), _) => node.items().for_each(|item| {
            let identity = inside(item.value["key"].as_str().unwrap_or_default());
            collect(item, identity, found);
        }),
        _ => {}
    }
}
