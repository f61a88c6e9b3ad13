//! What a schema accepts, going by `type`, `enum` and `const` alone: enough to know whether to convert a value.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::keywords;
use crate::json;

const NULL: u8 = 1;
const BOOLEAN: u8 = 2;
const INTEGER: u8 = 4;
const FLOAT: u8 = 8;
const STRING: u8 = 16;
const ARRAY: u8 = 32;
const OBJECT: u8 = 64;

/// In the order in which conversions are tried.
const TYPES: [(&str, u8); 7] = [
    ("number", INTEGER | FLOAT),
    ("integer", INTEGER),
    ("boolean", BOOLEAN),
    ("null", NULL),
    ("array", ARRAY),
    ("object", OBJECT),
    ("string", STRING),
];

fn type_of(value: &Value) -> u8 {
    match value {
        Value::Null => NULL,
        Value::Bool(_) => BOOLEAN,
        Value::Number(number) if number.is_f64() => FLOAT,
        Value::Number(_) => INTEGER,
        Value::String(_) => STRING,
        Value::Array(_) => ARRAY,
        Value::Object(_) => OBJECT,
    }
}

/// Lists up to this long are joined, so that a union of many `const`s takes one look-up. Longer ones are shared.
const MAX_JOINED: usize = 8;

#[derive(Clone, Debug)]
pub(super) struct Accepts {
    /// The types of which every value is accepted.
    types: u8,
    /// Single values that are accepted besides. No list is empty.
    lists: Box<[List]>,
}

/// Those of `values` that have one of `types`. Many properties may refer to one long `enum`, so it is never copied.
#[derive(Clone, Debug)]
struct List {
    types: u8,
    values: Arc<HashSet<Value, foldhash::fast::RandomState>>,
}

impl List {
    fn of<'a>(values: impl IntoIterator<Item = &'a Value>) -> Self {
        let values = HashSet::from_iter(values.into_iter().cloned());
        Self { types: values.iter().fold(0, |types, value| types | type_of(value)), values: Arc::new(values) }
    }

    fn only(&self, types: u8) -> Self {
        Self { types: self.types & types, values: self.values.clone() }
    }

    fn iter(&self) -> impl Iterator<Item = &Value> {
        self.values.iter().filter(|value| self.types & type_of(value) != 0)
    }
}

impl Accepts {
    /// By the schema's own keywords, without the schemas inside it.
    pub(super) fn of(schema: &Value) -> Self {
        let mut types = u8::MAX;
        if *schema == false || schema["not"].as_object().is_some_and(|negated| negated.is_empty()) {
            types = 0;
        } else if schema.get("type").is_some() {
            let named = TYPES.iter().filter(|(name, _)| keywords::strings(schema, "type").any(|it| it == *name));
            types = named.fold(0, |types, (_, bits)| types | bits);
        }
        let lists = [schema.get("const").map(std::slice::from_ref), schema["enum"].as_array().map(Vec::as_slice)];
        let by_type = Self { types, lists: Box::default() };
        lists.into_iter().flatten().fold(by_type, |accepts, list| accepts.and(&Self::new(0, [List::of(list)])))
    }

    fn new(types: u8, lists: impl IntoIterator<Item = List>) -> Self {
        let mut distinct = IndexMap::new();
        for list in lists.into_iter().filter(|list| list.types != 0) {
            distinct.entry(Arc::as_ptr(&list.values)).or_insert_with(|| list.only(0)).types |= list.types;
        }
        let (mut short, long): (Vec<_>, _) = distinct.into_values().partition(|list| list.values.len() <= MAX_JOINED);
        if short.len() > 1 {
            short = vec![List::of(short.iter().flat_map(List::iter))];
        }
        Self { types, lists: short.into_iter().chain(long).collect() }
    }

    pub(super) fn and(&self, other: &Self) -> Self {
        if self.types == u8::MAX {
            return other.clone();
        }
        let mut sides = [self, other];
        sides.sort_by_key(|side| side.lists.iter().map(|list| list.values.len()).sum::<usize>());
        let [few, many] = sides;
        let in_both = List::of(few.lists.iter().flat_map(List::iter).filter(|value| many.lists(value)));
        let of_few = few.lists.iter().map(|list| list.only(many.types));
        let of_many = many.lists.iter().map(|list| list.only(few.types));
        Self::new(self.types & other.types, of_few.chain(of_many).chain([in_both]))
    }

    pub(super) fn any_of<'a>(choices: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let types = choices.clone().fold(0, |types, choice| types | choice.types);
        Self::new(types, choices.flat_map(|choice| &choice.lists).cloned())
    }

    #[inline]
    pub(super) fn admits(&self, value: &Value) -> bool {
        self.types & type_of(value) != 0 || self.lists(value)
    }

    fn lists(&self, value: &Value) -> bool {
        self.lists.iter().any(|list| list.types & type_of(value) != 0 && list.values.contains(value))
    }

    /// Whether only a few named values are accepted, as by the field that tells a union's branches apart.
    pub(super) fn is_tag(&self) -> bool {
        self.types == 0 && !self.lists.is_empty()
    }

    pub(super) fn is_nothing(&self) -> bool {
        self.types == 0 && self.lists.is_empty()
    }
}

/// The first lossless conversion of `value` that `admits` takes.
pub(super) fn conversion(value: &Value, admits: impl Fn(&Value) -> bool) -> Option<Value> {
    let others = TYPES.iter().filter(|(name, _)| !json::has_type(value, name));
    others.filter_map(|(name, _)| json::convert(value, name)).find(admits)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_enum_is_shared_by_whatever_is_made_of_it() {
        let values: Vec<Value> = (0..50).flat_map(|number| [number.into(), format!("v{number}").into()]).collect();
        let long = Accepts::of(&json!({"enum": values}));
        let or = |schema| Accepts::any_of([&long, &Accepts::of(&schema)].into_iter());
        let probes = [json!("v1"), json!(1), json!(null), json!("")];
        for (made, admitted) in [
            (or(json!({"type": "null"})), [true, true, true, false]),
            (or(json!({"const": ""})), [true, true, false, true]),
            (Accepts::of(&json!({"type": "string"})).and(&long), [true, false, false, false]),
            (long.and(&Accepts::of(&json!({}))), [true, true, false, false]),
        ] {
            assert!(made.lists.iter().any(|list| Arc::ptr_eq(&list.values, &long.lists[0].values)));
            assert_eq!(probes.each_ref().map(|probe| made.admits(probe)), admitted);
        }
        let both = long.and(&Accepts::of(&json!({"enum": [1, ""]})));
        assert_eq!(probes.each_ref().map(|probe| both.admits(probe)), [false, true, false, false]);
        assert!(long.and(&Accepts::of(&json!({"type": "boolean"}))).is_nothing());
    }
}
