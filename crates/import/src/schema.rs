//! Makes valid JSON Schema of what dashboards and older OpenAPI versions write, keeping what it asks for.

use serde_json::{Map, Value, json};
use sidecall_core::arguments::keywords::{Holds, holds};
use sidecall_core::json::as_one_of;

use crate::credential;
use crate::fields::{Fields, asks_for_something};

const TYPES: &[&str] = &["string", "number", "integer", "boolean", "array", "object", "null"];
const TEXTS: &[&str] = &["description", "title", "format", "pattern", "$ref", "$anchor"];
/// What limits a value, besides `type`, `required`, the [`NUMBERS`] and the keywords that hold schemas.
const OTHER_RULES: &[&str] =
    &["const", "enum", "pattern", "uniqueItems", "dependentRequired", "$ref", "$dynamicRef", "$recursiveRef"];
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
    "minContains",
    "maxContains",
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
        if let Some(kept) = keyword(key, value, &types, name, notes) {
            out.entry(key).or_insert(kept);
        } else if is_rule(key, value)
            && asks_for_something(value)
            && !(key.starts_with("exclusive") && schema.flag(key).is_some())
        {
            notes.push(format!("`{key}` in its schema is not in a form that sidecall can check, and was dropped"));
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
        if schema.has_any(&["$ref", "allOf", "oneOf"]) {
            out.insert("nullable".into(), true.into());
        }
    }
    if out.get("default").is_some_and(|default| out.get("enum").is_some_and(|choices| !contains(choices, default))) {
        out.shift_remove("default");
    }
    // Providers refuse an array that says nothing about its items.
    if types.contains(&"array") && !out.contains_key("items") && !out.contains_key("unevaluatedItems") {
        out.insert("items".into(), json!({}));
    }
    let required = required_of(schema);
    if !required.is_empty() {
        out.insert("required".into(), json!(required));
    }
    out.into()
}

/// Whether the keyword can make a value invalid, `type`, `format` and `required` aside.
pub(crate) fn is_rule(key: &str, value: &Value) -> bool {
    holds(key, value).is_some() || NUMBERS.contains(&key) || OTHER_RULES.contains(&key)
}

fn keyword(key: &str, value: &Value, types: &[&str], name: &str, notes: &mut Vec<String>) -> Option<Value> {
    if let Some(form) = holds(key, value) {
        return inner_schemas(key, form, value, name, notes);
    }
    let typed = |value: &Value| as_one_of(value.clone(), types).unwrap_or_else(|unchanged| unchanged);
    match (key, value) {
        ("const", _) => Some(typed(value)),
        ("default" | "examples", _) if credential::is_secret_name(name) => None,
        ("default", _) => as_one_of(value.clone(), types).ok().filter(|default| !default.is_null() && default != ""),
        ("enum", Value::Array(choices)) if !choices.is_empty() => Some(choices.iter().map(typed).collect()),
        ("examples", Value::Array(_))
        | ("uniqueItems", Value::Bool(true))
        | ("dependentRequired", Value::Object(_)) => Some(value.clone()),
        ("format", Value::String(format)) if NOISE_FORMATS.contains(&format.as_str()) => None,
        (_, Value::String(text)) if TEXTS.contains(&key) => (!text.trim().is_empty()).then(|| value.clone()),
        (_, Value::Number(_) | Value::String(_)) if NUMBERS.contains(&key) => {
            as_one_of(value.clone(), &["number"]).ok()
        }
        _ => None,
    }
}

fn inner_schemas(key: &str, form: Holds, value: &Value, name: &str, notes: &mut Vec<String>) -> Option<Value> {
    match (form, value) {
        (Holds::One, Value::Object(_) | Value::Bool(_)) => Some(tidy(value, name, notes)),
        (Holds::List, Value::Array(list)) if !list.is_empty() => {
            Some(list.iter().map(|schema| tidy(schema, name, notes)).collect())
        }
        (Holds::Map, Value::Object(named)) => {
            let member = |(name, member): (&String, &Value)| {
                let is_list_of_names = key == "dependencies" && member.is_array();
                (name.clone(), if is_list_of_names { member.clone() } else { tidy(member, name, notes) })
            };
            Some(named.iter().map(member).collect())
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
