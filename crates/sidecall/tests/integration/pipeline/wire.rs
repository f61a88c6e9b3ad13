//! The bytes that an endpoint receives. Signatures are worked out here afresh, as an endpoint would.

use base64::prelude::*;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::{get, serving};
use crate::support::*;

const SECRET: &str = "tenant-secret";

fn mac(key: &str, text: &str) -> Vec<u8> {
    Hmac::<Sha256>::new_from_slice(key.as_bytes()).unwrap().chain_update(text).finalize().into_bytes().to_vec()
}

#[track_caller]
pub(super) fn assert_signed_as_thunderphone(seen: &Seen, secrets: &[&str]) {
    let header = seen.header("X-ThunderPhone-Signature-V2").unwrap();
    let time = header.strip_prefix("t=").unwrap().split(',').next().unwrap();
    assert!((jiff::Timestamp::now().as_second() - time.parse::<i64>().unwrap()).abs() < 300);
    let signed = [time, &seen.method, &seen.target, &seen.body].join("\n");
    let each: Vec<_> = secrets.iter().map(|secret| format!("v1={}", hex::encode(mac(secret, &signed)))).collect();
    assert_eq!(header, format!("t={time},{}", each.join(",")));
    assert_eq!(seen.header("X-ThunderPhone-Signature"), Some(&*hex::encode(mac(secrets[0], &seen.body))));
}

#[test]
fn a_post_is_canonical_json_signed_with_each_secret() {
    let endpoint = Endpoint::start();
    let tool =
        endpoint.tool("book", json!({"endpoint": {"headers": {"X-Api-Key": "${KEY}"}, "query": {"via": "a b"}}}));
    let file = json!({"signing_secret": [SECRET, "next-secret"], "tools": [tool]});
    let server = Setup::new(Db::at_hand()).tools(file).env("KEY", "from-the-environment").start();

    server.call("4711").dispatch("t", "book", json!({"z": [{"b": 1, "a": null}], "name": "Zoë \"Z\" 😀"}));

    let seen = endpoint.nth("/book", 1);
    assert_eq!((&*seen.method, &*seen.target), ("POST", "/book?via=a%20b"));
    assert_eq!(seen.body, r#"{"name":"Zoë \"Z\" 😀","z":[{"a":null,"b":1}]}"#);
    assert_eq!(seen.header("Content-Type"), Some("application/json"));
    assert_eq!(seen.header("X-Api-Key"), Some("from-the-environment"));
    assert_eq!(seen.header("X-ThunderPhone-Call-ID"), Some("4711"));
    assert!(seen.header("Idempotency-Key").is_some());
    assert_signed_as_thunderphone(&seen, &[SECRET, "next-secret"]);
}

#[test]
fn get_and_delete_send_a_signed_query_and_no_body() {
    let tool = |method| json!({"signing_secret": SECRET, "endpoint": {"method": method, "query": {"venue": "ours"}}});
    let (endpoint, server) = serving([("find", tool("get")), ("drop", tool("DELETE"))]);
    let arguments = json!({"venue": "theirs", "tel": "+49 30", "tags": [1, "b"], "range": {"to": 2}, "gone": null});

    for (name, has_key) in [("find", false), ("drop", true)] {
        server.run(name, arguments.clone());
        let seen = endpoint.nth(&format!("/{name}"), 1);
        assert_eq!(seen.target, format!("/{name}?venue=ours&range=%7B%22to%22%3A2%7D&tags=1&tags=b&tel=%2B49%2030"));
        assert_eq!((&*seen.body, seen.header("Idempotency-Key").is_some()), ("", has_key));
        assert_signed_as_thunderphone(&seen, &[SECRET]);
    }
}

#[test]
fn each_dialect_has_its_own_signature() {
    let dialect = |name, secret| json!({"dialect": name, "signing_secret": secret});
    let (endpoint, server) = serving([
        ("audact", dialect("audact", SECRET)),
        ("retell", dialect("retell", SECRET)),
        ("vapi", dialect("vapi", SECRET)),
        ("webhooks", dialect("standard-webhooks", &format!("whsec_{}", BASE64_STANDARD.encode(SECRET)))),
    ]);
    let sent = |name| {
        server.run(name, json!({"n": 1}));
        let seen = endpoint.nth(&format!("/{name}"), 1);
        assert_eq!(seen.header("X-ThunderPhone-Signature"), None);
        seen
    };

    let seen = sent("audact");
    assert_eq!(seen.header("X-Signature"), Some(&*hex::encode(mac(SECRET, &seen.body))));

    let seen = sent("retell");
    let (time, digest) = seen.header("X-Retell-Signature").unwrap()["v=".len()..].split_once(",d=").unwrap();
    assert_eq!(digest, hex::encode(mac(SECRET, &format!("{}{time}", seen.body))));

    assert_eq!(sent("vapi").header("X-Vapi-Secret"), Some(SECRET));

    let seen = sent("webhooks");
    let signed = [seen.header("webhook-id").unwrap(), seen.header("webhook-timestamp").unwrap(), &seen.body].join(".");
    assert_eq!(
        seen.header("webhook-signature"),
        Some(&*format!("v1,{}", BASE64_STANDARD.encode(mac(SECRET, &signed))))
    );
}

#[test]
fn the_tenants_secret_never_signs_for_other_platforms() {
    let endpoint = Endpoint::start();
    let dialects = ["audact", "retell", "vapi", "unsigned"];
    let tools = endpoint.tools(dialects.map(|name| (name, json!({"dialect": name}))));
    let server = Server::start(Db::at_hand(), json!({"signing_secret": SECRET, "tools": tools}));

    for name in dialects {
        server.run(name, json!({}));
        let headers = format!("{:?}", endpoint.nth(&format!("/{name}"), 1).headers).to_lowercase();
        assert!(!headers.contains("signature") && !headers.contains("secret"), "{headers}");
    }
}

#[test]
fn each_request_format_wraps_the_arguments() {
    let format = |name| (name, json!({"endpoint": {"request_format": name}}));
    let (endpoint, server) = serving(["form", "retell", "vapi"].map(format));
    let sent = |name| {
        server.call("c").dispatch(name, name, json!({"who": "A&B", "n": 2}));
        endpoint.nth(&format!("/{name}"), 1)
    };

    let form = sent("form");
    assert_eq!(
        (&*form.body, form.header("Content-Type")),
        ("n=2&who=A%26B", Some("application/x-www-form-urlencoded"))
    );
    assert_eq!(sent("retell").body, r#"{"args":{"n":2,"who":"A&B"},"call":{"call_id":"c"},"name":"retell"}"#);
    let function = json!({"name": "vapi", "arguments": {"n": 2, "who": "A&B"}});
    assert_has!(sent("vapi").json(), {"message": {"type": "tool-calls", "toolCallList": [{"function": function}]}});
}

#[test]
fn an_audact_tool_config_gets_its_envelope() {
    let endpoint = Endpoint::start();
    let config = |name, args_only| {
        let parameters =
            json!({"type": "object", "properties": {"day": {"type": "string"}, "who": {"const": "{{id}}"}}});
        let url = endpoint.url(&format!("/{name}"));
        json!({"name": name, "method": "POST", "url": url, "parameters": parameters, "args_only": args_only})
    };
    let file = json!({"tenant_id": "acme", "tools": [config("whole", false), config("flat", true)]});
    let server = Server::start(Db::at_hand(), file);
    let call =
        server.start_call(json!({"call_id": "c", "direction": "outbound", "vars": {"id": 7}, "metadata": {"m": 1}}));

    server.dispatch(json!({"call_id": "c", "name": "whole", "arguments": {"day": "Mon"}, "turn": 4}));
    call.dispatch("t", "flat", json!({"day": "Tue", "who": 8}));

    let details = json!({
        "call_id": "c", "direction": "outbound", "jurisdiction": "", "tenant_id": "acme", "turn": 4, "vars": {"id": 7},
    });
    let envelope = json!({"args": {"day": "Mon", "who": 7}, "call": details, "name": "whole"});
    assert_eq!(endpoint.nth("/whole", 1).body, envelope.to_string());
    assert_eq!(endpoint.nth("/flat", 1).body, r#"{"day":"Tue","who":7}"#);
}

#[test]
fn a_tool_with_no_endpoint_goes_to_the_webhook() {
    let endpoint = Endpoint::start();
    let tool = without(endpoint.tool("ask", json!({})), &["endpoint"]);
    let file = json!({"signing_secret": SECRET, "webhook_url": endpoint.url("/hook"), "tools": [tool]});
    let server = Server::start(Db::at_hand(), file);

    server.start_call(json!({"call_id": 42, "from_number": "+1555"})).dispatch("t", "ask", json!({"q": 1}));
    server.start_call(json!({"call_id": "007", "channel": "web", "origin_domain": "a.test"})).dispatch(
        "t",
        "ask",
        json!({}),
    );

    let [phone, web] = &endpoint.seen("/hook")[..] else { panic!("two requests were expected") };
    let data =
        json!({"arguments": {"q": 1}, "call_id": 42, "from_number": "+1555", "to_number": null, "tool_name": "ask"});
    assert_eq!(phone.json(), json!({"data": data, "type": "telephony.tool"}));
    let data = json!({"arguments": {}, "call_id": "007", "origin_domain": "a.test", "tool_name": "ask"});
    assert_eq!(web.json(), json!({"data": data, "type": "web.tool"}));
    assert_signed_as_thunderphone(web, &[SECRET]);
}

#[test]
fn a_tools_own_headers_win() {
    let headers = json!({"content-type": "application/vnd.api+json", "Idempotency-Key": "{{call.id}}"});
    let (endpoint, server) = serving([("book", json!({"endpoint": {"headers": headers}}))]);

    server.call("c").dispatch("t", "book", json!({}));

    let seen = endpoint.nth("/book", 1);
    for (name, value) in [("content-type", "application/vnd.api+json"), ("idempotency-key", "c")] {
        let sent: Vec<_> = seen.headers.iter().filter(|(sent, _)| sent.eq_ignore_ascii_case(name)).collect();
        assert!(matches!(sent[..], [(_, sent)] if sent == value), "{sent:?}");
    }
}

#[test]
fn a_started_call_has_its_connection_before_the_model_asks() {
    let (endpoint, server) = serving([("find", get())]);

    let call = server.start_call(json!({}));
    until("a connection", || endpoint.opened() > 0);
    assert!(endpoint.all_seen().is_empty());

    for id in 0..10 {
        assert_eq!(verdict(&call.dispatch(&id.to_string(), "find", json!({}))), "ok");
    }
    assert!(endpoint.opened() <= 3, "{} connections", endpoint.opened());
}
