//! Times, numbers, JSON and links as the pages write them. Only the types that are `HtmlSafe` hold markup.

use std::fmt::{self, Display};

use askama::filters::HtmlSafe;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sidecall_core::json::Minified;
use sidecall_core::time::Millis;

pub(super) use crate::wording::{Took, word};

/// Deeper JSON is not indented further, so that a page grows no faster than what it shows.
const MAX_INDENT: usize = 16;

/// A moment, in UTC. The script turns it into the reader's own time.
#[derive(Clone, Copy)]
pub(super) struct When(pub(super) Millis);

impl When {
    pub(super) fn utc(self) -> String {
        self.timestamp().strftime("%b %-d, %H:%M:%S UTC").to_string()
    }

    fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.0.0).unwrap_or_default()
    }
}

impl Display for When {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, r#"<time datetime="{:.3}">{}</time>"#, self.timestamp(), self.utc())
    }
}

impl HtmlSafe for When {}

/// A count with its thousands set apart.
pub(super) fn count(number: u64) -> indicatif::HumanCount {
    indicatif::HumanCount(number)
}

/// JSON on several lines, each key and number as it was written. Any other text is left as it is.
pub(super) fn indented(text: &str) -> String {
    let Some(json) = Minified::new(text) else { return text.to_owned() };
    let (mut out, mut depth, mut in_string, mut escaped) = (String::new(), 0, false, false);
    let new_line = |out: &mut String, depth: usize| {
        out.push('\n');
        out.extend(std::iter::repeat_n("  ", depth.min(MAX_INDENT)));
    };
    let mut characters = json.as_str().chars().peekable();
    while let Some(character) = characters.next() {
        if !in_string && matches!(character, '}' | ']') {
            depth -= 1;
            new_line(&mut out, depth);
        }
        out.push(character);
        match character {
            _ if in_string => (in_string, escaped) = (escaped || character != '"', !escaped && character == '\\'),
            '"' => in_string = true,
            '{' | '[' => match characters.next_if(|next| matches!(next, '}' | ']')) {
                Some(closing) => out.push(closing),
                None => {
                    depth += 1;
                    new_line(&mut out, depth);
                }
            },
            ',' => new_line(&mut out, depth),
            ':' => out.push(' '),
            _ => {}
        }
    }
    out
}

/// The address of a call's page. The id goes in the query, because a browser would resolve `..` in a path.
pub(super) fn call_url(call_id: &str) -> String {
    format!("/console/call?id={}", encoded(call_id))
}

/// Text as a value in a query.
pub(super) fn encoded(text: &str) -> impl Display {
    utf8_percent_encode(text, NON_ALPHANUMERIC)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indenting_changes_only_the_spacing_between_tokens() {
        let json = r#"{"b":1.50,"a":[{},[],"x\\","\",{:"],"n":12345678901234567890123}"#;
        let lines = [
            "{",
            r#"  "b": 1.50,"#,
            r#"  "a": ["#,
            "    {},",
            "    [],",
            r#"    "x\\","#,
            r#"    "\",{:""#,
            "  ],",
            r#"  "n": 12345678901234567890123"#,
            "}",
        ];
        assert_eq!(indented(json), lines.join("\n"));
        assert_eq!(indented("}] not, json"), "}] not, json");
    }
}
