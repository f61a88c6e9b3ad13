//! Turns an endpoint's answer into what the model reads, and into variables.

use crate::context::Vars;
use crate::path::DotPath;

pub const DEFAULT_MAX_CHARS: usize = 15_000;

/// The least `max_chars` that leaves room for something besides the note that the answer was cut.
pub const MIN_MAX_CHARS: usize = 50;

/// A tool's `response` settings.
#[derive(Clone, Debug)]
pub struct Rules {
    pub vars: Vec<(String, DotPath)>,
    pub error: Option<DotPath>,
    pub require: Vec<DotPath>,
    pub select: Vec<DotPath>,
    pub max_chars: usize,
}

impl Default for Rules {
    fn default() -> Self {
        Self { vars: Vec::new(), error: None, require: Vec::new(), select: Vec::new(), max_chars: DEFAULT_MAX_CHARS }
    }
}

/// A successful answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Shaped {
    pub content: String,
    pub truncated: bool,
    /// The variables that were found; the others of `Rules::vars` are misses.
    pub vars: Vars,
}
