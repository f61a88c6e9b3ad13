//! What survives the end of the process.

use std::collections::BTreeMap;
use std::net::TcpStream;

use super::*;

on_both_stores!(
    results_variables_and_cancels_survive_a_kill,
    sigterm_lets_everything_that_runs_finish,
    a_kill_under_load_repeats_nothing_and_loses_nothing,
);

fn results_variables_and_cancels_survive_a_kill(db: Db) {
    let (endpoint, mut server) = serving(db, [("book", json!({})), ("find", read(sets_id()))]);
    endpoint.on("/find", [booked()]);
    let call = server.call("c");
    let first = call.dispatch("t1", "book", at(2));
    call.cancel("t1");
    call.cancel("overtaken");
    call.dispatch("t2", "find", json!({}));

    server.restart();

    let call = server.call("c");
    assert_eq!(call.vars(), json!({"id": "B-7"}));
    assert_eq!(verdict(&call.dispatch("overtaken", "book", at(2))), "failed cancelled");
    assert_has!(call.dispatch("t3", "book", at(2)), {"outcome": "ok", "replayed": true});
    assert_has!(call.dispatch("t1", "book", at(2)), {"replayed": true, "content": first["content"]});
    assert_eq!(endpoint.count("/book"), 1);
}

/// On PostgreSQL it takes a minute past the deadline: there the node that ran it might still be alive.
#[test]
fn what_was_running_is_lost_and_not_sent_again_unasked() {
    let tools =
        [("book", json!({})), ("send", json!({"background": true})), ("find", read(sets_id())), ("pay", uses_id())];
    let (endpoint, mut server) = serving(Db::Sqlite, tools);
    let call = server.call("c");
    let _running = ["find", "book", "send"].map(|name| {
        endpoint.on(&format!("/{name}"), [Reply::silence(), booked()]);
        (call.begin(name, name, at(2)), endpoint.nth(&format!("/{name}"), 1))
    });

    server.restart();

    let call = server.call("c");
    assert_eq!(call.records().iter().map(verdict).collect::<Vec<_>>(), ["unknown server_lost"; 2]);
    assert_eq!(verdict(&call.dispatch("t1", "pay", json!({}))), "failed missing_variable");
    for id in ["book", "t2"] {
        assert_has!(call.dispatch(id, "book", at(2)), {"outcome": "unknown", "replayed": true});
    }
    assert_eq!(endpoint.all_seen().len(), 3);
    assert_eq!(verdict(&call.dispatch("t3", "book", at(2))), "ok");
    assert_eq!(endpoint.nth("/book", 1).header("Idempotency-Key"), endpoint.nth("/book", 2).header("Idempotency-Key"));
}

fn sigterm_lets_everything_that_runs_finish(db: Db) {
    let tools = [("book", json!({})), ("find", read(json!({}))), ("send", json!({"background": true}))];
    let (endpoint, mut server) = serving(db, tools);
    let call = server.call("c");
    let (_, cancelled) = interrupted(&endpoint, &call, booked());
    let (awaited, background) = (endpoint.hold("/find", booked()), endpoint.hold("/send", booked()));
    let finding = call.waiting("t2", "find", json!({}));
    call.dispatch("t3", "send", json!({}));
    let _idle = TcpStream::connect(server.address).unwrap();

    server.terminate();
    server.logged("stopping");
    awaited.open();
    assert_eq!(verdict(&finding.result()), "ok");
    cancelled.open();
    background.open();

    assert_eq!(server.wait().code(), Some(0));
    server.restart();
    assert_eq!(server.records("").iter().map(verdict).collect::<Vec<_>>(), ["ok"; 3]);
}

#[test]
fn a_second_signal_stops_it_at_once() {
    let (endpoint, mut server) = serving(Db::Sqlite, [("book", json!({}))]);
    interrupted(&endpoint, &server.call("c"), Reply::silence());

    server.terminate();
    server.logged("stopping");
    server.terminate();

    assert_eq!(server.wait().code(), Some(130));
}

/// Books one new hour after another until the server is gone. Gives each request, with its result if it got one.
fn book_until_killed(client: &Client, call_id: &str) -> Vec<(Value, Option<Value>)> {
    let (call, mut asked) = (client.call(call_id), Vec::new());
    while asked.last().is_none_or(|(_, answered): &(_, Option<_>)| answered.is_some()) {
        let body = call.body(&format!("t{}", asked.len()), "book", json!({"call": call_id, "hour": asked.len()}));
        let answered = client.begin_dispatch(body.clone()).try_response().ok();
        asked.push((body, answered.map(|response| response.expect(200))));
    }
    asked
}

fn a_kill_under_load_repeats_nothing_and_loses_nothing(db: Db) {
    // On PostgreSQL the retry of a lost dispatch waits out its timeout.
    let (endpoint, mut server) = serving(db, [("book", json!({"timeout": 3}))]);
    endpoint.answer("/book", |seen| Reply::ok(seen.json()));
    let mut asked = Vec::new();
    for round in 0..3 {
        let (client, before) = (Client::clone(&server), endpoint.count("/book"));
        std::thread::scope(|scope| {
            let client = &client;
            let callers = [1, 2, 3, 4, 5, 6, 7, 8]
                .map(|n| scope.spawn(move || book_until_killed(client, &format!("{round}-{n}"))));
            endpoint.nth("/book", before + 60);
            server.kill();
            asked.extend(callers.into_iter().flat_map(|caller| caller.join().unwrap()));
        });
        server.restart();
    }

    let retries: Vec<_> = asked.iter().map(|(body, _)| server.begin_dispatch(body.clone())).collect();
    let results: Vec<_> = retries.into_iter().map(Pending::result).collect();

    let mut acted = BTreeMap::<String, usize>::new();
    for seen in endpoint.seen("/book") {
        *acted.entry(seen.body).or_default() += 1;
    }
    for ((body, before), after) in asked.iter().zip(&results) {
        let times = acted.get(&body["arguments"].to_string()).copied().unwrap_or(0);
        match after["outcome"].as_str().unwrap() {
            "ok" => assert_eq!((times, &content(after)), (1, &body["arguments"])),
            "unknown" => assert!(times <= 1, "{after}"),
            _ => panic!("{after}"),
        }
        if let Some(before) = before.as_ref().filter(|before| before["outcome"] == "ok") {
            assert_has!(after, {"outcome": "ok", "replayed": true, "dispatch_id": before["dispatch_id"]});
        }
    }
    assert!(asked.iter().filter(|(_, answered)| answered.is_some()).count() > 100);
}
