//! Finding known secrets in text that somebody else wrote.

use std::borrow::Cow;
use std::fmt;

use bytes::Bytes;
use memchr::memmem;
use serde_json::Value;

use super::MASK;
use crate::percent;

/// A shorter secret is not looked for: it would also be found in innocent text.
pub const MIN_ECHO_CHARS: usize = 12;

/// Replaces secrets with [`MASK`], also where they are escaped for JSON or for a URL.
#[derive(Clone, Default)]
pub struct Masker {
    spellings: Vec<memmem::Finder<'static>>,
}

impl Masker {
    pub fn new(secrets: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let mut spellings = Vec::new();
        for secret in secrets {
            let secret = secret.as_ref();
            // An endpoint may echo only the credential of `Bearer <credential>`.
            let credential = secret.split_once(' ').map(|(_, rest)| rest).filter(|rest| !rest.contains(' '));
            for form in [secret].into_iter().chain(credential).filter(|form| form.chars().count() >= MIN_ECHO_CHARS) {
                spellings.extend(spellings_of(form));
            }
        }
        spellings.sort_unstable();
        spellings.dedup();
        Self { spellings: spellings.iter().map(|spelling| memmem::Finder::new(spelling).into_owned()).collect() }
    }

    /// This masker with one more secret.
    pub fn and(&self, secret: &str) -> Self {
        Self { spellings: [Self::new([secret]).spellings, self.spellings.clone()].concat() }
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.replace(text.as_bytes()) {
            Some(masked) => String::from_utf8(masked).expect("whole characters were replaced").into(),
            None => text.into(),
        }
    }

    pub fn mask_bytes(&self, bytes: Bytes) -> Bytes {
        self.replace(&bytes).map_or(bytes, Bytes::from)
    }

    /// `None` if there is nothing to mask. Secrets that overlap become one mask, so that no part of either is left.
    fn replace(&self, text: &[u8]) -> Option<Vec<u8>> {
        let mut found = Vec::new();
        for spelling in self.spellings.iter().filter(|spelling| spelling.find(text).is_some()) {
            found.extend(spelling.find_iter(text).map(|start| (start, start + spelling.needle().len())));
        }
        if found.is_empty() {
            return None;
        }
        found.sort_unstable();
        let mut masked = Vec::with_capacity(text.len());
        let mut done = 0;
        for (start, end) in found {
            if start >= done {
                masked.extend_from_slice(&text[done..start]);
                masked.extend_from_slice(MASK.as_bytes());
            }
            done = done.max(end);
        }
        masked.extend_from_slice(&text[done..]);
        Some(masked)
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Masker").finish_non_exhaustive()
    }
}

/// The ways in which common libraries write a string into JSON and into a URL.
fn spellings_of(secret: &str) -> [String; 9] {
    let quoted = Value::from(secret).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let escaping = |text: &str, escaped: &dyn Fn(char) -> bool, spell: fn(u16) -> String| -> String {
        let spelled = |letter: char| match escaped(letter) {
            true => letter.encode_utf16(&mut [0; 2]).iter().map(|unit| spell(*unit)).collect(),
            false => letter.to_string(),
        };
        text.chars().map(spelled).collect()
    };
    let (lower, upper) = (|unit| format!("\\u{unit:04x}"), |unit| format!("\\u{unit:04X}"));
    let encoded = percent::value(secret).to_string();
    [
        secret.to_owned(),
        json.to_owned(),
        // PHP, Python, Go and .NET.
        json.replace('/', "\\/"),
        escaping(json, &|letter| !letter.is_ascii(), lower),
        escaping(json, &|letter| "&<>".contains(letter), lower),
        escaping(&json.replace("\\\"", "\""), &|letter| !letter.is_ascii() || "\"&'+<>`".contains(letter), upper),
        encoded.replace("%20", "+"),
        encoded,
        percent::configured(secret),
    ]
}
