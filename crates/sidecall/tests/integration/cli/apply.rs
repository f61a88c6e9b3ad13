use crate::support::*;

fn apply(server: &Server, file: &Value, key: &str, flags: &[&str]) -> Output {
    std::fs::write(server.setup.store.folder.path().join("next.json"), format!("{file:#}")).unwrap();
    let mut command = server.setup.command(["apply", "next.json"]);
    let output = run(command.args(flags).env("SIDECALL_URL", server.url("")).env("SHOP_KEY", key));
    assert!(!format!("{output:?}").contains(key));
    output
}

#[test]
fn it_makes_the_server_equal_to_the_file_and_shows_the_difference() {
    let (endpoint, server) = (Endpoint::start(), Setup::new(Db::at_hand()).start());
    let act = endpoint.tool("act", json!({"endpoint": {"headers": {"X-Key": "${SHOP_KEY}"}}}));
    let first = json!([act, endpoint.tool("old", json!({}))]);

    let planned = apply(&server, &first, "first-key", &["--dry-run"]).expect(0).stdout;
    assert_contains(&planned, "+ tool act\n+ tool old\n+ secret SHOP_KEY\n");
    assert_has!(server.get("/v1/config").expect(200), {"tools": []});

    assert_contains(&apply(&server, &first, "first-key", &[]).expect(0).stdout, "Applied 3 changes.");
    assert_contains(server.get("/v1/config").text(), "${SHOP_KEY}");
    assert_contains(&apply(&server, &first, "first-key", &[]).expect(0).stdout, "Nothing changes");

    let second = json!([merged(act, json!({"timeout": 3}))]);
    let shown = apply(&server, &second, "second-key", &[]).expect(0).stdout;
    assert_contains(&shown, "~ tool act: /timeout\n- tool old\n~ secret SHOP_KEY\n");
    server.run("act", json!({}));
    assert_eq!(endpoint.nth("/act", 1).header("x-key"), Some("second-key"));
}

#[test]
fn tenant_chooses_whose_tools_change() {
    let (endpoint, server) = (Endpoint::start(), Setup::new(Db::at_hand()).start());
    let tenant = server.post("/v1/tenants", json!({"name": "Shop"})).json();
    let flags = ["--json", "--tenant", tenant["id"].as_str().unwrap()];
    let difference = apply(&server, &endpoint.tool("act", json!({})), "unused-key", &flags).expect(0).json();
    assert_has!(difference, {"tools": {"added": ["act"]}});
    server.with_key(tenant["api_key"].as_str().unwrap()).get("/v1/tools/act").expect(200);
    server.get("/v1/tools/act").expect(404);
}

#[test]
fn mistakes_are_shown_on_their_lines_whoever_finds_them() {
    let (endpoint, server) = (Endpoint::start(), Setup::new(Db::at_hand()).start());
    let refusal = apply(&server, &endpoint.tool("act", json!({"timout": 3})), "unused-key", &[]).expect(2).stderr;
    assert_contains(&refusal, "next.json:13:");

    // Only the server knows the tenant's own secret, which a notification may not share.
    let tenant = server.post("/v1/tenants", json!({"name": "Shop"})).json();
    let file = json!({"notifications": [{"url": endpoint.url("/told"), "signing_secret": "${SHOP_KEY}"}]});
    let [id, secret] = ["id", "signing_secret"].map(|field| tenant[field].as_str().unwrap());
    assert_contains(&apply(&server, &file, secret, &["--tenant", id]).expect(2).stderr, "next.json:5:");
    assert_has!(server.get("/v1/config").expect(200), {"tools": []});
}
