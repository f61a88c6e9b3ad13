//! Setting the arguments that the tool file fixes, over whatever the model sent.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::compiler::Compiler;
use super::{ConstValue, Constant, Place};
use crate::json;
use crate::outcome::Failure;
use crate::secret::MASK;
use crate::template::{Escape, Scope, Template, text_of};

#[derive(Clone)]
pub(super) struct Constants {
    /// Those that use no `{{args.name}}` come first, so that the others can use them.
    setters: Vec<Setter>,
    /// The top-level ones.
    pub names: Vec<String>,
}

#[derive(Clone)]
struct Setter {
    path: Vec<String>,
    types: Vec<String>,
    value: Node,
    /// The arguments that its placeholders name.
    needs: Vec<String>,
    has_secret: bool,
}

#[derive(Clone)]
enum Node {
    Fixed(Value),
    Text(Template),
    Array(Vec<Node>),
    Object(Vec<(String, Node)>),
}

impl Constants {
    pub(super) fn compile(constants: &[Constant], compiler: &mut Compiler) -> Self {
        let mut setters: Vec<_> =
            constants.iter().enumerate().map(|(index, constant)| Setter::compile(index, constant, compiler)).collect();
        // One level of reference is enough for any use, and rules out cycles and chains that double at each link.
        let derived: BTreeSet<_> =
            setters.iter().filter(|setter| !setter.needs.is_empty()).filter_map(|setter| setter.path.first()).collect();
        for (index, setter) in setters.iter().enumerate() {
            if let Some(name) = setter.needs.iter().find(|name| derived.contains(name)) {
                let problem = format!("`{{{{args.{name}}}}}` names a constant that is itself made from arguments");
                compiler.mistake(Place::Constant(index), problem, "name the argument that the model fills in");
            }
        }
        setters.sort_by_key(|setter| !setter.needs.is_empty());
        let names =
            constants.iter().filter(|constant| constant.path.len() == 1).flat_map(|top| top.path.clone()).collect();
        Self { setters, names }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.setters.is_empty()
    }

    pub(super) fn has_secret(&self) -> bool {
        self.setters.iter().any(|setter| setter.has_secret)
    }

    /// The scope's arguments with the constants set.
    pub(super) fn set(&self, scope: &Scope) -> Result<Map<String, Value>, Failure> {
        let mut args = scope.args.clone();
        for setter in &self.setters {
            let value = setter.value(&Scope { args: &args, ..*scope })?;
            put(&mut args, &setter.path, value);
        }
        Ok(args)
    }
}

impl Setter {
    fn compile(index: usize, constant: &Constant, compiler: &mut Compiler) -> Self {
        let (mut needs, mut has_secret) = (Vec::new(), false);
        let value = Node::compile(&constant.value, &mut |parsed| {
            let template = compiler.admit(Place::Constant(index), parsed);
            needs.extend(template.arguments().map(str::to_owned));
            has_secret |= template.secrets().next().is_some();
            template
        });
        let value = match value {
            Node::Fixed(fixed) => {
                Node::Fixed(json::as_one_of(fixed, &constant.types).unwrap_or_else(|as_written| as_written))
            }
            other => other,
        };
        let setter = Self { path: constant.path.clone(), types: constant.types.clone(), value, needs, has_secret };
        if let Node::Text(template) = &setter.value
            && template.fixed().is_some_and(|text| setter.typed(text.into()).is_none())
        {
            let problem = format!("once `${{NAME}}` is filled in, the constant {}", setter.type_rule());
            compiler.mistake(Place::Constant(index), problem, "correct the value, or the property's `type`");
        }
        setter
    }

    /// `None` if the constant is left out.
    fn value(&self, scope: &Scope) -> Result<Option<Value>, Failure> {
        let Some(value) = self.value.fill(scope)? else { return Ok(None) };
        let Node::Text(template) = &self.value else { return Ok(Some(value)) };
        let was_null = value.is_null();
        match (self.typed(value), template.placeholders().next()) {
            (None, _) if was_null => Ok(None),
            // The real value had the right type; a mask cannot have it.
            (None, _) if scope.masked => Ok(Some(MASK.into())),
            (None, Some(placeholder)) => Err(placeholder.refusal(scope, &self.type_rule())),
            (typed, _) => Ok(typed),
        }
    }

    /// The value as one of the property's types, if that loses nothing. A list or an object may go as its JSON text.
    fn typed(&self, value: Value) -> Option<Value> {
        match json::as_one_of(value, &self.types) {
            Ok(typed) => Some(typed),
            Err(value) if self.types.iter().any(|wanted| wanted == "string") => text_of(&value).map(Value::from),
            Err(_) => None,
        }
    }

    fn type_rule(&self) -> String {
        format!("must be of type {}", self.types.join(" or "))
    }
}

impl Node {
    fn compile(value: &ConstValue, admit: &mut dyn FnMut(Result<Template, String>) -> Template) -> Self {
        match value {
            ConstValue::Scalar(scalar) => Self::Fixed(scalar.clone()),
            ConstValue::Text(text) => {
                let template = admit(Template::parse(text));
                match template.fixed() {
                    Some(fixed) if !text.has_secret() => Self::Fixed(fixed.into()),
                    _ => Self::Text(template),
                }
            }
            ConstValue::Array(items) => Self::Array(items.iter().map(|item| Self::compile(item, admit)).collect()),
            ConstValue::Object(fields) => {
                Self::Object(fields.iter().map(|(key, field)| (key.clone(), Self::compile(field, admit))).collect())
            }
        }
    }

    /// `None` if the field or element is left out.
    fn fill(&self, scope: &Scope) -> Result<Option<Value>, Failure> {
        Ok(match self {
            Self::Fixed(value) => Some(value.clone()),
            Self::Text(template) => match template.sole_placeholder() {
                Some(placeholder) => placeholder.resolve(scope)?.map(|value| value.into_owned()),
                None => {
                    let mut text = String::new();
                    template.fill(scope, Escape::Nothing, &mut text)?.then(|| text.into())
                }
            },
            Self::Array(items) => {
                Some(items.iter().filter_map(|item| item.fill(scope).transpose()).collect::<Result<_, _>>()?)
            }
            Self::Object(fields) => {
                let mut object = Map::with_capacity(fields.len());
                for (key, field) in fields {
                    object.extend(field.fill(scope)?.map(|value| (key.clone(), value)));
                }
                Some(object.into())
            }
        })
    }
}

/// Sets or removes what is at `path`. The objects on the way are made only for a value.
fn put(object: &mut Map<String, Value>, path: &[String], value: Option<Value>) {
    match (path, value) {
        ([], _) => {}
        ([key], Some(value)) => _ = object.insert(key.clone(), value),
        ([key], None) => _ = object.swap_remove(key),
        ([key, rest @ ..], value) => {
            if value.is_some() && !object.get(key).is_some_and(Value::is_object) {
                object.insert(key.clone(), Map::new().into());
            }
            if let Some(Value::Object(inner)) = object.get_mut(key) {
                put(inner, rest, value);
            }
        }
    }
}
