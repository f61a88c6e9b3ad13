//! What survives the end of the process.

use crate::support::*;

on_both_stores!(a_result_is_replayed_after_a_kill);

fn a_result_is_replayed_after_a_kill(db: Db) {
    let endpoint = Endpoint::start();
    let gate = endpoint.hold("/book", Reply::ok(json!({"id": "B-7"})));
    let mut server = Server::start(db, json!([endpoint.tool("book", json!({"response": {"vars": {"id": "id"}}}))]));
    let booking = json!({"name": "book", "arguments": {"guests": 2}, "call_id": "c", "tool_call_id": "t1"});

    let pending = server.begin_dispatch(booking.clone());
    assert_eq!(endpoint.nth("/book", 1).json(), json!({"guests": 2}));
    gate.open();
    assert_has!(pending.result(), {"outcome": "ok", "replayed": false});
    server.restart();

    assert_has!(server.dispatch(booking), {"outcome": "ok", "replayed": true, "content": r#"{"id":"B-7"}"#});
    assert_has!(server.get("/v1/calls/c").expect(200), {"vars": {"id": "B-7"}});
    assert_eq!(endpoint.count("/book"), 1);
    server.stop();
}
