//! The accept loop. It bounds how many clients there are, and how long a silent one may stay.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use futures_util::FutureExt;
use http::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// For the next request's head to arrive. It is longer than load balancers' 60 s, so that they are the ones to close.
const IDLE_LIMIT: Duration = Duration::from_secs(75);
/// Once the listener is closed, requests that are already on their way get this long to arrive.
const LAST_REQUESTS: Duration = Duration::from_millis(200);
const MAX_HEAD_BYTES: usize = 64 * 1024;
const BACKLOG: u32 = 4096;

pub(crate) fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until `stop`, and then until the requests that have begun are answered.
pub(crate) async fn serve<F: Future<Output = Result<Response, Infallible>> + Send + 'static>(
    listener: TcpListener,
    answer: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
    max_connections: usize,
    stop: impl Future<Output = ()>,
) {
    let (places, connections) = (Arc::new(Semaphore::new(max_connections)), GracefulShutdown::new());
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_LIMIT).max_buf_size(MAX_HEAD_BYTES).writev(false);
    let attend = |stream, place: Option<OwnedSemaphorePermit>| {
        let service = service_fn(answer.clone());
        let connection = connections.watch(http.serve_connection(TokioIo::new(tune(stream)?), service));
        // An async block would hold the connection twice.
        tokio::spawn(connection.map(move |_| drop(place)));
        io::Result::Ok(())
    };
    let mut stop = pin!(stop);
    loop {
        let next = async { (places.clone().acquire_owned().await, listener.accept().await) };
        let (place, accepted) = tokio::select! {
            next = next => next,
            () = &mut stop => break,
        };
        if let Err(error) = accepted.and_then(|(stream, _)| attend(stream, place.ok())) {
            tracing::warn!(%error, "a connection could not be accepted");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
    for stream in close(listener) {
        attend(stream, None).ok();
    }
    if connections.count() > 0 {
        tokio::time::sleep(LAST_REQUESTS).await;
    }
    connections.shutdown().await;
}

/// Gives the clients that had connected and were not accepted yet, which closing would reset.
fn close(listener: TcpListener) -> Vec<TcpStream> {
    let Ok(listener) = listener.into_std() else { return Vec::new() };
    let queued: Vec<_> = listener.incoming().take(BACKLOG as usize).map_while(Result::ok).collect();
    drop(listener);
    let adopt = |stream: std::net::TcpStream| stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream));
    queued.into_iter().flat_map(adopt).collect()
}

fn tune(stream: TcpStream) -> io::Result<TcpStream> {
    stream.set_nodelay(true)?;
    let socket = SockRef::from(&stream);
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(IDLE_LIMIT))?;
    // Drops a client that stops reading its answer.
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(IDLE_LIMIT))?;
    Ok(stream)
}
