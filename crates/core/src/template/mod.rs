//! Text with `{{placeholders}}`.
//!
//! A template is parsed once, from what the tool's author wrote. Values are only ever written into the output, never
//! read back, so text from a model, an endpoint or a secret cannot be expanded.

mod placeholder;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use serde_json::{Map, Value};

pub use self::placeholder::is_built_in;
pub(crate) use self::placeholder::{Placeholder, Scope};
use crate::context::Context;
use crate::outcome::Failure;
use crate::secret::{MASK, Text};
use crate::{json, percent};

/// Shown as it was written, with its secrets masked.
#[derive(Clone, Default)]
pub struct Template {
    parts: Vec<Part>,
}

#[derive(Clone)]
enum Part {
    Literal(Literal),
    Placeholder(Placeholder),
}

#[derive(Clone)]
struct Literal {
    text: String,
    secret: bool,
}

impl Literal {
    fn shown(&self, masked: bool) -> &str {
        if masked && self.secret { MASK } else { &self.text }
    }
}

/// The kind of place that a value is written into.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Escape {
    Nothing,
    Url,
    Header,
}

impl Template {
    pub fn parse(text: &Text) -> Result<Self, String> {
        Self::parse_from(text, 0)
    }

    /// Parses what follows the byte offset `start`.
    pub(crate) fn parse_from(text: &Text, mut start: usize) -> Result<Self, String> {
        // The same text with its secrets blanked, so that no delimiter is found in them.
        let visible: String = text
            .stretches(0..text.as_str().len())
            .map(|(stretch, secret)| if secret { Cow::from("\0".repeat(stretch.len())) } else { stretch.into() })
            .collect();
        let mut template = Self::default();
        while let Some(found) = visible[start..].find("{{") {
            // In `{{{name}}}` the outer braces are text.
            let inside = visible.len() - visible[start + found..].trim_start_matches('{').len();
            let length = visible[inside..].find("}}").ok_or("`{{` opens a placeholder that no `}}` closes")?;
            template.push_literals(text, start..inside - 2);
            template.parts.push(Part::Placeholder(Placeholder::parse(text, &visible, inside..inside + length)?));
            start = inside + length + 2;
        }
        template.push_literals(text, start..visible.len());
        template.parts.shrink_to_fit();
        Ok(template)
    }

    /// Text that holds no placeholder, whatever it looks like.
    pub(crate) fn verbatim(text: String) -> Self {
        Self { parts: vec![Part::Literal(Literal { text, secret: false })] }
    }

    fn push_literals(&mut self, text: &Text, range: Range<usize>) {
        let literals = text.stretches(range).map(|(text, secret)| Literal { text: text.to_owned(), secret });
        self.parts.extend(literals.map(Part::Literal));
    }

    /// The line to say, or `None` if it lacks a value.
    pub fn speak(&self, context: &Context, args: &Map<String, Value>) -> Option<String> {
        let mut line = String::new();
        let scope = Scope { context, args, constants: &[], masked: false };
        self.fill(&scope, Escape::Nothing, &mut line).ok()?.then_some(line)
    }

    /// The call variables that it uses. Built-in ones are not among them.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.placeholders().filter_map(Placeholder::variable)
    }

    /// The names in its `{{args.name}}` placeholders.
    pub fn arguments(&self) -> impl Iterator<Item = &str> {
        self.placeholders().filter_map(Placeholder::argument)
    }

    /// Appends the text to `out`. `false` means that an optional value is absent, so that what holds it is left out.
    pub(crate) fn fill(&self, scope: &Scope, escape: Escape, out: &mut String) -> Result<bool, Failure> {
        let mut complete = true;
        for part in &self.parts {
            match part {
                Part::Literal(literal) => out.push_str(literal.shown(scope.masked)),
                Part::Placeholder(placeholder) => match placeholder.resolve(scope)?.as_deref().and_then(text_of) {
                    None => complete = false,
                    Some(text) if escape == Escape::Url => out.extend(percent::value(&text)),
                    Some(text) if escape == Escape::Header && !fits_header(&text) => {
                        return Err(placeholder.refusal(scope, "must not hold a line break or other control character"));
                    }
                    Some(text) => out.push_str(&text),
                },
            }
        }
        Ok(complete)
    }

    /// Whether each placeholder has a value.
    pub(crate) fn is_complete(&self, scope: &Scope) -> bool {
        self.placeholders()
            .all(|each| each.resolve(scope).is_ok_and(|value| value.is_some_and(|value| !value.is_null())))
    }

    pub(crate) fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        self.parts.iter().filter_map(|part| if let Part::Placeholder(found) = part { Some(found) } else { None })
    }

    /// The placeholder, if the template is nothing else.
    pub(crate) fn sole_placeholder(&self) -> Option<&Placeholder> {
        self.placeholders().next().filter(|_| self.parts.len() == 1)
    }

    /// The text, secrets included, if it holds no placeholder.
    pub(crate) fn fixed(&self) -> Option<String> {
        self.placeholders().next().is_none().then(|| self.literal_text())
    }

    /// All that is not a placeholder, secrets included.
    pub(crate) fn literal_text(&self) -> String {
        self.literals().map(|literal| literal.text.as_str()).collect()
    }

    /// What came from `${NAME}`.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        let fallbacks = self.placeholders().filter_map(Placeholder::fallback);
        self.literals().chain(fallbacks).filter(|literal| literal.secret).map(|literal| literal.text.as_str())
    }

    fn literals(&self) -> impl Iterator<Item = &Literal> {
        self.parts.iter().filter_map(|part| if let Part::Literal(found) = part { Some(found) } else { None })
    }

    /// Passes the text around the placeholders through `encode`.
    pub(crate) fn encoded(mut self, encode: impl Fn(&str) -> String) -> Self {
        for part in &mut self.parts {
            if let Part::Literal(literal) = part {
                literal.text = encode(&literal.text);
            }
        }
        self
    }

    /// Splits at each `delimiter` outside the placeholders, into `most` pieces at most.
    pub(crate) fn split(self, delimiter: char, most: usize) -> Vec<Self> {
        let mut pieces = Vec::new();
        let mut current = Self::default();
        for part in self.parts {
            let Part::Literal(Literal { text, secret }) = part else {
                current.parts.push(part);
                continue;
            };
            for (index, text) in text.splitn(most - pieces.len(), delimiter).enumerate() {
                if index > 0 {
                    pieces.push(std::mem::take(&mut current));
                }
                if !text.is_empty() {
                    current.parts.push(Part::Literal(Literal { text: text.to_owned(), secret }));
                }
            }
        }
        pieces.push(current);
        pieces
    }

    pub(crate) fn split_once(self, delimiter: char) -> (Self, Option<Self>) {
        let mut pieces = self.split(delimiter, 2).into_iter();
        (pieces.next().unwrap_or_default(), pieces.next())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parts.iter().try_for_each(|part| match part {
            Part::Literal(literal) => f.write_str(literal.shown(true)),
            Part::Placeholder(placeholder) => placeholder.fmt(f),
        })
    }
}

impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Template").field(&self.to_string()).finish()
    }
}

/// A value as text: a string as it is, `null` as nothing, and the rest as canonical JSON.
pub(crate) fn text_of(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.into()),
        other => Some(json::canonical(other).into()),
    }
}

/// Whether the text can stand in a header's value.
pub(crate) fn fits_header(text: &str) -> bool {
    text.chars().all(|c| c == '\t' || !c.is_control())
}

#[cfg(test)]
mod tests;
