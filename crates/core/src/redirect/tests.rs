use http::{HeaderMap, HeaderName, HeaderValue};

use super::Unfollowed::*;
use super::*;

fn answer(status: u16, name: HeaderName, value: &str, body: &'static str) -> Answer {
    let headers = HeaderMap::from_iter([(name, HeaderValue::from_bytes(value.as_bytes()).unwrap())]);
    Answer { status: status.try_into().unwrap(), headers, body: body.into() }
}

fn redirect(method: &str, status: u16, location: &str, followed: usize) -> Option<Redirect> {
    let from = Url::parse("https://a.test/v1/book?x=1").unwrap();
    read(&method.parse().unwrap(), &from, &answer(status, LOCATION, location, ""), followed)
}

#[test]
fn each_status_and_method_has_its_rule() {
    let cases = [
        ("GET", 301, "https://b.test/", false, Ok("https://b.test/")),
        ("GET", 302, "next", true, Ok("https://a.test/v1/next")),
        ("GET", 302, "//b.test/v1/book?x=1", false, Ok("https://b.test/v1/book?x=1")),
        ("GET", 307, "//b.test/ü x", false, Ok("https://b.test/%C3%BC%20x")),
        ("GET", 308, "http://a.test/", false, Err(Downgrade)),
        ("GET", 301, "file:///tmp/x", false, Err(NotHttp)),
        ("GET", 301, "https://[", false, Err(NotHttp)),
        ("POST", 307, "/v2/book", false, Ok("https://a.test/v2/book")),
        ("PUT", 308, "https://A.test:443/v1/book/", false, Ok("https://a.test/v1/book/")),
        ("POST", 307, "https://b.test/v1/book", false, Err(OtherOrigin)),
        ("DELETE", 308, "https://a.test:8443/v1/book", false, Err(OtherOrigin)),
        ("POST", 301, "/new", false, Err(LosesBody)),
        ("POST", 302, "https://b.test/result", true, Ok("https://b.test/result")),
        ("PATCH", 303, "?x=2", true, Ok("https://a.test/v1/book?x=2")),
        ("POST", 303, "http://a.test/result", true, Err(Downgrade)),
        ("POST", 302, "/v1/book/?x=1#top", false, Err(LosesBody)),
        ("POST", 303, "https://www.a.test/v1/book?x=1", false, Err(LosesBody)),
        ("POST", 302, "", false, Err(LosesBody)),
    ];
    for (method, status, location, to_result, target) in cases {
        let wanted = Redirect { to_result, target: target.map(|url| Url::parse(url).unwrap()) };
        assert_eq!(redirect(method, status, location, 0), Some(wanted), "{method} {status} {location}");
    }
}

#[test]
fn the_fourth_redirect_is_not_followed() {
    assert!(redirect("POST", 303, "/result", 2).unwrap().target.is_ok());
    assert_eq!(redirect("POST", 303, "/result", 3), Some(Redirect { to_result: true, target: Err(TooMany) }));
}

#[test]
fn other_answers_are_no_redirects() {
    for status in [201, 300, 304, 305, 401] {
        assert_eq!(redirect("GET", status, "/elsewhere", 0), None, "{status}");
    }
    let from = Url::parse("https://a.test/").unwrap();
    assert_eq!(read(&Method::POST, &from, &answer(302, CONTENT_TYPE, "text/plain", ""), 0), None);
}

#[test]
fn a_page_is_known_by_its_label_or_its_start() {
    let cases = [
        ("Text/HTML; charset=utf-8", "<form>Sign in</form>", true),
        ("application/json", "\u{feff}\n<!DOCTYPE HTML><p>", true),
        ("text/html", " {\"id\": 7}", false),
        ("text/plain", "booked", false),
        ("application/xml", "<booking/>", false),
    ];
    for (kind, body, page) in cases {
        assert_eq!(is_web_page(&answer(200, CONTENT_TYPE, kind, body)), page, "{kind} {body}");
    }
}
