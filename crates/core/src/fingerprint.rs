//! A short stand-in for a longer value, for asking "is this the same again?".

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use crate::json;

/// The first 128 bits of a SHA-256.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Fingerprint(pub u128);

impl Fingerprint {
    pub fn of<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update((part.as_ref().len() as u64).to_be_bytes());
            hash.update(part);
        }
        Self(u128::from_be_bytes(*hash.finalize().first_chunk().expect("a SHA-256 has 32 bytes")))
    }

    /// The same for equal arguments, whatever the order of their keys and the spelling of their numbers.
    pub fn of_arguments(tool: &str, arguments: &Map<String, Value>) -> Self {
        let mut text = Vec::with_capacity(256);
        json::write_comparable_map(&mut text, arguments);
        Self::of([tool.as_bytes(), &text])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_compared_by_value() {
        let of = |text| Fingerprint::of_arguments("pay", &crate::arguments::parse(Some(text)).unwrap());
        assert_eq!(of(r#"{"a": 10, "b": [{"c": 0}]}"#), of(r#"{"b": [{"c": -0.0}], "a": 1e1}"#));
        assert_eq!(of(r#"{"a": 10.50}"#), of(r#"{"a": 10.5}"#));
        assert_ne!(of(r#"{"a": 10}"#), of(r#"{"a": 10.5}"#));
        assert_ne!(of(r#"{"a": 10}"#), of(r#"{"a": "10"}"#));
    }
}
