//! JSON that never changes on its way through: an exact reader, a canonical writer and lossless conversions.

mod canonical;
mod convert;
mod cursor;
mod minify;
mod number;
mod parse;
#[cfg(test)]
mod tests;
mod token;

use serde_json::Value;

pub(crate) use canonical::write_comparable_map;
pub use canonical::{canonical, write_canonical, write_canonical_map, write_string};
pub use convert::{as_one_of, convert, has_type};
pub use cursor::{Cursor, Kind, unquote};
pub use minify::Minified;
pub use parse::{JsonError, MAX_DEPTH, Problem, parse};
pub(crate) use parse::{ListLimit, parse_within};

/// `pointer` extended by one key or index, escaped as a JSON pointer needs.
pub fn pointer_to(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// The most arrays and objects that lie inside each other in `value`.
pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// The first `max_chars` characters of someone else's text, with `…` if there was more.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
