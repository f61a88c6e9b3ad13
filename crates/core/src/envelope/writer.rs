//! Writes a JSON object field by field, so that the arguments need not be copied into a larger `Value`.

use serde_json::{Map, Value};

use crate::context::Vars;
use crate::json;

/// Something that can be written as canonical JSON.
pub(super) trait Canonical {
    fn write(&self, out: &mut Vec<u8>);
}

impl Canonical for str {
    fn write(&self, out: &mut Vec<u8>) {
        json::write_string(out, self);
    }
}

impl Canonical for Option<String> {
    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Some(text) => text.write(out),
            None => Value::Null.write(out),
        }
    }
}

impl Canonical for Value {
    fn write(&self, out: &mut Vec<u8>) {
        json::write_canonical(out, self);
    }
}

impl Canonical for Map<String, Value> {
    fn write(&self, out: &mut Vec<u8>) {
        json::write_canonical_map(out, self);
    }
}

impl Canonical for Vars {
    fn write(&self, out: &mut Vec<u8>) {
        write_object(out, |object| self.iter().for_each(|(name, value)| _ = object.field(name, value)));
    }
}

/// JSON that is already written.
pub(super) struct Raw(pub Vec<u8>);

impl Canonical for Raw {
    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.0);
    }
}

/// An array of one element.
pub(super) struct ListOf<'a>(pub &'a Raw);

impl Canonical for ListOf<'_> {
    fn write(&self, out: &mut Vec<u8>) {
        out.push(b'[');
        self.0.write(out);
        out.push(b']');
    }
}

/// An object that is being written. Its keys must be given in sorted order.
pub(super) struct Object<'a> {
    out: &'a mut Vec<u8>,
    empty: bool,
}

impl Object<'_> {
    pub(super) fn field(&mut self, key: &str, value: &(impl Canonical + ?Sized)) -> &mut Self {
        value.write(self.key(key));
        self
    }

    pub(super) fn optional(&mut self, key: &str, value: Option<&(impl Canonical + ?Sized)>) -> &mut Self {
        match value {
            Some(value) => self.field(key, value),
            None => self,
        }
    }

    pub(super) fn object(&mut self, key: &str, fields: impl FnOnce(&mut Object)) -> &mut Self {
        write_object(self.key(key), fields);
        self
    }

    fn key(&mut self, key: &str) -> &mut Vec<u8> {
        if !std::mem::take(&mut self.empty) {
            self.out.push(b',');
        }
        key.write(self.out);
        self.out.push(b':');
        self.out
    }
}

pub(super) fn document(fields: impl FnOnce(&mut Object)) -> Vec<u8> {
    let mut out = Vec::with_capacity(256);
    write_object(&mut out, fields);
    out
}

fn write_object(out: &mut Vec<u8>, fields: impl FnOnce(&mut Object)) {
    out.push(b'{');
    fields(&mut Object { out, empty: true });
    out.push(b'}');
}
