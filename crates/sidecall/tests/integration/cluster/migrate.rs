//! `sidecall migrate`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{booking, holds, records};
use crate::support::*;

fn migrate(from: &Setup, to: &Store) -> Output {
    run(&mut from.command(["migrate", "--database", to.url.as_ref().unwrap().as_str()]))
}

fn on(setup: &Setup, store: &Store) -> Server {
    setup.clone().env("SIDECALL_DATABASE", store.url.as_ref().unwrap().as_str()).start()
}

fn files(store: &Store) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = store.data_dir().read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn every_table_moves_and_the_service_carries_on() {
    let endpoint = Endpoint::start();
    endpoint.on("/book", [Reply::ok(json!({"id": "B-1", "padding": "x".repeat(60_000)}))]);
    endpoint.on("/events", [Reply::status(503)]);
    let book = endpoint.tool("book", json!({"response": {"vars": {"id": "id"}}}));
    let receiver = json!({"url": endpoint.url("/events"), "signing_secret": "the receiver's own secret"});
    let mut old = Server::start(Db::Sqlite, json!({"tools": [book], "notifications": [receiver]}));
    let tenant = old.post("/v1/tenants", json!({"name": "Bistro", "allow": ["127.0.0.1"]})).expect(201);
    let as_tenant = |server: &Server| server.with_key(tenant["api_key"].as_str().unwrap());
    as_tenant(&old).put("/v1/secrets/KEY", json!({"value": "the tenant's key"})).expect(204);
    let tool = endpoint.tool("order", json!({"endpoint": {"headers": {"X-Key": "${KEY}"}}}));
    as_tenant(&old).put("/v1/config", json!([tool])).expect(200);
    let key = as_tenant(&old).post("/v1/keys", json!({"scope": "dispatch"})).expect(201);
    let token = old.post("/v1/calls", json!({"call_id": "c", "from_number": "+4930123"})).expect(201)["token"].clone();
    for n in 0..40 {
        old.dispatch(booking("c", &n.to_string(), json!({"n": n})));
    }
    endpoint.nth("/events", 2);
    let (call, before) = (old.get("/v1/calls/c").expect(200), records(&old, ""));
    old.stop();

    let (target, untouched) = (Store::new(Db::Postgres), files(&old.setup.store));
    let report = migrate(&old.setup, &target).expect(0).stdout;
    assert!(files(&old.setup.store) == untouched);
    assert_contains(&report, "SIDECALL_MASTER_KEY");
    let source = rusqlite::Connection::open(old.setup.store.sqlite_file()).unwrap();
    let mut tables = source.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").unwrap();
    for table in tables.query_map([], |row| row.get::<_, String>(0)).unwrap().map(Result::unwrap) {
        let count = format!("SELECT COUNT(*) FROM {table}");
        let rows: i64 = source.query_row(&count, [], |row| row.get(0)).unwrap();
        assert!(rows > 0, "this test must fill `{table}`");
        assert!(holds(&target, &format!("({count}) = {rows}")), "{table}");
    }

    endpoint.on("/events", [Reply::status(204)]);
    let new = on(&old.setup, &target);
    assert_eq!((new.get("/v1/calls/c").expect(200), records(&new, "")), (call, before));
    let retried = new.with_key(token.as_str().unwrap()).dispatch(booking("c", "7", json!({"n": 7})));
    assert_has!(retried, {"outcome": "ok", "replayed": true});
    assert_has!(new.with_key(key["key"].as_str().unwrap()).run("order", json!({})), {"outcome": "ok"});
    assert_eq!(endpoint.nth("/order", 1).header("x-key"), Some("the tenant's key"));
    until("the notifications to be delivered", || holds(&target, "NOT EXISTS (SELECT FROM outbox)"));
    assert_eq!(endpoint.count("/book"), 40);
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn nothing_moves_unless_everything_can() {
    let endpoint = Endpoint::start();
    let (setup, target) =
        (Setup::new(Db::Sqlite).tools(json!([endpoint.tool("book", json!({}))])), Store::new(Db::Postgres));
    let refusal = || migrate(&setup, &target).expect(2).stderr;
    assert_contains(&refusal(), "holds no store");
    assert!(!setup.store.data_dir().exists());

    let mut old = setup.start();
    old.dispatch(booking("purged", "a", json!({})));
    assert_contains(&refusal(), "another sidecall is using this data folder");
    old.stop();
    setup.store.execute(
        "PRAGMA foreign_keys = OFF; DELETE FROM calls; UPDATE counters SET value = 'text' WHERE name = 'probe'",
    );
    assert_contains(&refusal(), "the copy failed");
    assert!(holds(&target, "to_regclass('counters') IS NULL"));

    // After a crash the latest rows are only in the log.
    setup.store.execute("UPDATE counters SET value = 0 WHERE name = 'probe'");
    old.restart();
    let booked = old.dispatch(booking("c", "a", json!({})));
    old.kill();
    assert_contains(&migrate(&setup, &target).expect(0).stdout, "1  dispatches (and 1 left out");
    assert_contains(&refusal(), "already holds data");
    let new = on(&setup, &target);
    assert_has!(json!(records(&new, "")), [{"dispatch_id": booked["dispatch_id"]}]);
    assert_contains(&refusal(), "a sidecall is running");
}
