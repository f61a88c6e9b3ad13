//! Notifications: what is sent, and that it arrives whatever happens to receivers and servers.

use std::collections::HashSet;

use hmac::{Hmac, KeyInit, Mac};

use crate::support::*;

on_both_stores!(
    each_record_is_sent_signed_and_without_variables,
    a_refused_notification_is_sent_again_unchanged,
    an_answered_read_is_notified_after_a_crash,
    a_dispatch_that_died_with_its_server_is_notified_once_settled,
    a_hanging_receiver_delays_no_other_and_is_not_flooded,
    a_notification_that_is_always_refused_holds_up_no_other,
    large_notifications_all_arrive,
    erasing_a_call_erases_its_notifications,
    a_late_result_of_an_erased_call_is_not_notified,
    the_guard_refuses_a_receiver_for_good,
    a_day_old_notification_is_given_up,
    retention_covers_the_outbox,
    deleting_a_tenant_erases_its_outbox_and_no_other,
    the_queue_of_a_removed_receiver_is_dropped,
);

const SECRET: &str = "the-receivers-own-secret";

/// A write `book` and a read `find`, with a receiver at each of these paths.
fn file(endpoint: &Endpoint, receivers: &[&str]) -> Value {
    let receiver = |path: &&str| json!({"url": endpoint.url(path), "signing_secret": SECRET, "dialect": "audact"});
    let book = endpoint.tool("book", json!({"response": {"vars": {"booked": "ok"}}}));
    let find = endpoint.tool("find", json!({"effect": "read"}));
    json!({"tools": [book, find], "notifications": Value::from_iter(receivers.iter().map(receiver))})
}

fn status(server: &Server) -> Value {
    server.get("/v1/notifications").expect(200)["receivers"][0].take()
}

fn until_drained(server: &Server) {
    until("the outbox to be empty", || server.get("/metrics").text().contains("outbox_depth{tenant=\"default\"} 0"));
}

fn dispatch_ids(endpoint: &Endpoint, path: &str) -> HashSet<String> {
    endpoint.seen(path).iter().map(|seen| seen.json()["data"]["dispatch_id"].to_string()).collect()
}

/// A stopped server whose outbox holds one notification for `/audit`, which still refuses it.
fn stopped_with_backlog(db: Db, endpoint: &Endpoint) -> Server {
    endpoint.on("/audit", [Reply::status(500)]);
    let mut server = Server::start(db, file(endpoint, &["/audit"]));
    server.run("find", json!({}));
    until("the failure to be stored", || status(&server)["last_error"].is_string());
    server.stop();
    server
}

fn each_record_is_sent_signed_and_without_variables(db: Db) {
    let endpoint = Endpoint::start();
    let server = Server::start(db, file(&endpoint, &["/audit"]));
    server.post("/v1/calls", json!({"call_id": "c", "channel": "web"})).expect(201);
    let call = json!({"name": "book", "arguments": {"guests": 2}, "call_id": "c", "tool_call_id": "t"});
    let result = server.dispatch(call.clone());
    assert_has!(server.dispatch(call), {"replayed": true, "vars": {"booked": true}});

    let seen = endpoint.nth("/audit", 1);
    let mut record = server.get("/v1/dispatches").expect(200)["dispatches"][0].take();
    record.as_object_mut().unwrap().shift_remove("vars").unwrap();
    assert_eq!((&seen.json()["type"], &seen.json()["data"]), (&json!("web.tool"), &record));
    assert_has!(record, {"dispatch_id": result["dispatch_id"], "arguments": {"guests": 2}});

    let time = seen.header("x-audact-timestamp").unwrap();
    let mac = Hmac::<sha2::Sha256>::new_from_slice(SECRET.as_bytes()).unwrap();
    let digest = hex::encode(mac.chain_update(format!("{time}.{}", seen.body)).finalize().into_bytes());
    assert_eq!(seen.header("x-audact-signature").unwrap(), format!("t={time},v1={digest}"));
    assert_eq!(seen.header("idempotency-key"), seen.json()["event_id"].as_str());

    server.run("invented", json!({}));
    assert_has!(endpoint.nth("/audit", 2).json(), {"type": "telephony.tool", "data": {"error": {"code": "unknown_tool"}}});
    until_drained(&server);
    assert_eq!(endpoint.count("/audit"), 2, "a replay is no record, and so is not notified");
}

fn a_refused_notification_is_sent_again_unchanged(db: Db) {
    let endpoint = Endpoint::start();
    endpoint.on("/audit", [Reply::status(503), Reply::status(204)]);
    let server = Server::start(db, file(&endpoint, &["/audit"]));
    server.run("book", json!({}));
    assert_eq!(endpoint.nth("/audit", 1).body, endpoint.nth("/audit", 2).body);
    until_drained(&server);
    let status = status(&server);
    assert_has!(status, {"url": endpoint.url("/audit"), "pending": 0, "oldest_pending_at": null});
    assert_contains(status["last_error"].as_str().unwrap(), "503");
    assert!(status["last_success_at"].as_str() > status["last_error_at"].as_str(), "{status}");
}

fn an_answered_read_is_notified_after_a_crash(db: Db) {
    let endpoint = Endpoint::start();
    endpoint.on("/audit", [Reply::status(500)]);
    let mut server = Server::start(db, file(&endpoint, &["/audit"]));
    let result = server.run("find", json!({}));
    server.kill();
    server = server.setup.start();
    assert_has!(status(&server), {"pending": 1});
    endpoint.on("/audit", [Reply::status(200)]);
    until_drained(&server);
    assert_eq!(dispatch_ids(&endpoint, "/audit"), HashSet::from([result["dispatch_id"].to_string()]));
}

fn a_dispatch_that_died_with_its_server_is_notified_once_settled(db: Db) {
    let endpoint = Endpoint::start();
    endpoint.on("/book", [Reply::silence()]);
    let mut server = Server::start(db, file(&endpoint, &["/audit"]));
    let _waiting = server.begin_dispatch(json!({"name": "book"}));
    endpoint.nth("/book", 1);
    server.kill();
    server.setup.store.execute("UPDATE dispatches SET ends_at = 0");
    server.restart();
    assert_has!(endpoint.nth("/audit", 1).json()["data"], {"outcome": "unknown", "error": {"code": "server_lost"}});
}

fn a_hanging_receiver_delays_no_other_and_is_not_flooded(db: Db) {
    let endpoint = Endpoint::start();
    let gate = endpoint.hold("/slow", Reply::status(200));
    let server = Server::start(db, file(&endpoint, &["/slow", "/audit"]));
    (0..100).for_each(|_| assert_has!(server.run("find", json!({})), {"outcome": "ok"}));
    until("the other receiver to have them all", || dispatch_ids(&endpoint, "/audit").len() == 100);
    assert_has!(status(&server), {"pending": 100});
    assert!(endpoint.count("/slow") <= 24, "{}", endpoint.count("/slow"));
    gate.open();
    until("the backlog to arrive", || dispatch_ids(&endpoint, "/slow").len() == 100);
}

fn a_notification_that_is_always_refused_holds_up_no_other(db: Db) {
    let endpoint = Endpoint::start();
    endpoint.answer("/audit", |seen| Reply::status(if seen.body.contains("unwelcome") { 500 } else { 200 }));
    let server = Server::start(db, file(&endpoint, &["/audit"]));
    server.run("find", json!({"guest": "unwelcome"}));
    (0..20).for_each(|_| _ = server.run("find", json!({})));
    until("all but one to be delivered", || status(&server)["pending"] == 1);
    assert_eq!(dispatch_ids(&endpoint, "/audit").len(), 21);
}

fn large_notifications_all_arrive(db: Db) {
    let endpoint = Endpoint::start();
    let gate = endpoint.hold("/audit", Reply::status(200));
    let server = Server::start(db, file(&endpoint, &["/audit"]));
    let arguments = json!({"text": "x".repeat(600_000)});
    (0..4).for_each(|_| _ = server.run("find", arguments.clone()));
    gate.open();
    assert!(endpoint.nth("/audit", 4).json()["data"]["arguments"] == arguments);
}

fn erasing_a_call_erases_its_notifications(db: Db) {
    let endpoint = Endpoint::start();
    endpoint.on("/audit", [Reply::status(500)]);
    let server = Server::start(db, file(&endpoint, &["/audit"]));
    for call_id in ["erased", "kept"] {
        server.dispatch(json!({"name": "book", "call_id": call_id}));
    }
    assert_has!(status(&server), {"pending": 2});
    assert!(server.delete("/v1/calls/erased").status < 300);
    assert_has!(status(&server), {"pending": 1});
}

fn a_late_result_of_an_erased_call_is_not_notified(db: Db) {
    let endpoint = Endpoint::start();
    let gate = endpoint.hold("/book", Reply::ok(json!({})));
    let server = Server::start(db, file(&endpoint, &["/audit"]));
    let waiting = server.begin_dispatch(json!({"name": "book", "call_id": "c"}));
    endpoint.nth("/book", 1);
    assert!(server.delete("/v1/calls/c").status < 300);
    waiting.result();
    gate.open();
    until("the write to end", || server.get("/metrics").text().contains("node_dispatches_running 0"));
    until_drained(&server);
    assert_eq!(endpoint.count("/audit"), 0);
}

fn the_guard_refuses_a_receiver_for_good(db: Db) {
    let endpoint = Endpoint::start();
    let server = Setup::new(db).without("SIDECALL_ALLOW").tools(file(&endpoint, &["/audit"])).start();
    server.run("invented", json!({}));
    until_drained(&server);
    assert_contains(status(&server)["last_error"].as_str().unwrap(), "--allow");
    assert_eq!(endpoint.opened(), 0);
}

/// Adds a copy of each dispatch and notification that is older by `hours`.
fn add_aged_copies(stopped: &Server, hours: i64) {
    // An id holds its time above 22 other bits.
    let age = (hours * 3_600_000) << 22;
    stopped.setup.store.execute(&format!(
        "CREATE TABLE aged AS SELECT * FROM dispatches; UPDATE aged SET id = id - {age};
         INSERT INTO dispatches SELECT * FROM aged;
         INSERT INTO outbox SELECT dispatch - {age}, receiver, tenant, 0, failures, event FROM outbox"
    ));
}

fn a_day_old_notification_is_given_up(db: Db) {
    let endpoint = Endpoint::start();
    let mut server = stopped_with_backlog(db, &endpoint);
    add_aged_copies(&server, 25);
    server.restart();
    server.logged("given up");
    assert_has!(status(&server), {"pending": 1});
}

fn retention_covers_the_outbox(db: Db) {
    let endpoint = Endpoint::start();
    let mut server = stopped_with_backlog(db, &endpoint);
    add_aged_copies(&server, 31 * 24);
    // With nothing due, no try can fail and give it up.
    server.setup.store.execute(&format!("UPDATE outbox SET due_at = {}", i64::MAX / 2));
    server.restart();
    until("the old notification to go", || status(&server)["pending"] == 1);
}

fn deleting_a_tenant_erases_its_outbox_and_no_other(db: Db) {
    let endpoint = Endpoint::start();
    endpoint.on("/audit", [Reply::status(500)]);
    let mut server = Server::start(db, file(&endpoint, &["/audit"]));
    server.put("/v1/tenants/acme", json!({"name": "Acme", "allow": ["127.0.0.1"]}));
    let acme = server.with_header("sidecall-tenant", "acme");
    acme.put("/v1/config", file(&endpoint, &["/audit"])).expect(200);
    for tenant in [&acme, &*server] {
        tenant.run("find", json!({}));
    }
    until("a failure to be stored", || acme.get("/v1/notifications").text().contains("answered 500"));
    assert!(server.delete("/v1/tenants/acme").status < 300);
    assert_has!(status(&server), {"pending": 1});
    server.stop();
    // The check fails if any row of another tenant than the default one is left.
    server.setup.store.execute(
        "CREATE TABLE survivors (tenant BIGINT CHECK (tenant = 0));
         INSERT INTO survivors SELECT tenant FROM outbox UNION SELECT tenant FROM receivers",
    );
}

fn the_queue_of_a_removed_receiver_is_dropped(db: Db) {
    let endpoint = Endpoint::start();
    let stopped = stopped_with_backlog(db, &endpoint);
    // On a shared store a queue is kept while any node still tries it.
    stopped.setup.store.execute("UPDATE outbox SET due_at = 0; UPDATE receivers SET tried_at = 0, failed_at = 0");
    let tries = endpoint.count("/audit");
    until_drained(&stopped.setup.clone().tools(file(&endpoint, &[])).start());
    assert_eq!(endpoint.count("/audit"), tries);
}

#[test]
fn under_metadata_arguments_reach_the_receiver_and_then_leave_the_disk() {
    let endpoint = Endpoint::start();
    let server = Server::start(Db::Sqlite, merged(file(&endpoint, &["/audit"]), json!({"record": "metadata"})));
    let gate = endpoint.hold("/audit", Reply::status(200));
    server.run("book", json!({"guest": "a-private-name"}));
    assert_has!(endpoint.nth("/audit", 1).json()["data"], {"arguments": {"guest": "a-private-name"}});
    assert!(server.setup.store.files_hold("a-private-name"));
    gate.open();
    until("the arguments to be erased", || !server.setup.store.files_hold("a-private-name"));
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn nodes_share_a_backlog_and_send_nothing_twice() {
    let endpoint = Endpoint::start();
    let first = Server::start(Db::Postgres, file(&endpoint, &["/audit"]));
    let second = first.setup.start();
    std::thread::scope(|scope| {
        for node in [&*first, &*second] {
            scope.spawn(move || (0..100).for_each(|_| _ = node.run("find", json!({}))));
        }
    });
    until_drained(&first);
    assert_eq!((dispatch_ids(&endpoint, "/audit").len(), endpoint.count("/audit")), (200, 200));
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn listings_that_are_stuck_hold_up_no_notification() {
    let endpoint = Endpoint::start();
    endpoint.on("/audit", [Reply::status(500)]);
    let server = Server::start(Db::Postgres, file(&endpoint, &["/audit"]));
    server.run("find", json!({}));
    endpoint.nth("/audit", 1);

    let store = &server.setup.store;
    let sessions = |condition| format!("pg_stat_activity WHERE datname = current_database() AND {condition}");
    let (locker, stuck) =
        (sessions("wait_event = 'PgSleep'"), sessions("wait_event_type = 'Lock' AND application_name ~ 'browse'"));
    std::thread::scope(|scope| {
        scope.spawn(|| postgres(store.url.as_ref().unwrap(), "BEGIN; LOCK dispatches; SELECT pg_sleep(25)"));
        until("the lock to be held", || store.count(&locker) == 1);
        let mut listings = Vec::new();
        until("every connection for listings to be stuck", || {
            listings.push(server.request("GET", "/v1/dispatches").begin());
            store.count(&stuck) == 2
        });
        // The next try may have been claimed already.
        endpoint.nth("/audit", endpoint.count("/audit") + 2);
        assert_eq!(store.count(&stuck), 2);
        store.execute(&format!("SELECT pg_cancel_backend(pid) FROM {locker}"));
    });
}
