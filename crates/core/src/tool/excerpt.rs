//! The line that a mistake is on, made fit to print.
//!
//! A file with mistakes may have secrets anywhere: under a misspelled key, in a comment, in a line that does not
//! parse. So only what is known to be harmless is shown, and everything else is masked.

use std::ops::Range;

use serde_json::Value;

use super::document::{Document, line_starts, walk};
use super::keys::Kind;
use super::masking::is_reference;
use super::mistake::Mistake;
use crate::secret::MASK;

/// How much of a long line is shown on each side of the mistake's start.
const REACH_BYTES: usize = 120;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    /// Counted from 1.
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
    /// The line, or the part of it around the mistake, without secrets or control characters.
    pub text: String,
    /// The bytes of `text` to underline.
    pub highlight: Range<usize>,
}

impl Document {
    /// An excerpt for each mistake that has a place in the text.
    pub fn excerpts(&self, mistakes: &[Mistake]) -> Vec<Option<Excerpt>> {
        let text = self.text();
        let mut places: Vec<_> = self
            .locate_all(mistakes)
            .into_iter()
            .enumerate()
            .filter_map(|(index, bytes)| Some((index, bytes?)))
            .collect();
        places.sort_by_key(|(_, bytes)| bytes.start);
        let harmless = (!self.value().is_null() && !places.is_empty()).then(|| harmless_ranges(self));

        let mut excerpts = vec![None; mistakes.len()];
        // An error at the very end is shown on the last line that has text.
        let last = text.trim_end().len();
        let mut lines = line_starts(text).peekable();
        let (mut line, mut line_start, mut counted, mut column) = (0, 0, 0, 1);
        for (index, bytes) in places {
            let at = bytes.start.min(last);
            while let Some(start) = lines.next_if(|start| *start <= at) {
                (line, line_start, counted, column) = (line + 1, start, start, 1);
            }
            column += text[std::mem::replace(&mut counted, at)..at].chars().count();
            let reach = text.floor_char_boundary(at + REACH_BYTES);
            let end = text[at..reach].find(['\n', '\r']).map_or(reach, |length| at + length);
            let window = text.ceil_char_boundary(at.saturating_sub(REACH_BYTES)).max(line_start)..end;
            let mut shown = Shown::new(at..bytes.end.clamp(at, end), window.start > line_start);
            match &harmless {
                Some(ranges) => shown.write(text, window, ranges),
                None => shown.write(text, window.clone(), &apparent_keys(text, window)),
            }
            if end == reach && !matches!(text[end..].chars().next(), None | Some('\n' | '\r')) {
                shown.text.push('…');
            }
            excerpts[index] = Some(Excerpt { line, column, text: shown.text, highlight: shown.highlight });
        }
        excerpts
    }
}

/// The keys, and the values that stand where the table of keys expects no secret, in the order of the text.
fn harmless_ranges(document: &Document) -> Vec<Range<usize>> {
    let (text, root) = (document.text(), document.value());
    let mut ranges = Vec::new();
    walk(text, (Some(Kind::of_file(root)), root), |(parent_kind, parent), place| {
        // A key with no colon may be the rest of a secret that holds a comma.
        let is_in_schema = matches!(parent_kind, Some(Kind::Schema));
        ranges.extend(place.key.filter(|key| is_in_schema || text[key.end..].trim_start().starts_with(':')));
        let value =
            parent.get(place.step).or_else(|| parent.get(place.step.parse::<usize>().ok()?)).unwrap_or(&Value::Null);
        let kind = parent_kind.and_then(|kind| kind.of_entry(parent, place.step));
        if !place.is_collection && is_harmless(kind, text[place.bytes.clone()].trim_matches(['"', '\''])) {
            ranges.push(place.bytes);
        }
        Some((kind, value))
    });
    ranges
}

fn is_harmless(kind: Option<Kind>, written: &str) -> bool {
    match kind {
        _ if is_reference(written) => true,
        None | Some(Kind::Map(_) | Kind::Named(_) | Kind::List(_)) => false,
        Some(Kind::Url) => !written.contains('@'),
        Some(kind) => !kind.is_secret(),
    }
}

/// In text that does not parse: the words that start an entry and are followed by a colon.
fn apparent_keys(text: &str, window: Range<usize>) -> Vec<Range<usize>> {
    let line = &text[window.clone()];
    let keys = line.match_indices(':').filter_map(|(colon, _)| {
        let before = line[..colon].trim_end_matches(['"', '\'']);
        let start = before.trim_end_matches(|c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '$')).len();
        let starts_entry = matches!(
            before[..start].trim_end_matches(['"', '\'', ' ', '\t', '-']).chars().last(),
            None | Some('{' | ',')
        );
        let ends_key = before.len() < colon || line[colon + 1..].chars().next().is_none_or(char::is_whitespace);
        (starts_entry && ends_key).then(|| window.start + start..window.start + before.len())
    });
    keys.collect()
}

fn is_punctuation(character: char) -> bool {
    character.is_whitespace() || "{}[]:,\"'".contains(character)
}

/// An excerpt's text as it grows, and where the mistake has moved to in it.
struct Shown {
    mistake: Range<usize>,
    text: String,
    highlight: Range<usize>,
}

impl Shown {
    fn new(mistake: Range<usize>, starts_mid_line: bool) -> Self {
        let text = if starts_mid_line { "…" } else { "" }.to_owned();
        Self { mistake, highlight: text.len()..text.len(), text }
    }

    fn write(&mut self, source: &str, window: Range<usize>, harmless: &[Range<usize>]) {
        let mut at = window.start;
        let first = harmless.partition_point(|range| range.end <= window.start);
        for range in harmless[first..].iter().take_while(|range| range.start < window.end) {
            let (start, end) = (range.start.max(at), range.end.clamp(at, window.end));
            self.hide(source, at..start);
            self.copy(source, start..end);
            at = end;
        }
        self.hide(source, at..window.end);
    }

    /// Writes one mask for all of `range` but the punctuation at its ends.
    fn hide(&mut self, source: &str, range: Range<usize>) {
        let rest = source[range.clone()].trim_start_matches(|c| is_punctuation(c) || c == '#' || c == '-');
        let hidden = rest.trim_end_matches(is_punctuation);
        let closes_reference =
            hidden.matches('{').count() > hidden.matches('}').count() && rest[hidden.len()..].starts_with('}');
        let start = range.end - rest.len();
        let end = start + hidden.len() + usize::from(closes_reference);
        self.copy(source, range.start..start);
        if start < end {
            self.push(MASK, start..end);
        }
        self.copy(source, end..range.end);
    }

    fn copy(&mut self, source: &str, range: Range<usize>) {
        for (offset, character) in source[range.clone()].char_indices() {
            let shown =
                if character.is_control() && character != '\t' { char::REPLACEMENT_CHARACTER } else { character };
            let at = range.start + offset;
            self.push(shown.encode_utf8(&mut [0; 4]), at..at + character.len_utf8());
        }
    }

    fn push(&mut self, piece: &str, stands_for: Range<usize>) {
        self.text.push_str(piece);
        if stands_for.end <= self.mistake.start {
            self.highlight = self.text.len()..self.text.len();
        } else if stands_for.start < self.mistake.end || stands_for.start <= self.mistake.start {
            self.highlight.end = self.text.len();
        }
    }
}
