//! Checks JSON text and takes out its spacing in one pass, at any depth and without building a value.

use std::borrow::Cow;

use super::token;

/// Valid JSON with no space between its tokens. Keys, numbers and escapes are as they were written.
#[derive(Debug)]
pub struct Minified<'a>(Cow<'a, str>);

impl<'a> Minified<'a> {
    /// `None` if `text` is not exactly one JSON value.
    pub fn new(text: &'a str) -> Option<Self> {
        let mut scan = Scan { text, at: 0, kept: String::new(), run_start: 0 };
        scan.document()?;
        let last_run = &text[scan.run_start..];
        Some(Self(if scan.run_start == 0 { last_run.into() } else { (scan.kept + last_run).into() }))
    }

    pub fn cursor(&self) -> super::Cursor<'_> {
        super::Cursor::new(&self.0)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn into_string(self) -> String {
        self.0.into_owned()
    }

    /// `json` must be put together from pieces of minified JSON, or be written by serde_json.
    pub(crate) fn assembled(json: impl Into<Cow<'a, str>>) -> Self {
        Self(json.into())
    }
}

struct Scan<'a> {
    text: &'a str,
    at: usize,
    /// The text before `run_start`, without its spaces.
    kept: String,
    run_start: usize,
}

impl Scan<'_> {
    fn document(&mut self) -> Option<()> {
        let bytes = self.text.as_bytes();
        let mut closers = Vec::new();
        loop {
            match self.peek()? {
                b'"' => self.at = token::string_end(bytes, self.at).ok()?,
                opener @ (b'{' | b'[') => {
                    let closer = if opener == b'{' { b'}' } else { b']' };
                    self.at += 1;
                    if self.peek()? != closer {
                        closers.push(closer);
                        self.member_start(closer)?;
                        continue;
                    }
                    self.at += 1;
                }
                b't' => self.at = token::word_end(bytes, self.at, b"true").ok()?,
                b'f' => self.at = token::word_end(bytes, self.at, b"false").ok()?,
                b'n' => self.at = token::word_end(bytes, self.at, b"null").ok()?,
                _ => self.at = token::number_end(bytes, self.at).ok()?,
            }
            // A value has ended. Close what ends with it, up to the next member.
            loop {
                let Some(&closer) = closers.last() else { return self.peek().is_none().then_some(()) };
                let byte = self.peek()?;
                self.at += 1;
                if byte == b',' {
                    break self.member_start(closer)?;
                }
                closers.pop().filter(|_| byte == closer)?;
            }
        }
    }

    /// In an object, passes the key and its colon.
    #[inline(always)]
    fn member_start(&mut self, closer: u8) -> Option<()> {
        if closer == b'}' {
            self.peek().filter(|byte| *byte == b'"')?;
            self.at = token::string_end(self.text.as_bytes(), self.at).ok()?;
            self.peek().filter(|byte| *byte == b':')?;
            self.at += 1;
        }
        Some(())
    }

    /// The next byte that is not spacing.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        match *self.text.as_bytes().get(self.at)? {
            ..=b' ' => self.drop_spaces(),
            byte => Some(byte),
        }
    }

    fn drop_spaces(&mut self) -> Option<u8> {
        if self.run_start == 0 {
            self.kept.reserve(self.text.len());
        }
        self.kept.push_str(&self.text[self.run_start..self.at]);
        self.at = token::skip_spaces(self.text.as_bytes(), self.at);
        self.run_start = self.at;
        self.text.as_bytes().get(self.at).copied()
    }
}
