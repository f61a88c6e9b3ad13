use std::sync::Arc;

use futures_util::future::join_all;
use sidecall_core::request::{Auth, OAuth2};

use super::*;

const CLIENT_SECRET: &str = "s+cret";

fn token(name: &str, expires_in: &str) -> Reply {
    Reply::new(200, "", format!(r#"{{"access_token":"{name}","expires_in":{expires_in}}}"#))
}

fn authorized(endpoint: &Server, issuer: &Server) -> Request {
    let settings = OAuth2 {
        token_url: format!("{}/token", issuer.url).parse().unwrap(),
        client_id: "id".to_owned(),
        client_secret: CLIENT_SECRET.to_owned(),
        scope: Some("a b".to_owned()),
    };
    request_with(&endpoint.url, |spec| spec.auth = Some(Auth::OAuth2(Arc::new(settings))))
}

fn bearers(endpoint: &Server) -> Vec<String> {
    endpoint.seen().iter().map(|seen| seen.header("Authorization").unwrap().replace("Bearer ", "")).collect()
}

#[tokio::test]
async fn one_fetch_serves_a_tenant_even_if_the_first_waiter_leaves() {
    let (gate, egress) = (Arc::default(), Egress::new(None).unwrap());
    let issuer = Server::start([token("a", "3600").after(&gate), token("b", "null")]).await;
    let endpoint = Server::start([Reply::ok()]).await;
    let (client, request) = (egress.client(loopback()), authorized(&endpoint, &issuer));
    tokio::select! {
        ending = attempt(&client, &request) => panic!("{ending:?}"),
        () = eventually(|| !issuer.seen().is_empty()) => gate.notify_one(),
    }
    join_all((0..3).map(|_| attempt(&client, &request))).await;
    attempt(&egress.client(loopback()), &request).await;
    assert_eq!(bearers(&endpoint), ["a", "a", "a", "b"]);
    let asked = issuer.seen().remove(0);
    assert_eq!(asked.body, "grant_type=client_credentials&scope=a+b");
    assert_eq!((asked.header("Authorization"), asked.header("X-Api-Key")), (Some("Basic aWQ6cyUyQmNyZXQ="), None));
}

#[tokio::test]
async fn a_401_renews_the_token_once() {
    let issuer = Server::start([token("first/token-value", "60"), token("second-token-value", "60")]).await;
    let endpoint = Server::start([Reply::new(401, "", r"no: first\/token-value, second-token-value")]).await;
    let trace = Trace::default();
    assert_eq!(gist(&client().attempt(&authorized(&endpoint, &issuer), &trace).await), "401");
    assert_eq!(bearers(&endpoint), ["first/token-value", "second-token-value"]);
    assert!(!format!("{:?}", trace.take_exchanges()).contains("token-value"));
}

#[tokio::test]
async fn a_token_is_replaced_before_it_expires() {
    let issuer = Server::start([token("a", "\"1\""), token("b", "60")]).await;
    let (endpoint, client) = (Server::start([Reply::ok()]).await, client());
    let request = authorized(&endpoint, &issuer);
    attempt(&client, &request).await;
    sleep(Duration::from_millis(760)).await;
    attempt(&client, &request).await;
    eventually(|| issuer.seen().len() == 2).await;
    sleep(Duration::from_millis(150)).await;
    attempt(&client, &request).await;
    assert_eq!((bearers(&endpoint).pop().unwrap().as_str(), issuer.seen().len()), ("b", 2));
}

#[tokio::test]
async fn an_issuer_that_wants_the_credentials_in_the_body_is_remembered() {
    let issuer = Server::start([Reply::new(400, "", ""), token("a", "0")]).await;
    let (endpoint, client) = (Server::start([Reply::ok()]).await, client());
    for _ in 0..2 {
        assert_eq!(gist(&attempt(&client, &authorized(&endpoint, &issuer)).await), "200");
    }
    let in_body = |seen: &server::Seen| seen.body.ends_with("&client_id=id&client_secret=s%2Bcret");
    assert_eq!(issuer.seen().iter().map(in_body).collect::<Vec<_>>(), [false, true, true]);
}

#[tokio::test]
async fn without_a_token_nothing_is_sent() {
    let endpoint = Server::start([Reply::ok()]).await;
    let refusal = format!(r#"{{"error":"invalid_client","error_description":"{CLIENT_SECRET}"}}"#);
    let cases = [
        (Reply::new(401, "", refusal), "401 with invalid_client"),
        (Reply::new(200, "", "[]"), "no `access_token`"),
        (token("a\\nb", "1e99"), "cannot be put into a header"),
        (Reply::moved(307, "/new"), "redirect"),
        (Reply::hang_up(), "lost"),
    ];
    for (reply, wanted) in cases {
        let ending = attempt(&client(), &authorized(&endpoint, &Server::start([reply]).await)).await;
        assert_eq!(gist(&ending), "not sent: unreachable");
        let message = failure(ending).message;
        assert!(message.contains(wanted) && !message.contains(CLIENT_SECRET), "{message}");
    }
    let issuer = Server::start([token("a", "60")]).await;
    let guarded = Egress::new(None).unwrap().client(Allow::parse([format!("127.0.0.1:{}", endpoint.port)]).unwrap());
    assert_eq!(gist(&attempt(&guarded, &authorized(&endpoint, &issuer)).await), "not sent: blocked_address");
    assert_eq!((endpoint.tally().opened, issuer.tally().opened), (0, 0));
}
