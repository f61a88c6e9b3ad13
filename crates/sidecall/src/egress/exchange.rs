//! One request and its answer. This is where "not sent" and "may have been sent" are told apart.

use std::sync::Arc;

use bytes::Bytes;
use http::Response;
use hyper::body::Incoming;
use sidecall_core::attempt::{Answer, Ending};
use sidecall_core::outcome::{ErrorCode, Failure};

use super::body::{Sink, Source, Unreadable};
use super::connection::{Connection, Unanswered, WireRequest, describe};
use super::lifetime;
use super::route::Route;
use super::trace::{Phase, Trace};

/// With fewer exchanges than this in progress on the node, waiting for others would only add latency.
const BURST: usize = 8;
/// With more exchanges than this in progress on the node, their memory matters more than a few microseconds.
pub(super) const CROWD: usize = 128;

/// Sends what `prepare` gives, at most once. It is called again if an idle connection turns out to be closed before
/// any byte has left. Only an `action` counts as sent in the trace, and only an action is held back by a stop.
pub(super) async fn run(
    route: &Arc<Route>,
    trace: &Trace,
    action: bool,
    mut prepare: impl FnMut() -> WireRequest,
) -> Ending {
    let busy = route.dialer.network.node.busy.clone();
    let failure = loop {
        let request = Box::new(prepare());
        if Arc::strong_count(&busy) >= BURST {
            // A lone write often finds its reader asleep, and waking another core can cost more than the write. So
            // the exchanges that are ready catch up, and go out back to back.
            tokio::task::yield_now().await;
        }
        let (mut connection, was_idle) = match route.take_idle() {
            Some(connection) => (connection, true),
            None => match Box::pin(route.open(trace)).await {
                Ok(connection) => (connection, false),
                Err(failure) => break Ending::NotSent(failure),
            },
        };
        if action && !trace.may_send() {
            break Ending::NotSent(Failure::new(ErrorCode::Cancelled, "the dispatch was stopped before it was sent"));
        }
        trace.enter(Phase::Wait);
        let cause = match connection.send(request, Arc::strong_count(&busy) > CROWD).await {
            Ok(response) => return Box::pin(read(route, trace, connection, response)).await,
            Err(Unanswered::Lost(error)) => break Ending::MaybeSent(unanswered(route, &error)),
            Err(Unanswered::Unwritten) if was_idle => None,
            Err(Unanswered::Unwritten) => Some("it closed the connection at once".to_owned()),
            Err(Unanswered::CertificateRefused(alert)) => {
                Some(format!("TLS failed: it wants a `client_certificate` that it trusts ({alert:?})"))
            }
        };
        if action {
            trace.unsent();
        }
        match cause {
            Some(cause) => break Ending::NotSent(route.dialer.unreachable(cause)),
            None => trace.discard(),
        }
    };
    trace.finish(Bytes::new());
    failure
}

fn unanswered(route: &Route, error: &hyper::Error) -> Failure {
    let (origin, cause) = (&route.dialer.origin, describe(error));
    if error.is_parse() {
        Failure::new(ErrorCode::BadResponse, format!("the answer from {origin} is not valid HTTP/1: {cause}"))
    } else {
        Failure::new(
            ErrorCode::ConnectionLost,
            format!("the connection to {origin} was lost before an answer: {cause}"),
        )
    }
}

async fn read(
    route: &Arc<Route>,
    trace: &Trace,
    mut connection: Box<Connection>,
    response: Response<Incoming>,
) -> Ending {
    let (head, body) = response.into_parts();
    trace.answered(head.status, &head.headers);
    let mut sink = Sink::new(&route.dialer.network);
    let read = sink.read(&head, Source::new(&mut connection, &head, body)).await;
    let body = sink.take();
    trace.finish(body.clone());
    match read {
        Ok(()) if connection.is_ready() => route.put_back(connection, lifetime::hint(&head.headers)),
        // Any other status says what happened without its body.
        Err(error) if head.status.is_success() => {
            let code =
                if matches!(error, Unreadable::Lost(_)) { ErrorCode::ConnectionLost } else { ErrorCode::BadResponse };
            let message = format!("{} answered {}, but {error}", route.dialer.origin, head.status.as_u16());
            return Ending::MaybeSent(Failure::new(code, message));
        }
        _ => {}
    }
    Ending::Answered(Answer { status: head.status, headers: head.headers, body })
}
