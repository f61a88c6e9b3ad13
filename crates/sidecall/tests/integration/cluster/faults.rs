//! Nodes, the database and the link between them fail under load. No action is repeated, no result is lost, and the
//! nodes recover unaided.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use super::database::Database;
use super::load::{Load, tools};
use super::relay::{Commit, Cut, Relay};
use super::{booking, is_ready, record, records};
use crate::support::*;

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn a_killed_nodes_dispatches_are_lost_a_minute_past_their_deadline() {
    let endpoint = Endpoint::start();
    let mut tools = tools(&endpoint, 3);
    tools.as_array_mut().unwrap().push(endpoint.tool("hang", json!({"timeout": 3})));
    endpoint.on("/hang", [Reply::silence()]);
    let mut doomed = Server::start(Db::Postgres, tools);
    let other = doomed.setup.start();
    let load = Load::start(&[&doomed, &other], true);

    let hang = |id| merged(booking("hung", id, json!({})), json!({"name": "hang"}));
    let (started, _waiter) = (Instant::now(), doomed.begin_dispatch(hang("a")));
    endpoint.nth("/hang", 1);
    doomed.kill();
    load.make_headway();
    let successor = other.setup.start();
    load.balance(&[&successor, &other]);
    let retried = successor.dispatch(hang("a"));
    assert_has!(retried, {"outcome": "unknown", "error": {"code": "timeout"}});
    load.audit(&endpoint, &other);

    thread::sleep(Duration::from_secs(60).saturating_sub(started.elapsed()));
    until("the sweep", || records(&other, "outcome=pending").is_empty());
    let lost = record(&other, &retried);
    assert_has!(lost, {"outcome": "unknown", "error": {"code": "server_lost"}});
    let time = |field: &str| lost[field].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond();
    assert!(time("finished_at") - time("started_at") >= 63_000, "{lost}");
    assert_has!(other.dispatch(hang("b")), {"outcome": "unknown", "replayed": true});
    assert_eq!(endpoint.count("/hang"), 1);
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn no_dispatch_fails_in_a_rolling_restart() {
    let endpoint = Endpoint::start();
    let setup = Setup::new(Db::Postgres).tools(tools(&endpoint, 20)).without("SIDECALL_STOP_DELAY");
    let mut nodes = [setup.start(), setup.start()];
    let load = Load::start(&[&nodes[0], &nodes[1]], false);
    for (leaving, staying) in [(0, 1), (1, 0)] {
        let mut kept_alive = TcpStream::connect(nodes[leaving].address).unwrap();
        nodes[leaving].terminate();
        until("the node to say that it is stopping", || !is_ready(&nodes[leaving]));
        let mut answer = String::new();
        kept_alive.write_all(b"GET /healthz HTTP/1.1\r\nHost: node\r\n\r\n").unwrap();
        kept_alive.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with("HTTP/1.1 200") && answer.contains("connection: close"), "{answer}");

        // The balancer is slow to notice.
        thread::sleep(Duration::from_secs(1));
        load.balance(&[&nodes[staying]]);
        assert_eq!(nodes[leaving].wait().code(), Some(0));
        nodes[leaving] = setup.start();
        load.balance(&[&nodes[0], &nodes[1]]);
        load.make_headway();
    }
    for action in load.audit(&endpoint, &nodes[0]) {
        assert_has!(json!(action.answers), [{"outcome": "ok", "replayed": false}]);
    }
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn the_database_is_restarted() {
    let (endpoint, database) = (Endpoint::start(), Database::start());
    let setup = database.setup().tools(tools(&endpoint, 3));
    let nodes = [setup.start(), setup.start()];
    let load = Load::start(&[&nodes[0], &nodes[1]], false);
    for manner in ["immediate", "fast"] {
        database.pg_ctl(&format!("stop -m {manner}"));
        until("the nodes to notice", || !nodes.iter().any(|node| is_ready(node)));
        let refused = nodes[0].dispatch(booking("outage", "a", json!({"name": "never sent"})));
        assert_has!(refused, {"outcome": "failed", "error": {"code": "unavailable"}});
        assert_eq!(nodes[0].get("/healthz").status, 200);
        database.pg_ctl("restart");
        until("the nodes to recover", || nodes.iter().all(|node| is_ready(node)));
        load.make_headway();
    }
    load.audit(&endpoint, &nodes[1]);
    assert_eq!(records(&nodes[0], "outcome=pending"), Vec::<Value>::new());
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn an_idle_node_is_not_ready_while_the_database_is_read_only() {
    let database = Database::start();
    let node = database.setup().start();
    for (read_only, ready) in [("on", false), ("off", true)] {
        database.write("postgresql.auto.conf", &format!("default_transaction_read_only = {read_only}"));
        database.pg_ctl("reload");
        until("the node to notice", || is_ready(&node) == ready);
    }
    node.post("/v1/calls", json!({})).expect(201);
}

/// Two nodes on one database, of which the first reaches it through a relay.
fn relayed(tools: Value) -> (Relay, Server, Server) {
    let direct = Server::start(Db::Postgres, tools);
    let relay = Relay::start(direct.setup.store.url.as_ref().unwrap());
    let node = direct.setup.clone().env("SIDECALL_DATABASE", relay.url.as_str()).start();
    (relay, node, direct)
}

/// Cuts the link once in the commit that precedes a request, and once in the commit of a result.
fn cut_in_commits(commit: Commit, cut: Cut) {
    let endpoint = Endpoint::start();
    let (relay, node, direct) = relayed(tools(&endpoint, 3));
    let load = Load::start(&[&node, &direct], false);
    let book_through_cut = |name: &str, marker: &str| {
        relay.arm(marker, commit, cut);
        thread::scope(|scope| {
            let booking = scope.spawn(|| load.book_at(&node, name));
            until("the cut", || relay.has_cut());
            if cut == Cut::BlackHole {
                until("the node to notice", || !is_ready(&node));
                relay.heal();
                node.logged("connected to the database again");
            }
            let first_answer = booking.join().unwrap();
            load.make_headway();
            until("the node to recover", || is_ready(&node) && node.post("/v1/calls", json!({})).status == 201);
            first_answer
        })
    };
    assert_has!(book_through_cut("the claim", "the claim"), {"outcome": "failed", "error": {"code": "unavailable"}});
    let answer = book_through_cut("the result", "done the result");
    assert_has!(answer, {"outcome": "ok"});
    assert_contains(answer["warnings"][0].as_str().unwrap(), "will be stored");

    until("the result to be stored", || record(&direct, &answer)["outcome"] == "ok");
    assert_has!(direct.get("/v1/calls/the%20result").expect(200), {"vars": {"receipt": "done the result"}});
    load.audit(&endpoint, &direct);
    assert_eq!(records(&direct, "outcome=pending"), Vec::<Value>::new());
}

macro_rules! cuts {
    ($($name:ident: $commit:ident, $cut:ident;)+) => {$(
        #[test]
        #[ignore = "needs PostgreSQL: see scripts/with-postgres"]
        fn $name() {
            cut_in_commits(Commit::$commit, Cut::$cut);
        }
    )+};
}

cuts! {
    the_link_is_reset_before_the_commit_arrives: Never, Reset;
    the_link_is_reset_after_the_commit_arrives: BeforeTheCut, Reset;
    the_link_is_reset_and_the_commit_arrives_late: AfterTheCut, Reset;
    the_link_goes_dark_before_the_commit_arrives: Never, BlackHole;
    the_link_goes_dark_within_the_commit: InPart, BlackHole;
    the_link_goes_dark_after_the_commit_arrives: BeforeTheCut, BlackHole;
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn a_repeat_whose_answer_was_cut_off_leaves_the_write_unheard() {
    let endpoint = Endpoint::start();
    let (relay, node, direct) = relayed(tools(&endpoint, 20));
    let book = |node: &Client, id| node.dispatch(booking("c", id, json!({"name": "table"})));
    book(&node, "first");
    node.post("/v1/calls/c/cancel", json!({"tool_call_id": "first"})).expect(204);

    relay.arm("second", Commit::BeforeTheCut, Cut::Reset);
    let cut_off = book(&node, "second");
    assert_has!(cut_off, {"error": {"code": "unavailable"}});
    until("the node to catch up", || records(&direct, "outcome=failed").len() == 1);
    assert_has!(book(&direct, "third"), {"outcome": "ok", "replayed": true});
    assert_eq!(endpoint.count("/book"), 1);
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn a_cancel_that_a_node_did_not_hear_reaches_it_later() {
    let endpoint = Endpoint::start();
    let (relay, node, direct) = relayed(json!([endpoint.tool("book", json!({"timeout": 60}))]));
    endpoint.on("/book", [Reply::silence()]);
    let waiter = node.begin_dispatch(booking("c", "a", json!({})));
    endpoint.nth("/book", 1);
    relay.go_dark();
    direct.post("/v1/calls/c/cancel", json!({})).expect(204);
    relay.heal();
    assert_has!(waiter.result(), {"outcome": "unknown", "error": {"code": "cancelled"}});
}
