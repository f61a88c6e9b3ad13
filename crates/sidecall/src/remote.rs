//! A small client of sidecall's own HTTP API, for the commands that talk to a running server.
//!
//! The person at the keyboard chose the address, so the guard does not apply. No redirect is followed, and so the key
//! goes nowhere else.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Bytes;
use futures_util::{Stream, TryFutureExt, stream};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sidecall_core::request::Origin;
use sidecall_core::tool::printable;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_util::io::StreamReader;
use url::Url;

use crate::egress::Egress;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_ANSWER_BYTES: usize = 256 * 1024 * 1024;

#[derive(Debug, thiserror::Error)]
pub(crate) enum RemoteError {
    #[error("no answer from {origin}: {cause}")]
    NoAnswer { origin: Origin, cause: String },
    #[error("the server answered {status}: {}", explanation(body))]
    Refused { status: StatusCode, body: Value },
    #[error("the answer is not one of sidecall's: {0}")]
    Unreadable(String),
}

impl RemoteError {
    /// Whether the same request may work in a moment, as when a server restarts behind a proxy.
    pub(crate) fn may_pass(&self) -> bool {
        match self {
            Self::NoAnswer { .. } => true,
            Self::Refused { status, .. } => status.is_server_error() || *status == StatusCode::TOO_MANY_REQUESTS,
            Self::Unreadable(_) => false,
        }
    }
}

fn explanation(body: &Value) -> String {
    printable(body["error"]["message"].as_str().unwrap_or("is this the address of a sidecall server?"))
}

pub(crate) struct Remote {
    origin: Origin,
    /// The path under which a proxy serves the API.
    prefix: String,
    headers: HeaderMap,
    tls: Option<Arc<rustls::ClientConfig>>,
}

impl Remote {
    /// `egress` says which certificates to trust.
    pub(crate) fn new(url: &Url, key: &str, tenant: Option<&str>, egress: &Egress) -> anyhow::Result<Self> {
        let origin = Origin::of(url).context("the server's URL must start with http:// or https://")?;
        ensure!(!url.authority().contains('@'), "the server's URL cannot hold a user name; set SIDECALL_API_KEY");
        let bearer = format!("Bearer {key}").try_into().context("the API key holds a control character")?;
        let mut headers = HeaderMap::from_iter([
            (HOST, origin.authority().try_into()?),
            (AUTHORIZATION, bearer),
            (CONTENT_TYPE, HeaderValue::from_static("application/json")),
        ]);
        if let Some(tenant) = tenant {
            headers.insert("sidecall-tenant", tenant.try_into().context("the tenant's id holds a control character")?);
        }
        let tls = origin.https.then(|| egress.tls_config());
        Ok(Self { origin, prefix: url.path().trim_end_matches('/').to_owned(), headers, tls })
    }

    /// Makes a request, and reads its answer's JSON. An empty answer reads as `null`.
    pub(crate) async fn ask<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Response<T>, RemoteError> {
        let (head, body) = self.begin(method, path, body, "application/json").await?.into_parts();
        let bytes = self.read(body).await?;
        let parsed = serde_json::from_slice(if bytes.is_empty() { b"null" } else { &bytes });
        Ok(Response::from_parts(head, parsed.map_err(unreadable)?))
    }

    /// Posts `body`, and gives each server-sent event's name and data as it arrives.
    pub(crate) fn events(&self, path: &str, body: &Value) -> impl Stream<Item = Result<(String, Value), RemoteError>> {
        let events = async move {
            let answer = self.begin(Method::POST, path, Some(body), "text/event-stream").await?.into_body();
            let data = Limited::new(answer, MAX_ANSWER_BYTES).map_err(std::io::Error::other).into_data_stream();
            Ok(stream::try_unfold(StreamReader::new(data).lines(), move |mut lines| async move {
                let mut name = String::new();
                while let Some(line) = self.within(ANSWER_TIMEOUT, lines.next_line().err_into()).await? {
                    if let Some(event) = line.strip_prefix("event: ") {
                        event.clone_into(&mut name);
                    } else if let Some(data) = line.strip_prefix("data: ") {
                        return Ok(Some(((name, serde_json::from_str(data).map_err(unreadable)?), lines)));
                    }
                }
                Ok(None)
            }))
        };
        events.try_flatten_stream()
    }

    /// Gives a 2xx answer, whose body is still to be read.
    async fn begin(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        accept: &'static str,
    ) -> Result<Response<Incoming>, RemoteError> {
        let socket = self.within(CONNECT_TIMEOUT, self.connect()).await?;
        let exchange = async {
            let body = Full::new(Bytes::from(body.map(Value::to_string).unwrap_or_default()));
            let mut request = Request::builder().method(method).uri([&self.prefix, path].concat()).body(body)?;
            request.headers_mut().clone_from(&self.headers);
            request.headers_mut().insert(ACCEPT, HeaderValue::from_static(accept));
            let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
            tokio::spawn(connection);
            Ok(sender.send_request(request).await?)
        };
        let response = self.within(ANSWER_TIMEOUT, exchange).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = serde_json::from_slice(&self.read(response.into_body()).await?).unwrap_or_default();
        Err(RemoteError::Refused { status, body })
    }

    #[expect(clippy::disallowed_methods, reason = "the person at the keyboard chose this address")]
    async fn connect(&self) -> anyhow::Result<Box<dyn Socket>> {
        let Origin { host, port, .. } = &self.origin;
        let plain = TcpStream::connect(format!("{host}:{port}")).await?;
        plain.set_nodelay(true)?;
        let Some(tls) = &self.tls else { return Ok(Box::new(plain)) };
        let name = ServerName::try_from(host.to_string().trim_matches(['[', ']']).to_owned())?;
        Ok(Box::new(TlsConnector::from(tls.clone()).connect(name, plain).await?))
    }

    #[expect(clippy::disallowed_methods, reason = "an answer to a command, with a limit of its own")]
    async fn read(&self, body: Incoming) -> Result<Bytes, RemoteError> {
        let whole = async { Limited::new(body, MAX_ANSWER_BYTES).collect().await.map_err(anyhow::Error::from_boxed) };
        Ok(self.within(ANSWER_TIMEOUT, whole).await?.to_bytes())
    }

    async fn within<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = anyhow::Result<T>>,
    ) -> Result<T, RemoteError> {
        let cause = match timeout(limit, work).await {
            Ok(Ok(done)) => return Ok(done),
            Ok(Err(error)) => printable(&format!("{error:#}")),
            Err(_) => format!("nothing came within {} s", limit.as_secs()),
        };
        Err(RemoteError::NoAnswer { origin: self.origin.clone(), cause })
    }
}

fn unreadable(error: serde_json::Error) -> RemoteError {
    RemoteError::Unreadable(printable(&error.to_string()))
}

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}
