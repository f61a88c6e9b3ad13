//! The console's guards, as any HTTP client meets them. Its pages are walked in `tests/browser`.

use crate::support::*;

on_both_stores!(a_session_and_the_overview_survive_a_restart, a_session_dies_with_its_key);

const PAGES: [&str; 9] = [
    "/",
    "/console/calls",
    "/console/dispatches",
    "/console/tools",
    "/console/new-tool",
    "/console/tool-file",
    "/console/import",
    "/console/settings",
    "/console/tenants",
];

fn submit(client: &Client, path: &str, fields: &[(&str, &str)]) -> Response {
    let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    client.request("POST", path).header("content-type", "application/x-www-form-urlencoded").body(body).send()
}

/// The `name=value` of the first cookie that is set.
fn cookie(response: &Response) -> &str {
    response.header("set-cookie").unwrap().split(';').next().unwrap()
}

fn session_cookie(server: &Client, key: &str) -> String {
    cookie(&submit(&server.without_key(), "/console/sign-in", &[("key", key)])).to_owned()
}

fn with_cookie(server: &Client, cookie: &str) -> Client {
    server.without_key().with_header("cookie", cookie)
}

fn signed_in(server: &Client, key: &str) -> Client {
    with_cookie(server, &session_cookie(server, key))
}

fn form_token(browser: &Client) -> String {
    browser.get("/").text().split(r#"name="form_token" value=""#).nth(1).unwrap().split('"').next().unwrap().to_owned()
}

/// A form from one of the console's own pages, confirmed.
fn post(browser: &Client, path: &str, fields: &[(&str, &str)]) -> Response {
    submit(browser, path, &[fields, &[("form_token", &form_token(browser)), ("confirmed", "yes")]].concat())
}

fn is_sent_to_sign_in(response: &Response) -> bool {
    response.status == 303 && response.header("location").unwrap().starts_with("/console/sign-in")
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

fn key_count(server: &Client) -> usize {
    server.get("/v1/keys").expect(200)["keys"].as_array().unwrap().len()
}

#[test]
fn pages_need_a_session_and_the_api_takes_none() {
    let server = Setup::new(Db::at_hand()).start();
    let browser = signed_in(&server, API_KEY);
    for page in PAGES {
        assert!(is_sent_to_sign_in(&server.without_key().get(page)), "{page}");
        assert!(is_sent_to_sign_in(&with_cookie(&server, &format!("sidecall_session={API_KEY}")).get(page)), "{page}");
        assert_eq!(browser.get(page).status, 200, "{page}");
    }
    assert_eq!(browser.get("/v1/tools").status, 401);
}

#[test]
fn only_a_manage_key_or_the_operators_signs_in() {
    let server = Setup::new(Db::at_hand()).start();
    let key = |scope| text(&server.post("/v1/keys", json!({"scope": scope})).expect(201)["key"]);
    let token = text(&server.post("/v1/calls", json!({})).expect(201)["token"]);
    let cases = [(key("manage"), 303), (key("dispatch"), 403), (key("metrics"), 403), (token, 403), ("no".into(), 401)];
    for (key, status) in cases {
        let response = submit(&server.without_key(), "/console/sign-in", &[("key", &key)]);
        assert_eq!((response.status, response.header("set-cookie").is_some()), (status, status == 303));
    }
    // A session is no pass, or anyone with a key could make a link that signs others in as themselves.
    let session = session_cookie(&server, API_KEY);
    assert_eq!(server.get(&format!("/console/enter?call=c&pass={}", session.split_once('=').unwrap().1)).status, 401);
}

#[test]
fn signing_in_sets_a_guarded_cookie_and_leads_only_to_the_console() {
    let server = Setup::new(Db::at_hand()).start();
    let sign_in = |client: &Client, next| submit(client, "/console/sign-in", &[("key", API_KEY), ("next", next)]);
    let plain = sign_in(&server, "/console/calls?q=1");
    assert_eq!(plain.header("location"), Some("/console/calls?q=1"));
    assert!(
        plain.header("set-cookie").unwrap().ends_with("; HttpOnly; SameSite=Lax") && !cookie(&plain).contains(API_KEY)
    );
    assert_contains(
        sign_in(&server.with_header("x-forwarded-proto", "https"), "").header("set-cookie").unwrap(),
        "; Secure",
    );
    for next in ["https://example.com/", "//example.com", "/\\example.com", "/console/\r\nx: y"] {
        assert_eq!(sign_in(&server, next).header("location"), Some("/"), "{next}");
    }
}

#[test]
fn a_change_needs_its_forms_token_and_our_own_origin() {
    let server = Setup::new(Db::at_hand()).start();
    let browser = signed_in(&server, API_KEY);
    let token = form_token(&browser);
    let create =
        |client: &Client, token| submit(client, "/console/keys", &[("scope", "manage"), ("form_token", token)]);
    assert_eq!(create(&browser, "").status, 403);
    assert!(is_sent_to_sign_in(&create(&server.without_key(), &token)));
    let elsewhere = [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "http://127.0.0.1"),
        ("origin", "null"),
    ];
    for (name, value) in elsewhere {
        let forged = browser.with_header(name, value);
        assert_eq!(create(&forged, &token).status, 403, "{name}: {value}");
        assert_eq!(submit(&forged, "/console/sign-in", &[("key", API_KEY)]).status, 403, "{name}: {value}");
    }
    assert_eq!(key_count(&server), 0);
    assert_eq!(create(&browser.with_header("origin", &server.url("")), &token).status, 200);
    assert_eq!(key_count(&server), 1);
}

#[test]
fn every_answer_has_the_strict_policy() {
    let server = Setup::new(Db::at_hand()).start();
    let browser = signed_in(&server, API_KEY);
    let others = ["/console/sign-in", "/console/nothing", "/console/keys", "/console/dispatches/x", "/?period=x"];
    for page in PAGES.into_iter().chain(others) {
        let response = browser.get(page);
        let policy = response.header("content-security-policy").expect(page);
        assert!(
            policy.contains("default-src 'none'")
                && policy.contains("frame-ancestors 'none'")
                && !policy.contains("unsafe")
        );
        let headers = ["content-type", "cache-control", "x-content-type-options"].map(|name| response.header(name));
        assert_eq!(headers, ["text/html; charset=utf-8", "no-store", "nosniff"].map(Some), "{page}");
    }
}

#[test]
fn a_tenant_sees_and_changes_only_its_own() {
    let endpoint = Endpoint::start();
    let server = Server::start(Db::at_hand(), json!([endpoint.tool("book", json!({}))]));
    let dispatch = text(&server.dispatch(json!({"name": "book", "call_id": "ours"}))["dispatch_id"]);
    let key = text(&server.put("/v1/tenants/other", json!({"name": "Other"})).expect(201)["api_key"]);
    // The cookie with which the operator switches tenants does nothing for anyone else.
    let browser = with_cookie(&server, &format!("{}; sidecall_tenant=default", session_cookie(&server, &key)));

    for page in [&format!("/console/dispatches/{dispatch}"), "/console/call?id=ours", "/console/tools/book"] {
        assert_eq!((browser.get(page).status, signed_in(&server, API_KEY).get(page).status), (404, 200), "{page}");
    }
    assert!(!browser.get("/").text().contains("book"));
    assert_eq!(post(&browser, &format!("/console/dispatches/{dispatch}/resend"), &[]).status, 404);
    assert_eq!(browser.get("/console/tenants").status, 403);
    for path in ["", "/other", "/other/delete", "/default/switch"] {
        assert_eq!(post(&browser, &format!("/console/tenants{path}"), &[("name", "Mine")]).status, 403, "{path}");
    }
    assert_eq!(endpoint.count("/book"), 1);
}

#[test]
fn a_form_for_one_tenant_does_not_change_the_one_switched_to() {
    let server = Setup::new(Db::at_hand()).start();
    server.put("/v1/tenants/other", json!({"name": "Other"})).expect(201);
    let session = session_cookie(&server, API_KEY);
    let before = with_cookie(&server, &session);
    let switched = post(&before, "/console/tenants/other/switch", &[]);
    let after = with_cookie(&server, &format!("{session}; {}", cookie(&switched)));
    assert_eq!(
        submit(&after, "/console/keys", &[("scope", "manage"), ("form_token", &form_token(&before))]).status,
        403
    );
    assert_eq!(post(&after, "/console/keys", &[("scope", "manage")]).status, 200);
    assert_eq!((key_count(&server), key_count(&server.with_header("sidecall-tenant", "other"))), (0, 2));
}

#[test]
fn tools_from_a_config_file_cannot_be_changed() {
    let server = Server::start(Db::at_hand(), json!([Endpoint::start().tool("book", json!({}))]));
    let browser = signed_in(&server, API_KEY);
    for path in ["tools/book/delete", "import/save", "secrets", "signing-secret/rotate", "receivers"] {
        assert_eq!(post(&browser, &format!("/console/{path}"), &[("text", "tools: []")]).status, 409, "{path}");
    }
}

#[test]
fn an_edit_does_not_overwrite_a_change_made_meanwhile_unasked() {
    let (server, endpoint) = (Setup::new(Db::at_hand()).start(), Endpoint::start());
    let tool = |timeout| endpoint.tool("book", json!({"timeout": timeout}));
    let basis = |page: Response| {
        page.text().split(r#"name="basis" value=""#).nth(1).unwrap().split('"').next().unwrap().to_owned()
    };
    server.put("/v1/tools/book", tool(1)).expect(201);
    let browser = signed_in(&server, API_KEY);
    for address in ["/console/tools/book/edit", "/console/tool-file"] {
        let opened = basis(browser.get(address));
        server.put("/v1/tools/book", tool(2)).expect(200);

        let save = |basis: &str| post(&browser, address, &[("text", &tool(3).to_string()), ("basis", basis)]);
        let warned = save(&opened);
        assert_contains(warned.text(), "someone changed this");
        assert_has!(server.get("/v1/tools/book").expect(200), {"timeout": 2});
        assert_eq!(save(&basis(warned)).status, 303);
        assert_has!(server.get("/v1/tools/book").expect(200), {"timeout": 3});
    }
}

#[test]
fn a_trial_leaves_an_existing_call_alone() {
    let endpoint = Endpoint::start();
    let server = Server::start(Db::at_hand(), json!([endpoint.tool("book", json!({}))]));
    server.post("/v1/calls", json!({"call_id": "live"})).expect(201);
    assert_eq!(post(&signed_in(&server, API_KEY), "/console/tools/book/try", &[("call_id", "live")]).status, 400);
    assert_has!(server.get("/v1/calls/live").expect(200), {"ended": false});
    assert_eq!(endpoint.count("/book"), 0);
}

#[test]
fn a_trial_of_a_tool_at_call_start_waits_for_it_and_ends_its_call() {
    let endpoint = Endpoint::start();
    let server =
        Server::start(Db::at_hand(), json!([endpoint.tool("greet", json!({"on_call_start": true, "effect": "read"}))]));
    // Longer than the start of a call waits.
    endpoint.on("/greet", [Reply::ok(json!({})).delayed(std::time::Duration::from_millis(2500))]);
    assert_eq!(post(&signed_in(&server, API_KEY), "/console/tools/greet/try", &[("call_id", "c")]).status, 303);
    assert_has!(server.get("/v1/calls/c").expect(200), {"ended": true});
    assert_has!(server.get("/v1/dispatches").expect(200)["dispatches"][0], {"outcome": "ok"});
}

#[test]
fn a_trial_ends_its_call_though_the_browser_left() {
    let endpoint = Endpoint::start();
    let server = Server::start(Db::at_hand(), json!([endpoint.tool("book", json!({}))]));
    let (browser, gate) = (signed_in(&server, API_KEY), endpoint.hold("/book", Reply::ok(json!({}))));
    let form =
        browser.request("POST", "/console/tools/book/try").header("content-type", "application/x-www-form-urlencoded");
    let waiting = form.body(format!("call_id=c&form_token={}", form_token(&browser))).begin();
    endpoint.nth("/book", 1);
    drop(waiting);
    gate.open();
    until("the call to end", || server.get("/v1/calls/c").expect(200)["ended"] == true);
}

#[test]
fn an_import_leaves_the_signing_of_other_tools_alone() {
    let (server, endpoint) = (Setup::new(Db::at_hand()).start(), Endpoint::start());
    let file = |name, settings| merged(settings, json!({"tools": [endpoint.tool(name, json!({}))]}));
    server.put("/v1/config", file("old", json!({"signing_secret": "the-tenants-secret"}))).expect(200);
    let imported = file("new", json!({"defaults": {"dialect": "unsigned"}})).to_string();
    assert_eq!(post(&signed_in(&server, API_KEY), "/console/import/save", &[("text", &imported)]).status, 303);
    let is_signed = |name| {
        server.run(name, json!({}));
        endpoint.nth(&format!("/{name}"), 1).header("x-thunderphone-signature").is_some()
    };
    assert_eq!(["old", "new"].map(is_signed), [true, false]);
}

fn a_session_and_the_overview_survive_a_restart(db: Db) {
    let endpoint = Endpoint::start();
    let setup = Setup::new(db).tools(json!([endpoint.tool("book", json!({}))]));
    let mut first = setup.start();
    let session = session_cookie(&first, API_KEY);
    (0..3).for_each(|_| _ = first.run("book", json!({})));
    first.stop();

    let second = setup.start();
    second.run("book", json!({}));
    assert_contains(with_cookie(&second, &session).get("/").text(), "<dt>Dispatches</dt><dd>4</dd>");
}

fn a_session_dies_with_its_key(db: Db) {
    let setup = Setup::new(db);
    let mut server = setup.start();
    let made = server.post("/v1/keys", json!({"scope": "manage"})).expect(201);
    let (browser, operator) = (signed_in(&server, &text(&made["key"])), session_cookie(&server, API_KEY));
    assert_eq!(browser.get("/").status, 200);
    server.delete(&format!("/v1/keys/{}", text(&made["id"]))).expect(204);
    assert!(is_sent_to_sign_in(&browser.get("/")));

    server.stop();
    let rekeyed = setup.env("SIDECALL_API_KEY", "another-key-for-the-operator").start();
    assert!(is_sent_to_sign_in(&with_cookie(&rekeyed, &operator).get("/")));
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn one_session_sees_the_sum_of_all_nodes_on_postgres() {
    let endpoint = Endpoint::start();
    let setup = Setup::new(Db::Postgres).tools(json!([endpoint.tool("book", json!({}))]));
    let nodes = [setup.start(), setup.start()];
    nodes.iter().for_each(|node| _ = node.run("book", json!({})));
    let browser = with_cookie(&nodes[1], &session_cookie(&nodes[0], API_KEY));
    until("both nodes' counts", || browser.get("/").text().contains("<dt>Dispatches</dt><dd>2</dd>"));
}
