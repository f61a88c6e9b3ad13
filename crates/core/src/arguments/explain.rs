//! Tells the model which fields are wrong and what each should be.
//!
//! A validator's own report has an entry for every branch of every union, which neither helps a model nor stays small.
//! This follows the one branch that the value was meant for. It never quotes a value.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::describe::describe;
use super::fit::{Fit, Judge};
use super::graph::{Graph, Id, Structure, TOP};
use super::place::Place;
use super::validator::Parts;

/// So that one long list cannot crowd out the other fields.
const MAX_BAD_ITEMS: usize = 5;
const MAX_FIELDS: usize = 200;
/// Fields past this much text are only named, for as much text again.
const MAX_EXPLAINED_BYTES: usize = 4_000;

const FORBIDDEN: &str = "is not allowed: leave it out";

#[derive(Debug)]
pub(super) struct Explainer {
    modern: Value,
    parts: Parts,
}

impl Explainer {
    pub(super) fn new(modern: Value) -> Self {
        Self { parts: Parts::compile(&modern), modern }
    }

    pub(super) fn explain(&self, graph: &Graph, arguments: &Value) -> String {
        let mut walk =
            Walk { explainer: self, graph, seen: HashSet::new(), problems: IndexMap::new(), has_more: false };
        walk.visit(TOP, arguments, &Place::Top);
        let (mut text, mut names) = (String::new(), String::new());
        for (field, problems) in &walk.problems {
            if text.len() < MAX_EXPLAINED_BYTES {
                text += &format!("{field} {}. ", problems.join(", and "));
            } else if names.len() < MAX_EXPLAINED_BYTES {
                names += &format!("{}{field}", if names.is_empty() { "Also wrong: " } else { ", " });
            } else {
                walk.has_more = true;
            }
        }
        if !names.is_empty() {
            text += &format!("{names}. ");
        }
        if walk.has_more {
            text += "There may be more mistakes like these.";
        }
        text.trim_end().to_owned()
    }
}

struct Walk<'a> {
    explainer: &'a Explainer,
    graph: &'a Graph,
    seen: HashSet<(Id, *const Value)>,
    problems: IndexMap<String, Vec<String>>,
    has_more: bool,
}

impl Walk<'_> {
    fn is_valid(&self, id: Id, value: &Value) -> bool {
        self.explainer.parts.is_valid(&self.graph.node(id).pointer, value)
    }

    fn form(&self, ids: &[Id]) -> String {
        let modern = &self.explainer.modern;
        describe(modern, ids.iter().filter_map(|&id| modern.pointer(&self.graph.node(id).pointer)))
    }

    fn report(&mut self, place: &Place, problem: impl FnOnce(&Self) -> String) {
        if self.problems.len() >= MAX_FIELDS {
            self.has_more = true;
            return;
        }
        let problem = problem(self);
        let problems = self.problems.entry(place.to_string()).or_default();
        if problems.len() < 3 && !problems.contains(&problem) {
            problems.push(problem);
        }
    }

    fn report_form(&mut self, place: &Place, ids: &[Id]) {
        self.report(place, |walk| format!("must be {}", walk.form(ids)));
    }

    /// Whether the value fails the schema, in which case something has been reported.
    fn visit(&mut self, id: Id, value: &Value, place: &Place) -> bool {
        if self.is_valid(id, value) {
            return false;
        }
        if !self.seen.insert((id, value)) {
            return true;
        }
        let accepts = &self.graph.node(id).accepts;
        if accepts.is_nothing() {
            self.report(place, |_| FORBIDDEN.to_owned());
            return true;
        }
        let has_inside = (value.is_object() || value.is_array()) && accepts.admits(value);
        let structure = self.graph.structure(id).filter(|_| has_inside);
        if !structure.is_some_and(|structure| self.inside(structure, value, place)) || self.has_wrong_length(id, value)
        {
            self.report_form(place, &[id]);
        }
        true
    }

    /// A list can be too long or too short besides having bad items.
    fn has_wrong_length(&self, id: Id, value: &Value) -> bool {
        let bound = |keyword| self.explainer.modern.pointer(&self.graph.node(id).pointer)?.get(keyword)?.as_u64();
        let allowed = || bound("minItems").unwrap_or(0)..=bound("maxItems").unwrap_or(u64::MAX);
        value.as_array().is_some_and(|items| !allowed().contains(&(items.len() as u64)))
    }

    /// Whether anything was reported.
    fn inside(&mut self, structure: &Structure, value: &Value, place: &Place) -> bool {
        let mut found = match value {
            Value::Object(object) => self.fields(structure, object, place),
            Value::Array(items) => self.items(structure, items, place),
            _ => false,
        };
        let conditional = structure
            .condition
            .as_ref()
            .and_then(|it| if self.is_valid(it.test, value) { it.then } else { it.otherwise });
        for &part in structure.all.iter().chain(&conditional) {
            found |= self.visit(part, value, place);
        }
        for branches in &structure.choices {
            if !branches.iter().any(|&branch| self.is_valid(branch, value)) {
                self.choice(branches, value, place);
                found = true;
            }
        }
        found
    }

    fn fields(&mut self, structure: &Structure, object: &Map<String, Value>, place: &Place) -> bool {
        let mut found = false;
        for name in structure.required.iter().filter(|name| !object.contains_key(*name)) {
            self.report(&Place::Key(place, name), |walk| match structure.property(name).next() {
                Some(id) => format!("is required and must be {}", walk.form(&[id])),
                None => "is required".to_owned(),
            });
            found = true;
        }
        for (name, value) in object {
            for id in structure.property(name) {
                found |= self.visit(id, value, &Place::Key(place, name));
            }
        }
        found
    }

    fn items(&mut self, structure: &Structure, items: &[Value], place: &Place) -> bool {
        let mut bad = 0;
        for (index, item) in items.iter().enumerate() {
            if bad == MAX_BAD_ITEMS {
                self.has_more = true;
                break;
            }
            bad +=
                usize::from(structure.item(index).is_some_and(|id| self.visit(id, item, &Place::Index(place, index))));
        }
        bad > 0
    }

    fn choice(&mut self, branches: &[Id], value: &Value, place: &Place) {
        let (fit, best) = Judge::new(self.graph, value).best(branches);
        if let [meant] = best[..] {
            self.visit(meant, value, place);
        } else if let Some((name, tags)) = self.wrong_tag(&best, value).filter(|_| fit == Fit::WrongTag) {
            self.report_form(&Place::Key(place, name), &tags);
        } else {
            self.report_form(place, &best);
        }
    }

    /// A field whose value none of the branches lists, and its schema in each.
    fn wrong_tag<'v>(&self, branches: &[Id], value: &'v Value) -> Option<(&'v str, Vec<Id>)> {
        let parts = Vec::from_iter(branches.iter().map(|&branch| self.graph.reach(branch, |it| it.all.clone())));
        value.as_object()?.iter().find_map(|(name, field)| {
            let refusing = |parts: &Vec<Id>| {
                let mut ids = parts.iter().filter_map(|&id| self.graph.structure(id)).flat_map(|it| it.declared(name));
                ids.find(|&id| self.graph.node(id).accepts.is_tag() && !self.graph.node(id).accepts.admits(field))
            };
            Some((name.as_str(), parts.iter().map(refusing).collect::<Option<_>>()?))
        })
    }
}
