//! Pipelines that book without pause through a balancer, retry as real ones do, and keep every answer.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{booking, record};
use crate::support::*;

const PIPELINES: usize = 8;
const BOOKINGS_A_CALL: usize = 4;

/// A tool file with `book`, whose endpoint takes a moment and answers `done NAME` to `{"name": NAME}`.
pub(super) fn tools(endpoint: &Endpoint, timeout: u32) -> Value {
    endpoint.answer("/book", |seen| {
        let done = format!("done {}", seen.json()["name"].as_str().unwrap());
        Reply::ok(json!({"receipt": done})).delayed(Duration::from_millis(40))
    });
    json!([endpoint.tool("book", json!({"timeout": timeout, "response": {"vars": {"receipt": "receipt"}}}))])
}

/// One action, and each answer that was given for it; null for a connection that broke.
pub(super) struct Action {
    request: Value,
    pub(super) answers: Vec<Value>,
}

#[derive(Default)]
struct Shared {
    nodes: Mutex<Vec<Client>>,
    turn: AtomicUsize,
    done: Mutex<Vec<Action>>,
    stopped: AtomicBool,
    /// Otherwise a pipeline asks again until it gets `ok`.
    accepts_unknown: bool,
}

pub(super) struct Load {
    shared: Arc<Shared>,
    pipelines: Vec<JoinHandle<()>>,
}

impl Load {
    pub(super) fn start(nodes: &[&Client], accepts_unknown: bool) -> Self {
        let shared = Arc::new(Shared { accepts_unknown, ..Shared::default() });
        let mut load = Self { shared, pipelines: Vec::new() };
        load.balance(nodes);
        for pipeline in 0..PIPELINES {
            let shared = load.shared.clone();
            load.pipelines.push(thread::spawn(move || {
                for n in (0..).take_while(|_| !shared.stopped.load(SeqCst)) {
                    shared.book(None, &format!("call {pipeline}-{}", n / BOOKINGS_A_CALL), &format!("{pipeline}-{n}"));
                }
            }));
        }
        load.make_headway();
        load
    }

    pub(super) fn balance(&self, nodes: &[&Client]) {
        *self.shared.nodes.lock() = nodes.iter().copied().cloned().collect();
    }

    /// One more action, in a new call, which is put to this node first. Gives the first answer.
    pub(super) fn book_at(&self, node: &Client, name: &str) -> Value {
        self.shared.book(Some(node.clone()), name, name)
    }

    pub(super) fn make_headway(&self) {
        let goal = self.shared.done.lock().len() + 5 * PIPELINES;
        until("more bookings", || self.shared.done.lock().len() >= goal);
    }

    /// Stops, and checks at the endpoint and in the store that nothing was repeated, made up or lost.
    pub(super) fn audit(mut self, endpoint: &Endpoint, node: &Client) -> Vec<Action> {
        self.make_headway();
        self.shared.stopped.store(true, SeqCst);
        self.pipelines.drain(..).for_each(|pipeline| pipeline.join().unwrap());
        let actions = std::mem::take(&mut *self.shared.done.lock());
        let ask_again = |action: &Action| node.begin_dispatch(action.request.clone());
        for some in actions.chunks(PIPELINES) {
            for (action, again) in some.iter().zip(some.iter().map(ask_again).collect::<Vec<_>>()) {
                let (answer, again) = (action.answers.last().unwrap(), again.result());
                assert_has!(again, {"dispatch_id": answer["dispatch_id"], "replayed": true});
                if answer["outcome"] == "ok" {
                    assert_has!(again, {"outcome": "ok", "content": answer["content"]});
                    assert_has!(record(node, answer), {"outcome": "ok", "content": answer["content"]});
                }
            }
        }
        let mut sent = HashMap::<String, usize>::new();
        endpoint.seen("/book").into_iter().for_each(|seen| *sent.entry(seen.body).or_default() += 1);
        for Action { request, answers } in &actions {
            let times = sent.remove(&request["arguments"].to_string()).unwrap_or(0);
            let least = usize::from(answers.last().unwrap()["outcome"] == "ok");
            assert!((least..=1).contains(&times), "{request} was sent {times} times: {answers:?}");
        }
        assert_eq!(sent, HashMap::new());
        actions
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
    }
}

impl Shared {
    fn book(&self, mut first: Option<Client>, call_id: &str, name: &str) -> Value {
        let (request, started) = (booking(call_id, name, json!({"name": name})), Instant::now());
        let mut answers = Vec::new();
        loop {
            let pending = first.take().unwrap_or_else(|| self.next_node()).begin_dispatch(request.clone());
            let answer = pending.try_response().map_or(Value::Null, |response| response.expect(200));
            let is_final = answer["outcome"] == "ok" || self.accepts_unknown && answer["outcome"] == "unknown";
            answers.push(answer);
            if is_final {
                let first = answers[0].clone();
                self.done.lock().push(Action { request, answers });
                return first;
            }
            assert!(started.elapsed() < PATIENCE, "{request} never went through: {:?}", answers.last());
            thread::sleep(Duration::from_millis(100));
        }
    }

    fn next_node(&self) -> Client {
        let nodes = self.nodes.lock();
        nodes[self.turn.fetch_add(1, SeqCst) % nodes.len()].clone()
    }
}
