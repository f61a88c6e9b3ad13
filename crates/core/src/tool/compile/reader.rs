//! Reads single values, with `${NAME}` expanded. What `form` has already reported reads as absent.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::MAX_SIGNING_SECRETS;
use crate::request::SpecMistake;
use crate::secret::Text;
use crate::tool::form::Lookup;
use crate::tool::mistake::{Mistake, Mistakes};
use crate::tool::node::Node;

const MAX_SECRET_BYTES: usize = 4096;

pub(super) struct Reader<'a> {
    pub(super) lookup: Lookup<'a>,
    pub(super) mistakes: Mistakes,
}

/// Signing secrets, and where each stands. Those that the tenant has apart from the file stand nowhere.
#[derive(Clone, Default)]
pub(super) struct Secrets {
    pub(super) values: Vec<String>,
    pub(super) pointers: Vec<String>,
}

impl Secrets {
    pub(super) fn inherited(values: &[String]) -> Self {
        Self { values: values.to_vec(), pointers: Vec::new() }
    }
}

impl Reader<'_> {
    pub(super) fn report(&mut self, mistake: Mistake) {
        self.mistakes.add(mistake);
    }

    pub(super) fn report_at(&mut self, pointer: &str, SpecMistake { problem, fix, .. }: SpecMistake) {
        self.report(Mistake::new(pointer, problem).maybe_fix(fix));
    }

    pub(super) fn expand(&self, raw: &str) -> Option<Text> {
        Text::expand(raw, self.lookup).ok()
    }

    pub(super) fn text(&self, node: &Node) -> Option<Text> {
        self.expand(node.value.as_str()?)
    }

    pub(super) fn string(&self, node: &Node) -> Option<String> {
        self.text(node).map(|text| text.as_str().to_owned())
    }

    pub(super) fn string_at(&self, map: &Node, key: &str) -> Option<String> {
        self.string(&map.get(key)?)
    }

    /// A header's or query parameter's value, which may also be a number or a boolean.
    pub(super) fn scalar(&self, node: &Node) -> Text {
        match node.value {
            Value::Number(_) | Value::Bool(_) => Text::plain(&node.value.to_string()),
            _ => self.text(node).unwrap_or_default(),
        }
    }

    pub(super) fn choice<T: DeserializeOwned>(&self, map: &Node, key: &str) -> Option<T> {
        serde_json::from_value(self.string_at(map, key)?.into()).ok()
    }

    /// The value of a `signing_secret` key, if there is one.
    pub(super) fn secrets(&mut self, node: Option<Node>) -> Option<Secrets> {
        let node = node?;
        if node.value.as_array().is_some_and(|list| !(1..=MAX_SIGNING_SECRETS).contains(&list.len())) {
            let mistake = node.mistake(format!("a list of signing secrets has 1 to {MAX_SIGNING_SECRETS} entries"));
            self.report(mistake.fix("list the old and the new secret"));
        }
        let nodes = if node.value.is_array() { node.items().take(MAX_SIGNING_SECRETS).collect() } else { vec![node] };
        let mut secrets = Secrets::default();
        for node in nodes {
            match self.string(&node) {
                Some(secret) if secret.trim().is_empty() => {
                    self.report(node.mistake("the signing secret is empty").fix("give it a value, or leave it out"));
                }
                Some(secret) if secret.len() > MAX_SECRET_BYTES => {
                    self.report(node.mistake(format!("the signing secret is longer than {MAX_SECRET_BYTES} bytes")));
                }
                Some(secret) => {
                    secrets.values.push(secret);
                    secrets.pointers.push(node.pointer);
                }
                None => {}
            }
        }
        Some(secrets)
    }
}
