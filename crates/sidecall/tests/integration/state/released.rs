//! Stores that released versions made, in `tests/stores`. Every later version must open each of them whole.
//!
//! `ADD_STORE=0.2.0 cargo test released` adds one for a new version. Those that are there never change.

use std::fs;
use std::path::{Path, PathBuf};

use super::*;

/// What a crash leaves behind.
const FILES: [&str; 2] = ["sidecall.db", "sidecall.db-wal"];
const SECRET: &str = "a secret of the tenant's";

fn stores() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores")
}

fn tool_file(endpoint: &Endpoint) -> Value {
    let keyed = json!({"endpoint": {"headers": {"X-Key": "${KEY}"}}});
    let tools = [endpoint.tool("book", merged(sets_id(), keyed)), endpoint.tool("find", read(json!({})))];
    json!({"retention_days": 36_500, "agents": {"desk": ["book", "find"]}, "tools": tools})
}

fn allow(server: &Server, rules: Value) {
    server.put("/v1/tenants/bistro", json!({"name": "Bistro", "allow": rules})).expect(200);
}

/// Fills a store, notes what the API says of it, and kills its server in the middle of a write.
fn add_store(folder: &Path) {
    let (endpoint, mut server) = (Endpoint::start(), Setup::new(Db::Sqlite).start());
    let made = server.put("/v1/tenants/bistro", json!({"name": "Bistro", "allow": ["127.0.0.1"]})).json();
    let tenant = server.with_key(made["api_key"].as_str().unwrap());
    tenant.put("/v1/secrets/KEY", json!({"value": SECRET})).expect(204);
    tenant.put("/v1/config", tool_file(&endpoint)).expect(200);
    tenant.post("/v1/keys", json!({"scope": "dispatch"})).expect(201);
    let details = json!({"call_id": "c", "agent": "desk", "from_number": "+15555550100", "metadata": {"line": 2}});
    tenant.post("/v1/calls", merged(details, json!({"vars": {"site": "north"}}))).expect(201);

    let call = tenant.call("c");
    let gate = interrupted(&endpoint, &call, booked()).1;
    gate.open();
    call.dispatch("t2", "book", at(2));
    endpoint.on("/find", [Reply::status(503), Reply::status(404)]);
    call.dispatch("t3", "find", json!({"name": "Zoë"}));
    call.dispatch("t4", "find", json!({"note": "Long enough to be stored compressed. ".repeat(60)}));

    let mut paths = ["/v1/config", "/v1/keys", "/v1/secrets", "/v1/calls/c"].map(String::from).to_vec();
    paths.extend(
        call.records().iter().map(|record| format!("/v1/dispatches/{}", record["dispatch_id"].as_str().unwrap())),
    );
    // A call ends by itself in time.
    let answer = |path: String| (path.clone(), without(tenant.get(&path).expect(200), &["ended", "ended_at"]));
    let answers: serde_json::Map<_, _> = paths.into_iter().map(answer).collect();

    let _gate = endpoint.hold("/book", booked());
    let _lost = tenant.call("lost").begin("t1", "book", at(9));
    endpoint.nth("/book", 2);
    // The endpoint's port will be somebody else's when the store is opened again.
    allow(&server, json!([]));
    server.setup.store.execute("PRAGMA wal_checkpoint(TRUNCATE)");
    tenant.post("/v1/calls", json!({"call_id": "last", "vars": {"kept": true}})).expect(201);
    server.kill();

    fs::create_dir_all(folder).unwrap();
    FILES.iter().for_each(|name| _ = fs::copy(server.setup.store.data_dir().join(name), folder.join(name)).unwrap());
    fs::write(folder.join("expected.json"), format!("{:#}\n", json!({"tenant": made, "answers": answers}))).unwrap();
}

fn open_whole(folder: &Path) {
    let (setup, endpoint) = (Setup::new(Db::Sqlite), Endpoint::start());
    fs::create_dir(setup.store.data_dir()).unwrap();
    FILES.iter().for_each(|name| _ = fs::copy(folder.join(name), setup.store.data_dir().join(name)).unwrap());
    let expected: Value = serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    let server = setup.start();
    let tenant = server.with_key(expected["tenant"]["api_key"].as_str().unwrap());

    for (path, answer) in expected["answers"].as_object().unwrap() {
        assert_subset(&tenant.get(path).expect(200), answer);
    }
    assert_has!(tenant.get("/v1/calls/last").expect(200), {"vars": {"kept": true}});
    assert_has!(tenant.call("c").dispatch("t1", "book", at(2)), {"outcome": "ok", "replayed": true});
    assert_eq!(verdict(&tenant.call("lost").dispatch("t1", "book", at(9))), "unknown server_lost");

    tenant.put("/v1/config", tool_file(&endpoint)).expect(200);
    allow(&server, json!(["127.0.0.1"]));
    tenant.call("new").dispatch("t1", "book", at(3));
    assert_eq!(endpoint.nth("/book", 1).header("x-key"), Some(SECRET));
}

#[test]
fn every_released_store_opens_whole() {
    if let Some(new) = std::env::var_os("ADD_STORE").map(|version| stores().join(version)).filter(|new| !new.exists()) {
        add_store(&new);
    }
    let folders: Vec<_> = fs::read_dir(stores()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!folders.is_empty());
    folders.iter().for_each(|folder| open_whole(folder));
}
