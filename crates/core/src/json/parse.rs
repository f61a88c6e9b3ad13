//! Reads JSON that someone else wrote.
//!
//! serde_json rounds a number that is too long, lets the last of two equal keys win, and parses the value under one
//! magic key a second time. Each would send an endpoint something other than what was written, so this reader does not.

use serde_json::map::Entry;
use serde_json::{Map, Value};

use super::{excerpt, number, token};

/// The most arrays and objects that may lie inside each other.
pub const MAX_DEPTH: usize = 64;

const MAX_QUOTED_CHARS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{problem} (at byte {offset})")]
pub struct JsonError {
    pub problem: Problem,
    pub offset: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("the JSON ends before it is complete")]
    CutOff,
    #[error("expected {expected}, found {found:?}")]
    Unexpected { expected: &'static str, found: char },
    #[error("a string holds half of a surrogate pair")]
    LoneSurrogate,
    #[error("the key {0:?} appears twice in one object")]
    DuplicateKey(String),
    #[error("the JSON is nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("the number {0} cannot be carried exactly; write it as a string or with fewer digits")]
    InexactNumber(String),
    #[error("a list has more than {0} items")]
    TooManyItems(usize),
}

/// A limit on the list that is the whole text, or that stands under `key` at its top.
#[derive(Clone, Copy)]
pub(crate) struct ListLimit {
    pub key: &'static str,
    pub items: usize,
}

/// Reads one JSON value, or refuses it: nothing is rounded, completed or guessed.
pub fn parse(text: &str) -> Result<Value, JsonError> {
    parse_within(text, None)
}

pub(crate) fn parse_within(text: &str, limit: Option<ListLimit>) -> Result<Value, JsonError> {
    let mut reader = Reader { text, at: 0 };
    let value = reader.value(0, limit.as_ref())?;
    match reader.peek() {
        None => Ok(value),
        Some(_) => Err(reader.unexpected(reader.at, "the end of the JSON")),
    }
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Reader<'a> {
    fn value(&mut self, depth: usize, limit: Option<&ListLimit>) -> Result<Value, JsonError> {
        match self.peek() {
            Some(b'{' | b'[') if depth == MAX_DEPTH => Err(JsonError { problem: Problem::TooDeep, offset: self.at }),
            Some(b'{') => self.object(depth + 1, limit).map(Value::Object),
            Some(b'[') => self.array(depth + 1, limit).map(Value::Array),
            Some(b'"') => self.string().map(Value::String),
            Some(b'-' | b'0'..=b'9') => self.number(),
            Some(b't') => self.word("true", Value::Bool(true)),
            Some(b'f') => self.word("false", Value::Bool(false)),
            Some(b'n') => self.word("null", Value::Null),
            _ => Err(self.unexpected(self.at, "a value")),
        }
    }

    fn object(&mut self, depth: usize, limit: Option<&ListLimit>) -> Result<Map<String, Value>, JsonError> {
        self.at += 1;
        let mut object = Map::new();
        while !self.eat(b'}') {
            if !object.is_empty() {
                self.require(b',', "`,` or `}`")?;
            }
            if self.peek() != Some(b'"') {
                return Err(self.unexpected(self.at, "a key in double quotes"));
            }
            let offset = self.at;
            match object.entry(self.string()?) {
                Entry::Vacant(entry) => {
                    self.require(b':', "`:`")?;
                    let limit = limit.filter(|limit| depth == 1 && limit.key == entry.key());
                    entry.insert(self.value(depth, limit)?);
                }
                Entry::Occupied(entry) => {
                    let problem = Problem::DuplicateKey(excerpt(entry.key(), MAX_QUOTED_CHARS));
                    return Err(JsonError { problem, offset });
                }
            }
        }
        Ok(object)
    }

    fn array(&mut self, depth: usize, limit: Option<&ListLimit>) -> Result<Vec<Value>, JsonError> {
        self.at += 1;
        let mut array = Vec::new();
        while !self.eat(b']') {
            if !array.is_empty() {
                self.require(b',', "`,` or `]`")?;
            }
            if limit.is_some_and(|limit| limit.items == array.len()) && self.peek() != Some(b']') {
                return Err(JsonError { problem: Problem::TooManyItems(array.len()), offset: self.at });
            }
            array.push(self.value(depth, None)?);
        }
        Ok(array)
    }

    fn string(&mut self) -> Result<String, JsonError> {
        let offset = self.at;
        let quoted = self.take(token::string_end(self.text.as_bytes(), offset), "text, a valid escape or `\"`")?;
        if quoted.contains('\\') {
            return serde_json::from_str(quoted).map_err(|_| JsonError { problem: Problem::LoneSurrogate, offset });
        }
        Ok(quoted[1..quoted.len() - 1].to_owned())
    }

    fn number(&mut self) -> Result<Value, JsonError> {
        let offset = self.at;
        let text = self.take(token::number_end(self.text.as_bytes(), offset), "a digit")?;
        let inexact = || JsonError { problem: Problem::InexactNumber(excerpt(text, MAX_QUOTED_CHARS)), offset };
        number::exact(text).map(Value::Number).ok_or_else(inexact)
    }

    fn word(&mut self, word: &'static str, value: Value) -> Result<Value, JsonError> {
        self.take(token::word_end(self.text.as_bytes(), self.at, word.as_bytes()), word).map(|_| value)
    }

    fn take(&mut self, end: token::End, expected: &'static str) -> Result<&'a str, JsonError> {
        let end = end.map_err(|offset| self.unexpected(offset, expected))?;
        Ok(&self.text[std::mem::replace(&mut self.at, end)..end])
    }

    fn peek(&mut self) -> Option<u8> {
        self.at = token::skip_spaces(self.text.as_bytes(), self.at);
        self.text.as_bytes().get(self.at).copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn require(&mut self, byte: u8, expected: &'static str) -> Result<(), JsonError> {
        if self.eat(byte) { Ok(()) } else { Err(self.unexpected(self.at, expected)) }
    }

    fn unexpected(&self, offset: usize, expected: &'static str) -> JsonError {
        let found = self.text[offset..].chars().next();
        JsonError { problem: found.map_or(Problem::CutOff, |found| Problem::Unexpected { expected, found }), offset }
    }
}
