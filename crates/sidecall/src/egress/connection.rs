//! One HTTP/1 connection. It has no task: whoever holds it drives it, and dropping it closes it.

use std::error::Error;
use std::future::poll_fn;
use std::io;
use std::iter::successors;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::Full;
use hyper::body::{Body, Incoming};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use rustls::AlertDescription;
use tokio::time::Instant;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;

use super::socket::{Gauge, Socket};

const MAX_HEAD_BYTES: usize = 128 * 1024;

pub(super) type Stream = Either<Socket, Box<TlsStream<Socket>>>;
pub(super) type WireRequest = Request<Full<Bytes>>;

pub(super) struct Connection {
    sender: http1::SendRequest<Full<Bytes>>,
    /// `None` once the connection has ended.
    driver: Option<http1::Connection<TokioIo<Stream>, Full<Bytes>>>,
    gauge: Arc<Gauge>,
    pub(super) opened: Instant,
    pub(super) round_trip: Duration,
    /// Whether a request has been answered on it.
    pub(super) used: bool,
}

/// Why a request got no answer.
pub(super) enum Unanswered {
    /// No byte of it left.
    Unwritten(hyper::Error),
    /// A TLS 1.3 server judges the client's certificate after the client has finished its handshake, and reads no
    /// request before that.
    CertificateRefused(AlertDescription),
    /// It may have arrived.
    Lost(hyper::Error),
}

impl Connection {
    pub(super) async fn new(stream: Stream, gauge: Arc<Gauge>, round_trip: Duration) -> hyper::Result<Box<Self>> {
        let (sender, driver) = http1::Builder::new()
            .title_case_headers(true)
            .allow_spaces_after_header_name_in_responses(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .ignore_invalid_headers_in_responses(true)
            .max_buf_size(MAX_HEAD_BYTES)
            .writev(false)
            .handshake(TokioIo::new(stream))
            .await?;
        Ok(Box::new(Self { sender, driver: Some(driver), gauge, opened: Instant::now(), round_trip, used: false }))
    }

    /// Sends the request and waits for the head of its answer.
    pub(super) fn send(
        &mut self,
        request: WireRequest,
    ) -> impl Future<Output = Result<Response<Incoming>, Unanswered>> {
        self.gauge.take_written();
        let mut response = Box::pin(self.sender.send_request(request));
        poll_fn(move |cx| {
            self.drive(cx);
            let response = response.as_mut().poll(cx).map_err(|error| self.explain(error));
            self.used |= matches!(response, Poll::Ready(Ok(_)));
            response
        })
    }

    /// The next piece of the answer's body.
    pub(super) fn poll_body(
        &mut self,
        body: &mut Incoming,
        cx: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Bytes>>> {
        let mut frame = Pin::new(&mut *body).poll_frame(cx);
        if frame.is_pending() {
            self.drive(cx);
            frame = pin!(body).poll_frame(cx);
        }
        // Trailers hold no data.
        frame.map_ok(|frame| frame.into_data().unwrap_or_default())
    }

    /// Whether it can take a request, going by what it had read when it was last driven.
    pub(super) fn is_ready(&self) -> bool {
        self.driver.is_some() && self.sender.is_ready()
    }

    /// Reads what has arrived while it was idle. Anything but TLS housekeeping ends it.
    pub(super) fn is_still_open(&mut self) -> bool {
        self.drive(&mut Context::from_waker(Waker::noop()));
        self.driver.is_some()
    }

    /// As [`Self::is_still_open`], but up to date at the cost of a system call.
    pub(super) fn is_open_now(&mut self) -> bool {
        self.gauge.probe();
        self.is_still_open()
    }

    fn drive(&mut self, cx: &mut Context<'_>) {
        // A shutdown would write to the socket, which would look like a request that left.
        if self.driver.as_mut().is_some_and(|driver| driver.poll_without_shutdown(cx).is_ready()) {
            self.driver = None;
        }
    }

    fn explain(&self, error: hyper::Error) -> Unanswered {
        match io_cause(&error).and_then(|cause| cause.get_ref()?.downcast_ref()) {
            Some(&rustls::Error::AlertReceived(alert)) if !self.used && is_about_certificate(alert) => {
                Unanswered::CertificateRefused(alert)
            }
            _ if self.gauge.take_written() => Unanswered::Lost(error),
            _ => Unanswered::Unwritten(error),
        }
    }
}

fn is_about_certificate(alert: AlertDescription) -> bool {
    use AlertDescription::*;
    matches!(
        alert,
        CertificateRequired
            | BadCertificate
            | UnsupportedCertificate
            | CertificateRevoked
            | CertificateExpired
            | CertificateUnknown
            | UnknownCA
            | AccessDenied
            | DecryptError
            | HandshakeFailure
    )
}

fn causes(error: &hyper::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    successors(Some(error as &(dyn Error + 'static)), |&error| error.source())
}

pub(super) fn io_cause(error: &hyper::Error) -> Option<&io::Error> {
    causes(error).find_map(|cause| cause.downcast_ref())
}

/// The error with its causes, which is where hyper keeps the particulars.
pub(super) fn describe(error: &hyper::Error) -> String {
    causes(error).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
