//! Which redirects are followed, and what goes along.

use super::wire::assert_signed_as_thunderphone;
use super::{get, serving};
use crate::support::*;

fn to(status: u16, location: &str) -> [Reply; 1] {
    [Reply::status(status).header("Location", location)]
}

#[test]
fn a_get_follows_three_redirects_and_no_more() {
    let (endpoint, server) = serving([("t", get())]);
    endpoint.on("/t", to(301, "/1"));
    endpoint.on("/1", to(302, "2"));
    endpoint.on("/2", to(308, &endpoint.url("/3")));
    assert_has!(server.run("t", json!({})), {"outcome": "ok", "attempts": 1});

    endpoint.on("/3", to(307, "/4"));
    let result = server.run("t", json!({}));
    assert_eq!((&*verdict(&result), endpoint.count("/4")), ("failed http_error", 0));
    assert_contains(&result["error"]["message"].to_string(), "/4");
}

#[test]
fn a_307_is_sent_again_and_signed_again() {
    let (endpoint, server) = serving([("t", json!({"signing_secret": "s"}))]);
    endpoint.on("/t", to(307, "/moved?v=2"));

    assert_eq!(verdict(&server.run("t", json!({"n": 1}))), "ok");

    let (first, again) = (endpoint.nth("/t", 1), endpoint.nth("/moved", 1));
    assert_eq!((&*again.method, &again.body), ("POST", &first.body));
    assert_eq!(again.header("Idempotency-Key"), first.header("Idempotency-Key"));
    assert_signed_as_thunderphone(&again, &["s"]);
}

#[test]
fn a_write_is_not_sent_on_to_just_anywhere() {
    let ((endpoint, server), elsewhere) = (serving([("t", json!({}))]), Endpoint::start());
    for reply in [to(301, "/moved"), to(302, "/t/"), to(303, "/t"), to(307, &elsewhere.url("/t"))] {
        endpoint.on("/t", reply);
        assert_eq!(verdict(&server.run("t", json!({}))), "failed http_error");
    }
    assert_eq!((endpoint.all_seen().len(), elsewhere.opened()), (4, 0));
}

#[test]
fn after_a_303_the_result_is_fetched_and_the_action_never_repeated() {
    let (endpoint, server) = serving([("t", json!({"retry": "any_failure"}))]);
    endpoint.on("/t", to(303, "/result"));
    let login = Reply::status(200).header("Content-Type", "text/html").body("<html>Sign in</html>");
    endpoint.on("/result", [Reply::ok(json!({"id": 1})), login, Reply::status(503)]);

    assert_has!(server.run("t", json!({})), {"outcome": "ok", "content": r#"{"id":1}"#});
    assert_eq!(verdict(&server.run("t", json!({}))), "unknown bad_response");
    assert_eq!(verdict(&server.run("t", json!({}))), "unknown bad_response");

    assert_eq!(endpoint.count("/t"), 3);
    assert!(endpoint.seen("/result").iter().all(|seen| seen.method == "GET" && seen.body.is_empty()));
}

#[test]
fn headers_and_signatures_stay_on_the_tools_origin() {
    let tool = merged(get(), json!({"signing_secret": "s", "endpoint": {"headers": {"X-Key": "k"}}}));
    let ((endpoint, server), elsewhere) = (serving([("t", tool)]), Endpoint::start());
    endpoint.on("/t", to(302, &elsewhere.url("/there")));

    assert_eq!(verdict(&server.run("t", json!({}))), "ok");

    for name in ["X-Key", "X-ThunderPhone-Signature", "X-ThunderPhone-Signature-V2"] {
        assert!(endpoint.nth("/t", 1).header(name).is_some());
        assert_eq!(elsewhere.nth("/there", 1).header(name), None);
    }
}
