//! A request body as the tool's top-level parameters.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};
use sidecall_core::dialect::RequestFormat;

use super::Operation;
use super::inline::{Inliner, merge};
use super::parameters::Parameter;
use super::references::Document;
use crate::credential;
use crate::draft::Draft;
use crate::fields::Fields;
use crate::text::Text;

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";

pub(super) fn read<'a>(
    draft: &mut Draft<'_>,
    document: &Document<'a>,
    operation: &Operation<'a>,
    parameters: &[Parameter<'a>],
    inliner: &mut Inliner<'_, 'a>,
) -> Result<(), String> {
    let body = if document.is_swagger() {
        swagger_body(document, operation, parameters)
    } else {
        request_body(document, operation)?
    };
    let Some(Body { is_required, offers }) = body.filter(|body| !body.offers.is_empty()) else { return Ok(()) };
    let sendable = offers.iter().filter_map(|(media_type, schema)| Some((rank(media_type)?, *media_type, *schema)));
    let (media_type, schema) = match sendable.min_by_key(|(rank, ..)| *rank) {
        Some((_, media_type, schema)) if draft.sends_body() => (media_type, schema),
        Some(_) if is_required => {
            return Err(format!("it needs a body, and sidecall sends none with a {}", draft.method));
        }
        None if draft.sends_body() || is_required => {
            return Err(format!("its body is {}, which sidecall cannot send", offers[0].0));
        }
        _ => {
            draft.note(format!("its optional body was dropped: sidecall sends none with a {}", draft.method));
            return Ok(());
        }
    };
    let mut schema = match schema {
        Some(schema) => inliner.inline(schema)?,
        None => form_fields(parameters, inliner)?,
    };
    flatten_choices(&mut schema, &mut draft.notes);
    let schema = Value::Object(schema);
    if let Some(kind) =
        schema.text("type").filter(|kind| *kind != "object").or(schema.has_any(&["items"]).then_some("array"))
    {
        return Err(format!("its body is of type {kind}, and a tool's arguments are an object"));
    }
    let kept = ["properties", "required", "additionalProperties"].into_iter();
    draft.parameters = kept.filter_map(|key| Some((key.to_owned(), schema.get(key)?.clone()))).collect();
    if !schema.has_any(&["properties", "additionalProperties"]) {
        draft.parameters.insert("additionalProperties".into(), true.into());
    }
    hide_api_keys(draft, &schema);

    if essence(media_type) == FORM {
        draft.format = Some(RequestFormat::Form);
        if draft.properties().values().any(|field| field["type"] == "object" || field["items"]["type"] == "object") {
            draft.note("an object in its form is sent as JSON text, not as `name[key]` fields");
        }
    } else if essence(media_type) != JSON && !media_type.contains('*') {
        draft.headers.push(("Content-Type".into(), Text::literal(media_type)));
    }
    Ok(())
}

struct Body<'a> {
    is_required: bool,
    /// Media types and their schemas. Swagger's form fields are parameters, and have no schema here.
    offers: Vec<(&'a str, Option<&'a Value>)>,
}

fn request_body<'a>(document: &Document<'a>, operation: &Operation<'a>) -> Result<Option<Body<'a>>, String> {
    let Some(body) = operation.definition.set("requestBody") else { return Ok(None) };
    let body = document.follow(body)?;
    let offers =
        body.entries("content").map(|(media_type, content)| (media_type.as_str(), Some(&content["schema"]))).collect();
    Ok(Some(Body { is_required: body.is_on("required"), offers }))
}

fn swagger_body<'a>(
    document: &Document<'a>,
    operation: &Operation<'a>,
    parameters: &[Parameter<'a>],
) -> Option<Body<'a>> {
    let owner = if operation.definition.has_any(&["consumes"]) { operation.definition } else { document.root };
    let consumed: Vec<&str> = owner.list("consumes").iter().filter_map(Value::as_str).collect();
    if let Some(body) = parameters.iter().find(|parameter| parameter.place == "body") {
        let types = if consumed.is_empty() { vec![JSON] } else { consumed };
        let offers = types.into_iter().map(|media_type| (media_type, Some(&body.definition["schema"]))).collect();
        return Some(Body { is_required: body.is_required(), offers });
    }
    let fields: Vec<_> = parameters.iter().filter(|parameter| parameter.place == "formData").collect();
    let consumes = |wanted| consumed.iter().any(|media_type| essence(media_type) == wanted);
    let is_multipart = fields.iter().any(|field| field.definition["type"] == "file")
        || (consumes("multipart/form-data") && !consumes(FORM));
    let offers = vec![(if is_multipart { "multipart/form-data" } else { FORM }, None)];
    (!fields.is_empty()).then(|| Body { is_required: fields.iter().any(|field| field.is_required()), offers })
}

fn form_fields<'a>(parameters: &[Parameter<'a>], inliner: &mut Inliner<'_, 'a>) -> Result<Map<String, Value>, String> {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for field in parameters.iter().filter(|parameter| parameter.place == "formData") {
        properties.insert(field.name.to_owned(), field.schema(inliner)?);
        required.extend(field.is_required().then_some(field.name));
    }
    Ok(Map::from_iter([("properties".into(), properties.into()), ("required".into(), required.into())]))
}

fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// The order of preference among the media types that sidecall can send.
fn rank(media_type: &str) -> Option<u8> {
    match essence(media_type).as_str() {
        JSON => Some(0),
        json if json.ends_with("+json") || json == "text/json" => Some(1),
        FORM => Some(2),
        "*/*" | "application/*" => Some(3),
        _ => None,
    }
}

/// Providers want one object at the top, so a choice of bodies becomes all their properties, required where all agree.
fn flatten_choices(schema: &mut Map<String, Value>, notes: &mut Vec<String>) {
    let Some(Value::Array(choices)) = schema.shift_remove("anyOf") else { return };
    let mut objects = Vec::new();
    for choice in &choices {
        let mut choice = choice.as_object().cloned().unwrap_or_default();
        flatten_choices(&mut choice, notes);
        objects.extend(choice.get("type").is_none_or(|kind| kind == "object").then_some(Value::Object(choice)));
    }
    let Some(first) = objects.first() else { return drop(schema.insert("type".into(), choices[0]["type"].clone())) };
    let mut variants = IndexMap::<&String, Vec<&Value>>::new();
    for (name, property) in objects.iter().flat_map(|object| object.entries("properties")) {
        let known = variants.entry(name).or_default();
        known.extend((!known.contains(&property)).then_some(property));
    }
    let required =
        first.list("required").iter().filter(|name| objects.iter().all(|it| it.list("required").contains(name)));
    let mut flat = Map::from_iter([("required".to_owned(), required.cloned().collect())]);
    if !variants.is_empty() {
        let either =
            |variants: Vec<&Value>| if let [only] = variants[..] { only.clone() } else { json!({"anyOf": variants}) };
        flat.insert(
            "properties".into(),
            variants.into_iter().map(|(name, variants)| (name, either(variants))).collect(),
        );
    }
    if objects.iter().any(|object| object.has_any(&["additionalProperties"])) {
        flat.insert("additionalProperties".into(), true.into());
    }
    merge(schema, flat);
    if objects.len() > 1 {
        notes.push(
            "its body is a choice of shapes; the model gets all their fields, and the endpoint checks the mix".into(),
        );
    }
}

/// The model is not asked for the caller's own key. An empty constant of such a name becomes a `${NAME}`.
fn hide_api_keys(draft: &mut Draft<'_>, schema: &Value) {
    for name in
        schema.list("required").iter().filter_map(Value::as_str).filter(|name| credential::is_api_key_name(name))
    {
        draft.properties().insert(name.to_owned(), json!({"const": ""}));
    }
}
