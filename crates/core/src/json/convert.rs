//! Gives a value another JSON Schema type, where that loses nothing.

use serde_json::Value;

use super::{number, parse};

/// Whether `value` is written as that type. `3.0` is not an `integer` until it is converted.
pub fn has_type(value: &Value, type_name: &str) -> bool {
    match value {
        Value::Null => type_name == "null",
        Value::Bool(_) => type_name == "boolean",
        Value::Number(number) => type_name == "number" || type_name == "integer" && !number.is_f64(),
        Value::String(_) => type_name == "string",
        Value::Array(_) => type_name == "array",
        Value::Object(_) => type_name == "object",
    }
}

/// `value` as `wanted_type`: itself if it has that type, and `None` if something would be lost, as in `"007"` or `3.5`
/// to an integer.
pub fn convert(value: &Value, wanted_type: &str) -> Option<Value> {
    match (value, wanted_type) {
        _ if has_type(value, wanted_type) => Some(value.clone()),
        (Value::Number(float), "integer") => number::integer(float).map(Value::Number),
        (Value::Number(_) | Value::Bool(_), "string") => Some(value.to_string().into()),
        (Value::String(text), _) => convert(&parse(text).ok().filter(|inner| !inner.is_string())?, wanted_type),
        _ => None,
    }
}

/// `value` as it is if it has one of `types` or there are none, else as the first of them that loses nothing. If there
/// is no such type, the error is the value.
pub fn as_one_of(value: Value, types: &[impl AsRef<str>]) -> Result<Value, Value> {
    if types.is_empty() || types.iter().any(|wanted| has_type(&value, wanted.as_ref())) {
        return Ok(value);
    }
    types.iter().find_map(|wanted| convert(&value, wanted.as_ref())).ok_or(value)
}
