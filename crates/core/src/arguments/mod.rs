//! What the model may send to a tool, and what is made of what it did send.

use serde_json::Value;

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
