//! The record of every dispatch: reading, finding and resending it.

use super::*;

on_both_stores!(
    a_record_holds_each_attempt_with_its_secrets_masked,
    records_are_filtered,
    pages_hold_each_record_once_while_more_arrive,
    a_resend_uses_the_recorded_context_and_leaves_the_call_alone,
    a_resend_keeps_the_key_only_if_the_first_may_have_acted,
);

fn a_record_holds_each_attempt_with_its_secrets_masked(db: Db) {
    let tool = json!({"signing_secret": "signing-secret", "endpoint": {"headers": {"X-Key": "header-secret"}}});
    let (endpoint, server) = serving(db, [("book", tool)]);
    endpoint.on("/book", [Reply::status(429).body("later"), Reply::status(200).body("x".repeat(100_000))]);

    let result = server.call("c").dispatch("t1", "book", at(2));

    let record = server.record(&result);
    assert_subset(&record, &merged(result, json!({"arguments": at(2)})));
    assert!(record["started_at"].as_str().unwrap() < record["finished_at"].as_str().unwrap());
    let request = json!({"method": "POST", "url": endpoint.url("/book"), "body": r#"{"hour":2}"#});
    let refused = json!({"request": request, "response": {"status": 429, "body": "later"}});
    assert_has!(record, {"attempt_log": [refused, {"request": request, "response": {"status": 200}}]});
    let last = &record["attempt_log"][1];
    assert_eq!(last["response"]["body"].as_str().unwrap().len(), 64 * 1024);
    assert!(["dns_ms", "connect_ms", "tls_ms", "wait_ms"].iter().all(|time| last[time].is_number()));

    let (shown, seen) = (record.to_string() + &server.log(), endpoint.nth("/book", 2));
    assert_contains(&shown.to_lowercase(), "x-key");
    for secret in ["signing-secret", "header-secret", seen.header("X-ThunderPhone-Signature").unwrap()] {
        assert!(!shown.contains(secret), "{secret}");
        assert!(db == Db::Postgres || !server.setup.store.files_hold(secret), "{secret}");
    }
}

fn records_are_filtered(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({})), ("find", read(json!({})))]);
    endpoint.on("/book", [booked(), Reply::status(500), Reply::status(429), Reply::status(409)]);
    let steps = [("a", "find"), ("a", "book"), ("b", "book"), ("b", "nothing"), ("a", "book"), ("b", "find")];
    for (step, (call, name)) in steps.into_iter().enumerate() {
        server.call(call).dispatch(&step.to_string(), name, json!({"step": step}));
    }
    let found = |query: &str| {
        server.records(query).iter().map(|record| record["tool_call_id"].as_str().unwrap()).collect::<String>()
    };

    assert_eq!(found(""), "543210");
    assert_eq!(found("call_id=a"), "410");
    assert_eq!(found("name=book"), "421");
    assert_eq!(
        ["ok", "failed", "unknown", "pending"].map(|it| found(&format!("outcome={it}"))),
        ["510", "43", "2", ""]
    );
    assert_eq!(found("call_id=a&name=book&outcome=failed"), "4");
    assert_eq!(found("call_id=none"), "");
    // Step 4 paused before its second attempt, so step 5 started in a later millisecond.
    assert_eq!(found(&format!("since={}", server.records("")[0]["started_at"].as_str().unwrap())), "5");
    let dated = ["2020-01-01", "2020-01-01T00:00:00+02:00", "2999-01-01"];
    assert_eq!(dated.map(|since| found(&format!("since={since}"))), ["543210", "543210", ""]);
    assert_eq!(["0", "-1", "1e300"].map(|since| found(&format!("since={since}"))), ["543210", "543210", ""]);
    assert_has!(server.records("")[0], {"attempt_log": null, "arguments": {"step": 5}});
}

fn pages_hold_each_record_once_while_more_arrive(db: Db) {
    let (_endpoint, server) = serving(db, [("find", read(json!({})))]);
    for hour in 0..6 {
        server.run("find", at(hour));
    }

    let (mut pages, mut query) = (Vec::new(), Some(String::new()));
    while let Some(cursor) = query {
        let page = server.get(&format!("/v1/dispatches?limit=3{cursor}")).expect(200);
        query = page["next_cursor"].as_str().map(|cursor| format!("&cursor={cursor}"));
        pages.push(page["dispatches"].as_array().unwrap().iter().map(|it| it["arguments"].clone()).collect::<Vec<_>>());
        server.run("find", at(99));
    }

    assert_eq!(pages, [[5, 4, 3].map(at), [2, 1, 0].map(at)]);
}

fn resend(server: &Server, result: &Value) -> Value {
    server.post(&record_path(result, "/resend"), json!({})).expect(200)
}

fn a_resend_uses_the_recorded_context_and_leaves_the_call_alone(db: Db) {
    let tool =
        merged(sets_id(), json!({"once": true, "endpoint": {"query": {"who": "{{who}}", "turn": "{{call.turn}}"}}}));
    let (endpoint, server) = serving(db, [("book", tool)]);
    endpoint.on("/book", [booked(), Reply::ok(json!({"id": "B-8"}))]);
    let call = server.start_call(json!({"vars": {"who": "Ann"}}));
    let first = call.dispatch("t1", "book", at(2));
    server.patch(&call.path(""), json!({"vars": {"who": "Bob"}, "turn": 5})).expect(200);

    let again = resend(&server, &first);
    assert_has!(server.record(&again), {"outcome": "ok", "replayed": false, "resend_of": first["dispatch_id"]});
    assert_eq!(call.vars(), json!({"id": "B-7", "who": "Bob"}));
    assert_has!(call.dispatch("t1", "book", at(2)), {"replayed": true, "content": first["content"]});
    call.end();
    assert_eq!(verdict(&resend(&server, &again)), "ok");

    let sent: Vec<_> = endpoint.seen("/book").iter().map(|seen| format!("{} {}", seen.target, seen.body)).collect();
    assert_eq!(sent, [r#"/book?who=Ann&turn=1 {"hour":2}"#; 3]);
}

fn a_resend_keeps_the_key_only_if_the_first_may_have_acted(db: Db) {
    let (endpoint, server) = serving(db, [("book", json!({}))]);
    endpoint.on("/book", [Reply::status(500), booked()]);

    resend(&server, &resend(&server, &server.run("book", at(2))));

    let [unknown, settled, another] =
        [1, 2, 3].map(|n| endpoint.nth("/book", n).header("Idempotency-Key").map(String::from));
    assert!(unknown == settled && settled != another);
}
