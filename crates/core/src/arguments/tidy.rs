//! Makes of the model's arguments what it evidently meant: drops constants, undeclared properties and needless
//! `null`s, and converts values of the wrong type.
//!
//! Each value is visited once, with the set of all schemas that speak of it. Branches are never tried one by one, which
//! would take exponential time on a recursive union.

use serde_json::{Map, Value};

use super::accepts::conversion;
use super::fit::Judge;
use super::graph::{Graph, Id, Structure, TOP};
use super::hidden::Hidden;
use super::place::Place;
use crate::json::{self, MAX_DEPTH};

const MAX_NAMED_DROPS: usize = 20;

pub(super) fn tidy(graph: &Graph, hidden: &Hidden, arguments: &mut Value, warnings: &mut Vec<String>) {
    let mut tidier = Tidier { graph, hidden: Some(hidden), schemas: Vec::with_capacity(8), warnings, drops: 0 };
    tidier.schemas.push((TOP, Role::Binding));
    tidier.inside(arguments, 0, &Place::Top);
    if let Some(unnamed @ 1..) = tidier.drops.checked_sub(MAX_NAMED_DROPS) {
        warnings.push(format!("{unnamed} more undeclared arguments were dropped"));
    }
}

/// How much a schema has to say about a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    /// It is in a branch that the value is not meant for, or behind a condition. What it declares is still declared.
    Idle,
    /// It is in one of several branches that the value may be meant for.
    Possible,
    Binding,
}

struct Tidier<'a> {
    graph: &'a Graph,
    /// The constants inside the current value.
    hidden: Option<&'a Hidden>,
    /// The schemas of each value on the way to the current one, end to end, so that the walk allocates once. A
    /// value's own are those from its `start` on.
    schemas: Vec<(Id, Role)>,
    warnings: &'a mut Vec<String>,
    drops: usize,
}

/// What becomes of a property that no schema declares.
#[derive(Clone, Copy, PartialEq)]
enum Undeclared {
    /// It is allowed, or forbidden, in which case validation tells the model so.
    Stays,
    Dropped,
}

impl<'a> Tidier<'a> {
    /// Converts `value` if need be, and tidies what is inside it. False for a `null` that is not allowed.
    fn value(&mut self, value: &mut Value, start: usize, place: &Place) -> bool {
        if !self.admits(value, start) {
            if value.is_null() {
                return false;
            }
            let fits = |new: &Value| self.admits(new, start) && place.depth() + json::depth(new) <= MAX_DEPTH;
            if let Some(converted) = conversion(value, fits) {
                *value = converted;
            }
        }
        if value.is_object() || value.is_array() {
            self.inside(value, start, place);
        }
        true
    }

    fn admits(&self, value: &Value, start: usize) -> bool {
        let schemas = &self.schemas[start..];
        let admits = |&(id, _): &(Id, Role)| self.graph.node(id).accepts.admits(value);
        if let [only] = schemas {
            return admits(only);
        }
        let with = |role| schemas.iter().filter(move |schema| schema.1 == role);
        let one_admits = |role| with(role).next().is_none() || with(role).any(admits);
        if schemas.iter().all(|schema| schema.1 == Role::Idle) {
            return one_admits(Role::Idle);
        }
        with(Role::Binding).all(admits) && one_admits(Role::Possible)
    }

    fn inside(&mut self, value: &mut Value, start: usize, place: &Place) {
        self.add_applied_in_place(value, start);
        match value {
            Value::Object(object) => self.object(object, start, place),
            Value::Array(items) => self.array(items, start, place),
            _ => {}
        }
    }

    fn add_applied_in_place(&mut self, value: &Value, start: usize) {
        let graph = self.graph;
        let is_plain = |it: &Structure| it.all.is_empty() && it.choices.is_empty() && it.condition.is_none();
        if matches!(self.schemas[start..], [(only, _)] if graph.structure(only).is_none_or(is_plain)) {
            return;
        }
        let mut judge = Judge::new(graph, value);
        let mut roles = indexmap::IndexMap::<Id, Role, foldhash::fast::RandomState>::default();
        let mut waiting = self.schemas.split_off(start);
        while let Some((id, role)) = waiting.pop() {
            let Some(structure) = graph.structure(id) else { continue };
            if roles.get(&id).is_some_and(|known| *known >= role) {
                continue;
            }
            roles.insert(id, role);
            waiting.extend(structure.all.iter().map(|&part| (part, role)));
            waiting.extend(structure.conditional().map(|part| (part, Role::Idle)));
            for branches in &structure.choices {
                let (_, best) = judge.best(branches);
                let role = if best.len() == 1 { role } else { role.min(Role::Possible) };
                waiting.extend(branches.iter().map(|&branch| (branch, Role::Idle)));
                waiting.extend(best.into_iter().map(|branch| (branch, role)));
            }
        }
        self.schemas.extend(roles);
    }

    fn structure_at(&self, at: usize) -> Option<(&'a Structure, Role)> {
        let (id, role) = self.schemas[at];
        Some((self.graph.structure(id)?, role))
    }

    fn array(&mut self, items: &mut [Value], start: usize, place: &Place) {
        let end = self.schemas.len();
        self.hidden = None;
        for (index, item) in items.iter_mut().enumerate() {
            for at in start..end {
                let schema = self.structure_at(at).and_then(|(structure, role)| Some((structure.item(index)?, role)));
                self.schemas.extend(schema);
            }
            if self.schemas.len() > end {
                self.value(item, end, &Place::Index(place, index));
                self.schemas.truncate(end);
            }
        }
    }

    fn object(&mut self, object: &mut Map<String, Value>, start: usize, place: &Place) {
        let (end, hidden) = (self.schemas.len(), self.hidden);
        object.retain(|name, value| {
            let inner = Place::Key(place, name);
            if hidden.is_some_and(|hidden| hidden.hides(name)) {
                self.warnings.push(format!("the argument {inner} was ignored: it is a constant"));
                return false;
            }
            self.hidden = hidden.and_then(|hidden| hidden.inside.get(name));
            let is_declared = self.add_property_schemas(name, start, end);
            let keep = if is_declared || self.undeclared(start, end, place) == Undeclared::Stays {
                self.schemas.len() == end || self.value(value, end, &inner)
            } else {
                self.drops += 1;
                if self.drops <= MAX_NAMED_DROPS {
                    self.warnings.push(format!("the argument {inner} was dropped: it is not declared"));
                }
                false
            };
            self.schemas.truncate(end);
            keep
        });
    }

    /// Whether any schema of the object declares the property.
    fn add_property_schemas(&mut self, name: &str, start: usize, end: usize) -> bool {
        let mut is_declared = false;
        for at in start..end {
            let Some((structure, role)) = self.structure_at(at) else { continue };
            let before = self.schemas.len();
            self.schemas.extend(structure.declared(name).map(|id| (id, role)));
            if self.schemas.len() > before {
                is_declared = true;
            } else {
                is_declared |= structure.required.iter().any(|required| required == name);
                self.schemas.extend(structure.others.filter(|_| role != Role::Idle).map(|id| (id, role)));
            }
        }
        is_declared
    }

    fn undeclared(&self, start: usize, end: usize, place: &Place) -> Undeclared {
        let (mut is_listed, mut is_forbidden, mut could_slip_through) = (false, false, false);
        for (structure, role) in (start..end).filter_map(|at| self.structure_at(at)) {
            let lists = structure.properties.as_ref().is_some_and(|it| !it.is_empty() || matches!(place, Place::Top));
            let by_others = structure.others.map(|id| !self.graph.node(id).accepts.is_nothing());
            is_listed |= lists;
            match by_others.or(structure.allows_unlisted).filter(|_| role != Role::Idle) {
                Some(true) => return Undeclared::Stays,
                Some(false) => is_forbidden = true,
                None => could_slip_through |= lists && role == Role::Possible,
            }
        }
        if is_listed && (!is_forbidden || could_slip_through) { Undeclared::Dropped } else { Undeclared::Stays }
    }
}
