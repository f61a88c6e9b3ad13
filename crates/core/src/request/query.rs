//! `key=value` pairs, for a query and for a form.

use std::fmt::{Display, Write};

use serde_json::{Map, Value};

use crate::percent;
use crate::template::text_of;

/// Appends pairs to a string.
pub(super) struct Pairs<'a> {
    out: &'a mut String,
    separator: &'static str,
}

impl<'a> Pairs<'a> {
    /// `lead` is written before the first pair, if there is one.
    pub(super) fn new(out: &'a mut String, lead: &'static str) -> Self {
        Self { out, separator: lead }
    }

    /// Adds a pair that is already encoded.
    pub(super) fn push(&mut self, pair: impl Display) {
        write!(self.out, "{}{pair}", self.separator).expect("a string takes any write");
        self.separator = "&";
    }

    /// Adds a value under an encoded key: an array of scalars once for each element, and `null` not at all.
    pub(super) fn add(&mut self, key: impl Display, value: &Value) {
        let values = match value {
            Value::Array(items) if !items.iter().any(|item| item.is_array() || item.is_object()) => items,
            one => std::slice::from_ref(one),
        };
        for text in values.iter().filter_map(text_of) {
            self.push(format_args!("{key}={}", percent::value(&text)));
        }
    }

    /// Adds the arguments that `wanted` accepts, sorted by name.
    pub(super) fn add_arguments(&mut self, args: &Map<String, Value>, wanted: impl Fn(&str) -> bool) {
        let mut sorted: Vec<_> = args.iter().filter(|(name, _)| wanted(name)).collect();
        sorted.sort_unstable_by_key(|(name, _)| *name);
        for (name, value) in sorted {
            self.add(percent::value(name), value);
        }
    }
}

/// The arguments as `application/x-www-form-urlencoded`.
pub(super) fn form(args: &Map<String, Value>) -> Vec<u8> {
    let mut body = String::new();
    Pairs::new(&mut body, "").add_arguments(args, |_| true);
    body.into_bytes()
}
