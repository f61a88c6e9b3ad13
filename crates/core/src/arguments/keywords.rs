//! Which keywords of a schema hold other schemas, in any draft. Everything else, such as a `default`, is only data.

use serde_json::{Map, Value};

use crate::json::pointer_to;

/// The keywords whose schemas apply only through a `$ref`.
pub(super) const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

enum Holds {
    One,
    Several,
    Nothing,
}

fn holds(keyword: &str, value: &Value) -> Holds {
    match keyword {
        "allOf" | "anyOf" | "oneOf" | "prefixItems" | "items" if value.is_array() => Holds::Several,
        "properties" | "patternProperties" | "dependentSchemas" | "dependencies" | "$defs" | "definitions"
            if value.is_object() =>
        {
            Holds::Several
        }
        "additionalProperties" | "unevaluatedProperties" | "propertyNames" => Holds::One,
        "items" | "additionalItems" | "unevaluatedItems" | "contains" => Holds::One,
        "not" | "if" | "then" | "else" | "contentSchema" => Holds::One,
        _ => Holds::Nothing,
    }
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
            match holds(keyword, value) {
                Holds::One => children.extend(self.get(keyword)),
                Holds::Several => children.extend(self.members(keyword).into_iter().map(|(_, child)| child)),
                Holds::Nothing => {}
            }
        }
        children.retain(|child| is_schema(child.schema));
        children
    }
}

/// The schemas directly inside `schema`, under the keywords that `wanted` picks.
pub(super) fn children_mut(schema: &mut Map<String, Value>, wanted: impl Fn(&str) -> bool) -> Vec<&mut Value> {
    let mut children = Vec::new();
    for (keyword, value) in schema.iter_mut().filter(|(keyword, _)| wanted(keyword)) {
        match (holds(keyword, value), value) {
            (Holds::One, child) => children.push(child),
            (Holds::Several, Value::Array(list)) => children.extend(list),
            (Holds::Several, Value::Object(map)) => children.extend(map.values_mut()),
            _ => {}
        }
    }
    children.retain(|child| is_schema(child));
    children
}

/// The strings of a keyword that holds one or a list of them, such as `type` or `required`.
pub(super) fn strings<'a>(schema: &'a Value, keyword: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let values = schema.get(keyword).map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    values.into_iter().flatten().filter_map(Value::as_str)
}
