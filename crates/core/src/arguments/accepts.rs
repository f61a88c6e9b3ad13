//! What a schema accepts, going by `type`, `enum` and `const` alone: enough to know whether to convert a value.

use std::collections::HashSet;
use std::sync::Arc;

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

#[derive(Clone, Debug)]
pub(super) struct Accepts {
    /// The types of which every value is accepted.
    types: u8,
    /// Single values that are accepted besides.
    listed: Option<Arc<HashSet<Value, foldhash::fast::RandomState>>>,
}

impl Accepts {
    pub(super) const ANYTHING: Self = Self { types: u8::MAX, listed: None };

    /// By the schema's own keywords, without the schemas inside it.
    pub(super) fn of(schema: &Value) -> Self {
        let mut accepts = if *schema == false { Self::new(0, []) } else { Self::ANYTHING };
        if schema.get("type").is_some() {
            let named = TYPES.iter().filter(|(name, _)| keywords::strings(schema, "type").any(|it| it == *name));
            accepts.types = named.fold(0, |types, (_, bits)| types | bits);
        }
        let lists = [schema.get("const").map(std::slice::from_ref), schema["enum"].as_array().map(Vec::as_slice)];
        lists.into_iter().flatten().fold(accepts, |accepts, list| accepts.and(&Self::new(0, list)))
    }

    fn new<'a>(types: u8, listed: impl IntoIterator<Item = &'a Value>) -> Self {
        let listed = HashSet::from_iter(listed.into_iter().cloned());
        Self { types, listed: (!listed.is_empty()).then(|| Arc::new(listed)) }
    }

    fn listed(&self) -> impl Iterator<Item = &Value> {
        self.listed.iter().flat_map(|listed| listed.iter())
    }

    pub(super) fn and(&self, other: &Self) -> Self {
        if self.types == u8::MAX {
            return other.clone();
        }
        let shared = self.listed().chain(other.listed()).filter(|value| self.admits(value) && other.admits(value));
        Self::new(self.types & other.types, shared)
    }

    pub(super) fn any_of<'a>(choices: impl Iterator<Item = &'a Self> + Clone) -> Self {
        Self::new(choices.clone().fold(0, |types, choice| types | choice.types), choices.flat_map(Self::listed))
    }

    #[inline]
    pub(super) fn admits(&self, value: &Value) -> bool {
        self.types & type_of(value) != 0 || self.listed.as_ref().is_some_and(|listed| listed.contains(value))
    }

    /// Whether only a few named values are accepted, as by the field that tells a union's branches apart.
    pub(super) fn is_tag(&self) -> bool {
        self.types == 0 && self.listed.is_some()
    }

    pub(super) fn is_nothing(&self) -> bool {
        self.types == 0 && self.listed.is_none()
    }
}

/// The first lossless conversion of `value` that `admits` takes.
pub(super) fn conversion(value: &Value, admits: impl Fn(&Value) -> bool) -> Option<Value> {
    let others = TYPES.iter().filter(|(name, _)| !json::has_type(value, name));
    others.filter_map(|(name, _)| json::convert(value, name)).find(admits)
}
