//! Splits a configured URL into its fixed origin and the template of the rest.
//!
//! Only the origin goes through a URL parser, which would rewrite the path and query that the author wrote.

use url::Url;

use super::compiler::Compiler;
use super::{Origin, Place, SpecMistake};
use crate::percent;
use crate::secret::Text;
use crate::template::Template;

const MAX_URL_BYTES: usize = 16 * 1024;

/// The origin, unless it is a mistake, and the path and query with their illegal characters encoded.
pub(super) fn split(url: &Text, compiler: &mut Compiler) -> (Option<Origin>, Template) {
    let text = url.as_str();
    if text.len() > MAX_URL_BYTES {
        compiler.mistake(Place::Url, "the URL is longer than 16 KiB", "shorten it");
        return (None, Template::default());
    }
    if text.contains(char::is_control) || text.trim() != text {
        let problem = "the URL holds a line break or other control character, or starts or ends with a space";
        compiler.mistake(Place::Url, problem, "remove it");
        return (None, Template::default());
    }
    let end = origin_end(text);
    let origin = if url.stretches(0..end).any(|(stretch, secret)| !secret && stretch.contains("{{")) {
        let fix = "write the host out, or take it from a `${NAME}`; placeholders work in the path and query";
        Err(SpecMistake::new(Place::Url, "a placeholder cannot be in the URL's scheme, host or port", fix))
    } else {
        parse_origin(&text[..end])
    };
    let origin = origin.map_err(|mistake| compiler.mistakes.push(mistake)).ok();
    let rest = compiler.admit(Place::Url, Template::parse_from(url, end));
    if rest.literal_text().contains('#') {
        let fix = "remove the `#` and what follows it, or write `%23` to send it";
        compiler.mistake(Place::Url, "the URL has a fragment, which HTTP never sends", fix);
    }
    (origin, rest.encoded(percent::configured))
}

/// The origin that a `--base-url` names.
pub(super) fn base(url: &str) -> Result<Origin, String> {
    let (origin, rest) = url.split_at(origin_end(url));
    let origin = parse_origin(origin).map_err(|mistake| mistake.problem)?;
    match rest {
        "" | "/" => Ok(origin),
        _ => Err(format!("a base URL replaces only the scheme, host and port, so it has no path: write {origin}")),
    }
}

fn origin_end(url: &str) -> usize {
    let delimiter_from = |start: usize| url[start..].find(['/', '?', '#']).map_or(url.len(), |at| start + at);
    let first = delimiter_from(0);
    if url[..first].ends_with(':') && url[first..].starts_with("//") { delimiter_from(first + 2) } else { first }
}

fn parse_origin(text: &str) -> Result<Origin, SpecMistake> {
    let mistake = |problem: &str, fix: &str| SpecMistake::new(Place::Url, problem, fix);
    let example = "write it like https://api.example.com/path";
    let not_http = || mistake("the URL must start with http:// or https://", example);
    if !text.contains("://") {
        return Err(not_http());
    }
    if text.contains('@') {
        return Err(mistake(
            "the URL holds a user name or password",
            "move them to `auth: {basic: {username, password}}`",
        ));
    }
    if text.contains('\\') {
        return Err(mistake("the URL's host holds a backslash", example));
    }
    let url = Url::parse(text).map_err(|error| mistake(&format!("the URL is not valid: {error}"), example))?;
    Origin::of(&url).ok_or_else(not_http)
}
