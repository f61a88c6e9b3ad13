//! The address guard, tried on this test's own loopback ports. The other ranges have a table test in the core crate.

use super::get;
use crate::support::*;

#[test]
fn loopback_is_refused_however_it_is_spelled() {
    let endpoint = Endpoint::start();
    let hosts = ["127.0.0.1", "2130706433", "0x7f.1", "0177.0.0.1", "[::ffff:127.0.0.1]"];
    let tool = |(number, host)| {
        let url = format!("http://{host}:{}/", endpoint.address.port());
        endpoint.tool(&format!("t{number}"), json!({"retry": "any_failure", "endpoint": {"url": url}}))
    };
    let file = hosts.iter().enumerate().map(tool).collect();
    let server = Setup::new(Db::at_hand()).without("SIDECALL_ALLOW").tools(file).start();
    let call = server.start_call(json!({}));

    for number in 0..hosts.len() {
        let result = call.dispatch("t", &format!("t{number}"), json!({}));
        assert_has!(result, {"outcome": "failed", "error": {"code": "blocked_address"}, "attempts": 0});
        assert_contains(&result["error"]["message"].to_string(), "--allow");
        assert!(!result["content"].to_string().contains("127"));
    }
    assert_eq!(endpoint.opened(), 0);
}

#[test]
fn an_allowed_port_opens_no_other() {
    let (allowed, other) = (Endpoint::start(), Endpoint::start());
    allowed.on("/redirected", [Reply::status(302).header("Location", &other.url("/"))]);
    let oauth2 = json!({"token_url": other.url("/token"), "client_id": "id", "client_secret": "secret"});
    let file = allowed.tools([
        ("fine", json!({})),
        ("direct", json!({"endpoint": {"url": other.url("/")}})),
        ("redirected", get()),
        ("token", json!({"endpoint": {"auth": {"oauth2": oauth2}}})),
    ]);
    let setup = Setup::new(Db::at_hand()).without("SIDECALL_ALLOW").tools(file);
    let server = setup.flags(["--allow", &allowed.address.to_string()]).start();

    assert_eq!(verdict(&server.run("fine", json!({}))), "ok");
    for name in ["direct", "redirected", "token"] {
        assert_eq!(verdict(&server.run(name, json!({}))), "failed blocked_address", "{name}");
    }
    assert_eq!(other.opened(), 0);
}

#[test]
fn proxy_variables_are_ignored() {
    let (endpoint, proxy) = (Endpoint::start(), Endpoint::start());
    let setup =
        Setup::new(Db::at_hand()).tools(endpoint.tools([("t", json!({}))])).env("NO_PROXY", "").env("no_proxy", "");
    let names = ["http_proxy", "HTTP_PROXY", "ALL_PROXY"];
    let server = names.iter().fold(setup, |setup, name| setup.env(name, &proxy.url(""))).start();

    assert_eq!(verdict(&server.run("t", json!({}))), "ok");
    assert_eq!((endpoint.count("/t"), proxy.opened()), (1, 0));
}
