//! Walks an export and tells its tools from everything else.

use serde_json::Value;

use crate::fields::Fields;
use crate::report::Source;

/// Keys under which everything is a tool.
const TOOL_LISTS: &[&str] = &["tools", "general_tools", "built_in_tools", "tools:append", "functions", "integrations"];
/// Keys under which an API's answer lists things that may be tools.
const ANSWER_LISTS: &[&str] = &["items", "data", "results"];
const REFERENCE_LISTS: &[&str] = &["toolIds", "tool_ids", "additional_tool_ids"];

/// Types of tools that each platform runs itself.
const OWN_TYPES: &[(Source, &[&str])] = &[
    (Source::Vapi, &["endCall", "transferCall", "dtmf", "handoff", "voicemail", "query", "sipRequest"]),
    (
        Source::Retell,
        &["end_call", "transfer_call", "check_availability_cal", "book_appointment_cal", "press_digit", "agent_swap"],
    ),
    (Source::ElevenLabs, &["client", "system", "api_integration_webhook"]),
];
/// Keys that only one platform's agents have.
const AGENT_KEYS: &[(Source, &[&str])] = &[
    (
        Source::Vapi,
        &["orgId", "firstMessage", "toolIds", "serverMessages", "serverUrl", "firstMessageMode", "transcriber"],
    ),
    (Source::Retell, &["response_engine", "general_tools", "general_prompt", "conversationFlow", "start_node_id"]),
    (Source::ElevenLabs, &["conversation_config", "tool_config", "built_in_tools"]),
    (Source::ThunderPhone, &["integrations"]),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Tool(Source),
    /// OpenAI's shape and no more, which Vapi and ThunderPhone share.
    Function,
    NotHttp,
}

impl Shape {
    pub(super) fn source(self) -> Option<Source> {
        if let Self::Tool(source) = self { Some(source) } else { None }
    }
}

pub(super) struct Found<'a> {
    pub(super) tool: &'a Value,
    pub(super) shape: Shape,
    /// The objects around it, outermost first.
    ancestors: Vec<&'a Value>,
}

impl<'a> Found<'a> {
    /// The objects around it, nearest first.
    pub(super) fn around(&self) -> impl Iterator<Item = &'a Value> {
        self.ancestors.iter().rev().copied()
    }

    pub(super) fn name(&self) -> &'a str {
        let tool = self.tool;
        let named = [tool, &tool["function"], &tool["spec"]["function"], &tool["spec"]]
            .into_iter()
            .find_map(|it| it.text("name"));
        named.or(tool.text("display_name")).or(tool.text("type")).unwrap_or("a tool with no name")
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = &'a str> {
        let wrapper = self.around().next().filter(|wrapper| wrapper.has_any(&["tool_config"]));
        [self.tool.text("id"), self.tool.text("tool_id"), wrapper.and_then(|it| it.text("id"))].into_iter().flatten()
    }

    pub(super) fn agent(&self) -> Option<&'a str> {
        let is_agent = |object: &Value| object["model"].is_object() || object.has_any(&["conversation_config"]);
        self.around().find_map(|object| object.text("agent_name").or(object.text("name").filter(|_| is_agent(object))))
    }
}

#[derive(Default)]
pub(super) struct Search<'a> {
    pub(super) tools: Vec<Found<'a>>,
    /// Ids of tools that an agent uses.
    pub(super) references: Vec<&'a str>,
    /// The steps of Retell flows that call a tool.
    pub(super) function_nodes: Vec<&'a Value>,
    /// Whose file it is, going by all but its HTTP tools.
    pub(super) hint: Option<Source>,
    ancestors: Vec<&'a Value>,
}

/// How sure the place of a value makes it that the value is a tool.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Odds {
    Low,
    Fair,
    Sure,
}

pub(super) fn search(file: &Value) -> Search<'_> {
    let mut search = Search::default();
    search.visit(file, Odds::Fair, 0);
    if file["has_more"].is_boolean() && (file["tools"].is_array() || file["items"].is_array()) {
        search.hint = search.hint.or(Some(Source::Audact));
    }
    search
}

impl<'a> Search<'a> {
    fn visit(&mut self, value: &'a Value, odds: Odds, depth: usize) {
        match value {
            _ if depth > sidecall_core::json::MAX_DEPTH => {}
            Value::Array(items) => items.iter().for_each(|item| self.visit(item, odds, depth + 1)),
            Value::Object(_) => self.visit_object(value, odds, depth),
            _ => {}
        }
    }

    fn visit_object(&mut self, object: &'a Value, odds: Odds, depth: usize) {
        let kind = object.text("type").filter(|_| odds >= Odds::Fair);
        let own_type = OWN_TYPES.iter().find(|(_, types)| kind.is_some_and(|kind| types.contains(&kind)));
        let own_key = || AGENT_KEYS.iter().find(|(_, keys)| keys.iter().any(|key| object.get(key).is_some()));
        self.hint = self.hint.or_else(|| own_type.or_else(own_key).map(|(source, _)| *source));
        let is_other_tool = own_type.is_some() || (odds == Odds::Sure && kind.is_some());
        if let Some(shape) = shape_of(object, odds).or(is_other_tool.then_some(Shape::NotHttp)) {
            return self.add(object, shape);
        }

        self.note_references(object);
        let found_before = self.tools.len();
        self.ancestors.push(object);
        for (key, child) in object.as_object().into_iter().flatten() {
            let odds = match key.as_str() {
                "mcps" => {
                    object.list(key).iter().for_each(|server| self.add(server, Shape::NotHttp));
                    continue;
                }
                key if TOOL_LISTS.contains(&key) || matches!(key, "tool" | "tool_config") => Odds::Sure,
                key if ANSWER_LISTS.contains(&key) && depth == 0 => Odds::Fair,
                // The tools may be a map by name, or each may have a wrapper.
                _ if child.is_object() && (odds == Odds::Sure || depth == 0) => odds,
                _ => Odds::Low,
            };
            self.visit(child, odds, depth + 1);
        }
        self.ancestors.pop();
        if odds == Odds::Sure && object.text("name").is_some() && self.tools.len() == found_before {
            self.add(object, Shape::NotHttp);
        }
    }

    fn add(&mut self, tool: &'a Value, shape: Shape) {
        let is_vapis = shape == Shape::Function && self.ancestors.iter().any(|object| object["model"].is_object());
        let shape = if is_vapis { Shape::Tool(Source::Vapi) } else { shape };
        self.tools.push(Found { tool, shape, ancestors: self.ancestors.clone() });
    }

    fn note_references(&mut self, object: &'a Value) {
        self.references.extend(REFERENCE_LISTS.iter().flat_map(|key| object.list(key)).filter_map(Value::as_str));
        self.references.extend(object.text("toolId"));
        if let Some(id) = object.text("tool_id") {
            self.references.push(id);
            self.function_nodes.push(object);
        }
    }
}

fn shape_of(value: &Value, odds: Odds) -> Option<Shape> {
    let kind = value.text("type");
    let is_named = value.text("name").is_some();
    let is_flat = odds >= Odds::Fair && is_named;
    let is_function = match kind {
        Some("function") => value["function"].is_object() || (is_flat && !value.has_any(&["tool_id"])),
        None => {
            value["function"].text("name").is_some()
                || (is_flat && value["parameters"].is_object())
                || (is_flat
                    && value.has_any(&["url"])
                    && (odds == Odds::Sure || value.has_any(&["method", "headers", "tool_id"])))
        }
        _ => false,
    };
    let source = match kind {
        None | Some("webhook") if value["api_schema"].is_object() => Source::ElevenLabs,
        Some("webhook") if is_flat => Source::ElevenLabs,
        Some("apiRequest") if odds >= Odds::Fair || value.has_any(&["url"]) => Source::Vapi,
        Some("custom") if is_named && (odds == Odds::Sure || value.has_any(&["url"])) => Source::Retell,
        _ if value.has_any(&["spec"]) && value.has_any(&["endpoint_url", "endpoint_method", "display_name"]) => {
            Source::ThunderPhone
        }
        _ if is_function => return Some(function_source(value).map_or(Shape::Function, Shape::Tool)),
        _ => return None,
    };
    Some(Shape::Tool(source))
}

fn function_source(tool: &Value) -> Option<Source> {
    const RETELL: &[&str] =
        &["args_at_root", "speak_during_execution", "speak_after_execution", "response_variables", "timeout_ms"];
    const AUDACT: &[&str] = &["args_only", "response_vars", "execution", "tool_id", "tenant_id", "query_params"];
    if tool.has_any(&["endpoint"]) {
        Some(Source::ThunderPhone)
    } else if !tool.has_any(&["url"]) {
        tool.has_any(&["server", "serverUrl", "async", "messages"]).then_some(Source::Vapi)
    } else if tool.has_any(RETELL) {
        Some(Source::Retell)
    } else if !tool.has_any(AUDACT)
        && (tool["headers"].is_object() || tool.has_any(&["request_format", "timeout", "type"]))
    {
        Some(Source::ThunderPhone)
    } else {
        // As in a tool file, a name and a URL make a `ToolConfig`.
        Some(Source::Audact)
    }
}
