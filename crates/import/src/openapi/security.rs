//! Security schemes as headers, query keys and `auth`, with a `${NAME}` for each credential.

use serde_json::Value;

use super::Operation;
use super::references::Document;
use crate::draft::{Auth, Draft};
use crate::fields::Fields;
use crate::options::Base;
use crate::text::{Hidden, Text};

/// From the easiest to keep working to the hardest.
enum Scheme<'a> {
    ApiKey {
        place: &'a str,
        name: &'a str,
    },
    Basic,
    Http(&'a str),
    ClientCredentials {
        token_url: &'a str,
    },
    MutualTls,
    /// A token that a person's sign-in gives.
    UserToken,
    Unsupported,
}

impl<'a> Scheme<'a> {
    fn of(definition: &'a Value) -> Self {
        let is = |key, wanted: &str| definition.text(key).is_some_and(|text| text.eq_ignore_ascii_case(wanted));
        let swagger_flow = definition.text("tokenUrl").filter(|_| is("flow", "application"));
        match (definition.text("in"), definition.text("name")) {
            (Some(place @ ("header" | "query" | "cookie")), Some(name)) if is("type", "apiKey") => {
                Self::ApiKey { place, name }
            }
            _ if is("type", "basic") || is("scheme", "basic") => Self::Basic,
            _ if is("scheme", "bearer") => Self::Http("Bearer"),
            _ if is("type", "http") && !is("scheme", "digest") => {
                definition.text("scheme").map_or(Self::Unsupported, Self::Http)
            }
            _ if is("type", "mutualTLS") => Self::MutualTls,
            _ if is("type", "oauth2") || is("type", "openIdConnect") => {
                let token_url = definition["flows"]["clientCredentials"].text("tokenUrl").or(swagger_flow);
                token_url.map_or(Self::UserToken, |token_url| Self::ClientCredentials { token_url })
            }
            _ => Self::Unsupported,
        }
    }

    fn trouble(&self) -> u8 {
        match self {
            Self::Unsupported => 2,
            Self::UserToken => 1,
            _ => 0,
        }
    }
}

pub(super) fn read<'a>(
    draft: &mut Draft<'_>,
    document: &Document<'a>,
    operation: &Operation<'a>,
    server: &Text,
    base: Option<&Base>,
) {
    let root = document.root;
    let definitions = root["components"].set("securitySchemes").unwrap_or(&root["securityDefinitions"]);
    let scheme = |name: &str| document.follow(&definitions[name]).map_or(Scheme::Unsupported, Scheme::of);
    let owner = if operation.definition.has_any(&["security"]) { operation.definition } else { root };
    // Each entry is one way to sign in, and needs all of its schemes.
    let ways = owner.list("security").iter().filter_map(Value::as_object).filter(|way| !way.is_empty());
    let Some(way) = ways.min_by_key(|way| way.keys().map(|name| scheme(name).trouble()).max()) else {
        if !owner.has_any(&["security"]) && definitions.as_object().is_some_and(|defined| !defined.is_empty()) {
            draft.note("the document defines security schemes but asks for none here, so none is sent");
        }
        return;
    };
    for (id, scopes) in way {
        let secret = |hint: &str, what: &str| {
            Hidden::stored(hint, format!("{what} (the security scheme {id})"), &format!("{id} {hint}"))
        };
        let authorization = |scheme: &str| {
            (
                "Authorization".to_owned(),
                Text::literal(&format!("{scheme} ")).then(secret("token", &format!("the {scheme} token"))),
            )
        };
        match scheme(id) {
            Scheme::ApiKey { place, name } => {
                let key = Text::from(secret(name, &format!("the API key, the whole value of the {place} {name}")));
                match place {
                    "query" => draft.query.push((name.to_owned(), key)),
                    "cookie" => add_cookie(draft, name, key),
                    _ => draft.headers.push((name.to_owned(), key)),
                }
            }
            Scheme::Basic => {
                let (username, password) = (secret("username", "the user name"), secret("password", "the password"));
                draft.auth = Some(Auth::Basic { username, password: Some(password) });
            }
            Scheme::Http(scheme) => draft.headers.push(authorization(scheme)),
            Scheme::UserToken => {
                draft.headers.push(authorization("Bearer"));
                draft.note(format!(
                    "`{id}` needs a person to sign in, so sidecall sends the token that you set and cannot renew it"
                ));
            }
            Scheme::ClientCredentials { token_url } => {
                let scopes: Vec<&str> = scopes.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
                draft.auth =
                    Some(Auth::OAuth2 { token_url: absolute(token_url, server, base), scope: scopes.join(" ") });
            }
            Scheme::MutualTls => {
                draft.client_certificate = Some(secret("client_pem", "the client's certificate chain and key, as PEM"));
            }
            Scheme::Unsupported => draft.note(format!(
                "the security scheme `{id}` is not defined or not supported, and nothing is sent for it"
            )),
        }
    }
}

pub(super) fn add_cookie(draft: &mut Draft<'_>, name: &str, value: Text) {
    let cookie = Text::literal(&format!("{name}=")).then(value);
    match draft.headers.iter_mut().find(|(header, _)| header == "Cookie") {
        Some((_, cookies)) => cookies.extend(Text::literal("; ").then(cookie)),
        None => draft.headers.push(("Cookie".into(), cookie)),
    }
}

/// A token URL may be relative to the server.
fn absolute(token_url: &str, server: &Text, base: Option<&Base>) -> Text {
    let start = base.map_or(server.as_literal().unwrap_or_default(), |base| &base.origin);
    let joined =
        url::Url::parse(start).and_then(|start| start.join(token_url)).ok().filter(|_| !token_url.contains("://"));
    Text::literal(joined.as_ref().map_or(token_url, url::Url::as_str))
}
