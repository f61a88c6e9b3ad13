//! Variables that pass from one tool to the next.

use super::*;

on_both_stores!(
    placeholders_are_filled_from_the_call,
    a_miss_or_a_failure_unsets_only_what_that_tool_set,
    a_refusal_unsets_too,
    a_repeat_that_is_already_done_sets_its_variables_again,
    the_dispatch_that_started_later_wins,
    the_pipelines_value_wins_over_a_dispatch_that_started_earlier,
    a_dispatch_waits_for_the_variable_that_it_uses,
    waiting_passes_along_a_chain,
    waiting_ends_with_the_setters_failure_or_the_timeout,
    a_call_holds_only_so_many_variables,
);

fn found(id: u32) -> Reply {
    Reply::ok(json!({"id": id}))
}

fn placeholders_are_filled_from_the_call(db: Db) {
    let query = json!({"a": "{{ id }}", "b": "{{no|none}}", "c": "{{no?}}", "d": "{{call.customer_number}}", "e": "{{call.turn}}"});
    let (endpoint, server) = serving(db, [("find", sets_id()), ("pay", json!({"endpoint": {"query": query}}))]);
    endpoint.on("/find", [Reply::ok(json!({"id": "a&{{b}}"}))]);
    let call = server.start_call(json!({"direction": "outbound", "from_number": "+1", "to_number": "+2"}));

    assert_has!(call.dispatch("t1", "pay", json!({})), {"error": {"code": "missing_variable"}, "attempts": 0});
    call.dispatch("t2", "find", json!({}));
    call.dispatch("t3", "pay", json!({}));

    assert_eq!(endpoint.nth("/pay", 1).target, "/pay?a=a%26%7B%7Bb%7D%7D&b=none&d=%2B2&e=1");
    assert_eq!(verdict(&server.call("another").dispatch("t", "pay", json!({}))), "failed missing_variable");
}

fn a_miss_or_a_failure_unsets_only_what_that_tool_set(db: Db) {
    let (endpoint, server) = serving(db, [("find", read(sets_id())), ("other", read(sets_id()))]);
    let call = server.start_call(json!({"vars": {"id": 0}}));
    let after = |name: &str, reply| {
        endpoint.on(&format!("/{name}"), [reply]);
        call.dispatch("t", name, json!({}));
        call.vars()["id"].as_u64()
    };

    assert_eq!(after("find", Reply::status(404)), Some(0));
    assert_eq!(after("find", found(1)), Some(1));
    assert_eq!(after("other", Reply::ok(json!({}))), Some(1));
    assert_eq!(after("find", Reply::ok(json!({"id": {"not": "a scalar"}}))), None);
    assert_eq!(after("find", found(2)), Some(2));
    assert_eq!(after("find", Reply::status(404)), None);
}

fn a_refusal_unsets_too(db: Db) {
    let (endpoint, server) = serving(db, [("find", read(sets_id())), ("pay", uses_id())]);
    endpoint.on("/find", [found(1)]);
    let call = server.call("c");
    call.dispatch("t1", "find", json!({}));

    assert_eq!(verdict(&call.dispatch("t2", "find", json!("{broken"))), "failed invalid_arguments");
    assert_eq!(verdict(&call.dispatch("t3", "pay", json!({}))), "failed missing_variable");
}

fn a_repeat_that_is_already_done_sets_its_variables_again(db: Db) {
    let (endpoint, server) = serving(db, [("book", merged(sets_id(), json!({"once": true})))]);
    endpoint.on("/book", [found(1), found(2)]);
    let call = server.call("c");
    call.dispatch("t1", "book", at(1));
    call.dispatch("t2", "book", at(2));

    assert_has!(call.dispatch("t3", "book", at(1)), {"replayed": true, "vars": {"id": 1}});
    assert_eq!(call.vars(), json!({"id": 1}));
}

fn the_dispatch_that_started_later_wins(db: Db) {
    let (endpoint, server) = serving(db, [("find", read(sets_id()))]);
    let cases = [
        (found(2), [0, 1], json!({"id": 2})),
        (found(2), [1, 0], json!({"id": 2})),
        (Reply::status(404), [1, 0], json!({})),
    ];

    for (later, finishing, wanted) in cases {
        let call = server.start_call(json!({}));
        let mut running = [found(1), later].map(|reply| {
            let (gate, before) = (endpoint.hold("/find", reply), endpoint.count("/find"));
            let pending = call.begin(&before.to_string(), "find", json!({}));
            endpoint.nth("/find", before + 1);
            Some((gate, pending))
        });
        for (gate, pending) in finishing.map(|which: usize| running[which].take().unwrap()) {
            gate.open();
            pending.result();
        }
        assert_eq!(call.vars(), wanted);
    }
}

fn the_pipelines_value_wins_over_a_dispatch_that_started_earlier(db: Db) {
    let (endpoint, server) = serving(db, [("find", read(sets_id()))]);
    let gate = endpoint.hold("/find", found(1));
    let call = server.call("c");
    let finding = call.waiting("t", "find", json!({}));

    call.set(json!({"id": 2}));
    gate.open();

    assert_has!(finding.result(), {"outcome": "ok", "vars": {}});
    assert_eq!(call.vars(), json!({"id": 2}));
}

fn a_dispatch_waits_for_the_variable_that_it_uses(db: Db) {
    let (endpoint, server) = serving(db, [("find", read(sets_id())), ("pay", uses_id()), ("other", json!({}))]);
    let gate = endpoint.hold("/find", found(2));
    let call = server.start_call(json!({"vars": {"id": 1}}));
    let _finding = call.waiting("t1", "find", json!({}));

    let [paying, retried] = [(); 2].map(|()| call.waiting("t2", "pay", json!({})));
    assert_eq!(verdict(&call.dispatch("t3", "other", json!({}))), "ok");
    gate.open();

    assert_eq!([verdict(&paying.result()), verdict(&retried.result())], ["ok"; 2]);
    assert_eq!((endpoint.nth("/pay", 1).header("X-Id"), endpoint.count("/pay")), (Some("2"), 1));
}

fn waiting_passes_along_a_chain(db: Db) {
    let book = merged(uses_id(), json!({"response": {"vars": {"booking": "id"}}}));
    let pay = json!({"endpoint": {"query": {"for": "{{booking}}"}}});
    let (endpoint, server) = serving(db, [("find", read(sets_id())), ("book", book), ("pay", pay)]);
    let gate = endpoint.hold("/find", found(1));
    endpoint.on("/book", [booked()]);
    let call = server.call("c");

    let chain = ["find", "book", "pay"].map(|name| call.waiting(name, name, json!({})));
    gate.open();

    assert_eq!(chain.map(|waiting| verdict(&waiting.result())), ["ok"; 3]);
    assert_eq!(endpoint.nth("/pay", 1).target, "/pay?for=B-7");
}

fn waiting_ends_with_the_setters_failure_or_the_timeout(db: Db) {
    let hasty = merged(uses_id(), json!({"timeout": 1}));
    let (endpoint, server) = serving(db, [("find", read(sets_id())), ("pay", uses_id()), ("hasty", hasty)]);
    let gate = endpoint.hold("/find", Reply::status(404));
    let call = server.call("c");
    let _finding = call.waiting("t1", "find", json!({}));

    let paying = call.waiting("t2", "pay", json!({}));
    assert_has!(call.dispatch("t3", "hasty", json!({})), {"outcome": "failed", "error": {"code": "timeout"}, "attempts": 0});
    gate.open();

    assert_eq!(verdict(&paying.result()), "failed missing_variable");
    assert_eq!(endpoint.all_seen().len(), 1);
}

fn a_call_holds_only_so_many_variables(db: Db) {
    let (endpoint, server) = serving(db, [("book", sets_id())]);
    endpoint.on("/book", [booked()]);
    let many = |count| (0..count).map(|n: u32| (format!("v{n}"), json!(n))).collect::<Value>();
    for vars in [many(1001), json!({"long": "x".repeat(256 * 1024)})] {
        assert_has!(server.post("/v1/calls", json!({"vars": vars})).expect(400), {"error": {"code": "too_many_variables"}});
    }
    let call = server.start_call(json!({"vars": many(1000)}));

    server.patch(&call.path(""), json!({"vars": {"v0": "changed", "one_more": 1}, "turn": 5})).expect(400);
    let result = call.dispatch("t1", "book", at(2));

    assert_has!(result, {"outcome": "ok", "vars": {}});
    assert_contains(&result["warnings"].to_string(), "1000 variables");
    assert_eq!(call.vars(), many(1000));
}
