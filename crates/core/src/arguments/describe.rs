//! Says in words what a schema asks for: "an integer, at least 1".

use indexmap::IndexSet;
use serde_json::Value;

use super::keywords;
use super::references::References;
use crate::json::excerpt;

const MAX_CHARS: usize = 600;
/// The most schemas that one description looks at.
const MAX_SCHEMAS: usize = 60;
const MAX_LISTED: usize = 40;
const MAX_QUOTED_CHARS: usize = 200;

const TYPES: [(&str, &str); 7] = [
    ("string", "a string"),
    ("integer", "an integer"),
    ("number", "a number"),
    ("boolean", "true or false"),
    ("array", "an array"),
    ("object", "an object"),
    ("null", "null"),
];

/// A keyword, and the words before and after its value.
const CONSTRAINTS: [(&str, &str, &str); 16] = [
    ("minimum", "at least ", ""),
    ("exclusiveMinimum", "above ", ""),
    ("maximum", "at most ", ""),
    ("exclusiveMaximum", "below ", ""),
    ("multipleOf", "a multiple of ", ""),
    ("minLength", "of length at least ", ""),
    ("maxLength", "of length at most ", ""),
    ("pattern", "matching the pattern ", ""),
    ("minItems", "with ", " or more items"),
    ("maxItems", "with ", " or fewer items"),
    ("minProperties", "with ", " or more fields"),
    ("maxProperties", "with ", " or fewer fields"),
    ("minContains", "with ", " or more such items"),
    ("maxContains", "with ", " or fewer such items"),
    ("not", "not matching the schema ", ""),
    ("propertyNames", "with field names matching the schema ", ""),
];

const FORMAT_EXAMPLES: [(&str, &str); 9] = [
    ("date", "YYYY-MM-DD"),
    ("time", "HH:MM:SS with Z or an offset such as +01:00"),
    ("date-time", "YYYY-MM-DDTHH:MM:SS with Z or an offset such as +01:00"),
    ("duration", "such as PT1H30M or P2D"),
    ("email", "name@domain, without spaces"),
    ("uuid", "hex digits in groups of 8-4-4-4-12"),
    ("uri", "with its scheme"),
    ("hostname", "without a scheme or path"),
    ("ipv4", "four numbers with dots between them"),
];

/// Describes a value that has to match one of the `choices`, which are schemas inside `modern`.
pub(super) fn describe<'a>(modern: &'a Value, choices: impl IntoIterator<Item = &'a Value>) -> String {
    let mut describer = Describer { references: References::of(modern), schemas_left: MAX_SCHEMAS };
    let words = describer.any_of(choices, true);
    if words.is_empty() { "as the tool's schema describes".to_owned() } else { excerpt(&words, MAX_CHARS) }
}

struct Describer<'a> {
    references: References<'a>,
    schemas_left: usize,
}

impl<'a> Describer<'a> {
    fn any_of(&mut self, choices: impl IntoIterator<Item = &'a Value>, with_items: bool) -> String {
        join(choices.into_iter().map(|choice| self.schema(choice, with_items)), ", or ")
    }

    /// `with_items` is false inside a list's items, which keeps a recursive schema's description short.
    fn schema(&mut self, schema: &'a Value, with_items: bool) -> String {
        let Some(schemas_left) = self.schemas_left.checked_sub(1) else { return "…".to_owned() };
        self.schemas_left = schemas_left;
        let list = |keyword| schema[keyword].as_array().into_iter().flatten();
        let mut parts = vec![kind(schema)];
        for part in self.references.target(schema).map(|target| target.schema).into_iter().chain(list("allOf")) {
            parts.push(self.schema(part, with_items));
        }
        parts.extend([self.any_of(list("anyOf"), with_items), self.any_of(list("oneOf"), with_items)]);
        if list("oneOf").any(|branch| branch.get("required").is_some()) {
            parts.push("but only one of these".to_owned());
        }
        parts.extend(constraints(schema));
        if with_items {
            let tuple = Vec::from_iter(list("prefixItems").map(|item| self.schema(item, false)));
            parts.push(after("holding in this order: ", &tuple.join("; ")));
            let each = if tuple.is_empty() { "each item being " } else { "each further item being " };
            parts.push(after(each, &self.any_of(schema.get("items"), false)));
            parts.push(after("with an item that is ", &self.any_of(schema.get("contains"), false)));
        }
        join(parts, ", ")
    }
}

fn kind(schema: &Value) -> String {
    if let Some(value) = schema.get("const") {
        return quote(value);
    }
    if let Some(values) = schema["enum"].as_array() {
        let more = if values.len() > MAX_LISTED { " or another that the schema lists" } else { "" };
        return format!("one of {}{more}", join(values.iter().take(MAX_LISTED).map(quote), ", "));
    }
    let words = |name| TYPES.iter().find(|(known, _)| *known == name).map(|(_, words)| (*words).to_owned());
    join(keywords::strings(schema, "type").filter_map(words), " or ")
}

fn constraints(schema: &Value) -> Vec<String> {
    let mut parts = Vec::new();
    if let Some(format) = schema["format"].as_str() {
        let example = FORMAT_EXAMPLES.iter().find(|(known, _)| *known == format);
        parts.push(format!("in the format {format}{}", example.map_or(String::new(), |(_, it)| format!(" ({it})"))));
    }
    for (keyword, before, behind) in CONSTRAINTS {
        parts.extend(schema.get(keyword).map(|value| format!("{before}{}{behind}", quote(value))));
    }
    let fields = keywords::strings(schema, "required").take(MAX_LISTED).map(|name| {
        match schema["properties"][name].get("const") {
            Some(tag) => format!("`{name}` = {}", quote(tag)),
            None => format!("`{name}`"),
        }
    });
    parts.push(after("given with ", &join(fields, " and ")));
    if schema["uniqueItems"] == true {
        parts.push("with no item twice".to_owned());
    }
    if schema["unevaluatedProperties"] == false {
        parts.push("with no field that the schema does not list".to_owned());
    }
    parts
}

fn quote(value: &Value) -> String {
    excerpt(&value.to_string(), MAX_QUOTED_CHARS)
}

fn after(lead: &str, words: &str) -> String {
    if words.is_empty() { String::new() } else { format!("{lead}{words}") }
}

/// Joins the parts that say something, each once.
fn join(parts: impl IntoIterator<Item = String>, between: &str) -> String {
    Vec::from_iter(IndexSet::<String>::from_iter(parts.into_iter().filter(|part| !part.is_empty()))).join(between)
}
