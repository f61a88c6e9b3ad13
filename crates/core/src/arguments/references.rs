//! Local `$ref`s: finding what they name, and keeping them true when a schema is rewritten.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet, VecDeque};

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::keywords::{self, DEFINITIONS, Located};

/// Keywords that make a schema a document or a landmark of its own, which a copy of it must not be.
const IDENTIFIERS: [&str; 3] = ["$id", "$anchor", "$dynamicAnchor"];

/// Keywords that only describe, so that the one beside a `$ref` can replace the target's.
const ANNOTATIONS: [&str; 7] = ["title", "description", "default", "examples", "deprecated", "$comment", "$schema"];

pub(super) struct References<'a> {
    root: &'a Value,
    anchors: OnceCell<HashMap<&'a str, Located<'a>>>,
}

impl<'a> References<'a> {
    pub(super) fn of(root: &'a Value) -> Self {
        Self { root, anchors: OnceCell::new() }
    }

    /// What the `$ref` of `schema` names, if it has one that leads to a schema in this document.
    pub(super) fn target(&self, schema: &Value) -> Option<Located<'a>> {
        let fragment = percent_decode_str(schema.get("$ref")?.as_str()?.strip_prefix('#')?).decode_utf8().ok()?;
        if !fragment.is_empty() && !fragment.starts_with('/') {
            return self.anchors.get_or_init(|| anchors(self.root)).get(&*fragment).cloned();
        }
        let schema = self.root.pointer(&fragment).filter(|schema| keywords::is_schema(schema))?;
        Some(Located { pointer: fragment.into_owned(), schema })
    }

    /// Makes `schema`, whose `$ref`s point into this document, a document of its own: its `$defs` become copies of
    /// exactly what it still refers to.
    pub(super) fn detach(&self, mut schema: Value) -> Value {
        let mut copies = Copies::default();
        self.repoint(&mut schema, &mut copies);
        let mut definitions = Map::new();
        while let Some((name, original)) = copies.waiting.pop_front() {
            let mut copy = bare_copy(original);
            self.repoint(&mut copy, &mut copies);
            definitions.insert(name, copy);
        }
        if let Some(schema) = schema.as_object_mut().filter(|_| !definitions.is_empty()) {
            schema.insert("$defs".to_owned(), definitions.into());
        }
        schema
    }

    fn repoint(&self, schema: &mut Value, copies: &mut Copies<'a>) {
        if let Some(target) = self.target(schema) {
            schema["$ref"] = format!("#/$defs/{}", copies.name_for(&target)).into();
        }
        let Value::Object(schema) = schema else { return };
        schema
            .retain(|keyword, _| !DEFINITIONS.contains(&keyword.as_str()) && !IDENTIFIERS.contains(&keyword.as_str()));
        for child in keywords::children_mut(schema) {
            self.repoint(child, copies);
        }
    }
}

#[derive(Default)]
struct Copies<'a> {
    names: HashMap<*const Value, String>,
    taken: HashSet<String>,
    waiting: VecDeque<(String, &'a Value)>,
}

impl<'a> Copies<'a> {
    /// The target's own name where that is free, since it may tell the model something.
    fn name_for(&mut self, target: &Located<'a>) -> &str {
        self.names.entry(target.identity()).or_insert_with(|| {
            let last = target.pointer.rsplit_once('/').map_or("root", |(_, last)| last);
            let mut name = last.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
            while !self.taken.insert(name.clone()) {
                name = format!("{name}_{}", self.taken.len());
            }
            self.waiting.push_back((name.clone(), target.schema));
            name
        })
    }
}

fn anchors(root: &Value) -> HashMap<&str, Located<'_>> {
    let mut anchors = HashMap::new();
    let mut waiting = vec![Located::root(root)];
    while let Some(place) = waiting.pop() {
        let text = |keyword| place.schema.get(keyword).and_then(Value::as_str);
        let name = text("$anchor").or_else(|| text("$id").or(text("id"))?.strip_prefix('#'));
        waiting.extend(place.children(|_| true));
        anchors.extend(name.map(|name| (name, place)));
    }
    anchors
}

/// A copy of `schema` without what belongs only at the top of a document.
pub(super) fn bare_copy(schema: &Value) -> Value {
    let Value::Object(schema) = schema else { return schema.clone() };
    let kept = schema.iter().filter(|(keyword, _)| *keyword != "$schema" && !DEFINITIONS.contains(&keyword.as_str()));
    kept.map(|(keyword, value)| (keyword.clone(), value.clone())).collect()
}

/// Replaces the `$ref` of `schema` by `target`, keeping the meaning of the keywords beside it.
pub(super) fn write_out(schema: &mut Map<String, Value>, target: Value) {
    schema.shift_remove("$ref");
    let agrees = |(keyword, value): (&String, &Value)| {
        ANNOTATIONS.contains(&keyword.as_str()) || schema.get(keyword).is_none_or(|own| own == value)
    };
    match target {
        Value::Bool(true) => {}
        Value::Object(mut merged) if merged.iter().all(agrees) => {
            merged.append(schema);
            *schema = merged;
        }
        apart => add_condition(schema, apart),
    }
}

/// Adds a schema that must hold as well.
pub(super) fn add_condition(schema: &mut Map<String, Value>, condition: Value) {
    if let Value::Array(conditions) = schema.entry("allOf").or_insert_with(|| Value::Array(Vec::new())) {
        conditions.push(condition);
    }
}
