//! The first rule: the pipeline asks again under the same id.

use super::*;

on_both_stores!(
    a_retry_gets_the_real_result_whatever_it_was,
    retries_that_arrive_together_share_one_request,
    a_retry_after_a_timeout_gets_the_late_result,
    a_reused_id_is_a_new_dispatch,
    a_retry_is_looked_up_before_any_other_check,
    what_sent_nothing_is_tried_afresh,
    the_rules_leave_reads_and_other_calls_alone,
    retries_that_race_a_held_answer_all_get_it,
);

fn a_retry_gets_the_real_result_whatever_it_was(db: Db) {
    let (endpoint, server) = serving(db, [("book", sets_id())]);
    endpoint.on("/book", [booked(), Reply::status(409), Reply::status(500)]);
    let call = server.call("c");

    for (hour, wanted) in [(1, "ok"), (2, "failed http_error"), (3, "unknown http_error")] {
        let id = format!("t{hour}");
        let first = call.dispatch(&id, "book", json!({"hour": hour, "guests": 2}));
        let again = call.dispatch(&id, "book", json!(format!(r#"{{ "guests": 2, "hour": {hour} }}"#)));
        assert_eq!((&*verdict(&first), &again["replayed"]), (wanted, &json!(true)));
        let varying = ["replayed", "duration_ms"];
        assert_eq!(without(again, &varying), without(first, &varying));
    }
    assert_eq!((endpoint.count("/book"), call.records().len()), (3, 3));
}

fn retries_that_arrive_together_share_one_request(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({}))]);
    let gate = endpoint.hold("/book", booked());
    let call = server.call("c");

    let racing = [(); 8].map(|()| call.begin("t1", "book", at(2)));
    endpoint.nth("/book", 1);
    let last = call.waiting("t1", "book", at(2));
    gate.open();

    let results = racing.map(Pending::result);
    assert_has!(last.result(), {"outcome": "ok", "replayed": true});
    assert!(results.iter().all(|result| result["content"] == r#"{"id":"B-7"}"#), "{results:?}");
    assert_eq!(results.iter().filter(|result| result["replayed"] == false).count(), 1);
    assert_eq!(endpoint.count("/book"), 1);
}

fn a_retry_after_a_timeout_gets_the_late_result(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({"timeout": 1}))]);
    let gate = endpoint.hold("/book", booked());
    let call = server.call("c");
    let first = call.dispatch("t1", "book", at(2));
    assert_eq!(verdict(&first), "unknown timeout");
    gate.open();
    server.record(&first);

    assert_has!(call.dispatch("t1", "book", at(2)), {"outcome": "ok", "replayed": true, "content": r#"{"id":"B-7"}"#});

    // Now it is heard, so another is meant.
    assert_has!(call.dispatch("t2", "book", at(2)), {"outcome": "ok", "replayed": false});
}

fn a_reused_id_is_a_new_dispatch(db: Db) {
    let (_endpoint, server) = serving(db, [("book", json!({})), ("pay", json!({})), ("find", read(json!({})))]);
    let call = server.call("c");
    let steps = [
        ("book", 2, json!(1), false),
        ("book", 2, json!(1), true),
        ("book", 2, json!(null), true),
        ("book", 2, json!(2), false),
        ("book", 3, json!(2), false),
        // Only the id's latest use counts.
        ("book", 2, json!(2), false),
        ("pay", 2, json!(2), false),
        ("find", 2, json!(2), false),
        ("pay", 2, json!(2), false),
    ];
    for (step, (name, hour, turn, replayed)) in steps.into_iter().enumerate() {
        let result = server.dispatch(merged(call.body("call_0", name, at(hour)), json!({"turn": turn})));
        assert_eq!((&*verdict(&result), &result["replayed"]), ("ok", &json!(replayed)), "step {step}");
    }
}

fn a_retry_is_looked_up_before_any_other_check(db: Db) {
    let (endpoint, server) = serving(db, [("book", uses_id())]);
    let call = server.start_call(json!({"vars": {"id": 1}}));
    call.dispatch("t1", "book", at(2));
    let retry = || assert_has!(call.dispatch("t1", "book", at(2)), {"outcome": "ok", "replayed": true});

    call.set(json!({"id": null}));
    retry();
    server.reload(endpoint.tools([("other", json!({}))]));
    retry();
    call.end();
    retry();

    assert_eq!(endpoint.count("/book"), 1);
}

fn what_sent_nothing_is_tried_afresh(db: Db) {
    let closed = ClosedPort::new();
    let dead = json!({"retry": "never", "endpoint": {"url": closed.url()}});
    let (_endpoint, server) = serving(db, [("book", uses_id()), ("dead", dead)]);
    let call = server.call("c");

    assert_eq!(verdict(&call.dispatch("t1", "book", at(2))), "failed missing_variable");
    call.set(json!({"id": 1}));
    assert_has!(call.dispatch("t1", "book", at(2)), {"outcome": "ok", "replayed": false});

    for _ in 0..2 {
        assert_has!(call.dispatch("t2", "dead", at(2)), {"error": {"code": "unreachable"}, "replayed": false});
    }
}

fn the_rules_leave_reads_and_other_calls_alone(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({"once": true})), ("find", read(json!({})))]);

    for call in ["a", "b"] {
        server.call(call).dispatch("t1", "book", at(2));
        server.dispatch(json!({"name": "book", "arguments": at(2), "tool_call_id": "t1"}));
        server.call("c").dispatch("t1", "find", at(2));
    }

    assert_eq!((endpoint.count("/book"), endpoint.count("/find")), (4, 2));
}

fn retries_that_race_a_held_answer_all_get_it(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({}))]);
    for round in 0..30 {
        let call = server.call(&format!("c{round}"));
        call.dispatch("t1", "book", at(2));
        call.cancel("t1");
        let racing = [(); 8].map(|()| call.begin("t2", "book", at(3)));
        for result in racing.map(Pending::result) {
            assert_has!(result, {"outcome": "failed", "error": {"code": "held"}});
        }
    }
    assert_eq!(endpoint.count("/book"), 30);
}
