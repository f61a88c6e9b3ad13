//! The pipeline's own mistakes, and the limits that it can run into.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::*;

#[track_caller]
fn assert_refused(response: Response, status: u16, naming: &str) {
    let error = &response.expect(status)["error"];
    assert!(error["code"].is_string(), "{error}");
    assert_contains(error["message"].as_str().unwrap(), naming);
}

#[test]
fn running_calls_and_reading_records_need_a_key() {
    let server = Setup::new(Db::at_hand()).start();
    let strangers =
        [server.without_key(), server.with_key(&API_KEY[1..]), server.with_header("authorization", API_KEY)];
    let routes = [
        "POST /v1/dispatch",
        "POST /v1/calls",
        "GET /v1/calls",
        "GET /v1/calls/c",
        "PATCH /v1/calls/c",
        "DELETE /v1/calls/c",
        "POST /v1/calls/c/cancel",
        "POST /v1/calls/c/end",
        "GET /v1/dispatches",
        "GET /v1/dispatches/1",
        "POST /v1/dispatches/1/resend",
    ];
    for stranger in strangers {
        for (method, path) in routes.map(|route| route.split_once(' ').unwrap()) {
            assert_refused(stranger.request(method, path).send(), 401, "key");
        }
        assert_eq!((stranger.get("/healthz").status, stranger.get("/readyz").status), (200, 200));
    }
}

#[test]
fn a_wrong_body_is_refused_with_its_cause() {
    let server = Setup::new(Db::at_hand()).start();
    let cases = [
        ("/v1/dispatch", json!({}), "name"),
        ("/v1/dispatch", json!([]), "object"),
        ("/v1/dispatch", json!({"name": 1}), "name"),
        ("/v1/dispatch", json!({"name": "t", "args": {}}), "args"),
        ("/v1/dispatch", json!({"name": "t", "turn": -1}), "turn"),
        ("/v1/dispatch", json!({"name": "t", "call_id": 1.5}), "call_id"),
        ("/v1/dispatch", json!({"name": "t", "call_id": "a\r\nb"}), "call_id"),
        ("/v1/dispatch", json!({"name": "t", "tool_call_id": "é".repeat(129)}), "128"),
        ("/v1/calls", json!({"channel": "fax"}), "channel"),
        ("/v1/calls", json!({"vars": [1]}), "vars"),
        ("/v1/calls", json!({"call_id": ""}), "call_id"),
        ("/v1/calls", json!({"from_number": "1".repeat(1000)}), "from_number"),
    ];
    for (path, body, naming) in cases {
        assert_refused(server.post(path, body), 400, naming);
    }
    let deep = format!(r#"{{"metadata":{{"a":{}{}}}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    for path in ["/v1/dispatch", "/v1/calls"] {
        assert_refused(server.request("POST", path).body(r#"{"call_id":"c""#).send(), 400, "JSON");
        assert_refused(server.request("POST", path).body(&b"{\"call_id\":\"\xff\"}"[..]).send(), 400, "JSON");
        server.request("POST", path).body(deep.clone()).send().expect(400);
    }
    assert_has!(server.get("/v1/calls").expect(200), {"calls": []});
    server.dispatch(json!({"name": "t", "tool_call_id": "é".repeat(128)}));
}

#[test]
fn an_empty_tool_call_id_is_none() {
    let server = Setup::new(Db::at_hand()).start();
    let answered = [json!(""), json!(null), json!(7), json!("a\"b")]
        .map(|id| server.dispatch(json!({"name": "t", "tool_call_id": id}))["tool_call_id"].take());
    assert_eq!(answered, [json!(null), json!(null), json!("7"), json!("a\"b")]);
}

#[test]
fn an_empty_filter_is_none_but_an_empty_switch_is_refused() {
    let server = Setup::new(Db::at_hand()).start();
    server.dispatch(json!({"name": "t", "call_id": "c"}));

    assert_has!(server.records("call_id=&name=&outcome=&since=&limit=&cursor=")[0], {"name": "t"});
    assert_has!(server.get("/v1/calls?number=&cursor=").expect(200), {"calls": [{"call_id": "c"}]});
    server.get("/v1/tools/for/anthropic?agent=").expect(200);
    assert_refused(server.put("/v1/config?dry_run=", json!([])), 400, "dry_run");
}

#[test]
fn a_wrong_path_or_query_is_refused_with_its_cause() {
    let server = Setup::new(Db::at_hand()).start();
    for query in ["limit=0", "limit=1001", "cursor=x", "outcome=fine", "since=yesterday", "tool=book"] {
        assert_refused(server.get(&format!("/v1/dispatches?{query}")), 400, query.split_once('=').unwrap().0);
    }
    for path in
        ["/v1/calls/none", "/v1/calls/%ff", "/v1/dispatches/x", "/v1/dispatches/ffffffffffffffff", "/v1/nothing"]
    {
        assert_has!(server.get(path).expect(404), {"error": {"code": "not_found"}});
    }
    assert_refused(server.post("/v1/calls/none/end", json!({})), 404, "no such call");
    assert_refused(server.post("/v1/calls", json!({"agent": "nobody"})), 404, "nobody");
    assert_refused(server.get("/v1/dispatch"), 405, "method");
}

#[test]
fn a_body_may_have_one_mebibyte() {
    let server = Setup::new(Db::at_hand()).start();
    let of_size = |size| {
        let mut body = br#"{"name":"t"}"#.to_vec();
        body.resize(size, b' ');
        server.request("POST", "/v1/dispatch").body(body).send()
    };

    of_size(1 << 20).expect(200);
    assert_refused(of_size((1 << 20) + 1), 413, "1 MiB");
}

#[test]
fn a_request_that_stops_halfway_sends_nothing() {
    let endpoint = Endpoint::start();
    let server = Server::start(Db::at_hand(), endpoint.tools([("book", json!({}))]));
    let mut stream = TcpStream::connect(server.address).unwrap();
    let head =
        format!("POST /v1/dispatch HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {API_KEY}\r\nContent-Length: 99");

    write!(stream, "{head}\r\n\r\n{}", json!({"name": "book"})).unwrap();
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    stream.read_to_end(&mut Vec::new()).ok();

    assert!(server.records("").is_empty() && endpoint.all_seen().is_empty());
}

#[test]
fn a_full_node_refuses_at_once_and_still_replays_and_cancels() {
    let endpoint = Endpoint::start();
    let setup =
        Setup::new(Db::at_hand()).tools(endpoint.tools([("book", json!({})), ("slow", json!({"effect": "read"}))]));
    let server = setup.flags(["--max-waiting", "2"]).start();
    endpoint.on("/slow", [Reply::silence()]);
    let call = server.call("c");
    call.dispatch("done", "book", json!({}));
    let waiting = ["a", "b"].map(|id| call.begin(id, "slow", json!({})));
    endpoint.nth("/slow", 2);

    assert_has!(server.run("book", json!({})), {"outcome": "failed", "error": {"code": "rate_limited"}, "attempts": 0});
    assert_has!(call.dispatch("done", "book", json!({})), {"outcome": "ok", "replayed": true});

    call.end();
    assert_eq!(waiting.map(|pending| verdict(&pending.result())), ["failed cancelled"; 2]);
    until("room", || server.run("book", json!({}))["outcome"] == "ok");
}
