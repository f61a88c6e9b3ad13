//! The tool file as YAML that a person would keep: blocks, with short lists and maps on one line.

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::{FlowMap, FlowSeq};

/// The most characters of keys and values that go on one line.
const ONE_LINE: usize = 60;

/// YAML that reads back as exactly `file`.
pub fn to_yaml(file: &Value) -> String {
    let options = serde_saphyr::ser_options! { compact_list_indent: false, folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(&Tidy(file), options).expect("every JSON value can be written as YAML")
}

struct Tidy<'a>(&'a Value);

impl Serialize for Tidy<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) if fits_one_line(items.iter().map(width)) => FlowSeq(items).serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Tidy)),
            Value::Object(map) if fits_one_line(map.iter().map(|(key, value)| Some(key.len() + width(value)?))) => {
                FlowMap(map).serialize(serializer)
            }
            Value::Object(map) => serializer.collect_map(map.iter().map(|(key, value)| (key, Tidy(value)))),
            scalar => scalar.serialize(serializer),
        }
    }
}

fn fits_one_line(widths: impl Iterator<Item = Option<usize>>) -> bool {
    widths.map(|width| Some(width? + 2)).sum::<Option<usize>>().is_some_and(|total| total <= ONE_LINE)
}

/// Only words and numbers share a line: sentences, URLs and placeholders read better on their own.
fn width(value: &Value) -> Option<usize> {
    match value {
        Value::String(text) => crate::names::is_plain(text).then_some(text.len()),
        Value::Array(_) | Value::Object(_) => None,
        _ => Some(5),
    }
}
