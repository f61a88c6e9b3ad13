//! What valid files compile to.

use std::time::Duration;

use super::*;
use crate::context::{CallDetails, Context, Vars};
use crate::dialect::Dialect;
use crate::request::{Request, Stamp};
use crate::retry::{Effect, Retry};
use crate::time::Millis;

fn set(file: Value) -> ToolSet {
    try_compile(&file).unwrap()
}

fn names<'a>(tools: impl Iterator<Item = &'a std::sync::Arc<Tool>>) -> Vec<&'a str> {
    tools.map(|tool| tool.name.as_str()).collect()
}

fn request(tool: &Tool, arguments: Value) -> Request {
    let context =
        Context { tenant_id: "t", call_id: "1", details: &CallDetails::default(), turn: 1, vars: &Vars::new() };
    let arguments = tool.schema.check(arguments.as_object().unwrap().clone(), &mut Vec::new()).unwrap();
    tool.request.build(&arguments, &context, Stamp { nonce: 1, now: Millis(0) }).unwrap()
}

#[test]
fn all_three_top_level_shapes_are_one_file() {
    for tool in [native("a", json!({"$schema": "s"})), audact("a", json!({}))] {
        let map = json!({"tools": [tool]});
        for file in [tool.clone(), json!([tool]), map.clone()] {
            assert_eq!(names(set(file.clone()).offered(None)), ["a"]);
            assert_eq!(normalize(file), map);
        }
        assert_eq!(name_of(&tool), Some("a"));
    }
    let empty = set(json!({"$schema": "s", "tools": null}));
    assert_eq!((empty.tools.len(), empty.retention_days, empty.record), (0, 30, RecordLevel::Full));
    assert_eq!(empty.tenant_id, DEFAULT_TENANT_ID);
    let full = set(json!({"tenant_id": "t-1", "retention_days": 7, "record": "metadata"}));
    assert_eq!((full.tenant_id.as_str(), full.retention_days, full.record), ("t-1", 7, RecordLevel::Metadata));
}

#[test]
fn a_tools_own_settings_come_before_the_defaults_and_those_before_the_dialects() {
    let tools = json!([
        native("plain", json!({"timeout": null, "retry": null, "response": null})),
        native("own", json!({"dialect": "vapi", "timeout": 0.5, "retry": "safe"})),
        audact("audact", json!({"execution": {"timeout_ms": 0}, "headers": null})),
        audact("millis", json!({"execution": {"timeout_ms": 1}})),
        native("hook", json!({"endpoint": null})),
    ]);
    let settings = |defaults: Value| -> Vec<_> {
        let set = set(json!({"tools": tools, "defaults": defaults, "webhook_url": URL}));
        set.tools.values().map(|tool| (tool.dialect, tool.timeout.as_millis(), tool.retry)).collect()
    };
    use {Dialect::*, Retry::*};
    assert_eq!(
        settings(Value::Null),
        [
            (Thunderphone, 20_000, Safe),
            (Vapi, 500, Safe),
            (Audact, 120_000, AnyFailure),
            (Audact, 1, AnyFailure),
            (Thunderphone, 20_000, Safe)
        ]
    );
    assert_eq!(
        settings(json!({"dialect": "retell", "timeout": 8, "retry": "never"})),
        [
            (Retell, 8000, Never),
            (Vapi, 500, Safe),
            (Audact, 8000, Never),
            (Audact, 1, Never),
            (Thunderphone, 8000, Never)
        ]
    );
}

#[test]
fn the_effect_follows_the_method() {
    let effect = |tool| set(tool).tools[0].effect;
    assert_eq!(effect(endpoint(json!({"method": "get"}))), Effect::Read);
    assert_eq!(effect(endpoint(json!({"method": "Delete"}))), Effect::Write);
    assert_eq!(effect(native("a", json!({"effect": "idempotent"}))), Effect::Idempotent);
}

#[test]
fn only_two_dialects_use_the_tenants_secret() {
    let tenant = Inherited { signing_secrets: vec!["whsec_c2VjcmV0".to_owned()], ..Inherited::default() };
    let is_signed = |dialect: &Dialect| {
        compile(&native("a", json!({"dialect": dialect})), &lookup, &tenant).unwrap().tools[0].request.is_signed()
    };
    let signed: Vec<_> = Dialect::ALL.iter().copied().filter(is_signed).collect();
    assert_eq!(signed, [Dialect::Thunderphone, Dialect::StandardWebhooks]);
}

#[test]
fn an_audact_tool_becomes_the_native_one() {
    let set = set(audact(
        "a",
        json!({
            "parameters": {"type": "object"},
            "args_only": true,
            "headers": [{"key": "X-Key", "value": "${KEY}"}],
            "query_params": [{"key": "v", "mode": "const", "value": "2"}, {"key": "city", "mode": "description", "value": "Where"}],
            "response_vars": [{"name": "id", "json_path": "data.id"}],
            "execution": {"speak_during": {"enabled": true, "text": "One moment."}, "model_override": {"a": 1}},
            "speech": [{"after": 3, "text": "Still here."}],
            "tool_id": 7,
        }),
    ));
    let tool = &set.tools[0];
    assert!(set.has_audact);
    assert_eq!(tool.schema.visible()["properties"], json!({"city": {"type": "string", "description": "Where"}}));
    let sent = request(tool, json!({"city": "Gent", "free": 1}));
    assert_eq!((sent.target.as_str(), &sent.body[..]), ("/a?v=2&city=Gent", &br#"{"free":1}"#[..]));
    assert_eq!(sent.headers(&sent.method, &sent.target, &sent.body, Millis(0))["x-key"], "key-of-twelve-chars");
    assert_eq!(request(tool, json!({})).target, "/a?v=2");
    assert_eq!((tool.response.vars[0].0.as_str(), tool.response.vars[0].1.to_string()), ("id", "data.id".to_owned()));
    assert_eq!(tool.speech.iter().map(|line| line.after).collect::<Vec<_>>(), [Duration::ZERO, Duration::from_secs(3)]);
}

#[test]
fn names_are_expanded_once_in_every_string() {
    let parameters = json!({"type": "object", "properties": {
        "shop": {"enum": ["${SHOP}"]}, "key": {"const": "${KEY}"}, "price": {"const": "$${KEY}"},
    }});
    let file = json!({
        "function": {"name": "a", "description": "For ${SHOP}, in $${CURRENCY}", "parameters": parameters},
        "endpoint": {"url": "${HOST}/a", "query": {"n": 2, "all": true}},
    });
    assert_eq!(Vec::from_iter(secret_names(&file)), ["HOST", "KEY", "SHOP"]);
    let tool = &set(file).tools[0];
    assert_eq!(tool.description, "For Luigi's, in ${CURRENCY}");
    assert_eq!(tool.request.masked_url(), "https://env.example.com/a?n=2&all=true");
    let sent = request(tool, json!({"shop": "Luigi's"}));
    assert_eq!(sent.body, r#"{"key":"key-of-twelve-chars","price":"${KEY}","shop":"Luigi's"}"#);
    assert_eq!(sent.masked_body(), r#"{"key":"********","price":"${KEY}","shop":"Luigi's"}"#);
}

#[test]
fn an_agent_has_its_own_tools_only() {
    let elsewhere = json!({"endpoint": {"url": "https://other.example.com"}});
    let tools = [
        native("a", json!({})),
        native("b", json!({})),
        native("c", elsewhere),
        native("who", json!({"on_call_start": true})),
    ];
    let set = set(json!({"tools": tools, "agents": {"desk": ["b", "who", "b"], "none": []}}));
    assert_eq!(names(set.offered(None)), ["a", "b", "c"]);
    assert_eq!(names(set.one_per_origin(None)), ["a", "c"]);
    assert_eq!(names(set.offered(Some("desk"))), ["b"]);
    assert_eq!(names(set.at_call_start(Some("desk"))), ["who"]);
    assert!(
        set.find(Some("desk"), "b").is_some()
            && set.find(Some("desk"), "a").is_none()
            && set.find(None, "who").is_none()
    );
    assert!(set.has_agent("none") && !set.has_agent("gone") && set.find(Some("gone"), "a").is_none());
}

#[test]
fn notes_name_the_tools_they_are_about() {
    let tools = [
        native("a", json!({})),
        native("b", json!({"endpoint": {"url": "https://other.example.com"}})),
        audact("repeats", json!({})),
        audact("reads", json!({"method": "GET", "signing_secret": "own"})),
        native("hook", json!({"endpoint": null, "dialect": "vapi"})),
    ];
    let set = set(json!({"tools": tools, "signing_secret": ["old", "new"], "webhook_url": URL}));
    let notes: Vec<_> = set.notes().iter().map(|note| (note.kind, note.tools.join(" "))).collect();
    use NoteKind::*;
    let wanted = [(Unsigned, "repeats"), (SharedSecret, "a b hook"), (MayRepeat, "repeats"), (IgnoredSetting, "hook")];
    assert_eq!(notes, wanted.map(|(kind, tools)| (kind, tools.to_owned())));
}

#[test]
fn a_receivers_key_depends_on_its_url_alone() {
    let key = |url: &str, secret: &str| {
        set(json!({"notifications": [{"url": url, "signing_secret": secret}]})).notifications[0].key.clone()
    };
    assert_eq!(key(URL, "one"), key(URL, "two"));
    assert_ne!(key(URL, "one"), key("${HOST}", "one"));
}

#[test]
fn a_client_certificate_is_judged_once_at_its_first_use() {
    let tools =
        [audact("a", json!({"client_certificate": "${KEY}"})), audact("b", json!({"client_certificate": "${KEY}"}))];
    let mistakes = set(json!(tools)).check_certificates(|pem| Err(format!("{} bytes", pem.len()))).unwrap_err();
    let found: Vec<_> = mistakes.iter().map(|mistake| (mistake.pointer.as_str(), mistake.problem.as_str())).collect();
    assert_eq!(found, [("/0/client_certificate", "19 bytes")]);
}

#[test]
fn tools_share_a_schema_only_if_it_is_written_the_same() {
    let tool =
        |name: &str, properties: Value| json!({"function": {"name": name, "parameters": {"properties": properties}}});
    let tools = [
        tool("a", json!({"x": {}, "y": {}})),
        tool("b", json!({"x": {}, "y": {}})),
        tool("c", json!({"y": {}, "x": {}})),
    ];
    let file = json!({"webhook_url": "https://example.com", "tools": tools});
    let set = crate::tool::compile(&file, &|_| None, &Inherited::default()).unwrap();
    let shares = |name: &str| std::sync::Arc::ptr_eq(&set.tools["a"].schema, &set.tools[name].schema);
    assert!(shares("b") && !shares("c"));
}
