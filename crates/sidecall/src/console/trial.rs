//! Trying a tool by hand: a form made from its schema, run as a short call of its own.

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use serde_json::{Map, Value, json};
use sidecall_core::json;
use sidecall_core::outcome::Outcome;
use sidecall_core::record::DispatchResult;
use sidecall_core::retry::Effect;
use sidecall_core::tool::Tool;
use tokio::time::{sleep, timeout};

use super::form::{Fields, Posted};
use super::page::{Answer, Path, Section, go_to, sentence, with_status};
use super::session::Session;
use super::show::{self, Took};
use super::tools;
use crate::api::{ApiError, StartCall, body};
use crate::dispatch::{Dispatcher, Opening, ToolCall};
use crate::store::{RecordFilter, StoreError};
use crate::tenant::Tenant;

const LOOK_FOR_RECORD_EVERY: Duration = Duration::from_millis(100);

/// The fields of `POST /v1/calls` that are plain text, each with its label.
const CALL_TEXTS: [(&str, &str); 5] = [
    ("from_number", "From number"),
    ("to_number", "To number"),
    ("origin_domain", "Origin domain"),
    ("jurisdiction", "Jurisdiction"),
    ("call_id", "Call id"),
];

const CALL_CHOICES: [(&str, &str, [&str; 2]); 2] =
    [("channel", "Channel", ["phone", "web"]), ("direction", "Direction", ["inbound", "outbound"])];

#[derive(Debug, PartialEq)]
enum Control {
    Text,
    Number,
    /// Each choice as JSON, and as it is shown.
    Choice(Vec<(String, String)>),
    Json,
}

struct Parameter {
    name: String,
    hint: String,
    required: bool,
    control: Control,
}

impl Parameter {
    fn all(schema: &Value) -> Vec<Self> {
        let required = |name: &str| schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
        let properties = schema["properties"].as_object().into_iter().flatten();
        properties.map(|(name, property)| Self::of(name, property, required(name))).collect()
    }

    fn of(name: &str, property: &Value, required: bool) -> Self {
        let choice = |value: &Value| (value.to_string(), value.as_str().map_or(value.to_string(), str::to_owned));
        let types = property["type"].as_array().map_or(std::slice::from_ref(&property["type"]), Vec::as_slice);
        let types: Vec<_> = types.iter().filter_map(Value::as_str).filter(|kind| *kind != "null").collect();
        let control = match (property["enum"].as_array(), types.as_slice()) {
            (Some(values), _) => Control::Choice(values.iter().map(choice).collect()),
            (None, ["boolean"]) => Control::Choice([json!(true), json!(false)].iter().map(choice).collect()),
            (None, ["string"]) => Control::Text,
            (None, ["integer" | "number"]) => Control::Number,
            _ => Control::Json,
        };
        let mut hint = types;
        hint.extend(property["format"].as_str());
        hint.extend((control == Control::Json).then_some("as JSON"));
        let hint = [hint.join(", "), property["description"].as_str().unwrap_or_default().to_owned()];
        let hint = hint.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ");
        Self { name: name.to_owned(), hint, required, control }
    }

    fn field(&self) -> String {
        format!("argument.{}", self.name)
    }

    /// What is not JSON goes as text, for the tool's own check to judge as it would the model's.
    fn value(&self, fields: &Fields) -> Option<Value> {
        let text = Some(fields.get(&self.field())).filter(|text| !text.is_empty())?;
        let parsed = (self.control != Control::Text).then(|| json::parse(text).ok()).flatten();
        Some(parsed.unwrap_or_else(|| text.into()))
    }
}

fn variable_field(name: &str) -> String {
    format!("variable.{name}")
}

#[derive(Template)]
#[template(path = "trial.html")]
struct Trial<'a> {
    session: &'a Session,
    tool: &'a Tool,
    parameters: Vec<Parameter>,
    fields: &'a Fields,
    result: Option<DispatchResult>,
    problem: Option<String>,
}

impl<'a> Trial<'a> {
    fn of(session: &'a Session, tool: &'a Tool, fields: &'a Fields) -> Self {
        let parameters = Parameter::all(&tool.schema.inlined());
        Self { session, tool, parameters, fields, result: None, problem: None }
    }

    fn respond(&self) -> Answer {
        self.session.page(Section::Tools, &format!("Try {}", self.tool.name), self)
    }

    fn object(&self, field: &str, label: &str) -> Result<Map<String, Value>, ApiError> {
        let wrong = |error: ApiError| ApiError::invalid(format!("{label}: {}", error.error.message));
        body::parse(self.fields.get(field).as_bytes()).map_err(wrong)
    }

    /// None for a tool that runs at the start of a call, which is all there is to try of it.
    async fn run(&self) -> Result<(String, Option<DispatchResult>), ApiError> {
        let (fields, Session { app, tenant, .. }) = (self.fields, self.session);
        let mut arguments = self.object("arguments", "more arguments")?;
        arguments.extend(self.parameters.iter().filter_map(|each| Some((each.name.clone(), each.value(fields)?))));
        let mut vars = self.object("variables", "more variables")?;
        let named = self.tool.request.variables().iter();
        vars.extend(named.filter_map(|name| Some((name.clone(), fields.given(&variable_field(name))?.into()))));
        let turn = fields.given("turn").map(str::parse::<std::num::NonZeroU32>).transpose();
        let turn = turn.map_err(|_| ApiError::invalid("the turn is a whole number, from 1"))?.map(u32::from);

        let mut start = json!({"vars": vars});
        for name in CALL_TEXTS.map(|(name, _)| name).into_iter().chain(CALL_CHOICES.map(|(name, ..)| name)) {
            start[name] = json!(fields.given(name));
        }
        let opening = body::parse::<StartCall>(start.to_string().as_bytes())?.into_opening()?;
        let arguments = Some(Value::Object(arguments).to_string());
        let call = ToolCall { name: self.tool.name.clone(), arguments, turn, ..ToolCall::default() };
        // In a task of its own, or a browser that left would leave the call open.
        let running = tokio::spawn(short_call(app.dispatcher.clone(), tenant.clone(), opening, call));
        running.await.map_err(|error| StoreError::Down(error.to_string()))?
    }
}

/// Starts a call, runs the tool in it, and ends it whatever came of that.
async fn short_call(
    dispatcher: Arc<Dispatcher>,
    tenant: Arc<Tenant>,
    opening: Opening,
    call: ToolCall,
) -> Result<(String, Option<DispatchResult>), ApiError> {
    let opened = dispatcher.start_call(&tenant, opening).await?;
    // Going on would act inside someone's call, and then end it.
    if !opened.started {
        return Err(ApiError::invalid("there is a call with this id already; choose another, or leave it empty"));
    }
    let (call_id, tool) = (opened.call_id, &tenant.tools.tools[&call.name]);
    let result = if tool.on_call_start {
        // The start of a call waits only briefly for it, and the end would cancel it.
        timeout(tool.retry.longest(tool.timeout), until_recorded(&dispatcher, &tenant, &call_id, &tool.name))
            .await
            .ok();
        None
    } else {
        Some(dispatcher.dispatch(tenant.clone(), ToolCall { call_id: Some(call_id.clone()), ..call }).await)
    };
    dispatcher.end_call(&tenant, &call_id).await?;
    Ok((call_id, result.transpose()?))
}

/// Waits until the call has a final record of this tool, or the store fails.
async fn until_recorded(dispatcher: &Dispatcher, tenant: &Tenant, call_id: &str, name: &str) {
    let (call_id, name) = (Some(call_id.to_owned()), Some(name.to_owned()));
    let filter = RecordFilter { call_id, name, limit: 1, ..RecordFilter::default() };
    while let Ok(page) = dispatcher.store().of(tenant.key).list_records(filter.clone()).await
        && page.items.iter().all(|record| record.result.outcome == Outcome::Pending)
    {
        sleep(LOOK_FOR_RECORD_EVERY).await;
    }
}

pub(super) async fn show(session: Session, Path(name): Path) -> Answer {
    Trial::of(&session, tools::find(&session, &name)?, &Fields::default()).respond()
}

pub(super) async fn send(Path(name): Path, Posted { session, fields }: Posted) -> Answer {
    let trial = Trial::of(&session, tools::find(&session, &name)?, &fields);
    match trial.run().await {
        Ok((call_id, None)) => go_to(&show::call_url(&call_id)),
        Ok((_, result)) => Trial { result, ..trial }.respond(),
        Err(error) => with_status(error.status, Trial { problem: Some(sentence(&error)), ..trial }.respond()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_parameter_gets_its_control() {
        let choices = |pairs: [(&str, &str); 2]| Control::Choice(pairs.map(|(a, b)| (a.into(), b.into())).into());
        let cases = [
            (json!({"type": ["string", "null"]}), Control::Text),
            (json!({"type": "integer"}), Control::Number),
            (json!({"type": "boolean"}), choices([("true", "true"), ("false", "false")])),
            (json!({"enum": ["1", 2]}), choices([("\"1\"", "1"), ("2", "2")])),
            (json!({"type": "array"}), Control::Json),
            (json!(true), Control::Json),
        ];
        for (property, control) in cases {
            assert_eq!(Parameter::of("p", &property, false).control, control, "{property}");
        }
    }
}
