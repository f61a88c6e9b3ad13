//! Walks minified JSON as text, so that reading one field of a long answer builds nothing and stops at that field.

use std::borrow::Cow;

use bytes::Bytes;

use super::token;

/// A position in text that `Minified` has checked.
#[derive(Clone, Copy, Debug)]
pub struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Object,
    Array,
    String,
    Number,
    Boolean,
    Null,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    /// The kind of the value that starts here.
    pub fn kind(&self) -> Kind {
        match self.text.as_bytes()[self.at] {
            b'{' => Kind::Object,
            b'[' => Kind::Array,
            b'"' => Kind::String,
            b't' | b'f' => Kind::Boolean,
            b'n' => Kind::Null,
            _ => Kind::Number,
        }
    }

    /// Passes the value that starts here, and gives its text.
    pub fn skip(&mut self) -> &'a str {
        let (bytes, start) = (self.text.as_bytes(), self.at);
        match self.kind() {
            Kind::Object | Kind::Array => self.skip_nested(),
            Kind::String => self.skip_string(),
            _ => self.at += bytes[start..].iter().take_while(|byte| !matches!(byte, b',' | b']' | b'}')).count(),
        }
        &self.text[start..self.at]
    }

    /// The text of the value that starts here.
    pub fn json(mut self) -> &'a str {
        self.skip()
    }

    /// What the string that starts here says.
    pub fn string(self) -> Cow<'a, str> {
        unquote(self.json())
    }

    /// Steps into the array or object that starts here.
    pub fn enter(&mut self) {
        self.at += 1;
    }

    /// Moves to the next member of what was entered last. After the last member, steps out and gives false.
    pub fn next_member(&mut self) -> bool {
        let byte = self.text.as_bytes()[self.at];
        self.at += usize::from(matches!(byte, b',' | b']' | b'}'));
        !matches!(byte, b']' | b'}')
    }

    /// Passes the key that starts here, and gives it as written, in its quotes.
    pub fn key(&mut self) -> &'a str {
        let key = self.skip();
        self.at += 1;
        key
    }

    fn skip_string(&mut self) {
        self.at = token::string_end(self.text.as_bytes(), self.at).expect("the text has been checked");
    }

    fn skip_nested(&mut self) {
        let mut depth = 0_usize;
        loop {
            match self.text.as_bytes()[self.at] {
                b'"' => {
                    self.skip_string();
                    continue;
                }
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            self.at += 1;
            if depth == 0 {
                return;
            }
        }
    }
}

/// What a string or key from a `Cursor` says. Half of a surrogate pair becomes replacement characters.
pub fn unquote(quoted: &str) -> Cow<'_, str> {
    if !quoted.contains('\\') {
        return quoted[1..quoted.len() - 1].into();
    }
    let bytes: Bytes = serde_json::from_str(quoted).expect("the text has been checked");
    String::from_utf8_lossy(&bytes).into_owned().into()
}
