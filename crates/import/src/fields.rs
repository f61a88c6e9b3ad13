//! Reading exports, in which `""`, `null` and an absent key all mean "not set".

use std::borrow::Cow;

use serde_json::Value;

pub(crate) trait Fields {
    /// The value at `key`, unless it is `null` or `""`.
    fn set(&self, key: &str) -> Option<&Value>;

    /// A string that is not blank.
    fn text(&self, key: &str) -> Option<&str> {
        self.set(key)?.as_str().filter(|text| !text.trim().is_empty())
    }

    fn flag(&self, key: &str) -> Option<bool> {
        let value = self.set(key)?;
        value.as_bool().or_else(|| value.as_str()?.to_ascii_lowercase().parse().ok())
    }

    fn is_on(&self, key: &str) -> bool {
        self.flag(key) == Some(true)
    }

    fn number(&self, key: &str) -> Option<f64> {
        let value = self.set(key)?;
        value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite())
    }

    fn list(&self, key: &str) -> &[Value] {
        self.set(key).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn entries(&self, key: &str) -> impl Iterator<Item = (&String, &Value)> {
        self.set(key).and_then(Value::as_object).into_iter().flatten()
    }

    fn has_any(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.set(key).is_some())
    }

    /// Names and values, from a map or from a list of `{key, value}` or `{name, value}`.
    fn pairs(&self, key: &str) -> impl Iterator<Item = (&str, &Value)> {
        let listed =
            self.list(key).iter().filter_map(|pair| Some((pair.text("key").or(pair.text("name"))?, &pair["value"])));
        self.entries(key).map(|(name, value)| (name.as_str(), value)).chain(listed)
    }
}

impl Fields for Value {
    fn set(&self, key: &str) -> Option<&Value> {
        self.get(key).filter(|value| !value.is_null() && *value != "")
    }
}

/// Whether a setting asks for anything: it is not off, zero or empty throughout.
pub(crate) fn asks_for_something(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(on) => *on,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(map) => map.values().any(asks_for_something),
    }
}

/// A value as it would stand in a header or a query.
pub(crate) fn as_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        other => other.to_string().into(),
    }
}

/// Calls `visit` on every string value below `value`, with the nearest key above it.
pub(crate) fn each_string(value: &mut Value, key: &str, visit: &mut impl FnMut(&str, &mut String)) {
    match value {
        Value::String(text) => visit(key, text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_string(item, key, visit)),
        Value::Object(map) => map.iter_mut().for_each(|(key, item)| each_string(item, key, visit)),
        _ => {}
    }
}
