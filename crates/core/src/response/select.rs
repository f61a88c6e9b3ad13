//! Keeps only the listed paths of an answer, in their nesting and in the answer's order, in one pass.

use super::lookup::Label;
use crate::json::{Cursor, Kind, Minified};
use crate::path::{DotPath, Step};

pub(super) fn select(mut answer: Cursor<'_>, paths: &[DotPath], warnings: &mut Vec<String>) -> Minified<'static> {
    let mut selection = Selection { kept: String::new(), paths: paths.iter().map(DotPath::steps).collect() };
    if !selection.value(&mut answer, 0) {
        warnings.push("no path of `response.select` is in the answer".to_owned());
    }
    Minified::assembled(if selection.kept.is_empty() { "{}".to_owned() } else { selection.kept })
}

struct Selection<'a> {
    kept: String,
    /// What is left of the paths that lead to each value on the way to the current one, end to end.
    paths: Vec<&'a [Step]>,
}

impl Selection<'_> {
    /// Passes a value, to which the paths from `start` on lead, and writes what they keep of it. False if they name
    /// nothing in it; then it has written an empty array or object, or for another value nothing.
    fn value(&mut self, cursor: &mut Cursor<'_>, start: usize) -> bool {
        if self.paths[start..].iter().any(|path| path.is_empty()) {
            self.kept.push_str(cursor.skip());
            return true;
        }
        let kind = cursor.kind();
        let (open, close) = match kind {
            Kind::Object => ('{', '}'),
            Kind::Array => ('[', ']'),
            _ => {
                cursor.skip();
                return false;
            }
        };
        self.kept.push(open);
        let (first, end) = (self.kept.len(), self.paths.len());
        // An empty list is an answer too: "no tables".
        let takes_every = self.paths[start..].iter().any(|path| path[0] == Step::Every);
        let mut index = 0;
        cursor.enter();
        while cursor.next_member() {
            let label = Label::read(cursor, kind, index);
            for at in start..end {
                let path = self.paths[at];
                self.paths.extend(label.is(&path[0]).then(|| &path[1..]));
            }
            if self.paths.len() == end {
                cursor.skip();
            } else {
                self.member(cursor, &label, end, self.kept.len() > first, takes_every);
                self.paths.truncate(end);
            }
            index += 1;
        }
        let has_members = self.kept.len() > first;
        self.kept.push(close);
        takes_every || has_members
    }

    fn member(&mut self, cursor: &mut Cursor<'_>, label: &Label, start: usize, follows: bool, takes_every: bool) {
        let before = self.kept.len();
        if follows {
            self.kept.push(',');
        }
        if let Label::Key(key) = label {
            self.kept.extend([key, ":"]);
        }
        let value_start = self.kept.len();
        let is_named = self.value(cursor, start);
        // A row that lacks the fields stays as `{}`, so that the list keeps its length.
        let is_row = takes_every && matches!(label, Label::Index(_)) && self.kept.len() > value_start;
        if !is_named && !is_row {
            self.kept.truncate(before);
        }
    }
}
