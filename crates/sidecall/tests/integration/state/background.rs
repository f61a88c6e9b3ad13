//! Dispatches that nobody waits for: `background` and `on_call_start`.

use super::*;

on_both_stores!(
    a_background_dispatch_outlives_its_call,
    a_background_dispatch_is_not_repeated_while_it_runs,
    a_call_starts_with_the_variables_of_its_hidden_tools,
    a_slow_start_is_left_running_and_waited_for,
    a_repeated_start_waits_for_the_same_variables,
);

fn background() -> Value {
    merged(sets_id(), json!({"background": true}))
}

fn at_start() -> Value {
    merged(read(sets_id()), json!({"on_call_start": true}))
}

fn a_background_dispatch_outlives_its_call(db: Db) {
    let (endpoint, server) = serving(db, [("send", merged(background(), json!({"retry": "any_failure"})))]);
    let gate = Gate::default();
    endpoint.on("/send", [Reply::status(503).after(&gate), booked()]);
    let call = server.call("c");

    let result = call.dispatch("t1", "send", json!({}));
    assert_has!(result, {"outcome": "pending", "error": null});
    assert_has!(call.records()[0], {"outcome": "pending"});
    server.post(&call.path("/cancel"), json!({})).expect(204);
    call.end();
    gate.open();

    assert_has!(server.record(&result), {"outcome": "ok", "attempts": 2, "content": r#"{"id":"B-7"}"#});
}

fn a_background_dispatch_is_not_repeated_while_it_runs(db: Db) {
    let (endpoint, server) = serving(db, [("send", background())]);
    let gate = endpoint.hold("/send", booked());
    let call = server.call("c");
    let first = call.dispatch("t1", "send", at(2));

    for id in ["t1", "t2"] {
        let same = json!({"outcome": "pending", "replayed": true, "dispatch_id": first["dispatch_id"]});
        assert_has!(call.dispatch(id, "send", at(2)), same);
    }
    gate.open();
    server.record(&first);

    for id in ["t1", "t2"] {
        assert_has!(call.dispatch(id, "send", at(2)), {"outcome": "ok", "replayed": true});
    }
    assert_eq!((endpoint.count("/send"), call.vars()), (1, json!({"id": "B-7"})));
}

fn a_call_starts_with_the_variables_of_its_hidden_tools(db: Db) {
    let (endpoint, server) = serving(db, [("find", at_start()), ("broken", at_start()), ("pay", uses_id())]);
    endpoint.on("/find", [booked()]);
    endpoint.on("/broken", [Reply::status(500)]);

    for status in [201, 200] {
        let started = server.post("/v1/calls", json!({"call_id": "c"})).expect(status);
        assert_has!(started, {"vars": {"id": "B-7"}, "tools": [{"name": "pay"}]});
    }

    assert_eq!(verdict(&server.call("c").dispatch("t", "find", json!({}))), "failed unknown_tool");
    assert_eq!((endpoint.count("/find"), &*endpoint.nth("/find", 1).body), (1, "{}"));
}

fn a_repeated_start_waits_for_the_same_variables(db: Db) {
    let (endpoint, server) = serving(db, [("find", at_start())]);
    let gate = endpoint.hold("/find", booked());
    let start = || server.request("POST", "/v1/calls").json(json!({"call_id": "c"})).begin();

    let first = start();
    endpoint.nth("/find", 1);
    let again = start();
    // This takes its turn at the call, so the repeat has most likely had its first look.
    assert_eq!(server.call("c").vars(), json!({}));
    gate.open();

    assert_has!(first.response().expect(201), {"vars": {"id": "B-7"}});
    assert_has!(again.response().expect(200), {"vars": {"id": "B-7"}});
    assert_eq!(endpoint.count("/find"), 1);
}

fn a_slow_start_is_left_running_and_waited_for(db: Db) {
    let (endpoint, server) = serving(db, [("find", at_start()), ("pay", uses_id())]);
    let gate = endpoint.hold("/find", booked());

    assert_has!(server.post("/v1/calls", json!({"call_id": "c"})).expect(201), {"vars": {}});
    let paying = server.call("c").waiting("t", "pay", json!({}));
    gate.open();

    assert_eq!(verdict(&paying.result()), "ok");
    assert_eq!(endpoint.nth("/pay", 1).header("X-Id"), Some("B-7"));
}
