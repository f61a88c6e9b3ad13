//! ThunderPhone's three shapes: a function with an `endpoint`, a flat tool, and a saved integration.

use serde_json::Value;
use sidecall_core::dialect::{Dialect, RequestFormat};

use super::search::Found;
use crate::draft::{Draft, Placeholders};
use crate::fields::{Fields, as_text};
use crate::options::Scope;
use crate::text::{Hidden, Text};

const ENDPOINT_KEYS: &[&str] = &["url", "method", "headers", "query", "request_format"];
const TOOL_KEYS: &[&str] = &[
    "function",
    "parameters",
    "strict",
    "endpoint",
    "timeout",
    "signing_secret",
    "spec",
    "endpoint_url",
    "endpoint_method",
    "display_name",
    "validation_status",
    "wizard_input",
];

/// `is_surely_thunderphone` is false for a file of bare functions, which may be meant for any model.
pub(super) fn read<'a>(found: &Found<'a>, is_surely_thunderphone: bool, scope: &Scope) -> Result<Draft<'a>, String> {
    let tool = found.tool;
    let parsed = tool.text("spec").and_then(|spec| sidecall_core::json::parse(spec).ok());
    let spec = parsed.as_ref().or(tool.set("spec")).unwrap_or(tool);
    let mut draft = Draft::new(spec.set("function").unwrap_or(spec), Dialect::Thunderphone, Placeholders::default())?;
    draft.on_call_start = tool["trigger"] == "call_start";
    draft.note_others(tool, &[TOOL_KEYS, ENDPOINT_KEYS, if draft.on_call_start { &["trigger"] } else { &[] }].concat());
    draft.set_timeout(spec, "timeout", 1.0);
    draft.set_timeout(tool, "timeout", 1.0);

    let purpose = "the signing secret that your endpoints verify with";
    let tenants = found.around().find_map(|object| object.set("signing_secret")).map(as_text).unwrap_or_default();
    draft.signing_secret = Some(match tool.set("signing_secret") {
        Some(own) => Hidden::found("signing_secret", purpose, &as_text(own)),
        None => Hidden::found("thunderphone_signing_secret", purpose, &tenants).shared(),
    });

    draft.note_others(&tool["endpoint"], ENDPOINT_KEYS);
    let endpoint =
        tool.set("endpoint").or(spec.set("endpoint").filter(|_| !tool.has_any(&["endpoint_url"]))).unwrap_or(tool);
    match endpoint.text("url").or(tool.text("endpoint_url")) {
        Some(url) => request(&mut draft, url, endpoint)?,
        None if tool.has_any(&["spec", "endpoint"]) => return Err("it has no endpoint URL".into()),
        None => {
            draft.via_webhook = true;
            match found.around().find_map(|object| object.text("webhook_url")) {
                None if scope.base.is_some() => {}
                None if is_surely_thunderphone => {
                    let purpose = "the host and path of the webhook for tools with no endpoint, without https://";
                    draft.url = Text::literal("https://").then(Hidden::missing("webhook_address", purpose).shared());
                }
                None => {
                    return Err(
                        "it names no endpoint; if a ThunderPhone webhook serves it, give that as --base-url".into()
                    );
                }
                url => draft.set_url(url)?,
            }
        }
    }
    if tool.has_any(&["spec"]) {
        draft.note("a ThunderPhone export drops query strings and, by default, the URL's path: check `endpoint.url`");
    }
    Ok(draft)
}

fn request(draft: &mut Draft<'_>, url: &str, endpoint: &Value) -> Result<(), String> {
    draft.set_url(Some(url.trim()))?;
    draft.set_method(endpoint.text("method").or(endpoint.text("endpoint_method")));
    draft.query = draft.pairs(endpoint, "query")?;
    draft.headers = draft.pairs(endpoint, "headers")?;
    // Exports blank every header's value.
    for (name, value) in draft.headers.iter_mut().filter(|(_, value)| value.pieces().is_empty()) {
        *value = Hidden::missing(name, format!("the header {name}, whose value the export leaves out")).into();
    }
    draft.headers.retain(|(name, value)| !name.eq_ignore_ascii_case("content-type") || value.as_literal().is_some());
    if let Some(format) = endpoint.text("request_format") {
        let known = RequestFormat::ALL.iter().find(|known| known.as_str().eq_ignore_ascii_case(format));
        draft.format =
            Some(*known.ok_or_else(|| format!("its `request_format`, {format}, is not one that sidecall knows"))?);
    }
    Ok(())
}
