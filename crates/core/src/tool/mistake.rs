//! What is wrong with a tool file. Mistakes are collected rather than returned, so that one run reports them all.

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::ops::Range;

use serde::Serialize;
use utoipa::ToSchema;

use crate::json;

const MAX_SENTENCE_CHARS: usize = 1_000;
const MAX_QUOTED_CHARS: usize = 80;
/// Tens of thousands of ordinary mistakes fit. A file made of nothing else cannot fill the memory with them.
const MAX_REPORT_BYTES: usize = 4 << 20;

/// One thing that is wrong with a tool file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct Mistake {
    /// Where it is, as a JSON pointer into the file.
    pub pointer: String,
    /// What is wrong.
    pub problem: String,
    /// The likely fix.
    pub fix: Option<String>,
    #[serde(skip)]
    pub(super) spot: Spot,
}

/// Which text to underline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Spot {
    Value,
    Key,
    Bytes(Range<usize>),
}

impl Mistake {
    pub fn new(pointer: impl Into<String>, problem: impl Display) -> Self {
        Self { pointer: pointer.into(), problem: sentence(problem), fix: None, spot: Spot::Value }
    }

    pub fn fix(self, fix: impl Display) -> Self {
        Self { fix: Some(sentence(fix)), ..self }
    }

    pub fn maybe_fix(self, fix: Option<impl Display>) -> Self {
        Self { fix: fix.map(sentence), ..self }
    }

    pub(super) fn at(self, spot: Spot) -> Self {
        Self { spot, ..self }
    }
}

impl Display for Mistake {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.pointer.is_empty() {
            write!(out, "{}: ", sentence(&self.pointer))?;
        }
        out.write_str(&self.problem)?;
        self.fix.iter().try_for_each(|fix| write!(out, "; {fix}"))
    }
}

impl std::error::Error for Mistake {}

/// The mistakes found so far.
#[derive(Default)]
pub(super) struct Mistakes {
    list: Vec<Mistake>,
    bytes: usize,
    /// A setting that many tools share is wrong only once.
    seen: HashSet<(String, String)>,
}

impl Mistakes {
    pub(super) fn add(&mut self, mistake: Mistake) {
        if self.is_full() || !self.seen.insert((mistake.pointer.clone(), mistake.problem.clone())) {
            return;
        }
        self.bytes += mistake.pointer.len() + mistake.problem.len() + mistake.fix.as_ref().map_or(0, String::len);
        self.list.push(mistake);
        if self.is_full() {
            self.list.push(Mistake::new("", "there are too many mistakes to list them all"));
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.bytes > MAX_REPORT_BYTES
    }

    pub(super) fn into_list(self) -> Vec<Mistake> {
        self.list
    }

    pub(super) fn into_result(self) -> Result<(), Vec<Mistake>> {
        if self.list.is_empty() { Ok(()) } else { Err(self.list) }
    }
}

/// Someone's text in backticks, cut to a readable length.
pub(super) fn quoted(text: &str) -> String {
    format!("`{}`", json::excerpt(text, MAX_QUOTED_CHARS))
}

/// `text` as one line of plain text for a terminal or a log: control characters and unusual spaces are escaped.
pub fn printable(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || character.is_whitespace() && character != ' ' {
            plain.extend(character.escape_default());
        } else {
            plain.push(character);
        }
    }
    plain
}

fn sentence(text: impl Display) -> String {
    printable(&json::excerpt(&text.to_string(), MAX_SENTENCE_CHARS))
}
