//! ElevenLabs' `webhook` tools, in the API's shape (maps by name) and the dashboard's (lists with an `id`).

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};
use sidecall_core::dialect::{Dialect, RequestFormat};

use super::search::Found;
use crate::draft::{Draft, Placeholders, dot_path};
use crate::fields::{Fields, as_text, asks_for_something};
use crate::text::{Hidden, Piece, Place, Text};

const BUILT_IN: &[(&str, &str)] = &[
    ("system__caller_id", "call.from_number"),
    ("system__called_number", "call.to_number"),
    ("system__conversation_id", "call.id"),
];
const KEYS: &[&str] =
    &["api_schema", "response_timeout_secs", "assignments", "dynamic_variables", "response_filter", "follow_redirects"];
const API_KEYS: &[&str] = &[
    "url",
    "method",
    "path_params_schema",
    "query_params_schema",
    "request_body_schema",
    "request_headers",
    "content_type",
    "auth_connection",
    "auth_resolved_params",
    "response_filter",
    "response_body_schema",
];
/// Modes that ask for nothing special, under whatever key.
const NEUTRAL: &[&str] = &["auto", "allow", "immediate", "async", "off"];

pub(super) fn read<'a>(found: &Found<'a>) -> Result<Draft<'a>, String> {
    let tool = found.tool;
    let api = tool.set("api_schema").ok_or("it has no `api_schema`, so ElevenLabs would not accept it either")?;
    let holders = std::iter::once(tool).chain(found.around());
    let defaults =
        holders.filter_map(|holder| holder["dynamic_variables"].set("dynamic_variable_placeholders")).collect();
    let placeholders = Placeholders { built_in: BUILT_IN, unmatched: &["system__"], defaults, ..Default::default() };
    let mut draft = Draft::new(tool, Dialect::Unsigned, placeholders)?;
    let settings = tool.as_object().into_iter().flatten();
    let neutral = settings.filter(|(_, value)| value.as_str().is_some_and(|mode| NEUTRAL.contains(&mode)));
    draft.note_others(tool, &neutral.map(|(key, _)| key.as_str()).chain(KEYS.iter().copied()).collect::<Vec<_>>());
    draft.note_others(api, API_KEYS);
    draft.set_method(api.text("method").or(Some("GET")));
    draft.set_timeout(tool, "response_timeout_secs", 1.0);
    draft.background = tool["execution_mode"] == "async";

    body(&mut draft, api)?;
    url(&mut draft, api)?;
    for property in properties(&api["query_params_schema"])? {
        match fixed(&property) {
            Some(value) => {
                let value = draft.text(&as_text(&value))?;
                draft.query.push((property.name.to_owned(), value));
            }
            None => {
                let schema = schema(&property, &mut draft.notes)?;
                draft.add_query_argument(property.name, schema, property.is_required);
            }
        }
    }
    headers(&mut draft, api)?;
    if let Some(connection) = api.set("auth_connection") {
        draft.use_stored_credential("auth_connection", &as_text(connection));
    }
    response(&mut draft, tool, api.set("response_filter").unwrap_or(&tool["response_filter"]));
    if draft.placeholders.defaults.iter().any(|defaults| defaults.as_object().is_some_and(|map| !map.is_empty())) {
        draft.note("`dynamic_variable_placeholders` became fallbacks; remove any that are only test values");
    }
    Ok(draft)
}

struct Property<'a> {
    name: &'a str,
    definition: &'a Value,
    is_required: bool,
}

/// The properties of an object, or of a bare map or list of them.
fn properties(holder: &Value) -> Result<Vec<Property<'_>>, String> {
    let is_collection = |value: &&Value| value.is_array() || (value.is_object() && !value["type"].is_string());
    let collection = holder.get("properties").filter(is_collection).unwrap_or(holder);
    let named: Vec<(&str, &Value)> = match collection {
        Value::Array(list) => {
            let named =
                list.iter().map(|it| Some((["id", "name", "identifier"].iter().find_map(|key| it.text(key))?, it)));
            named.collect::<Option<_>>().ok_or("one of its parameters has no `id`")?
        }
        Value::Object(map) if !collection["type"].is_string() => {
            map.iter().map(|(name, it)| (name.as_str(), it)).collect()
        }
        _ => Vec::new(),
    };
    let required: HashSet<&str> = holder.list("required").iter().filter_map(Value::as_str).collect();
    let sent = named.into_iter().filter(|(_, definition)| definition.is_object() && !definition.is_on("is_omitted"));
    let is_required = |name, definition: &Value| required.contains(name) || definition.is_on("required");
    Ok(sent
        .map(|(name, definition)| Property { name, definition, is_required: is_required(name, definition) })
        .collect())
}

/// The constant or the `{{variable}}` that fills a property, unless the model does.
fn fixed(property: &Property<'_>) -> Option<Value> {
    let definition = property.definition;
    let variable = definition.text("dynamic_variable").map(|name| {
        let name = name.trim_matches(['{', '}', ' ']);
        let may_be_unset = !property.is_required && name != "system__conversation_id";
        Value::from(format!("{{{{{name}{}}}}}", if may_be_unset { "?" } else { "" }))
    });
    let constant = definition.set("constant_value").cloned();
    match definition.text("value_type") {
        Some("constant") => constant.or(variable).or(Some("".into())),
        _ => variable.or(constant),
    }
}

fn schema(property: &Property<'_>, notes: &mut Vec<String>) -> Result<Value, String> {
    let (name, definition) = (property.name, property.definition);
    let mut out: Map<_, _> = ["type", "description", "enum"]
        .iter()
        .filter_map(|key| Some(((*key).to_owned(), definition.set(key)?.clone())))
        .collect();
    if let Some(value) = fixed(property) {
        out.insert("const".into(), value);
        return Ok(out.into());
    }
    for setting in ["allowed_values", "allowed_values_dynamic_variable", "required_constraints"] {
        if definition.set(setting).is_some_and(asks_for_something) {
            notes.push(format!("`{setting}` on `{name}` is no longer enforced; the endpoint must check it"));
        }
    }
    if definition.is_on("is_system_provided") {
        notes.push(format!("`{name}` was provided by ElevenLabs, and is now asked of the model"));
    }
    if definition.has_any(&["properties"]) {
        let inner = properties(definition)?;
        let schemas = inner.iter().map(|it| Ok((it.name, schema(it, notes)?)));
        out.insert("properties".into(), schemas.collect::<Result<_, String>>()?);
        out.insert("required".into(), inner.iter().filter(|it| it.is_required).map(|it| it.name).collect());
    }
    for (theirs, ours) in [("items", "items"), ("additional_properties", "additionalProperties")] {
        if let Some(definition) = definition.set(theirs).filter(|inner| inner.is_object()) {
            out.insert(ours.into(), schema(&Property { name, definition, is_required: true }, notes)?);
        }
    }
    Ok(out.into())
}

fn body(draft: &mut Draft<'_>, api: &Value) -> Result<(), String> {
    let Some(definition) = api.set("request_body_schema") else { return Ok(()) };
    if !draft.sends_body() {
        if !properties(definition)?.is_empty() {
            draft.note(format!("its body was dropped: a {} has none, on ElevenLabs too", draft.method));
        }
        return Ok(());
    }
    match api.text("content_type") {
        None | Some("application/json") => {}
        Some("application/x-www-form-urlencoded") => draft.format = Some(RequestFormat::Form),
        Some(other) => return Err(format!("its body is {other}, which sidecall cannot send")),
    }
    let body = schema(&Property { name: "body", definition, is_required: true }, &mut draft.notes)?;
    let body = match body.get("const") {
        None => body,
        Some(Value::Object(fields)) => {
            json!({"properties": fields.iter().map(|(name, value)| (name, json!({"const": value}))).collect::<Value>()})
        }
        Some(_) => return Err("its whole body is one variable, which sidecall cannot send".into()),
    };
    draft.parameters = body.as_object().cloned().unwrap_or_default();
    Ok(())
}

/// The URL has `{name}` for a path parameter, and may have `{{name}}` for a variable too.
fn url(draft: &mut Draft<'_>, api: &Value) -> Result<(), String> {
    draft.set_url(api.text("url"))?;
    let mut values = HashMap::new();
    for property in properties(&api["path_params_schema"])? {
        let property = Property { is_required: true, ..property };
        let value = match fixed(&property) {
            Some(value) => draft.text(&as_text(&value))?.protect(Place::Path, property.name).in_url(),
            None => {
                let schema = schema(&property, &mut draft.notes)?;
                Piece::Argument(draft.add_argument("path", property.name, schema, true)).into()
            }
        };
        values.insert(property.name, value);
    }
    for name in api.list("auth_resolved_params").iter().filter_map(Value::as_str) {
        values.insert(
            name,
            Hidden::missing(name, format!("{{{name}}} in the URL, which the auth connection held")).into(),
        );
    }
    let mut url = Text::default();
    for piece in std::mem::take(&mut draft.url) {
        match piece {
            Piece::Literal(text) => url.extend(Text::parse(&text, ("{", "}"), |name| Ok(values.get(name).cloned()))?),
            other => url.extend([other]),
        }
    }
    draft.url = url;
    Ok(())
}

fn headers(draft: &mut Draft<'_>, api: &Value) -> Result<(), String> {
    let listed = api.list("request_headers").iter().filter_map(|header| Some((header.text("name")?, header)));
    for (name, header) in api.entries("request_headers").map(|(name, header)| (name.as_str(), header)).chain(listed) {
        let stored = header.text("secret_id").or(header.text("env_var_label"));
        let value = if stored.is_some() || header["type"] == "secret" {
            Hidden::stored(
                name,
                format!("the whole header {name}, which ElevenLabs keeps as a secret"),
                stored.unwrap_or(name),
            )
            .into()
        } else if let Some(variable) = header.text("variable_name").or(header.text("dynamic_variable")) {
            draft.text(&format!("{{{{{variable}}}}}"))?
        } else {
            draft.text(&as_text(if header.is_object() { &header["value"] } else { header }))?
        };
        draft.headers.push((name.trim().to_owned(), value));
    }
    Ok(())
}

fn response(draft: &mut Draft<'_>, tool: &Value, filter: &Value) {
    for assignment in tool.list("assignments") {
        let Some(name) = assignment.text("dynamic_variable") else { continue };
        draft.add_response_var(name, assignment.text("value_path").unwrap_or_default());
        if assignment.is_on("sanitize") {
            draft.note(format!(
                "the model now sees the value of `{name}` in the answer; hide it with `response.select`"
            ));
        }
    }
    let paths: Option<Vec<String>> = filter.list("filters").iter().map(|path| dot_path(path.as_str()?)).collect();
    match (filter.text("mode"), paths) {
        (None | Some("all"), _) => {}
        (Some("allow"), Some(paths)) if !paths.is_empty() => draft.select = paths,
        _ => draft.note(
            "its `response_filter` was dropped and the model sees the whole answer; narrow it with `response.select`",
        ),
    }
}
