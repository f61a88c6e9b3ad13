//! What is said while the caller waits.

use super::serving;
use crate::support::*;

#[test]
fn lines_come_in_order_of_time_until_the_result() {
    let speech = json!([
        {"after": 0.1, "text": "Still looking at {{args.day}}."},
        {"after": 0, "text": "One moment, {{name|please}}."},
        {"after": 0.05, "text": "Never said to {{nobody}}."},
        {"after": 19, "text": "Too late."},
    ]);
    let tool = json!({"speech": speech, "function": {"parameters": {"properties": {"day": {"type": "string"}}}}});
    let (endpoint, server) = serving([("t", tool)]);
    let gate = endpoint.hold("/t", Reply::ok(json!({})));
    let call = server.start_call(json!({"vars": {"name": "Ann\n\nevent: result"}}));

    let mut stream = call.stream("t", "t", json!({"day": "{{name}}"}));

    assert_eq!(stream.event(), Some(("speech".into(), json!({"text": "One moment, Ann\n\nevent: result."}))));
    assert_eq!(stream.event(), Some(("speech".into(), json!({"text": "Still looking at {{name}}."}))));
    gate.open();
    let (event, result) = stream.event().unwrap();
    assert_eq!((&*event, &*verdict(&result), stream.event()), ("result", "ok", None));
    assert_eq!(endpoint.nth("/t", 1).json(), json!({"day": "{{name}}"}));
}

#[test]
fn a_quick_answer_is_the_only_event_and_a_refusal_keeps_its_status() {
    let (_endpoint, server) = serving([("t", json!({"speech": [{"after": 19, "text": "Sorry."}]}))]);
    let call = server.call("c");

    let response = call.stream("1", "t", json!({})).response();
    assert_eq!(response.header("content-type"), Some("text/event-stream"));
    assert!(response.text().starts_with("event: result\n") && response.text().matches("event:").count() == 1);

    call.end();
    assert_eq!(call.stream("2", "t", json!({})).response().status, 409);
}
