//! The one spelling of a value that is sent and signed: keys sorted at every depth, no spaces, plain UTF-8.

use serde::Serialize;
use serde_json::{Map, Value};

use super::number;

pub fn canonical(value: &Value) -> String {
    let mut out = Vec::new();
    write_canonical(&mut out, value);
    String::from_utf8(out).expect("JSON is UTF-8")
}

pub fn write_canonical(out: &mut Vec<u8>, value: &Value) {
    write_value(out, value, Wholes::AsRead);
}

pub fn write_canonical_map(out: &mut Vec<u8>, map: &Map<String, Value>) {
    write_map(out, map, Wholes::AsRead);
}

/// As [`write_canonical_map`], but `10` and `10.0` come out the same.
pub(crate) fn write_comparable_map(out: &mut Vec<u8>, map: &Map<String, Value>) {
    write_map(out, map, Wholes::AsIntegers);
}

/// How to write a whole number that was read with a fraction or an exponent.
#[derive(Clone, Copy, PartialEq)]
enum Wholes {
    AsRead,
    AsIntegers,
}

fn write_value(out: &mut Vec<u8>, value: &Value, wholes: Wholes) {
    match value {
        Value::Object(map) => write_map(out, map, wholes),
        Value::Array(items) => write_list(out, *b"[]", items, |out, item| write_value(out, item, wholes)),
        Value::Number(float) if wholes == Wholes::AsIntegers && float.is_f64() => {
            write_scalar(out, number::integer(float).as_ref().unwrap_or(float));
        }
        scalar => write_scalar(out, scalar),
    }
}

fn write_map(out: &mut Vec<u8>, map: &Map<String, Value>, wholes: Wholes) {
    let write_member = |out: &mut Vec<u8>, (key, value): (&String, &Value)| {
        write_string(out, key);
        out.push(b':');
        write_value(out, value, wholes);
    };
    if map.keys().is_sorted() {
        return write_list(out, *b"{}", map, write_member);
    }
    let mut members = Vec::from_iter(map);
    members.sort_unstable_by_key(|(key, _)| *key);
    write_list(out, *b"{}", members, write_member);
}

/// Writes `text` as a JSON string, quotes included.
pub fn write_string(out: &mut Vec<u8>, text: &str) {
    write_scalar(out, text);
}

fn write_scalar(out: &mut Vec<u8>, scalar: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(out, scalar).expect("a scalar can be written to memory");
}

fn write_list<T>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    write: impl Fn(&mut Vec<u8>, T),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(out, item);
    }
    out.push(close);
}
