//! Idle and warm connections.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use futures_util::future::join_all;
use tokio::time::Instant;

use super::server::Options;
use super::*;

const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn closing_after(idle: Duration) -> Options {
    Options { idle_limit: Some(idle), ..Options::default() }
}

fn hold(client: &Client, request: &Request, holder: u64) {
    client.keep_warm(&request.blueprint, Instant::now() + PATIENCE, holder);
}

#[tokio::test]
async fn tenants_share_no_connection_and_take_theirs_with_them() {
    let (server, egress) = (Server::start([Reply::ok()]).await, Egress::new(None).unwrap());
    let clients = [egress.client(loopback()), egress.client(loopback())];
    for client in clients.iter().chain(&clients) {
        attempt(client, &post(&server.url)).await;
    }
    assert_eq!(server.connections_used(), [1, 2, 1, 2]);
    hold(&clients[0], &post(&server.url), 1);
    drop(clients);
    eventually(|| server.tally().closed == 2).await;
}

#[tokio::test]
async fn a_close_that_the_runtime_has_not_heard_of_is_still_noticed() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let request = get(&format!("http://{}", listener.local_addr().unwrap()), Effect::Write);
    let (hand_over, sockets) = mpsc::sync_channel(1);
    let server = std::thread::spawn(move || {
        for mut tcp in listener.incoming().take(2).map(Result::unwrap) {
            BufReader::new(&tcp).lines().find(|line| line.as_ref().unwrap().is_empty());
            tcp.write_all(b"HTTP/1.1 204 X\r\n\r\n").unwrap();
            hand_over.send(tcp).unwrap();
        }
    });
    let client = client();
    assert_eq!(gist(&attempt(&client, &request).await), "204");
    drop(sockets.recv().unwrap());
    // Blocks the runtime, as heavy load would.
    std::thread::sleep(ms(20));
    assert_eq!(gist(&attempt(&client, &request).await), "204");
    server.join().unwrap();
}

#[tokio::test]
async fn a_request_moves_off_a_connection_that_was_closed_unannounced() {
    let (server, client) = (Server::start([Reply::ok().then_close()]).await, client());
    for round in 1..=3 {
        let trace = Trace::default();
        assert_eq!(gist(&client.attempt(&post(&server.url), &trace).await), "200");
        assert_eq!(trace.take_exchanges().len(), 1);
        eventually(|| server.tally().closed == round).await;
        sleep(ms(1)).await;
    }
    assert_eq!(server.connections_used(), [1, 2, 3]);
}

#[tokio::test]
async fn a_connection_is_retired_before_the_hinted_time() {
    let (server, client) = (Server::start([Reply::new(200, "Keep-Alive: timeout=1\r\n", "")]).await, client());
    attempt(&client, &post(&server.url)).await;
    sleep(ms(800)).await;
    attempt(&client, &post(&server.url)).await;
    assert_eq!(server.connections_used(), [1, 2]);
    eventually(|| server.tally().closed == 2).await;
}

#[tokio::test]
async fn a_close_that_was_seen_shortens_the_next_connections_life() {
    let (server, client) = (Server::with(closing_after(ms(600)), [Reply::ok()]).await, client());
    for pause in [800, 500, 0] {
        assert_eq!(gist(&attempt(&client, &post(&server.url)).await), "200");
        sleep(ms(pause)).await;
    }
    assert_eq!(server.connections_used(), [1, 2, 3]);
}

#[tokio::test]
async fn a_dispatch_takes_the_connection_that_is_being_opened() {
    let (server, client) = (Server::start([Reply::ok()]).await, client());
    let request = post(&server.url);
    (0..100).for_each(|holder| hold(&client, &request, holder));
    assert_eq!(gist(&attempt(&client, &request).await), "200");
    assert_eq!(server.connections_used(), [1]);
}

#[tokio::test]
async fn warm_connections_are_replaced_until_the_last_call_ends() {
    let (server, client) = (Server::with(closing_after(ms(700)), [Reply::ok()]).await, client());
    let request = post(&server.url);
    hold(&client, &request, 1);
    hold(&client, &request, 2);
    client.release_warm(1);
    eventually(|| server.tally().opened == 3).await;
    client.release_warm(2);
    eventually(|| server.tally().closed == 3).await;
    sleep(ms(700)).await;
    assert_eq!((server.tally().opened, server.seen().len()), (3, 0));
}

#[tokio::test]
async fn an_origin_that_drops_every_connection_is_dialled_ever_more_rarely() {
    let (server, client) = (Server::with(closing_after(ms(0)), [Reply::ok()]).await, client());
    client.keep_warm(&post(&server.url).blueprint, Instant::now() + ms(3000), 1);
    sleep(ms(3000)).await;
    // At 0, 0.5 and 1.5 s at the earliest.
    assert!((1..=3).contains(&server.tally().opened), "{}", server.tally().opened);
}

#[tokio::test]
async fn a_server_with_one_worker_is_not_kept_waiting_on_an_old_connection() {
    let (options, client) = (Options { one_at_a_time: true, ..Options::default() }, client());
    let server = Server::with(options, [Reply::ok()]).await;
    let request = post(&server.url);
    hold(&client, &request, 1);
    // By now the first connection has been replaced.
    sleep(ms(1700)).await;
    assert_eq!(gist(&timeout(ms(5000), attempt(&client, &request)).await.unwrap()), "200");
}

/// How many of a call's writes are lost when each comes within 100 ms of the server's idle limit.
async fn writes_lost(limit: Duration, warm: bool, seed: u64) -> usize {
    let options = Options { close_lag: ms(50), ..closing_after(limit) };
    let (server, client) = (Server::with(options, [Reply::ok()]).await, client());
    let request = post(&server.url);
    if warm {
        client.keep_warm(&request.blueprint, Instant::now() + limit * 20, 1);
    }
    let mut lost = 0;
    for write in 0..10 {
        sleep(limit - ms(100) + ms((seed * 10 + write) * 37 % 200)).await;
        lost += usize::from(matches!(attempt(&client, &request).await, Ending::MaybeSent(_)));
    }
    lost
}

#[tokio::test]
#[ignore = "a measurement that takes a minute"]
async fn how_often_a_write_meets_a_closing_connection() {
    let cases = [1, 2, 3, 5].into_iter().flat_map(|seconds| [(seconds, false), (seconds, true)]);
    join_all(cases.map(|(seconds, warm)| async move {
        let calls = (0..20).map(|seed| writes_lost(Duration::from_secs(seconds), warm, seed));
        let lost: usize = join_all(calls).await.into_iter().sum();
        println!("idle limit {seconds} s, warm {warm}: {lost} of 200 writes lost");
        assert!(seconds < 2 || lost == 0);
    }))
    .await;
}
