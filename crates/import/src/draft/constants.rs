//! The text inside a schema: constants get sidecall's placeholders and lose their credentials; the rest stays literal.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use sidecall_core::arguments::{constants_of, keywords};
use sidecall_core::json::pointer_to;

use super::write::Spelling;
use crate::credential;
use crate::fields::{as_text, each_string};
use crate::text::{Piece, Place, Text, escape};

impl Spelling<'_, '_> {
    /// Rewrites tidy parameters, and gives the place of each `const` that sidecall, not the model, will supply.
    pub(super) fn parameters(&mut self, parameters: &mut Value) -> Result<BTreeSet<String>, String> {
        let constants = constants_of(parameters).map_err(|mistake| mistake.problem)?;
        let constants = constants.into_iter().map(|constant| constant.pointer).collect();
        self.schema(parameters, "", "", &constants)?;
        Ok(constants)
    }

    fn schema(
        &mut self,
        schema: &mut Value,
        name: &str,
        pointer: &str,
        constants: &BTreeSet<String>,
    ) -> Result<(), String> {
        let Some(map) = schema.as_object_mut() else { return Ok(()) };
        if let Some(mut value) = map.shift_remove("const") {
            let mut literal = value.clone();
            let is_filled = self.constant(&mut value, name)?;
            if constants.contains(&pointer_to(pointer, "const")) {
                // The model never sees a constant; only the type of a variable's value still matters.
                let is_typed =
                    is_filled && value.as_str().is_some_and(|text| text.starts_with("{{") && text.ends_with("}}"));
                map.retain(|key, _| key == "$anchor" || is_typed && key == "type");
                map.insert("const".into(), value);
                return Ok(());
            }
            if is_filled {
                return Err(format!(
                    "`{name}` takes a variable or a credential inside a list or a choice, where only the model writes"
                ));
            }
            each_string(&mut literal, name, &mut |_, text| *text = escape(text));
            self.literals(map, name);
            map.insert("const".into(), literal);
        } else {
            self.literals(map, name);
        }
        for child in keywords::each_child(map) {
            let pointer = child.pointer(pointer);
            self.schema(child.schema, child.name.unwrap_or(name), &pointer, constants)?;
        }
        // A definition may also be used in a list, where the model has to give its `const`.
        if !pointer.split('/').any(|step| keywords::DEFINITIONS.contains(&step)) {
            let properties = pointer_to(pointer, "properties");
            unrequire(map, |name| constants.contains(&(pointer_to(&properties, name) + "/const")));
        }
        Ok(())
    }

    fn literals(&mut self, map: &mut Map<String, Value>, name: &str) {
        if credential::is_api_key_name(name) {
            map.shift_remove("enum");
        }
        for (key, value) in map.iter_mut().filter(|(key, value)| keywords::holds(key, value).is_none()) {
            each_string(value, key, &mut |key, text| {
                *text = if matches!(key, "description" | "default") { self.prose(text) } else { escape(text) };
            });
        }
        // Only this keyword holds both schemas and lists of names.
        let dependencies = map.get_mut("dependencies").and_then(Value::as_object_mut);
        for names in dependencies.into_iter().flat_map(Map::values_mut).filter(|member| member.is_array()) {
            each_string(names, name, &mut |_, text| *text = escape(text));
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

fn unrequire(map: &mut Map<String, Value>, is_constant: impl Fn(&str) -> bool) {
    let Some(Value::Array(required)) = map.get_mut("required") else { return };
    required.retain(|name| !name.as_str().is_some_and(&is_constant));
    if required.is_empty() {
        map.shift_remove("required");
    }
}
