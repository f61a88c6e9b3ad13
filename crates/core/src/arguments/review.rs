//! Finds every mistake in a tool's `parameters`, each at its own place and with a likely fix.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::SchemaMistake;
use super::keywords::{self, Located};
use super::modernize::{EXCLUSIVE_BOUNDS, strict_pattern};
use super::references::References;
use super::validator::{self, Validator};
use crate::json::{excerpt, pointer_to};

/// The longest chain of `$ref`, `allOf` and the like that may apply to one value. It bounds every walk's stack.
const MAX_CHAIN: usize = 32;

pub(super) fn review(parameters: &Value) -> Result<(), Vec<SchemaMistake>> {
    let as_object = "write `type: object`, and put each parameter under `properties`";
    if !parameters.is_object() {
        return Err(vec![SchemaMistake::new("", "the parameters are not a JSON Schema object", as_object)]);
    }
    let references = References::of(parameters);
    let mut review = Review { references, chains: HashMap::new(), mistakes: Vec::new() };
    let well_formed = validator::is_well_formed(parameters);
    let mut seen = HashSet::new();
    let mut waiting = vec![Located::root(parameters)];
    while let Some(place) = waiting.pop() {
        if seen.insert(place.identity()) {
            review.reference(&place);
            review.patterns(&place);
            review.chain(&place, 0);
            if !well_formed {
                review.forms(&place);
            }
            waiting.extend(review.references.target(place.schema));
            waiting.extend(place.children(|_| true).into_iter().rev());
        }
    }
    let mut mistakes = review.mistakes;
    let tops = std::iter::successors(Some(Located::root(parameters)), |top| review.references.target(top.schema));
    let takes_no_object = |top: &Located| keywords::strings(top.schema, "type").all(|it| it != "object");
    if let Some(Located { pointer, .. }) =
        tops.take(MAX_CHAIN + 1).filter(takes_no_object).find_map(|top| top.get("type"))
        && mistakes.iter().all(|mistake| mistake.pointer != pointer)
    {
        mistakes.insert(0, SchemaMistake::new(pointer, "a tool's arguments are always an object", as_object));
    }
    if mistakes.is_empty() { Ok(()) } else { Err(mistakes) }
}

struct Review<'a> {
    references: References<'a>,
    /// The length of the chain that starts at each schema; `None` while it is being measured.
    chains: HashMap<*const Value, Option<usize>>,
    mistakes: Vec<SchemaMistake>,
}

impl<'a> Review<'a> {
    fn reference(&mut self, place: &Located) {
        let fix = "put the schema under `$defs` and write `$ref: \"#/$defs/NAME\"`";
        for keyword in ["$ref", "$dynamicRef", "$recursiveRef"] {
            let Some(reference) = place.schema.get(keyword).and_then(Value::as_str) else { continue };
            let problem = match reference {
                _ if keyword != "$ref" => "is not supported",
                _ if !reference.starts_with('#') => "is not local, and is never fetched",
                _ if self.references.target(place.schema).is_none() => "names no schema in these parameters",
                _ => continue,
            };
            let problem = format!("the {keyword} {:?} {problem}", excerpt(reference, 200));
            self.mistakes.push(SchemaMistake::new(pointer_to(&place.pointer, keyword), problem, fix));
        }
    }

    fn patterns(&mut self, place: &Located) {
        let own = place.get("pattern").and_then(|pattern| Some((pattern.schema.as_str()?.to_owned(), pattern)));
        for (pattern, Located { pointer, .. }) in own.into_iter().chain(place.members("patternProperties")) {
            if Validator::for_pattern(&strict_pattern(&pattern)).is_err() {
                let problem = format!("the pattern {:?} is not a regular expression", excerpt(&pattern, 200));
                let fix = "use JavaScript's syntax, with a backslash before a bracket that stands for itself";
                self.mistakes.push(SchemaMistake::new(pointer, problem, fix));
            }
        }
    }

    /// The length of the longest chain of schemas that `place` applies to the same value; 0 once it is reported.
    fn chain(&mut self, place: &Located<'a>, above: usize) -> usize {
        let too_long = || format!("more than {MAX_CHAIN} `$ref`, `allOf`, `anyOf` or `oneOf` lead into each other");
        let problem = match self.chains.get(&place.identity()) {
            Some(&Some(length)) => return length,
            Some(None) => "this schema is defined as itself, so it describes nothing".to_owned(),
            None if above > MAX_CHAIN => too_long(),
            None => {
                self.chains.insert(place.identity(), None);
                let mut next = place.children(keywords::applies_in_place);
                next.extend(self.references.target(place.schema));
                let length = next.iter().map(|next| self.chain(next, above + 1) + 1).max().unwrap_or(0);
                self.chains.insert(place.identity(), Some(length));
                if length <= MAX_CHAIN {
                    return length;
                }
                too_long()
            }
        };
        self.chains.insert(place.identity(), Some(0));
        if self.mistakes.last().is_none_or(|last| last.problem != problem) {
            let fix = "refer straight to a schema that says what the value is";
            self.mistakes.push(SchemaMistake::new(&place.pointer, problem, fix));
        }
        0
    }

    /// Checks the keywords one at a time, without the schemas inside them, which get their own turn.
    fn forms(&mut self, place: &Located) {
        for (keyword, value) in place.schema.as_object().into_iter().flatten() {
            let modern_keyword = match keyword.as_str() {
                "$id" => continue,
                bound if value.is_boolean() && EXCLUSIVE_BOUNDS.iter().any(|(name, _)| *name == bound) => continue,
                "items" if value.is_array() => "prefixItems",
                keyword => keyword,
            };
            let mut alone = Map::from_iter([(modern_keyword.to_owned(), value.clone())]);
            keywords::children_mut(&mut alone).for_each(|child| *child = true.into());
            if !validator::is_well_formed(&alone.into()) {
                self.malformed(place, keyword, value);
            }
        }
    }

    fn malformed(&mut self, place: &Located, keyword: &str, value: &Value) {
        let quoted = |value: &Value| excerpt(&value.to_string(), 60);
        if matches!(keyword, "properties" | "patternProperties" | "$defs" | "definitions") && value.is_object() {
            for (_, member) in place.members(keyword).iter().filter(|(_, member)| !keywords::is_schema(member.schema)) {
                let problem = format!("{} is not a schema", quoted(member.schema));
                self.mistakes.push(SchemaMistake::new(&member.pointer, problem, "write a map such as {type: string}"));
            }
            return;
        }
        self.mistakes.push(SchemaMistake {
            pointer: pointer_to(&place.pointer, keyword),
            problem: format!("{} is not a valid `{keyword}` in a JSON Schema", quoted(value)),
            fix: form_of(keyword, value).map(|form| format!("write {form}")),
        });
    }
}

fn form_of(keyword: &str, value: &Value) -> Option<&'static str> {
    Some(match keyword {
        "type" => type_meant(value.as_str().unwrap_or_default()),
        "required" => "a list of different names, beside the `properties` that they belong to",
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => "a number, without quotes",
        "multipleOf" => "a number above 0",
        _ if keyword.starts_with("min") || keyword.starts_with("max") => "a whole number, 0 or more",
        "enum" | "examples" => "a list of values",
        "allOf" | "anyOf" | "oneOf" | "prefixItems" => "a list of one or more schemas",
        "properties" | "patternProperties" | "$defs" | "definitions" => "a map from names to schemas",
        "items" | "additionalProperties" | "not" | "if" | "then" | "else" => "a schema, such as {type: string}",
        "title" | "description" | "format" | "pattern" | "$ref" => "text",
        "uniqueItems" | "deprecated" | "readOnly" | "writeOnly" => "true or false",
        _ => return None,
    })
}

fn type_meant(written: &str) -> &'static str {
    const SPELLINGS: [(&[&str], &str); 6] = [
        (&["str", "text"], "`string`"),
        (&["int", "long"], "`integer`"),
        (&["num", "float", "double", "decimal"], "`number`"),
        (&["bool"], "`boolean`"),
        (&["arr", "list"], "`array`"),
        (&["obj", "dict", "map"], "`object`"),
    ];
    let written = written.to_ascii_lowercase();
    let meant = SPELLINGS.iter().find(|(starts, _)| starts.iter().any(|start| written.starts_with(start)));
    meant.map_or("string, integer, number, boolean, array, object or \"null\", or a list of them", |(_, name)| name)
}
