use serde_json::json;

use super::*;
use crate::context::{CallDetails, Direction};
use crate::testing::{SampleCall, object};

const ARGS: &str = r#"{"party":{"name":"Zoë","size":2},"when":"noon"}"#;

fn full_call() -> SampleCall {
    let mut call = SampleCall::with(json!({"id": 7, "a": "\""}));
    call.details.agent = Some("desk".into());
    call.details.jurisdiction = Some("NL".into());
    call.details.metadata = Some(object(json!({"z": 1, "m": 2})));
    call
}

fn web_call() -> SampleCall {
    SampleCall { details: CallDetails { channel: Channel::Web, ..Default::default() }, ..SampleCall::with(json!({})) }
}

/// The body with `ARGS` for the arguments, having checked that it is canonical.
fn body(call: &SampleCall, detailed: bool, write: fn(&Envelope) -> Vec<u8>) -> String {
    let args = object(json!({"when": "noon", "party": {"size": 2, "name": "Zoë"}}));
    let bytes = write(&Envelope { name: "book", args: &args, context: &call.context(), detailed });
    let body = String::from_utf8(bytes).unwrap();
    assert_eq!(json::canonical(&json::parse(&body).unwrap()), body);
    body.replace(ARGS, "ARGS")
}

#[test]
fn standard_is_the_arguments() {
    assert_eq!(body(&full_call(), true, |envelope| envelope.standard()), "ARGS");
}

#[test]
fn audact_holds_the_variables_and_no_metadata() {
    let wanted = concat!(
        r#"{"args":ARGS,"call":{"call_id":"77","direction":"inbound","jurisdiction":"NL","tenant_id":"t-1","turn":3,"#,
        r#""vars":{"a":"\"","id":7}},"name":"book"}"#
    );
    assert_eq!(body(&full_call(), true, |envelope| envelope.audact()), wanted);
    assert!(body(&web_call(), false, |envelope| envelope.audact()).contains(r#""jurisdiction":"","#));
}

#[test]
fn retell_has_the_details_that_are_known_only_in_its_own_dialect() {
    let retell = |call, detailed| body(&call, detailed, |envelope| envelope.retell());
    assert_eq!(retell(full_call(), false), r#"{"args":ARGS,"call":{"call_id":"77"},"name":"book"}"#);
    let phone = concat!(
        r#"{"args":ARGS,"call":{"agent_id":"desk","call_id":"77","call_type":"phone_call","direction":"inbound","#,
        r#""from_number":"+15550100","metadata":{"m":2,"z":1},"retell_llm_dynamic_variables":{"a":"\"","id":7},"#,
        r#""to_number":"+15550199"},"name":"book"}"#
    );
    assert_eq!(retell(full_call(), true), phone);
    let web = concat!(
        r#"{"args":ARGS,"call":{"call_id":"77","call_type":"web_call","direction":"inbound","#,
        r#""retell_llm_dynamic_variables":{}},"name":"book"}"#
    );
    assert_eq!(retell(web_call(), true), web);
}

#[test]
fn vapi_has_the_details_that_are_known_only_in_its_own_dialect() {
    let tool_call = r#"{"function":{"arguments":ARGS,"name":"book"},"id":"call_1","type":"function"}"#;
    let ending = concat!(
        r#""toolWithToolCallList":[{"function":{"name":"book"},"toolCall":CALL,"type":"function"}],"#,
        r#""type":"tool-calls"}}"#
    );
    let vapi = |call, detailed| {
        let body = body(&call, detailed, |envelope| envelope.vapi("call_1", Millis(5)));
        body.replace(tool_call, "CALL").strip_suffix(ending).unwrap().to_owned()
    };
    assert_eq!(vapi(full_call(), false), r#"{"message":{"call":{"id":"77"},"timestamp":5,"toolCallList":[CALL],"#);
    let mut outbound = full_call();
    outbound.details.direction = Direction::Outbound;
    let phone = concat!(
        r#"{"message":{"assistant":{"variableValues":{"a":"\"","id":7}},"call":{"assistantId":"desk","#,
        r#""customer":{"number":"+15550199"},"id":"77","metadata":{"m":2,"z":1}},"customer":{"number":"+15550199"},"#,
        r#""phoneNumber":{"number":"+15550100"},"timestamp":5,"toolCallList":[CALL],"toolCalls":[CALL],"#
    );
    assert_eq!(vapi(outbound, true), phone);
    let web = concat!(
        r#"{"message":{"assistant":{"variableValues":{}},"call":{"id":"77"},"timestamp":5,"toolCallList":[CALL],"#,
        r#""toolCalls":[CALL],"#
    );
    assert_eq!(vapi(web_call(), true), web);
}

#[test]
fn a_webhook_request_depends_on_the_channel() {
    let phone = concat!(
        r#"{"data":{"arguments":ARGS,"call_id":77,"from_number":"+15550100","to_number":"+15550199","#,
        r#""tool_name":"book"},"type":"telephony.tool"}"#
    );
    assert_eq!(body(&full_call(), false, |envelope| envelope.webhook()), phone);
    let web = r#"{"data":{"arguments":ARGS,"call_id":77,"origin_domain":null,"tool_name":"book"},"type":"web.tool"}"#;
    assert_eq!(body(&web_call(), false, |envelope| envelope.webhook()), web);
}

#[test]
fn only_a_plain_decimal_id_below_two_to_the_53_is_a_number() {
    assert_eq!([number_or_text("0"), number_or_text("9007199254740991")], [0, 9_007_199_254_740_991_u64]);
    for id in ["9007199254740992", "007", "+7", "-7", "7.0", "c-1", ""] {
        assert_eq!(number_or_text(id), id);
    }
}
