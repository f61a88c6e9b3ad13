//! Disconnects, and the older generation's `notifications/cancelled`.

use super::*;

on_both_stores!(a_cancel_reaches_its_own_request_alone, a_cancel_after_the_result_leaves_it_unheard);

fn server(db: Db, endpoint: &Endpoint) -> Server {
    let speech = json!([{"after": 0, "text": "One moment."}]);
    let tools = [endpoint.tool("book", json!({"speech": speech})), endpoint.tool("look", json!({"effect": "read"}))];
    Server::start(db, json!(tools))
}

/// On PostgreSQL, a second node.
fn neighbour(db: Db, server: &Server) -> Option<Server> {
    (db == Db::Postgres).then(|| server.setup.start())
}

/// The same client, after the load balancer has chosen that node.
fn moved(peer: &Peer, node: Option<&Server>) -> Peer {
    let mut peer = peer.clone();
    peer.http.address = node.map_or(peer.http.address, |node| node.address);
    peer
}

fn assert_already_done(told: &Value) {
    assert_has!(told, {"isError": false, "result": {"ok": true}});
    assert_contains(told["note"].as_str().unwrap(), "already done");
}

#[test]
fn a_disconnect_leaves_the_result_unheard() {
    let endpoint = Endpoint::start();
    let server = server(Db::at_hand(), &endpoint);
    let kinds = Peer::every_kind(&server).into_iter().flat_map(|peer| [(peer.clone(), false), (peer, true)]);

    for (number, (peer, listens)) in (1..).zip(kinds) {
        let peer = peer.with("x-call-id", &number.to_string());
        let gate = endpoint.hold("/book", Reply::ok(json!({"ok": true})));
        let meta = if listens { json!({"progressToken": 1}) } else { json!({}) };
        let mut pending = peer.request(1, "tools/call", json!({"name": "book", "_meta": meta})).begin();
        endpoint.nth("/book", number);
        if listens {
            pending.event().unwrap();
        }
        drop(pending);
        assert_has!(record(&server, number, "early_answer"), {"early_answer": {"code": "cancelled"}});
        gate.open();
        assert_already_done(&peer.call(2, "book", json!({})));
        assert_eq!(endpoint.count("/book"), number);
    }
}

#[test]
fn a_disconnect_aborts_a_read_only_in_the_newer_generation() {
    let endpoint = Endpoint::start();
    endpoint.on("/look", [Reply::silence()]);
    let server = Server::start(Db::at_hand(), json!([endpoint.tool("look", json!({"effect": "read", "timeout": 1}))]));
    for (number, peer) in (1..).zip(Peer::every_kind(&server)) {
        let peer = peer.with("x-call-id", &number.to_string());
        let pending = peer.calling(1, "look", json!({})).begin();
        endpoint.nth("/look", number);
        drop(pending);
        let code = if peer.version == NEWER { "cancelled" } else { "timeout" };
        assert_has!(record(&server, number, "error"), {"error": {"code": code}});
    }
}

/// The call's record, once it has that field.
fn record(server: &Server, call_id: usize, field: &str) -> Value {
    eventually(field, || {
        let mut page = server.get(&format!("/v1/dispatches?call_id={call_id}")).expect(200);
        page["dispatches"].get_mut(0).map(Value::take).filter(|record| !record[field].is_null())
    })
}

fn a_cancel_reaches_its_own_request_alone(db: Db) {
    let endpoint = Endpoint::start();
    let server = server(db, &endpoint);
    let neighbour = neighbour(db, &server);

    for (round, http) in [server.with_header("x-call-id", "c"), Client::clone(&server)].iter().enumerate() {
        let gate = endpoint.hold("/look", Reply::ok(json!({"ok": true})));
        let (one, other) = (Peer::connect(http, OLDER), Peer::connect(http, OLDER));
        let stranger = Peer::new(http, OLDER);
        let [cancelled, spared @ ..] = [(&one, 1), (&one, 2), (&other, 1), (&stranger, 1)]
            .map(|(peer, id)| peer.calling(id, "look", json!({})).begin());
        endpoint.nth("/look", 4 * (round + 1));

        stranger.cancel(json!(1));
        one.cancel(json!("2"));
        moved(&one, neighbour.as_ref()).cancel(json!(1));
        assert_contains(told(&cancelled.result())["error"].as_str().unwrap(), "interrupted");
        gate.open();
        for pending in spared {
            assert_has!(told(&pending.result()), {"isError": false});
        }
    }
}

fn a_cancel_after_the_result_leaves_it_unheard(db: Db) {
    let endpoint = Endpoint::start();
    let server = server(db, &endpoint);
    let neighbour = neighbour(db, &server);
    let call = server.post("/v1/calls", json!({})).expect(201);
    let peer = Peer::connect(&server.with_key(call["token"].as_str().unwrap()), OLDER);

    peer.call(1, "book", json!({}));
    moved(&peer, neighbour.as_ref()).cancel(json!(1));
    assert_already_done(&peer.call(2, "book", json!({})));
    assert_eq!(endpoint.count("/book"), 1);
}

#[test]
fn a_cancel_that_overtakes_its_request_stops_it() {
    let endpoint = Endpoint::start();
    let server = server(Db::at_hand(), &endpoint);
    server.post("/v1/calls", json!({"call_id": "c"})).expect(201);
    let peer = Peer::connect(&server.with_header("x-call-id", "c"), OLDER);

    peer.cancel(json!(1));
    assert_has!(peer.call(1, "book", json!({})), {"isError": true});
    assert_eq!(endpoint.count("/book"), 0);
}
