//! Cancelling by route, by disconnecting and by ending the call, and what runs on afterwards.

use super::*;

on_both_stores!(
    a_cancelled_write_runs_on_and_sets_its_variables,
    a_cancelled_read_is_aborted,
    a_cancel_names_one_dispatch_or_all_that_are_running,
    a_client_that_leaves_cancels,
    ending_the_call_cancels_and_the_late_result_is_kept,
    no_attempt_starts_after_a_cancel,
    a_cancel_that_overtakes_its_dispatch_stops_it_once,
    a_cancel_that_overtakes_the_calls_first_dispatch_stops_it,
    a_late_cancel_does_not_stop_the_next_use_of_its_id,
);

fn a_cancelled_write_runs_on_and_sets_its_variables(db: Db) {
    let (endpoint, server) = serving(db, [("book", sets_id())]);
    let call = server.call("c");
    let (early, gate) = interrupted(&endpoint, &call, booked());
    assert_has!(call.records()[0], {"outcome": "pending", "finished_at": null});

    gate.open();

    let told = json!({"code": "cancelled", "content": early["content"]});
    assert_has!(server.record(&early), {"outcome": "ok", "error": null, "vars": {"id": "B-7"}, "early_answer": told});
    assert_eq!(call.vars(), json!({"id": "B-7"}));
}

fn a_cancelled_read_is_aborted(db: Db) {
    let (endpoint, server) = serving(db, [("find", read(json!({})))]);
    endpoint.on("/find", [Reply::silence()]);
    let call = server.call("c");
    let pending = call.begin("t1", "find", json!({}));
    endpoint.nth("/find", 1);

    call.cancel("t1");

    assert_eq!(verdict(&pending.result()), "failed cancelled");
    until("the connection to close", || endpoint.closed() == 1);
}

fn a_cancel_names_one_dispatch_or_all_that_are_running(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({}))]);
    let gate = endpoint.hold("/book", booked());
    let (one, all) = (server.call("one"), server.call("all"));
    let [named, spared] = [1, 2].map(|hour| one.begin(&format!("t{hour}"), "book", at(hour)));
    let running = [1, 2].map(|hour| all.begin(&format!("t{hour}"), "book", at(hour)));
    endpoint.nth("/book", 4);

    one.cancel("t1");
    server.request("POST", &all.path("/cancel")).send().expect(204);

    assert_eq!(verdict(&named.result()), "unknown cancelled");
    assert_eq!(running.map(|pending| verdict(&pending.result())), ["unknown cancelled"; 2]);
    gate.open();
    assert_eq!(verdict(&spared.result()), "ok");
    assert_has!(all.dispatch("t3", "book", at(1)), {"outcome": "ok", "replayed": true});
}

fn a_client_that_leaves_cancels(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({}))]);
    let gate = endpoint.hold("/book", booked());
    let calls = [server.call("plain"), server.call("streamed")];
    let waiters = (calls[0].begin("t1", "book", at(2)), calls[1].waiting("t1", "book", at(2)));
    endpoint.nth("/book", 2);

    drop(waiters);
    for call in &calls {
        until("the cancel to be noted", || call.records()[0]["early_answer"]["code"] == "cancelled");
    }
    gate.open();

    for call in &calls {
        server.record(&call.records()[0]);
        assert_has!(call.dispatch("t2", "book", at(2)), {"outcome": "ok", "replayed": true});
    }
    assert_eq!(endpoint.count("/book"), 2);
}

fn ending_the_call_cancels_and_the_late_result_is_kept(db: Db) {
    let (endpoint, server) = serving(db, [("book", sets_id()), ("pay", uses_id())]);
    let gate = endpoint.hold("/book", booked());
    let call = server.call("c");
    let sent = call.begin("t1", "book", at(2));
    endpoint.nth("/book", 1);
    let (repeat, unsent) = (call.waiting("t2", "book", at(2)), call.waiting("t3", "pay", json!({})));

    call.end();

    let early = sent.result();
    assert_eq!([verdict(&early), verdict(&repeat.result())], ["unknown cancelled"; 2]);
    assert_eq!(verdict(&unsent.result()), "failed cancelled");
    gate.open();
    assert_eq!(verdict(&server.record(&early)), "ok");
    assert_eq!(endpoint.count("/pay"), 0);
}

fn no_attempt_starts_after_a_cancel(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({"retry": "any_failure"})), ("pay", json!({}))]);
    let call = server.call("c");

    let (early, gate) = interrupted(&endpoint, &call, Reply::status(400));
    gate.open();
    assert_has!(server.record(&early), {"outcome": "failed", "status": 400, "attempts": 1});

    endpoint.on("/pay", [Reply::status(429).header("Retry-After", "15")]);
    let pausing = call.begin("t2", "pay", json!({}));
    endpoint.nth("/pay", 1);
    call.cancel("t2");
    assert_has!(server.record(&pausing.result()), {"outcome": "failed", "attempts": 1});
    assert_eq!(endpoint.all_seen().len(), 2);
}

fn a_cancel_that_overtakes_its_dispatch_stops_it_once(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({})), ("find", read(json!({})))]);
    let call = server.start_call(json!({}));

    for name in ["book", "find"] {
        call.cancel(name);
        assert_has!(call.dispatch(name, name, at(2)), {"outcome": "failed", "error": {"code": "cancelled"}, "attempts": 0});
        assert_has!(call.dispatch(name, name, at(2)), {"outcome": "ok", "replayed": false});
    }
    assert_eq!(endpoint.all_seen().len(), 2);
}

fn a_cancel_that_overtakes_the_calls_first_dispatch_stops_it(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({}))]);
    let call = server.call("c");

    server.post(&call.path("/cancel"), json!({"tool_call_id": "t1"})).expect(404);

    server.get(&call.path("")).expect(404);
    assert_eq!(verdict(&call.dispatch("t1", "book", at(2))), "failed cancelled");
    assert_eq!(endpoint.count("/book"), 0);
    assert_eq!(verdict(&call.dispatch("t1", "book", at(2))), "ok");
}

fn a_late_cancel_does_not_stop_the_next_use_of_its_id(db: Db) {
    let (_endpoint, server) = serving(db, [("book", json!({})), ("find", read(json!({})))]);
    let call = server.call("c");

    for name in ["find", "book", "find"] {
        assert_eq!(verdict(&call.dispatch("call_0", name, at(2))), "ok");
        call.cancel("call_0");
    }
}
