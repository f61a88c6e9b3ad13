//! Writes `$ref`s out, for model providers that do not follow them.

use serde_json::Value;

use super::keywords;
use super::references::{References, bare_copy, write_out};

/// Definitions that use each other twice double with every level, so what is written out is capped.
const MAX_ADDED_BYTES: usize = 256 * 1024;

/// The most schemas inside each other. At two levels of JSON each, that is within what providers and parsers read.
const MAX_DEPTH: usize = 30;

pub(super) fn inline(visible: &Value) -> Value {
    let references = References::of(visible);
    let mut inliner = Inliner { references: &references, open: vec![visible], bytes_left: MAX_ADDED_BYTES };
    let mut schema = bare_copy(visible);
    if inliner.expand(&mut schema, 0).is_none() {
        schema = bare_copy(visible);
        // Providers insist on an object's schema at the top.
        while let (Some(target), Value::Object(top)) = (references.target(&schema), &mut schema) {
            write_out(top, bare_copy(target.schema));
        }
    }
    if let Value::Object(top) = &mut schema {
        top.entry("type").or_insert_with(|| "object".into());
    }
    references.detach(schema)
}

struct Inliner<'a> {
    references: &'a References<'a>,
    /// The targets that are being written out; a reference to one of them is recursive.
    open: Vec<*const Value>,
    bytes_left: usize,
}

impl Inliner<'_> {
    /// `None` if the result would be too large or too deep.
    fn expand(&mut self, schema: &mut Value, depth: usize) -> Option<()> {
        let target = self.references.target(schema).filter(|target| !self.open.contains(&target.identity()));
        let Value::Object(schema) = schema else { return Some(()) };
        for child in keywords::children_mut(schema) {
            self.expand(child, depth + 1)?;
        }
        if let Some(target) = target {
            let mut copy = bare_copy(target.schema);
            self.bytes_left = self.bytes_left.checked_sub(copy.to_string().len()).filter(|_| depth <= MAX_DEPTH)?;
            self.open.push(target.identity());
            self.expand(&mut copy, depth)?;
            self.open.pop();
            write_out(schema, copy);
        }
        Some(())
    }
}
