//! Reading an answer's body. It is decompressed and capped as it arrives, so no endpoint can fill the memory.

use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll, ready};

use async_compression::tokio::bufread::{BrotliDecoder, DeflateDecoder, GzipDecoder, ZlibDecoder};
use bytes::{Bytes, BytesMut};
use futures_util::stream;
use http::header::{CONTENT_ENCODING, TRANSFER_ENCODING};
use http::response::Parts;
use hyper::body::{Body, Incoming};
use sidecall_core::attempt::MAX_BODY_BYTES;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt};
use tokio_util::io::StreamReader;

use super::connection::{Connection, describe, io_cause};
use super::dial::Network;
use crate::memory::{Buffer, Claim};

/// A body past this size waits for room in the node's budget.
const LARGE_BYTES: usize = 256 * 1024;
/// Compressed data can be endless and yet decompress to nothing.
const MAX_WIRE_BYTES: usize = 2 * MAX_BODY_BYTES;
const MAX_CODINGS: usize = 2;
const PIECE_BYTES: usize = 16 * 1024;
const GZIP_MAGIC: u8 = 0x1f;

#[derive(Debug, thiserror::Error)]
pub(super) enum Unreadable {
    #[error("the connection was lost before the end of the body: {}", describe(.0))]
    Lost(hyper::Error),
    #[error("the body is larger than {} MiB", MAX_BODY_BYTES >> 20)]
    TooLarge,
    #[error("the body's Content-Encoding is not supported; gzip, deflate and br are")]
    Unsupported,
    #[error("the body cannot be decompressed: {0}")]
    Corrupt(io::Error),
}

impl From<io::Error> for Unreadable {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Corrupt)
    }
}

#[derive(Clone, Copy)]
enum Coding {
    Gzip,
    Deflate,
    Brotli,
}

/// The body as it comes off the connection.
pub(super) struct Source<'a> {
    connection: &'a mut Connection,
    body: Incoming,
    ends_at_close: bool,
    received: usize,
}

impl<'a> Source<'a> {
    pub(super) fn new(connection: &'a mut Connection, head: &Parts, body: Incoming) -> Self {
        let ends_at_close = body.size_hint().exact().is_none() && !head.headers.contains_key(TRANSFER_ENCODING);
        Self { connection, body, ends_at_close, received: 0 }
    }

    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<Bytes, Unreadable>>> {
        if self.body.is_end_stream() {
            return Poll::Ready(None);
        }
        Poll::Ready(match ready!(self.connection.poll_body(&mut self.body, cx)) {
            None => None,
            Some(Ok(piece)) => {
                self.received += piece.len();
                Some(if self.received > MAX_WIRE_BYTES { Err(Unreadable::TooLarge) } else { Ok(piece) })
            }
            // Many servers close TLS without saying so first.
            Some(Err(error))
                if self.ends_at_close
                    && io_cause(&error).is_some_and(|cause| cause.kind() == io::ErrorKind::UnexpectedEof) =>
            {
                None
            }
            Some(Err(error)) => Some(Err(Unreadable::Lost(error))),
        })
    }
}

/// The body so far. It outlasts a failure, since the start of an error page is still worth reading.
pub(super) struct Sink<'a> {
    buffer: Buffer,
    network: &'a Network,
    /// The most that the body can come to.
    expected: usize,
    claim: Option<Claim<u64>>,
}

impl<'a> Sink<'a> {
    pub(super) fn new(network: &'a Network) -> Self {
        Self { buffer: Buffer::default(), network, expected: MAX_BODY_BYTES, claim: None }
    }

    /// A large body counts against the budget until it is dropped.
    pub(super) fn take(&mut self) -> Bytes {
        match self.claim.take() {
            Some(claim) => claim.attach_to(self.buffer.take()),
            None => self.buffer.take(),
        }
    }

    pub(super) async fn read(&mut self, head: &Parts, mut source: Source<'_>) -> Result<(), Unreadable> {
        if head.status.is_success() && source.body.size_hint().lower() > MAX_BODY_BYTES as u64 {
            return Err(Unreadable::TooLarge);
        }
        if let Some((outer, inner)) = codings(head)?.split_last() {
            return Box::pin(self.read_compressed(source, *outer, inner)).await;
        }
        if let Some(length) = source.body.size_hint().exact() {
            self.expected = length.min(MAX_BODY_BYTES as u64) as usize;
        }
        while let Some(piece) = poll_fn(|cx| source.poll_next(cx)).await.transpose()? {
            self.push(piece).await?;
        }
        Ok(())
    }

    async fn push(&mut self, piece: Bytes) -> Result<(), Unreadable> {
        let size = self.buffer.len() + piece.len();
        if size > MAX_BODY_BYTES {
            return Err(Unreadable::TooLarge);
        }
        if size > LARGE_BYTES && self.claim.is_none() {
            self.claim = Some(Box::pin(self.network.node.answers.claim(self.network.holder, self.expected)).await);
        }
        self.buffer.push(piece);
        Ok(())
    }

    async fn read_compressed(
        &mut self,
        mut source: Source<'_>,
        outer: Coding,
        inner: &[Coding],
    ) -> Result<(), Unreadable> {
        let pieces = stream::poll_fn(|cx| source.poll_next(cx).map_err(io::Error::other));
        let mut input = StreamReader::new(futures_util::StreamExt::fuse(pieces));
        self.decompress(outer, &mut input).await?;
        // Reaching the end lets the connection be used again. What follows a complete stream changes nothing.
        tokio::io::copy_buf(&mut input, &mut tokio::io::sink()).await.ok();
        for coding in inner.iter().rev() {
            let layer = self.buffer.take();
            self.decompress(*coding, &mut &layer[..]).await?;
        }
        Ok(())
    }

    async fn decompress(
        &mut self,
        coding: Coding,
        input: &mut (dyn AsyncBufRead + Send + Unpin),
    ) -> Result<(), Unreadable> {
        // Servers label empty bodies as compressed too.
        let Some(&first) = input.fill_buf().await?.first() else { return Ok(()) };
        let mut decoder: Box<dyn AsyncRead + Send + Unpin> = match coding {
            Coding::Gzip => Box::new(GzipDecoder::new(&mut *input)),
            Coding::Brotli => Box::new(BrotliDecoder::new(&mut *input)),
            // `deflate` should have a zlib header, whose first byte names method 8. Some servers leave it out.
            Coding::Deflate if first & 0x8f == 0x08 => Box::new(ZlibDecoder::new(&mut *input)),
            Coding::Deflate => Box::new(DeflateDecoder::new(&mut *input)),
        };
        self.drain(&mut decoder).await?;
        drop(decoder);
        // Gzip streams may be strung together.
        while matches!(coding, Coding::Gzip) && input.fill_buf().await?.first() == Some(&GZIP_MAGIC) {
            self.drain(&mut GzipDecoder::new(&mut *input)).await?;
        }
        Ok(())
    }

    async fn drain(&mut self, decoder: &mut (dyn AsyncRead + Send + Unpin)) -> Result<(), Unreadable> {
        loop {
            let mut piece = BytesMut::with_capacity(PIECE_BYTES);
            let count = decoder.read_buf(&mut piece).await?;
            // Decompressing never waits by itself, and other dispatches share this thread.
            tokio::task::coop::consume_budget().await;
            if count == 0 {
                return Ok(());
            }
            self.push(piece.freeze()).await?;
        }
    }
}

/// The codings in the order in which they were applied.
fn codings(head: &Parts) -> Result<Vec<Coding>, Unreadable> {
    let mut codings = Vec::new();
    let values = head.headers.get_all(CONTENT_ENCODING).into_iter().filter_map(|value| value.to_str().ok());
    for name in values.flat_map(|value| value.split(',')) {
        match name.trim().to_ascii_lowercase().as_str() {
            "gzip" | "x-gzip" => codings.push(Coding::Gzip),
            "deflate" => codings.push(Coding::Deflate),
            "br" => codings.push(Coding::Brotli),
            "zstd" | "compress" | "x-compress" => return Err(Unreadable::Unsupported),
            // `identity`, or a charset that was put in the wrong header.
            _ => {}
        }
    }
    if codings.len() > MAX_CODINGS { Err(Unreadable::Unsupported) } else { Ok(codings) }
}
