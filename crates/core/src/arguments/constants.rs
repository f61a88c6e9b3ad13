//! Takes the constants out of a schema.
//!
//! Whether a `const` is a constant depends on the way to it, not on where it is written: one definition may be used
//! both as a plain property and inside `items`. So the schemas on the way to a constant are copied and edited, and
//! every other use keeps the original.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::keywords::{self, Located};
use super::references::{References, bare_copy, write_out};
use super::{Constant, SchemaMistake};

/// Definitions that use each other twice double the constants with every level, so the work is capped.
const MAX_STEPS: usize = 100_000;
const MAX_COPIED_BYTES: usize = 4 * 1024 * 1024;
const MAX_DEPTH: usize = 200;

pub(super) struct Split {
    pub(super) visible: Value,
    pub(super) constants: Vec<Constant>,
    pub(super) hidden: Hidden,
}

/// The part of a value that the model may not fill in.
#[derive(Debug, Default)]
pub(super) struct Hidden {
    /// A constant, or an object that holds only constants.
    whole: bool,
    /// The properties that are hidden, or hold something hidden.
    pub(super) inside: IndexMap<String, Hidden>,
}

impl Hidden {
    pub(super) fn hides(&self, name: &str) -> bool {
        self.inside.get(name).is_some_and(|inner| inner.whole)
    }
}

pub(super) fn split(parameters: &Value) -> Result<Split, SchemaMistake> {
    let mut search = Search {
        references: References::of(parameters),
        open: Vec::new(),
        barren: HashSet::new(),
        steps_left: MAX_STEPS,
        bytes_left: MAX_COPIED_BYTES,
    };
    let too_many = || {
        let problem = "the ways to this schema's constants are too many or too long to follow";
        SchemaMistake::new("", problem, "nest fewer `$ref`s, or write `enum: [VALUE]` where no constant is meant")
    };
    let mut found = Found::default();
    if mentions_const(parameters) {
        search.visit(&Located::root(parameters), &mut found, true).ok_or_else(too_many)?;
    }
    let mut constants = Vec::new();
    let hidden = found.conclude(&mut Vec::new(), &mut constants);
    if constants.is_empty() {
        return Ok(Split { visible: parameters.clone(), constants, hidden });
    }
    let mut visible = parameters.clone();
    search.hide(&mut visible, &hidden).ok_or_else(too_many)?;
    Ok(Split { visible: search.references.detach(visible), constants, hidden })
}

fn mentions_const(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.contains_key("const") || map.values().any(mentions_const),
        Value::Array(list) => list.iter().any(mentions_const),
        _ => false,
    }
}

/// What all the schemas of one value say together.
#[derive(Default)]
struct Found<'a> {
    constant: Option<Located<'a>>,
    types: Vec<&'a str>,
    /// The model may put in more than `properties` lists.
    has_more: bool,
    properties: IndexMap<String, Found<'a>>,
}

impl Found<'_> {
    fn conclude(self, path: &mut Vec<String>, constants: &mut Vec<Constant>) -> Hidden {
        if let Some(Located { pointer, schema }) = self.constant {
            let types = self.types.into_iter().map(str::to_owned).collect();
            constants.push(Constant { path: path.clone(), value: schema.clone(), types, pointer });
            return Hidden { whole: true, inside: IndexMap::new() };
        }
        let mut hidden = Hidden { whole: !self.has_more && !self.properties.is_empty(), inside: IndexMap::new() };
        for (name, property) in self.properties {
            path.push(name.clone());
            let inner = property.conclude(path, constants);
            path.pop();
            hidden.whole &= inner.whole;
            if inner.whole || !inner.inside.is_empty() {
                hidden.inside.insert(name, inner);
            }
        }
        hidden
    }
}

/// Its walks give `None` when they run into one of the caps.
struct Search<'a> {
    references: References<'a>,
    /// The schemas on the way here. One that is met again is recursive, and from there on ordinary.
    open: Vec<*const Value>,
    /// Schemas from which no constant can be reached without passing through an open one.
    barren: HashSet<*const Value>,
    steps_left: usize,
    bytes_left: usize,
}

impl<'a> Search<'a> {
    /// Whether a constant was found.
    fn visit(&mut self, place: &Located<'a>, found: &mut Found<'a>, is_top: bool) -> Option<bool> {
        self.steps_left = self.steps_left.checked_sub(1).filter(|_| self.open.len() < MAX_DEPTH)?;
        if found.types.is_empty() {
            found.types.extend(keywords::strings(place.schema, "type"));
        }
        if self.open.contains(&place.identity()) || self.barren.contains(&place.identity()) {
            found.has_more = true;
            return Some(false);
        }
        found.has_more |=
            ["anyOf", "oneOf", "if", "patternProperties", "additionalProperties", "unevaluatedProperties"]
                .iter()
                .any(|keyword| place.schema.get(keyword).is_some_and(|value| *value != false));
        let constant = place.get("const").filter(|_| !is_top);
        let mut fruitful = constant.is_some();
        if let Some(constant) = constant {
            self.count_copy(constant.schema)?;
            found.constant.get_or_insert(constant);
        }
        self.open.push(place.identity());
        for part in self.references.target(place.schema).into_iter().chain(place.children(|it| it == "allOf")) {
            fruitful |= self.visit(&part, found, is_top)?;
        }
        for (name, property) in place.members("properties") {
            fruitful |= self.visit(&property, found.properties.entry(name).or_default(), false)?;
        }
        self.open.pop();
        if fruitful {
            self.barren = HashSet::new();
        } else {
            self.barren.insert(place.identity());
        }
        Some(fruitful)
    }

    fn count_copy(&mut self, value: &Value) -> Option<()> {
        self.bytes_left = self.bytes_left.checked_sub(value.to_string().len())?;
        Some(())
    }

    /// Removes every mention of the hidden properties from `schema`, and from the schemas that it applies in place.
    fn hide(&mut self, schema: &mut Value, hidden: &Hidden) -> Option<()> {
        while let (Some(target), Value::Object(map)) = (self.references.target(schema), &mut *schema) {
            let copy = bare_copy(target.schema);
            self.count_copy(&copy)?;
            write_out(map, copy);
        }
        let Value::Object(schema) = schema else { return Some(()) };
        forget(schema, hidden);
        for (name, inner) in &hidden.inside {
            if let Some(property) = schema.get_mut("properties").and_then(|properties| properties.get_mut(name)) {
                self.hide(property, inner)?;
            }
        }
        // A condition without the constant that it tests would hold for everything.
        let parts = keywords::children_mut(schema, |it| keywords::applies_in_place(it) && !matches!(it, "if" | "not"));
        parts.into_iter().try_for_each(|part| self.hide(part, hidden))
    }
}

fn forget(schema: &mut Map<String, Value>, hidden: &Hidden) {
    let forget_in = |value: &mut Value| match value {
        Value::Object(properties) => properties.retain(|name, _| !hidden.hides(name)),
        Value::Array(names) => names.retain(|name| !name.as_str().is_some_and(|name| hidden.hides(name))),
        _ => {}
    };
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties" | "required" | "default", value) => forget_in(value),
            ("examples", Value::Array(examples)) => examples.iter_mut().for_each(forget_in),
            ("dependentRequired" | "dependencies", Value::Object(needs)) => {
                needs.values_mut().filter(|names| names.is_array()).for_each(forget_in);
            }
            ("minProperties" | "maxProperties", bound) => {
                let hidden_count = hidden.inside.values().filter(|inner| inner.whole).count() as u64;
                *bound = bound.as_u64().map_or(bound.clone(), |bound| bound.saturating_sub(hidden_count).into());
            }
            _ => {}
        }
    }
}
