//! Tool files, tools and secrets over the API.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::{Tenant, assert_refused, text};
use crate::support::*;

on_both_stores!(a_file_and_its_secrets_arrive_together_and_survive_a_restart, rotation_signs_with_both_secrets);

fn with_key(endpoint: &Endpoint, name: &str, key: &str) -> Value {
    endpoint.tool(name, json!({"endpoint": {"headers": {"X-Key": key}}}))
}

#[track_caller]
fn key_sent(client: &Client, endpoint: &Endpoint, name: &str) -> String {
    assert_has!(client.run(name, json!({})), {"outcome": "ok"});
    endpoint.all_seen().last().unwrap().header("x-key").unwrap().to_owned()
}

fn a_file_and_its_secrets_arrive_together_and_survive_a_restart(db: Db) {
    let (mut server, endpoint) = (Setup::new(db).start(), Endpoint::start());
    let tools = [with_key(&endpoint, "z", "${KEY}"), with_key(&endpoint, "a", "written-out-4410")];
    let body = json!({"config": {"retention_days": 7, "tools": tools}, "secrets": {"KEY": "named-secret-9931"}});
    let difference = server.put("/v1/config", body).expect(200);
    assert_has!(difference, {"tools": {"added": ["z", "a"]}, "settings": {"added": ["retention_days"]}, "secrets": {"added": ["KEY"]}});

    server.restart();
    let masked = [with_key(&endpoint, "z", "${KEY}"), with_key(&endpoint, "a", "********")];
    let shown = server.get("/v1/config").expect(200);
    assert_eq!(shown, json!({"retention_days": 7, "tools": masked}));
    assert_has!(server.put("/v1/config", shown).expect(200), {"tools": {"changed": []}});
    assert_eq!(["z", "a"].map(|name| key_sent(&server, &endpoint, name)), ["named-secret-9931", "written-out-4410"]);
    for secret in ["named-secret-9931", "written-out-4410"] {
        assert!(db == Db::Postgres || !server.setup.store.files_hold(secret));
        assert!(!server.log().contains(secret));
    }
}

#[test]
fn a_dry_run_sees_masked_values_change_and_changes_nothing() {
    let (server, endpoint) = (Setup::new(Db::at_hand()).start(), Endpoint::start());
    let [a, b, c] = ["a", "b", "c"].map(|name| with_key(&endpoint, name, "first-value"));
    server.put("/v1/config", json!({"config": [a, b, c], "secrets": {"S": "1"}})).expect(200);

    let tools = [b, with_key(&endpoint, "a", "second-value"), with_key(&endpoint, "d", "${T}")];
    let response = server.put("/v1/config?dry_run=true", json!({"config": tools, "secrets": {"S": "2", "T": "3"}}));
    assert_has!(response.expect(200), {
        "dry_run": true,
        "tools": {"added": ["d"], "changed": ["a"], "removed": ["c"]},
        "secrets": {"added": ["T"], "changed": ["S"], "removed": []},
        "fields": {"a": ["/endpoint/headers/X-Key"]},
        "reordered": true,
    });
    assert!(!response.text().contains("-value"));
    assert_eq!(key_sent(&server, &endpoint, "a"), "first-value");
    assert_has!(server.get("/v1/secrets").expect(200), {"secrets": [{"name": "S"}]});
}

#[test]
fn a_refusal_lists_every_mistake_and_leaves_everything_as_it_was() {
    let (server, endpoint) = (Setup::new(Db::at_hand()).start(), Endpoint::start());
    let file = json!({"agents": {"desk": ["act"]}, "tools": [with_key(&endpoint, "act", "${KEY}")]});
    server.put("/v1/config", json!({"config": file, "secrets": {"KEY": "good"}})).expect(200);
    let pointers = |response: Response| -> Vec<_> {
        assert_refused(&response, 400, "invalid_config");
        response.json()["error"]["mistakes"].as_array().unwrap().iter().map(|each| text(&each["pointer"])).collect()
    };

    let wrong = [endpoint.tool("a", json!({"timeout": 0})), with_key(&endpoint, "b", "${SIDECALL_API_KEY}")];
    let refused = server.put("/v1/config", json!({"config": wrong, "secrets": {"KEY": "other"}}));
    assert_eq!(pointers(refused), ["/1/endpoint/headers/X-Key", "/0/timeout"]);
    assert_eq!(pointers(server.put("/v1/tools/a", wrong[0].clone())), ["/timeout"]);
    let no_pem = endpoint.tool("a", json!({"endpoint": {"client_certificate": "no PEM"}}));
    assert_eq!(pointers(server.put("/v1/tools/a", no_pem)), ["/endpoint/client_certificate"]);
    assert_eq!(pointers(server.put("/v1/tools/a", endpoint.tool("b", json!({})))), [""]);
    assert_eq!(pointers(server.put("/v1/secrets/KEY", json!({"value": "a\nb"}))), ["/tools/0/endpoint/headers/X-Key"]);
    for broken in ["", "{", "7", "a: [", "null"] {
        assert_eq!(pointers(server.request("PUT", "/v1/config").body(broken).send()), [""]);
    }
    assert_refused(&server.put("/v1/config", json!({"config": [], "secrets": {"A": 1}})), 400, "invalid_request");
    assert_refused(&server.put("/v1/secrets/no-name", json!({"value": ""})), 400, "invalid_request");
    assert_refused(&server.delete("/v1/secrets/KEY"), 409, "in_use");
    assert_refused(&server.delete("/v1/tools/act"), 409, "in_use");

    assert_eq!(server.get("/v1/config").expect(200), file);
    assert_eq!(key_sent(&server, &endpoint, "act"), "good");
}

#[test]
fn a_file_may_be_yaml_and_larger_than_other_bodies() {
    let (server, endpoint) = (Setup::new(Db::at_hand()).start(), Endpoint::start());
    let put =
        |text: String| server.request("PUT", "/v1/config").header("content-type", "application/yaml").body(text).send();
    let yaml = format!("function:\n  name: act\nendpoint:\n  url: {}\n", endpoint.url("/act"));
    assert_has!(put(format!("{yaml}#{}", "x".repeat(2 << 20))).expect(200), {"tools": {"added": ["act"]}});
    assert_refused(&put(format!("{yaml}#{}", "x".repeat(32 << 20))), 413, "too_large");
    assert_has!(server.run("act", json!({})), {"outcome": "ok"});
}

#[test]
fn a_change_takes_effect_at_once_and_keeps_running_dispatches_and_connections() {
    let (server, endpoint) = (Setup::new(Db::at_hand()).start(), Endpoint::start());
    let tenant = Tenant::new(&server, "acme", json!([endpoint.tool("slow", json!({}))]));
    let gate = endpoint.hold("/slow", Reply::ok(json!({})));
    let running = tenant.begin_dispatch(json!({"name": "slow"}));
    endpoint.nth("/slow", 1);
    tenant.delete("/v1/tools/slow").expect(204);
    assert_has!(tenant.run("slow", json!({})), {"error": {"code": "unknown_tool"}});
    gate.open();
    assert_has!(running.result(), {"outcome": "ok"});

    tenant.put("/v1/secrets/KEY", json!({"value": "one"})).expect(204);
    tenant.put("/v1/tools/act", with_key(&endpoint, "act", "${KEY}")).expect(201);
    tenant.put("/v1/secrets/KEY", json!({"value": "two"})).expect(204);
    assert_eq!((key_sent(&tenant, &endpoint, "act").as_str(), endpoint.opened()), ("two", 1));

    server.put("/v1/tenants/acme", json!({"name": "Acme", "allow": []})).expect(200);
    assert_has!(tenant.run("act", json!({})), {"error": {"code": "blocked_address"}});
}

#[test]
fn a_tenant_from_a_file_is_shown_masked_and_cannot_be_changed() {
    let endpoint = Endpoint::start();
    let server = Server::start(Db::at_hand(), json!([with_key(&endpoint, "act", "literal")]));
    let shown = server.get("/v1/tools/act").expect(200);
    assert_eq!(shown, with_key(&endpoint, "act", "********"));
    let changes = [
        server.put("/v1/tools/act", shown),
        server.delete("/v1/tools/act"),
        server.put("/v1/config", json!([])),
        server.put("/v1/secrets/A", json!({"value": "1"})),
        server.post("/v1/signing-secret/rotate", json!({})),
    ];
    changes.iter().for_each(|response| assert_refused(response, 409, "read_only"));
    let key = text(&server.post("/v1/keys", json!({"scope": "dispatch"})).expect(201)["key"]);
    assert_eq!(key_sent(&server.with_key(&key), &endpoint, "act"), "literal");
}

fn rotation_signs_with_both_secrets(db: Db) {
    let (server, endpoint) = (Setup::new(db).start(), Endpoint::start());
    let tool = endpoint.tool("act", json!({}));
    let rotate = |client: &Client| client.post("/v1/signing-secret/rotate", json!({}));
    let signatures = |client: &Client| {
        client.run("act", json!({}));
        let seen = endpoint.all_seen().pop().unwrap();
        let all = seen.header("x-thunderphone-signature-v2").map_or(0, |header| header.matches(",v").count());
        (seen.header("x-thunderphone-signature").map(str::to_owned), all)
    };
    let by = |secret: &str| {
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update("{}");
        Some(hex::encode(mac.finalize().into_bytes()))
    };

    let tenant = Tenant::new(&server, "acme", json!([tool]));
    assert_eq!(signatures(&tenant), (by(&tenant.signing_secret), 1));
    rotate(&tenant).expect(200);
    assert_eq!(signatures(&tenant), (by(&tenant.signing_secret), 2));
    tenant.put("/v1/config", json!({"signing_secret": "own", "tools": [tool]})).expect(200);
    assert_refused(&rotate(&tenant), 409, "secret_in_file");
    assert_eq!(signatures(&tenant), (by("own"), 1));

    server.put("/v1/tools/act", tool).expect(201);
    assert_eq!(signatures(&server), (None, 0));
    let first = text(&rotate(&server).expect(200)["signing_secret"]);
    assert_eq!(signatures(&server), (by(&first), 1));
}
