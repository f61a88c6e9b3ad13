//! Listing and calling.

use super::*;

#[test]
fn the_list_is_the_calls_agents_with_hints_from_effect() {
    let endpoint = Endpoint::start();
    let tools = ["read", "idempotent", "write"].map(|effect| endpoint.tool(effect, json!({"effect": effect})));
    let server = Server::start(Db::at_hand(), json!({"tools": tools, "agents": {"desk": ["write"]}}));
    let call = server.post("/v1/calls", json!({"call_id": "c", "agent": "desk"})).expect(201);

    for version in [OLDER, NEWER] {
        let peer = Peer::connect(&server, version);
        let all = peer.listing().expect(200);
        assert_has!(all["result"]["tools"], [
            {"name": "read", "annotations": {"readOnlyHint": true, "destructiveHint": false, "idempotentHint": true}},
            {"annotations": {"readOnlyHint": false, "destructiveHint": true, "idempotentHint": true}},
            {"annotations": {"readOnlyHint": false, "destructiveHint": true, "idempotentHint": false}},
        ]);
        assert_eq!(peer.with("x-call-id", "not-started").listing().expect(200), all);

        let holder = Peer::connect(&server.with_key(call["token"].as_str().unwrap()), version);
        for in_call in [peer.with("x-call-id", "c"), holder] {
            assert_has!(in_call.listing().expect(200)["result"]["tools"], [{"name": "write"}]);
            assert_has!(in_call.call(2, "read", json!({})), {"isError": true, "tools": ["write"]});
        }
    }
}

#[test]
fn failures_are_results_that_explain_themselves_and_pending_is_none() {
    let endpoint = Endpoint::start();
    endpoint.on("/full", [Reply::status(409).json(json!({"why": "slot taken"}))]);
    endpoint.on("/lost", [Reply::hang_up()]);
    let tools = [
        endpoint.tool("book", json!({"function": {"parameters": {"required": ["guests"]}}})),
        endpoint.tool("full", json!({})),
        endpoint.tool("lost", json!({})),
        endpoint.tool("later", json!({"background": true})),
    ];
    let server = Server::start(Db::at_hand(), json!(tools));

    for peer in Peer::every_kind(&server) {
        assert_eq!(peer.call(1, "book", json!({"guests": 2})), json!({"ok": true, "isError": false}));
        assert_has!(peer.call(2, "later", json!({})), {"status": "pending", "isError": false});
        let failures = [("book", "guests"), ("full", "slot taken"), ("lost", "may or may not"), ("x", "no such tool")];
        for (id, (name, cause)) in (3..).zip(failures) {
            let failure = peer.call(id, name, json!({}));
            assert!(failure["isError"] == true && failure["error"].is_string(), "{failure}");
            assert_contains(&failure.to_string(), cause);
        }
    }
}

#[test]
fn arguments_arrive_as_written_or_not_at_all() {
    let endpoint = Endpoint::start();
    let server = Server::start(Db::at_hand(), json!([endpoint.tool("pay", json!({}))]));
    let deep = format!(r#"{{"n":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let cases = [
        r#"{"n":18446744073709551615}"#,
        r#"{"n":123456789012345678901234567890}"#,
        r#"{"n":0.1234567890123456789012345}"#,
        r#"{"n":1e999}"#,
        r#""{\"n\":7}""#,
        "null",
        "[1]",
        &deep,
    ];
    let peers = Peer::every_kind(&server);
    for arguments in cases {
        let sent_by = |request: Request, body: String| {
            let before = endpoint.count("/pay");
            let answer = request.body(body.replace(r#""ARGUMENTS""#, arguments)).send().expect(200);
            (answer, endpoint.seen("/pay").get(before).map(|seen| seen.body.clone()))
        };
        let dispatch = json!({"name": "pay", "arguments": "ARGUMENTS"});
        let (result, sent) = sent_by(server.request("POST", "/v1/dispatch"), dispatch.to_string());
        if arguments.starts_with('{') {
            assert!(sent.as_ref().is_none_or(|sent| sent == arguments), "{arguments} became {sent:?}");
        }
        for peer in &peers {
            let message = peer.message(1, "tools/call", dispatch.clone());
            let (answer, by_mcp) = sent_by(peer.calling(1, "pay", json!({})), message.to_string());
            assert_eq!((&answer["result"]["content"][0]["text"], &by_mcp), (&result["content"], &sent));
        }
    }
}

#[test]
fn a_json_rpc_id_that_comes_again_is_no_retry() {
    let endpoint = Endpoint::start();
    let server = Server::start(Db::at_hand(), json!([endpoint.tool("order", json!({}))]));
    for peer in Peer::every_kind(&server.with_header("x-call-id", "c")) {
        for _ in 0..2 {
            assert_eq!(peer.call(1, "order", json!({})), json!({"ok": true, "isError": false}));
        }
    }
    assert_eq!(endpoint.count("/order"), 8);
}

#[test]
fn with_no_call_each_tool_call_is_its_own() {
    let endpoint = Endpoint::start();
    let tools = [endpoint.tool("order", json!({"once": true}))];
    let server = Server::start(Db::at_hand(), json!({"tools": tools, "record": "metadata"}));
    for (id, peer) in (1..).zip(Peer::every_kind(&server)) {
        peer.call(id, "order", json!({}));
    }
    assert_eq!(endpoint.count("/order"), 4);
    let ended = json!({"ended": true});
    assert_has!(server.get("/v1/calls").expect(200)["calls"], [ended, ended, ended, ended]);
}

#[test]
fn a_token_is_held_to_its_live_call_and_to_select() {
    let endpoint = Endpoint::start();
    endpoint.on("/find", [Reply::status(400).json(json!({"card": "4111"}))]);
    let server =
        Server::start(Db::at_hand(), json!([endpoint.tool("find", json!({"response": {"select": ["name"]}}))]));
    let call = server.post("/v1/calls", json!({"call_id": "c"})).expect(201);
    let holders = Peer::every_kind(&server.with_key(call["token"].as_str().unwrap()));

    assert_contains(&Peer::new(&server, OLDER).call(1, "find", json!({})).to_string(), "4111");
    for holder in &holders {
        assert_has!(holder.call(1, "find", json!({})), {"isError": true, "status": 400, "body": null});
        holder.with("x-call-id", "other").calling(2, "find", json!({})).send().expect(403);
    }
    server.post("/v1/calls/c/end", json!({})).expect(200);
    for holder in &holders {
        for answer in [holder.listing(), holder.calling(1, "find", json!({})).send()] {
            assert_has!(answer.expect(409), {"id": 1, "error": {"code": -32600, "data": {"code": "call_ended"}}});
        }
    }
    assert_eq!(endpoint.count("/find"), 5);
}

#[test]
fn speech_goes_out_as_progress_to_those_who_ask() {
    let endpoint = Endpoint::start();
    let speech = json!([{"after": 0, "text": "One moment, {{args.who}}."}, {"after": 0.02, "text": "Nearly."}]);
    let extra = json!({"speech": speech, "function": {"parameters": {"properties": {"who": {"type": "string"}}}}});
    let server = Server::start(Db::at_hand(), json!([endpoint.tool("book", extra)]));

    for (id, peer) in (1..).zip(Peer::every_kind(&server)) {
        let gate = endpoint.hold("/book", Reply::ok(json!({"id": 7})));
        let silent = peer.calling(id + 10, "book", json!({"who": "friend"})).begin();
        let params = json!({"name": "book", "arguments": {"who": "friend"}, "_meta": {"progressToken": "p"}});
        let mut stream = peer.request(id, "tools/call", params).begin();
        for (count, text) in [(1.0, "One moment, friend."), (2.0, "Nearly.")] {
            let line = json!({"progressToken": "p", "progress": count, "message": text});
            assert_has!(stream.event().unwrap().1, {"method": "notifications/progress", "params": line});
        }
        gate.open();
        assert_has!(told(&stream.event().unwrap().1), {"id": 7});
        assert_eq!(stream.event(), None);
        assert_eq!(stream.response().header("x-accel-buffering"), Some("no"));
        assert_has!(told(&silent.result()), {"id": 7});
    }
}
