//! A server that answers with the exact bytes it is given, and keeps what it saw.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustls::{HandshakeKind, ServerConfig};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

#[derive(Clone, Default)]
pub(super) struct Reply {
    bytes: Vec<u8>,
    closes: bool,
    gate: Option<Arc<Notify>>,
}

impl Reply {
    pub(super) fn raw(bytes: impl AsRef<[u8]>) -> Self {
        Self { bytes: bytes.as_ref().to_vec(), ..Self::default() }
    }

    /// Each line of `headers` ends in CRLF.
    pub(super) fn new(status: u16, headers: &str, body: impl AsRef<[u8]>) -> Self {
        let head = format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {}\r\n\r\n", body.as_ref().len());
        Self::raw([head.as_bytes(), body.as_ref()].concat())
    }

    pub(super) fn ok() -> Self {
        Self::new(200, "", "{}")
    }

    pub(super) fn moved(status: u16, location: &str) -> Self {
        Self::new(status, &format!("Location: {location}\r\n"), "")
    }

    pub(super) fn hang_up() -> Self {
        Self::default().then_close()
    }

    /// Over TLS the close comes without a `close_notify`.
    pub(super) fn then_close(self) -> Self {
        Self { closes: true, ..self }
    }

    pub(super) fn after(self, gate: &Arc<Notify>) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Seen {
    pub(super) head: String,
    pub(super) body: String,
    /// Which connection it came on, from 1.
    pub(super) connection: usize,
}

impl Seen {
    pub(super) fn line(&self) -> &str {
        self.head.split(" HTTP/").next().unwrap()
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}

#[derive(Default)]
pub(super) struct Options {
    pub(super) tls: Option<Arc<ServerConfig>>,
    pub(super) idle_limit: Option<Duration>,
    /// How long after the idle limit the close arrives. A request sent meanwhile is lost, as on a real network.
    pub(super) close_lag: Duration,
    pub(super) one_at_a_time: bool,
}

#[derive(Clone, Default)]
pub(super) struct Tally {
    pub(super) seen: Vec<Seen>,
    pub(super) opened: usize,
    pub(super) closed: usize,
    pub(super) resumed: usize,
    script: VecDeque<Reply>,
}

pub(super) struct Server {
    pub(super) url: String,
    pub(super) port: u16,
    tally: Arc<Mutex<Tally>>,
}

impl Server {
    /// The script's last reply is repeated.
    pub(super) async fn start(script: impl IntoIterator<Item = Reply>) -> Self {
        Self::with(Options::default(), script).await
    }

    pub(super) async fn with(options: Options, script: impl IntoIterator<Item = Reply>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let url = format!("{}:{port}", if options.tls.is_some() { "https://localhost" } else { "http://127.0.0.1" });
        let tally = Arc::new(Mutex::new(Tally { script: script.into_iter().collect(), ..Tally::default() }));
        tokio::spawn(accept(listener, Arc::new(options), tally.clone()));
        Self { url, port, tally }
    }

    pub(super) fn tally(&self) -> Tally {
        self.tally.lock().clone()
    }

    pub(super) fn seen(&self) -> Vec<Seen> {
        self.tally().seen
    }

    /// The connection that each request came on.
    pub(super) fn connections_used(&self) -> Vec<usize> {
        self.seen().iter().map(|seen| seen.connection).collect()
    }
}

async fn accept(listener: TcpListener, options: Arc<Options>, tally: Arc<Mutex<Tally>>) {
    for number in 1.. {
        let (tcp, _) = listener.accept().await.unwrap();
        tally.lock().opened = number;
        let (shared, tally) = (options.clone(), tally.clone());
        let task = tokio::spawn(async move {
            serve(tcp, number, &shared, &tally).await.ok();
            tally.lock().closed += 1;
        });
        if options.one_at_a_time {
            task.await.unwrap();
        }
    }
}

async fn serve(tcp: TcpStream, number: usize, options: &Options, tally: &Mutex<Tally>) -> io::Result<()> {
    let Some(config) = options.tls.clone() else { return converse(tcp, number, options, tally).await };
    let stream = TlsAcceptor::from(config).accept(tcp).await?;
    tally.lock().resumed += usize::from(stream.get_ref().1.handshake_kind() == Some(HandshakeKind::Resumed));
    converse(stream, number, options, tally).await
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    number: usize,
    options: &Options,
    tally: &Mutex<Tally>,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let Ok(seen) = timeout(options.idle_limit.unwrap_or(Duration::MAX), read_request(&mut stream, number)).await
        else {
            sleep(options.close_lag).await;
            return Ok(());
        };
        let seen = seen?;
        let reply = {
            let mut tally = tally.lock();
            tally.seen.push(seen);
            if tally.script.len() > 1 { tally.script.pop_front().unwrap() } else { tally.script[0].clone() }
        };
        if let Some(gate) = reply.gate {
            gate.notified().await;
        }
        stream.write_all(&reply.bytes).await?;
        stream.flush().await?;
        if reply.closes {
            return Ok(());
        }
    }
}

async fn read_request(stream: &mut (impl AsyncBufRead + Unpin), connection: usize) -> io::Result<Seen> {
    let mut seen = Seen { head: String::new(), body: String::new(), connection };
    while !seen.head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut seen.head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let length = seen.header("Content-Length").map_or(0, |length| length.parse().unwrap());
    stream.take(length).read_to_string(&mut seen.body).await?;
    Ok(seen)
}
