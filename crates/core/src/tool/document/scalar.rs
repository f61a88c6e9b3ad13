//! What an unquoted YAML scalar means.
//!
//! YAML's own rules would turn `+4930123` and `01067` into other numbers and, in version 1.1, `NO` into false. Here a
//! scalar is text unless JSON would read it as a number, or it is `true`, `false` or `null`.

use serde_json::Value;

use super::Author;
use crate::json::{self, JsonError, Problem};
use crate::tool::mistake::Mistake;

/// The value of `text`. `pointer` says where it stands, and is asked only in doubtful cases.
pub(super) fn resolve(text: &str, author: Author, pointer: impl Fn() -> String) -> Result<Value, Mistake> {
    let value = match text {
        "" | "~" | "null" => return Ok(Value::Null),
        "true" | "false" => return Ok(Value::Bool(text == "true")),
        "Null" | "NULL" => Value::Null,
        "True" | "TRUE" => Value::Bool(true),
        "False" | "FALSE" => Value::Bool(false),
        _ if !is_json_number(text) => return Ok(text.into()),
        _ => match (json::parse(text), author) {
            (Ok(number), _) => number,
            (Err(_), Author::Foreign) => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
            (Err(JsonError { problem: Problem::InexactNumber(_), .. }), _) => return Err(inexact_number(&pointer())),
            (Err(_), _) => return Ok(text.into()),
        },
    };
    let spelling = value.to_string();
    if author == Author::Foreign || spelling == text {
        return Ok(value);
    }
    let pointer = pointer();
    if is_in_header_or_query(&pointer) {
        Ok(text.into())
    // YAML writers put a `.0` before an exponent, as version 1.1 demands.
    } else if is_in_literal(&pointer) && text.replace(".0e", "e") != spelling {
        let problem = format!("without quotes, `{text}` would become `{spelling}`");
        Err(Mistake::new(pointer, problem).fix(format!("write \"{text}\" for the text, or {spelling} for the value")))
    } else {
        Ok(value)
    }
}

/// The number is not repeated: it may be a secret that lacks its quotes.
pub(super) fn inexact_number(pointer: &str) -> Mistake {
    Mistake::new(pointer, "this number cannot be carried exactly").fix("put it in quotes, or write fewer digits")
}

fn is_json_number(text: &str) -> bool {
    text.starts_with(|first: char| first == '-' || first.is_ascii_digit())
        && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

/// Such values go out as text in any case, so the text is kept.
fn is_in_header_or_query(pointer: &str) -> bool {
    !pointer.contains("/parameters/")
        && ["/headers/", "/query/", "/query_params/"].iter().any(|key| pointer.contains(key))
}

/// Under a schema's `const` or `enum`, both the text and the value would make sense.
fn is_in_literal(pointer: &str) -> bool {
    let steps = pointer.split('/');
    steps.clone().zip(steps.skip(1)).any(|(parent, key)| matches!(key, "const" | "enum") && parent != "properties")
}
