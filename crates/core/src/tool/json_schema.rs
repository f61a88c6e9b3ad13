//! The table of keys as a JSON Schema, so that editors can complete and check a tool file.

use serde_json::{Map, Value, json};

use super::keys::{AUDACT_TOOL, FILE, Kind, METHODS, NATIVE_TOOL};

/// It describes the form of a file. What depends on several values, such as a timeout's limit, only `compile` checks.
pub fn json_schema() -> Value {
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "sidecall tool file",
        "anyOf": [describe(FILE), describe(Kind::List(&Kind::Tool)), describe(Kind::Tool)],
        "definitions": {"tool": describe(NATIVE_TOOL), "audact_tool": describe(AUDACT_TOOL)},
    })
}

fn describe(kind: Kind) -> Value {
    match kind {
        Kind::Text | Kind::Url | Kind::Secret => json!({"type": "string"}),
        Kind::Secrets => json!({"type": ["string", "array"], "items": {"type": "string"}}),
        Kind::Scalar | Kind::Header => json!({"type": ["string", "integer", "boolean"]}),
        Kind::Flag => json!({"type": "boolean"}),
        Kind::Seconds => json!({"type": "number", "minimum": 0}),
        Kind::Whole { min, max } => json!({"type": "integer", "minimum": min, "maximum": max}),
        Kind::Choice(names) => json!({"enum": names()}),
        Kind::Method => json!({"enum": ([METHODS.map(str::to_owned), METHODS.map(str::to_lowercase)].concat())}),
        Kind::Schema => json!({"type": "object"}),
        Kind::Ignored => json!({}),
        Kind::Named(inner) => json!({"type": "object", "additionalProperties": describe(*inner)}),
        Kind::List(inner) => json!({"type": "array", "items": describe(*inner)}),
        Kind::Tool => json!({"anyOf": [{"$ref": "#/definitions/tool"}, {"$ref": "#/definitions/audact_tool"}]}),
        Kind::Map(_) => describe_map(kind),
    }
}

fn describe_map(map: Kind) -> Value {
    let properties = map.keys().map(|key| {
        let mut schema = describe(key.kind);
        if !key.is_required {
            allow_null(&mut schema);
        }
        schema["description"] = key.about.into();
        (key.name.to_owned(), schema)
    });
    let required: Vec<_> = map.keys().filter(|key| key.is_required).map(|key| key.name).collect();
    json!({"type": "object", "properties": Map::from_iter(properties), "required": required, "additionalProperties": false})
}

fn allow_null(schema: &mut Value) {
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.push(Value::Null);
    }
    match schema.get_mut("type") {
        Some(Value::Array(types)) => types.push("null".into()),
        Some(only) => *only = json!([only, "null"]),
        None => {}
    }
}
