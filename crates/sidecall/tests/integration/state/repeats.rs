//! The other three rules: the model repeats itself, moves on, or means it.

use super::*;

on_both_stores!(
    a_repeat_waits_for_the_interrupted_one_and_hears_of_it,
    a_repeat_of_one_that_is_still_running_is_not_sent,
    a_result_cancelled_after_it_finished_is_unheard,
    of_the_repeats_of_a_failed_one_just_one_is_sent,
    unknown_for_good_is_checked_first_and_then_sent_under_the_same_key,
    a_warning_that_was_interrupted_is_given_again,
    an_idempotent_tool_is_sent_again_at_once,
    a_repeat_that_stops_waiting_is_unknown_too,
    a_repeat_is_known_by_the_variables_that_it_uses,
    moving_on_from_an_unheard_success_is_held_once,
    moving_on_from_a_cancelled_one_is_held_while_it_may_have_acted,
    other_ways_of_moving_on_are_not_held,
    once_holds_for_the_whole_call,
);

#[track_caller]
fn assert_already_done(result: &Value) {
    assert_has!(result, {"outcome": "ok", "replayed": true});
    assert_eq!(content(result)["result"], json!({"id": "B-7"}));
    assert_contains(&content(result)["note"].to_string(), "not repeated");
}

#[track_caller]
fn assert_sent(result: &Value) {
    assert_has!(result, {"outcome": "ok", "replayed": false, "attempts": 1});
}

#[track_caller]
fn assert_told_to_check(result: &Value) {
    assert_has!(result, {"outcome": "unknown", "replayed": true});
    assert_contains(&content(result)["error"].to_string(), "Check");
}

fn keys(endpoint: &Endpoint) -> Vec<String> {
    endpoint.seen("/book").iter().map(|seen| seen.header("Idempotency-Key").unwrap().to_owned()).collect()
}

fn a_repeat_waits_for_the_interrupted_one_and_hears_of_it(db: Db) {
    let integer = json!({"function": {"parameters": {"properties": {"hour": {"type": "integer"}}}}});
    let (endpoint, server) = serving(db, [("book", integer)]);
    let call = server.call("c");
    let (_, gate) = interrupted(&endpoint, &call, booked());

    let same_once_checked = json!({"hour": "2", "undeclared": true});
    let repeat = call.waiting("t2", "book", same_once_checked.clone());
    gate.open();

    let result = repeat.result();
    assert_already_done(&result);
    assert_eq!(result["tool_call_id"], "t2");
    assert_already_done(&call.dispatch("t2", "book", same_once_checked));
    assert_eq!((endpoint.count("/book"), call.records().len()), (1, 1));

    assert_sent(&call.dispatch("t3", "book", at(2)));
    assert_ne!(keys(&endpoint)[0], keys(&endpoint)[1]);
}

fn a_repeat_of_one_that_is_still_running_is_not_sent(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({}))]);
    let gate = endpoint.hold("/book", booked());
    let call = server.call("c");

    let [first, second, third] = ["t1", "t2", "t3"].map(|id| call.waiting(id, "book", at(2)));
    gate.open();

    assert_sent(&first.result());
    assert_already_done(&second.result());
    assert_already_done(&third.result());
    assert_eq!(endpoint.count("/book"), 1);
}

fn a_result_cancelled_after_it_finished_is_unheard(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({}))]);
    endpoint.on("/book", [booked()]);
    let call = server.call("c");
    assert_sent(&call.dispatch("t1", "book", at(2)));

    for (interrupted, next) in [("t1", "t2"), ("t2", "t3")] {
        call.cancel(interrupted);
        assert_already_done(&call.dispatch(next, "book", at(2)));
    }
    assert_eq!(endpoint.count("/book"), 1);
}

fn of_the_repeats_of_a_failed_one_just_one_is_sent(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({}))]);
    let call = server.call("c");
    let (_, gate) = interrupted(&endpoint, &call, Reply::status(409));

    let repeats = ["t2", "t3"].map(|id| call.waiting(id, "book", at(2)));
    gate.open();

    let mut results = repeats.map(|repeat| repeat.result());
    results.sort_by_key(|result| result["replayed"] == true);
    assert_sent(&results[0]);
    assert_already_done(&results[1]);
    assert_eq!(endpoint.count("/book"), 2);
}

fn unknown_for_good_is_checked_first_and_then_sent_under_the_same_key(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({}))]);
    endpoint.on("/book", [Reply::status(500), booked()]);
    let call = server.call("c");
    assert_eq!(verdict(&call.dispatch("t1", "book", at(2))), "unknown http_error");

    // The second is only the pipeline's retry of the first.
    assert_told_to_check(&call.dispatch("t2", "book", at(2)));
    assert_told_to_check(&call.dispatch("t2", "book", at(2)));
    assert_sent(&call.dispatch("t3", "book", at(2)));
    assert_sent(&call.dispatch("t4", "book", at(2)));

    let keys = keys(&endpoint);
    assert!(keys.len() == 3 && keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");
}

fn a_warning_that_was_interrupted_is_given_again(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({}))]);
    let call = server.call("c");
    let (_, gate) = interrupted(&endpoint, &call, Reply::hang_up());

    // Both were asked before the model could have been warned.
    let repeats = ["t2", "t3"].map(|id| call.waiting(id, "book", at(2)));
    gate.open();
    for (id, repeat) in ["t2", "t3"].into_iter().zip(repeats) {
        assert_told_to_check(&repeat.result());
        call.cancel(id);
    }

    assert_told_to_check(&call.dispatch("t4", "book", at(2)));
    assert_eq!(endpoint.count("/book"), 1);
}

fn an_idempotent_tool_is_sent_again_at_once(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({"effect": "idempotent"}))]);
    endpoint.on("/book", [Reply::status(500), booked()]);
    let call = server.call("c");
    assert_eq!(verdict(&call.dispatch("t1", "book", at(2))), "unknown http_error");

    assert_sent(&call.dispatch("t2", "book", at(2)));
    assert_eq!(keys(&endpoint)[0], keys(&endpoint)[1]);

    call.cancel("t2");
    assert_already_done(&call.dispatch("t3", "book", at(2)));
    call.cancel("t3");
    assert_sent(&call.dispatch("t4", "book", at(3)));
}

fn a_repeat_that_stops_waiting_is_unknown_too(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({"timeout": 2}))]);
    let call = server.call("c");
    let (first, gate) = interrupted(&endpoint, &call, booked());

    let repeat = call.waiting("t2", "book", at(2));
    call.cancel("t2");
    assert_eq!(verdict(&repeat.result()), "unknown cancelled");
    assert_eq!(verdict(&call.dispatch("t3", "book", at(2))), "unknown timeout");

    gate.open();
    server.record(&first);
    assert_already_done(&call.dispatch("t3", "book", at(2)));
    assert_eq!(endpoint.count("/book"), 1);
}

fn a_repeat_is_known_by_the_variables_that_it_uses(db: Db) {
    let headers = json!({"X-Who": "{{who}}", "X-Turn": "{{call.turn}}", "X-Last": "{{id?}}"});
    let (endpoint, server) = serving(db, [("book", merged(sets_id(), json!({"endpoint": {"headers": headers}})))]);
    let call = server.start_call(json!({"vars": {"who": "Ann"}}));
    let (first, gate) = interrupted(&endpoint, &call, booked());
    gate.open();
    server.record(&first);

    call.set(json!({"who": "Bob"}));
    assert_sent(&call.dispatch("t2", "book", at(2)));

    // The turn, the tool's own variable and one that it does not use make no difference.
    server.patch(&call.path(""), json!({"turn": 9, "vars": {"who": "Ann", "mood": "calm"}})).expect(200);
    assert_already_done(&call.dispatch("t3", "book", at(2)));
}

fn moving_on_from_an_unheard_success_is_held_once(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({}))]);
    let call = server.call("c");
    let (first, gate) = interrupted(&endpoint, &call, booked());
    gate.open();
    server.record(&first);

    let held = call.dispatch("t2", "book", at(3));
    assert_has!(held, {"outcome": "failed", "error": {"code": "held"}, "attempts": 0});
    assert_has!(content(&held), {"earlier": {"arguments": at(2), "outcome": "succeeded", "result": {"id": "B-7"}}});
    assert_has!(call.dispatch("t2", "book", at(3)), {"content": held["content"], "replayed": true});

    // A notice that was itself interrupted has told the model nothing.
    call.cancel("t2");
    assert_eq!(verdict(&call.dispatch("t3", "book", at(3))), "failed held");
    assert_sent(&call.dispatch("t4", "book", at(3)));
    assert_eq!(endpoint.count("/book"), 2);
}

fn moving_on_from_a_cancelled_one_is_held_while_it_may_have_acted(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({}))]);
    let call = server.call("c");
    let (first, gate) = interrupted(&endpoint, &call, booked());

    let held = call.dispatch("t2", "book", at(3));
    assert_has!(content(&held), {"earlier": {"arguments": at(2), "outcome": "unknown"}});
    assert_sent(&call.dispatch("t3", "book", at(3)));

    // The notice could not give the result, so the first is still unheard.
    gate.open();
    server.record(&first);
    assert_already_done(&call.dispatch("t4", "book", at(2)));
}

fn other_ways_of_moving_on_are_not_held(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({})), ("pay", json!({}))]);

    let call = server.call("failed");
    let (first, gate) = interrupted(&endpoint, &call, Reply::status(409));
    assert_sent(&call.dispatch("another tool", "pay", at(3)));
    gate.open();
    server.record(&first);
    assert_sent(&call.dispatch("t2", "book", at(3)));

    let call = server.call("told unknown");
    endpoint.on("/book", [Reply::status(500), booked()]);
    call.dispatch("t1", "book", at(2));
    assert_sent(&call.dispatch("t2", "book", at(3)));

    let call = server.call("side by side");
    endpoint.on("/book", [Reply::silence(), booked()]);
    let _running = call.begin("t1", "book", at(2));
    endpoint.nth("/book", 5);
    assert_sent(&call.dispatch("t2", "book", at(3)));
}

fn once_holds_for_the_whole_call(db: Db) {
    let (endpoint, mut server) = serving(db, [("book", json!({"once": true}))]);
    endpoint.on("/book", [booked(), Reply::status(500), Reply::status(409), booked()]);
    for hour in 1..=3 {
        server.call("c").dispatch(&format!("first {hour}"), "book", at(hour));
    }
    server.restart();
    let call = server.call("c");

    for round in 0..3 {
        assert_already_done(&call.dispatch(&format!("done {round}"), "book", at(1)));
        assert_told_to_check(&call.dispatch(&format!("unknown {round}"), "book", at(2)));
    }
    assert_sent(&call.dispatch("after a failure", "book", at(3)));
    assert_eq!(endpoint.count("/book"), 4);
}
