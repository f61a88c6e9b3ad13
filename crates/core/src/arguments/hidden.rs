//! Rewrites a schema for arguments that lack their constants.
//!
//! A condition or a branch that tests a constant is settled here, as if the constant were set. Where the answer depends
//! on the call, the schema is loosened instead: it lets through whatever may be valid, and the endpoint decides.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::Constant;
use super::keywords;
use super::modernize::modernize;
use super::references::{References, add_condition, bare_copy, write_out};
use super::validator::Validator;

/// What compiling a validator is charged, beside its text.
const VALIDATOR_BYTES: usize = 400;

/// The part of a value that the model may not fill in.
#[derive(Debug, Default)]
pub(super) struct Hidden {
    /// A constant, or an object that holds only constants.
    pub(super) whole: bool,
    /// Its place in the list of constants, if it is one.
    pub(super) constant: Option<usize>,
    /// The properties that are hidden, or hold something hidden.
    pub(super) inside: IndexMap<String, Hidden>,
}

impl Hidden {
    pub(super) fn hides(&self, name: &str) -> bool {
        self.inside.get(name).is_some_and(|inner| inner.whole)
    }
}

/// How many bytes of schema may still be copied.
pub(super) struct Budget(pub(super) usize);

impl Budget {
    pub(super) fn copy(&mut self, value: &Value) -> Option<()> {
        self.spend(value.to_string().len())
    }

    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.0 = self.0.checked_sub(bytes)?;
        Some(())
    }
}

/// Its walks give `None` when the budget runs out, and else whether they loosened the schema.
pub(super) struct Hider<'a, 'document> {
    pub(super) references: &'a References<'document>,
    pub(super) constants: &'a [Constant],
    pub(super) budget: Budget,
}

impl Hider<'_, '_> {
    /// Removes every mention of the hidden properties from `schema`, and from the schemas that it applies in place.
    /// `is_test` is false for the schemas that declare the constants.
    pub(super) fn hide(&mut self, schema: &mut Value, hidden: &Hidden, is_test: bool) -> Option<bool> {
        while let (Some(target), Value::Object(map)) = (self.references.target(schema), &mut *schema) {
            let copy = bare_copy(target.schema);
            self.budget.copy(&copy)?;
            write_out(map, copy);
        }
        let Value::Object(schema) = schema else { return Some(false) };
        let mut is_loose = self.applied_in_place(schema, hidden, is_test)?;
        is_loose |= self.dependencies(schema, hidden);
        if is_test {
            is_loose |= self.settle(schema, hidden)?;
        }
        forget(schema, hidden);
        for (name, property) in properties(schema) {
            if let Some(inner) = hidden.inside.get(name) {
                is_loose |= self.hide(property, inner, is_test)?;
            }
        }
        Some(is_loose)
    }

    fn applied_in_place(&mut self, schema: &mut Map<String, Value>, hidden: &Hidden, is_test: bool) -> Option<bool> {
        let mut loose = Vec::new();
        for part in keywords::each_child(schema).into_iter().filter(|part| keywords::applies_in_place(part.keyword)) {
            if self.hide(part.schema, hidden, is_test || part.keyword != "allOf")? {
                loose.push(part.keyword.to_owned());
            }
        }
        loose.dedup();
        loose.iter().for_each(|keyword| loosen(schema, keyword));
        Some(!loose.is_empty())
    }

    /// What depends on a constant that is always sent holds always.
    fn dependencies(&self, schema: &mut Map<String, Value>, hidden: &Hidden) -> bool {
        let (mut is_loose, mut certain) = (false, Vec::new());
        for keyword in ["dependencies", "dependentRequired", "dependentSchemas"] {
            let Some(Value::Object(dependencies)) = schema.get_mut(keyword) else { continue };
            dependencies.retain(|name, needs| {
                is_loose |= self.unrequire(needs, hidden);
                let Some(inner) = hidden.inside.get(name) else { return true };
                let is_sent = self.is_always_sent(inner);
                is_loose |= !is_sent;
                certain.extend(is_sent.then(|| needs.take()));
                !is_sent
            });
        }
        for needs in certain {
            match needs {
                Value::Array(names) => require(schema, names),
                other => add_condition(schema, other),
            }
        }
        is_loose
    }

    /// Replaces what `required` and `properties` ask of the constants by its answer.
    fn settle(&mut self, schema: &mut Map<String, Value>, hidden: &Hidden) -> Option<bool> {
        let mut is_loose = schema.get_mut("required").is_some_and(|names| self.unrequire(names, hidden));
        let mut failing = Vec::new();
        for (name, test) in properties(schema) {
            let Some(inner) = hidden.inside.get(name) else { continue };
            if inner.constant.is_some_and(|at| test.get("const") == Some(&self.constants[at].value)) {
                continue;
            }
            match self.literal(inner) {
                Some(value) if self.passes(&value, test)? => {}
                Some(_) => failing.push(name.clone()),
                None => is_loose = true,
            }
        }
        if failing.iter().any(|name| hidden.hides(name)) {
            schema.insert("not".to_owned(), json!({}));
        } else {
            // These objects fail with their constants alone, but may pass with what the model adds.
            require(schema, failing.into_iter().map(Value::from).collect());
        }
        Some(is_loose)
    }

    fn passes(&mut self, value: &Value, test: &Value) -> Option<bool> {
        let test = self.references.detach(json!({"allOf": [test]}));
        self.budget.spend(VALIDATOR_BYTES)?;
        self.budget.copy(&test)?;
        self.budget.copy(value)?;
        Some(Validator::compile(&modernize(&test)).is_ok_and(|validator| validator.is_valid(value)))
    }

    /// Takes what constants supply out of a list of required names. True if one of them may be left out after all.
    fn unrequire(&self, names: &mut Value, hidden: &Hidden) -> bool {
        let Value::Array(names) = names else { return false };
        let mut is_loose = false;
        names.retain(|name| {
            let inner = name.as_str().and_then(|name| hidden.inside.get(name));
            is_loose |= inner.is_some_and(|inner| !self.is_always_sent(inner));
            inner.is_none()
        });
        is_loose
    }

    /// What is sent there if the model adds nothing; `None` if some of it is filled in later.
    fn literal(&self, hidden: &Hidden) -> Option<Value> {
        match hidden.constant {
            Some(at) => Some(&self.constants[at].value).filter(|value| is_literal(value)).cloned(),
            None => hidden.inside.iter().map(|(name, inner)| Some((name.clone(), self.literal(inner)?))).collect(),
        }
    }

    /// It errs towards false: only `{{name?}}` and `{{args.name}}` leave their field out.
    fn is_always_sent(&self, hidden: &Hidden) -> bool {
        let may_be_left_out = |text: &str| text.contains("{{") && (text.contains('?') || text.contains("args."));
        match hidden.constant {
            Some(at) => !self.constants[at].value.as_str().is_some_and(may_be_left_out),
            None => hidden.inside.values().any(|inner| self.is_always_sent(inner)),
        }
    }
}

fn is_literal(value: &Value) -> bool {
    match value {
        Value::String(text) => !text.contains("{{") && !text.contains("${"),
        Value::Array(items) => items.iter().all(is_literal),
        Value::Object(fields) => fields.values().all(is_literal),
        _ => true,
    }
}

fn properties(schema: &mut Map<String, Value>) -> impl Iterator<Item = (&String, &mut Value)> {
    schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten()
}

fn require(schema: &mut Map<String, Value>, names: Vec<Value>) {
    if !names.is_empty()
        && let Value::Array(required) = schema.entry("required").or_insert(json!([]))
    {
        let all: indexmap::IndexSet<_> = required.drain(..).chain(names).collect();
        required.extend(all);
    }
}

/// A schema under `keyword` now accepts too much, which must not make `schema` refuse more.
fn loosen(schema: &mut Map<String, Value>, keyword: &str) {
    match keyword {
        "not" => _ = schema.shift_remove("not"),
        // Either `then` or `else` must hold. Both stay, since they may declare properties.
        "if" => {
            let then = schema.shift_remove("then");
            schema.insert("if".to_owned(), then.unwrap_or(json!({})));
        }
        "oneOf" => {
            let branches = schema.shift_remove("oneOf").unwrap_or_default();
            if schema.contains_key("anyOf") {
                add_condition(schema, json!({"anyOf": branches}));
            } else {
                schema.insert("anyOf".to_owned(), branches);
            }
        }
        _ => {}
    }
}

fn forget(schema: &mut Map<String, Value>, hidden: &Hidden) {
    let forget_in = |value: &mut Value| match value {
        Value::Object(properties) => properties.retain(|name, _| !hidden.hides(name)),
        Value::Array(names) => names.retain(|name| !name.as_str().is_some_and(|name| hidden.hides(name))),
        _ => {}
    };
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties" | "required" | "default", value) => forget_in(value),
            ("examples", Value::Array(examples)) => examples.iter_mut().for_each(forget_in),
            ("minProperties" | "maxProperties", bound) => {
                let hidden_count = hidden.inside.values().filter(|inner| inner.whole).count() as u64;
                *bound = bound.as_u64().map_or(bound.clone(), |bound| bound.saturating_sub(hidden_count).into());
            }
            _ => {}
        }
    }
}
