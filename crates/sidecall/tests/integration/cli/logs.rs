use super::Running;
use crate::support::*;

on_both_stores!(follow_misses_no_slow_read_and_no_late_result);

fn records(output: &Output) -> Vec<Value> {
    output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn next_record(follower: &Running) -> Value {
    serde_json::from_str(&follower.line()).unwrap()
}

fn follow(server: &Server, flags: &[&str]) -> Running {
    Running::start(server.setup.command(["logs", "--follow", "--json"]).args(flags).env("SIDECALL_URL", server.url("")))
}

#[test]
fn records_are_filtered_paged_and_printed_oldest_first() {
    let endpoint = Endpoint::start();
    let server = Server::start(Db::at_hand(), endpoint.tool("act", json!({"effect": "read"})));
    server.dispatch(json!({"name": "bad\u{1b}[2J", "call_id": "a&b"}));
    for n in 0..1005 {
        server.run("act", json!({"n": n}));
    }
    let paged = records(&server.cli(["logs", "--json", "--limit", "1003", "--since", "10m"]).expect(0));
    assert!(paged.iter().map(|record| record["arguments"]["n"].as_u64().unwrap()).eq(2..1005));

    let table = server.cli(["logs", "--call-id", "a&b", "--outcome", "failed"]).expect(0).stdout;
    assert_eq!(table.lines().count(), 2);
    assert_contains(&table, "a&b   bad\\u{1b}[2J  failed");
    assert_contains(&server.cli(["logs", "--since", "2200-01-01"]).expect(0).stderr, "No records");
}

fn follow_misses_no_slow_read_and_no_late_result(db: Db) {
    let endpoint = Endpoint::start();
    let tool = |name, effect| endpoint.tool(name, json!({"effect": effect, "timeout": 100}));
    let server = Server::start(db, json!([tool("quick", "read"), tool("slow", "read"), tool("write", "write")]));
    server.run("quick", json!({"n": 0}));
    server.run("quick", json!({"n": 1}));
    let follower = follow(&server, &["--limit", "1"]);
    assert_has!(next_record(&follower), {"arguments": {"n": 1}});

    let gates = ["/slow", "/write"].map(|path| endpoint.hold(path, Reply::ok(json!({}))));
    let waiting = ["slow", "write"].map(|name| server.begin_dispatch(json!({"name": name})));
    assert_has!(next_record(&follower), {"name": "write", "outcome": "pending"});
    // Until the follower has moved on from the time at which the two started.
    std::thread::sleep(std::time::Duration::from_millis(6500));
    for n in 2..4 {
        server.run("quick", json!({"n": n}));
        assert_has!(next_record(&follower), {"arguments": {"n": n}});
    }
    for (gate, waiting) in gates.iter().zip(waiting) {
        gate.open();
        assert_has!(next_record(&follower), {"dispatch_id": waiting.result()["dispatch_id"], "outcome": "ok"});
    }
}

#[test]
fn follow_survives_a_restart() {
    let endpoint = Endpoint::start();
    endpoint.on("/act", [Reply::silence()]);
    let mut server = Server::start(Db::Sqlite, endpoint.tool("act", json!({})));
    let follower = follow(&server, &[]);
    let _waiting = server.begin_dispatch(json!({"name": "act"}));
    assert_has!(next_record(&follower), {"outcome": "pending"});

    server.kill();
    std::thread::sleep(std::time::Duration::from_secs(1));
    let _server = server.setup.clone().env("SIDECALL_LISTEN", &server.address.to_string()).start();
    assert_has!(next_record(&follower), {"outcome": "unknown", "error": {"code": "server_lost"}});
}

#[test]
fn the_key_comes_from_the_environment_or_else_the_data_folder() {
    let server = Setup::new(Db::Sqlite).without("SIDECALL_API_KEY").start();
    server.cli(["logs"]).expect(0);
    assert_contains(&server.cli(["logs", "--data-dir", "elsewhere"]).expect(2).stderr, "set SIDECALL_API_KEY");
    let mut wrong = server.setup.command(["logs", "--follow", "--url", &server.url("")]);
    assert_contains(&run(wrong.env("SIDECALL_API_KEY", "wrong")).expect(2).stderr, "401");
}
