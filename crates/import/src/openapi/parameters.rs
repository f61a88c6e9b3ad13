//! Path, query, header and cookie parameters: the model gives the first two, and the user the rest.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::inline::Inliner;
use super::references::Document;
use super::{Operation, security};
use crate::credential;
use crate::draft::Draft;
use crate::fields::{Fields, as_text};
use crate::text::{Hidden, Piece, Text};

pub(super) struct Parameter<'a> {
    pub(super) name: &'a str,
    pub(super) place: &'a str,
    pub(super) definition: &'a Value,
}

impl<'a> Parameter<'a> {
    pub(super) fn is_required(&self) -> bool {
        self.place == "path" || self.definition.is_on("required")
    }

    pub(super) fn schema(&self, inliner: &mut Inliner<'_, 'a>) -> Result<Value, String> {
        let definition = self.definition;
        let in_content = definition.entries("content").find_map(|(_, content)| content.set("schema"));
        // In Swagger the parameter is its own schema.
        let mut schema = inliner.inline(definition.set("schema").or(in_content).unwrap_or(definition))?;
        if let Some(description) = definition.text("description") {
            inliner.count(description.len());
            schema.insert("description".into(), description.into());
        }
        Ok(schema.into())
    }

    /// What separates the items of a list, unless each is a key of its own.
    fn separator(&self) -> Option<&'static str> {
        let definition = self.definition;
        let is_swagger = !definition.has_any(&["schema", "content"]);
        match definition.text("collectionFormat").or(definition.text("style")) {
            _ if self.place == "path" => Some("commas"),
            _ if definition.is_on("explode") => None,
            Some("ssv" | "spaceDelimited") => Some("spaces"),
            Some("pipes" | "pipeDelimited") => Some("`|`"),
            Some("tsv") => Some("tabs"),
            Some("multi") => None,
            _ => (is_swagger || definition.flag("explode") == Some(false)).then_some("commas"),
        }
    }

    fn is_credential(&self) -> bool {
        let says_so = |text: &str| {
            ["api key", "authentication token"].iter().any(|words| text.to_ascii_lowercase().contains(words))
        };
        match self.place {
            "header" | "cookie" => credential::is_secret_name(self.name),
            _ => {
                credential::is_api_key_name(self.name)
                    || matches!(self.name, "access_token" | "accessToken" | "auth_token" | "oauth_token" | "hapikey")
                    || (matches!(self.name, "key" | "token")
                        && self.definition.text("description").is_some_and(says_so))
            }
        }
    }
}

/// The path's parameters and the operation's, which replace those of the same name and place.
pub(super) fn collect<'a>(document: &Document<'a>, operation: &Operation<'a>) -> Result<Vec<Parameter<'a>>, String> {
    let mut found = IndexMap::new();
    for definition in operation.item.list("parameters").iter().chain(operation.definition.list("parameters")) {
        let definition = document.follow(definition)?;
        let (name, place) =
            definition.text("name").zip(definition.text("in")).ok_or("a parameter has no `name` or no `in`")?;
        found.insert((name, place), Parameter { name, place, definition });
    }
    Ok(found.into_values().collect())
}

/// Adds the parameters to `draft`, after its body and security, and gives the path with its placeholders.
pub(super) fn read<'a>(
    draft: &mut Draft<'_>,
    path: &str,
    parameters: &[Parameter<'a>],
    inliner: &mut Inliner<'_, 'a>,
) -> Result<Text, String> {
    let is_signed_in =
        draft.auth.is_some() || !draft.query.is_empty() || draft.headers.iter().any(|(name, _)| name != "Content-Type");
    let mut in_path = HashMap::new();
    for parameter in parameters.iter().filter(|parameter| parameter.place != "body") {
        let name = parameter.name;
        let is_set = match parameter.place {
            "query" => draft.query.iter().any(|(key, _)| key == name),
            "header" => draft.headers.iter().any(|(header, _)| header.eq_ignore_ascii_case(name)),
            _ => false,
        };
        let is_credential = parameter.is_credential();
        if is_set || (is_credential && is_signed_in && !parameter.is_required() && parameter.place != "formData") {
            continue;
        }
        let secret = || Text::from(Hidden::missing(name, format!("the whole {} parameter {name}", parameter.place)));
        match parameter.place {
            "path" if is_credential => drop(in_path.insert(name, secret())),
            "path" if path.contains(&format!("{{{name}}}")) => {
                let schema = url_schema(parameter, inliner, &mut draft.notes)?;
                in_path.insert(name, Piece::Argument(draft.add_argument("path", name, schema, true)).into());
            }
            "query" if is_credential => draft.query.push((name.to_owned(), secret())),
            "query" => query(draft, parameter, inliner)?,
            "formData" if is_credential && draft.sends_body() => {
                draft.properties().insert(name.to_owned(), json!({"const": ""}));
            }
            "formData" if draft.sends_body() => {
                let schema = url_schema(parameter, inliner, &mut draft.notes)?;
                draft.properties().insert(name.to_owned(), schema);
            }
            "header" | "cookie" => header(draft, parameter, inliner)?,
            "querystring" => return Err("it describes its query as one value, which sidecall cannot send".into()),
            _ => {}
        }
    }
    let path = if path.starts_with('/') { path.to_owned() } else { format!("/{path}") };
    Text::parse(&path, ("{", "}"), |name| {
        let undeclared = || Piece::Argument(draft.add_argument("path", name, json!({"type": "string"}), true)).into();
        Ok(Some(in_path.get(name).cloned().unwrap_or_else(undeclared)))
    })
}

/// sidecall sends a list as a repeated key. Where the API wants it joined, the model is asked for the joined text.
fn url_schema<'a>(
    parameter: &Parameter<'a>,
    inliner: &mut Inliner<'_, 'a>,
    notes: &mut Vec<String>,
) -> Result<Value, String> {
    let schema = parameter.schema(inliner)?;
    let Some(separator) = parameter.separator().filter(|_| schema["type"] == "array") else { return Ok(schema) };
    notes.push(format!("the model gives the list `{}` as one text, separated by {separator}", parameter.name));
    let choices: Vec<_> = schema["items"].list("enum").iter().map(as_text).collect();
    let choices = if choices.is_empty() { String::new() } else { format!(" Each is one of: {}.", choices.join(", ")) };
    let description = format!(
        "{} Several values are separated by {separator}.{choices}",
        schema.text("description").unwrap_or_default()
    );
    Ok(json!({"type": "string", "description": description}))
}

fn query<'a>(draft: &mut Draft<'_>, parameter: &Parameter<'a>, inliner: &mut Inliner<'_, 'a>) -> Result<(), String> {
    let (name, definition) = (parameter.name, parameter.definition);
    let schema = url_schema(parameter, inliner, &mut draft.notes)?;
    // An object under `content` is JSON text, which is how sidecall sends any object.
    if schema["type"] != "object" || definition.has_any(&["content"]) {
        draft.add_query_argument(name, schema, parameter.is_required());
        return Ok(());
    }
    let is_deep = definition["style"] == "deepObject";
    if schema.entries("properties").next().is_none() || (!is_deep && parameter.separator().is_some()) {
        let reason = format!("sidecall cannot spell the object `{name}` in a query as the API wants it");
        if parameter.is_required() {
            return Err(reason);
        }
        draft.note(format!("{reason}, so it was dropped"));
        return Ok(());
    }
    for (field, field_schema) in schema.entries("properties") {
        let key = if is_deep { format!("{name}[{field}]") } else { field.clone() };
        let is_required = parameter.is_required() && schema.list("required").iter().any(|required| required == field);
        draft.add_query_argument(&key, field_schema.clone(), is_required);
    }
    Ok(())
}

fn header<'a>(draft: &mut Draft<'_>, parameter: &Parameter<'a>, inliner: &mut Inliner<'_, 'a>) -> Result<(), String> {
    let (name, place) = (parameter.name, parameter.place);
    let is = |wanted: &str| place == "header" && name.eq_ignore_ascii_case(wanted);
    // sidecall sets these itself.
    if is("content-type")
        || is("idempotency-key") && draft.method != "GET"
        || is("authorization") && draft.auth.is_some()
    {
        return Ok(());
    }
    if !parameter.is_required() && !is("authorization") && !credential::is_api_key_name(name) {
        draft.note(format!("the optional {place} {name} is not sent"));
        return Ok(());
    }
    let schema = parameter.schema(inliner)?;
    let only_choice = if let [only] = schema.list("enum") { Some(only) } else { None };
    let value = match schema.set("default").or(only_choice).filter(|_| place == "header" && !parameter.is_credential())
    {
        Some(value) => Text::literal(&as_text(value)),
        None => Hidden::missing(name, format!("the whole {place} {name}, which the API requires")).into(),
    };
    if place == "cookie" {
        security::add_cookie(draft, name, value);
    } else {
        draft.headers.push((name.to_owned(), value));
    }
    Ok(())
}
