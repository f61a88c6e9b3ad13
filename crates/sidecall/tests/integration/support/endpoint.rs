//! The business's side: a scripted server on loopback that keeps what it saw. It works on the bare socket, so that it
//! can answer as no HTTP library would.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak, mpsc};

use parking_lot::Mutex;
use serde_json::{Value, json};
use socket2::{Domain, Socket, Type};

use super::{Gate, Reply, eventually, merged};

/// A request, as it arrived.
#[derive(Clone, Debug)]
pub(crate) struct Seen {
    pub(crate) method: String,
    /// The path with its query.
    pub(crate) target: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: String,
}

impl Seen {
    pub(crate) fn path(&self) -> &str {
        self.target.split_once('?').map_or(&self.target, |(path, _)| path)
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(sent, _)| sent.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    fn read(stream: &mut impl BufRead) -> Option<Self> {
        let mut lines = stream.lines().map_while(Result::ok);
        let first = lines.next()?;
        let (method, target) = first.strip_suffix(" HTTP/1.1")?.split_once(' ')?;
        let split = |line: String| line.split_once(':').map(|(name, value)| (name.into(), value.trim().into()));
        let headers = lines.map_while(split).collect();
        let head = Self { method: method.into(), target: target.into(), headers, body: String::new() };
        let mut body = vec![0; head.header("content-length").map_or(0, |length| length.parse().unwrap())];
        Read::read_exact(stream, &mut body).ok()?;
        Some(Self { body: String::from_utf8(body).unwrap(), ..head })
    }
}

type Script = Box<dyn FnMut(&Seen) -> Reply + Send>;

#[derive(Default)]
struct State {
    scripts: Mutex<HashMap<String, Script>>,
    seen: Mutex<Vec<Seen>>,
    opened: AtomicUsize,
    closed: AtomicUsize,
}

/// A path with no script answers 200 `{"ok":true}`.
pub(crate) struct Endpoint {
    pub(crate) address: SocketAddr,
    state: Arc<State>,
}

impl Endpoint {
    pub(crate) fn start() -> Self {
        let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(State::default()));
        let (address, alive) = (listener.local_addr().unwrap(), Arc::downgrade(&state));
        std::thread::spawn(move || accept(&listener, &alive));
        Self { address, state }
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// A POST tool at `/NAME` that takes any arguments, with `extra` laid over it.
    pub(crate) fn tool(&self, name: &str, extra: Value) -> Value {
        let function = json!({"name": name, "description": "A test tool", "parameters": {"type": "object"}});
        let endpoint = json!({"url": self.url(&format!("/{name}"))});
        merged(json!({"type": "function", "function": function, "endpoint": endpoint}), extra)
    }

    pub(crate) fn tools<const N: usize>(&self, tools: [(&str, Value); N]) -> Value {
        tools.into_iter().map(|(name, extra)| self.tool(name, extra)).collect()
    }

    /// Answers `path` with these replies in turn; the last one stays.
    pub(crate) fn on(&self, path: &str, replies: impl IntoIterator<Item = Reply>) {
        let mut replies: Vec<_> = replies.into_iter().collect();
        self.answer(path, move |_| if replies.len() > 1 { replies.remove(0) } else { replies[0].clone() });
    }

    pub(crate) fn answer(&self, path: &str, script: impl FnMut(&Seen) -> Reply + Send + 'static) {
        self.state.scripts.lock().insert(path.into(), Box::new(script));
    }

    /// Answers `path` with `reply`, once the gate that this gives is opened.
    pub(crate) fn hold(&self, path: &str, reply: Reply) -> Gate {
        let gate = Gate::default();
        self.on(path, [reply.after(&gate)]);
        gate
    }

    /// The requests to `path` so far.
    pub(crate) fn seen(&self, path: &str) -> Vec<Seen> {
        self.state.seen.lock().iter().filter(|seen| seen.path() == path).cloned().collect()
    }

    pub(crate) fn all_seen(&self) -> Vec<Seen> {
        self.state.seen.lock().clone()
    }

    pub(crate) fn count(&self, path: &str) -> usize {
        self.seen(path).len()
    }

    /// Waits for the `number`th request to `path`, counting from 1.
    #[track_caller]
    pub(crate) fn nth(&self, path: &str, number: usize) -> Seen {
        eventually(&format!("request {number} to {path}"), || self.seen(path).into_iter().nth(number - 1))
    }

    /// Connections accepted so far.
    pub(crate) fn opened(&self) -> usize {
        self.state.opened.load(SeqCst)
    }

    /// Connections that have ended, also while their reply was held.
    pub(crate) fn closed(&self) -> usize {
        self.state.closed.load(SeqCst)
    }
}

/// A loopback port that refuses connections. It is bound, so nothing else can come to listen there.
pub(crate) struct ClosedPort(Socket);

impl ClosedPort {
    pub(crate) fn new() -> Self {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
        socket.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
        Self(socket)
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}/", self.0.local_addr().unwrap().as_socket().unwrap())
    }
}

fn accept(listener: &TcpListener, alive: &Weak<State>) {
    for stream in listener.incoming().flatten() {
        let Some(state) = alive.upgrade() else { return };
        state.opened.fetch_add(1, SeqCst);
        std::thread::spawn(move || {
            converse(stream, &state);
            state.closed.fetch_add(1, SeqCst);
        });
    }
}

/// Replies are written by a second thread, so that this one notices the peer leaving.
fn converse(stream: TcpStream, state: &State) {
    stream.set_nodelay(true).ok();
    let (mut requests, (replies, queue)) = (BufReader::new(stream.try_clone().unwrap()), mpsc::channel::<Reply>());
    std::thread::spawn(move || {
        while queue.recv().is_ok_and(|reply| reply.write(&stream).unwrap_or(false)) {}
        stream.shutdown(std::net::Shutdown::Both).ok();
    });
    while let Some(seen) = Seen::read(&mut requests) {
        let scripted = state.scripts.lock().get_mut(seen.path()).map(|script| script(&seen));
        state.seen.lock().push(seen);
        replies.send(scripted.unwrap_or_else(|| Reply::ok(json!({"ok": true})))).ok();
    }
}
