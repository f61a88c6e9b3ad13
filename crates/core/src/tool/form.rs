//! Checks a file against the table of keys: unknown and missing keys, types, ranges and `${NAME}` references.

use std::cell::Cell;
use std::collections::HashSet;

use serde_json::{Map, Value};

use super::keys::{Key, Kind, METHODS};
use super::mistake::{Mistake, Mistakes, Spot, quoted};
use super::node::{Node, each_string};
use super::suggest::{did_you_mean, listed, nearest};
use crate::json;
use crate::secret::{ExpandError, MASK, Text};

pub(super) type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

/// A long secret that is used very often could otherwise make a small file fill the memory.
const MAX_EXPANDED_BYTES: usize = 64 << 20;

/// Fails with a mistake after which it is no use going on.
pub(super) fn check(root: &Node, secrets: Lookup, mistakes: &mut Mistakes) -> Result<(), Mistake> {
    if !root.value.is_object() && !root.value.is_array() {
        return Err(root.mistake("this is no tool file").fix("write a map with `tools`, a list of tools, or one tool"));
    }
    let expanded = Cell::new(0);
    let lookup = &|name: &str| {
        let value = if expanded.get() > MAX_EXPANDED_BYTES { String::new() } else { secrets(name)? };
        expanded.set(expanded.get() + value.len());
        Some(value)
    };
    Form { lookup, mistakes, unset: HashSet::new() }.check(root, None);
    if expanded.get() > MAX_EXPANDED_BYTES {
        return Err(
            root.mistake(format!("the `${{NAME}}` references expand to more than {} MiB", MAX_EXPANDED_BYTES >> 20))
        );
    }
    Ok(())
}

struct Form<'a> {
    lookup: Lookup<'a>,
    mistakes: &'a mut Mistakes,
    /// An unset name is one mistake, however often it is used.
    unset: HashSet<String>,
}

impl Form<'_> {
    fn check(&mut self, node: &Node, parent: Option<Kind>) {
        match (node.kind, node.value) {
            _ if self.mistakes.is_full() => {}
            (Kind::Ignored, _) | (Kind::Flag, Value::Bool(_)) | (Kind::Seconds, Value::Number(_)) => {}
            (Kind::Scalar | Kind::Header, Value::Bool(_)) => {}
            (Kind::Scalar | Kind::Header, Value::Number(number)) if !number.is_f64() => {}
            (Kind::Whole { .. }, _) if node.whole().is_some() => {}
            (Kind::Map(_), Value::Object(map)) => self.check_map(node, map, parent),
            (Kind::Named(_), Value::Object(_)) => {
                node.clone().entries().for_each(|(_, entry)| self.check(&entry, None));
            }
            (Kind::List(_) | Kind::Secrets, Value::Array(_)) => {
                node.clone().items().for_each(|item| self.check(&item, parent));
            }
            (Kind::Schema, schema @ Value::Object(_)) => each_string(schema, &mut Vec::new(), &mut |raw, steps| {
                self.expand(raw, || steps.iter().fold(node.pointer.clone(), |at, step| json::pointer_to(&at, step)));
            }),
            (kind, Value::String(raw)) if kind.is_secret() && raw == MASK => {
                self.mistakes
                    .add(node.mistake("this is a mask, not the secret").fix("write the secret, or a `${NAME}` for it"));
            }
            (Kind::Choice(names), Value::String(raw)) => self.check_choice(node, raw, &names(), str::eq),
            (Kind::Method, Value::String(raw)) => self.check_choice(node, raw, &METHODS, str::eq_ignore_ascii_case),
            (kind, Value::String(raw)) if is_text(kind) => _ = self.expand(raw, || node.pointer.clone()),
            _ => self.mistakes.add(wrong_type(node)),
        }
    }

    fn check_map(&mut self, node: &Node, map: &Map<String, Value>, parent: Option<Kind>) {
        let mut misspelled = HashSet::new();
        for (name, value) in map {
            match node.entry(name, value) {
                Some(_) if value.is_null() => {}
                Some(entry) => self.check(&entry, Some(node.kind)),
                None if self.mistakes.is_full() => {}
                None => {
                    let (fix, meant) = place_for(name, node.kind, parent);
                    misspelled.extend(meant);
                    let pointer = json::pointer_to(&node.pointer, name);
                    self.mistakes
                        .add(Mistake::new(pointer, format!("unknown key {}", quoted(name))).fix(fix).at(Spot::Key));
                }
            }
        }
        for Key { name, about, .. } in node.kind.keys().filter(|key| key.is_required) {
            if node.value[name].is_null() && !misspelled.contains(name) {
                self.mistakes.add(node.mistake(format!("`{name}` is missing")).fix(format!("add `{name}`. {about}")));
            }
        }
    }

    fn check_choice(&mut self, node: &Node, raw: &str, names: &[impl AsRef<str>], same: fn(&str, &str) -> bool) {
        let names = || names.iter().map(AsRef::as_ref);
        let Some(text) = self.expand(raw, || node.pointer.clone()) else { return };
        if !names().any(|name| same(name, text.as_str())) {
            let problem = format!("{} is not one of {}", quoted(raw), listed(names()));
            self.mistakes.add(node.mistake(problem).maybe_fix(nearest(raw, names()).map(did_you_mean)));
        }
    }

    fn expand(&mut self, raw: &str, pointer: impl Fn() -> String) -> Option<Text> {
        match Text::expand(raw, self.lookup) {
            Ok(text) => return Some(text),
            Err(_) if self.mistakes.is_full() => {}
            Err(ExpandError::Unset(names)) => {
                for name in names.into_iter().filter(|name| self.unset.insert(name.clone())) {
                    let fix = "set it in the environment for a local file, or as a secret of the tenant for the API";
                    self.mistakes.add(Mistake::new(pointer(), format!("{} is not set", quoted(&name))).fix(fix));
                }
            }
            Err(malformed) => self.mistakes.add(Mistake::new(pointer(), malformed)),
        }
        None
    }
}

fn is_text(kind: Kind) -> bool {
    kind.is_secret() || matches!(kind, Kind::Text | Kind::Url | Kind::Scalar)
}

/// The fix for an unknown key, and the key of this map that it stands for or belongs under.
fn place_for(name: &str, map: Kind, parent: Option<Kind>) -> (String, Option<&'static str>) {
    let names = || map.keys().map(|key| key.name);
    if let Some(inner) = map.keys().find(|key| key.name != "defaults" && key.kind.key(name).is_some()) {
        (format!("move it under `{}`", inner.name), Some(inner.name))
    } else if parent.is_some_and(|parent| parent.key(name).is_some()) {
        ("move it one level up".to_owned(), None)
    } else if let Some(meant) = nearest(name, names()) {
        (did_you_mean(meant), Some(meant))
    } else {
        let useful = map.keys().filter(|key| !matches!(key.kind, Kind::Ignored)).map(|key| key.name);
        (format!("the keys here are {}", listed(useful)), None)
    }
}

/// It does not repeat the value, which may be a secret in the wrong place.
fn wrong_type(node: &Node) -> Mistake {
    let keys = |map: Kind| listed(map.keys().take(4).map(|key| key.name));
    let wanted = match node.kind {
        Kind::Flag => "`true` or `false`".to_owned(),
        Kind::Seconds => "a number of seconds".to_owned(),
        Kind::Whole { min, max } => format!("a whole number from {min} to {max}"),
        Kind::Choice(names) => format!("one of {}", listed(names().iter().map(String::as_str))),
        Kind::Method => format!("one of {}", listed(METHODS)),
        Kind::Schema => "a JSON Schema of an object".to_owned(),
        Kind::Map(_) => format!("a map with keys such as {}", keys(node.kind)),
        Kind::Named(_) => "a map".to_owned(),
        Kind::List(item @ Kind::Map(_)) => format!("a list of maps with {}", keys(*item)),
        Kind::List(_) => "a list".to_owned(),
        _ => "text".to_owned(),
    };
    let (found, fix) = match (node.value, node.kind) {
        (Value::Number(number), Kind::Whole { .. }) => (number.to_string(), None),
        (Value::Null, _) => ("nothing".to_owned(), Some("give it a value, or remove it")),
        (Value::Number(_), kind) => ("a number".to_owned(), is_text(kind).then_some("put it in quotes")),
        (Value::Bool(_), kind) => ("a boolean".to_owned(), is_text(kind).then_some("put it in quotes")),
        (Value::String(_), kind) => ("text".to_owned(), instead_of_text(kind)),
        (Value::Array(_), _) => ("a list".to_owned(), None),
        (Value::Object(_), _) => ("a map".to_owned(), None),
    };
    node.mistake(format!("expected {wanted}, found {found}")).maybe_fix(fix)
}

fn instead_of_text(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::Flag => Some("write `true` or `false` without quotes"),
        Kind::Seconds => Some("write plain digits such as 20 or 0.5, with no quotes and no unit"),
        Kind::Whole { .. } => Some("write plain digits, with no quotes and no unit"),
        Kind::List(Kind::Text) => Some("put it in `[` and `]`"),
        _ => None,
    }
}
