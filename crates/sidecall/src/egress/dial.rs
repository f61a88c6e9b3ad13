//! Opening a connection: resolve, guard, connect, shake hands. Only an address that the guard passed is dialled.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rustls::CertificateError;
use rustls::pki_types::ServerName;
use sidecall_core::address::Allow;
use sidecall_core::outcome::{ErrorCode, Failure};
use sidecall_core::request::{Identity, Origin};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio::sync::{OnceCell, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout};
use tokio_rustls::TlsConnector;
use url::Host;

use super::connection::Connection;
use super::dns::Dns;
use super::line::Stream;
use super::socket::{Gauge, Socket};
use super::tls::Roots;
use super::trace::{Phase, Trace};
use crate::memory::Budget;

const MAX_IDLE_CONNECTIONS: usize = 4096;
const LARGE_ANSWER_BYTES: usize = 512 * 1024 * 1024;
const MAX_ADDRESSES: usize = 8;
/// How long an address has to itself before the next one is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
/// Keeps a NAT gateway from forgetting a connection on which a slow endpoint is still working.
const TCP_KEEPALIVE: Duration = Duration::from_secs(30);

/// What all tenants on this node share.
pub(super) struct Node {
    dns: Dns,
    pub(super) roots: Roots,
    pub(super) idle_room: Arc<Semaphore>,
    pub(super) answers: Arc<Budget<u64>>,
    /// Each exchange in progress holds a clone, so the reference count is their number.
    pub(super) busy: Arc<()>,
}

impl Node {
    pub(super) fn new(roots: Roots) -> Self {
        Self {
            dns: Dns::default(),
            roots,
            idle_room: Arc::new(Semaphore::new(MAX_IDLE_CONNECTIONS)),
            answers: Budget::new(LARGE_ANSWER_BYTES),
            busy: Arc::default(),
        }
    }
}

/// The network as one tenant may use it.
pub(super) struct Network {
    pub(super) node: Arc<Node>,
    allow: Allow,
    /// Stands for the tenant in the node's budget.
    pub(super) holder: u64,
    pub(super) refusals: AtomicU64,
}

impl Network {
    pub(super) fn new(node: Arc<Node>, allow: Allow) -> Self {
        Self { node, allow, holder: rand::random(), refusals: AtomicU64::new(0) }
    }
}

/// Opens one tenant's connections to one origin, with one client certificate or none.
pub(super) struct Dialer {
    pub(super) network: Arc<Network>,
    pub(super) origin: Origin,
    pub(super) identity: Option<Identity>,
    tls: OnceCell<TlsConnector>,
}

impl Dialer {
    pub(super) fn new(network: Arc<Network>, origin: Origin, identity: Option<Identity>) -> Self {
        Self { network, origin, identity, tls: OnceCell::new() }
    }

    pub(super) async fn dial(&self, trace: &Trace) -> Result<Box<Connection>, Failure> {
        trace.enter(Phase::Dns);
        let addresses = self.checked_addresses().await?;
        trace.enter(Phase::Connect);
        let (tcp, round_trip) = connect_to_any(&addresses)
            .await
            .map_err(|error| self.unreachable(format!("connecting failed: {error}")))?;
        let gauge = Arc::<Gauge>::default();
        let socket = Socket { tcp, gauge: gauge.clone() };
        let stream = if self.origin.https {
            trace.enter(Phase::Tls);
            // The handshake's state is large, and a plain connection should not pay for it.
            let secured = Box::pin(self.secure(socket)).await;
            secured.map_err(|error| self.unreachable(format!("TLS failed: {error:#}{}", tls_advice(&error))))?
        } else {
            Stream::Left(socket)
        };
        Ok(Connection::new(stream, gauge, round_trip))
    }

    pub(super) fn unreachable(&self, cause: String) -> Failure {
        Failure::new(ErrorCode::Unreachable, format!("{} could not be reached: {cause}", self.origin))
    }

    async fn checked_addresses(&self) -> Result<Vec<SocketAddr>, Failure> {
        let (name, found) = match &self.origin.host {
            Host::Ipv4(address) => (None, vec![IpAddr::from(*address)]),
            Host::Ipv6(address) => (None, vec![IpAddr::from(*address)]),
            Host::Domain(name) => {
                let found = Box::pin(self.network.node.dns.resolve(name)).await;
                (Some(name.as_str()), found.map_err(|error| self.unreachable(format!("DNS failed: {error}")))?)
            }
        };
        let (mut passed, mut refusal) = (Vec::new(), None);
        for address in found.into_iter().map(|ip| SocketAddr::new(ip.to_canonical(), self.origin.port)) {
            match self.network.allow.check(name, address) {
                Ok(()) => passed.push(address),
                Err(refused) => refusal = refusal.or(Some(refused)),
            }
        }
        passed.truncate(MAX_ADDRESSES);
        match refusal {
            Some(refusal) if passed.is_empty() => {
                self.network.refusals.fetch_add(1, Relaxed);
                tracing::warn!(origin = %self.origin, reason = %refusal.reason, "the address guard refused a connection");
                Err(refusal.into())
            }
            _ => Ok(passed),
        }
    }

    async fn secure(&self, socket: Socket) -> anyhow::Result<Stream> {
        let connector = self.tls.get_or_try_init(|| async {
            let (node, identity) = (self.network.node.clone(), self.identity.clone());
            let config = spawn_blocking(move || node.roots.http_config(identity.as_ref().map(Identity::pem))).await??;
            anyhow::Ok(TlsConnector::from(Arc::new(config)))
        });
        let name = match &self.origin.host {
            Host::Ipv4(address) => ServerName::from(*address),
            Host::Ipv6(address) => ServerName::from(*address),
            Host::Domain(name) => ServerName::try_from(name.trim_end_matches('.').to_owned())?,
        };
        Ok(Stream::Right(Box::new(connector.await?.connect(name, socket).await?)))
    }
}

fn tls_advice(error: &anyhow::Error) -> &'static str {
    match error.downcast_ref::<io::Error>().and_then(|error| error.get_ref()?.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
            ". The server must send its whole chain, and a private authority must be given with --ca-file"
        }
        // The verifier gives this one no type of its own. `openssl req -x509` makes such certificates.
        Some(rustls::Error::InvalidCertificate(other)) if other.to_string().contains("CaUsedAsEndEntity") => {
            ". The server's own certificate is marked as an authority's; make it with basicConstraints=CA:FALSE"
        }
        Some(rustls::Error::InvalidMessage(_)) => ". The port may be serving plain HTTP",
        _ => "",
    }
}

/// The first address that answers, and its round trip. The next is tried when one fails or is slow.
async fn connect_to_any(addresses: &[SocketAddr]) -> io::Result<(TcpStream, Duration)> {
    let (mut untried, mut trying, mut first_error) = (addresses.iter(), FuturesUnordered::new(), None);
    loop {
        trying.extend(untried.next().copied().map(connect));
        match timeout(HEAD_START, trying.next()).await {
            Ok(Some(Ok(connected))) => return Ok(connected),
            Ok(Some(Err(error))) => first_error = first_error.or(Some(error)),
            Ok(None) => return Err(first_error.unwrap_or_else(|| io::ErrorKind::AddrNotAvailable.into())),
            Err(_slow) => {}
        }
    }
}

#[expect(clippy::disallowed_methods, reason = "the guard has passed this address")]
async fn connect(address: SocketAddr) -> io::Result<(TcpStream, Duration)> {
    let began = Instant::now();
    let tcp = TcpStream::connect(address).await?;
    tcp.set_nodelay(true)?;
    SockRef::from(&tcp).set_tcp_keepalive(&TcpKeepalive::new().with_time(TCP_KEEPALIVE))?;
    Ok((tcp, began.elapsed()))
}

#[cfg(test)]
mod tests {
    use tokio::net::{TcpListener, TcpSocket};

    use super::*;

    #[tokio::test]
    async fn the_next_address_is_tried_when_one_refuses() {
        let deaf = TcpSocket::new_v4().unwrap();
        deaf.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let [refusing, listening] = [deaf.local_addr().unwrap(), listener.local_addr().unwrap()];
        assert_eq!(connect_to_any(&[refusing, listening]).await.unwrap().0.peer_addr().unwrap(), listening);
        assert_eq!(connect_to_any(&[refusing]).await.unwrap_err().kind(), io::ErrorKind::ConnectionRefused);
    }
}
