//! A schema with its `$ref`s put in place and its `allOf`s merged, as a request needs it.
//!
//! Shared references multiply, so the size is bounded: the schema is written one level deeper at a time, and the deepest
//! version within the budget wins. Below that, an object is open to any properties and the endpoint does the checking.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use sidecall_core::arguments::keywords::children_mut;

use super::references::{Document, missing};
use crate::fields::Fields;
use crate::schema::{NUMBERS, is_rule, required_of};

/// Levels of objects and lists. Each takes several of the 64 that a tool file may nest.
const MAX_LEVELS: usize = 8;
/// Schemas within schemas, of any kind.
const MAX_NESTING: usize = 22;
/// The top level is needed whatever the budget, up to this many bytes.
const MAX_TOP_LEVEL: usize = 256 << 10;
/// About what one schema takes apart from its text.
const SCHEMA_BYTES: usize = 48;

const COPIED: &[&str] =
    &["type", "description", "format", "enum", "default", "pattern", "uniqueItems", "nullable", "x-nullable"];
/// The rules that are written out in another way, or that do nothing by themselves.
const FOLLOWED: &[&str] =
    &["$ref", "allOf", "anyOf", "oneOf", "properties", "additionalProperties", "then", "else", "$defs", "definitions"];

pub(super) struct Inliner<'d, 'a> {
    document: &'d Document<'a>,
    budget: usize,
    spent: usize,
    notes: BTreeSet<String>,
}

impl<'d, 'a> Inliner<'d, 'a> {
    pub(super) fn new(document: &'d Document<'a>, budget: usize) -> Self {
        Self { document, budget, spent: 0, notes: BTreeSet::new() }
    }

    pub(super) fn spent(&self) -> usize {
        self.spent
    }

    /// Counts text that goes into the tool by another way.
    pub(super) fn count(&mut self, bytes: usize) {
        self.spent += bytes;
    }

    pub(super) fn into_notes(self) -> BTreeSet<String> {
        self.notes
    }

    pub(super) fn inline(&mut self, schema: &'a Value) -> Result<Map<String, Value>, String> {
        let attempt = |levels, allowed| {
            let mut pass = Pass {
                document: self.document,
                left: allowed,
                open: Vec::new(),
                is_in_last_choice: false,
                was_cut: false,
                notes: BTreeSet::new(),
            };
            pass.schema(schema, levels).map(|inlined| (inlined, allowed - pass.left, pass))
        };
        let Ok(mut best) = attempt(1, MAX_TOP_LEVEL.saturating_sub(self.spent)) else {
            self.spent = MAX_TOP_LEVEL;
            return Err("its parameters are too large for a model's tool".into());
        };
        for levels in 2..=MAX_LEVELS {
            let Some(deeper) =
                best.2.was_cut.then(|| attempt(levels, self.budget.saturating_sub(self.spent)).ok()).flatten()
            else {
                break;
            };
            best = deeper;
        }
        let (mut inlined, size, mut pass) = best;
        drop_read_only(&mut inlined);
        self.spent += size;
        self.notes.append(&mut pass.notes);
        if pass.was_cut {
            self.notes
                .insert("its schema is too large to give whole: the deepest objects accept any properties".into());
        }
        Ok(inlined)
    }
}

struct OverBudget;

struct Pass<'d, 'a> {
    document: &'d Document<'a>,
    left: usize,
    /// The schemas being written, outermost first.
    open: Vec<&'a Value>,
    is_in_last_choice: bool,
    was_cut: bool,
    notes: BTreeSet<String>,
}

impl<'a> Pass<'_, 'a> {
    fn spend(&mut self, bytes: usize) -> Result<(), OverBudget> {
        self.left = self.left.checked_sub(bytes).ok_or(OverBudget)?;
        Ok(())
    }

    /// `levels` is how many levels of properties may still be described.
    fn schema(&mut self, schema: &'a Value, levels: usize) -> Result<Map<String, Value>, OverBudget> {
        self.spend(SCHEMA_BYTES)?;
        let is_recursive = self.open.iter().any(|open| std::ptr::eq(*open, schema));
        if is_recursive || self.open.len() == MAX_NESTING {
            self.was_cut |= !is_recursive;
            self.notes
                .extend(is_recursive.then(|| "where its schema refers to itself, any properties are accepted".into()));
            return Ok(schema.set("type").map(|kind| ("type".to_owned(), kind.clone())).into_iter().collect());
        }
        self.open.push(schema);
        let mut out = self.own_keywords(schema)?;
        self.contents(schema, levels, &mut out)?;
        if let Some(reference) = schema.text("$ref") {
            match self.document.target(reference) {
                Some(target) => merge(&mut out, self.schema(target, levels)?),
                None => drop(self.notes.insert(format!("any value is accepted for {}", missing(reference)))),
            }
        }
        for part in schema.list("allOf") {
            merge(&mut out, self.schema(part, levels)?);
        }
        self.choices(schema, levels, &mut out)?;
        self.open.pop();
        Ok(out)
    }

    /// Branches that are cut short overlap, as do those told apart by a discriminator, so `oneOf` becomes `anyOf`.
    fn choices(&mut self, schema: &'a Value, levels: usize, out: &mut Map<String, Value>) -> Result<(), OverBudget> {
        let mut branches = schema.list("oneOf").iter().chain(schema.list("anyOf")).peekable();
        // Choices of choices multiply like properties do.
        if levels == 0 && self.is_in_last_choice {
            self.was_cut |= branches.peek().is_some();
            return Ok(());
        }
        self.is_in_last_choice = levels == 0;
        let mut choices = branches.map(|choice| self.schema(choice, levels)).collect::<Result<Vec<_>, _>>()?;
        self.is_in_last_choice = false;
        choices.dedup();
        if choices.len() == 1 {
            merge(out, choices.remove(0));
        } else if !choices.is_empty() {
            out.insert("anyOf".into(), choices.into());
        }
        Ok(())
    }

    fn own_keywords(&mut self, schema: &Value) -> Result<Map<String, Value>, OverBudget> {
        let mut out = Map::new();
        for (key, value) in schema.as_object().into_iter().flatten() {
            self.spend(1)?;
            let name = key.as_str();
            if COPIED.contains(&name) || NUMBERS.contains(&name) || matches!(name, "readOnly" | "const") {
                self.spend(size(value))?;
                // In a tool file a `const` is always sent; here it only limits what may be.
                let (key, value) = if name == "const" { ("enum", json!([value])) } else { (name, value.clone()) };
                out.insert(key.to_owned(), value);
            } else if is_rule(name, value) && !FOLLOWED.contains(&name) && (name != "items" || value.is_array()) {
                self.notes.insert(format!("`{name}` in its schema is left to the endpoint to check"));
            }
        }
        Ok(out)
    }

    fn contents(&mut self, schema: &'a Value, levels: usize, out: &mut Map<String, Value>) -> Result<(), OverBudget> {
        if let Some(items) = schema.set("items").filter(|items| items.is_object()) {
            out.insert("items".into(), self.schema(items, levels)?.into());
        }
        let others = schema.set("additionalProperties");
        let has_properties = schema.entries("properties").next().is_some();
        if has_properties {
            out.entry("type").or_insert("object".into());
        }
        let Some(levels) = levels.checked_sub(1) else {
            self.was_cut |= has_properties || others.is_some_and(Value::is_object);
            return Ok(());
        };
        if has_properties {
            let mut properties = Map::new();
            for (name, property) in schema.entries("properties") {
                self.spend(name.len())?;
                properties.insert(name.clone(), self.schema(property, levels)?.into());
            }
            out.insert("properties".into(), properties.into());
        }
        // `false` is left out: sidecall drops undeclared properties by itself, which spares the model a retry.
        match others {
            Some(others @ Value::Object(_)) => {
                drop(out.insert("additionalProperties".into(), self.schema(others, levels)?.into()));
            }
            _ if others == Some(&Value::Bool(true)) || schema.has_any(&["patternProperties"]) => {
                out.insert("additionalProperties".into(), true.into());
            }
            _ => {}
        }
        let required = json!(required_of(schema));
        self.spend(size(&required))?;
        out.insert("required".into(), required);
        Ok(())
    }
}

fn size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 4,
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(map) => map.iter().map(|(key, value)| key.len() + size(value)).sum(),
        _ => 4,
    }
}

/// Adds what `part` asks for. Where both say something, `into` is the more specific and wins.
pub(super) fn merge(into: &mut Map<String, Value>, part: Map<String, Value>) {
    if into.is_empty() {
        *into = part;
        return;
    }
    for (key, value) in part {
        match (key.as_str(), into.get_mut(&key), value) {
            (_, None, value) => drop(into.insert(key, value)),
            ("required", Some(Value::Array(names)), Value::Array(more)) => names.extend(more),
            ("items", Some(Value::Object(items)), Value::Object(more)) => merge(items, more),
            ("properties", Some(Value::Object(properties)), Value::Object(more)) => {
                for (name, schema) in more {
                    match (properties.get_mut(&name), schema) {
                        (Some(Value::Object(known)), Value::Object(schema)) => merge(known, schema),
                        (_, schema) => drop(properties.insert(name, schema)),
                    }
                }
            }
            _ => {}
        }
    }
}

/// Removes the properties that only answers hold. It runs after merging, since `required` may sit in another part.
fn drop_read_only(schema: &mut Map<String, Value>) {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        let read_only: BTreeSet<String> =
            properties.iter().filter(|(_, it)| it.is_on("readOnly")).map(|(name, _)| name.clone()).collect();
        properties.retain(|name, _| !read_only.contains(name));
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|name| name.as_str().is_some_and(|name| !read_only.contains(name)));
        }
    }
    children_mut(schema).filter_map(Value::as_object_mut).for_each(drop_read_only);
}
