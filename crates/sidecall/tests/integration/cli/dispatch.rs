use std::process::Command;
use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use tempfile::TempDir;

use super::Running;
use crate::support::*;

const SECRET: &str = "a-secret-of-some-length";

/// A tool file whose first tool is `act`, and its endpoint.
struct Bench {
    endpoint: Endpoint,
    folder: TempDir,
}

impl Bench {
    fn new(extra: Value) -> Self {
        Self::of(|endpoint| endpoint.tool("act", extra))
    }

    fn of(file: impl FnOnce(&Endpoint) -> Value) -> Self {
        let (endpoint, folder) = (Endpoint::start(), tempfile::tempdir().unwrap());
        std::fs::write(folder.path().join("tools.json"), file(&endpoint).to_string()).unwrap();
        Self { endpoint, folder }
    }

    fn command(&self, flags: &[&str]) -> Command {
        let mut command = sidecall(["dispatch", "--allow", "127.0.0.1", "tools.json", "act"]);
        command.args(flags).current_dir(&self.folder);
        command
    }

    fn run(&self, flags: &[&str]) -> Output {
        run(&mut self.command(flags))
    }
}

fn sign(text: &str) -> String {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(SECRET.as_bytes()).unwrap();
    hex::encode(mac.chain_update(text).finalize().into_bytes())
}

#[test]
fn content_is_alone_on_standard_output_and_the_status_tells_the_outcome() {
    let speech = json!([{"after": 0.01, "text": "Wait."}]);
    let bench = Bench::new(json!({"speech": speech, "response": {"vars": {"id": "absent"}}}));
    bench.endpoint.on("/act", [Reply::ok(json!({"a": 1})).delayed(Duration::from_millis(300)), Reply::status(404)]);
    let done = bench.run(&[]).expect(0);
    assert_eq!(done.stdout, "{\"a\":1}\n");
    assert_contains(&done.stderr, "speech: Wait.\nwarning: ");
    assert_contains(&bench.run(&[]).expect(1).stderr, "failed: http_error");
    assert_has!(bench.run(&["--json"]).expect(1).json(), {"outcome": "failed", "status": 404});
    assert_eq!(bench.folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn the_call_and_the_arguments_come_from_flags_and_standard_input() {
    let bench = Bench::new(json!({"dialect": "audact"}));
    let input = bench.folder.path().join("input");
    std::fs::write(&input, "{\"n\": 1}\n").unwrap();
    let context = r#"{"call_id": 9, "turn": 4, "direction": "outbound", "vars": {"a": 1, "b": 2}}"#;
    let mut command = bench.command(&["-", "--context", context, "--var", "b=x=y"]);
    run(command.stdin(std::fs::File::open(input).unwrap())).expect(0);
    let call = json!({"call_id": "9", "turn": 4, "direction": "outbound", "vars": {"a": 1, "b": "x=y"}});
    assert_has!(bench.endpoint.nth("/act", 1).json(), {"args": {"n": 1}, "call": call});
}

#[test]
fn a_wrong_command_is_status_2_and_sends_nothing() {
    let bench = Bench::new(json!({"dialect": "audact"}));
    let cases: [(&[&str], &str); 8] = [
        (&["--context", "{\"trun\": 1}"], "trun"),
        (&["--context", "{\"turn\": 0}"], "turn"),
        (&["--context", "{\"agent\": \"nobody\"}"], "nobody"),
        (&["--var", "novalue"], "NAME=VALUE"),
        (&["--base-url", "ftp://x"], "--base-url"),
        (&["--secret", ""], "empty"),
        (&["--signature", "wrong"], "not signed"),
        (&["--signature", "stale", "--secret", SECRET], "holds no time"),
    ];
    for (flags, cause) in cases {
        assert_contains(&bench.run(flags).expect(2).stderr, cause);
    }
    assert_eq!(bench.endpoint.opened(), 0);
}

#[test]
fn secret_takes_the_place_of_the_files_and_is_masked_when_echoed() {
    let bench = Bench::new(json!({"dialect": "audact", "retry": "never", "signing_secret": "${NOT_SET_ANYWHERE}"}));
    bench.endpoint.on("/act", [Reply::status(401).body(format!("not {SECRET}"))]);
    let output = bench.run(&["--secret", SECRET, "--verbose"]).expect(1);
    let seen = bench.endpoint.nth("/act", 1);
    assert_eq!(seen.header("x-signature"), Some(sign(&seen.body).as_str()));
    assert!(!format!("{output:?}").contains(SECRET));
}

#[test]
fn verbose_shows_each_attempt_with_the_very_text_that_was_signed() {
    let bench = Bench::new(json!({"effect": "idempotent"}));
    bench.endpoint.on("/act", [Reply::status(503).body("busy\u{1b}[2J"), Reply::ok(json!({}))]);
    let log = bench.run(&["{\"n\":1}", "--secret", SECRET, "--verbose"]).expect(0).stderr;
    let texts = log.lines().filter_map(|line| serde_json::from_str::<String>(line.strip_prefix("signed text: ")?).ok());
    let (texts, seen) = (Vec::from_iter(texts), bench.endpoint.seen("/act"));
    assert_eq!((texts.len(), seen.len()), (2, 2));
    for (text, seen) in texts.iter().zip(seen) {
        assert_contains(seen.header("x-thunderphone-signature-v2").unwrap(), &sign(text));
    }
    assert_contains(&log, "< busy\\u{1b}[2J\n");
}

#[test]
fn a_dry_run_opens_no_connection_and_shows_no_secret() {
    let bench = Bench::new(json!({"endpoint": {"headers": {"X-Key": "${KEY}"}, "query": {"key": "${KEY}"}}}));
    let dry_run = |flags| run(bench.command(flags).args(["--dry-run", "--secret", SECRET]).env("KEY", "pw7"));
    let shown = dry_run(&["{\"n\": 1}"]).expect(0);
    assert_contains(&shown.stdout, "/act?key=********\n");
    assert!(shown.stdout.ends_with("\n\n{\"n\":1}\n") && !format!("{shown:?}").contains("pw7"));
    assert_has!(dry_run(&["--json"]).expect(0).json(), {"method": "POST", "body": "{}"});
    assert_contains(&dry_run(&["{"]).expect(1).stderr, "invalid_arguments");
    assert_eq!(bench.endpoint.opened(), 0);
}

#[test]
fn background_and_call_start_tools_give_their_real_result_and_no_other_tool_runs() {
    for flag in ["background", "on_call_start"] {
        let bench = Bench::of(|endpoint| {
            json!([endpoint.tool("act", json!({flag: true})), endpoint.tool("other", json!({"on_call_start": true}))])
        });
        assert_has!(bench.run(&[]).expect(0).json(), {"ok": true});
        assert_eq!((bench.endpoint.all_seen().len(), bench.endpoint.opened()), (1, 1));
    }
}

#[test]
fn ctrl_c_during_a_write_says_that_its_outcome_is_unknown() {
    let bench = Bench::new(json!({}));
    bench.endpoint.on("/act", [Reply::silence()]);
    let running = Running::start(&mut bench.command(&["--verbose"]));
    bench.endpoint.nth("/act", 1);
    assert_contains(&running.interrupt().expect(1).stderr, "outcome is unknown");
}
