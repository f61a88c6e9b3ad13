//! Retell's `custom` tools, of an LLM, of its states or of a conversation flow.

use std::collections::HashMap;

use serde_json::Value;
use sidecall_core::dialect::{Dialect, RequestFormat};

use super::search::Found;
use crate::draft::{Draft, Placeholders};
use crate::fields::{Fields, as_text};
use crate::text::Hidden;

const BUILT_IN: &[(&str, &str)] = &[
    ("call_id", "call.id"),
    ("user_number", "call.customer_number"),
    ("agent_number", "call.agent_number"),
    ("direction", "call.direction"),
];
const UNMATCHED: &[&str] = &[
    "current_time",
    "current_time_",
    "current_hour",
    "current_hour_",
    "current_calendar",
    "current_calendar_",
    "current_agent_state",
    "previous_agent_state",
    "session_type",
    "session_duration",
    "call_type",
    "chat_id",
];
const KEYS: &[&str] = &[
    "tool_id",
    "url",
    "method",
    "headers",
    "query_params",
    "parameters",
    "parameter_type",
    "args_at_root",
    "timeout_ms",
    "max_retry",
    "response_variables",
    "speak_during_execution",
    "speak_after_execution",
    "execution_message_type",
    "execution_message_description",
];

/// The nodes that call each tool. In a flow it is they that say what to speak and whether to wait.
pub(super) struct Flow<'a>(HashMap<&'a str, Vec<&'a Value>>);

impl<'a> Flow<'a> {
    pub(super) fn new(nodes: &[&'a Value]) -> Self {
        let mut by_tool = HashMap::<_, Vec<_>>::new();
        for node in nodes {
            by_tool.entry(node.text("tool_id").unwrap_or_default()).or_default().push(*node);
        }
        Self(by_tool)
    }
}

pub(super) fn read<'a>(found: &Found<'a>, flow: &Flow<'_>) -> Result<Draft<'a>, String> {
    let tool = found.tool;
    let defaults = found.around().filter_map(|object| object.set("default_dynamic_variables")).collect();
    let placeholders = Placeholders { built_in: BUILT_IN, unmatched: UNMATCHED, defaults, ..Default::default() };
    let mut draft = Draft::new(tool, Dialect::Retell, placeholders)?;
    draft.note_others(tool, KEYS);
    draft.set_url(tool.text("url"))?;
    draft.set_method(tool.text("method"));
    draft.headers = draft.pairs(tool, "headers")?;
    draft.query = draft.pairs(tool, "query_params")?;
    draft.format = tool.is_on("args_at_root").then_some(RequestFormat::Standard);
    let key = Hidden::missing("retell_api_key", "the signing key: the Retell API key that your endpoints verify with");
    draft.signing_secret = Some(key.shared());
    draft.set_timeout(tool, "timeout_ms", 1000.0);
    if tool.number("max_retry").is_some_and(|retries| retries > 0.0) {
        draft.note_unsafe_retry("Retell's `max_retry`");
    }
    for (name, path) in tool.pairs("response_variables") {
        draft.add_response_var(name, &as_text(path));
    }
    if found.around().next().is_some_and(|state| state.has_any(&["state_prompt", "edges"])) {
        draft.note("it belonged to a state, and is now offered for the whole call");
    }
    if tool.flag("speak_after_execution") == Some(false) {
        draft.note("`speak_after_execution: false` is up to your pipeline: the model gets the result");
    }

    let nodes = tool.text("tool_id").and_then(|id| flow.0.get(id)).map_or(&[][..], Vec::as_slice);
    let hurried = nodes.iter().filter(|node| node.flag("wait_for_result") == Some(false)).count();
    draft.background = hurried > 0 && hurried == nodes.len();
    if hurried > 0 && !draft.background {
        draft.note("only some of its nodes wait for the result; now every call of it does");
    }
    speech(&mut draft, tool, nodes);
    Ok(draft)
}

fn speech(draft: &mut Draft<'_>, tool: &Value, nodes: &[&Value]) {
    let own = (tool, &tool["execution_message_type"], tool.text("execution_message_description"));
    let of_nodes = nodes.iter().map(|node| (*node, &node["instruction"]["type"], node["instruction"].text("text")));
    let mut spoken = None;
    for (_, kind, text) in of_nodes.chain([own]).filter(|(owner, ..)| owner.is_on("speak_during_execution")) {
        match (text.filter(|_| kind == "static_text"), spoken) {
            (Some(text), None) => spoken = Some(text),
            (Some(text), Some(first)) if text == first => {}
            (Some(_), Some(_)) => draft.note("its nodes speak different lines; only the first is kept"),
            (None, _) => {
                draft.note("what it said while running was a prompt, not fixed words; write a `speech` line for it");
            }
        }
    }
    if let Some(text) = spoken {
        draft.add_speech(0.0, text);
    }
}
