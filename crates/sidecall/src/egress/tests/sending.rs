//! What goes out, what counts as sent, and what the trace shows of it.

use sidecall_core::attempt::MAX_LOGGED_BODY_BYTES;
use sidecall_core::secret::MASK;
use tokio::net::TcpSocket;

use super::*;
use crate::egress::preview;

#[tokio::test]
async fn the_request_has_the_usual_headers_unless_the_tool_sets_them() {
    let server = Server::start([Reply::ok()]).await;
    let request = request_with(&format!("{}//book?a=%2b", server.url), |spec| {
        spec.headers.push(("accept".to_owned(), Text::plain("text/plain")));
    });
    client().attempt(&request, &Trace::new(Some("00-ab-cd-01".parse().unwrap()))).await;
    let seen = server.seen().remove(0);
    assert_eq!((seen.line(), seen.body.as_str()), ("POST //book?a=%2b", r#"{"n":1}"#));
    let wanted = [
        ("Host", &format!("127.0.0.1:{}", server.port)[..]),
        ("User-Agent", concat!("sidecall/", env!("CARGO_PKG_VERSION"))),
        ("Accept", "text/plain"),
        ("Accept-Encoding", "gzip, deflate, br"),
        ("Traceparent", "00-ab-cd-01"),
        ("X-Api-Key", API_KEY),
    ];
    for (name, value) in wanted {
        assert_eq!(seen.header(name), Some(value), "{name}");
    }
}

#[tokio::test]
async fn loopback_is_refused_however_it_is_spelled() {
    let server = Server::start([Reply::ok()]).await;
    let guarded = Egress::new(None).unwrap().client(Allow::default());
    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
        let request = post(&format!("http://{host}:{}/", server.port));
        guarded.keep_warm(&request.blueprint, tokio::time::Instant::now() + PATIENCE, 1);
        assert_eq!(gist(&attempt(&guarded, &request).await), "not sent: blocked_address", "{host}");
        assert_eq!(gist(&attempt(&client(), &request).await), "200", "{host}");
    }
    assert_eq!(server.tally().opened, 5);
}

#[tokio::test]
async fn a_refused_connection_sent_nothing() {
    let deaf = TcpSocket::new_v4().unwrap();
    deaf.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let trace = Trace::default();
    let ending = client().attempt(&post(&format!("http://{}/", deaf.local_addr().unwrap())), &trace).await;
    assert_eq!((gist(&ending).as_str(), trace.sent()), ("not sent: unreachable", false));
    assert_eq!(trace.take_exchanges().iter().map(|exchange| exchange.status).collect::<Vec<_>>(), [None]);
}

#[tokio::test]
async fn a_request_lost_on_a_reused_connection_is_not_sent_again() {
    for client in quiet_and_crowded(None) {
        let server = Server::start([Reply::ok(), Reply::hang_up(), Reply::ok()]).await;
        attempt(&client, &post(&server.url)).await;
        assert_eq!(gist(&attempt(&client, &post(&server.url)).await), "maybe sent: connection_lost");
        assert_eq!(server.connections_used(), [1, 1]);
    }
}

#[tokio::test]
async fn a_body_larger_than_the_sockets_buffers_arrives_whole() {
    let server = Server::start([Reply::ok()]).await;
    let mut request = request_with(&server.url, |spec| spec.dialect = Dialect::Unsigned);
    request.body = vec![b'x'; 12 << 20].into();
    for client in quiet_and_crowded(None) {
        assert_eq!(gist(&attempt(&client, &request).await), "200");
    }
    assert_eq!(server.seen().iter().map(|seen| seen.body.len()).collect::<Vec<_>>(), [12 << 20; 2]);
}

#[tokio::test]
async fn a_stopped_attempt_sends_nothing() {
    let (server, trace) = (Server::start([Reply::ok()]).await, Trace::default());
    trace.stop();
    assert_eq!(gist(&client().attempt(&post(&server.url), &trace).await), "not sent: cancelled");
    eventually(|| server.tally().closed == 1).await;
    assert!(!trace.sent() && server.seen().is_empty());
}

#[tokio::test]
async fn a_dropped_attempt_closes_its_connection_and_leaves_its_trace() {
    let (server, client, trace) = (Server::start([Reply::raw("")]).await, client(), Trace::default());
    let request = post(&server.url);
    tokio::select! {
        ending = client.attempt(&request, &trace) => panic!("{ending:?}"),
        () = eventually(|| !server.seen().is_empty()) => {}
    }
    eventually(|| server.tally().closed == 1).await;
    let exchange = trace.take_exchanges().remove(0);
    assert!(trace.sent() && exchange.status.is_none() && exchange.timings.wait > 0, "{exchange:?}");
}

#[tokio::test]
async fn secrets_and_signatures_are_masked_also_where_they_are_echoed() {
    let signature = post("http://127.0.0.1/").headers(&http::Method::POST, "/", br#"{"n":1}"#, clock::now());
    let signature = signature["x-thunderphone-signature"].to_str().unwrap();
    let echo = format!("bad key {API_KEY} or signature {signature}");
    let headers = format!("Set-Cookie: session=1\r\nX-Echo: {echo}\r\n");
    let server = Server::start([Reply::new(403, &headers, echo.repeat(3000))]).await;
    let url = Text::expand(&format!("{}/?key=${{KEY}}", server.url), &|_| Some("short".to_owned())).unwrap();
    let (request, trace) = (request_with(&server.url, |spec| spec.url = url), Trace::default());
    client().attempt(&request, &trace).await;

    assert_eq!(trace.mask(&request, &echo), format!("bad key {MASK} or signature {MASK}"));
    let exchange = trace.take_exchanges().remove(0);
    assert_eq!((exchange.status, exchange.response_body.len()), (Some(403), MAX_LOGGED_BODY_BYTES));
    let shown = preview(&request, clock::now());
    assert_eq!((&shown.url, &shown.request_headers), (&exchange.url, &exchange.request_headers));
    let text = format!("{exchange:?}");
    for secret in [API_KEY, signature, "short", "session=1"] {
        assert!(!text.contains(secret), "{secret}");
    }
}

#[test]
fn the_future_that_a_waiting_dispatch_holds_is_small() {
    let (client, request, trace) = (client(), post("http://127.0.0.1/"), Trace::default());
    let size = size_of_val(&client.attempt(&request, &trace));
    assert!(size <= 1024, "{size} bytes");
}
