//! What an [`Endpoint`](super::Endpoint) does with a request.

use std::io::{self, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde_json::Value;

/// Holds replies back until the test opens it, which keeps the order of events certain on a slow machine.
#[derive(Clone, Default)]
pub(crate) struct Gate(Arc<(Mutex<bool>, Condvar)>);

impl Gate {
    /// For good: later replies pass too.
    pub(crate) fn open(&self) {
        *self.0.0.lock() = true;
        self.0.1.notify_all();
    }

    fn pass(&self) {
        self.0.1.wait_while(&mut self.0.0.lock(), |open| !*open);
    }
}

#[derive(Clone, Default)]
pub(crate) struct Reply {
    /// The status line and headers. Without them the body goes out raw, and the connection is closed.
    head: Option<String>,
    body: Vec<u8>,
    gate: Option<Gate>,
    delay: Duration,
    drip: Option<Duration>,
}

impl Reply {
    /// With an empty body.
    pub(crate) fn status(status: u16) -> Self {
        Self { head: Some(format!("HTTP/1.1 {status} Scripted\r\n")), ..Self::default() }
    }

    /// A 200 with JSON.
    pub(crate) fn ok(body: Value) -> Self {
        Self::status(200).json(body)
    }

    /// These bytes instead of an HTTP response, and then the connection is closed.
    pub(crate) fn raw(bytes: impl Into<Vec<u8>>) -> Self {
        Self::default().body(bytes)
    }

    pub(crate) fn hang_up() -> Self {
        Self::default()
    }

    /// No answer, ever.
    pub(crate) fn silence() -> Self {
        Self::hang_up().after(&Gate::default())
    }

    pub(crate) fn header(self, name: &str, value: &str) -> Self {
        Self { head: self.head.map(|head| format!("{head}{name}: {value}\r\n")), ..self }
    }

    pub(crate) fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    pub(crate) fn json(self, body: Value) -> Self {
        self.header("Content-Type", "application/json").body(body.to_string())
    }

    /// Held until the gate opens.
    pub(crate) fn after(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    pub(crate) fn delayed(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// The body goes out a byte at a time.
    pub(crate) fn dripped(self, pause: Duration) -> Self {
        Self { drip: Some(pause), ..self }
    }

    /// Gives whether the connection stays open.
    pub(super) fn write(&self, mut stream: &TcpStream) -> io::Result<bool> {
        self.gate.iter().for_each(Gate::pass);
        std::thread::sleep(self.delay);
        if let Some(head) = &self.head {
            stream.write_all(format!("{head}Content-Length: {}\r\n\r\n", self.body.len()).as_bytes())?;
        }
        for piece in self.body.chunks(if self.drip.is_some() { 1 } else { usize::MAX }) {
            stream.write_all(piece)?;
            std::thread::sleep(self.drip.unwrap_or_default());
        }
        Ok(self.head.is_some())
    }
}
