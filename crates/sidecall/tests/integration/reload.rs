//! The tool file that a server starts with, and follows.

use crate::support::*;

#[test]
fn an_edit_applies_to_live_calls_but_not_to_what_is_running() {
    let endpoint = Endpoint::start();
    let server = Server::start(Db::at_hand(), endpoint.tools([("old", json!({"response": {"vars": {"id": "id"}}}))]));
    let gate = endpoint.hold("/old", Reply::ok(json!({"id": 7})));
    let call = server.call("c");
    let running = call.begin("t1", "old", json!({}));
    endpoint.nth("/old", 1);

    server.reload(endpoint.tools([("new", json!({"endpoint": {"query": {"id": "{{id}}"}}}))]));
    gate.open();

    assert_has!(running.result(), {"outcome": "ok", "vars": {"id": 7}});
    assert_eq!(verdict(&call.dispatch("t2", "old", json!({}))), "failed unknown_tool");
    call.dispatch("t3", "new", json!({}));
    assert_eq!(endpoint.nth("/new", 1).target, "/new?id=7");
}

#[test]
fn a_broken_edit_keeps_the_last_good_tools() {
    let endpoint = Endpoint::start();
    let server = Server::start(Db::at_hand(), endpoint.tools([("old", json!({}))]));

    server.setup.clone().tools(endpoint.tools([("new", json!({"timeuot": 5}))]));

    assert_contains(&server.logged("last good").to_string(), "timeuot");
    assert_eq!(verdict(&server.run("old", json!({}))), "ok");
    server.reload(endpoint.tools([("new", json!({}))]));
    assert_eq!(verdict(&server.run("new", json!({}))), "ok");
}

#[test]
fn a_server_does_not_start_on_a_broken_file_or_a_port_in_use() {
    let endpoint = Endpoint::start();
    let broken =
        Setup::new(Db::at_hand()).tools(endpoint.tools([("t", json!({"timeuot": 5, "effect": "${UNSET_NAME}"}))]));
    let message = broken.refusal();
    assert!(message.contains("timeuot") && message.contains("UNSET_NAME"), "{message}");

    let taken = endpoint.address.to_string();
    assert_contains(&Setup::new(Db::at_hand()).env("SIDECALL_LISTEN", &taken).refusal(), &taken);
}
