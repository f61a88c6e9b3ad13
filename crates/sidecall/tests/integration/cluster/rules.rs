//! A call's rules when each of its steps lands on another node.

use super::{booking, holds, record, records};
use crate::support::*;

/// Two nodes with `book`, which uses the variable that the read `find` sets.
fn cluster(settings: Value) -> (Endpoint, Server, Server) {
    let endpoint = Endpoint::start();
    let find = endpoint.tool("find", json!({"effect": "read", "response": {"vars": {"customer": "id"}}}));
    let book = endpoint.tool("book", json!({"endpoint": {"query": {"for": "{{customer|nobody}}"}}}));
    let tools = [find, book, endpoint.tool("look", json!({"effect": "read"}))];
    let one = Server::start(Db::Postgres, merged(json!({"tools": tools}), settings));
    let two = one.setup.start();
    (endpoint, one, two)
}

fn reading(name: &str, tool_call_id: &str) -> Value {
    json!({"name": name, "call_id": "c", "tool_call_id": tool_call_id})
}

fn cancel(node: &Client, tool_call_id: &str) {
    node.post("/v1/calls/c/cancel", json!({"tool_call_id": tool_call_id})).expect(204);
}

/// Until the call has been stored this many times, as when a dispatch notes that it waits.
fn await_version(node: &Server, version: u32) {
    until("the call to change", || holds(&node.setup.store, &format!("(SELECT version FROM calls) >= {version}")));
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn a_dispatch_waits_for_a_variable_that_another_node_will_set() {
    let (endpoint, one, two) = cluster(json!({}));
    let gate = endpoint.hold("/find", Reply::ok(json!({"id": "K-7"})));
    let finding = one.begin_dispatch(reading("find", "a"));
    endpoint.nth("/find", 1);
    let waiting = two.begin_dispatch(booking("c", "b", json!({})));
    await_version(&one, 2);
    gate.open();
    assert_has!(finding.result(), {"vars": {"customer": "K-7"}});
    assert_has!(waiting.result(), {"outcome": "ok"});
    assert_eq!(endpoint.nth("/book", 1).target, "/book?for=K-7");
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn the_later_dispatch_wins_a_variable_and_the_earlier_one_reports_none() {
    let (endpoint, one, two) = cluster(json!({}));
    let gate = Gate::default();
    endpoint.on("/find", [Reply::ok(json!({"id": "early"})).after(&gate), Reply::ok(json!({"id": "late"}))]);
    let early = one.begin_dispatch(reading("find", "a"));
    endpoint.nth("/find", 1);
    two.dispatch(reading("find", "b"));
    gate.open();
    assert_has!(early.result(), {"outcome": "ok", "vars": {}});
    assert_has!(one.get("/v1/calls/c").expect(200), {"vars": {"customer": "late"}});
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn retries_repeats_and_changes_of_mind_follow_a_write_on_another_node() {
    let (endpoint, one, two) = cluster(json!({}));
    let gate = endpoint.hold("/book", Reply::ok(json!({"id": 1})));
    let book = |node: &Client, id, hour| node.begin_dispatch(booking("c", id, json!({"hour": hour})));
    let first = book(&one, "a", 2);
    endpoint.nth("/book", 1);
    cancel(&two, "a");
    assert_has!(first.result(), {"outcome": "unknown", "error": {"code": "cancelled"}});
    assert_has!(book(&two, "b", 3).result(), {"error": {"code": "held"}});
    assert_has!(book(&one, "b", 3).result(), {"error": {"code": "held"}, "replayed": true});

    let repeat = book(&two, "c", 2);
    gate.open();
    assert_has!(content(&repeat.result()), {"result": {"id": 1}});
    assert_has!(book(&two, "a", 2).result(), {"outcome": "ok", "replayed": true, "content": r#"{"id":1}"#});
    assert_eq!(endpoint.count("/book"), 1);
    assert_has!(book(&one, "d", 2).result(), {"outcome": "ok", "replayed": false});
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn nodes_that_race_for_the_dispatches_of_one_call_send_each_once() {
    let (endpoint, one, two) = cluster(json!({}));
    let race = |n: usize| [&one, &two].map(|node| node.begin_dispatch(booking("c", &n.to_string(), json!({"n": n}))));
    for [first, second] in (0..20).map(race).collect::<Vec<_>>() {
        assert_has!(second.result(), {"outcome": "ok", "dispatch_id": first.result()["dispatch_id"]});
    }
    assert_eq!(endpoint.count("/book"), 20);
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn a_read_is_cancelled_from_another_node_before_during_and_after() {
    let (endpoint, one, two) = cluster(json!({}));
    one.post("/v1/calls", json!({"call_id": "c"})).expect(201);
    let cancelled = json!({"outcome": "failed", "error": {"code": "cancelled"}});
    cancel(&two, "before");
    assert_subset(&one.dispatch(reading("look", "before")), &cancelled);

    let gate = endpoint.hold("/look", Reply::ok(json!({})));
    let running = one.begin_dispatch(reading("look", "during"));
    endpoint.nth("/look", 1);
    cancel(&two, "during");
    assert_subset(&running.result(), &cancelled);

    gate.open();
    let finished = one.dispatch(reading("look", "after"));
    record(&one, &finished);
    cancel(&two, "after");
    for reused in ["before", "during", "after"] {
        assert_has!(one.dispatch(reading("look", reused)), {"outcome": "ok"});
    }
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn a_cancel_that_overtakes_its_call_on_another_node_stops_one_dispatch() {
    let (endpoint, one, two) = cluster(json!({}));
    let gate = endpoint.hold("/book", Reply::ok(json!({})));
    two.post("/v1/calls/c/cancel", json!({"tool_call_id": "a"})).expect(404);
    assert_has!(one.dispatch(booking("c", "a", json!({}))), {"error": {"code": "cancelled"}});
    gate.open();
    assert_has!(two.dispatch(booking("c", "a", json!({}))), {"outcome": "ok"});
    assert_eq!(endpoint.count("/book"), 1);
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn a_late_result_does_not_bring_back_a_call_that_another_node_erased() {
    let (endpoint, mut one, two) = cluster(json!({}));
    let gate = endpoint.hold("/book", Reply::ok(json!({})));
    let running = one.begin_dispatch(booking("c", "a", json!({})));
    endpoint.nth("/book", 1);
    two.delete("/v1/calls/c").expect(204);
    assert_has!(running.result(), {"outcome": "unknown"});
    two.post("/v1/calls", json!({"call_id": "c"})).expect(201);
    gate.open();
    one.stop();
    assert!(holds(&two.setup.store, "NOT EXISTS (SELECT FROM dispatches)"));
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn a_late_result_keeps_only_metadata_once_another_node_has_ended_the_call() {
    let (endpoint, mut one, two) = cluster(json!({"record": "metadata"}));
    let gate = endpoint.hold("/book", Reply::ok(json!({"said": "private"})));
    endpoint.on("/find", [Reply::ok(json!({"id": "private"}))]);
    one.dispatch(reading("find", "a"));
    let running = one.begin_dispatch(booking("c", "b", json!({"name": "private"})));
    endpoint.nth("/book", 1);
    let stored = "EXISTS (SELECT FROM (SELECT head FROM calls UNION SELECT record FROM dispatches) AS blobs
                          WHERE position('private' IN head) > 0)";
    assert!(holds(&two.setup.store, stored));
    two.post("/v1/calls/c/end", json!({})).expect(200);
    running.result();
    gate.open();
    one.stop();
    assert_has!(json!(records(&two, "call_id=c")), [{"outcome": "ok"}, {"outcome": "ok"}]);
    assert!(holds(&two.setup.store, &format!("NOT {stored}")));
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn a_long_call_is_not_read_whole_at_each_step() {
    let (_endpoint, one, two) = cluster(json!({}));
    for n in 0..300 {
        let book = |node: &Client, id: &str| node.begin_dispatch(booking("c", &format!("{id}{n}"), json!({id: n})));
        for pending in [book(&one, "a"), book(&two, "b")] {
            assert_has!(pending.result(), {"outcome": "ok"});
        }
    }
    // Reading it whole at each step would take 180,000.
    assert_index_rows_read([one, two], 600..30_000);
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn a_plan_made_before_there_were_writes_does_not_read_them_all() {
    let (_endpoint, one, two) = cluster(json!({}));
    (0..1100).for_each(|n| _ = one.dispatch(json!({"name": "look", "call_id": n / 4})));
    one.records("limit=1");
    one.setup.store.execute("ANALYZE");
    for n in 0..300 {
        for (node, id) in [(&one, "a"), (&two, "b")] {
            assert_has!(node.dispatch(booking(&format!("w{n}"), id, json!({"id": id}))), {"outcome": "ok"});
        }
    }
    // Reading all the writes for each would take 180,000.
    assert_index_rows_read([one, two], 300..30_000);
}

#[track_caller]
fn assert_index_rows_read(mut nodes: [Server; 2], rows: std::ops::Range<u32>) {
    // The server counts a connection's work when it closes.
    nodes.iter_mut().for_each(Server::stop);
    let store = &nodes[0].setup.store;
    let others = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name ^@ 'sidecall'";
    until("the connections to close", || holds(store, &format!("NOT EXISTS ({others})")));
    let read = "(SELECT SUM(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = 'dispatches')";
    assert!(holds(store, &format!("{read} BETWEEN {} AND {}", rows.start, rows.end)));
}
