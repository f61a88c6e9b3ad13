//! A source's URL as sidecall needs it: a fixed origin, and no credential in any part.

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::Auth;
use crate::credential;
use crate::options::Base;
use crate::text::{Hidden, IfUnset, Piece, Place, Text};

pub(super) struct Address {
    pub(super) url: Text,
    /// From `user:password@`.
    pub(super) auth: Option<Auth>,
    /// A word for whoever runs the host; empty if the host does not tell.
    pub(super) service: String,
}

/// Words by which templates mark a host that is still to be filled in.
const TEMPLATE_HOSTS: &[&str] = &["your", "replace", "changeme", "placeholder", "_"];

pub(super) fn resolve(url: Text, base: Option<&Base>, notes: &mut Vec<String>) -> Result<Address, String> {
    let (url, _fragment) = with_default_host(url, notes).split_once('#');
    let (scheme, rest) = split_scheme(url)?;
    let (rest, query) = rest.split_once('?');
    let (authority, path) = rest.split_once('/');
    let mut parts = authority.split('@');
    let host = parts.pop().unwrap_or_default();
    let auth = (!parts.is_empty()).then(|| basic_auth(Text::join(parts, '@'))).transpose()?;

    let fixed = host.as_literal().filter(|host| !host.contains(['{', '$']) && (scheme.is_some() || host.contains('.')));
    let origin = fixed.map(|host| format!("{}://{host}", scheme.unwrap_or("https")));
    let parsed = origin.as_deref().and_then(|origin| Url::parse(origin).ok());
    // What looks like a bad port may be the start of a password that holds a `/`, `?` or `#`.
    if parsed.is_none() && host.as_literal().is_some_and(|host| host.contains(':') && !host.contains(['{', '<'])) {
        return Err("its URL has no valid host and port".into());
    }
    let domain = parsed.as_ref().and_then(Url::host).and_then(|host| match host {
        Host::Domain(domain) => Some(domain),
        _ => None,
    });

    let mut url = match (base, origin.filter(|_| parsed.is_some())) {
        (Some(base), _) => Text::literal(&format!("{}{}", base.origin, base.path)),
        (None, Some(origin)) => {
            if domain.is_some_and(|domain| TEMPLATE_HOSTS.iter().any(|word| domain.contains(word))) {
                notes.push(format!("{origin} looks like a placeholder; --base-url replaces it"));
            } else if scheme.is_none() {
                notes.push("the URL names no scheme; https is assumed".into());
            }
            Text::literal(&origin)
        }
        (None, None) => Text::literal(&format!("{}://", scheme.unwrap_or("https"))).then(unknown_host(&host, notes)?),
    };
    if let Some(path) = path {
        url = url.then(Text::literal("/")).then(protect_path(path, domain.unwrap_or_default(), notes));
    }
    if let Some(query) = query {
        url = url.then(Text::literal("?")).then(Text::join(query.split('&').into_iter().map(protect_pair), '&'));
    }
    if url.pieces().iter().any(|piece| matches!(piece, Piece::Literal(text) if text.contains('{'))) {
        notes.push("its URL has braces that name no parameter; they are sent as text".into());
    }
    // In a URL, an escaped brace means the same and cannot be taken for a placeholder.
    let url = url.map_literals(|text| text.replace('{', "%7B").replace('}', "%7D").replace(' ', "%20"));
    Ok(Address { url, auth, service: domain.map(service).unwrap_or_default() })
}

/// Puts in the defaults of variables that stand before the path.
fn with_default_host(url: Text, notes: &mut Vec<String>) -> Text {
    let mut is_in_path = false;
    let fill = |piece| {
        let piece = match piece {
            Piece::Variable { name, if_unset: IfUnset::Use(default) } if !is_in_path && !default.is_empty() => {
                notes.push(format!("a call cannot choose the host, so the variable `{name}` is fixed at its default"));
                Piece::Literal(default)
            }
            other => other,
        };
        is_in_path |= matches!(&piece, Piece::Literal(text) if text.replacen("://", "", 1).contains(['/', '?']));
        piece
    };
    url.into_iter().map(fill).collect()
}

fn split_scheme(url: Text) -> Result<(Option<&'static str>, Text), String> {
    let start = match url.pieces().first() {
        Some(Piece::Literal(start)) => start.split_once("://").filter(|(scheme, _)| !scheme.contains(['/', '?'])),
        _ => None,
    };
    let Some((written, rest)) = start else { return Ok((None, url)) };
    let scheme = ["https", "http"].into_iter().find(|scheme| scheme.eq_ignore_ascii_case(written));
    let rest = Text::literal(rest).then(url.pieces()[1..].iter().cloned().collect::<Text>());
    Ok((Some(scheme.ok_or("its URL is not http or https")?), rest))
}

fn basic_auth(userinfo: Text) -> Result<Auth, String> {
    let userinfo = userinfo.as_literal().ok_or("its URL takes a user or password from a variable")?;
    let hide = |hint, value| {
        Hidden::found(hint, format!("the {hint} that stood in the URL"), &percent_decode_str(value).decode_utf8_lossy())
    };
    let (username, password) = userinfo.split_once(':').unwrap_or((userinfo, ""));
    Ok(Auth::Basic {
        username: hide("username", username),
        password: (!password.is_empty()).then(|| hide("password", password)),
    })
}

/// A host that the source leaves open becomes one more name for the user to set.
fn unknown_host(host: &Text, notes: &mut Vec<String>) -> Result<Hidden, String> {
    let mut written = String::new();
    for piece in host.pieces() {
        match piece {
            Piece::Literal(text) => written.push_str(text),
            Piece::Variable { name, .. } => written.push_str(&format!("{{{{{name}}}}}")),
            Piece::Argument(_) => return Err("the model would choose its host, which sidecall never allows".into()),
            Piece::Hidden(hidden) => return Ok(hidden.clone()),
        }
    }
    if host.as_literal().is_none() {
        notes.push(format!("a call cannot choose the host, so {written} is set once for all calls"));
    }
    let which =
        if written.is_empty() { "the API's host".to_owned() } else { format!("the host that {written} stands for") };
    let purpose = format!("{which}, such as api.example.com; or import with --base-url");
    Ok(Hidden::stored("api_host", purpose, &written).shared())
}

fn protect_path(path: Text, domain: &str, notes: &mut Vec<String>) -> Text {
    let mut segments = path.split('/');
    let public = credential::public_segments(domain).filter(|public| *public < segments.len());
    if let Some(public) = public {
        let secret = Text::join(segments[public..].to_vec(), '/');
        if let Some(secret) = secret.as_literal().filter(|secret| secret.contains(|c: char| c.is_ascii_digit())) {
            segments.truncate(public);
            segments.push(Hidden::found("webhook_path", "the rest of the webhook's path", secret).into());
        }
    }
    let protect = |segment: Text| match segment.as_literal() {
        Some(text) if credential::is_secret_value(text) || (domain == "api.telegram.org" && text.contains(':')) => {
            Hidden::found("path_key", "the key that stood in the URL's path", text).into()
        }
        Some(text) if credential::looks_random(text) => {
            notes.push("the URL's path has a part that looks generated; if it is a password, put ${NAME} there".into());
            segment
        }
        Some(_) => segment,
        None => segment.protect(Place::Path, ""),
    };
    Text::join(segments.into_iter().map(protect), '/')
}

fn protect_pair(pair: Text) -> Text {
    match pair.split_once('=') {
        (key, Some(value)) => {
            let name = percent_decode_str(key.as_literal().unwrap_or_default()).decode_utf8_lossy().into_owned();
            Text::join([key, value.protect(Place::Query, &name)], '=')
        }
        (bare, None) => bare.protect(Place::Query, "with no name"),
    }
}

/// `example` for `api.example.com` and for `example.co.uk`.
fn service(domain: &str) -> String {
    let mut labels = domain.rsplit('.').skip(1);
    labels.find(|label| !matches!(*label, "co" | "com" | "org" | "net" | "gov" | "ac")).unwrap_or_default().to_owned()
}
