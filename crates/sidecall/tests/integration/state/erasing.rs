//! What must go: erased calls, details under `record: metadata`, and records past their retention.

use sidecall_core::id::Id;

use super::*;

const PRIVATE: &str = "Private-Detail";
const DAY_MILLIS: i64 = 24 * 60 * 60 * 1000;

on_both_stores!(
    an_erased_call_is_not_brought_back_by_a_late_result,
    metadata_keeps_no_details_once_the_call_has_ended,
    metadata_keeps_none_of_a_late_result_or_a_dispatch_with_no_call,
    records_past_their_retention_are_purged,
);

fn private() -> Value {
    json!({"id": PRIVATE})
}

#[track_caller]
fn until_no_trace_is_left(server: &Server) {
    let calls = server.get("/v1/calls").expect(200);
    let records: Value = server.records("").iter().map(|record| server.record(record)).collect();
    assert!(!format!("{calls}{records}{}", server.log()).contains(PRIVATE), "{calls}{records}");
    until_no_file_holds_it(&server.setup.store);
}

#[track_caller]
fn until_no_file_holds_it(store: &Store) {
    until("the files to be overwritten", || store.url.is_some() || !store.files_hold(PRIVATE));
}

fn an_erased_call_is_not_brought_back_by_a_late_result(db: Db) {
    let (endpoint, mut server) = serving(db, [("book", sets_id()), ("find", read(json!({})))]);
    let gate = endpoint.hold("/book", Reply::ok(private()));
    let call = server.start_call(json!({"call_id": "c", "from_number": PRIVATE, "vars": private()}));
    let kept = server.run("find", json!({}));
    call.dispatch("t1", "find", private());
    let running = call.begin("t2", "book", private());
    endpoint.nth("/book", 1);

    server.delete("/v1/calls/c").expect(204);
    let early = running.result();
    assert_eq!(verdict(&early), "unknown cancelled");
    server.delete("/v1/calls/c").expect(404);
    server.start_call(json!({"call_id": "c"}));
    gate.open();
    // Stopping waits for the late result.
    server.stop();
    server.restart();

    assert_eq!(server.call("c").vars(), json!({}));
    server.get(&record_path(&early, "")).expect(404);
    assert_has!(json!(server.records("")), [{"dispatch_id": kept["dispatch_id"]}]);
    until_no_trace_is_left(&server);
}

#[test]
fn what_was_erased_just_before_a_crash_leaves_the_files_too() {
    let (_endpoint, mut server) = serving(Db::Sqlite, [("book", json!({}))]);
    server.call("c").dispatch("t1", "book", private());
    assert!(server.setup.store.files_hold(PRIVATE));

    server.delete("/v1/calls/c").expect(204);
    server.restart();

    until_no_trace_is_left(&server);
}

fn forgetful(db: Db) -> (Endpoint, Server) {
    let endpoint = Endpoint::start();
    let find = read(json!({"endpoint": {"method": "GET", "query": {"who": "{{id?}}"}}}));
    let tools = endpoint.tools([("book", sets_id()), ("find", find)]);
    let server = Server::start(db, json!({"record": "metadata", "tools": tools}));
    (endpoint, server)
}

fn metadata_keeps_no_details_once_the_call_has_ended(db: Db) {
    let (endpoint, server) = forgetful(db);
    endpoint.on("/book", [Reply::ok(private()).header("X-Echo", PRIVATE)]);
    endpoint.on("/find", [Reply::status(404).body(PRIVATE)]);
    let call = server.start_call(json!({"vars": {"given": PRIVATE}, "metadata": private()}));
    let booking = call.dispatch("t1", "book", private());
    call.dispatch("t2", "find", private());
    call.dispatch("t3", "book", json!(format!("{{{PRIVATE}")));
    assert_has!(call.dispatch("t1", "book", private()), {"replayed": true, "content": booking["content"]});

    call.end();

    until_no_trace_is_left(&server);
    assert_has!(server.record(&booking), {"name": "book", "outcome": "ok", "status": 200, "arguments": null});
    server.post(&record_path(&booking, "/resend"), json!({})).expect(409);
    assert_eq!(endpoint.count("/book"), 1);
}

fn metadata_keeps_none_of_a_late_result_or_a_dispatch_with_no_call(db: Db) {
    let (endpoint, server) = forgetful(db);
    let gate = endpoint.hold("/book", Reply::ok(private()));
    let call = server.call("c");
    let running = call.begin("t1", "book", private());
    endpoint.nth("/book", 1);
    call.end();
    let early = running.result();
    gate.open();

    assert_has!(server.run("book", private()), {"content": private().to_string(), "vars": private()});
    server.run("find", private());

    assert_eq!(verdict(&server.record(&early)), "ok");
    until_no_trace_is_left(&server);
}

/// An id holds its time above 22 bits.
fn id_shift(days: i64) -> i64 {
    (days * DAY_MILLIS) << 22
}

/// Stops the server, makes everything in its store this many days older, and starts it again.
fn age(server: &mut Server, days: i64) {
    server.stop();
    let (millis, shift) = (days * DAY_MILLIS, id_shift(days));
    let unlink = "ALTER TABLE dispatches DROP CONSTRAINT IF EXISTS dispatches_call_key_fkey";
    let unlink = if server.setup.store.url.is_some() { unlink } else { "PRAGMA foreign_keys = OFF" };
    server.setup.store.execute(&format!(
        "{unlink}; UPDATE calls SET id = id - {shift}, touched_at = touched_at - {millis};
         UPDATE dispatches SET id = id - {shift}, call_key = call_key - {shift};"
    ));
    server.restart();
}

fn records_past_their_retention_are_purged(db: Db) {
    let endpoint = Endpoint::start();
    let mut server = Server::start(db, json!({"retention_days": 7, "tools": endpoint.tools([("book", json!({}))])}));
    server.call("old").dispatch("t", "book", private());
    let resent = server.call("resent").dispatch("t", "book", at(2));
    age(&mut server, 6);
    server.call("recent").dispatch("t", "book", at(2));
    let aged_id = Id(resent["dispatch_id"].as_str().unwrap().parse::<Id>().unwrap().0 - id_shift(6));
    server.post(&format!("/v1/dispatches/{aged_id}/resend"), json!({})).expect(200);
    assert_eq!(server.records("").len(), 4);

    age(&mut server, 2);

    until("the purge", || server.get("/v1/calls/old").status == 404);
    assert_has!(json!(server.records("")), [{"call_id": "resent"}, {"call_id": "recent"}]);
    // A call stays while it has a record, or the record could no longer be erased.
    server.delete("/v1/calls/resent").expect(204);
    until_no_file_holds_it(&server.setup.store);
}

#[test]
fn purged_records_leave_room_for_new_ones() {
    let (_endpoint, mut server) = serving(Db::Sqlite, [("find", read(json!({})))]);
    let sizes = [(); 2].map(|()| {
        // More than one batch of the purge.
        for _ in 0..300 {
            // Random, or it would be compressed away.
            server.run("find", json!({"text": hex::encode(rand::random::<[u8; 1000]>())}));
        }
        age(&mut server, 31);
        until("the purge", || server.get("/v1/calls").expect(200)["calls"] == json!([]));
        assert!(server.records("").is_empty());
        server.setup.store.sqlite_file().metadata().unwrap().len()
    });

    assert!(sizes[0] > 1_000_000 && sizes[1] < sizes[0] * 11 / 10, "{sizes:?}");
}
