//! One HTTP/1 connection. It has no task: whoever holds it drives it, and dropping it closes it.

use std::error::Error;
use std::future::poll_fn;
use std::io;
use std::iter::successors;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::{Request, Response};
use http_body_util::Full;
use hyper::body::{Body, Incoming};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use rustls::AlertDescription;
use tokio::time::Instant;

use super::line::{Line, Progress, Stream};
use super::relay::Relay;
use super::socket::Gauge;

const MAX_HEAD_BYTES: usize = 128 * 1024;

pub(super) type WireRequest = Request<Full<Bytes>>;

pub(super) struct Connection {
    /// `None` once the connection has ended.
    session: Option<Box<Session>>,
    relay: Relay,
    gauge: Arc<Gauge>,
    progress: Arc<Progress>,
    pub(super) opened: Instant,
    pub(super) round_trip: Duration,
    /// Whether a request has been answered on it.
    pub(super) used: bool,
}

struct Session {
    sender: http1::SendRequest<Full<Bytes>>,
    driver: http1::Connection<TokioIo<Line>, Full<Bytes>>,
}

impl Session {
    fn new(line: Line) -> Box<Self> {
        let handshake = http1::Builder::new()
            .title_case_headers(true)
            .allow_spaces_after_header_name_in_responses(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .ignore_invalid_headers_in_responses(true)
            .max_buf_size(MAX_HEAD_BYTES)
            .writev(false)
            .handshake(TokioIo::new(line));
        let (sender, driver) = handshake.now_or_never().and_then(Result::ok).expect("HTTP/1 has nothing to negotiate");
        Box::new(Self { sender, driver })
    }
}

/// Why a request got no answer.
pub(super) enum Unanswered {
    /// No byte of it left.
    Unwritten,
    /// A TLS 1.3 server judges the client's certificate after the client has finished its handshake, and reads no
    /// request before that.
    CertificateRefused(AlertDescription),
    /// It may have arrived.
    Lost(hyper::Error),
}

impl Connection {
    pub(super) fn new(stream: Stream, gauge: Arc<Gauge>, round_trip: Duration) -> Box<Self> {
        let line = Line::new(stream);
        let (progress, opened) = (line.progress.clone(), Instant::now());
        let (session, relay) = (Some(Session::new(line)), Relay::new());
        Box::new(Self { session, relay, gauge, progress, opened, round_trip, used: false })
    }

    /// Sends the request and waits for the head of its answer. `frugal` spends a little time to wait in less memory.
    pub(super) async fn send(
        &mut self,
        request: Box<WireRequest>,
        frugal: bool,
    ) -> Result<Response<Incoming>, Unanswered> {
        self.gauge.take_written();
        self.progress.restart();
        let mut response = Box::pin(self.session.as_mut().ok_or(Unanswered::Unwritten)?.sender.send_request(*request));
        if frugal && let Some(mut line) = poll_fn(|cx| Poll::Ready(self.take_line_if_only_waiting(cx))).await {
            drop(response);
            line.wait_for_answer().await;
            let stand_in = WireRequest::default();
            response = Box::pin(self.session.insert(Session::new(*line)).sender.send_request(stand_in));
        }
        let head = poll_fn(|cx| {
            self.relay.poll(cx, |cx| {
                drive(&mut self.session, cx);
                response.as_mut().poll(cx)
            })
        });
        let head = head.await.map_err(|error| self.explain(error))?;
        self.used = true;
        Ok(head)
    }

    fn take_line_if_only_waiting(&mut self, cx: &mut Context<'_>) -> Option<Box<Line>> {
        drive(&mut self.session, cx);
        let session = self.session.take_if(|_| self.progress.is_only_waiting())?;
        Some(Box::new(session.driver.into_parts().io.into_inner()))
    }

    /// The next piece of the answer's body.
    pub(super) fn poll_body(
        &mut self,
        body: &mut Incoming,
        cx: &mut Context<'_>,
    ) -> Poll<Option<hyper::Result<Bytes>>> {
        let frame = self.relay.poll(cx, |cx| match Pin::new(&mut *body).poll_frame(cx) {
            Poll::Pending => {
                drive(&mut self.session, cx);
                Pin::new(body).poll_frame(cx)
            }
            frame => frame,
        });
        // Trailers hold no data.
        frame.map_ok(|frame| frame.into_data().unwrap_or_default())
    }

    /// Whether it can take a request, going by what it had read when it was last driven.
    pub(super) fn is_ready(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.sender.is_ready())
    }

    /// Reads what has arrived while it was idle. Anything but TLS housekeeping ends it.
    pub(super) fn is_still_open(&mut self) -> bool {
        drive(&mut self.session, &mut Context::from_waker(Waker::noop()));
        self.session.is_some()
    }

    /// As [`Self::is_still_open`], but up to date at the cost of a system call.
    pub(super) fn is_open_now(&mut self) -> bool {
        self.gauge.probe();
        self.is_still_open()
    }

    fn explain(&self, error: hyper::Error) -> Unanswered {
        match io_cause(&error).and_then(|cause| cause.get_ref()?.downcast_ref()) {
            Some(&rustls::Error::AlertReceived(alert)) if !self.used && is_about_certificate(alert) => {
                Unanswered::CertificateRefused(alert)
            }
            _ if self.gauge.take_written() => Unanswered::Lost(error),
            _ => Unanswered::Unwritten,
        }
    }
}

fn drive(session: &mut Option<Box<Session>>, cx: &mut Context<'_>) {
    // A shutdown would write to the socket, which would look like a request that left.
    session.take_if(|session| session.driver.poll_without_shutdown(cx).is_ready());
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
