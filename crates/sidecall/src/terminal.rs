//! What the commands share in writing for people. Text that others wrote never reaches a terminal as a command to it.

use std::fmt::Write;
use std::io;
use std::time::Duration;

use console::{Alignment, Style, StyledObject, measure_text_width, pad_str, style};
use indicatif::ProgressBar;
use serde::Serialize;
use sidecall_core::outcome::Outcome;
use sidecall_core::tool::printable;

/// `text` with its line breaks, and with every other control character escaped.
pub(crate) fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// One line of JSON. It also escapes the control characters that JSON allows as they are.
pub(crate) fn json_line(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("what is printed is plain data");
    let mut line = String::with_capacity(json.len());
    for character in json.chars() {
        if character.is_control() {
            write!(line, "\\u{:04x}", u32::from(character)).expect("a string takes any write");
        } else {
            line.push(character);
        }
    }
    line
}

/// An outcome's name, in its colour.
pub(crate) fn outcome(outcome: Outcome) -> StyledObject<&'static str> {
    let colour = match outcome {
        Outcome::Ok => Style::new().green(),
        Outcome::Failed => Style::new().red(),
        Outcome::Unknown => Style::new().yellow(),
        Outcome::Pending => Style::new().cyan(),
    };
    colour.apply_to(outcome.as_str())
}

/// Writes a warning to standard error.
pub(crate) fn warn(text: &str) {
    eprintln!("{}: {}", style("warning").for_stderr().yellow().bold(), printable(text));
}

/// Columns that line up. It can be written in parts; a column then widens as it has to.
pub(crate) struct Table<const N: usize> {
    /// Until they are written.
    headings: Option<[String; N]>,
    widths: [usize; N],
}

impl<const N: usize> Table<N> {
    pub(crate) fn new(headings: [&str; N]) -> Self {
        Self { headings: Some(headings.map(|heading| style(heading).bold().to_string())), widths: [0; N] }
    }

    /// The headings come with the first rows.
    pub(crate) fn write(&mut self, out: &mut impl io::Write, rows: &[[String; N]]) -> io::Result<()> {
        let headings = self.headings.take_if(|_| !rows.is_empty());
        for line in headings.iter().chain(rows) {
            self.widths = std::array::from_fn(|column| self.widths[column].max(measure_text_width(&line[column])));
        }
        for line in headings.iter().chain(rows) {
            let cells = line.iter().zip(self.widths).map(|(cell, width)| pad_str(cell, width, Alignment::Left, None));
            writeln!(out, "{}", Vec::from_iter(cells).join("  ").trim_end())?;
        }
        Ok(())
    }
}

/// Turns on standard error, if that is a terminal, until it is dropped.
pub(crate) fn spinner(message: String) -> ProgressBar {
    let spinner = ProgressBar::new_spinner().with_message(message);
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(100));
    }
    spinner
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\u{1b}[2J\r\nb\u{9b}c\u{7f}\rü";

    #[test]
    fn lines_keep_their_breaks_and_no_other_control_character() {
        assert_eq!(printable_lines(HOSTILE), "a\\u{1b}[2J\nb\\u{9b}c\\u{7f}\\rü");
    }

    #[test]
    fn json_holds_no_control_character_and_loses_nothing() {
        let line = json_line(&HOSTILE);
        assert!(!line.contains(char::is_control));
        assert_eq!(serde_json::from_str::<String>(&line).unwrap(), HOSTILE);
    }
}
