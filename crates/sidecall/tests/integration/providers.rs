//! The tool lists for model providers. `tests/sdk` checks their shapes against each provider's own types.

use crate::support::*;

fn server(endpoint: &Endpoint) -> Server {
    let parameters = json!({
        "properties": {"at": {"$ref": "#/$defs/time"}, "site": {"const": "north"}},
        "$defs": {"time": {"type": "string"}},
    });
    let tools = [
        endpoint.tool("book", json!({"function": {"parameters": parameters}})),
        endpoint.tool("2fa", json!({})),
        endpoint.tool("greet", json!({"on_call_start": true})),
    ];
    Server::start(Db::at_hand(), json!({"tools": tools, "agents": {"desk": ["book", "greet"], "guard": ["2fa"]}}))
}

#[test]
fn a_list_holds_what_the_agents_model_may_see() {
    let server = server(&Endpoint::start());
    assert_has!(server.get("/v1/tools/for/anthropic").expect(200), [{"name": "book"}, {"name": "2fa"}]);
    let schema = json!({"type": "object", "properties": {"at": {"type": "string"}}});
    let book = json!({"name": "book", "description": "A test tool", "input_schema": schema});
    assert_eq!(server.get("/v1/tools/for/anthropic?agent=desk").expect(200), json!([book]));
}

#[test]
fn a_list_that_cannot_be_made_says_why() {
    let server = server(&Endpoint::start());
    for (path, status, cause) in
        [("openai", 404, "openai-chat"), ("gemini?agent=x", 404, "`x`"), ("gemini", 409, "2fa")]
    {
        let refusal = server.get(&format!("/v1/tools/for/{path}")).expect(status);
        assert_contains(refusal["error"]["message"].as_str().unwrap(), cause);
    }
    server.without_key().get("/v1/tools/for/anthropic").expect(401);
}

#[test]
fn a_token_lists_its_own_live_calls_tools_alone() {
    let server = server(&Endpoint::start());
    let call = server.post("/v1/calls", json!({"call_id": "c", "agent": "desk"})).expect(201);
    let holder = server.with_key(call["token"].as_str().unwrap());
    for path in ["/v1/tools/for/anthropic", "/v1/tools/for/anthropic?agent=desk"] {
        assert_has!(holder.get(path).expect(200), [{"name": "book"}]);
    }
    holder.get("/v1/tools/for/anthropic?agent=guard").expect(403);

    server.post("/v1/calls/c/end", json!({})).expect(200);
    holder.get("/v1/tools/for/anthropic").expect(409);
    server.delete("/v1/calls/c").expect(204);
    server.post("/v1/calls", json!({"call_id": "c"})).expect(201);
    holder.get("/v1/tools/for/anthropic").expect(404);
}
