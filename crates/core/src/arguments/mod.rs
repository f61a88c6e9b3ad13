//! What the model may send to a tool, and what is made of what it did send.
//!
//! Loading a schema reviews it for mistakes, takes out its constants and compiles the rest into a graph. A dispatch
//! then tidies the arguments along that graph and validates them; only a failure pays for an explanation.

mod accepts;
mod constants;
mod describe;
mod explain;
mod fit;
mod graph;
mod hidden;
mod inline;
pub mod keywords;
mod modernize;
mod place;
mod references;
mod review;
#[cfg(test)]
mod tests;
mod tidy;
mod validator;

use std::sync::OnceLock;

use serde_json::{Map, Value, json};

pub use self::constants::constants_of;
use self::explain::Explainer;
use self::graph::Graph;
use self::hidden::Hidden;
use self::validator::Validator;
use crate::json;
use crate::outcome::{ErrorCode, Failure};

/// A parameter whose value the tool file fixes. The model neither sees nor sets it.
#[derive(Clone, Debug, PartialEq)]
pub struct Constant {
    /// The property names that lead to it from the top of the arguments.
    pub path: Vec<String>,
    /// With its placeholders unexpanded.
    pub value: Value,
    /// The property's `type`; empty if it has none.
    pub types: Vec<String>,
    /// Where the `const` keyword is, as a JSON pointer into `parameters`.
    pub pointer: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaMistake {
    /// A JSON pointer into `parameters`.
    pub pointer: String,
    pub problem: String,
    pub fix: Option<String>,
}

impl SchemaMistake {
    fn new(pointer: impl Into<String>, problem: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { pointer: pointer.into(), problem: problem.into(), fix: Some(fix.into()) }
    }
}

/// Reads the JSON text of a request's `arguments` field: an object, a string of one, or that string encoded twice.
pub fn parse(raw_json: Option<&str>) -> Result<Map<String, Value>, Failure> {
    let read = |text: &str| match text.trim() {
        "" => Ok(Value::Null),
        _ => json::parse(text).map_err(|error| invalid(&format!("The arguments could not be read: {error}."))),
    };
    let mut value = read(raw_json.unwrap_or_default())?;
    for _ in 0..2 {
        if let Value::String(encoded) = &value {
            value = read(encoded)?;
        }
    }
    match value {
        Value::Object(arguments) => Ok(arguments),
        Value::Null => Ok(Map::new()),
        _ => Err(invalid("The arguments must be a JSON object, with one field for each parameter.")),
    }
}

fn invalid(problems: &str) -> Failure {
    Failure::new(ErrorCode::InvalidArguments, problems)
        .saying(format!("{problems} Nothing was sent. Correct the arguments and call the tool again."))
}

/// A tool's `parameters`, ready to check arguments.
#[derive(Debug)]
pub struct Schema {
    visible: Value,
    constants: Vec<Constant>,
    hidden: Hidden,
    graph: Graph,
    validator: Validator,
    explainer: OnceLock<Box<Explainer>>,
}

impl Schema {
    /// No `parameters` means no arguments.
    pub fn compile(parameters: Option<&Value>) -> Result<Self, Vec<SchemaMistake>> {
        let Some(parameters) = parameters.filter(|parameters| !parameters.is_null()) else {
            return Self::compile(Some(&json!({"type": "object", "properties": {}})));
        };
        review::review(parameters)?;
        let constants::Split { visible, constants, hidden } =
            constants::split(parameters).map_err(|mistake| vec![mistake])?;
        let modern = modernize::modernize(&visible);
        let unusable = |problem| vec![SchemaMistake { pointer: String::new(), problem, fix: None }];
        let validator = Validator::compile(&modern).map_err(unusable)?;
        let graph = Graph::compile(&modern).map_err(unusable)?;
        Ok(Self { visible, constants, hidden, graph, validator, explainer: OnceLock::new() })
    }

    /// What the model sees: the schema without its constants.
    pub fn visible(&self) -> &Value {
        &self.visible
    }

    /// The visible schema for providers that do not follow `$ref`. A reference stays where it is recursive, or where
    /// writing all of them out would make the schema huge.
    pub fn inlined(&self) -> Value {
        inline::inline(&self.visible)
    }

    pub fn constants(&self) -> &[Constant] {
        &self.constants
    }

    /// Whether `name` is a top-level parameter, constant or not.
    pub fn declares(&self, name: &str) -> bool {
        self.hidden.inside.contains_key(name) || self.graph.declares(name)
    }

    /// Drops what is undeclared or constant, converts what can be converted without loss, and validates the rest.
    /// Setting the constants is left to the caller.
    pub fn check(
        &self,
        arguments: Map<String, Value>,
        warnings: &mut Vec<String>,
    ) -> Result<Map<String, Value>, Failure> {
        let mut arguments = Value::Object(arguments);
        tidy::tidy(&self.graph, &self.hidden, &mut arguments, warnings);
        let is_valid = self.validator.is_valid(&arguments);
        match arguments {
            Value::Object(arguments) if is_valid => Ok(arguments),
            arguments => Err(self.explain(&arguments)),
        }
    }

    fn explain(&self, arguments: &Value) -> Failure {
        let explainer = self.explainer.get_or_init(|| Box::new(Explainer::new(modernize::modernize(&self.visible))));
        invalid(&explainer.explain(&self.graph, arguments))
    }
}
