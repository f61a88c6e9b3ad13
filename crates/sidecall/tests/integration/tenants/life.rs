//! Making, limiting and erasing tenants.

use super::{Tenant, assert_refused};
use crate::support::*;

on_both_stores!(deleting_a_tenant_erases_all_of_it_and_what_it_writes_late);

#[test]
fn credentials_are_shown_once_and_a_change_keeps_what_it_leaves_out() {
    let server = Setup::new(Db::at_hand()).start();
    let made = server.post("/v1/tenants", json!({"name": "Acme", "allow": ["127.0.0.1:1"]})).expect(201);
    let path = format!("/v1/tenants/{}", made["id"].as_str().unwrap());
    server.put(&path, json!({"name": "Acme Ltd"})).expect(200);
    let changed = server.put(&path, json!({"limits": {"in_flight": 7}})).expect(200);
    assert_has!(changed, {"name": "Acme Ltd", "allow": ["127.0.0.1:1"], "limits": {"per_second": 5000, "in_flight": 7}, "api_key": null, "signing_secret": null});

    let wrong = [
        json!({"name": ""}),
        json!({"limits": [1, 1]}),
        json!({"allow": ["no rule"]}),
        json!({"limits": {"per_second": 4_000_000_000_u32}}),
    ];
    for change in wrong {
        assert_refused(&server.put(&path, merged(json!({"name": "x"}), change)), 400, "invalid_request");
    }
    assert_refused(&server.put("/v1/tenants/nameless", json!({})), 400, "invalid_request");
    assert_refused(&server.put("/v1/tenants/a%20b", json!({"name": "x"})), 400, "invalid_request");
    assert_refused(&server.put("/v1/tenants/default", json!({"name": "x"})), 409, "read_only");
    assert_refused(&server.delete("/v1/tenants/default"), 409, "read_only");
    assert_refused(&server.with_header("sidecall-tenant", "nobody").get("/v1/tools"), 404, "not_found");
    assert_eq!(server.get("/v1/tenants").expect(200), json!({"tenants": [changed]}));
}

#[test]
fn a_tenant_whose_endpoint_hangs_holds_up_only_itself() {
    let (server, endpoint) = (Setup::new(Db::at_hand()).start(), Endpoint::start());
    let [stuck, other] = ["stuck", "other"].map(|id| Tenant::new(&server, id, json!([endpoint.tool(id, json!({}))])));
    server.put("/v1/tenants/stuck", json!({"name": "stuck", "limits": {"in_flight": 20}})).expect(200);
    let gate = endpoint.hold("/stuck", Reply::ok(json!({})));
    let waiting: Vec<_> = (0..20).map(|_| stuck.begin_dispatch(json!({"name": "stuck"}))).collect();
    endpoint.nth("/stuck", 20);

    stuck.key("dispatch");
    assert_has!(stuck.run("stuck", json!({})), {"error": {"code": "rate_limited"}});
    assert_has!(other.run("other", json!({})), {"outcome": "ok"});
    gate.open();
    waiting.into_iter().for_each(|each| assert_has!(each.result(), {"outcome": "ok"}));
}

fn deleting_a_tenant_erases_all_of_it_and_what_it_writes_late(db: Db) {
    let (mut server, endpoint) = (Setup::new(db).start(), Endpoint::start());
    endpoint.on("/audit", [Reply::status(500)]);
    let tools = [endpoint.tool("act", json!({})), endpoint.tool("slow", json!({}))];
    let receiver = json!({"url": endpoint.url("/audit"), "dialect": "unsigned"});
    let tenant = Tenant::new(&server, "leaving", json!({"tools": tools, "notifications": [receiver]}));
    (0..260).for_each(|_| drop(tenant.run("act", json!({"name": "Erika Mustermann"}))));
    let gate = endpoint.hold("/slow", Reply::ok(json!({"late": "Erika Mustermann"})));
    let running = tenant.begin_dispatch(json!({"name": "slow", "call_id": "c"}));
    endpoint.nth("/slow", 1);

    server.delete("/v1/tenants/leaving").expect(204);
    tenant.get("/v1/tools").expect(401);
    assert_refused(&server.delete("/v1/tenants/leaving"), 404, "not_found");
    gate.open();
    running.response();
    server.stop();

    // The sweeps that follow a deletion end an hour later; this brings the last one forward.
    let store = server.setup.store.clone();
    store.execute("UPDATE tenants SET last_sweep_at = 0 WHERE id IS NULL");
    server.restart();
    until("the last sweep", || store.count("tenants WHERE last_sweep_at IS NOT NULL") == 0);
    for table in ["tenant_entries", "calls", "dispatches", "outbox", "receivers", "statistics"] {
        assert_eq!(store.count(&format!("{table} WHERE tenant <> 0")), 0, "{table}");
    }
    assert!(db == Db::Postgres || !store.files_hold("Erika Mustermann"));
    assert_has!(Tenant::new(&server, "leaving", json!([])).get("/v1/dispatches").expect(200), {"dispatches": []});
}
