//! Makes valid JSON Schema of what dashboards and older OpenAPI versions write, keeping what it asks for.

use serde_json::{Map, Value, json};
use sidecall_core::json::{convert, has_type};

use crate::credential;
use crate::fields::Fields;

const TYPES: &[&str] = &["string", "number", "integer", "boolean", "array", "object", "null"];
const ONE_SCHEMA: &[&str] = &[
    "items",
    "additionalProperties",
    "not",
    "if",
    "then",
    "else",
    "contains",
    "propertyNames",
    "unevaluatedProperties",
];
const SCHEMA_LISTS: &[&str] = &["anyOf", "oneOf", "allOf", "prefixItems"];
const SCHEMA_MAPS: &[&str] = &["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
const TEXTS: &[&str] = &["description", "title", "format", "pattern", "$ref"];
pub(crate) const NUMBERS: &[&str] = &[
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
];
/// OpenAPI's names for storage sizes and input widgets, which tell a model nothing.
const NOISE_FORMATS: &[&str] = &["int32", "int64", "float", "double", "password"];

/// `name` is the property that `schema` describes, if any.
pub(crate) fn tidy(schema: &Value, name: &str, notes: &mut Vec<String>) -> Value {
    let Some(source) = schema.as_object() else {
        return match schema {
            Value::Bool(_) => schema.clone(),
            Value::String(shorthand) => tidy(&json!({"type": shorthand}), name, notes),
            _ => json!({}),
        };
    };
    let types = types_of(schema);
    if let Some(unknown) = schema.text("type").filter(|_| types.is_empty()) {
        notes.push(format!("`{unknown}` is not a JSON Schema type, so any value is accepted where it stood"));
    }
    let mut out = Map::new();
    match types.as_slice() {
        [] => None,
        [only] => out.insert("type".into(), json!(only)),
        several => out.insert("type".into(), json!(several)),
    };
    if let Some(description) = schema.text("description") {
        out.insert("description".into(), description.trim().into());
    }
    for (key, value) in source {
        if let Some(kept) = keyword(key, value, &types, name, notes).filter(|_| !out.contains_key(key)) {
            out.insert(key.clone(), kept);
        }
    }
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let Some(limit) = schema.is_on(flag).then(|| out.shift_remove(bound)).flatten() {
            out.insert(flag.into(), limit);
        }
    }
    if is_nullable(schema) {
        for (key, null) in [("enum", Value::Null), ("anyOf", json!({"type": "null"}))] {
            if let Some(Value::Array(choices)) = out.get_mut(key).filter(|list| !contains(list, &null)) {
                choices.push(null);
            }
        }
    }
    if out.get("default").is_some_and(|default| out.get("enum").is_some_and(|choices| !contains(choices, default))) {
        out.shift_remove("default");
    }
    // Providers refuse an array that says nothing about its items.
    if types.contains(&"array") && !out.contains_key("items") {
        out.insert("items".into(), json!({}));
    }
    let required = required_of(schema);
    if !required.is_empty() {
        out.insert("required".into(), json!(required));
    }
    out.into()
}

fn keyword(key: &str, value: &Value, types: &[&str], name: &str, notes: &mut Vec<String>) -> Option<Value> {
    match (key, value) {
        ("const", _) => Some(as_one_of(types, value).unwrap_or_else(|| value.clone())),
        ("default" | "examples", _) if credential::is_secret_name(name) => None,
        ("default", _) => as_one_of(types, value).filter(|default| !default.is_null() && default != ""),
        ("enum", Value::Array(choices)) if !choices.is_empty() => {
            Some(choices.iter().map(|choice| as_one_of(types, choice).unwrap_or_else(|| choice.clone())).collect())
        }
        ("examples", Value::Array(_))
        | ("uniqueItems", Value::Bool(true))
        | ("dependentRequired", Value::Object(_)) => Some(value.clone()),
        ("format", Value::String(format)) if NOISE_FORMATS.contains(&format.as_str()) => None,
        (_, Value::String(text)) if TEXTS.contains(&key) => (!text.trim().is_empty()).then(|| value.clone()),
        (_, Value::Number(_) | Value::String(_)) if NUMBERS.contains(&key) => as_one_of(&["number"], value),
        (_, Value::Object(_) | Value::Bool(_)) if ONE_SCHEMA.contains(&key) => Some(tidy(value, name, notes)),
        (_, Value::Array(branches)) if SCHEMA_LISTS.contains(&key) && !branches.is_empty() => {
            Some(branches.iter().map(|branch| tidy(branch, name, notes)).collect())
        }
        (_, Value::Object(named)) if SCHEMA_MAPS.contains(&key) => {
            Some(named.iter().map(|(name, schema)| (name.clone(), tidy(schema, name, notes))).collect())
        }
        _ => None,
    }
}

fn contains(list: &Value, wanted: &Value) -> bool {
    list.as_array().is_some_and(|items| items.contains(wanted))
}

fn is_nullable(schema: &Value) -> bool {
    schema.is_on("nullable") || schema.is_on("x-nullable")
}

fn types_of(schema: &Value) -> Vec<&'static str> {
    let written = schema.list("type").iter().filter_map(Value::as_str).chain(schema.text("type"));
    let known = |name: &str| TYPES.iter().copied().find(|known| known.eq_ignore_ascii_case(name.trim()));
    let mut types = Vec::new();
    for kind in written.filter_map(known) {
        if !types.contains(&kind) {
            types.push(kind);
        }
    }
    if is_nullable(schema) && !types.is_empty() && !types.contains(&"null") {
        types.push("null");
    }
    types
}

/// The `required` list, and the properties that say `required: true` of themselves.
pub(crate) fn required_of(schema: &Value) -> Vec<&str> {
    let listed = schema.list("required").iter().filter_map(Value::as_str);
    let flagged = schema.entries("properties").filter(|(_, property)| property.is_on("required"));
    let names: indexmap::IndexSet<&str> = listed.chain(flagged.map(|(name, _)| name.as_str())).collect();
    names.into_iter().collect()
}

/// `value` as one of `types`, if nothing is lost.
fn as_one_of(types: &[&str], value: &Value) -> Option<Value> {
    if types.is_empty() || types.iter().any(|kind| has_type(value, kind)) {
        return Some(value.clone());
    }
    types.iter().find_map(|kind| convert(value, kind))
}

/// Each schema directly inside a tidy `schema`, with its keyword and, under a map of schemas, its name.
pub(crate) fn children(schema: &mut Map<String, Value>) -> Vec<(&str, Option<&str>, &mut Value)> {
    let mut found = Vec::new();
    for (key, value) in schema {
        let key = key.as_str();
        if ONE_SCHEMA.contains(&key) {
            found.push((key, None, value));
            continue;
        }
        match value {
            Value::Object(named) if SCHEMA_MAPS.contains(&key) => {
                found.extend(named.iter_mut().map(|(name, child)| (key, Some(name.as_str()), child)));
            }
            Value::Array(branches) if SCHEMA_LISTS.contains(&key) => {
                found.extend(branches.iter_mut().map(|child| (key, None, child)));
            }
            _ => {}
        }
    }
    found
}

/// Whether `key` holds schemas rather than plain data.
pub(crate) fn holds_schemas(key: &str) -> bool {
    [ONE_SCHEMA, SCHEMA_LISTS, SCHEMA_MAPS].iter().any(|keys| keys.contains(&key))
}
