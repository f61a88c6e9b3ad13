//! A dead endpoint fails at once, rather than making every caller wait.

use super::serving;
use crate::support::*;

/// Times out one dispatch of `t` in each of these calls, side by side.
fn time_out(server: &Server, calls: &[&str]) {
    let begin = |(n, call): (usize, &&str)| server.call(call).begin(&n.to_string(), "t", json!({"n": n}));
    for pending in calls.iter().enumerate().map(begin).collect::<Vec<_>>() {
        assert_has!(pending.result(), {"error": {"code": "timeout"}});
    }
}

#[test]
fn writes_that_time_out_open_the_circuit_while_they_still_run_on() {
    let (endpoint, server) = serving([("t", json!({"timeout": 1})), ("other", json!({}))]);
    let gate = endpoint.hold("/t", Reply::ok(json!({})));
    time_out(&server, &["a", "b", "c", "a", "b"]);

    assert_has!(server.run("t", json!({})), {"outcome": "failed", "error": {"code": "circuit_open"}, "attempts": 0});
    assert_eq!(verdict(&server.run("other", json!({}))), "ok");

    gate.open();
    until("a dispatch to be let through", || server.run("t", json!({}))["outcome"] == "ok");
    assert_eq!(verdict(&server.run("t", json!({}))), "ok");
}

#[test]
fn two_calls_cannot_open_it_for_everyone() {
    let (endpoint, server) = serving([("t", json!({"timeout": 1, "effect": "read"}))]);
    endpoint.on("/t", [Reply::silence()]);
    time_out(&server, &["a", "b", "a", "b", "a", "b", "a"]);

    endpoint.on("/t", [Reply::ok(json!({}))]);
    assert_eq!(verdict(&server.run("t", json!({}))), "ok");
}

#[test]
fn any_answer_ends_a_run_of_failures() {
    let (endpoint, server) = serving([("t", json!({"timeout": 1, "effect": "read"}))]);
    for _ in 0..2 {
        endpoint.on("/t", [Reply::silence()]);
        time_out(&server, &["a", "b", "c", "d"]);
        endpoint.on("/t", [Reply::status(500)]);
        assert_eq!(verdict(&server.run("t", json!({}))), "failed http_error");
    }
}

#[test]
fn an_unreachable_endpoint_opens_it() {
    let closed = ClosedPort::new();
    let (_, server) = serving([("t", json!({"retry": "never", "endpoint": {"url": closed.url()}}))]);

    let verdicts = [(); 6].map(|()| verdict(&server.run("t", json!({}))));

    assert_eq!(verdicts[..5], ["failed unreachable"; 5]);
    assert_eq!(verdicts[5], "failed circuit_open");
}
