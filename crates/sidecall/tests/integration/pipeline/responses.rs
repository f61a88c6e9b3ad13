//! What the model reads, given what the endpoint answered.

use super::{get, serving};
use crate::support::*;

#[test]
fn a_result_has_every_field() {
    let (endpoint, server) = serving([("book", json!({"response": {"vars": {"id": "data.id"}}}))]);
    endpoint.on("/book", [Reply::status(201).json(json!({"data": {"id": "B-7"}}))]);

    let result = server.call("c").dispatch("t1", "book", json!({}));

    assert!(result["dispatch_id"].is_string() && result["duration_ms"].is_number());
    let wanted = json!({
        "tool_call_id": "t1", "call_id": "c", "name": "book", "outcome": "ok", "content": r#"{"data":{"id":"B-7"}}"#,
        "vars": {"id": "B-7"}, "status": 201, "attempts": 1, "replayed": false, "truncated": false, "warnings": [],
    });
    assert_eq!(without(result, &["dispatch_id", "duration_ms"]), wanted);
}

#[test]
fn untidy_answers_become_json() {
    let (endpoint, server) = serving([("t", json!({}))]);
    let typed = |kind, body: &[u8]| Reply::status(200).header("Content-Type", kind).body(body);
    let chunked =
        "HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n[1\r\n3\r\n,2]\r\n0\r\n\r\n";
    let cases = [
        (
            typed("text/html", b" { \"z\" : 1.50 ,\n\"a\": 123456789012345678901 }"),
            r#"{"z":1.50,"a":123456789012345678901}"#,
        ),
        (typed("application/json", b"{\"cut\":"), r#"{"data":"{\"cut\":"}"#),
        (typed("text/plain; charset=iso-8859-1", b"Gr\xfc\xdfe"), r#"{"data":"Grüße"}"#),
        (typed("application/json", b"\xef\xbb\xbf[1]"), "[1]"),
        (Reply::status(204), r#"{"data":""}"#),
        (Reply::raw("HTTP/1.0 200 OK\r\n\r\nuntil the end"), r#"{"data":"until the end"}"#),
        (Reply::raw(chunked), "[1,2]"),
        (Reply::raw("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.0 200 OK\r\n\r\n7"), "7"),
    ];
    for (reply, wanted) in cases {
        endpoint.on("/t", [reply]);
        assert_has!(server.run("t", json!({})), {"outcome": "ok", "content": wanted});
    }
}

#[test]
fn a_write_is_unknown_whenever_it_may_have_happened() {
    let rules = json!({"retry": "never", "response": {"require": ["id"], "error": "problem"}});
    let (endpoint, server) = serving([("write", rules.clone()), ("read", merged(rules, get()))]);
    let cases = [
        (Reply::status(409), "failed", "http_error"),
        (Reply::status(500), "unknown", "http_error"),
        (Reply::ok(json!({"problem": "full"})), "failed", "tool_error"),
        (Reply::ok(json!({"id": null})), "unknown", "bad_response"),
        (Reply::status(200).body(vec![b' '; (8 << 20) + 1]), "unknown", "bad_response"),
        (Reply::hang_up(), "unknown", "connection_lost"),
        (Reply::raw("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{\"id\":1}"), "unknown", "connection_lost"),
    ];
    for (reply, outcome, code) in cases {
        for (name, outcome) in [("write", outcome), ("read", "failed")] {
            endpoint.on(&format!("/{name}"), [reply.clone()]);
            let result = server.run(name, json!({}));
            assert_eq!(verdict(&result), format!("{outcome} {code}"));
            let sentence = content(&result)["error"].to_string();
            assert_eq!(sentence.contains("may or may not"), outcome == "unknown", "{sentence}");
            assert!(!result["content"].to_string().contains("127.0.0.1"));
        }
    }
}

#[test]
fn the_model_reads_the_start_of_an_error_but_no_secret() {
    let (endpoint, server) = serving([("t", json!({"endpoint": {"headers": {"X-Key": "a-long-private-key"}}}))]);
    endpoint.on("/t", [Reply::status(403).body(format!("a-long-private-key has expired {}", "é".repeat(5000)))]);

    let result = server.run("t", json!({}));

    assert_has!(content(&result), {"status": 403});
    let body = content(&result)["body"].as_str().unwrap().to_owned();
    assert!(body.contains("has expired") && body.chars().count() <= 2000);
    assert!(!format!("{result}{}", server.record(&result)).contains("a-long-private-key"));
}

#[test]
fn variables_are_taken_before_select_and_the_cut() {
    let response =
        json!({"vars": {"last": "rows.499.id", "no": "rows.0"}, "select": ["zone", "rows.*.name"], "max_chars": 300});
    let (endpoint, server) = serving([("t", json!({"response": response}))]);
    let rows: Vec<_> = (0..500).map(|id| json!({"id": id, "name": format!("Table {id}")})).collect();
    endpoint.on("/t", [Reply::ok(json!({"rows": rows, "private": 1, "zone": "CET"}))]);

    let result = server.run("t", json!({}));

    assert_eq!((&result["vars"], &result["truncated"]), (&json!({"last": 499}), &json!(true)));
    assert_eq!(result["warnings"].as_array().unwrap().len(), 1);
    assert!(result["content"].as_str().unwrap().chars().count() <= 300);
    assert_has!(content(&result), {"zone": "CET", "private": null});
    assert_eq!(content(&result)["rows"][0], json!({"name": "Table 0"}));
}

#[test]
fn a_vapi_answer_is_unwrapped() {
    let (endpoint, server) = serving([("t", json!({"dialect": "vapi"}))]);
    endpoint.answer("/t", |seen| {
        let asked = &seen.json()["message"]["toolCallList"][0];
        let own = merged(json!({"toolCallId": asked["id"]}), asked["function"]["arguments"].clone());
        Reply::ok(json!({"results": [{"toolCallId": "other", "result": "not this"}, own]}))
    });

    assert_has!(server.run("t", json!({"result": "Booked."})), {"outcome": "ok", "content": "Booked."});
    assert_has!(server.run("t", json!({"result": {"id": 1}})), {"content": r#"{"id":1}"#, "warnings": []});
    assert_eq!(verdict(&server.run("t", json!({"error": "Full."}))), "failed tool_error");
    let unmatched = server.run("t", json!({"toolCallId": "wrong", "result": 1}));
    assert!(content(&unmatched)["results"].is_array() && unmatched["warnings"] != json!([]));
}
