//! Follows a dot path through an answer's text.

use crate::json::{Cursor, Kind, unquote};
use crate::path::Step;

/// What one member of an array or object is called.
pub(super) enum Label<'a> {
    /// As written, in its quotes.
    Key(&'a str),
    Index(usize),
}

impl<'a> Label<'a> {
    /// Reads the label of the member at `cursor`, which leaves the cursor at the member's value.
    pub(super) fn read(cursor: &mut Cursor<'a>, container: Kind, index: usize) -> Self {
        if container == Kind::Object { Self::Key(cursor.key()) } else { Self::Index(index) }
    }

    pub(super) fn is(&self, step: &Step) -> bool {
        match (self, step) {
            (_, Step::Every) => true,
            (Self::Key(key), Step::Named(name)) => unquote(key) == name.as_str(),
            (Self::Index(index), step) => step.index() == Some(*index),
        }
    }
}

/// The members of the array or object at `cursor`; none for another value. A member is passed only when the next one
/// is asked for.
pub(super) fn members(mut cursor: Cursor<'_>) -> impl Iterator<Item = (Label<'_>, Cursor<'_>)> {
    let kind = cursor.kind();
    let count = if matches!(kind, Kind::Object | Kind::Array) { usize::MAX } else { 0 };
    (0..count).map_while(move |index| {
        if index == 0 {
            cursor.enter();
        } else {
            cursor.skip();
        }
        cursor.next_member().then(|| (Label::read(&mut cursor, kind, index), cursor))
    })
}

pub(super) fn field<'a>(object: Cursor<'a>, name: &str) -> Option<Cursor<'a>> {
    members(object).find(|(label, _)| matches!(label, Label::Key(key) if unquote(key) == name)).map(|(_, value)| value)
}

/// Shows `pick` each place that the path names, as `None` where nothing is there, until it picks something.
pub(super) fn find<'a, T>(
    cursor: Cursor<'a>,
    steps: &[Step],
    pick: &impl Fn(Option<Cursor<'a>>) -> Option<T>,
) -> Option<T> {
    let Some((step, rest)) = steps.split_first() else { return pick(Some(cursor)) };
    if *step == Step::Every && matches!(cursor.kind(), Kind::Object | Kind::Array) {
        return members(cursor).find_map(|(_, member)| find(member, rest, pick));
    }
    match members(cursor).find(|(label, _)| label.is(step)) {
        Some((_, member)) => find(member, rest, pick),
        None => pick(None),
    }
}

/// Whether a field that is meant for errors reports one. Endpoints say "no error" in all of these ways.
pub(super) fn holds_something(value: &Cursor<'_>) -> bool {
    let json = value.json();
    !matches!(json, "null" | "false" | "\"\"" | "[]" | "{}") && json.parse::<f64>() != Ok(0.0)
}
