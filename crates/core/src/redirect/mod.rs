//! What to do about a redirect, without losing an action, repeating it, or handing it to another origin.

#[cfg(test)]
mod tests;

use http::Method;
use http::header::{CONTENT_TYPE, LOCATION};
use url::Url;

use crate::attempt::Answer;

pub const MAX_REDIRECTS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Redirect {
    /// Whether it points at the request's result (302, 303) rather than asking for the request again. For any method
    /// but GET this means that the action has run, and that what follows is a GET.
    pub to_result: bool,
    /// Where to go next, or why not.
    pub target: Result<Url, Unfollowed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unfollowed {
    #[error("there were more than {MAX_REDIRECTS} redirects")]
    TooMany,
    #[error("it leads from HTTPS to HTTP")]
    Downgrade,
    #[error("its target is not an HTTP URL")]
    NotHttp,
    #[error("it would carry the request to another origin")]
    OtherOrigin,
    #[error("it would turn the request into a GET")]
    LosesBody,
}

/// Reads the answer to `method` at `from`, after `followed` earlier redirects. `None` if it is no redirect.
pub fn read(method: &Method, from: &Url, answer: &Answer, followed: usize) -> Option<Redirect> {
    let status = answer.status.as_u16();
    if !matches!(status, 301 | 302 | 303 | 307 | 308) {
        return None;
    }
    let location = answer.headers.get(LOCATION)?;
    let to = from.join(&String::from_utf8_lossy(location.as_bytes())).ok();
    // The same path elsewhere is a site that has moved, not a result.
    let to_result = matches!(status, 302 | 303) && !to.as_ref().is_some_and(|to| same_resource(from, to));
    let resends_action = method != Method::GET && !to_result;
    let target = match to.filter(|to| matches!(to.scheme(), "http" | "https")) {
        None => Err(Unfollowed::NotHttp),
        Some(to) if from.scheme() == "https" && to.scheme() == "http" => Err(Unfollowed::Downgrade),
        Some(_) if resends_action && !matches!(status, 307 | 308) => Err(Unfollowed::LosesBody),
        Some(to) if resends_action && to.origin() != from.origin() => Err(Unfollowed::OtherOrigin),
        Some(_) if followed >= MAX_REDIRECTS => Err(Unfollowed::TooMany),
        Some(to) => Ok(to),
    };
    Some(Redirect { to_result, target })
}

fn same_resource(from: &Url, to: &Url) -> bool {
    from.path().trim_end_matches('/') == to.path().trim_end_matches('/')
        && from.query().unwrap_or_default() == to.query().unwrap_or_default()
}

/// Whether what a redirect led to is a web page, such as a sign-in form, and so no proof that the action ran.
pub fn is_web_page(answer: &Answer) -> bool {
    let starts =
        |text: &[u8], with: &[u8]| text.get(..with.len()).is_some_and(|start| start.eq_ignore_ascii_case(with));
    let body = answer.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&answer.body).trim_ascii_start();
    let labelled = answer
        .headers
        .get(CONTENT_TYPE)
        .is_some_and(|kind| starts(kind.as_bytes(), b"text/html") || starts(kind.as_bytes(), b"application/xhtml"));
    // Many scripts label their JSON as HTML.
    let is_json = || serde_json::from_slice::<serde::de::IgnoredAny>(body).is_ok();
    starts(body, b"<!doctype html") || starts(body, b"<html") || labelled && !is_json()
}
