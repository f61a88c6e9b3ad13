//! Two nodes that share their tenants through PostgreSQL.

use super::Tenant;
use crate::support::*;

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn what_one_node_has_just_made_works_on_the_other_and_is_revoked_there() {
    let (one, endpoint) = (Setup::new(Db::Postgres).start(), Endpoint::start());
    let two = one.setup.start();
    let tenant = Tenant::new(&one, "acme", json!([endpoint.tool("act", json!({}))]));
    let (id, key) = tenant.key("dispatch");
    assert_has!(two.with_key(&key).run("act", json!({})), {"outcome": "ok"});
    assert_has!(two.with_key(&tenant.token("c")).run("act", json!({})), {"call_id": "c"});
    one.put("/v1/tenants/new", json!({"name": "New"})).expect(201);
    two.with_header("sidecall-tenant", "new").get("/v1/tools").expect(200);

    tenant.delete(&format!("/v1/keys/{id}")).expect(204);
    until("the key to be revoked", || two.with_key(&key).get("/v1/calls/c").status == 401);
    one.delete("/v1/tenants/acme").expect(204);
    until("the tenant to be gone", || two.with_key(&tenant.api_key).get("/v1/tools").status == 401);
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn changes_that_race_on_two_nodes_are_all_kept() {
    let (one, endpoint) = (Setup::new(Db::Postgres).start(), Endpoint::start());
    let nodes = [one.setup.start(), one];
    let put = |number: usize, path: String, body| nodes[number % 2].request("PUT", &path).json(body).begin();
    let tools = (0..30).map(|n| put(n, format!("/v1/tools/t{n}"), endpoint.tool(&format!("t{n}"), json!({}))));
    let tenants = (0..10).map(|n| put(n, "/v1/tenants/contested".into(), json!({"name": "c"})));
    let racing: Vec<_> = tools.chain(tenants).collect();
    let statuses: Vec<_> = racing.into_iter().map(|each| each.response().status).collect();
    assert_eq!([201, 200].map(|wanted| statuses.iter().filter(|status| **status == wanted).count()), [31, 9]);

    let tools = |node: &Server| node.get("/v1/tools").expect(200)["tools"].as_array().unwrap().clone();
    until("both nodes to agree", || tools(&nodes[0]).len() == 30 && tools(&nodes[0]) == tools(&nodes[1]));
}
