//! Each mistake is found once, in its place.

use proptest::prelude::*;

use super::*;

/// Each case is a file, and the pointer and some words of its only mistake.
fn assert_each(cases: Vec<(Value, &str, &str)>) {
    for (file, pointer, words) in cases {
        let mistakes = try_compile(&file).err().unwrap_or_default();
        let is_right = matches!(&mistakes[..], [only] if only.pointer == pointer && only.to_string().contains(words));
        assert!(is_right, "{file}\nwanted {pointer}: {words}\ngot {mistakes:#?}");
    }
}

fn tool(more: Value) -> Value {
    native("a", more)
}

fn function(parameters: Value) -> Value {
    json!({"name": "a", "parameters": parameters})
}

#[test]
fn keys_and_types() {
    assert_each(vec![
        (json!("text"), "", "no tool file"),
        (json!({"tool": []}), "/tool", "did you mean `tools`?"),
        (json!([1]), "/0", "expected a map"),
        (tool(json!({"timout": 3})), "/timout", "did you mean `timeout`?"),
        (tool(json!({"onCallStart": true})), "/onCallStart", "did you mean `on_call_start`?"),
        (tool(json!({"headers": {}})), "/headers", "move it under `endpoint`"),
        (tool(json!({"\u{a0}once": true})), "/\u{a0}once", "`\\u{a0}once`; did you mean `once`?"),
        (tool(json!({"colour": 1})), "/colour", "the keys here are"),
        (endpoint(json!({"timeout": 3})), "/endpoint/timeout", "one level up"),
        (tool(json!({"endpoint": {"uri": URL}})), "/endpoint/uri", "did you mean `url`?"),
        (tool(json!({"endpoint": {}})), "/endpoint", "`url` is missing"),
        (tool(json!({"dialect": "ThunderPhone"})), "/dialect", "did you mean `thunderphone`?"),
        (tool(json!({"retry": "any-failure"})), "/retry", "did you mean `any_failure`?"),
        (endpoint(json!({"request_format": "webhook"})), "/endpoint/request_format", "not one of"),
        (endpoint(json!({"method": "HEAD"})), "/endpoint/method", "not one of"),
        (endpoint(json!({"headers": {"V": 1.5}})), "/endpoint/headers/V", "put it in quotes"),
        (endpoint(json!({"query": {"a": null}})), "/endpoint/query/a", "found nothing"),
        (tool(json!({"once": "yes"})), "/once", "`true` or `false`"),
        (tool(json!({"timeout": "20s"})), "/timeout", "no unit"),
        (tool(json!({"response": {"select": "a"}})), "/response/select", "put it in `[`"),
        (tool(json!({"response": {"max_chars": 1}})), "/response/max_chars", "a whole number from"),
        (json!({"retention_days": 0}), "/retention_days", "from 1 to"),
    ]);
}

#[test]
fn values() {
    let oauth2 = |url: &str| json!({"auth": {"oauth2": {"token_url": url, "client_id": "i", "client_secret": "s"}}});
    assert_each(vec![
        (native("crm/find", json!({})), "/function/name", "call it `crm_find`"),
        (native(&"a".repeat(65), json!({})), "/function/name", "1 to 64"),
        (json!([tool(json!({})), audact("a", json!({}))]), "/1/name", "duplicate name"),
        (tool(json!({"timeout": 180.5})), "/timeout", "180 s or less"),
        (tool(json!({"timeout": 0})), "/timeout", "out of range"),
        (tool(json!({"timeout": 8000})), "/timeout", "did you mean 8?"),
        (json!({"defaults": {"timeout": -1}, "tools": [tool(json!({}))]}), "/defaults/timeout", "out of range"),
        (
            json!({"defaults": {"timeout": 200}, "tools": [tool(json!({})), native("b", json!({}))]}),
            "/defaults/timeout",
            "thunderphone",
        ),
        (
            tool(json!({"function": function(json!({"properties": {"x": {"$ref": URL}}}))})),
            "/function/parameters/properties/x/$ref",
            "$ref",
        ),
        (
            tool(json!({"function": function(json!({"properties": {"x": {"const": "{{"}}}))})),
            "/function/parameters/properties/x/const",
            "{{",
        ),
        (endpoint(json!({"url": "https://{{host}}/a"})), "/endpoint/url", "host"),
        (endpoint(json!({"query": {"q": "{{args.absent}}"}})), "/endpoint/query/q", "absent"),
        (endpoint(json!({"headers": {"Host": "a"}})), "/endpoint/headers/Host", "Host"),
        (endpoint(json!({"headers": {"A": "1", "a": "2"}})), "/endpoint/headers/a", "twice"),
        (endpoint(json!({"url": "${UNSET}", "headers": {"A": "${UNSET}"}})), "/endpoint/url", "`UNSET` is not set"),
        (endpoint(json!({"headers": {"A": "${a b}"}})), "/endpoint/headers/A", "$${"),
        (endpoint(json!({"headers": {"A": "********"}})), "/endpoint/headers/A", "a mask"),
        (endpoint(json!({"auth": {}})), "/endpoint/auth", "exactly one"),
        (endpoint(oauth2("ftp://a.example")), "/endpoint/auth/oauth2/token_url", "https://"),
        (endpoint(oauth2("https://a.example/{{x}}")), "/endpoint/auth/oauth2/token_url", "placeholder"),
        (tool(json!({"signing_secret": "${EMPTY}"})), "/signing_secret", "empty"),
        (json!({"signing_secret": []}), "/signing_secret", "1 to 8"),
        (json!({"webhook_url": "example.com"}), "/webhook_url", "https://"),
        (tool(json!({"response": {"vars": {"call.id": "id"}}})), "/response/vars/call.id", "built in"),
        (tool(json!({"response": {"vars": {"id": "a.*"}}})), "/response/vars/id", "one value"),
        (tool(json!({"response": {"require": ["a..b"]}})), "/response/require/0", "dot path"),
        (tool(json!({"speech": [{"after": -1, "text": "a"}]})), "/speech/0/after", "out of range"),
        (tool(json!({"speech": [{"text": "{{args.x}}"}]})), "/speech/0/text", "no parameter"),
    ]);
}

#[test]
fn contradictions() {
    let required = function(json!({"type": "object", "properties": {"x": {}}, "required": ["x"]}));
    let notify = |url: &str, secret: Value| json!({"webhook_url": URL, "signing_secret": "${KEY}", "notifications": [{"url": url, "signing_secret": secret}]});
    assert_each(vec![
        (tool(json!({"endpoint": null})), "", "webhook_url"),
        (tool(json!({"effect": "read", "once": true})), "/once", "read"),
        (tool(json!({"function": required, "on_call_start": true})), "/on_call_start", "required"),
        (
            json!({"tools": [native("book", json!({}))], "agents": {"x": ["bok"]}}),
            "/agents/x/0",
            "did you mean `book`?",
        ),
        (notify("https://API.example.com:443/a/", json!("own")), "/notifications/0/url", "request to act"),
        (
            notify("${HOST}", json!(["own", "key-of-twelve-chars"])),
            "/notifications/0/signing_secret/1",
            "request to act",
        ),
        (notify("${HOST}", Value::Null), "/notifications/0", "`signing_secret` is missing"),
    ]);
}

#[test]
fn an_audact_tools_mistakes_use_its_own_keys() {
    let config = |more| audact("a", more);
    let id = json!({"name": "id", "json_path": "id"});
    assert_each(vec![
        (json!({"name": "a"}), "", "`url` is missing"),
        (config(json!({"execution": {"timeout_ms": 300_001}})), "/execution/timeout_ms", "300000"),
        (config(json!({"execution": {"timeout_ms": -1}})), "/execution/timeout_ms", "300000"),
        (config(json!({"execution": {"timeout_ms": 5}, "timeout": 5})), "/execution/timeout_ms", "remove one"),
        (
            config(json!({"execution": {"speak_during": {"enabled": true, "text": "{{"}}})),
            "/execution/speak_during/text",
            "{{",
        ),
        (config(json!({"headers": [{"key": "X-Signature", "value": "1"}]})), "/headers/0/value", "X-Signature"),
        (config(json!({"headers": {"A": "1"}})), "/headers", "a list of maps with `key`, `value`"),
        (
            config(json!({"query_params": [{"key": "a", "mode": "konst", "value": ""}]})),
            "/query_params/0/mode",
            "did you mean `const`?",
        ),
        (config(json!({"response_vars": [id, id]})), "/response_vars/1/json_path", "twice"),
        (config(json!({"args_only": true, "request_format": "vapi"})), "/request_format", "args_only"),
    ]);
}

#[test]
fn one_mistake_hides_no_other() {
    let file = json!({
        "function": {"name": "a b", "parameters": {"type": "objekt"}},
        "endpoint": {"url": "${UNSET}", "headers": {"Host": "a"}},
        "timeout": 999,
        "response": {"error": "."},
    });
    let pointers: Vec<_> = try_compile(&file).err().unwrap().into_iter().map(|mistake| mistake.pointer).collect();
    let wanted = [
        "/endpoint/url",
        "/function/name",
        "/timeout",
        "/function/parameters/type",
        "/response/error",
        "/endpoint/headers/Host",
    ];
    assert_eq!(pointers, wanted);
}

#[test]
fn limits() {
    let tools = |count| Value::from_iter((0..count).map(|index| audact(&format!("t{index}"), json!({}))));
    assert_eq!(try_compile(&tools(MAX_TOOLS)).unwrap().tools.len(), MAX_TOOLS);
    assert_each(vec![(tools(MAX_TOOLS + 1), "/5000", "more than 5000 tools")]);

    let file = audact("a", json!({"description": "${LONG}".repeat(10_000)}));
    let mistakes = compile(&file, &|_| Some("x".repeat(1 << 20)), &Inherited::default()).err().unwrap();
    assert!(mistakes[0].problem.contains("expand to more than"));

    let unknown = Value::from_iter((0..100_000).map(|index| (format!("{index:0>100}"), index)));
    let mistakes = try_compile(&unknown).err().unwrap();
    assert!(mistakes.len() < 20_000 && mistakes.last().unwrap().problem.contains("too many"));
}

fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    match value {
        Value::Object(map) => map.iter().for_each(|(key, inner)| pointers(inner, format!("{at}/{key}"), all)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, inner)| pointers(inner, format!("{at}/{index}"), all));
        }
        _ => {}
    }
    all.push(at);
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn a_damaged_file_loses_no_tool_without_a_mistake(
        changes in prop::collection::vec((any::<prop::sample::Index>(), prop::sample::select(vec![
            json!(null), json!(true), json!(-1), json!(1e300), json!(""), json!("{{"), json!("${X}"), json!("ü"), json!([]), json!([null]), json!({}), json!({"key": 1}),
        ])), 1..4)
    ) {
        let mut file = super::masking::file_with_every_secret();
        for (place, junk) in changes {
            let mut all = Vec::new();
            pointers(&file, String::new(), &mut all);
            *file.pointer_mut(place.get::<String>(&all)).unwrap() = junk;
        }
        match try_compile(&file) {
            Ok(set) => prop_assert_eq!(set.tools.len(), normalize(file.clone())["tools"].as_array().unwrap().len()),
            Err(mistakes) => {
                let document = Document::read(file.to_string().as_bytes(), Syntax::Json).unwrap();
                let shown = format!("{mistakes:?} {:?}", document.excerpts(&mistakes));
                prop_assert!(!mistakes.is_empty() && !shown.contains("hush"), "{}", shown);
            }
        }
    }
}
