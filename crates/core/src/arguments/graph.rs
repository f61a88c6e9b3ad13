//! A schema's structure with its `$ref`s resolved, so that a walk beside the arguments looks up no keyword.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::Value;

use super::accepts::Accepts;
use super::keywords::{self, Located};
use super::references::References;
use super::validator::Validator;

pub(super) type Id = usize;

pub(super) const TOP: Id = 0;

#[derive(Debug)]
pub(super) struct Graph {
    nodes: Box<[Node]>,
}

#[derive(Debug)]
pub(super) struct Node {
    pub(super) pointer: Box<str>,
    /// Takes in `all` and `choices`.
    pub(super) accepts: Accepts,
    /// `None` for a schema that says nothing about other schemas or about properties, as most do not.
    structure: Option<Box<Structure>>,
}

#[derive(Debug, Default)]
pub(super) struct Structure {
    /// `$ref` and `allOf`.
    pub(super) all: Vec<Id>,
    /// `anyOf` and `oneOf`.
    pub(super) choices: Vec<Vec<Id>>,
    pub(super) condition: Option<Condition>,
    pub(super) properties: Option<IndexMap<String, Id, foldhash::fast::RandomState>>,
    pub(super) required: Vec<String>,
    patterns: Vec<(Validator, Id)>,
    /// `additionalProperties`.
    pub(super) others: Option<Id>,
    /// What `unevaluatedProperties` or `propertyNames` says: whether unlisted properties may be sent.
    pub(super) allows_unlisted: Option<bool>,
    prefix: Vec<Id>,
    items: Option<Id>,
}

#[derive(Debug)]
pub(super) struct Condition {
    pub(super) test: Id,
    pub(super) then: Option<Id>,
    pub(super) otherwise: Option<Id>,
}

impl Structure {
    /// The schemas that name this property or match it by a pattern.
    pub(super) fn declared<'a>(&'a self, name: &'a str) -> impl Iterator<Item = Id> + 'a {
        let named = self.properties.as_ref().and_then(|properties| properties.get(name));
        let matching = self.patterns.iter().filter(move |(pattern, _)| pattern.is_valid(&name.into()));
        named.into_iter().chain(matching.map(|(_, id)| id)).copied()
    }

    /// The schemas that apply to this property.
    pub(super) fn property<'a>(&'a self, name: &'a str) -> impl Iterator<Item = Id> + 'a {
        let mut declared = self.declared(name);
        declared.next().or(self.others).into_iter().chain(declared)
    }

    pub(super) fn item(&self, index: usize) -> Option<Id> {
        self.prefix.get(index).copied().or(self.items)
    }

    /// The schemas of `if`, `then` and `else`.
    pub(super) fn conditional(&self) -> impl Iterator<Item = Id> {
        self.condition.iter().flat_map(|it| [Some(it.test), it.then, it.otherwise]).flatten()
    }
}

impl Graph {
    /// `modern` must have passed review, so that no schema applies itself to the same value again.
    pub(super) fn compile(modern: &Value) -> Result<Self, String> {
        let mut builder = Builder { references: References::of(modern), ids: HashMap::new(), places: Vec::new() };
        builder.id(Located::root(modern));
        let mut nodes = Vec::new();
        while let Some(place) = builder.places.get(nodes.len()).cloned() {
            let structure = builder.structure(&place)?;
            nodes.push(Node { pointer: place.pointer.into(), accepts: Accepts::of(place.schema), structure });
        }
        let mut graph = Self { nodes: nodes.into() };
        let mut done = vec![false; graph.nodes.len()];
        (0..done.len()).for_each(|id| graph.narrow(id, &mut done));
        Ok(graph)
    }

    fn narrow(&mut self, id: Id, done: &mut [bool]) {
        if std::mem::replace(&mut done[id], true) {
            return;
        }
        let Some(structure) = self.nodes[id].structure.take() else { return };
        structure.all.iter().chain(structure.choices.iter().flatten()).for_each(|&part| self.narrow(part, done));
        let of = |&part: &Id| &self.nodes[part].accepts;
        let accepts = structure.all.iter().fold(of(&id).clone(), |accepts, part| accepts.and(of(part)));
        self.nodes[id].accepts = structure
            .choices
            .iter()
            .fold(accepts, |accepts, choice| accepts.and(&Accepts::any_of(choice.iter().map(of))));
        self.nodes[id].structure = Some(structure);
    }

    pub(super) fn node(&self, id: Id) -> &Node {
        &self.nodes[id]
    }

    pub(super) fn structure(&self, id: Id) -> Option<&Structure> {
        self.nodes[id].structure.as_deref()
    }

    /// `id` and the schemas that `next` leads to from it, each once.
    pub(super) fn reach(&self, id: Id, next: impl Fn(&Structure) -> Vec<Id>) -> Vec<Id> {
        let (mut reached, mut seen, mut done) = (vec![id], HashSet::from([id]), 0);
        while let Some(&id) = reached.get(done) {
            reached.extend(self.structure(id).map(&next).into_iter().flatten().filter(|&id| seen.insert(id)));
            done += 1;
        }
        reached
    }

    pub(super) fn declares(&self, name: &str) -> bool {
        let in_place = |it: &Structure| [it.all.clone(), it.choices.concat(), it.conditional().collect()].concat();
        let mut structures = self.reach(TOP, in_place).into_iter().filter_map(|id| self.structure(id));
        structures.any(|it| it.declared(name).next().is_some() || it.required.iter().any(|required| required == name))
    }
}

struct Builder<'a> {
    references: References<'a>,
    ids: HashMap<*const Value, Id>,
    places: Vec<Located<'a>>,
}

impl<'a> Builder<'a> {
    fn id(&mut self, place: Located<'a>) -> Id {
        *self.ids.entry(place.identity()).or_insert_with(|| {
            self.places.push(place);
            self.places.len() - 1
        })
    }

    fn one(&mut self, place: &Located<'a>, keyword: &str) -> Option<Id> {
        place.get(keyword).map(|child| self.id(child))
    }

    fn list(&mut self, place: &Located<'a>, keyword: &str) -> Vec<Id> {
        place.members(keyword).into_iter().map(|(_, child)| self.id(child)).collect()
    }

    fn structure(&mut self, place: &Located<'a>) -> Result<Option<Box<Structure>>, String> {
        let has = |keyword| place.schema.get(keyword).is_some();
        if !["$ref", "properties", "required"].into_iter().any(has) && place.children(|_| true).is_empty() {
            return Ok(None);
        }
        let target = self.references.target(place.schema).map(|target| self.id(target));
        let mut structure = Structure {
            all: target.into_iter().chain(self.list(place, "allOf")).collect(),
            choices: ["anyOf", "oneOf"].into_iter().filter(|it| has(it)).map(|it| self.list(place, it)).collect(),
            condition: self.one(place, "if").map(|test| Condition {
                test,
                then: self.one(place, "then"),
                otherwise: self.one(place, "else"),
            }),
            properties: has("properties")
                .then(|| place.members("properties").into_iter().map(|(name, it)| (name, self.id(it))).collect()),
            required: keywords::strings(place.schema, "required").map(str::to_owned).collect(),
            patterns: Vec::new(),
            others: self.one(place, "additionalProperties"),
            allows_unlisted: ["unevaluatedProperties", "propertyNames"]
                .into_iter()
                .find_map(|keyword| place.schema.get(keyword))
                .map(|schema| *schema != false),
            prefix: self.list(place, "prefixItems"),
            items: self.one(place, "items"),
        };
        for (pattern, schema) in place.members("patternProperties") {
            structure.patterns.push((Validator::for_pattern(&pattern)?, self.id(schema)));
        }
        Ok(Some(Box::new(structure)))
    }
}
