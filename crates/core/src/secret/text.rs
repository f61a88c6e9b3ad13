//! `${NAME}` expansion that remembers what it put in.

use std::fmt;
use std::ops::Range;

use indexmap::IndexSet;

use super::MASK;

/// A configured string after `${NAME}` expansion. What the names gave is secret, and is never read for placeholders.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Text {
    expanded: String,
    /// In order, and none is empty.
    secrets: Vec<Range<usize>>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExpandError {
    /// The names that have no value, each once.
    #[error("{} {} not set", .0.join(", "), if .0.len() == 1 { "is" } else { "are" })]
    Unset(Vec<String>),
    #[error("`${{` must be followed by a name (letters, digits and _) and `}}`; `$${{` writes a literal `${{`")]
    Malformed,
}

impl Text {
    pub fn expand(raw: &str, lookup: &dyn Fn(&str) -> Option<String>) -> Result<Self, ExpandError> {
        let mut text = Self::default();
        let mut unset = IndexSet::new();
        for token in tokens(raw) {
            match token {
                Token::Plain(plain) => text.expanded.push_str(plain),
                Token::Name(name) => match lookup(name) {
                    Some(value) => text.push_secret(&value),
                    None => _ = unset.insert(name.to_owned()),
                },
                Token::Malformed => return Err(ExpandError::Malformed),
            }
        }
        if unset.is_empty() { Ok(text) } else { Err(ExpandError::Unset(unset.into_iter().collect())) }
    }

    /// Text with no secret in it, taken as it is.
    pub fn plain(text: &str) -> Self {
        Self { expanded: text.to_owned(), secrets: Vec::new() }
    }

    /// The whole text, secrets included.
    pub fn as_str(&self) -> &str {
        &self.expanded
    }

    pub fn has_secret(&self) -> bool {
        !self.secrets.is_empty()
    }

    /// The text in `range`, split where a secret starts or ends. Each stretch says whether it is secret.
    pub(crate) fn stretches(&self, range: Range<usize>) -> impl Iterator<Item = (&str, bool)> {
        let mut start = range.start;
        std::iter::from_fn(move || {
            if start >= range.end {
                return None;
            }
            let (end, secret) = match self.secrets.get(self.secrets.partition_point(|secret| secret.end <= start)) {
                Some(next) if next.start <= start => (next.end, true),
                Some(next) => (next.start, false),
                None => (range.end, false),
            };
            let stretch = &self.expanded[start..end.min(range.end)];
            start = end;
            Some((stretch, secret))
        })
    }

    fn push_secret(&mut self, value: &str) {
        if !value.is_empty() {
            self.secrets.push(self.expanded.len()..self.expanded.len() + value.len());
            self.expanded.push_str(value);
        }
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A header value is a secret even when it is written out, so nothing is shown.
        f.debug_tuple("Text").field(&MASK).finish()
    }
}

/// The names that `raw` refers to with `${NAME}`, in order.
pub fn names(raw: &str) -> Vec<String> {
    tokens(raw).filter_map(|token| if let Token::Name(name) = token { Some(name.to_owned()) } else { None }).collect()
}

/// Whether `${name}` would be a reference.
pub fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(is_name_char)
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

enum Token<'a> {
    Plain(&'a str),
    Name(&'a str),
    Malformed,
}

fn tokens(mut rest: &str) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let (token, length) = if rest.starts_with("$${") {
            (Token::Plain("${"), 3)
        // `${{price}}` is a dollar sign and a placeholder.
        } else if let Some(inside) = rest.strip_prefix("${").filter(|inside| !inside.starts_with('{')) {
            let (name, after) = inside.split_at(inside.find(|c| !is_name_char(c)).unwrap_or(inside.len()));
            if is_name(name) && after.starts_with('}') {
                (Token::Name(name), name.len() + 3)
            } else {
                (Token::Malformed, 2)
            }
        } else {
            let skipped = first.len_utf8();
            let length = rest[skipped..].find('$').map_or(rest.len(), |at| skipped + at);
            (Token::Plain(&rest[..length]), length)
        };
        rest = &rest[length..];
        Some(token)
    })
}
