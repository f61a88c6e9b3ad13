//! A TCP stream that can tell whether any byte has left. That is the proof behind "nothing was sent".

use std::io::{self, ErrorKind, IoSlice, Read};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

const PROBE_BYTES: usize = 1024;

/// The owner's view of a socket that lies beneath TLS and HTTP.
#[derive(Default)]
pub(super) struct Gauge {
    written: AtomicBool,
    probing: AtomicBool,
}

impl Gauge {
    /// Whether anything was written since the last time of asking.
    pub(super) fn take_written(&self) -> bool {
        self.written.swap(false, Ordering::Relaxed)
    }

    /// Makes the next read ask the kernel. A busy runtime may not have heard yet that the other side has closed.
    pub(super) fn probe(&self) {
        self.probing.store(true, Ordering::Relaxed);
    }
}

pub(super) struct Socket {
    pub(super) tcp: TcpStream,
    pub(super) gauge: Arc<Gauge>,
}

impl Socket {
    fn note(&self, write: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        if matches!(write, Poll::Ready(Ok(1..))) {
            self.gauge.written.store(true, Ordering::Relaxed);
        }
        write
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.gauge.probing.load(Ordering::Relaxed) {
            let room = buffer.initialize_unfilled_to(buffer.remaining().min(PROBE_BYTES));
            match (&*SockRef::from(&self.tcp)).read(room) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.gauge.probing.store(false, Ordering::Relaxed);
                }
                read => return Poll::Ready(read.map(|count| buffer.advance(count))),
            }
        }
        Pin::new(&mut self.tcp).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.tcp).poll_write(cx, bytes);
        self.note(write)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.tcp).poll_write_vectored(cx, slices);
        self.note(write)
    }

    fn is_write_vectored(&self) -> bool {
        self.tcp.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_shutdown(cx)
    }
}
