//! Attempts against scripted servers on loopback.

mod answers;
mod pooling;
mod redirects;
mod sending;
mod server;
mod tls;
mod tokens;

use std::time::Duration;

use sidecall_core::address::Allow;
use sidecall_core::attempt::{Answer, Ending};
use sidecall_core::context::{CallDetails, Context, Vars};
use sidecall_core::dialect::Dialect;
use sidecall_core::outcome::Failure;
use sidecall_core::request::{Blueprint, Request, Spec, Stamp};
use sidecall_core::retry::Effect;
use sidecall_core::secret::Text;
use tokio::time::{sleep, timeout};

use self::server::{Reply, Server};
use super::{Client, Egress, Trace, exchange};
use crate::clock;

const API_KEY: &str = "key-that-stays-at-home";
/// Far longer than anything takes, so that a fault fails a test instead of hanging it.
const PATIENCE: Duration = Duration::from_secs(30);

fn loopback() -> Allow {
    Allow::parse(["127.0.0.1"]).unwrap()
}

fn client() -> Client {
    Egress::new(None).unwrap().client(loopback())
}

/// A client on a quiet node, and one on a node so busy that requests wait in the frugal way.
fn quiet_and_crowded(extra_roots: Option<&[u8]>) -> [Client; 2] {
    [0, exchange::CROWD].map(|others| {
        let egress = Egress::new(extra_roots).unwrap();
        std::mem::forget(vec![egress.0.busy.clone(); others]);
        egress.client(loopback())
    })
}

/// A signed POST of `{"n":1}` with a secret header, as changed by `adjust`.
fn request_with(url: &str, adjust: impl FnOnce(&mut Spec)) -> Request {
    let mut spec = Spec::new("book", Text::plain(url));
    spec.dialect = Dialect::Thunderphone;
    spec.signing_secrets = vec!["signing-secret".to_owned()];
    spec.headers = vec![("X-Api-Key".to_owned(), Text::plain(API_KEY))];
    adjust(&mut spec);
    let context =
        Context { tenant_id: "t", call_id: "c", details: &CallDetails::default(), turn: 1, vars: &Vars::new() };
    let arguments = serde_json::Map::from_iter([("n".to_owned(), 1.into())]);
    let stamp = Stamp { nonce: 7, now: clock::now() };
    Blueprint::compile(spec, &|_| true).unwrap().build(&arguments, &context, stamp).unwrap()
}

fn post(url: &str) -> Request {
    request_with(url, |_| {})
}

fn get(url: &str, effect: Effect) -> Request {
    request_with(url, |spec| (spec.method, spec.effect) = (http::Method::GET, effect))
}

async fn attempt(client: &Client, request: &Request) -> Ending {
    timeout(PATIENCE, client.attempt(request, &Trace::default())).await.unwrap()
}

/// The ending in a few words, such as `200` or `not sent: unreachable`.
fn gist(ending: &Ending) -> String {
    match ending {
        Ending::Answered(answer) => answer.status.as_u16().to_string(),
        Ending::NotSent(failure) => format!("not sent: {}", failure.code.as_str()),
        Ending::MaybeSent(failure) => format!("maybe sent: {}", failure.code.as_str()),
    }
}

fn answer(ending: Ending) -> Answer {
    match ending {
        Ending::Answered(answer) => answer,
        other => panic!("{other:?}"),
    }
}

fn failure(ending: Ending) -> Failure {
    match ending {
        Ending::NotSent(failure) | Ending::MaybeSent(failure) => failure,
        Ending::Answered(answer) => panic!("{answer:?}"),
    }
}

async fn eventually(holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            sleep(Duration::from_millis(2)).await;
        }
    };
    timeout(PATIENCE, wait).await.unwrap();
}
