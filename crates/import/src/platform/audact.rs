//! Audact's `ToolConfig`, alone or in the API's lists.

use serde_json::json;
use sidecall_core::dialect::{Dialect, RequestFormat};

use super::search::{Found, Shape};
use crate::draft::{Draft, Placeholders};
use crate::fields::{Fields, as_text};
use crate::report::{Remarks, Source};
use crate::text::Hidden;

const KEYS: &[&str] = &[
    "url",
    "method",
    "headers",
    "query_params",
    "parameters",
    "args_only",
    "response_vars",
    "execution",
    "signing_secret",
    "tool_id",
    "tenant_id",
    "destination_hint",
    "model_override",
];

pub(super) fn read<'a>(found: &Found<'a>) -> Result<Draft<'a>, String> {
    let tool = found.tool;
    if tool.has_any(&["deleted_at"]) {
        return Err("it was deleted".into());
    }
    let mut draft = Draft::new(tool, Dialect::Audact, Placeholders::default())?;
    draft.note_others(tool, KEYS);
    draft.set_url(tool.text("url"))?;
    draft.set_method(tool.text("method"));
    draft.headers = draft.pairs(tool, "headers")?;
    draft.format = tool.is_on("args_only").then_some(RequestFormat::Standard);
    for parameter in tool.list("query_params") {
        let Some(key) = parameter.text("key") else { continue };
        let value = as_text(&parameter["value"]);
        match parameter.text("mode") {
            None | Some("const") => {
                let value = draft.text(&value)?;
                draft.query.push((key.to_owned(), value));
            }
            Some("description") => {
                draft.add_query_argument(key, json!({"type": "string", "description": value}), false);
            }
            Some(mode) => return Err(format!("its query parameter `{key}` has the unknown mode `{mode}`")),
        }
    }
    for variable in tool.list("response_vars") {
        if let Some(name) = variable.text("name") {
            draft.add_response_var(name, variable.text("json_path").unwrap_or_default());
        }
    }

    let execution = &tool["execution"];
    draft.note_others(execution, &["timeout_ms", "speak_during", "model_override"]);
    draft.set_timeout(execution, "timeout_ms", 1000.0);
    if let Some(text) = execution["speak_during"].text("text").filter(|_| execution["speak_during"].is_on("enabled")) {
        draft.add_speech(0.0, text);
    }
    draft.note_unsafe_retry("Audact");
    let purpose = format!("the signing secret of {}; if it has none, delete its `signing_secret`", draft.name);
    let secret = tool.set("signing_secret").map(as_text).unwrap_or_default();
    draft.signing_secret = Some(Hidden::found(&format!("{}_signing_secret", draft.name), purpose, &secret).shared());
    if found.around().any(|list| list.is_on("has_more")) {
        draft.note("this is one page of a longer list (`has_more`); import the other pages too");
    }
    Ok(draft)
}

/// Audact's endpoints guard on `call.tenant_id`, so it must stay what it was.
pub(super) fn tenant_id<'a>(tools: &[Found<'a>], changed: &mut Remarks) -> Option<&'a str> {
    let audact = tools.iter().filter(|found| found.shape == Shape::Tool(Source::Audact));
    let mut ids = audact.filter_map(|found| found.tool.text("tenant_id"));
    let first = ids.next()?;
    if crate::names::is_plain(first) && ids.all(|id| id == first) {
        return Some(first);
    }
    changed.general("the tools do not share one usable `tenant_id`; set the one that your endpoints expect");
    None
}
