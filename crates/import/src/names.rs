//! Names that model providers, placeholders and shells accept.

use std::collections::HashMap;

pub(crate) use sidecall_core::tool::is_name as is_plain;
use sidecall_core::tool::{MAX_NAME_CHARS, is_name_char};

/// `name` if it is plain; else its words joined by `_`, or `otherwise` if it has none.
pub(crate) fn plain(name: &str, otherwise: &str) -> String {
    if is_plain(name) {
        return name.to_owned();
    }
    let words = name.split(|c| !is_name_char(c)).map(|word| word.trim_matches(['-', '_']));
    let mut joined = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    // Generated ids start with a controller or a path; the end says what the operation does.
    while joined.len() > MAX_NAME_CHARS {
        match joined.split_once('_') {
            Some((_, rest)) if rest.len() >= MAX_NAME_CHARS / 2 => {
                joined = rest[rest.len().saturating_sub(256)..].to_owned();
            }
            _ => joined.truncate(MAX_NAME_CHARS),
        }
    }
    if joined.is_empty() { otherwise.to_owned() } else { joined }
}

/// A plain name that starts with a letter or `_`, as Gemini's functions and sidecall's variables must.
pub(crate) fn identifier(name: &str, otherwise: &str) -> String {
    let mut name = plain(name, otherwise);
    if name.starts_with(|c: char| c.is_ascii_digit() || c == '-') {
        name.insert(0, '_');
        name.truncate(MAX_NAME_CHARS);
    }
    name
}

/// Hands out each name once; later requests get `_2`, `_3` and so on.
#[derive(Default)]
pub(crate) struct Unique(HashMap<String, usize>);

impl Unique {
    pub(crate) fn is_taken(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// `wanted` must be plain.
    pub(crate) fn take(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        let mut count = self.0.get(wanted).copied().unwrap_or(1);
        while self.is_taken(&name) {
            count += 1;
            let suffix = format!("_{count}");
            name = format!("{}{suffix}", &wanted[..wanted.len().min(MAX_NAME_CHARS - suffix.len())]);
        }
        self.0.insert(name.clone(), 1);
        self.0.insert(wanted.to_owned(), count);
        name
    }
}
