//! An editor's text, line by line, with its mistakes placed in it.

use std::ops::Range;

use sidecall_core::tool::{Document, Mistake};

/// The first ones. More would bury them.
const MISTAKES_SHOWN: usize = 50;

/// A line, in the parts before, under and after its mark.
#[derive(Debug, PartialEq)]
pub(super) struct Line<'a> {
    pub(super) before: &'a str,
    pub(super) mark: Option<(&'a str, &'a str)>,
}

pub(super) struct Marked<'a> {
    pub(super) lines: Vec<Line<'a>>,
    /// In the order of the text, each with its line's number if it has a place.
    pub(super) mistakes: Vec<(Option<usize>, Mistake)>,
    pub(super) left_out: usize,
}

impl<'a> Marked<'a> {
    pub(super) fn of(document: &'a Document, mistakes: Vec<Mistake>) -> Self {
        let mut placed: Vec<_> = document.locate_all(&mistakes).into_iter().zip(mistakes).collect();
        placed.sort_by_key(|(bytes, _)| bytes.as_ref().map(|bytes| bytes.start));
        let left_out = placed.len().saturating_sub(MISTAKES_SHOWN);
        placed.truncate(MISTAKES_SHOWN);

        let mut waiting = placed.into_iter().peekable();
        let mut mistakes = Vec::new();
        while let Some((_, mistake)) = waiting.next_if(|(bytes, _)| bytes.is_none()) {
            mistakes.push((None, mistake));
        }
        let (mut lines, mut start) = (Vec::new(), 0);
        for text in document.text().split('\n') {
            let end = start + text.len();
            let mut first = None;
            while let Some((Some(bytes), mistake)) =
                waiting.next_if(|(at, _)| at.as_ref().is_some_and(|at| at.start <= end))
            {
                first.get_or_insert(bytes.start - start..bytes.end.min(end) - start);
                mistakes.push((Some(lines.len() + 1), mistake));
            }
            lines.push(Line::of(text, first));
            start = end + 1;
        }
        Self { lines, mistakes, left_out }
    }
}

impl<'a> Line<'a> {
    /// A mistake that is only a point marks the rest of its line.
    fn of(text: &'a str, marked: Option<Range<usize>>) -> Self {
        let Some(bytes) = marked else { return Self { before: text, mark: None } };
        let (before, rest) = text.split_at(text.floor_char_boundary(bytes.start));
        let length = if bytes.is_empty() { rest.len() } else { rest.floor_char_boundary(bytes.len()) };
        Self { before, mark: Some(rest.split_at(length)) }
    }
}

#[cfg(test)]
mod tests {
    use sidecall_core::tool::Syntax;

    use super::*;

    #[test]
    fn mistakes_are_marked_on_their_lines_in_order() {
        let document = Document::read("ä: eins\nb: [zwei, drei]\n".as_bytes(), Syntax::Yaml).unwrap();
        let marked = Marked::of(&document, ["/b/1", "/ä", "/b/0"].map(|at| Mistake::new(at, "wrong")).into());
        let places: Vec<_> = marked.mistakes.iter().map(|(line, mistake)| (*line, &*mistake.pointer)).collect();
        assert_eq!(places, [(Some(1), "/ä"), (Some(2), "/b/0"), (Some(2), "/b/1")]);
        let lines = [("ä: ", Some(("eins", ""))), ("b: [", Some(("zwei", ", drei]"))), ("", None)];
        assert_eq!(marked.lines, lines.map(|(before, mark)| Line { before, mark }));
    }

    #[test]
    fn no_text_or_mistake_is_lost_wherever_a_file_breaks_off() {
        let whole = "tools:\n  - {näme: \"ü\", list: [1, 2]}\n\n";
        for (end, _) in whole.char_indices() {
            let (document, mistakes) = Document::survey(&whole.as_bytes()[..end], Syntax::Yaml);
            let (count, marked) = (mistakes.len(), Marked::of(&document, mistakes));
            let text =
                |line: &Line| [line.before, line.mark.unwrap_or_default().0, line.mark.unwrap_or_default().1].concat();
            assert_eq!(marked.lines.iter().map(text).collect::<Vec<_>>().join("\n"), whole[..end]);
            assert_eq!(marked.mistakes.len(), count);
        }
    }
}
