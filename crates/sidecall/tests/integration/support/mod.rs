//! What the tests are written with. Everything blocks, and every wait fails after [`PATIENCE`] rather than hanging.

mod call;
mod client;
mod command;
mod endpoint;
mod reply;
mod server;
mod store;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub(crate) use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub(crate) use self::call::{Call, record_path, verdict};
pub(crate) use self::client::{Client, Pending, Request, Response};
pub(crate) use self::command::{Output, run, sidecall};
pub(crate) use self::endpoint::{ClosedPort, Endpoint, Seen};
pub(crate) use self::reply::{Gate, Reply};
pub(crate) use self::server::{API_KEY, Server, Setup};
pub(crate) use self::store::{Db, Store, postgres};

/// Long enough for a badly loaded machine. Only a failing test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);

/// Drives the asynchronous libraries, behind the blocking helpers.
static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());

/// Makes two tests of each `fn name(db: Db)`: `name::sqlite`, and `name::postgres`, which needs a server.
macro_rules! on_both_stores {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn sqlite() {
                super::$test(crate::support::Db::Sqlite);
            }

            #[test]
            #[ignore = "needs PostgreSQL: see scripts/with-postgres"]
            fn postgres() {
                super::$test(crate::support::Db::Postgres);
            }
        }
    )+};
}

/// Asserts that a JSON value has the given fields, and maybe others: `assert_has!(result, {"outcome": "ok"})`.
macro_rules! assert_has {
    ($actual:expr, $($expected:tt)+) => {
        crate::support::assert_subset(&$actual, &serde_json::json!($($expected)+))
    };
}

#[track_caller]
pub(crate) fn assert_subset(actual: &Value, expected: &Value) {
    fn has(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (Value::Object(_), Value::Object(fields)) if !fields.is_empty() => {
                fields.iter().all(|(key, value)| has(&actual[key], value))
            }
            (Value::Array(items), Value::Array(wanted)) => {
                items.len() == wanted.len() && items.iter().zip(wanted).all(|(item, value)| has(item, value))
            }
            _ => actual == expected,
        }
    }
    assert!(has(actual, expected), "expected {expected}\n      in {actual}");
}

#[track_caller]
pub(crate) fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in {text:?}");
}

/// Asks `probe` until it gives something.
#[track_caller]
pub(crate) fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(1));
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(40));
    }
}

/// Waits for a condition.
#[track_caller]
pub(crate) fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// `base` with the fields of `extra` laid over it, at every depth.
pub(crate) fn merged(mut base: Value, extra: Value) -> Value {
    match extra {
        Value::Object(fields) if base.is_object() => {
            for (key, value) in fields {
                base[&key] = merged(base[&key].take(), value);
            }
            base
        }
        other => other,
    }
}

/// An object without the fields named, for comparing what is left exactly.
pub(crate) fn without(mut whole: Value, names: &[&str]) -> Value {
    whole.as_object_mut().unwrap().retain(|name, _| !names.contains(&name.as_str()));
    whole
}

/// A result's `content`, read as JSON.
#[track_caller]
pub(crate) fn content(result: &Value) -> Value {
    let parsed = result["content"].as_str().and_then(|text| serde_json::from_str(text).ok());
    parsed.unwrap_or_else(|| panic!("no JSON content in {result}"))
}
