//! The text inside a schema: constants get sidecall's placeholders and lose their credentials; the rest stays literal.

use serde_json::{Map, Value};

use super::write::Spelling;
use crate::credential;
use crate::fields::{as_text, each_string};
use crate::schema;
use crate::text::{Piece, Place, Text, escape};

impl Spelling<'_, '_> {
    /// Rewrites a tidy schema. `is_fixed` holds where sidecall, not the model, would supply a `const`.
    pub(super) fn schema(&mut self, schema: &mut Value, name: &str, is_fixed: bool) -> Result<(), String> {
        let Some(map) = schema.as_object_mut() else { return Ok(()) };
        if let Some(mut value) = map.shift_remove("const") {
            let mut literal = value.clone();
            let is_filled = self.constant(&mut value, name)?;
            if is_fixed {
                // The model never sees a constant; only the type of a variable's value still matters.
                let is_typed =
                    is_filled && value.as_str().is_some_and(|text| text.starts_with("{{") && text.ends_with("}}"));
                map.retain(|key, _| is_typed && key == "type");
                map.insert("const".into(), value);
                return Ok(());
            }
            if is_filled {
                return Err(format!(
                    "`{name}` takes a variable or a credential inside a list, where only the model writes"
                ));
            }
            each_string(&mut literal, name, &mut |_, text| *text = escape(text));
            self.literals(map, name);
            map.insert("const".into(), literal);
        } else {
            self.literals(map, name);
        }
        for (keyword, child_name, child) in schema::children(map) {
            let stays_fixed = is_fixed && matches!(keyword, "properties" | "$defs" | "definitions");
            self.schema(child, child_name.unwrap_or(name), stays_fixed)?;
        }
        if is_fixed {
            unrequire_constants(map);
        }
        Ok(())
    }

    fn literals(&mut self, map: &mut Map<String, Value>, name: &str) {
        if credential::is_api_key_name(name) {
            map.shift_remove("enum");
        }
        for (key, value) in map.iter_mut().filter(|(key, _)| !schema::holds_schemas(key)) {
            each_string(value, key, &mut |key, text| {
                *text = if matches!(key, "description" | "default") { self.prose(text) } else { escape(text) };
            });
        }
    }

    /// Says whether any of `value` is filled in later.
    fn constant(&mut self, value: &mut Value, name: &str) -> Result<bool, String> {
        let text = match value {
            Value::Array(items) => {
                return items.iter_mut().try_fold(false, |any, item| Ok(self.constant(item, name)? || any));
            }
            Value::Object(map) => {
                return map.iter_mut().try_fold(false, |any, (name, item)| Ok(self.constant(item, name)? || any));
            }
            Value::String(raw) => self.draft.text(raw)?,
            Value::Number(_) if credential::is_secret_name(name) => {
                self.draft.note(format!("the field `{name}` was a number, and as a secret it is sent as text"));
                Text::literal(&as_text(value))
            }
            _ => return Ok(false),
        };
        let text = text.protect(Place::Field, name);
        *value = self.spell(&text).into();
        Ok(text.pieces().iter().any(|piece| !matches!(piece, Piece::Literal(_))))
    }
}

fn unrequire_constants(map: &mut Map<String, Value>) {
    let (Some(properties), Some(Value::Array(required))) = (map.get("properties"), map.get("required")) else { return };
    let is_constant = |name: &Value| name.as_str().is_some_and(|name| properties[name].get("const").is_some());
    let asked: Vec<Value> = required.iter().filter(|name| !is_constant(name)).cloned().collect();
    if asked.is_empty() {
        map.shift_remove("required");
    } else {
        map.insert("required".into(), asked.into());
    }
}
