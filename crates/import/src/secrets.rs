//! Gives each credential one readable `${NAME}`, and finds copies of its value wherever else they turn up.

use std::collections::BTreeSet;

use aho_corasick::{AhoCorasick, MatchKind};
use heck::ToShoutySnakeCase;
use indexmap::IndexMap;
use sidecall_core::percent;

use crate::names::{self, Unique};
use crate::report::Secret;
use crate::text::{Hidden, escape, escape_template};

/// Shorter values turn up in ordinary text by chance.
const MIN_TRACED_LENGTH: usize = 12;
pub(crate) const REMOVED: &str = "[removed]";

#[derive(Default)]
pub(crate) struct Secrets {
    /// By service and identity.
    named: IndexMap<(String, String), Secret>,
    unique: Unique,
    /// Values seen in the source, and their names.
    values: IndexMap<String, String>,
}

/// Whose credential it is, for its name: `service` starts it, and `tool` tells apart two of the same kind.
#[derive(Clone, Copy)]
pub(crate) struct Owner<'a> {
    pub(crate) service: &'a str,
    pub(crate) tool: &'a str,
}

impl Secrets {
    pub(crate) fn name(&mut self, hidden: &Hidden, owner: Owner<'_>) -> String {
        let service = if hidden.is_shared { "" } else { owner.service };
        let key = (service.to_owned(), hidden.identity.clone());
        if let Some(secret) = self.named.get(&key) {
            return secret.name.clone();
        }
        let mut wanted = variable_name(service, &hidden.hint);
        if self.unique.is_taken(&wanted) {
            wanted = variable_name(owner.tool, &hidden.hint);
        }
        let name = self.unique.take(&wanted);
        if hidden.is_in_source && hidden.identity.len() >= MIN_TRACED_LENGTH {
            self.values.entry(hidden.identity.clone()).or_insert_with(|| name.clone());
        }
        let purpose = match owner.tool {
            _ if hidden.is_shared && !hidden.is_in_source => hidden.purpose.clone(),
            tool => format!("{}; first used by {}", hidden.purpose, names::plain(tool, "a tool")),
        };
        self.named.insert(key, Secret { name: name.clone(), purpose });
        name
    }

    pub(crate) fn tracer(&mut self) -> Tracer {
        self.name_encoded_values();
        let spellings = self.values.iter().flat_map(|(value, name)| {
            [value.clone(), escape(value), escape_template(value)].map(|spelling| (spelling, Some(name.clone())))
        });
        let references = self.named.values().map(|secret| (reference(&secret.name), None));
        let patterns: IndexMap<_, _> = spellings.chain(references).collect();
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(patterns.keys());
        let finder = finder.expect("an import file is too small to overflow the automaton");
        Tracer { finder, names: patterns.into_values().collect() }
    }

    /// A `${NAME}` goes into a URL as it is, so a copy that stands there percent-encoded needs a name of its own.
    fn name_encoded_values(&mut self) {
        for (value, plain_name) in self.values.clone() {
            let encoded = percent::value(&value).to_string();
            if !self.values.contains_key(&encoded) {
                let name = self.unique.take(&format!("{plain_name}_ENCODED"));
                let purpose = format!("the value of {plain_name}, percent-encoded for a URL");
                self.values.insert(encoded.clone(), name.clone());
                self.named.insert((plain_name, encoded), Secret { name, purpose });
            }
        }
    }

    pub(crate) fn among(self, used: &BTreeSet<String>) -> impl Iterator<Item = Secret> {
        self.named.into_values().filter(|secret| used.contains(&secret.name))
    }
}

pub(crate) fn reference(name: &str) -> String {
    format!("${{{name}}}")
}

fn variable_name(prefix: &str, hint: &str) -> String {
    let shout = |text: &str| names::plain(text, "").to_shouty_snake_case();
    let (prefix, hint) = (shout(prefix), shout(hint));
    let hint = hint.strip_prefix("X_").unwrap_or(&hint);
    let name = if hint.starts_with(&prefix) { hint.to_owned() } else { format!("{prefix}_{hint}") };
    // A foreign file must not get to name `HOME`, or sidecall's own keys.
    let is_reserved = !name.contains('_') || name.starts_with("SIDECALL_");
    names::identifier(&if is_reserved { format!("API_{name}") } else { name }, "API_KEY")
}

/// Finds the values of known credentials in any text.
pub(crate) struct Tracer {
    finder: AhoCorasick,
    /// `None` for a `${NAME}`, which is looked for so that nothing inside it is taken for a copy.
    names: Vec<Option<String>>,
}

impl Tracer {
    pub(crate) fn is_in(&self, text: &str) -> bool {
        self.finder.find_iter(text).any(|found| self.names[found.pattern()].is_some())
    }

    /// For text that is sent: it still means the same once the names are set.
    pub(crate) fn refer(&self, text: &str) -> String {
        self.replace(text, reference)
    }

    /// For text that the model or a person reads.
    pub(crate) fn remove(&self, text: &str) -> String {
        self.replace(text, |_| REMOVED.to_owned())
    }

    fn replace(&self, text: &str, with: impl Fn(&str) -> String) -> String {
        let mut replaced = String::new();
        self.finder.replace_all_with(text, &mut replaced, |found, matched, out| {
            out.push_str(self.names[found.pattern()].as_deref().map(&with).as_deref().unwrap_or(matched));
            true
        });
        replaced
    }
}
