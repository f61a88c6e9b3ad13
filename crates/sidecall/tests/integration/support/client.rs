//! A blocking HTTP client. Each request has a connection of its own, so dropping a [`Pending`] is a disconnect.

use std::net::SocketAddr;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};

use bytes::Bytes;
use http::{HeaderMap, HeaderName};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use super::{PATIENCE, RUNTIME};

#[derive(Clone)]
pub(crate) struct Client {
    pub(crate) address: SocketAddr,
    headers: HeaderMap,
}

impl Client {
    pub(crate) fn new(address: SocketAddr, key: &str) -> Self {
        Self { address, headers: HeaderMap::new() }.with_header("host", &address.to_string()).with_key(key)
    }

    pub(crate) fn with_key(&self, key: &str) -> Self {
        self.with_header("authorization", &format!("Bearer {key}"))
    }

    pub(crate) fn without_key(&self) -> Self {
        let mut client = self.clone();
        client.headers.remove("authorization");
        client
    }

    /// A client that sends this header with every request.
    pub(crate) fn with_header(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.insert(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
        client
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub(crate) fn request(&self, method: &str, path: &str) -> Request {
        Request { client: self.clone(), method: method.into(), path: path.into(), body: Bytes::new() }
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Response {
        self.request("GET", path).send()
    }

    #[track_caller]
    pub(crate) fn delete(&self, path: &str) -> Response {
        self.request("DELETE", path).send()
    }

    #[track_caller]
    pub(crate) fn post(&self, path: &str, body: Value) -> Response {
        self.request("POST", path).json(body).send()
    }

    #[track_caller]
    pub(crate) fn put(&self, path: &str, body: Value) -> Response {
        self.request("PUT", path).json(body).send()
    }

    #[track_caller]
    pub(crate) fn patch(&self, path: &str, body: Value) -> Response {
        self.request("PATCH", path).json(body).send()
    }

    /// `POST /v1/dispatch`, to its result.
    #[track_caller]
    pub(crate) fn dispatch(&self, body: Value) -> Value {
        self.begin_dispatch(body).result()
    }

    /// A dispatch that is a call of its own.
    #[track_caller]
    pub(crate) fn run(&self, name: &str, arguments: Value) -> Value {
        self.dispatch(json!({"name": name, "arguments": arguments}))
    }

    pub(crate) fn begin_dispatch(&self, body: Value) -> Pending {
        self.request("POST", "/v1/dispatch").json(body).begin()
    }
}

pub(crate) struct Request {
    client: Client,
    method: String,
    path: String,
    body: Bytes,
}

impl Request {
    pub(crate) fn header(self, name: &str, value: &str) -> Self {
        Self { client: self.client.with_header(name, value), ..self }
    }

    pub(crate) fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub(crate) fn json(self, body: Value) -> Self {
        self.header("content-type", "application/json").body(body.to_string())
    }

    #[track_caller]
    pub(crate) fn send(self) -> Response {
        self.begin().response()
    }

    /// Sends it in the background.
    pub(crate) fn begin(self) -> Pending {
        let (sender, parts) = mpsc::channel();
        let task = RUNTIME.spawn(async move {
            if let Err(error) = self.exchange(&sender).await {
                sender.send(Part::Broken(error)).ok();
            }
        });
        Pending { parts, so_far: Response::default(), _task: AbortOnDropHandle::new(task) }
    }

    async fn exchange(self, parts: &Sender<Part>) -> anyhow::Result<()> {
        let mut request = http::Request::builder().method(&*self.method).uri(self.path).body(Full::new(self.body))?;
        *request.headers_mut() = self.client.headers;
        let stream = TcpStream::connect(self.client.address).await?;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
        let (head, mut body) = sender.send_request(request).await?.into_parts();
        parts.send(Part::Head(head.status.as_u16(), head.headers)).ok();
        while let Some(frame) = body.frame().await {
            parts.send(Part::Data(frame?.into_data().unwrap_or_default())).ok();
        }
        Ok(())
    }
}

enum Part {
    Head(u16, HeaderMap),
    Data(Bytes),
    Broken(anyhow::Error),
}

/// A request under way.
pub(crate) struct Pending {
    parts: Receiver<Part>,
    so_far: Response,
    _task: AbortOnDropHandle<()>,
}

impl Pending {
    /// Waits for more of the answer. False at its end.
    #[track_caller]
    fn advance(&mut self) -> anyhow::Result<bool> {
        match self.parts.recv_timeout(PATIENCE) {
            Ok(Part::Head(status, headers)) => self.so_far = Response { status, headers, body: Vec::new() },
            Ok(Part::Data(data)) => self.so_far.body.extend(data),
            Ok(Part::Broken(error)) => return Err(error),
            Err(RecvTimeoutError::Disconnected) => return Ok(false),
            Err(RecvTimeoutError::Timeout) => panic!("gave up waiting for an answer"),
        }
        Ok(true)
    }

    /// The whole answer, or why the connection broke.
    #[track_caller]
    pub(crate) fn try_response(mut self) -> anyhow::Result<Response> {
        while self.advance()? {}
        Ok(self.so_far)
    }

    #[track_caller]
    pub(crate) fn response(self) -> Response {
        self.try_response().unwrap()
    }

    /// The JSON of a 200.
    #[track_caller]
    pub(crate) fn result(self) -> Value {
        self.response().expect(200)
    }

    /// The next server-sent event that has data: its name, and its data as JSON. `None` once the stream has ended.
    #[track_caller]
    pub(crate) fn event(&mut self) -> Option<(String, Value)> {
        loop {
            while let Some(end) = memchr::memmem::find(&self.so_far.body, b"\n\n") {
                let block = String::from_utf8(self.so_far.body.drain(..end + 2).collect()).unwrap();
                let field = |name| block.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
                if let Some(data) = field("data:").filter(|data| !data.is_empty()) {
                    return Some((field("event:").unwrap_or("message").into(), serde_json::from_str(data).unwrap()));
                }
            }
            if !self.advance().unwrap() {
                return None;
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Response {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
}

impl Response {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub(crate) fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    /// `null` for an empty body.
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        if self.body.is_empty() {
            return Value::Null;
        }
        serde_json::from_slice(&self.body).unwrap_or_else(|error| panic!("{error}: {}", self.text()))
    }

    /// Asserts the status, and gives the JSON.
    #[track_caller]
    pub(crate) fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text());
        self.json()
    }
}
