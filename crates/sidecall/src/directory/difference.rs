//! What replacing a tool file changes. It names places and never values, since those may be secret.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;
use sidecall_core::json;
use sidecall_core::tool::Note;
use utoipa::ToSchema;

use super::contents::Contents;

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Difference {
    /// If true, nothing was changed.
    pub(crate) dry_run: bool,
    pub(crate) tools: Changes,
    /// The top-level keys other than `tools`.
    pub(crate) settings: Changes,
    pub(crate) secrets: Changes,
    /// For each changed tool, JSON pointers to what differs.
    pub(crate) fields: BTreeMap<String, Vec<String>>,
    /// Whether the tools that stay are in another order.
    pub(crate) reordered: bool,
    /// What the new file allows that its author may not have meant.
    pub(crate) notes: Vec<Note>,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub(crate) struct Changes {
    pub(crate) added: Vec<String>,
    pub(crate) changed: Vec<String>,
    pub(crate) removed: Vec<String>,
}

impl Changes {
    fn between<'a, N: AsRef<str> + 'a, V>(
        old: impl IntoIterator<Item = (&'a N, V)>,
        new: impl IntoIterator<Item = (&'a N, V)>,
        mut differs: impl FnMut(&str, &V, &V) -> bool,
    ) -> Self {
        let mut old: IndexMap<_, _> = old.into_iter().map(|(name, was)| (name.as_ref(), Some(was))).collect();
        let mut changes = Self::default();
        for (name, is) in new.into_iter().map(|(name, is)| (name.as_ref(), is)) {
            match old.get_mut(name).and_then(Option::take) {
                None => changes.added.push(name.to_owned()),
                Some(was) if differs(name, &was, &is) => changes.changed.push(name.to_owned()),
                Some(_) => {}
            }
        }
        changes.removed = old.into_iter().filter_map(|(name, left)| left.map(|_| name.to_owned())).collect();
        changes
    }
}

impl Difference {
    pub(super) fn between(old: &Contents, new: &Contents, notes: &[Note], dry_run: bool) -> Self {
        let mut fields = BTreeMap::new();
        let tools = Changes::between(&old.tools, &new.tools, |name, was, is| {
            let mut pointers = Vec::new();
            if !was.says_the_same(is) {
                differing(&was.value(), &is.value(), "", &mut pointers);
            }
            let differs = !pointers.is_empty();
            fields.extend(differs.then(|| (name.to_owned(), pointers)));
            differs
        });
        let [was, is] = [old, new].map(|contents| contents.settings.value().as_object().cloned().unwrap_or_default());
        let staying = new.tools.keys().filter_map(|name| old.tools.get_index_of(name));
        Self {
            dry_run,
            tools,
            settings: Changes::between(&was, &is, |_, was, is| was != is),
            secrets: Changes::between(&old.secrets, &new.secrets, |_, was, is| was != is),
            fields,
            reordered: !staying.is_sorted(),
            notes: notes.to_vec(),
        }
    }
}

fn differing(was: &Value, is: &Value, pointer: &str, found: &mut Vec<String>) {
    let (Value::Object(was), Value::Object(is)) = (was, is) else {
        return found.extend((was != is).then(|| pointer.to_owned()));
    };
    for key in is.keys().chain(was.keys().filter(|key| !is.contains_key(*key))) {
        match (was.get(key), is.get(key)) {
            (Some(was), Some(is)) if was == is => {}
            (Some(was), Some(is)) => differing(was, is, &json::pointer_to(pointer, key), found),
            _ => found.push(json::pointer_to(pointer, key)),
        }
    }
}
