//! Restates a schema of any draft, or of OpenAPI, in draft 2020-12.
//!
//! Tool files mix the drafts whatever their `$schema` says. After this, checking has one vocabulary to know.

use serde_json::{Map, Value, json};

use super::keywords;
use super::references::{References, add_condition, bare_copy};

/// Draft 4's boolean keywords, each with the bound that it makes exclusive.
pub(super) const EXCLUSIVE_BOUNDS: [(&str, &str); 2] =
    [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")];

pub(super) fn modernize(schema: &Value) -> Value {
    // Once every target lies directly in `$defs`, keywords can be moved without breaking a reference.
    let mut modern = References::of(schema).detach(bare_copy(schema));
    if let Value::Object(top) = &mut modern {
        top.shift_remove("nullable");
    }
    restate(&mut modern);
    modern
}

fn restate(schema: &mut Value) {
    let Value::Object(map) = schema else { return };
    keywords::children_mut(map).for_each(restate);
    map.shift_remove("$schema");
    restate_bounds(map);
    restate_patterns(map);
    restate_tuple(map);
    restate_dependencies(map);
    if map.shift_remove("nullable") == Some(Value::Bool(true)) {
        *schema = json!({"anyOf": [schema.take(), {"type": "null"}]});
    }
}

fn restate_bounds(schema: &mut Map<String, Value>) {
    for (exclusive, inclusive) in EXCLUSIVE_BOUNDS {
        if let Some(&Value::Bool(is_exclusive)) = schema.get(exclusive) {
            schema.shift_remove(exclusive);
            if is_exclusive && let Some(bound) = schema.shift_remove(inclusive) {
                schema.insert(exclusive.to_owned(), bound);
            }
        }
    }
}

fn restate_patterns(schema: &mut Map<String, Value>) {
    if let Some(Value::String(pattern)) = schema.get_mut("pattern") {
        *pattern = strict_pattern(pattern);
    }
    if let Some(Value::Object(patterns)) = schema.get_mut("patternProperties") {
        *patterns = std::mem::take(patterns).into_iter().map(|(pattern, it)| (strict_pattern(&pattern), it)).collect();
    }
}

/// JavaScript reads the `-` of `[\w-.]` as itself, and many patterns rely on that. The validator wants it escaped.
pub(super) fn strict_pattern(pattern: &str) -> String {
    let starts_class =
        |text: &str| text.strip_prefix('\\').is_some_and(|it| it.starts_with(['d', 'D', 's', 'S', 'w', 'W']));
    let (mut strict, mut in_brackets, mut follows_class) = (String::new(), false, false);
    let mut characters = pattern.char_indices();
    while let Some((at, character)) = characters.next() {
        if character == '-' && in_brackets && (follows_class || starts_class(&pattern[at + 1..])) {
            strict.push('\\');
        }
        strict.push(character);
        follows_class = starts_class(&pattern[at..]);
        match character {
            '\\' => strict.extend(characters.next().map(|(_, escaped)| escaped)),
            '[' | ']' => in_brackets = character == '[',
            _ => {}
        }
    }
    strict
}

fn restate_tuple(schema: &mut Map<String, Value>) {
    if schema.get("items").is_some_and(Value::is_array) {
        for (old, new) in [("items", "prefixItems"), ("additionalItems", "items")] {
            if let Some(value) = schema.shift_remove(old) {
                schema.insert(new.to_owned(), value);
            }
        }
    }
}

fn restate_dependencies(schema: &mut Map<String, Value>) {
    for keyword in ["dependencies", "dependentRequired", "dependentSchemas"] {
        let Some(Value::Object(dependencies)) = schema.shift_remove(keyword) else { continue };
        for (name, needs) in dependencies {
            let needs = if needs.is_array() { json!({"required": needs}) } else { needs };
            add_condition(schema, json!({"if": {"type": "object", "required": [name]}, "then": needs}));
        }
    }
}
