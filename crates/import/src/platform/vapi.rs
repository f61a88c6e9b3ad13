//! Vapi: `function` tools, which get its envelope, and `apiRequest` tools, which are plain requests.

use std::collections::HashSet;

use serde_json::{Value, json};
use sidecall_core::dialect::Dialect;

use super::search::Found;
use crate::credential;
use crate::draft::{Draft, Placeholders, schema_at};
use crate::fields::{Fields, as_text};
use crate::options::Scope;
use crate::text::{Hidden, Piece, Text};

const BUILT_IN: &[(&str, &str)] = &[
    ("customer.number", "call.customer_number"),
    ("call.customer.number", "call.customer_number"),
    ("phoneNumber.number", "call.agent_number"),
    ("call.phoneNumber.number", "call.agent_number"),
];
const UNMATCHED: &[&str] = &[
    "now",
    "date",
    "time",
    "month",
    "day",
    "year",
    "transcript",
    "call.",
    "customer.",
    "phoneNumber.",
    "assistant.",
    "transport.",
];

const TOOL_KEYS: &[&str] = &["function", "async", "messages", "parameters", "variableExtractionPlan"];
const SERVER_KEYS: &[&str] = &["url", "method", "headers", "timeoutSeconds", "credentialId", "backoffPlan"];

const UNTIMED_DELAY: f64 = 3.0;

pub(super) fn read<'a>(found: &Found<'a>, scope: &Scope) -> Result<Draft<'a>, String> {
    let tool = found.tool;
    let holders =
        found.around().flat_map(|object| [&object["assistantOverrides"], &object["membersOverrides"], object]);
    let defaults = holders.filter_map(|holder| holder.set("variableValues")).collect();
    let placeholders =
        Placeholders { is_liquid: true, built_in: BUILT_IN, unmatched: UNMATCHED, defaults, ..Default::default() };
    let mut draft = if tool["type"] == "apiRequest" {
        api_request(tool, placeholders)?
    } else {
        function(found, placeholders, scope)?
    };

    draft.background = tool.is_on("async");
    for parameter in tool.list("parameters") {
        if let Some(key) = parameter.text("key") {
            draft.properties().insert(key.to_owned(), json!({"const": parameter["value"]}));
        }
    }
    draft.placeholders.arguments = model_arguments(&mut draft);
    messages(&mut draft, tool.list("messages"));
    draft.placeholders.arguments.clear();
    extraction(&mut draft, &tool["variableExtractionPlan"]);
    Ok(draft)
}

fn model_arguments(draft: &mut Draft<'_>) -> HashSet<String> {
    draft
        .properties()
        .iter()
        .filter(|(_, schema)| schema.get("const").is_none())
        .map(|(name, _)| name.clone())
        .collect()
}

fn function<'a>(found: &Found<'a>, placeholders: Placeholders<'a>, scope: &Scope) -> Result<Draft<'a>, String> {
    let tool = found.tool;
    let mut draft = Draft::new(tool.set("function").unwrap_or(tool), Dialect::Vapi, placeholders)?;
    draft.note_others(tool, &[TOOL_KEYS, &["server", "serverUrl", "serverUrlSecret", "strict"]].concat());
    if found.around().next().is_some_and(|model| model["functions"].is_array() && !model["tools"].is_array()) {
        draft.note("the endpoint gets Vapi's `tool-calls` message, not the obsolete `function-call`");
    }

    // The tool's own server, else its assistant's.
    let url_of = |owner: &'a Value| owner["server"].text("url").or(owner.text("serverUrl"));
    let assistants = found.around().flat_map(|object| [object, &object["assistant"]]);
    let owner = std::iter::once(tool).chain(assistants).find(|owner| url_of(owner).is_some()).unwrap_or(tool);
    match url_of(owner) {
        None if scope.base.is_some() => {}
        None => {
            return Err(
                "neither it nor its assistant has a server URL; if an endpoint serves it, give --base-url".into()
            );
        }
        url => draft.set_url(url)?,
    }
    let server = &owner["server"];
    draft.note_others(server, &[SERVER_KEYS, &["secret"]].concat());
    draft.headers = draft.pairs(server, "headers")?;
    connection(&mut draft, server);
    draft.set_timeout(&tool["server"], "timeoutSeconds", 1.0);

    let is_secret_header = |name: &str| name.eq_ignore_ascii_case("x-vapi-secret");
    let in_header = server.pairs("headers").find(|(name, _)| is_secret_header(name)).map(|(_, value)| value);
    draft.headers.retain(|(name, _)| !is_secret_header(name));
    let secret = server.set("secret").or(in_header).or(owner.set("serverUrlSecret")).map(as_text);
    if secret.as_ref().is_some_and(|secret| secret.contains("{{")) {
        draft.note("its server secret came from a variable, and is now the same for every call");
    }
    let secret = secret.or(owner.is_on("isServerUrlSecretSet").then(Default::default));
    draft.signing_secret =
        secret.map(|secret| Hidden::found("vapi_secret", "the server secret, sent as X-Vapi-Secret", &secret).shared());
    Ok(draft)
}

fn api_request<'a>(tool: &Value, placeholders: Placeholders<'a>) -> Result<Draft<'a>, String> {
    let pick = |key| tool.text(key).or(tool["function"].text(key));
    let definition = json!({"name": pick("name"), "description": pick("description")});
    let mut draft = Draft::new(&definition, Dialect::Unsigned, placeholders)?;
    draft.note_others(tool, &[TOOL_KEYS, SERVER_KEYS, &["body"]].concat());
    draft.set_method(tool.text("method"));
    draft.parameters = schema_at(tool, "body")?;
    if draft.properties().is_empty() {
        draft.parameters = schema_at(&tool["function"], "parameters")?;
    }
    draft.properties().values_mut().for_each(values_to_constants);

    draft.placeholders.arguments = model_arguments(&mut draft);
    draft.set_url(tool.text("url"))?;
    headers(&mut draft, tool)?;
    let places = draft.headers.iter().map(|(_, value)| value).chain([&draft.url]).flat_map(Text::pieces);
    let moved = places.filter_map(|piece| match piece {
        Piece::Argument(name) if draft.sends_body() && draft.placeholders.arguments.contains(name) => Some(name),
        _ => None,
    });
    let notes: Vec<_> =
        moved.map(|name| format!("`{name}` goes into the URL or a header, and not into the body as well")).collect();
    draft.notes.extend(notes);
    connection(&mut draft, tool);
    Ok(draft)
}

fn values_to_constants(schema: &mut Value) {
    if let Some(value) = schema.set("value").cloned() {
        schema["const"] = value;
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(values_to_constants);
    }
    if let Some(items) = schema.get_mut("items") {
        values_to_constants(items);
    }
}

/// The headers of an `apiRequest` are a schema: a property with no value is the model's to fill.
fn headers(draft: &mut Draft<'_>, tool: &Value) -> Result<(), String> {
    let schema = &tool["headers"];
    if schema["type"] != "object" && !schema["properties"].is_object() {
        draft.headers = draft.pairs(tool, "headers")?;
        return Ok(());
    }
    for (name, property) in schema.entries("properties") {
        let fixed = property.set("value").or(property.set("default")).or(property.is_string().then_some(property));
        let value = match fixed {
            Some(value) => draft.text(&as_text(value))?,
            None if credential::is_secret_name(name) => Text::default(),
            None => {
                let required = schema.list("required").iter().any(|required| required == name);
                Piece::Argument(draft.add_argument("header", name, property.clone(), required)).into()
            }
        };
        draft.headers.push((name.trim().to_owned(), value));
    }
    Ok(())
}

/// What a function's `server` and an `apiRequest` have in common.
fn connection(draft: &mut Draft<'_>, settings: &Value) {
    draft.set_timeout(settings, "timeoutSeconds", 1.0);
    if let Some(id) = settings.text("credentialId") {
        draft.use_stored_credential("credentialId", id);
    }
    if settings["backoffPlan"].number("maxRetries").is_some_and(|retries| retries > 0.0) {
        draft.note_unsafe_retry("Vapi's `backoffPlan`");
    }
}

fn messages(draft: &mut Draft<'_>, messages: &[Value]) {
    for message in messages {
        let translations = message.list("contents");
        let Some(text) = message.text("content").or(translations.iter().find_map(|it| it.text("text"))) else {
            continue;
        };
        let kind = message.text("type").unwrap_or("untyped");
        let after = match (kind, message.number("timingMilliseconds")) {
            _ if !message.list("conditions").is_empty() => Err("speech cannot depend on conditions"),
            ("request-start", _) => Ok(0.0),
            ("request-response-delayed", Some(milliseconds)) if milliseconds >= 0.0 => Ok(milliseconds / 1000.0),
            ("request-response-delayed", _) => {
                draft.note(format!(
                    "its delayed message has no `timingMilliseconds`, so it is spoken after {UNTIMED_DELAY} s"
                ));
                Ok(UNTIMED_DELAY)
            }
            _ => Err("sidecall speaks only while the caller waits, and the model words the result"),
        };
        match after {
            Ok(after) if draft.speech.iter().any(|(taken, _)| *taken == after) => {
                draft.note(format!("of several `{kind}` messages for one moment, only the first is spoken"));
            }
            Ok(after) => {
                draft.add_speech(after, text);
                if translations.len() > usize::from(message.text("content").is_none()) {
                    draft.note(format!("the `{kind}` message is kept in one language only"));
                }
                if message.is_on("blocking") {
                    draft.note("the request no longer waits for its `blocking` message to be spoken");
                }
            }
            Err(reason) => draft.note(format!("a `{kind}` message was dropped: {reason}")),
        }
    }
}

fn extraction(draft: &mut Draft<'_>, plan: &Value) {
    extract_properties(draft, &plan["schema"], "");
    for alias in plan.list("aliases") {
        let (Some(name), Some(template)) = (alias.text("key"), alias.text("value")) else { continue };
        match template.trim().strip_prefix("{{").and_then(|inner| inner.strip_suffix("}}")) {
            Some(path) => draft.add_response_var(name, path.trim()),
            None => {
                draft.note(format!("the variable `{name}` is not set: it is a template, not a path into the answer"));
            }
        }
    }
}

/// Each property of the plan's schema is a variable of the same name.
fn extract_properties(draft: &mut Draft<'_>, schema: &Value, parent: &str) {
    if schema["type"] == "array" {
        let name = parent.strip_suffix('.').or(schema.text("title")).unwrap_or_default();
        draft.note(format!("the variable `{name}` is not set: variables hold no lists"));
    } else if let Some(path) = parent.strip_suffix('.').filter(|_| schema.entries("properties").next().is_none()) {
        draft.add_response_var(path, path);
    }
    for (name, property) in schema.entries("properties") {
        extract_properties(draft, property, &format!("{parent}{name}."));
    }
}
