//! Shortens an answer to a number of characters. JSON stays valid, and each place that lost something says so.
//!
//! An object keeps its small fields and shares what is left among the large ones. A list keeps its first items, and a
//! string its start.

use crate::json::{Cursor, Kind};

const MARK: &str = "… [truncated]";

/// Room for the longest note on what a list or object left out, with its brackets. Any value can be cut to this.
const LEAST: usize = 34;

/// A large field is left out rather than squeezed into less than this, or than a sixteenth of its object's room.
const USEFUL: usize = 256;

/// Each level that is cut reads its text again, so this bounds the time as well as the stack.
const MAX_DEPTH: usize = 32;

/// The fields of one object that compete for room, unless the room could hold more. It bounds memory.
const MAX_CANDIDATES: usize = 50_000;

pub(super) fn fits(text: &str, max_chars: usize) -> bool {
    text.len() <= max_chars || size(text, max_chars) <= max_chars
}

/// The number of characters, or for a text that is far longer than `limit`, some number above it.
fn size(text: &str, limit: usize) -> usize {
    if text.len() / 4 > limit { text.len() } else { text.chars().count() }
}

/// Cuts text that does not fit.
pub(super) fn cut_text(text: &str, max_chars: usize) -> String {
    text.chars().take(max_chars.saturating_sub(MARK.chars().count())).chain(MARK.chars()).collect()
}

pub(super) fn cut_json(value: Cursor<'_>, max_chars: usize) -> String {
    Piece::new(value, value.json(), max_chars).cut(max_chars.max(LEAST), 0)
}

struct Piece<'a> {
    cursor: Cursor<'a>,
    json: &'a str,
    size: usize,
}

impl<'a> Piece<'a> {
    fn new(cursor: Cursor<'a>, json: &'a str, room: usize) -> Self {
        Self { cursor, json, size: size(json, room) }
    }

    /// Passes the value at `cursor`.
    fn take(cursor: &mut Cursor<'a>, room: usize) -> Self {
        Self::new(*cursor, cursor.skip(), room)
    }

    /// `room` is enough for the whole piece, or at least `LEAST`.
    fn cut(&self, room: usize, depth: usize) -> String {
        match self.cursor.kind() {
            _ if self.size <= room => self.json.to_owned(),
            Kind::Object | Kind::Array if depth == MAX_DEPTH => cut_string("", room),
            Kind::Object => cut_object(self.cursor, room, depth + 1),
            Kind::Array => cut_array(self.cursor, room, depth + 1),
            Kind::String => cut_string(&self.json[1..self.json.len() - 1], room),
            // Fewer digits would be another number, so it becomes a string that says what happened.
            _ => cut_string(self.json, room),
        }
    }
}

/// `escaped` is the inside of a JSON string. An escape, and a surrogate pair of them, is kept or lost whole.
fn cut_string(escaped: &str, room: usize) -> String {
    let (mut left, mut end) = (room - MARK.chars().count() - 2, 0);
    while let Some(next) = escaped[end..].chars().next() {
        let (chars, bytes) = match escaped.as_bytes()[end..] {
            [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', _, _, b'\\', b'u', ..] => (12, 12),
            [b'\\', b'u', ..] => (6, 6),
            [b'\\', ..] => (2, 2),
            _ => (1, next.len_utf8()),
        };
        let Some(after) = left.checked_sub(chars) else { break };
        (left, end) = (after, end + bytes);
    }
    format!("\"{}{MARK}\"", &escaped[..end])
}

fn cut_array(mut cursor: Cursor<'_>, room: usize, depth: usize) -> String {
    let (mut kept, mut left, mut lost) = (Vec::new(), room - LEAST, 0);
    cursor.enter();
    let mut has_next = cursor.next_member();
    while has_next {
        let item = Piece::take(&mut cursor, room);
        has_next = cursor.next_member();
        // After the last item there is no note to leave room for, only the brackets.
        let available = if has_next { left.saturating_sub(1) } else { left + LEAST - 2 };
        // Half a row is worth having only where it is the first, or much room would go to waste.
        let is_worth_cutting = available >= LEAST && (kept.is_empty() || available > room / 8);
        if lost == 0 && (item.size <= available || is_worth_cutting) {
            kept.push(item.cut(available, depth));
            left = left.saturating_sub(item.size + 1);
        } else {
            lost += 1;
        }
    }
    kept.extend((lost > 0).then(|| format!("\"… {lost} more truncated\"")));
    format!("[{}]", kept.join(","))
}

struct Field<'a> {
    position: usize,
    key: &'a str,
    value: Piece<'a>,
    /// The least room that the value is given, if the field is kept.
    least: usize,
    /// `least`, with the key, colon and comma.
    cost: usize,
}

fn cut_object(cursor: Cursor<'_>, room: usize, depth: usize) -> String {
    let (mut fields, count) = read_fields(cursor, room);
    let all_fit = fields.len() == count && fields.iter().map(|field| field.cost).sum::<usize>() < room;
    let mut spare = if all_fit { room - 1 } else { room - LEAST };
    // By rough size only, so that of many similar fields the first are kept.
    fields.sort_by_key(|field| [16, 64, USEFUL].iter().filter(|bound| field.value.size > **bound).count());
    fields.retain(|field| spare.checked_sub(field.cost).inspect(|left| spare = *left).is_some());
    // The smaller ones go first and hand on what they do not need.
    fields.sort_by_key(|field| field.value.size);
    let mut kept = Vec::new();
    for (done, field) in fields.iter().enumerate() {
        let value = field.value.cut(field.least + spare / (fields.len() - done), depth);
        spare = spare + field.least - value.chars().count();
        kept.push((field.position, format!("{}:{value}", field.key)));
    }
    kept.sort_unstable_by_key(|(position, _)| *position);
    let note = (kept.len() < count).then(|| format!("\"…\":\"{} more truncated\"", count - kept.len()));
    format!("{{{}}}", Vec::from_iter(kept.into_iter().map(|(_, field)| field).chain(note)).join(","))
}

/// The fields that compete for room, and how many fields there are.
fn read_fields(mut cursor: Cursor<'_>, room: usize) -> (Vec<Field<'_>>, usize) {
    let (mut fields, mut count) = (Vec::new(), 0);
    cursor.enter();
    while cursor.next_member() {
        let (key, value) = (cursor.key(), Piece::take(&mut cursor, room));
        if count < room.max(MAX_CANDIDATES) {
            let least = value.size.min((room / 16).clamp(LEAST, USEFUL));
            fields.push(Field { position: count, key, value, least, cost: size(key, room) + least + 2 });
        }
        count += 1;
    }
    (fields, count)
}
