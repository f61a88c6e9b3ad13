//! What the model may send, and what it may not reach.

use super::serving;
use crate::support::*;

fn taking(properties: Value, required: &[&str]) -> Value {
    json!({"function": {"parameters": {"properties": properties, "required": required}}})
}

#[test]
fn arguments_come_as_an_object_or_as_its_text() {
    let (endpoint, server) = serving([("t", json!({}))]);
    let (object, empty) = (r#"{"a":1}"#, "{}");
    let forms = [
        (json!({"a": 1}), object),
        (json!(object), object),
        (json!(json!(object).to_string()), object),
        (json!(null), empty),
        (json!(""), empty),
    ];
    for (number, (given, sent)) in forms.into_iter().enumerate() {
        server.run("t", given);
        assert_eq!(endpoint.nth("/t", number + 1).body, sent);
    }
}

#[test]
fn what_is_not_a_whole_object_is_explained_and_not_sent() {
    let (endpoint, server) = serving([("t", json!({}))]);
    let nested = |depth| format!(r#"{}1{}"#, r#"{"a":"#.repeat(depth), "}".repeat(depth));

    for given in
        [json!(r#"{"amount":12"#), json!([1]), json!(7), json!("{} {}"), json!(nested(65)), json!(nested(50_000))]
    {
        let result = server.run("t", given);
        assert_has!(result, {"outcome": "failed", "error": {"code": "invalid_arguments"}, "attempts": 0});
        assert!(content(&result)["error"].is_string());
    }
    assert_eq!(endpoint.opened(), 0);
    assert_eq!(verdict(&server.run("t", json!(nested(64)))), "ok");
}

#[test]
fn arguments_are_tidied_without_loss() {
    let of = |kind| json!({"type": kind});
    let properties = json!({
        "n": of("integer"), "yes": of("boolean"), "list": of("array"), "zip": of("string"), "code": of("string"),
        "note": of("string"), "size": {"type": "integer", "default": 2},
    });
    let (endpoint, server) = serving([("t", taking(properties, &[]))]);

    let given = json!({"n": "3", "yes": "true", "list": "[1]", "zip": 42, "code": "007", "note": null, "admin": true});
    let result = server.run("t", given);

    assert_eq!(endpoint.nth("/t", 1).body, r#"{"code":"007","list":[1],"n":3,"yes":true,"zip":"42"}"#);
    assert_contains(&result["warnings"].to_string(), "admin");
}

#[test]
fn every_bad_field_is_named() {
    let properties = json!({"day": {"type": "string", "format": "date"}, "guests": {"type": "integer"}, "venue": {}});
    let (endpoint, server) = serving([("t", taking(properties, &["venue"]))]);

    let result = server.run("t", json!({"day": "tomorrow", "guests": 2.5}));

    assert_eq!(verdict(&result), "failed invalid_arguments");
    for field in ["day", "guests", "venue"] {
        assert_contains(result["content"].as_str().unwrap(), field);
    }
    assert_eq!(endpoint.count("/t"), 0);
}

#[test]
fn a_long_integer_is_exact_or_refused() {
    let (endpoint, server) = serving([("t", json!({}))]);
    for digits in ["9007199254740993", "18446744073709551615", "-9223372036854775808", "123456789012345678901234567890"]
    {
        let (before, arguments) = (endpoint.count("/t"), format!(r#"{{"n":{digits}}}"#));
        let request = server.request("POST", "/v1/dispatch").body(format!(r#"{{"name":"t","arguments":{arguments}}}"#));
        let result = request.send().expect(200);
        match &endpoint.seen("/t")[before..] {
            [seen] => assert_eq!(seen.body, arguments),
            _ => assert!(digits.len() > 20 && verdict(&result) == "failed invalid_arguments", "{result}"),
        }
    }
}

#[test]
fn constants_are_hidden_from_the_model_and_set_over_it() {
    let properties =
        json!({"note": {"type": "string"}, "who": {"type": "object", "properties": {"id": {"const": "{{id}}"}}}});
    let (endpoint, server) = serving([("t", taking(properties, &[]))]);
    let started = server.post("/v1/calls", json!({"call_id": "c", "vars": {"id": 7}})).expect(201);
    assert_eq!(started["tools"][0]["parameters"]["properties"], json!({"note": {"type": "string"}}));

    server.call("c").dispatch("t", "t", json!({"note": "{{id}} ${HOME}", "who": {"id": 1}}));

    assert_eq!(endpoint.nth("/t", 1).json(), json!({"note": "{{id}} ${HOME}", "who": {"id": 7}}));
}

#[test]
fn an_argument_stays_inside_its_place() {
    let endpoint = Endpoint::start();
    let places =
        json!({"endpoint": {"url": endpoint.url("/v/{{args.id}}/book"), "headers": {"X-Who": "{{args.who}}"}}});
    let tool = merged(taking(json!({"id": {"type": "string"}, "who": {"type": "string"}}), &[]), places);
    let server = Server::start(Db::at_hand(), endpoint.tools([("t", tool)]));

    let unsafe_ones = [json!({"id": ".."}), json!({"id": ""}), json!({}), json!({"id": "1", "who": "a\r\nX-Admin: 1"})];
    for given in unsafe_ones {
        assert_eq!(verdict(&server.run("t", given)), "failed invalid_arguments");
    }
    server.run("t", json!({"id": "../a?b#c"}));

    let [seen] = &endpoint.all_seen()[..] else { panic!("one request was expected") };
    assert_eq!((&*seen.target, &*seen.body, seen.header("X-Who")), ("/v/..%2Fa%3Fb%23c/book", "{}", None));
}

#[test]
fn an_agent_has_only_its_own_tools() {
    let endpoint = Endpoint::start();
    let tools = endpoint.tools([("find", json!({})), ("refund", json!({}))]);
    let server = Server::start(Db::at_hand(), json!({"agents": {"desk": ["find"]}, "tools": tools}));
    let call = server.start_call(json!({"agent": "desk"}));

    for name in ["refund", "", &"x".repeat(10_000)] {
        let result = call.dispatch("t", name, json!({}));
        assert_eq!(verdict(&result), "failed unknown_tool");
        assert_eq!(content(&result)["tools"], json!(["find"]));
    }
    assert!(endpoint.all_seen().is_empty());
}
