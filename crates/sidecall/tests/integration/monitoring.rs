//! Metrics, the log and `traceparent`.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Stdio};

use crate::support::*;

on_both_stores!(dispatches_are_counted_by_tool_and_outcome, the_log_has_each_dispatch_and_nothing_private);

fn metrics(client: &Client) -> String {
    let response = client.get("/metrics");
    assert_eq!(response.status, 200);
    response.text().to_owned()
}

#[track_caller]
fn assert_lines(page: &str, lines: &[&str]) {
    lines.iter().for_each(|line| assert_contains(page, &format!("\nsidecall_{line}\n")));
}

fn dispatches_are_counted_by_tool_and_outcome(db: Db) {
    let endpoint = Endpoint::start();
    endpoint.on("/book", [Reply::status(429), Reply::ok(json!({})), Reply::status(500)]);
    let server = Server::start(db, json!([endpoint.tool("book", json!({}))]));
    for tool_call_id in ["first", "first", "second"] {
        server.dispatch(json!({"name": "book", "call_id": "c", "tool_call_id": tool_call_id}));
    }
    for name in ["invented", "made_up"] {
        server.run(name, json!({}));
    }

    let page = metrics(&server);
    assert_lines(
        &page,
        &[
            r#"dispatches_total{tenant="default",tool="book",outcome="ok"} 1"#,
            r#"dispatches_total{tenant="default",tool="book",outcome="unknown"} 1"#,
            r#"dispatches_total{tenant="default",tool="(unknown)",outcome="failed"} 2"#,
            r#"dispatch_errors_total{tenant="default",tool="book",code="http_error"} 1"#,
            r#"retries_total{tenant="default",tool="book"} 1"#,
            r#"replays_total{tenant="default",tool="book"} 1"#,
            r#"dispatch_duration_seconds_count{tenant="default",tool="book"} 2"#,
            r#"outbox_depth{tenant="default"} 0"#,
            "store_up 1",
        ],
    );
    assert!(!page.contains("invented") && page.ends_with("# EOF\n"), "{page}");
    assert_eq!(server.without_key().get("/metrics").status, 401);

    let docs = include_str!("../../../../docs/monitoring.md");
    for family in page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(docs.contains(&format!("`{family}")), "{family} is not documented");
    }
}

#[test]
fn a_key_sees_its_own_tenant_and_the_operator_all() {
    let server = Setup::new(Db::at_hand()).start();
    server.put("/v1/tenants/acme", json!({"name": "Acme"}));
    let acme = server.with_header("sidecall-tenant", "acme");
    let key =
        |scope| server.with_key(acme.post("/v1/keys", json!({"scope": scope})).expect(201)["key"].as_str().unwrap());
    acme.run("invented", json!({}));

    let counted = r#"dispatches_total{tenant="acme",tool="(unknown)",outcome="failed"} 1"#;
    for page in [&key("metrics"), &key("manage"), &acme].map(metrics) {
        assert_lines(&page, &[counted]);
        assert!(!page.contains("default") && !page.contains("store_up"), "{page}");
    }
    assert_eq!(key("dispatch").get("/metrics").status, 403);
    assert_lines(&metrics(&server), &[counted, r#"dispatches_running{tenant="default"} 0"#]);
    server.delete("/v1/tenants/acme");
    assert!(!metrics(&server).contains("acme"));
}

#[test]
fn running_dispatches_and_open_circuits_are_shown() {
    let endpoint = Endpoint::start();
    endpoint.on("/find", [Reply::silence()]);
    let gate = endpoint.hold("/book", Reply::ok(json!({})));
    let tools = [endpoint.tool("book", json!({})), endpoint.tool("find", json!({"effect": "read", "timeout": 0.05}))];
    let server = Server::start(Db::at_hand(), json!(tools));
    let shows = |line: &str| until(line, || metrics(&server).contains(line));

    let waiting = server.begin_dispatch(json!({"name": "book"}));
    shows(r#"dispatches_running{tenant="default"} 1"#);
    gate.open();
    waiting.result();
    shows(r#"dispatches_running{tenant="default"} 0"#);

    (0..5).for_each(|_| _ = server.run("find", json!({})));
    shows(r#"circuit_open{tenant="default",tool="find"} 1"#);
    std::fs::write(server.setup.store.tool_file(), json!([tools[0]]).to_string()).unwrap();
    until("the deleted tool's series to go", || !metrics(&server).contains(r#"tool="find""#));
}

#[test]
fn a_refusal_by_the_guard_is_counted_and_logged() {
    let endpoint = Endpoint::start();
    let server =
        Setup::new(Db::at_hand()).without("SIDECALL_ALLOW").tools(json!([endpoint.tool("book", json!({}))])).start();
    assert_has!(server.run("book", json!({})), {"error": {"code": "blocked_address"}});
    assert_has!(server.logged("address guard"), {"level": "WARN", "origin": endpoint.url("")});
    let page = metrics(&server);
    let count = page.lines().find_map(|line| line.strip_prefix(r#"sidecall_guard_refusals_total{tenant="default"} "#));
    assert_ne!(count.unwrap(), "0");
}

fn the_log_has_each_dispatch_and_nothing_private(db: Db) {
    let endpoint = Endpoint::start();
    endpoint.on("/book", [Reply::ok(json!({"seat": "private-answer"})), Reply::status(409).body("private-refusal")]);
    let book = endpoint.tool("book", json!({"endpoint": {"headers": {"X-Key": "private-header"}}}));
    let mut server = Setup::new(db).tools(json!([book])).flags(["--log-level", "debug"]).start();
    let results =
        ["book", "book", "new\nline\u{1b}[2J\u{9b}"].map(|name| server.run(name, json!({"guest": "private-name"})));
    server.stop();

    let events = Value::from_iter(server.events().into_iter().filter(|event| event["message"] == "dispatch"));
    assert_has!(events, [
        {"level": "DEBUG", "tenant": "default", "tool": "book", "outcome": "ok", "dispatch_id": results[0]["dispatch_id"]},
        {"level": "INFO", "outcome": "failed", "code": "http_error", "status": 409, "call_id": results[1]["call_id"]},
        {"code": "unknown_tool", "tool": r"new\nline\u{1b}[2J\u{9b}"},
    ]);
    assert!(!server.log().contains("private") && !server.log().contains(API_KEY), "{}", server.log());
}

/// A server whose log is read only as far as the test asks.
struct Piped(Child, BufReader<ChildStderr>);

impl Piped {
    fn start(setup: &Setup) -> Self {
        let mut child = setup.command(["serve"]).stderr(Stdio::piped()).spawn().unwrap();
        let log = BufReader::new(child.stderr.take().unwrap());
        Self(child, log)
    }

    fn line_with(&mut self, text: &str) -> String {
        self.1.by_ref().lines().map(Result::unwrap).find(|line| line.contains(text)).unwrap()
    }
}

impl Drop for Piped {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

#[test]
fn as_text_the_log_shows_a_tool_files_mistakes_on_their_lines() {
    let setup = Setup::new(Db::at_hand()).tools(json!([])).env("SIDECALL_LOG_FORMAT", "text");
    let mut server = Piped::start(&setup);
    server.line_with("listening");
    std::fs::write(setup.store.tool_file(), r#"{"tools": [], "retention_dais": 3}"#).unwrap();
    assert!(server.line_with(r#""tools": []"#).starts_with("1 | {"));
}

#[test]
fn a_log_that_nobody_reads_holds_up_no_dispatch() {
    let setup = Setup::new(Db::at_hand());
    let mut server = Piped::start(&setup);
    let listening: Value = serde_json::from_str(&server.line_with("listening")).unwrap();
    let client = Client::new(listening["address"].as_str().unwrap().parse().unwrap(), API_KEY);
    // Each writes a line, and together they are twice what a pipe holds.
    (0..400).for_each(|_| assert_has!(client.run(&"x".repeat(100), json!({})), {"outcome": "failed"}));
}

#[test]
fn a_valid_traceparent_is_continued_and_an_invalid_one_ignored() {
    let (trace, parent) = ("5d1c0e7a9b3f4c2d8e6a1b0c9d7f3e21", "7a3b9c1d5e2f4a60");
    let endpoint = Endpoint::start();
    endpoint.on("/book", [Reply::status(409)]);
    let server = Server::start(Db::at_hand(), json!([endpoint.tool("book", json!({}))]));

    server.with_header("traceparent", &format!("00-{trace}-{parent}-01")).run("book", json!({}));
    let seen = endpoint.nth("/book", 1);
    let fields: Vec<_> = seen.header("traceparent").unwrap().split('-').collect();
    assert_eq!((fields[0], fields[1], fields[2].len(), fields[3]), ("00", trace, 16, "01"));
    assert_ne!(fields[2], parent);
    until("the trace's id in the log", || server.events().iter().any(|event| event["trace_id"] == trace));

    server.with_header("traceparent", "00-not-a-trace").run("book", json!({}));
    assert_eq!(endpoint.nth("/book", 2).header("traceparent"), None);

    let mcp = server.with_header("traceparent", &format!("00-{trace}-{parent}-01"));
    let mcp = mcp.with_header("accept", "application/json, text/event-stream");
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "book"}});
    mcp.with_header("mcp-protocol-version", "2025-11-25").post("/mcp", call);
    assert_contains(endpoint.nth("/book", 3).header("traceparent").unwrap(), trace);
}
