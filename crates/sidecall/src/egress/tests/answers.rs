//! Untidy, compressed, broken and oversized answers.

use async_compression::Level::Fastest;
use async_compression::tokio::bufread::{BrotliEncoder, DeflateEncoder, GzipEncoder, ZlibEncoder};
use sidecall_core::attempt::MAX_BODY_BYTES;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::*;

const TEXT: &[u8] = br#"{"free":["15:00","15:30"]}"#;

async fn packed(mut encoder: impl AsyncRead + Unpin) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoder.read_to_end(&mut bytes).await.unwrap();
    bytes
}

async fn gzip(bytes: &[u8]) -> Vec<u8> {
    packed(GzipEncoder::with_quality(bytes, Fastest)).await
}

fn encoded(status: u16, coding: &str, body: impl AsRef<[u8]>) -> Reply {
    Reply::new(status, &format!("Content-Encoding: {coding}\r\n"), body)
}

async fn ending_for(reply: Reply) -> Ending {
    attempt(&client(), &post(&Server::start([reply]).await.url)).await
}

#[tokio::test]
async fn untidy_answers_are_read() {
    // The answer, and whether its connection can be used again.
    let cases = [
        ("HTTP/1.0 200 OK\r\n\r\nyes", false),
        ("HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\nyes", false),
        ("HTTP/1.0 200 OK\r\nConnection: keep-alive\r\nContent-Length: 3\r\n\r\nyes", true),
        ("HTTP/1.1 200\nContent-Length: 3\n\nyes", true),
        ("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;x=y\r\ny\r\n2\r\nes\r\n0\r\nA: b\r\n\r\n", true),
        (
            "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 X\r\nA: b\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nyes",
            true,
        ),
        ("HTTP/1.1 200 OK\r\nA : b\r\nC: d\r\n e\r\nno colon\r\nContent-Length: 3\r\n\r\nyes", true),
        ("HTTP/1.1 200 OK\r\nContent-Encoding: UTF-8\r\nContent-Length: 3\r\n\r\nyes", true),
        ("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 3\r\n\r\nyes", false),
    ];
    for (text, reusable) in cases {
        let reply = if reusable { Reply::raw(text) } else { Reply::raw(text).then_close() };
        for client in quiet_and_crowded(None) {
            let server = Server::start([reply.clone()]).await;
            for _ in 0..2 {
                assert_eq!(answer(attempt(&client, &post(&server.url)).await).body, "yes", "{text}");
            }
            assert_eq!(server.connections_used(), [1, if reusable { 1 } else { 2 }], "{text}");
        }
    }
}

#[tokio::test]
async fn bytes_past_the_end_of_one_answer_are_not_taken_for_the_next() {
    let surplus = "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\naHTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nx";
    let (server, client) = (Server::start([Reply::raw(surplus), Reply::new(200, "", "b")]).await, client());
    for wanted in ["a", "b"] {
        assert_eq!(answer(attempt(&client, &post(&server.url)).await).body, wanted);
    }
}

#[tokio::test]
async fn compressed_bodies_are_unpacked_and_keep_their_connection() {
    let cases = [
        ("gzip", gzip(TEXT).await),
        ("X-GZIP", [gzip(&TEXT[..5]).await, gzip(&TEXT[5..]).await, b"\n".to_vec()].concat()),
        ("deflate", packed(ZlibEncoder::new(TEXT)).await),
        ("deflate", packed(DeflateEncoder::new(TEXT)).await),
        ("br", packed(BrotliEncoder::new(TEXT)).await),
        ("gzip, br", packed(BrotliEncoder::new(&gzip(TEXT).await[..])).await),
    ];
    let (server, client) =
        (Server::start(cases.iter().map(|(coding, body)| encoded(200, coding, body))).await, client());
    for (coding, _) in &cases {
        assert_eq!(answer(attempt(&client, &post(&server.url)).await).body, TEXT, "{coding}");
    }
    assert_eq!(server.tally().opened, 1);
    assert_eq!(answer(ending_for(encoded(200, "gzip", "")).await).body, "");
}

#[tokio::test]
async fn a_broken_answer_is_no_success_but_an_error_status_stands() {
    let whole = gzip(TEXT).await;
    let cut_short =
        |status, headers| Reply::raw(format!("HTTP/1.1 {status} X\r\n{headers}\r\n\r\n5\r\nab")).then_close();
    let cases = [
        (encoded(200, "gzip", TEXT), "maybe sent: bad_response"),
        (encoded(200, "gzip", &whole[..whole.len() - 12]), "maybe sent: bad_response"),
        (encoded(200, "br", TEXT), "maybe sent: bad_response"),
        (encoded(200, "zstd", TEXT), "maybe sent: bad_response"),
        (encoded(200, "gzip,gzip,gzip", &whole), "maybe sent: bad_response"),
        (Reply::raw("220 mail ready\r\n"), "maybe sent: bad_response"),
        (Reply::raw("HTTP/1.1 200 OK\r\nContent-").then_close(), "maybe sent: connection_lost"),
        (cut_short(200, "Content-Length: 9"), "maybe sent: connection_lost"),
        (cut_short(200, "Transfer-Encoding: chunked"), "maybe sent: connection_lost"),
        (cut_short(409, "Content-Length: 9"), "409"),
        (encoded(422, "gzip", TEXT), "422"),
        (Reply::raw("HTTP/1.1 101 X\r\nUpgrade: websocket\r\n\r\n"), "101"),
    ];
    for (index, (reply, wanted)) in cases.into_iter().enumerate() {
        let server = Server::start([reply]).await;
        for client in quiet_and_crowded(None) {
            assert_eq!(gist(&attempt(&client, &post(&server.url)).await), wanted, "case {index}");
        }
    }
}

#[tokio::test]
async fn the_cap_is_exact_and_needs_no_end_of_the_body() {
    let (most, too_much) = (vec![b'x'; MAX_BODY_BYTES], vec![b'x'; MAX_BODY_BYTES + 1]);
    let unended = |head: &str, body: &[u8]| Reply::raw([head.as_bytes(), b"\r\n\r\n", body].concat());
    assert_eq!(answer(ending_for(Reply::new(200, "", &most)).await).body.len(), MAX_BODY_BYTES);
    let refused = [
        unended("HTTP/1.1 200 OK\r\nContent-Length: 8388609", b""),
        unended("HTTP/1.0 200 OK", &too_much),
        unended("HTTP/1.0 200 OK\r\nContent-Encoding: gzip", &gzip(&too_much).await),
    ];
    for reply in refused {
        let ending = ending_for(reply).await;
        assert_eq!(gist(&ending), "maybe sent: bad_response");
        assert!(failure(ending).message.contains("larger than 8 MiB"));
    }
    assert!(answer(ending_for(unended("HTTP/1.0 500 X", &too_much)).await).body.starts_with(b"xxx"));
}

#[tokio::test]
async fn a_tenant_that_has_its_share_of_the_node_waits_with_large_answers_alone() {
    let egress = Egress::new(None).unwrap();
    let [greedy, other] = [(); 2].map(|()| egress.client(loopback()));
    let large = Server::start([Reply::new(200, "", vec![b'x'; 300_000])]).await;
    let (request, small) = (post(&large.url), Server::start([Reply::ok()]).await);
    let network = greedy.route(request.blueprint.origin(), None).dialer.network.clone();
    let share = Vec::from_iter(std::iter::from_fn(|| network.node.answers.try_claim(network.holder, 300_000)));

    let mut waiting = std::pin::pin!(attempt(&greedy, &request));
    let others = async {
        eventually(|| !large.seen().is_empty()).await;
        [gist(&attempt(&other, &request).await), gist(&attempt(&greedy, &post(&small.url)).await)]
    };
    tokio::select! {
        ending = &mut waiting => panic!("{}", gist(&ending)),
        endings = others => assert_eq!(endings, ["200", "200"]),
    }
    drop(share);
    assert_eq!(answer(waiting.await).body.len(), 300_000);
}
