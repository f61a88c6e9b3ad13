//! Finding known secrets in text that somebody else wrote.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use indexmap::IndexMap;
use memchr::memmem;
use serde_json::Value;

use super::MASK;
use crate::percent;

/// A shorter secret is not looked for: it would also be found in innocent text.
pub const MIN_ECHO_CHARS: usize = 12;

/// Replaces secrets with [`MASK`], also where they are escaped for JSON or for a URL.
#[derive(Clone, Default)]
pub struct Masker {
    secrets: Arc<[Spellings]>,
}

/// A finder for each way to write one secret.
type Spellings = Arc<[memmem::Finder<'static>]>;

/// Makes maskers that share their finders for the secrets that they have in common.
#[derive(Default)]
pub(crate) struct Maskers {
    spellings: IndexMap<String, Spellings, foldhash::fast::RandomState>,
    /// By the places of their secrets in `spellings`.
    made: foldhash::HashMap<BTreeSet<usize>, Masker>,
}

impl Maskers {
    pub(crate) fn of(&mut self, secrets: impl IntoIterator<Item: AsRef<str>>) -> Masker {
        let mut places = BTreeSet::new();
        for secret in secrets {
            let secret = secret.as_ref();
            // An endpoint may echo only the credential of `Bearer <credential>`.
            let credential = secret.split_once(' ').map(|(_, rest)| rest).filter(|rest| !rest.contains(' '));
            for form in [secret].into_iter().chain(credential).filter(|form| form.chars().count() >= MIN_ECHO_CHARS) {
                let known = self.spellings.get_index_of(form);
                places.insert(known.unwrap_or_else(|| self.spellings.insert_full(form.to_owned(), finders(form)).0));
            }
        }
        if places.is_empty() {
            return Masker::default();
        }
        let make = |places: &BTreeSet<usize>| Masker {
            secrets: places.iter().map(|&place| self.spellings[place].clone()).collect(),
        };
        self.made.entry(places).or_insert_with_key(make).clone()
    }
}

impl Masker {
    pub fn new(secrets: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Maskers::default().of(secrets)
    }

    /// This masker with one more secret.
    pub fn and(&self, secret: &str) -> Self {
        Self { secrets: Self::new([secret]).secrets.iter().chain(&*self.secrets).cloned().collect() }
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.replace(text.as_bytes()) {
            Some(masked) => String::from_utf8(masked).expect("whole characters were replaced").into(),
            None => text.into(),
        }
    }

    pub fn mask_in_place(&self, text: &mut String) {
        if let Cow::Owned(masked) = self.mask(text) {
            *text = masked;
        }
    }

    pub fn mask_bytes(&self, bytes: Bytes) -> Bytes {
        self.replace(&bytes).map_or(bytes, Bytes::from)
    }

    /// `None` if there is nothing to mask. Secrets that overlap become one mask, so that no part of either is left.
    fn replace(&self, text: &[u8]) -> Option<Vec<u8>> {
        let mut found = Vec::new();
        for spelling in
            self.secrets.iter().flat_map(|secret| &**secret).filter(|spelling| spelling.find(text).is_some())
        {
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

fn finders(secret: &str) -> Spellings {
    BTreeSet::from(spellings_of(secret)).iter().map(|spelling| memmem::Finder::new(spelling).into_owned()).collect()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn maskers_share_the_finders_of_a_common_secret_and_know_only_their_own() {
        let mut maskers = Maskers::default();
        let [first, second, again] = ["the-first-tools", "the-second-tools", "the-first-tools"]
            .map(|own| maskers.of(["the-tenants-secret", own]));
        assert!(Arc::ptr_eq(&first.secrets[0], &second.secrets[0]));
        assert!(Arc::ptr_eq(&first.secrets, &again.secrets));
        assert_eq!(
            second.mask("the-tenants-secret the-first-tools the-second-tools"),
            "******** the-first-tools ********"
        );
    }
}
