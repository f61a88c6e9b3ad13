//! A tool file's mistakes, shown on their lines.

use std::path::Path;
use std::{fmt, io};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde_json::{Value, json};
use sidecall_core::tool::{Document, Excerpt, Mistake, printable};

/// Why a tool file was refused. It holds none of the file's secrets, so it can be printed and logged.
#[derive(Debug)]
pub(crate) struct LoadError {
    path: String,
    /// In the order of the file.
    mistakes: Vec<(Mistake, Option<Excerpt>)>,
}

impl LoadError {
    /// Places `mistakes`, whoever found them, in the text of `document`.
    pub(crate) fn new(path: &Path, document: &Document, mistakes: Vec<Mistake>) -> Self {
        let excerpts = document.excerpts(&mistakes);
        let mut mistakes: Vec<_> = mistakes.into_iter().zip(excerpts).collect();
        mistakes.sort_by_key(|(_, excerpt)| excerpt.as_ref().map_or((usize::MAX, 0), |at| (at.line, at.column)));
        Self { path: path.display().to_string(), mistakes }
    }

    pub(super) fn unreadable(path: &Path, error: &io::Error) -> Self {
        let mistake = Mistake::new("", format!("the file cannot be read: {error}"));
        Self { path: path.display().to_string(), mistakes: vec![(mistake, None)] }
    }

    pub(crate) fn render(&self, colour: bool) -> String {
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        let path = printable(&self.path);
        let mut reports: Vec<_> = self
            .mistakes
            .iter()
            .map(|(mistake, excerpt)| renderer.render(&report(&path, mistake, excerpt.as_ref())))
            .collect();
        if reports.len() > 1 {
            reports.push(format!("{path} has {} mistakes.", reports.len()));
        }
        reports.join("\n\n")
    }

    /// Writes the mistakes to standard error, in colour if that is a terminal.
    pub(crate) fn print(&self) -> io::Result<()> {
        console::Term::stderr().write_line(&self.render(console::colors_enabled_stderr()))
    }

    /// `{ok: false, file, mistakes: [{pointer, problem, fix, line, column}]}`
    pub(crate) fn to_json(&self) -> Value {
        let mistakes = self.mistakes.iter().map(|(mistake, excerpt)| {
            let mut mistake = json!(mistake);
            mistake["line"] = json!(excerpt.as_ref().map(|at| at.line));
            mistake["column"] = json!(excerpt.as_ref().map(|at| at.column));
            mistake
        });
        json!({"ok": false, "file": self.path, "mistakes": Value::from_iter(mistakes)})
    }
}

/// The position is a group of its own: the renderer would take the column from the excerpt, where masks shift it.
fn report<'a>(path: &'a str, mistake: &'a Mistake, excerpt: Option<&'a Excerpt>) -> Vec<Group<'a>> {
    let title = Level::ERROR.primary_title(&mistake.problem);
    let help = mistake.fix.as_ref().map(|fix| Level::HELP.message(fix));
    let Some(Excerpt { line, column, text, highlight }) = excerpt else {
        return vec![title.element(Origin::path(path)).elements(help)];
    };
    let snippet = Snippet::source(text).line_start(*line).annotation(AnnotationKind::Primary.span(highlight.clone()));
    vec![
        title.element(Origin::path(path).line(*line).char_column(*column)),
        Group::with_level(Level::ERROR).element(snippet).elements(help),
    ]
}

impl fmt::Display for LoadError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.render(false))
    }
}

impl std::error::Error for LoadError {}
