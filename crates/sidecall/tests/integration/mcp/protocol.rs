//! Keys, limits and protocol checks, and that a direct answer is the one that rmcp would give.

use super::*;

fn server(endpoint: &Endpoint) -> Server {
    Server::start(Db::at_hand(), json!([endpoint.tool("look", json!({"effect": "read"}))]))
}

#[test]
fn it_has_the_apis_keys_and_limits_under_any_host() {
    let endpoint = Endpoint::start();
    let server = server(&endpoint);
    for method in ["POST", "GET", "DELETE"] {
        let refusal = server.with_key("wrong").request(method, "/mcp").send();
        assert_has!(refusal.expect(401), {"error": {"code": "unauthorized"}});
    }
    for refusal in [server.get("/mcp"), server.delete("/mcp")] {
        assert_eq!((refusal.status, refusal.header("allow")), (405, Some("POST")));
    }
    let proxied = server.with_header("host", "tools.example.com").with_header("origin", "https://app.example.com");
    for peer in Peer::every_kind(&proxied) {
        assert_has!(peer.call(1, "look", json!({})), {"isError": false});
        peer.calling(2, "look", json!({"text": "x".repeat(1 << 20)})).send().expect(413);
        peer.with("x-call-id", &"c".repeat(129)).listing().expect(400);
    }
    assert_eq!(endpoint.count("/look"), 4);
}

#[test]
fn a_direct_answer_is_rmcps() {
    const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    let endpoint = Endpoint::start();
    let server = server(&endpoint);
    let in_meta = |key: &str, value: Value| json!({"params": {"_meta": {key: value}}});
    let bodies = [
        json!({}),
        json!({"id": "a\"\n"}),
        json!({"id": -3}),
        json!({"id": 1.5}),
        json!({"id": null}),
        json!({"jsonrpc": "1.0"}),
        json!({"method": "tools/other"}),
        json!({"result": {}}),
        json!({"error": {"code": 1, "message": "m"}}),
        json!({"params": {"name": "other"}}),
        json!({"params": {"name": ""}}),
        json!({"params": {"name": 5}}),
        json!({"params": {"requestState": 5}}),
        json!({"params": {"task": {}}}),
        json!({"params": {"_meta": null}}),
        json!({"params": {"_meta": [null]}}),
        json!({"params": ["look", {}, null, null]}),
        in_meta("progressToken", json!(4)),
        in_meta(VERSION, json!(OLDER)),
        in_meta(VERSION, json!(NEWER)),
        in_meta(VERSION, json!("")),
        in_meta(VERSION, json!("2099-01-01")),
        in_meta(CAPABILITIES, json!({})),
        in_meta(CAPABILITIES, json!(null)),
        in_meta(CAPABILITIES, json!({"roots": 5})),
    ];
    let headers = [
        ("mcp-protocol-version", "2025-06-18"),
        ("mcp-protocol-version", "2099-01-01"),
        ("mcp-protocol-version", OLDER),
        ("mcp-protocol-version", NEWER),
        ("mcp-method", "tools/list"),
        ("mcp-name", "other"),
        ("mcp-name", "=?base64?bG9vaw==?="),
        ("content-type", "application/json; charset=utf-8"),
        ("content-type", "application/json-seq"),
        ("content-type", "text/plain"),
    ];
    let changed_bodies = bodies.into_iter().map(|body| (body, ("x-unused", "")));
    let cases: Vec<_> = changed_bodies.chain(headers.map(|header| (json!({}), header))).collect();

    for version in [OLDER, NEWER] {
        let peer = Peer::connect(&server, version);
        for (change, (header, value)) in &cases {
            let body = merged(peer.message(1, "tools/call", json!({"name": "look"})), change.clone());
            let [direct, by_rmcp] = [&peer, &peer.by_rmcp()].map(|peer| {
                let answer = peer.calling(1, "look", json!({})).json(body.clone()).header(header, value).send();
                (answer.status, answer.header("content-type").map(str::to_owned), answer.text().to_owned())
            });
            assert_eq!(direct, by_rmcp, "{version}, {change}, {header}: {value}");
        }
    }
}

#[test]
fn a_client_that_accepts_every_type_is_served() {
    let endpoint = Endpoint::start();
    let server = server(&endpoint);
    let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"});
    for client in [&*server, &server.with_header("accept", "*/*")] {
        assert_has!(client.post("/mcp", list.clone()).expect(200), {"result": {"tools": [{"name": "look"}]}});
    }
}

#[test]
fn what_is_no_proper_request_sends_nothing() {
    let endpoint = Endpoint::start();
    let server = server(&endpoint);
    let peer = Peer::connect(&server, OLDER);
    let twice =
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"look","arguments":{},"arguments":{}}}"#;
    let deep = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{}"#, "[".repeat(100_000));
    for body in ["", "{", r#"["2.0",1,"tools/call",{"name":"look"}]"#, twice, &deep] {
        let answer = peer.calling(1, "look", json!({})).body(body.to_owned()).send();
        assert!(answer.status >= 400 || answer.json()["error"].is_object(), "{}", answer.text());
    }
    assert_eq!(peer.with("accept", "text/html").calling(1, "look", json!({})).send().status, 406);
    assert_eq!(endpoint.count("/look"), 0);
}
