//! Compiles a tool's `parameters`.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet, hash_map};
use std::sync::Arc;

use serde_json::{Value, json};

use super::reader::Reader;
use crate::arguments::{Schema, SchemaMistake};
use crate::fingerprint::Fingerprint;
use crate::json::pointer_to;
use crate::tool::definition::{Definition, Entry};
use crate::tool::mistake::Mistake;
use crate::tool::node::{Node, each_string};

pub(super) fn node<'a>(definition: &Definition<'a>) -> Option<Node<'a>> {
    definition.function.as_ref()?.get("parameters")
}

/// The schemas of a file, so that tools with the same parameters share one.
#[derive(Default)]
pub(super) struct Schemas(HashMap<Option<Fingerprint>, Arc<Schema>>);

impl Schemas {
    fn compile(&mut self, parameters: Option<&Value>) -> Result<Arc<Schema>, Vec<SchemaMistake>> {
        // By text, since the model sees the properties in their order.
        Ok(match self.0.entry(parameters.map(|parameters| Fingerprint::of([parameters.to_string()]))) {
            hash_map::Entry::Occupied(known) => known.get().clone(),
            hash_map::Entry::Vacant(new) => new.insert(Arc::new(Schema::compile(parameters)?)).clone(),
        })
    }
}

/// `None` only after a mistake.
pub(super) fn compile(definition: &Definition, schemas: &mut Schemas, reader: &mut Reader) -> Option<Arc<Schema>> {
    let node = node(definition);
    if node.as_ref().is_some_and(|node| !node.value.is_object()) {
        return None;
    }
    let mut parameters = node.as_ref().map(|node| Cow::Borrowed(node.value));
    if !definition.query_arguments.is_empty() {
        let schema = parameters.get_or_insert(Cow::Owned(json!({"type": "object", "properties": {}})));
        declare(&definition.query_arguments, schema.to_mut());
    }
    let at = node.as_ref().unwrap_or(&definition.tool);
    let schema = match schemas.compile(parameters.as_deref()) {
        Ok(schema) => schema,
        Err(mistakes) => {
            for mistake in mistakes {
                reader.report(
                    Mistake::new(at.pointer.clone() + &mistake.pointer, mistake.problem).maybe_fix(mistake.fix),
                );
            }
            return None;
        }
    };
    let Some(mut parameters) = parameters.filter(|parameters| has_references(parameters)) else { return Some(schema) };

    // Constants are expanded with the request, which has to know what in them is secret.
    let constants = schema.constants().iter().map(|constant| constant.pointer.as_str()).collect();
    expand(parameters.to_mut(), "", &constants, reader);
    // These mistakes could quote what a name gave.
    let invalid = || at.mistake("the schema is not valid once its `${NAME}` references are filled in");
    schemas.compile(Some(&parameters)).map_err(|_| reader.report(invalid())).ok()
}

/// Adds an optional string for each query parameter that the model fills in, unless the schema declares it itself.
fn declare(arguments: &[Entry], schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    // A schema that lists no properties takes any, and must go on doing so.
    if !["properties", "additionalProperties", "$ref", "allOf", "anyOf", "oneOf"]
        .iter()
        .any(|key| schema.contains_key(*key))
    {
        schema.insert("additionalProperties".to_owned(), true.into());
    }
    let Value::Object(properties) = schema.entry("properties").or_insert(json!({})) else { return };
    for Entry { name, value } in arguments {
        let description = value.value.as_str().unwrap_or_default();
        properties.entry(*name).or_insert(json!({"type": "string", "description": description}));
    }
}

fn has_references(schema: &Value) -> bool {
    let mut found = false;
    each_string(schema, &mut Vec::new(), &mut |text, _| found |= text.contains("${"));
    found
}

/// Expands `${NAME}` in each string, except at the pointers in `skipped`.
fn expand(value: &mut Value, pointer: &str, skipped: &HashSet<&str>, reader: &Reader) {
    match value {
        _ if skipped.contains(pointer) => {}
        Value::String(raw) => {
            if let Some(text) = reader.expand(raw) {
                text.as_str().clone_into(raw);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                expand(item, &format!("{pointer}/{index}"), skipped, reader);
            }
        }
        Value::Object(map) => {
            map.iter_mut().for_each(|(key, inner)| expand(inner, &pointer_to(pointer, key), skipped, reader));
        }
        _ => {}
    }
}
