//! Every route of the OpenAPI document, with every kind of key and with another tenant's ids.

use std::collections::BTreeSet;

use super::{Tenant, assert_refused, text};
use crate::support::*;

on_both_stores!(each_key_opens_its_own_routes_and_no_others, no_route_reaches_another_tenants_things);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Needs {
    Nothing,
    Token,
    Dispatch,
    Metrics,
    Manage,
    Operator,
}

/// A route, and a body with which it succeeds.
fn routes(endpoint: &Endpoint) -> Vec<(&'static str, Needs, Value)> {
    use Needs::*;
    let (tool, none) = (endpoint.tool("act", json!({})), || Value::Null);
    vec![
        ("GET /healthz", Nothing, none()),
        ("GET /readyz", Nothing, none()),
        ("GET /openapi.json", Nothing, none()),
        ("POST /v1/dispatch", Token, json!({"name": "act"})),
        ("POST /v1/calls/{call_id}/cancel", Token, none()),
        ("GET /v1/tools/for/{provider}", Token, none()),
        ("POST /mcp", Token, json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "act"}})),
        ("POST /v1/calls", Dispatch, none()),
        ("GET /v1/calls/{call_id}", Dispatch, none()),
        ("PATCH /v1/calls/{call_id}", Dispatch, json!({"turn": 2})),
        ("POST /v1/calls/{call_id}/end", Dispatch, none()),
        ("GET /metrics", Metrics, none()),
        ("GET /v1/calls", Manage, none()),
        ("DELETE /v1/calls/{call_id}", Manage, none()),
        ("GET /v1/dispatches", Manage, none()),
        ("GET /v1/dispatches/{dispatch_id}", Manage, none()),
        ("POST /v1/dispatches/{dispatch_id}/resend", Manage, none()),
        ("GET /v1/notifications", Manage, none()),
        ("GET /v1/config", Manage, none()),
        ("PUT /v1/config", Manage, json!([tool])),
        ("GET /v1/tools", Manage, none()),
        ("GET /v1/tools/{name}", Manage, none()),
        ("PUT /v1/tools/{name}", Manage, tool),
        ("DELETE /v1/tools/{name}", Manage, none()),
        ("GET /v1/secrets", Manage, none()),
        ("PUT /v1/secrets/{name}", Manage, json!({"value": "v"})),
        ("DELETE /v1/secrets/{name}", Manage, none()),
        ("POST /v1/signing-secret/rotate", Manage, none()),
        ("GET /v1/keys", Manage, none()),
        ("POST /v1/keys", Manage, json!({"scope": "metrics"})),
        ("DELETE /v1/keys/{id}", Manage, none()),
        ("GET /v1/tenants", Operator, none()),
        ("POST /v1/tenants", Operator, json!({"name": "new"})),
        ("PUT /v1/tenants/{id}", Operator, json!({"name": "renamed"})),
        ("DELETE /v1/tenants/{id}", Operator, none()),
    ]
}

/// A tenant with one of everything.
struct Furnished {
    tenant: Tenant,
    token: String,
    dispatch_id: String,
    key_id: String,
}

impl Furnished {
    fn new(server: &Server, endpoint: &Endpoint, id: &str) -> Self {
        let file = json!({"config": [endpoint.tool("act", json!({}))], "secrets": {"act": "unused"}});
        let tenant = Tenant::new(server, id, file);
        let token = tenant.token("their-call");
        let dispatch_id = text(&tenant.dispatch(json!({"name": "act", "call_id": "their-call"}))["dispatch_id"]);
        Self { key_id: tenant.key("metrics").0, tenant, token, dispatch_id }
    }

    /// The route's request, about this tenant's things.
    fn request(&self, client: &Client, route: &str, body: &Value) -> Request {
        let (method, path) = route.split_once(' ').unwrap();
        let id = if path.starts_with("/v1/tenants") { &self.tenant.id } else { &self.key_id };
        let path = path.replace("{call_id}", "their-call").replace("{dispatch_id}", &self.dispatch_id);
        let path = path.replace("{provider}", "anthropic").replace("{name}", "act").replace("{id}", id);
        let request = client.request(method, &path).header("accept", "application/json, text/event-stream");
        if body.is_null() { request } else { request.json(body.clone()) }
    }

    fn state(&self) -> Vec<Value> {
        let lists = ["/v1/config", "/v1/secrets", "/v1/keys", "/v1/calls", "/v1/dispatches"];
        lists.map(|path| self.tenant.get(path).expect(200)).into()
    }
}

#[test]
fn the_table_has_every_route_of_the_document() {
    let document = Setup::new(Db::at_hand()).start().without_key().get("/openapi.json").expect(200);
    let mut documented = BTreeSet::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            documented.insert((format!("{} {path}", method.to_uppercase()), operation["responses"]["401"].is_null()));
        }
    }
    let tried = routes(&Endpoint::start()).into_iter().map(|(route, needs, _)| (route.into(), needs == Needs::Nothing));
    assert_eq!(documented, tried.collect());
}

fn each_key_opens_its_own_routes_and_no_others(db: Db) {
    use Needs::*;
    let (server, endpoint) = (Setup::new(db).start(), Endpoint::start());
    let kinds: [(&str, &[Needs], u16); 8] = [
        ("none", &[], 401),
        ("wrong", &[], 401),
        ("revoked", &[], 401),
        ("token", &[Token], 403),
        ("dispatch", &[Token, Dispatch], 403),
        ("metrics", &[Metrics], 403),
        ("manage", &[Token, Dispatch, Metrics, Manage], 403),
        ("operator", &[Token, Dispatch, Metrics, Manage, Operator], 403),
    ];
    for (kind, opens, refusal) in kinds {
        let mut made = 0;
        let mut furnish = || {
            made += 1;
            let own = Furnished::new(&server, &endpoint, &format!("{kind}-{made}"));
            let client = match kind {
                "none" => server.without_key(),
                "wrong" => server.with_key(&format!("{}0", own.tenant.api_key)),
                "token" => server.with_key(&own.token),
                "operator" => server.with_header("sidecall-tenant", &own.tenant.id),
                "revoked" => {
                    let (id, key) = own.tenant.key("manage");
                    own.tenant.delete(&format!("/v1/keys/{id}")).expect(204);
                    server.with_key(&key)
                }
                scope => server.with_key(&own.tenant.key(scope).1),
            };
            (own, client)
        };
        let (mut own, mut client) = furnish();
        for (route, needs, body) in routes(&endpoint) {
            let response = own.request(&client, route, &body).send();
            let allowed = needs == Nothing || opens.contains(&needs);
            let as_expected = if allowed { (200..300).contains(&response.status) } else { response.status == refusal };
            assert!(as_expected, "{route} with the key `{kind}`: {} {}", response.status, response.text());
            if allowed && route.starts_with("DELETE") {
                (own, client) = furnish();
            }
        }
    }
}

fn no_route_reaches_another_tenants_things(db: Db) {
    let (server, endpoint) = (Setup::new(db).start(), Endpoint::start());
    let theirs = Furnished::new(&server, &endpoint, "them");
    let (before, mut routes) = (theirs.state(), routes(&endpoint));
    routes.retain(|(_, needs, _)| *needs != Needs::Nothing);
    for (number, (route, needs, body)) in routes.into_iter().enumerate() {
        let ours = Tenant::new(&server, &format!("us-{number}"), json!([]));
        for client in [&*ours, &ours.with_key(&ours.token("our-call"))] {
            for named in ["them", "default", "nobody"] {
                let posing = client.with_header("sidecall-tenant", named);
                assert_refused(&theirs.request(&posing, route, &body).send(), 403, "forbidden");
            }
        }
        let response = theirs.request(&ours, route, &body).send();
        let names_their_thing = route.contains('{') && !route.contains("{provider}") && !route.starts_with("PUT");
        match needs {
            Needs::Operator => assert_refused(&response, 403, "forbidden"),
            _ if names_their_thing => assert_refused(&response, 404, "not_found"),
            _ => assert!((200..300).contains(&response.status), "{route}: {}", response.text()),
        }
        for mark in ["\"them\"", "their-call", &theirs.dispatch_id, &theirs.key_id] {
            assert!(names_their_thing || !response.text().contains(mark), "{route} shows {mark}");
        }
    }
    assert_eq!((theirs.state(), endpoint.all_seen().len()), (before, 1));
}

#[test]
fn browsers_may_use_the_routes_of_a_token_and_no_others() {
    let (server, endpoint) = (Setup::new(Db::at_hand()).start(), Endpoint::start());
    let own = Furnished::new(&server, &endpoint, "acme");
    let page = server.without_key().with_header("origin", "https://shop.example");
    for (route, needs, body) in routes(&endpoint) {
        let (method, path) = route.split_once(' ').unwrap();
        let asking = own.request(&page, &format!("OPTIONS {path}"), &Value::Null);
        let asking = asking.header("access-control-request-method", method);
        let preflight = asking.header("access-control-request-headers", "authorization").send();
        let open = needs == Needs::Token;
        assert_eq!(preflight.status == 200, open, "{route}");
        assert_eq!(preflight.header("access-control-allow-headers"), open.then_some("authorization"), "{route}");
        for client in [&page, &page.with_key(&own.token)] {
            let response = own.request(client, route, &body).send();
            assert_eq!(response.header("access-control-allow-origin"), open.then_some("*"), "{route}");
        }
    }
}

#[test]
fn a_token_has_its_own_rate_and_dies_with_its_call() {
    let (server, endpoint) = (Setup::new(Db::at_hand()).start(), Endpoint::start());
    let tenant = Tenant::new(&server, "acme", json!([endpoint.tool("act", json!({}))]));
    let [greedy, modest] = ["greedy", "modest"].map(|call| server.with_key(&tenant.token(call)));
    let slowed = eventually("the token to be slowed", || {
        (0..100).map(|_| greedy.get("/v1/tools/for/anthropic")).find(|response| response.status != 200)
    });
    assert_refused(&slowed, 429, "rate_limited");
    assert_eq!(slowed.header("retry-after"), Some("1"));
    assert_has!(modest.run("act", json!({})), {"outcome": "ok", "call_id": "modest"});

    let uses = || {
        let dispatch = modest.post("/v1/dispatch", json!({"name": "act"}));
        [dispatch, modest.get("/v1/tools/for/anthropic"), modest.post("/v1/calls/modest/cancel", json!({}))]
    };
    tenant.post("/v1/calls/modest/end", json!({})).expect(200);
    uses().iter().for_each(|response| assert_refused(response, 409, "call_ended"));
    tenant.delete("/v1/calls/modest").expect(204);
    tenant.token("modest");
    uses().iter().for_each(|response| assert_refused(response, 404, "not_found"));
    assert_eq!(endpoint.count("/act"), 1);
}
