//! Deadlines, and which failures are tried again.

use std::time::Duration;

use super::wire::assert_signed_as_thunderphone;
use super::{get, serving};
use crate::support::*;

#[test]
fn safe_retries_only_what_cannot_act_twice() {
    let effect = |name| (name, json!({"effect": name}));
    let (endpoint, server) =
        serving([effect("write"), effect("idempotent"), effect("read"), ("never", json!({"retry": "never"}))]);
    let cases = [
        (Reply::status(429), [2, 2, 2, 1]),
        (Reply::status(503), [1, 2, 2, 1]),
        (Reply::status(408), [1, 2, 2, 1]),
        (Reply::hang_up(), [1, 2, 2, 1]),
        (Reply::status(500), [1, 1, 1, 1]),
        (Reply::status(400), [1, 1, 1, 1]),
    ];
    for (first, wanted) in cases {
        for (name, attempts) in ["write", "idempotent", "read", "never"].into_iter().zip(wanted) {
            let path = format!("/{name}");
            let before = endpoint.count(&path);
            endpoint.on(&path, [first.clone(), Reply::ok(json!({}))]);
            let result = server.run(name, json!({}));
            assert_eq!(result["outcome"] == "ok", attempts == 2, "{result}");
            assert_eq!(endpoint.count(&path) - before, attempts, "{result}");
        }
    }
}

#[test]
fn any_failure_makes_three_signed_attempts_under_one_key() {
    let (endpoint, server) = serving([("t", json!({"retry": "any_failure", "signing_secret": "s"}))]);
    endpoint.on("/t", [Reply::status(500), Reply::status(404)]);

    let result = server.run("t", json!({}));

    // The last answer is a plain refusal, but the first attempt may have acted.
    assert_has!(result, {"outcome": "unknown", "status": 404, "attempts": 3});
    assert!(result["duration_ms"].as_f64().unwrap() >= 1000.0);
    let seen = endpoint.seen("/t");
    assert_eq!(seen.len(), 3);
    for each in &seen {
        assert_eq!(each.header("Idempotency-Key"), seen[0].header("Idempotency-Key"));
        assert_signed_as_thunderphone(each, &["s"]);
    }
}

#[test]
fn a_refused_connection_is_tried_three_times_and_did_not_act() {
    let closed = ClosedPort::new();
    let (_, server) = serving([("t", json!({"endpoint": {"url": closed.url()}}))]);

    assert_has!(server.run("t", json!({})), {"outcome": "failed", "error": {"code": "unreachable"}, "attempts": 3});
}

#[test]
fn retry_after_is_obeyed_if_it_fits_the_deadline() {
    let (endpoint, server) = serving([("t", json!({}))]);
    let busy = |seconds| Reply::status(429).header("Retry-After", seconds);
    endpoint.on("/t", [busy("1"), Reply::ok(json!({})), busy("3600")]);

    let waited = server.run("t", json!({}));
    assert_has!(waited, {"outcome": "ok", "attempts": 2});
    assert!(waited["duration_ms"].as_f64().unwrap() >= 1000.0);
    assert_has!(server.run("t", json!({})), {"outcome": "failed", "status": 429, "attempts": 1});
}

#[test]
fn an_attempt_that_timed_out_is_never_retried() {
    let tool = |extra| merged(json!({"timeout": 1, "retry": "any_failure"}), extra);
    let (endpoint, server) = serving([("write", tool(json!({}))), ("read", tool(get())), ("slow", tool(get()))]);
    endpoint.on("/write", [Reply::silence()]);
    endpoint.on("/read", [Reply::silence()]);
    endpoint.on("/slow", [Reply::status(200).body("x".repeat(10_000)).dripped(Duration::from_millis(20))]);

    let [write, read, slow] = ["write", "read", "slow"].map(|name| server.begin_dispatch(json!({"name": name})));

    for (pending, outcome) in [(write, "unknown"), (read, "failed"), (slow, "failed")] {
        assert_has!(pending.result(), {"outcome": outcome, "error": {"code": "timeout"}, "attempts": 1});
    }
    until("the reads to be aborted", || endpoint.closed() == 2);
    assert_eq!(endpoint.all_seen().len(), 3);
}

#[test]
fn under_any_failure_each_attempt_has_the_whole_timeout() {
    let (endpoint, server) = serving([("t", json!({"timeout": 0.9, "retry": "any_failure"}))]);
    endpoint.on("/t", [Reply::status(500), Reply::status(500), Reply::ok(json!({}))]);

    assert_has!(server.run("t", json!({})), {"outcome": "ok", "attempts": 3});
}

#[test]
fn a_connection_that_the_endpoint_closed_costs_no_write() {
    let (endpoint, server) = serving([("t", json!({"retry": "never"}))]);
    endpoint.on("/t", [Reply::raw("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")]);

    for number in 1..=5 {
        assert_has!(server.run("t", json!({})), {"outcome": "ok", "attempts": 1});
        until("the connection to close", || endpoint.closed() == number);
    }
}

#[test]
fn a_refused_token_is_renewed_and_the_request_sent_once_more() {
    let issuer = Endpoint::start();
    issuer.on("/token", ["old", "new"].map(|token| Reply::ok(json!({"access_token": token, "expires_in": 3600}))));
    let oauth2 = json!({"token_url": issuer.url("/token"), "client_id": "id", "client_secret": "secret"});
    let (endpoint, server) = serving([("t", json!({"endpoint": {"auth": {"oauth2": oauth2}}}))]);
    endpoint
        .answer("/t", |seen| Reply::status(if seen.header("Authorization") == Some("Bearer new") { 200 } else { 401 }));

    for _ in 0..2 {
        assert_has!(server.run("t", json!({})), {"outcome": "ok", "attempts": 1});
    }
    assert_eq!((issuer.count("/token"), endpoint.count("/t")), (2, 3));
}
