//! Takes the constants out of a schema.
//!
//! Whether a `const` is a constant depends on the way to it, not on where it is written: one definition may be used
//! both as a plain property and inside `items`. So the schemas on the way to a constant are copied and edited, and
//! every other use keeps the original.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;

use super::hidden::{Budget, Hidden, Hider};
use super::keywords::{self, Located};
use super::references::References;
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

pub(super) fn split(parameters: &Value) -> Result<Split, SchemaMistake> {
    let mut search = Search::new(parameters);
    let (constants, hidden) = search.run(parameters)?;
    let mut visible = parameters.clone();
    if !constants.is_empty() {
        let mut hider = Hider { references: &search.references, constants: &constants, budget: search.budget };
        hider.hide(&mut visible, &hidden, false).ok_or_else(too_many)?;
        visible = search.references.detach(visible);
    }
    Ok(Split { visible, constants, hidden })
}

/// What [`Schema::constants`](super::Schema::constants) gives, for a schema that may still have mistakes elsewhere.
pub fn constants_of(parameters: &Value) -> Result<Vec<Constant>, SchemaMistake> {
    Search::new(parameters).run(parameters).map(|(constants, _)| constants)
}

fn too_many() -> SchemaMistake {
    let problem = "the ways to this schema's constants are too many or too long to follow";
    SchemaMistake::new("", problem, "nest fewer `$ref`s, or write `enum: [VALUE]` where no constant is meant")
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
            return Hidden { whole: true, constant: Some(constants.len() - 1), ..Hidden::default() };
        }
        let mut hidden = Hidden { whole: !self.has_more && !self.properties.is_empty(), ..Hidden::default() };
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
    budget: Budget,
}

impl<'a> Search<'a> {
    fn new(parameters: &'a Value) -> Self {
        Self {
            references: References::of(parameters),
            open: Vec::new(),
            barren: HashSet::new(),
            steps_left: MAX_STEPS,
            budget: Budget(MAX_COPIED_BYTES),
        }
    }

    fn run(&mut self, parameters: &'a Value) -> Result<(Vec<Constant>, Hidden), SchemaMistake> {
        let mut found = Found::default();
        if mentions_const(parameters) {
            self.visit(&Located::root(parameters), &mut found, true).ok_or_else(too_many)?;
        }
        let mut constants = Vec::new();
        let hidden = found.conclude(&mut Vec::new(), &mut constants);
        Ok((constants, hidden))
    }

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
            self.budget.copy(constant.schema)?;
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
}
