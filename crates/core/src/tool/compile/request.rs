//! Hands a tool's request to [`Blueprint::compile`], and puts the mistakes that it finds in their places in the file.

use std::collections::HashSet;
use std::sync::Arc;

use http::Method;
use url::Url;

use super::reader::{Reader, Secrets};
use super::{Gathered, Shared, parameters};
use crate::arguments::Schema;
use crate::dialect::{Dialect, RequestFormat};
use crate::request::{Auth, Blueprint, ConstValue, Constant, Identity, OAuth2, Origin, Place, Spec};
use crate::retry::Effect;
use crate::secret::Text;
use crate::tool::definition::{Definition, Entry};
use crate::tool::mistake::quoted;
use crate::tool::node::Node;

/// Takes the place of a URL that is already known to be wrong, so that the rest of the request is still checked.
const STAND_IN_URL: &str = "https://stand-in.invalid";

/// What has been settled about a tool before its request is compiled.
pub(super) struct Settings<'a> {
    pub(super) name: &'a str,
    pub(super) method: Method,
    pub(super) dialect: Dialect,
    pub(super) effect: Effect,
    pub(super) secrets: &'a Secrets,
    /// `None` if the schema is wrong.
    pub(super) schema: Option<&'a Schema>,
}

/// `None` only after a mistake.
pub(super) fn compile(
    definition: &Definition,
    Settings { name, method, dialect, effect, secrets, schema }: Settings,
    shared: &Shared,
    gathered: &mut Gathered,
    reader: &mut Reader,
) -> Option<Arc<Blueprint>> {
    let Definition { tool, endpoint, headers, query, query_arguments, .. } = definition;
    let setting = |key| endpoint.as_ref()?.get(key);
    let (url, format) = match endpoint {
        Some(endpoint) => {
            let format = reader.choice(endpoint, "request_format").or(definition.implied_format);
            (setting("url"), format.unwrap_or(dialect.default_format()))
        }
        None => (shared.webhook_url.clone(), RequestFormat::Webhook),
    };
    if endpoint.is_none() && url.is_none() {
        let mistake =
            tool.mistake(format!("the tool {} has no `endpoint`, and the file has no `webhook_url`", quoted(name)));
        reader.report(
            mistake.fix("give the tool an `endpoint` with a `url`, or set `webhook_url` at the top of the file"),
        );
    }
    check_distinct_headers(headers, reader);

    let pairs = |entries: &[Entry]| -> Vec<_> {
        entries.iter().map(|entry| (entry.name.to_owned(), reader.scalar(&entry.value))).collect()
    };
    let filled_by_model = |entry: &Entry| (entry.name.to_owned(), Text::plain(&format!("{{{{args.{}}}}}", entry.name)));
    let constants = schema.map_or(&[][..], Schema::constants);
    let spec = Spec {
        name: name.to_owned(),
        url: url.as_ref().and_then(|url| reader.text(url)).unwrap_or_else(|| Text::plain(STAND_IN_URL)),
        headers: pairs(headers),
        query: pairs(query).into_iter().chain(query_arguments.iter().map(filled_by_model)).collect(),
        signing_secrets: secrets.values.clone(),
        auth: setting("auth").and_then(|node| auth(&node, reader)),
        client_certificate: setting("client_certificate").and_then(|node| identity(node, gathered, reader)),
        constants: constants.iter().map(|constant| expanded(constant, reader)).collect(),
        method,
        format,
        dialect,
        effect,
    };
    let declares = |name: &str| schema.is_none_or(|schema| schema.declares(name));
    let mistakes = match Blueprint::compile_among(&mut gathered.common, spec, &declares) {
        Ok(blueprint) => return Some(blueprint),
        Err(mistakes) => mistakes,
    };
    for mistake in mistakes {
        let pointer = match mistake.place {
            Place::Url => url.as_ref().map(|url| url.pointer.clone()),
            Place::Header(index) => Some(headers[index].value.pointer.clone()),
            Place::Query(index) => {
                let entry = query.get(index).unwrap_or_else(|| &query_arguments[index - query.len()]);
                Some(entry.value.pointer.clone())
            }
            Place::Constant(index) => parameters::node(definition).map(|node| node.pointer + &constants[index].pointer),
            Place::SigningSecret(index) => secrets.pointers.get(index).cloned(),
            Place::Auth => setting("auth").map(|auth| auth.pointer),
        };
        reader.report_at(pointer.as_ref().unwrap_or(&tool.pointer), mistake);
    }
    None
}

/// It must be right even while no tool uses it.
pub(super) fn check_webhook_url(node: &Node, reader: &mut Reader) {
    let Some(url) = reader.text(node) else { return };
    for mistake in Blueprint::compile(Spec::new("webhook", url), &|_| true).err().into_iter().flatten() {
        reader.report_at(&node.pointer, mistake);
    }
}

fn check_distinct_headers(headers: &[Entry], reader: &mut Reader) {
    let mut names = HashSet::new();
    for Entry { name, value } in headers.iter().filter(|header| !names.insert(header.name.to_ascii_lowercase())) {
        let mistake =
            value.key_mistake(format!("the header {} is set twice; letter case does not count", quoted(name)));
        reader.report(mistake.fix("remove one of the two, or join their values with a comma"));
    }
}

fn expanded(constant: &crate::arguments::Constant, reader: &Reader) -> Constant {
    let value = ConstValue::new(&constant.value, &mut |raw| reader.expand(raw).unwrap_or_default());
    Constant { path: constant.path.clone(), value, types: constant.types.clone() }
}

fn auth(node: &Node, reader: &mut Reader) -> Option<Auth> {
    match (node.get("basic"), node.get("oauth2")) {
        (Some(basic), None) => Some(Auth::Basic {
            username: reader.string_at(&basic, "username")?,
            password: reader.string_at(&basic, "password")?,
        }),
        (None, Some(oauth2)) => Some(Auth::OAuth2(Arc::new(OAuth2 {
            token_url: token_url(&oauth2.get("token_url")?, reader)?,
            client_id: reader.string_at(&oauth2, "client_id")?,
            client_secret: reader.string_at(&oauth2, "client_secret")?,
            scope: reader.string_at(&oauth2, "scope"),
        }))),
        (None, None) if node.value.as_object().is_none_or(|map| map.values().any(|value| !value.is_null())) => None,
        _ => {
            reader.report(node.mistake("`auth` takes exactly one of `basic` and `oauth2`"));
            None
        }
    }
}

fn token_url(node: &Node, reader: &mut Reader) -> Option<Url> {
    let problem = match Url::parse(&reader.string(node)?) {
        _ if node.value.as_str()?.contains("{{") => {
            "calls share a token, so its URL cannot hold a placeholder".to_owned()
        }
        Err(error) => format!("the token URL is not valid: {error}"),
        Ok(url) if Origin::of(&url).is_none() => "the token URL must start with http:// or https://".to_owned(),
        Ok(url) if url.authority().contains('@') => "the token URL holds a user name or password".to_owned(),
        Ok(url) => return Some(url),
    };
    reader.report(node.mistake(problem).fix("write it like https://login.example.com/oauth/token"));
    None
}

/// Tools with the same certificate share one copy of it.
fn identity(node: Node, gathered: &mut Gathered, reader: &Reader) -> Option<Identity> {
    let identity = Identity::new(&reader.string(&node)?);
    Some(gathered.certificates.entry(identity.digest()).or_insert((node.pointer, identity)).1.clone())
}
