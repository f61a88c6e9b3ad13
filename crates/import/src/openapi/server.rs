//! Where an operation's path starts.

use serde_json::Value;

use super::Operation;
use crate::fields::{Fields, as_text};
use crate::options::Base;
use crate::text::Text;

/// The server's URL with no trailing slash. It is only a path, or empty, if the document names no host.
pub(super) fn url(root: &Value, operation: &Operation<'_>, base: Option<&Base>, notes: &mut Vec<String>) -> Text {
    // A base URL with a path stands for the whole server.
    if base.is_some_and(|base| !base.path.is_empty()) {
        return Text::default();
    }
    let servers =
        [operation.definition, operation.item, root].into_iter().map(|it| it.list("servers")).find(|it| !it.is_empty());
    let url = match servers {
        Some(servers) => {
            if servers.len() > 1 && base.is_none() {
                notes.push("it uses the first of several servers; --base-url chooses another".into());
            }
            with_defaults(&servers[0])
        }
        None => swagger_url(root),
    };
    let url = match url.trim().trim_end_matches('/') {
        url if url.starts_with("//") => format!("https:{url}"),
        url if url.starts_with('.') => url.trim_start_matches('.').to_owned(),
        url if !url.is_empty() && !url.contains(['.', ':', '{']) && !url.starts_with('/') => format!("/{url}"),
        url => url.to_owned(),
    };
    Text::literal(&url)
}

fn with_defaults(server: &Value) -> String {
    let default = |name: &str| Ok(server["variables"][name].set("default").map(|value| Text::literal(&as_text(value))));
    let url = Text::parse(server.text("url").unwrap_or_default(), ("{", "}"), default).unwrap_or_default();
    url.as_literal().unwrap_or_default().to_owned()
}

fn swagger_url(root: &Value) -> String {
    let path = root.text("basePath").unwrap_or_default().trim_start_matches('/');
    let Some(host) = root.text("host") else { return format!("/{path}") };
    let offers = |scheme: &str| root.list("schemes").iter().any(|offered| offered == scheme);
    format!("{}://{host}/{path}", if offers("http") && !offers("https") { "http" } else { "https" })
}
