use std::sync::Arc;

use super::*;

const SIGNATURE: &str = "X-Thunderphone-Signature-V2";

#[tokio::test]
async fn a_307_at_home_is_sent_again_and_signed_again() {
    let (server, trace) = (Server::start([Reply::moved(307, "/book/"), Reply::ok()]).await, Trace::default());
    assert_eq!(gist(&client().attempt(&post(&format!("{}/book", server.url)), &trace).await), "200");
    let [first, second] = server.seen().try_into().unwrap();
    assert_eq!((second.line(), &second.body, second.header("X-Api-Key")), ("POST /book/", &first.body, Some(API_KEY)));
    assert_ne!(first.header(SIGNATURE).unwrap(), second.header(SIGNATURE).unwrap());
    let statuses: Vec<_> = trace.take_exchanges().iter().map(|exchange| exchange.status).collect();
    assert_eq!(statuses, [Some(307), Some(200)]);
}

#[tokio::test]
async fn the_result_of_an_action_is_fetched_without_the_tools_headers() {
    let page = Reply::new(200, "Content-Type: text/html\r\n", "<p>Sign in");
    let cases = [
        (Reply::ok(), "200"),
        (page, "maybe sent: bad_response"),
        (Reply::new(404, "", ""), "maybe sent: bad_response"),
        (Reply::hang_up(), "maybe sent: bad_response"),
        (Reply::moved(307, "/again"), "maybe sent: bad_response"),
    ];
    for (reply, wanted) in cases {
        let results = Server::start([reply]).await;
        let script = Server::start([Reply::moved(303, &format!("{}/result?k=1", results.url))]).await;
        let trace = Trace::new(Some("00-ab-cd-01".parse().unwrap()));
        assert_eq!(gist(&client().attempt(&post(&script.url), &trace).await), wanted);
        let fetch = results.seen().remove(0);
        assert_eq!((fetch.line(), fetch.head.trim().lines().count()), ("GET /result?k=1", 5), "{}", fetch.head);
        assert!(trace.sent() && script.seen().len() == 1 && results.seen().len() <= 3);
    }
}

#[tokio::test]
async fn a_get_that_acts_has_run_once_it_redirects_to_its_result() {
    for (effect, wanted) in [(Effect::Read, "429"), (Effect::Write, "maybe sent: bad_response")] {
        let server = Server::start([Reply::moved(303, "/result"), Reply::new(429, "", "")]).await;
        assert_eq!(gist(&attempt(&client(), &get(&server.url, effect)).await), wanted);
    }
}

#[tokio::test]
async fn a_redirect_that_is_not_followed_is_the_answer() {
    let other = Server::start([Reply::ok()]).await;
    for (status, path) in [(301, "/new"), (307, "/new"), (302, "/book/")] {
        let server = Server::start([Reply::moved(status, &format!("{}{path}", other.url))]).await;
        assert_eq!(gist(&attempt(&client(), &post(&format!("{}/book", server.url))).await), status.to_string());
    }
    assert_eq!(other.tally().opened, 0);

    let circle = Server::start([Reply::moved(308, "/again")]).await;
    assert_eq!(gist(&attempt(&client(), &post(&circle.url)).await), "308");
    assert_eq!(circle.seen().len(), 4);
}

#[tokio::test]
async fn each_hop_is_guarded() {
    let closed = Server::start([Reply::ok()]).await;
    let open = Server::start([Reply::moved(302, &format!("{}/inside", closed.url))]).await;
    let client = Egress::new(None).unwrap().client(Allow::parse([format!("127.0.0.1:{}", open.port)]).unwrap());
    let cases = [
        (get(&open.url, Effect::Read), "not sent: blocked_address"),
        (get(&open.url, Effect::Write), "maybe sent: bad_response"),
        (post(&open.url), "maybe sent: bad_response"),
    ];
    for (request, wanted) in cases {
        let ending = attempt(&client, &request).await;
        assert_eq!(gist(&ending), wanted);
        assert!(failure(ending).message.contains("--allow"));
    }
    assert_eq!(closed.tally().opened, 0);
}

#[tokio::test]
async fn after_a_stop_a_result_is_fetched_but_the_action_is_not_sent_again() {
    for (status, wanted, requests, sent) in [(307, "not sent: cancelled", 1, false), (303, "200", 2, true)] {
        let (gate, client, trace) = (Arc::default(), client(), Trace::default());
        let server = Server::start([Reply::moved(status, "/next").after(&gate), Reply::ok()]).await;
        let request = post(&server.url);
        let stop = async {
            eventually(|| !server.seen().is_empty()).await;
            trace.stop();
            gate.notify_one();
        };
        let (ending, ()) = tokio::join!(client.attempt(&request, &trace), stop);
        assert_eq!((gist(&ending).as_str(), server.seen().len(), trace.sent()), (wanted, requests, sent));
    }
}
