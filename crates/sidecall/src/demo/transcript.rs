//! The demo's call on the page: who speaks in one column, and what they say, wrapped, in the other.

use std::io::{self, Write};

use console::{Style, Term, measure_text_width, style};
use sidecall_core::tool::printable;

const MARGIN: usize = 14;
const NARROWEST: usize = 50;
const WIDEST: usize = 100;

#[derive(Clone, Copy)]
pub(super) enum Voice {
    Caller,
    /// What the caller hears.
    Agent,
    /// A tool call.
    Model,
    Sidecall,
    Restaurant,
}

impl Voice {
    fn label(self) -> (&'static str, Style) {
        match self {
            Self::Caller => ("caller", Style::new().cyan()),
            Self::Agent => ("agent", Style::new().cyan()),
            Self::Model => ("model", Style::new().magenta()),
            Self::Sidecall => ("sidecall", Style::new().blue()),
            Self::Restaurant => ("restaurant", Style::new().yellow()),
        }
    }
}

pub(super) fn heading(text: &str) -> io::Result<()> {
    writeln!(io::stdout(), "\n{}", style(text).bold())
}

/// Words that were spoken on the phone.
pub(super) fn speech(voice: Voice, words: &str) -> io::Result<()> {
    line(voice, &format!("\"{}\"", printable(words)))
}

pub(super) fn line(voice: Voice, text: &str) -> io::Result<()> {
    let (label, colour) = voice.label();
    write_row(&colour.apply_to(label).to_string(), text)
}

/// What the scene has just shown to be true.
pub(super) fn moral(text: &str) -> io::Result<()> {
    write_row(&style("✓").green().bold().to_string(), text)
}

fn write_row(label: &str, text: &str) -> io::Result<()> {
    let width = Term::stdout().size_checked().map_or(WIDEST, |(_, columns)| usize::from(columns));
    let lines = wrap(text, width.clamp(NARROWEST, WIDEST) - MARGIN);
    let label = console::pad_str(label, MARGIN - 4, console::Alignment::Right, None);
    writeln!(io::stdout(), "  {label}  {}", lines.join(&format!("\n{:MARGIN$}", "")))
}

/// Breaks at spaces, and at the text's own line breaks. Colours take no room.
fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for paragraph in text.lines() {
        for (index, word) in paragraph.split(' ').enumerate() {
            match lines.last_mut() {
                Some(line) if index > 0 && measure_text_width(line) + measure_text_width(word) < width => {
                    line.extend([" ", word]);
                }
                _ => lines.push(word.to_owned()),
            }
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_keeps_every_word_and_break() {
        assert_eq!(wrap("one two three\nfour unbreakable", 7), ["one two", "three", "four", "unbreakable"]);
    }
}
