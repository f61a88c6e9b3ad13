//! What an import gives back: the file, and all that the user must know before relying on it.

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Vapi,
    Retell,
    ElevenLabs,
    ThunderPhone,
    Audact,
    OpenApi,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Vapi => "Vapi",
            Self::Retell => "Retell",
            Self::ElevenLabs => "ElevenLabs",
            Self::ThunderPhone => "ThunderPhone",
            Self::Audact => "Audact",
            Self::OpenApi => "OpenAPI",
        })
    }
}

/// A finished import. It holds no credential. `Display` gives all but the file, for a person to read.
#[derive(Clone, Debug)]
pub struct Imported {
    pub source: Source,
    /// The tool file, as a map with `tools`.
    pub file: Value,
    /// Every `${NAME}` in the file.
    pub secrets: Vec<Secret>,
    /// The variables that a call must bring: those with no fallback that no tool sets.
    pub variables: Vec<String>,
    pub report: Report,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Secret {
    pub name: String,
    /// What to set it to.
    pub purpose: String,
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Tools that are not in the file, and why.
    pub left_out: Vec<Note>,
    /// Settings that were dropped, or that mean something else now.
    pub changed: Vec<Note>,
}

/// One remark, and the tools it holds for (none if it is about the whole file). It has no control characters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub tools: Vec<String>,
    pub text: String,
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("the base URL cannot be used: {0}")]
    BaseUrl(&'static str),
    #[error(
        "this is not a Vapi, Retell, ElevenLabs, ThunderPhone, Audact or OpenAPI file: it holds no tool definition"
    )]
    Unrecognised,
    #[error("this OpenAPI version is not supported; convert the document to 2.0, 3.0 or 3.1")]
    OpenApiVersion,
    #[error("no tool of this {0} file matches the patterns given")]
    NoMatch(Source),
    #[error("this {kind} file has no HTTP tool that can be imported{report}")]
    NoTools { kind: Source, report: Report },
}

impl Imported {
    pub fn tool_count(&self) -> usize {
        self.file["tools"].as_array().map_or(0, Vec::len)
    }
}

impl fmt::Display for Imported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.tool_count();
        write!(f, "Imported {count} {} from {}.", if count == 1 { "tool" } else { "tools" }, self.source)?;
        if let Some(width) = self.secrets.iter().map(|secret| secret.name.len()).max() {
            f.write_str("\n\nSet these before you use the file:")?;
            for Secret { name, purpose } in &self.secrets {
                write!(f, "\n  {name:width$}  {purpose}")?;
            }
        }
        if !self.variables.is_empty() {
            write!(f, "\n\nStart each call with these variables:\n  {}", self.variables.join(", "))?;
        }
        self.report.fmt(f)
    }
}

/// Each part starts with a blank line, so that a report can follow any sentence.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (heading, notes) in [("Left out", &self.left_out), ("What differs", &self.changed)] {
            if !notes.is_empty() {
                write!(f, "\n\n{heading}:")?;
            }
            for note in notes {
                write!(f, "\n  - {note}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.tools.is_empty() {
            write!(f, "{}: ", self.tools.join(", "))?;
        }
        f.write_str(&self.text)
    }
}

/// Remarks as they are gathered. The same words about several tools make one note.
#[derive(Default)]
pub(crate) struct Remarks(IndexMap<String, IndexSet<String>>);

impl Remarks {
    pub(crate) fn about(&mut self, tool: &str, text: impl Into<String>) {
        self.0.entry(text.into()).or_default().insert(tool.to_owned());
    }

    pub(crate) fn general(&mut self, text: impl Into<String>) {
        self.0.entry(text.into()).or_default();
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn into_notes(self, clean: impl Fn(&str) -> String) -> Vec<Note> {
        let note = |(text, tools): (String, IndexSet<String>)| Note {
            tools: tools.iter().map(|tool| clean(tool)).collect(),
            text: clean(&text),
        };
        self.0.into_iter().map(note).collect()
    }
}
