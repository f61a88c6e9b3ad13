//! One `{{…}}`: where its value comes from, and what happens when there is none.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde_json::{Map, Value};

use super::Literal;
use crate::context::Context;
use crate::json::excerpt;
use crate::outcome::{ErrorCode, Failure};
use crate::secret::Text;

/// All that placeholders can draw on in one dispatch.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub context: &'a Context<'a>,
    pub args: &'a Map<String, Value>,
    /// The arguments that the model does not see, and so cannot be asked to correct.
    pub constants: &'a [String],
    /// Write the mask in place of each `${NAME}` value.
    pub masked: bool,
}

type Reader = fn(&Context) -> Option<Value>;

const BUILT_INS: &[(&str, Reader)] = &[
    ("call.id", |call| Some(call.call_id.into())),
    ("call.from_number", |call| call.details.from_number.as_deref().map(Value::from)),
    ("call.to_number", |call| call.details.to_number.as_deref().map(Value::from)),
    ("call.customer_number", |call| call.details.customer_number().map(Value::from)),
    ("call.agent_number", |call| call.details.agent_number().map(Value::from)),
    ("call.direction", |call| Some(call.details.direction.as_str().into())),
    ("call.turn", |call| Some(call.turn.into())),
    ("tenant.id", |call| Some(call.tenant_id.into())),
];

/// Whether sidecall fills in `{{name}}` by itself.
pub fn is_built_in(name: &str) -> bool {
    BUILT_INS.iter().any(|(known, _)| *known == name)
}

const ARGUMENT_PREFIX: &str = "args.";

#[derive(Clone)]
pub(crate) struct Placeholder {
    /// As written, with any `args.` or `call.`.
    name: String,
    source: Source,
    if_unset: IfUnset,
}

#[derive(Clone, Copy)]
enum Source {
    Variable,
    Argument,
    BuiltIn(Reader),
}

#[derive(Clone)]
enum IfUnset {
    Fail,
    LeaveOut,
    Use(Literal),
}

impl Placeholder {
    /// Reads what is between the braces. `visible` is `text` with its secrets blanked.
    pub(super) fn parse(text: &Text, visible: &str, inside: Range<usize>) -> Result<Self, String> {
        let written = &visible[inside.clone()];
        let (name, if_unset) = match written.split_once('|') {
            Some((name, _)) => {
                let fallback = inside.start + name.len() + 1..inside.end;
                let secret = text.stretches(fallback.clone()).any(|(_, secret)| secret);
                (name, IfUnset::Use(Literal { text: text.as_str()[fallback].trim().to_owned(), secret }))
            }
            None => match written.trim_end().strip_suffix('?') {
                Some(name) => (name, IfUnset::LeaveOut),
                None => (written, IfUnset::Fail),
            },
        };
        let name = name.trim();
        Ok(Self { source: Source::of(name)?, name: name.to_owned(), if_unset })
    }

    pub(super) fn variable(&self) -> Option<&str> {
        matches!(self.source, Source::Variable).then_some(&self.name)
    }

    pub(crate) fn argument(&self) -> Option<&str> {
        self.name.strip_prefix(ARGUMENT_PREFIX)
    }

    pub(super) fn fallback(&self) -> Option<&Literal> {
        if let IfUnset::Use(fallback) = &self.if_unset { Some(fallback) } else { None }
    }

    /// The value, or `None` if what holds the placeholder is left out. Only an argument can give `null`.
    pub(crate) fn resolve<'a>(&self, scope: &Scope<'a>) -> Result<Option<Cow<'a, Value>>, Failure> {
        let value = match self.source {
            Source::Variable => scope.context.vars.get(&self.name).map(Cow::Borrowed),
            Source::Argument => self.argument().and_then(|name| scope.args.get(name)).map(Cow::Borrowed),
            Source::BuiltIn(read) => read(scope.context).map(Cow::Owned),
        };
        match (&self.if_unset, self.source) {
            _ if value.as_ref().is_some_and(|value| !value.is_null()) => Ok(value),
            (IfUnset::Use(fallback), _) => Ok(Some(Cow::Owned(fallback.shown(scope.masked).into()))),
            (_, Source::Argument) => Ok(value),
            (IfUnset::LeaveOut, _) => Ok(None),
            (IfUnset::Fail, _) => Err(self.refusal(scope, "is not set")),
        }
    }

    /// The failure for a value that cannot be used. `why` follows the name, and never quotes the value.
    pub(crate) fn refusal(&self, scope: &Scope, why: &str) -> Failure {
        match self.argument() {
            Some(name) if !scope.constants.iter().any(|constant| constant == name) => {
                Failure::new(ErrorCode::InvalidArguments, format!("the argument `{name}` {why}"))
                    .saying(format!("The argument `{name}` {why}. Nothing was sent. Correct it and try again."))
            }
            constant => {
                let (kind, name) = constant.map_or(("variable", self.name.as_str()), |name| ("constant", name));
                Failure::new(ErrorCode::MissingVariable, format!("the {kind} `{name}` {why}")).with("missing", name)
            }
        }
    }
}

impl Source {
    fn of(name: &str) -> Result<Self, String> {
        if name.is_empty() || name == ARGUMENT_PREFIX {
            return Err("a placeholder has no name".to_owned());
        }
        if name.contains(|c: char| c.is_control() || matches!(c, '{' | '}' | '"')) {
            return Err("a placeholder's name cannot hold a brace, a quote, a line break or a `${NAME}`".to_owned());
        }
        if name.starts_with(ARGUMENT_PREFIX) {
            return Ok(Self::Argument);
        }
        match BUILT_INS.iter().find(|(known, _)| *known == name) {
            Some((_, read)) => Ok(Self::BuiltIn(*read)),
            None if name.starts_with("call.") || name.starts_with("tenant.") => {
                let known: Vec<_> = BUILT_INS.iter().map(|(known, _)| *known).collect();
                Err(format!("`{}` is not built in; these are: {}", excerpt(name, 64), known.join(", ")))
            }
            None => Ok(Self::Variable),
        }
    }
}

impl fmt::Display for Placeholder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, fallback) = match &self.if_unset {
            IfUnset::Fail => ("", ""),
            IfUnset::LeaveOut => ("?", ""),
            IfUnset::Use(fallback) => ("|", fallback.shown(true)),
        };
        write!(f, "{{{{{}{sign}{fallback}}}}}", self.name)
    }
}
