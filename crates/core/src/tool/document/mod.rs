//! A JSON or YAML file as a value, together with its text, so that a mistake in the value can be traced to its line.

mod outline;
mod scalar;
#[cfg(test)]
mod tests;
mod yaml;

use std::ops::Range;

use serde_json::Value;

pub(super) use self::outline::walk;
use super::mistake::{Mistake, Spot};
use crate::json::{self, JsonError, ListLimit, Problem};

pub const MAX_FILE_BYTES: usize = 32 << 20;
/// Reading stops at the first tool too many, since a value takes many times the memory of its text.
pub const MAX_TOOLS: usize = 5_000;
const TOOLS: ListLimit = ListLimit { key: "tools", items: MAX_TOOLS };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Yaml,
}

impl Syntax {
    /// JSON for a name that ends in `.json`, else YAML.
    pub fn of_file_name(name: &str) -> Self {
        if name.to_ascii_lowercase().ends_with(".json") { Self::Json } else { Self::Yaml }
    }
}

/// Whose file it is. Its own author can mend what is ambiguous; someone who imports a file cannot.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Author {
    User,
    Foreign,
}

/// It has no `Debug`, because its text holds secrets.
#[derive(Clone)]
pub struct Document {
    text: String,
    value: Value,
}

impl Document {
    /// Reads a file exactly, or gives the first reason why it cannot be.
    pub fn read(bytes: &[u8], syntax: Syntax) -> Result<Self, Mistake> {
        first_mistake(Self::survey(bytes, syntax))
    }

    /// Reads another program's file, in which numbers may be rounded and the last of two equal keys wins.
    pub fn read_foreign(bytes: &[u8], syntax: Syntax) -> Result<Self, Mistake> {
        first_mistake(Self::read_as(bytes, syntax, Author::Foreign))
    }

    /// Reads as much as it can, and gives every reason why the value is not exactly what was written.
    /// The value is `null` if the syntax is broken.
    pub fn survey(bytes: &[u8], syntax: Syntax) -> (Self, Vec<Mistake>) {
        Self::read_as(bytes, syntax, Author::User)
    }

    fn read_as(bytes: &[u8], syntax: Syntax, author: Author) -> (Self, Vec<Mistake>) {
        if bytes.len() > MAX_FILE_BYTES {
            let problem = format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
            return (Self { text: String::new(), value: Value::Null }, vec![Mistake::new("", problem)]);
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        let read = match (syntax, author) {
            _ if malformed => Err(not_unicode(&text)),
            _ if text.trim().is_empty() => Err(Mistake::new("", "the file is empty")),
            (Syntax::Yaml, _) => yaml::read(&text, author),
            (Syntax::Json, Author::User) => json::parse_within(&text, Some(TOOLS))
                .map(|value| (value, Vec::new()))
                .map_err(|error| broken_json(&text, error)),
            (Syntax::Json, Author::Foreign) => match serde_json::from_str(&text) {
                Ok(value) => Ok((value, Vec::new())),
                Err(error) => Err(Mistake::new("", format!("this is not valid JSON: {error}"))),
            },
        };
        let (value, mistakes) = read.unwrap_or_else(|mistake| (Value::Null, vec![mistake]));
        (Self { text: text.into_owned(), value }, mistakes)
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    pub fn into_value(self) -> Value {
        self.value
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The bytes of [`Self::text`] that each mistake is about. It reads the text again, once for all of them.
    pub fn locate_all(&self, mistakes: &[Mistake]) -> Vec<Option<Range<usize>>> {
        outline::locate(&self.text, mistakes)
    }

    pub fn locate(&self, mistake: &Mistake) -> Option<Range<usize>> {
        self.locate_all(std::slice::from_ref(mistake)).pop().flatten()
    }
}

/// Names the line in the message, because the caller gets no document to look it up in.
fn first_mistake((document, mistakes): (Document, Vec<Mistake>)) -> Result<Document, Mistake> {
    let Some(mut mistake) = mistakes.into_iter().next() else { return Ok(document) };
    if let Some(bytes) = document.locate(&mistake) {
        let line = line_starts(&document.text).take_while(|start| *start <= bytes.start).count();
        mistake.problem = format!("line {line}: {}", mistake.problem);
    }
    Err(mistake)
}

/// The offset of each line, whichever of LF, CRLF and CR ends the one before.
pub(super) fn line_starts(text: &str) -> impl Iterator<Item = usize> {
    let breaks = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).filter(|at| !text[*at..].starts_with("\r\n"));
    std::iter::once(0).chain(breaks.map(|at| at + 1))
}

fn not_unicode(text: &str) -> Mistake {
    let at = text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
    Mistake::new("", "the file is not valid UTF-8").fix("save it with the encoding UTF-8").at(Spot::Bytes(at..at))
}

pub(super) fn too_many_tools(pointer: &str) -> Mistake {
    Mistake::new(pointer, format!("there are more than {MAX_TOOLS} tools")).fix("split them among several tenants")
}

fn broken_json(text: &str, JsonError { problem, offset }: JsonError) -> Mistake {
    let mistake = match problem {
        Problem::Unexpected { found: '}' | ']', expected } if !expected.contains('`') => {
            Mistake::new("", format!("this is not valid JSON: {problem}")).fix("remove the comma after the last entry")
        }
        Problem::Unexpected { found: '/' | '#', .. } => {
            Mistake::new("", "this is not valid JSON, which has no comments")
                .fix("remove it, or write the file as YAML")
        }
        Problem::Unexpected { .. } => Mistake::new("", format!("this is not valid JSON: {problem}")),
        Problem::DuplicateKey(_) => Mistake::new("", problem).fix("remove one of the two"),
        Problem::InexactNumber(_) => scalar::inexact_number(""),
        Problem::TooManyItems(_) if text.trim_start().starts_with('[') => too_many_tools(&format!("/{MAX_TOOLS}")),
        Problem::TooManyItems(_) => too_many_tools(&format!("/{}/{MAX_TOOLS}", TOOLS.key)),
        _ => Mistake::new("", problem),
    };
    mistake.at(Spot::Bytes(offset..offset))
}
