//! `$ref` within one document. Nothing is ever fetched.

use std::cell::OnceCell;
use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::fields::Fields;

const MAX_CHAIN: usize = 32;

pub(super) struct Document<'a> {
    pub(super) root: &'a Value,
    /// Schemas by their `$id`, and by `#` and their `$anchor`.
    identified: OnceCell<HashMap<String, &'a Value>>,
}

impl<'a> Document<'a> {
    pub(super) fn new(root: &'a Value) -> Self {
        Self { root, identified: OnceCell::new() }
    }

    pub(super) fn is_swagger(&self) -> bool {
        !self.root.has_any(&["openapi"])
    }

    pub(super) fn target(&self, reference: &str) -> Option<&'a Value> {
        let (id, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        if !fragment.is_empty() && !fragment.starts_with('/') {
            return self.identified().get(&format!("#{fragment}")).copied();
        }
        let start = if id.is_empty() { self.root } else { *self.identified().get(id)? };
        start.pointer(&percent_decode_str(fragment).decode_utf8_lossy())
    }

    /// What `value` stands for: itself, or the end of its chain of references.
    pub(super) fn follow(&self, mut value: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..MAX_CHAIN {
            let Some(reference) = value.text("$ref") else { return Ok(value) };
            value = self.target(reference).ok_or_else(|| format!("it needs {}", missing(reference)))?;
        }
        Err("its `$ref`s go round in a circle".into())
    }

    fn identified(&self) -> &HashMap<String, &'a Value> {
        self.identified.get_or_init(|| {
            let mut found = HashMap::new();
            let mut pending = vec![&self.root["components"]["schemas"]];
            while let Some(value) = pending.pop() {
                found.extend(value.text("$id").map(|id| (id.to_owned(), value)));
                found.extend(value.text("$anchor").map(|anchor| (format!("#{anchor}"), value)));
                pending.extend(value.as_object().into_iter().flat_map(|map| map.values()));
            }
            found
        })
    }
}

/// Names a reference that leads nowhere. A URL's user and query may be credentials, so only its last part is shown.
pub(super) fn missing(reference: &str) -> String {
    if reference.starts_with('#') {
        return format!("`{reference}`, which the document does not define");
    }
    let file = reference.split(['?', '#']).next().and_then(|path| path.rsplit(['/', '@']).next()).unwrap_or_default();
    format!("`{file}`, another file, which is never fetched (bundle the document first)")
}
