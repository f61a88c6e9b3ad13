//! The stream that hyper sees, made so that hyper can be taken off it while a request waits for its answer.
//!
//! hyper holds some 17 KB for a connection, too much for thousands of slow requests. So in a crowd its state is dropped
//! once the request has left, and made anew when the answer starts. A new hyper connection reads only the answer to a
//! request of its own, so it is given a stand-in, which this stream swallows.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;

use super::socket::Socket;

pub(super) type Stream = Either<Socket, Box<TlsStream<Socket>>>;

#[derive(Clone, Copy)]
enum Stage {
    Unsent,
    Sending,
    Sent,
    Heard,
}

/// How far the current request has got.
#[derive(Default)]
pub(super) struct Progress(AtomicU8);

impl Progress {
    pub(super) fn restart(&self) {
        self.set(Stage::Unsent);
    }

    /// Whether all of the request has left and nothing of the answer has come, so that hyper holds neither.
    pub(super) fn is_only_waiting(&self) -> bool {
        self.is(Stage::Sent)
    }

    fn is(&self, stage: Stage) -> bool {
        self.0.load(Relaxed) == stage as u8
    }

    fn set(&self, stage: Stage) {
        self.0.store(stage as u8, Relaxed);
    }
}

pub(super) struct Line {
    stream: Stream,
    pub(super) progress: Arc<Progress>,
    /// While this is set nothing is read, and what is written goes nowhere.
    expects_stand_in: bool,
    /// What ended the wait, kept for hyper.
    first: Option<io::Result<u8>>,
}

impl Line {
    pub(super) fn new(stream: Stream) -> Self {
        Self { stream, progress: Arc::default(), expects_stand_in: false, first: None }
    }

    /// Waits until the answer starts or the connection ends. The next request written is taken for the stand-in.
    pub(super) async fn wait_for_answer(&mut self) {
        let mut byte = [0];
        self.first = self.stream.read(&mut byte).await.map(|count| (count > 0).then_some(byte[0])).transpose();
        self.progress.set(Stage::Heard);
        self.expects_stand_in = true;
    }
}

impl AsyncRead for Line {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.expects_stand_in {
            return Poll::Pending;
        }
        let read = match self.first.take() {
            Some(first) => first.map(|byte| buffer.put_slice(&[byte])),
            None => ready!(Pin::new(&mut self.stream).poll_read(cx, buffer)),
        };
        self.progress.set(Stage::Heard);
        Poll::Ready(read)
    }
}

impl AsyncWrite for Line {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if std::mem::take(&mut self.expects_stand_in) {
            // For the read that was held back.
            cx.waker().wake_by_ref();
            return Poll::Ready(Ok(bytes.len()));
        }
        if !self.progress.is(Stage::Heard) {
            self.progress.set(Stage::Sending);
        }
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.stream).poll_flush(cx))?;
        if self.progress.is(Stage::Sending) {
            self.progress.set(Stage::Sent);
        }
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
