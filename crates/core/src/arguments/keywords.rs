//! Which keywords of a schema hold other schemas, in any draft. Everything else, such as a `default`, is only data.

use serde_json::{Map, Value};

use crate::json::pointer_to;

/// The keywords whose schemas apply only through a `$ref`.
pub const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

/// The schemas that a keyword's value holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    One,
    List,
    Map,
}

/// What the keyword should hold; `None` if it is data. Only `items` has two forms, which `value` decides between.
pub fn holds(keyword: &str, value: &Value) -> Option<Holds> {
    Some(match keyword {
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => Holds::List,
        "items" if value.is_array() => Holds::List,
        "properties" | "patternProperties" | "dependentSchemas" | "dependencies" | "$defs" | "definitions" => {
            Holds::Map
        }
        "additionalProperties" | "unevaluatedProperties" | "propertyNames" => Holds::One,
        "items" | "additionalItems" | "unevaluatedItems" | "contains" => Holds::One,
        "not" | "if" | "then" | "else" | "contentSchema" => Holds::One,
        _ => return None,
    })
}

/// Whether the keyword's schemas apply to the value itself rather than to something inside it.
pub(super) fn applies_in_place(keyword: &str) -> bool {
    matches!(
        keyword,
        "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" | "dependentSchemas" | "dependencies"
    )
}

pub(super) fn is_schema(value: &Value) -> bool {
    value.is_object() || value.is_boolean()
}

/// A schema, and where it is in its document.
#[derive(Clone)]
pub(super) struct Located<'a> {
    pub(super) pointer: String,
    pub(super) schema: &'a Value,
}

impl<'a> Located<'a> {
    pub(super) fn root(schema: &'a Value) -> Self {
        Self { pointer: String::new(), schema }
    }

    /// The same for every way of reaching this schema.
    pub(super) fn identity(&self) -> *const Value {
        self.schema
    }

    pub(super) fn get(&self, keyword: &str) -> Option<Self> {
        self.schema.get(keyword).map(|schema| Self { pointer: pointer_to(&self.pointer, keyword), schema })
    }

    /// The members of a keyword such as `properties` or `anyOf`, by name or index.
    pub(super) fn members(&self, keyword: &str) -> Vec<(String, Self)> {
        let Some(holder) = self.get(keyword) else { return Vec::new() };
        let locate = |key: String, schema| {
            let pointer = pointer_to(&holder.pointer, &key);
            (key, Self { pointer, schema })
        };
        match holder.schema {
            Value::Object(map) => map.iter().map(|(key, schema)| locate(key.clone(), schema)).collect(),
            Value::Array(list) => list.iter().enumerate().map(|(at, schema)| locate(at.to_string(), schema)).collect(),
            _ => Vec::new(),
        }
    }

    /// The schemas directly inside this one, under the keywords that `wanted` picks.
    pub(super) fn children(&self, wanted: impl Fn(&str) -> bool) -> Vec<Self> {
        let mut children = Vec::new();
        for (keyword, value) in self.schema.as_object().into_iter().flatten().filter(|(keyword, _)| wanted(keyword)) {
            match (holds(keyword, value), value) {
                (Some(Holds::One), _) => children.extend(self.get(keyword)),
                (Some(Holds::List), Value::Array(_)) | (Some(Holds::Map), Value::Object(_)) => {
                    children.extend(self.members(keyword).into_iter().map(|(_, child)| child));
                }
                _ => {}
            }
        }
        children.retain(|child| is_schema(child.schema));
        children
    }
}

/// A schema directly inside another.
pub struct Child<'a> {
    pub keyword: &'a str,
    /// Its key, if the keyword holds a map.
    pub name: Option<&'a str>,
    index: Option<usize>,
    pub schema: &'a mut Value,
}

impl Child<'_> {
    pub fn pointer(&self, parent: &str) -> String {
        let holder = pointer_to(parent, self.keyword);
        match (self.name, self.index) {
            (Some(name), _) => pointer_to(&holder, name),
            (_, Some(index)) => format!("{holder}/{index}"),
            _ => holder,
        }
    }
}

pub fn each_child(schema: &mut Map<String, Value>) -> Vec<Child<'_>> {
    let mut children = Vec::new();
    for (keyword, value) in schema {
        let child = |name, index, schema| Child { keyword, name, index, schema };
        match (holds(keyword, value), value) {
            (Some(Holds::One), schema) => children.push(child(None, None, schema)),
            (Some(Holds::List), Value::Array(list)) => {
                children.extend(list.iter_mut().enumerate().map(|(index, schema)| child(None, Some(index), schema)));
            }
            (Some(Holds::Map), Value::Object(map)) => {
                children.extend(map.iter_mut().map(|(name, schema)| child(Some(name.as_str()), None, schema)));
            }
            _ => {}
        }
    }
    children.retain(|child| is_schema(child.schema));
    children
}

/// The schemas directly inside `schema`.
pub fn children_mut(schema: &mut Map<String, Value>) -> impl Iterator<Item = &mut Value> {
    each_child(schema).into_iter().map(|child| child.schema)
}

/// The strings of a keyword that holds one or a list of them, such as `type` or `required`.
pub(super) fn strings<'a>(schema: &'a Value, keyword: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let values = schema.get(keyword).map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    values.into_iter().flatten().filter_map(Value::as_str)
}
