//! A call's life through its routes.

use super::*;

on_both_stores!(
    starting_a_call_is_safe_to_retry,
    a_call_keeps_its_variables_and_turn,
    an_ended_call_takes_nothing_more,
    calls_are_listed_by_number_and_in_pages,
    any_text_survives_the_store,
);

fn starting_a_call_is_safe_to_retry(db: Db) {
    let (_endpoint, server) = serving(db, [("book", json!({"timeout": 8}))]);
    let body = json!({"call_id": 42, "from_number": "+1555", "vars": {"a": 1, "b": true}});

    let racing = [(); 4].map(|()| server.request("POST", "/v1/calls").json(body.clone()).begin());

    let mut answers = racing.map(Pending::response);
    answers.sort_by_key(|answer| answer.status);
    assert_eq!(answers.each_ref().map(|answer| answer.status), [200, 200, 200, 201]);
    let tool = json!({"name": "book", "effect": "write", "timeout": 8.0, "speech": [{"text": "One moment."}]});
    assert_has!(answers[0].json(), {"call_id": "42", "vars": {"a": 1, "b": true}, "tools": [tool]});
    server.post("/v1/calls", json!({"vars": {"b": true, "a": 1}, "from_number": "+1555", "call_id": "42"})).expect(200);
    server.post("/v1/calls", merged(body, json!({"vars": {"a": 2}}))).expect(409);
}

#[test]
fn a_made_up_call_id_suits_the_endpoints() {
    let (endpoint, server) = serving(Db::at_hand(), [("book", json!({}))]);
    let ids = || {
        let answers = [server.post("/v1/calls", json!({})).expect(201), server.run("book", json!({}))];
        answers.map(|answer| answer["call_id"].as_str().unwrap().to_owned())
    };

    assert!(ids().iter().all(|id| id.parse::<u64>().is_ok_and(|number| number < 1 << 53)));
    server.reload(endpoint.tools([("book", json!({"dialect": "audact"}))]));
    assert!(ids().iter().all(|id| uuid::Uuid::parse_str(id).is_ok()));
}

fn a_call_keeps_its_variables_and_turn(db: Db) {
    let (_endpoint, server) = serving(db, [("find", read(json!({})))]);
    let call = server.start_call(json!({"vars": {"a": 1, "b": 2}}));
    let state = || server.get(&call.path("")).expect(200);
    assert_has!(state(), {"turn": 1, "ended": false, "channel": "phone", "direction": "inbound"});

    server.patch(&call.path(""), json!({"vars": {"b": null, "c": "3"}, "turn": 7})).expect(200);
    call.dispatch("t1", "find", json!({}));
    assert_eq!((call.vars(), &state()["turn"]), (json!({"a": 1, "c": "3"}), &json!(7)));

    server.dispatch(merged(call.body("t2", "find", json!({})), json!({"turn": 4})));
    assert_has!(state(), {"turn": 4});
}

fn an_ended_call_takes_nothing_more(db: Db) {
    let (endpoint, mut server) = serving(db, [("book", json!({}))]);
    let call = server.start_call(json!({"call_id": "c", "vars": {"a": 1}}));
    call.end();
    call.end();
    server.restart();

    let refusals = [
        server.post("/v1/dispatch", call.body("t", "book", at(2))),
        server.post("/v1/dispatch", call.body("t", "no_such_tool", at(2))),
        server.patch("/v1/calls/c", json!({"turn": 2})),
        server.post("/v1/calls", json!({"call_id": "c", "vars": {"a": 1}})),
    ];

    for refusal in refusals {
        assert_has!(refusal.expect(409), {"error": {"code": "call_ended"}});
    }
    assert_has!(server.get("/v1/calls/c").expect(200), {"ended": true, "vars": {"a": 1}});
    assert_eq!(endpoint.count("/book"), 0);
}

fn calls_are_listed_by_number_and_in_pages(db: Db) {
    let server = Setup::new(db).start();
    for (id, from, to) in [("a", "+1", "+9"), ("b", "+2", "+9"), ("c", "+9", "+1"), ("d", "+1", "+1")] {
        server.start_call(json!({"call_id": id, "from_number": from, "to_number": to}));
    }

    let first = server.get("/v1/calls?number=%2B1&limit=2").expect(200);
    let rest = server.get(&format!("/v1/calls?number=+1&limit=2&cursor={}", first["next_cursor"].as_str().unwrap()));

    assert_has!(first, {"calls": [{"call_id": "d"}, {"call_id": "c"}]});
    assert_has!(rest.expect(200), {"calls": [{"call_id": "a"}], "next_cursor": null});
    assert_eq!(server.get("/v1/calls").expect(200)["calls"].as_array().unwrap().len(), 4);
}

fn any_text_survives_the_store(db: Db) {
    let (endpoint, mut server) = serving(db, [("book", sets_id())]);
    let odd = "nul \0, quote ', ?1, 😀";
    endpoint.on("/book", [Reply::ok(json!({"id": odd}))]);
    let vars = json!({odd: [1.5, u64::MAX, i64::MIN, {"deep": null}]});
    let call = server.start_call(json!({"call_id": "a/b ?'é", "from_number": odd, "vars": vars}));
    let result = call.dispatch("t1", "book", json!({odd: odd}));
    assert_eq!(verdict(&call.dispatch("t2", odd, json!({}))), "failed unknown_tool");
    server.stop();
    server.restart();

    let stored = server.get("/v1/calls/a%2Fb%20%3F'%C3%A9").expect(200);
    assert_eq!((&stored["from_number"], &stored["vars"]), (&json!(odd), &merged(vars, json!({"id": odd}))));
    assert_has!(server.record(&result), {"arguments": {odd: odd}});
    assert_eq!((server.records("").len(), server.records("name=%00&call_id=%00").len()), (2, 0));
}
