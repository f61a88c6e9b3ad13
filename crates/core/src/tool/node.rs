//! A value of the tool file that knows where it stands and what it should hold.

use std::fmt::Display;

use serde_json::{Map, Value};

use super::keys::{self, Kind};
use super::mistake::{Mistake, Spot};
use crate::json;

/// Any of the three top-level shapes as the map with `tools`.
pub fn normalize(file: Value) -> Value {
    match file {
        Value::Array(_) => Value::Object(Map::from_iter([("tools".to_owned(), file)])),
        _ if keys::is_one_tool(&file) => normalize(Value::Array(vec![file])),
        Value::Object(mut map) => {
            let tools = map.entry("tools").or_insert(Value::Null);
            if tools.is_null() {
                *tools = Value::Array(Vec::new());
            }
            Value::Object(map)
        }
        other => other,
    }
}

/// The name of a tool of either shape.
pub fn name_of(tool: &Value) -> Option<&str> {
    if keys::is_audact(tool) { &tool["name"] } else { &tool["function"]["name"] }.as_str()
}

/// Reading through it is lenient: a value of the wrong type reads as absent, because `form` reports it.
#[derive(Clone)]
pub(super) struct Node<'a> {
    pub(super) value: &'a Value,
    pub(super) pointer: String,
    pub(super) kind: Kind,
}

impl<'a> Node<'a> {
    pub(super) fn root(file: &'a Value) -> Self {
        Self { value: file, pointer: String::new(), kind: Kind::of_file(file) }
    }

    /// The top-level map, if the file has one.
    pub(super) fn settings(&self) -> Option<&Self> {
        (self.value.is_object() && !keys::is_one_tool(self.value)).then_some(self)
    }

    /// The tools of a file of any shape.
    pub(super) fn tools(&self) -> Box<dyn Iterator<Item = Self> + 'a> {
        if keys::is_one_tool(self.value) {
            return Box::new(std::iter::once(self.clone()));
        }
        let list = self.settings().map_or(Some(self.clone()), |file| file.get("tools"));
        Box::new(list.into_iter().flat_map(Self::items))
    }

    /// The value of a key from the table, unless it is absent or `null`.
    pub(super) fn get(&self, key: &str) -> Option<Self> {
        debug_assert!(self.kind.key(key).is_some(), "`{key}` is not in the table of keys");
        self.entry(key, self.value.get(key).filter(|value| !value.is_null())?)
    }

    /// `value`, which stands at `step` in this one, unless nothing may stand there.
    pub(super) fn entry(&self, step: &str, value: &'a Value) -> Option<Self> {
        let kind = self.kind.of_entry(self.value, step)?;
        Some(Self { value, pointer: json::pointer_to(&self.pointer, step), kind })
    }

    pub(super) fn items(self) -> impl Iterator<Item = Self> {
        let items = self.value.as_array().into_iter().flatten();
        items.enumerate().filter_map(move |(index, item)| self.entry(&index.to_string(), item))
    }

    pub(super) fn entries(self) -> impl Iterator<Item = (&'a str, Self)> {
        let entries = self.value.as_object().into_iter().flatten();
        entries.filter_map(move |(key, value)| Some((key.as_str(), self.entry(key, value)?)))
    }

    /// The items of the list at `key`.
    pub(super) fn list(&self, key: &str) -> impl Iterator<Item = Self> + use<'a> {
        self.get(key).into_iter().flat_map(Self::items)
    }

    /// The entries of the map at `key`.
    pub(super) fn named(&self, key: &str) -> impl Iterator<Item = (&'a str, Self)> + use<'a> {
        self.get(key).into_iter().flat_map(Self::entries)
    }

    /// The flag at `key`, if it is set.
    pub(super) fn flag(&self, key: &str) -> Option<Self> {
        self.get(key).filter(|flag| *flag.value == true)
    }

    /// The whole number here, also when written as `3.0`, if it is in the range that the table gives.
    pub(super) fn whole(&self) -> Option<u64> {
        let Kind::Whole { min, max } = self.kind else { return None };
        let number = self.value.as_f64().filter(|number| number.fract() == 0.0)?;
        (min as f64..=max as f64).contains(&number).then_some(number as u64)
    }

    pub(super) fn mistake(&self, problem: impl Display) -> Mistake {
        Mistake::new(&self.pointer, problem)
    }

    pub(super) fn key_mistake(&self, problem: impl Display) -> Mistake {
        self.mistake(problem).at(Spot::Key)
    }
}

/// Calls `visit` with each string in `value`, keys aside, and the steps that lead to it.
pub(super) fn each_string(value: &Value, steps: &mut Vec<String>, visit: &mut dyn FnMut(&str, &[String])) {
    let mut enter = |step: String, inner: &Value| {
        steps.push(step);
        each_string(inner, steps, visit);
        steps.pop();
    };
    match value {
        Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| enter(index.to_string(), item)),
        Value::Object(map) => map.iter().for_each(|(key, inner)| enter(key.clone(), inner)),
        Value::String(text) => visit(text, steps),
        _ => {}
    }
}
