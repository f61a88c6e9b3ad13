//! The JSON that each platform wraps around a tool's arguments.
//!
//! Envelopes are written straight to bytes. They are canonical because each function names its keys in sorted order,
//! which the tests check.

mod writer;

use serde_json::{Map, Value};

use self::writer::Object;
use crate::context::{Channel, Context};
use crate::json;
use crate::time::Millis;

/// The largest id that a JavaScript endpoint can read as a number without changing it.
const MAX_NUMERIC_ID: u64 = (1 << 53) - 1;

pub(crate) struct Envelope<'a> {
    pub name: &'a str,
    pub args: &'a Map<String, Value>,
    pub context: &'a Context<'a>,
    /// Add the call's details as the platform itself does. ThunderPhone's versions of these formats have none.
    pub detailed: bool,
}

impl Envelope<'_> {
    pub(crate) fn standard(&self) -> Vec<u8> {
        let mut body = Vec::with_capacity(128);
        json::write_canonical_map(&mut body, self.args);
        body
    }

    pub(crate) fn audact(&self) -> Vec<u8> {
        let Context { tenant_id, call_id, details, turn, vars } = *self.context;
        self.named_call(|call| {
            call.field("call_id", call_id)
                .field("direction", details.direction.as_str())
                .field("jurisdiction", details.jurisdiction.as_deref().unwrap_or(""))
                .field("tenant_id", tenant_id)
                .field("turn", &Value::from(turn))
                .field("vars", vars);
        })
    }

    pub(crate) fn retell(&self) -> Vec<u8> {
        let Context { call_id, details, vars, .. } = *self.context;
        if !self.detailed {
            return self.named_call(|call| _ = call.field("call_id", call_id));
        }
        self.named_call(|call| {
            call.optional("agent_id", details.agent.as_deref())
                .field("call_id", call_id)
                .field("call_type", if details.channel == Channel::Web { "web_call" } else { "phone_call" })
                .field("direction", details.direction.as_str())
                .optional("from_number", details.from_number.as_deref())
                .optional("metadata", details.metadata.as_ref())
                .field("retell_llm_dynamic_variables", vars)
                .optional("to_number", details.to_number.as_deref());
        })
    }

    fn named_call(&self, call: impl FnOnce(&mut Object)) -> Vec<u8> {
        writer::document(|body| _ = body.field("args", self.args).object("call", call).field("name", self.name))
    }

    pub(crate) fn vapi(&self, tool_call_id: &str, now: Millis) -> Vec<u8> {
        let tool_call = writer::Raw(writer::document(|call| {
            call.object("function", |function| _ = function.field("arguments", self.args).field("name", self.name))
                .field("id", tool_call_id)
                .field("type", "function");
        }));
        let with_tool = writer::Raw(writer::document(|tool| {
            tool.object("function", |function| _ = function.field("name", self.name))
                .field("toolCall", &tool_call)
                .field("type", "function");
        }));
        let (tool_calls, with_tools) = (writer::ListOf(&tool_call), writer::ListOf(&with_tool));
        writer::document(|body| {
            body.object("message", |message| {
                self.vapi_call(message);
                message
                    .field("timestamp", &Value::from(now.0))
                    .field("toolCallList", &tool_calls)
                    .optional("toolCalls", self.detailed.then_some(&tool_calls))
                    .field("toolWithToolCallList", &with_tools)
                    .field("type", "tool-calls");
            });
        })
    }

    fn vapi_call(&self, message: &mut Object) {
        let Context { call_id, details, vars, .. } = *self.context;
        if !self.detailed {
            message.object("call", |call| _ = call.field("id", call_id));
            return;
        }
        let party = |number: &str| writer::Raw(writer::document(|party| _ = party.field("number", number)));
        let customer = details.customer_number().map(party);
        message
            .object("assistant", |assistant| _ = assistant.field("variableValues", vars))
            .object("call", |call| {
                call.optional("assistantId", details.agent.as_deref())
                    .optional("customer", customer.as_ref())
                    .field("id", call_id)
                    .optional("metadata", details.metadata.as_ref());
            })
            .optional("customer", customer.as_ref())
            .optional("phoneNumber", details.agent_number().map(party).as_ref());
    }

    pub(crate) fn webhook(&self) -> Vec<u8> {
        let Context { call_id, details, .. } = *self.context;
        let phone = details.channel == Channel::Phone;
        writer::document(|body| {
            body.object("data", |data| {
                data.field("arguments", self.args)
                    .field("call_id", &number_or_text(call_id))
                    .optional("from_number", phone.then_some(&details.from_number))
                    .optional("origin_domain", (!phone).then_some(&details.origin_domain))
                    .optional("to_number", phone.then_some(&details.to_number))
                    .field("tool_name", self.name);
            })
            .field("type", event_type(details.channel));
        })
    }
}

/// The `type` of a webhook request, and of a notification.
pub fn event_type(channel: Channel) -> &'static str {
    match channel {
        Channel::Phone => "telephony.tool",
        Channel::Web => "web.tool",
    }
}

/// A number only if that loses nothing: `007` and `+7` stay text.
fn number_or_text(id: &str) -> Value {
    match id.parse::<u64>() {
        Ok(number) if number <= MAX_NUMERIC_ID && number.to_string() == id => number.into(),
        _ => id.into(),
    }
}

#[cfg(test)]
mod tests;
