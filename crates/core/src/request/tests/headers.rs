use http::HeaderMap;
use proptest::prelude::*;

use super::*;
use crate::dialect::{Dialect, RequestFormat};
use crate::retry::Effect;
use crate::testing::seeded;

const KEY: &str = "idempotency-key: 00112233-4455-6677-8899-aabbccddeeff";
const JSON: &str = "content-type: application/json";

fn first_hop(request: &Request) -> HeaderMap {
    request.headers(&request.method, &request.target, &request.body, STAMP.now)
}

/// `name: value` lines, with `!` after a name whose value is sensitive.
fn lines(request: &Request) -> Vec<String> {
    let line = |(name, value): (_, &http::HeaderValue)| {
        format!("{name}{}: {}", if value.is_sensitive() { "!" } else { "" }, String::from_utf8_lossy(value.as_bytes()))
    };
    first_hop(request).iter().map(line).collect()
}

fn names(request: &Request) -> String {
    Vec::from_iter(first_hop(request).keys().map(|name| name.as_str())).join(" ")
}

fn signed(dialect: Dialect) -> Spec {
    Spec { dialect, format: dialect.default_format(), signing_secrets: vec!["whsec_c2VjcmV0".into()], ..post("/") }
}

#[test]
fn a_thunderphone_request_on_the_wire() {
    let spec = Spec {
        dialect: Dialect::Thunderphone,
        signing_secrets: vec!["whsec_test_secret".into()],
        headers: pairs(&[("X-Api-Key", "k 1"), ("Accept", "text/plain")]),
        ..post("/appointments/search")
    };
    let request = build(spec, json!({"service": "consultation", "date": "2025-01-02"}));
    assert_eq!(request.body, r#"{"date":"2025-01-02","service":"consultation"}"#);
    let wanted = [
        "x-api-key!: k 1",
        "accept: text/plain",
        "x-thunderphone-call-id: 77",
        JSON,
        KEY,
        "x-thunderphone-signature-v2!: t=1767225600,\
         v1=958da48dc3b83514f26b6dcd4ac3565196cae049d3f71d562915674e99b18071",
        "x-thunderphone-signature!: 0981b600afd9e4d0e8dea62e1891a9b25c421c5d8560d7035a8717d69226db44",
    ];
    assert_eq!(lines(&request), wanted);
}

#[test]
fn each_dialect_sends_its_own_headers_and_body() {
    let cases = [
        (Dialect::Audact, " x-signature", r#"{"args":{},"call":{"call_id":"77","direction""#),
        (Dialect::Retell, " x-retell-signature", r#"{"args":{},"call":{"call_id":"77","call_type""#),
        (Dialect::Vapi, " x-vapi-secret", r#"{"message":{"assistant""#),
        (Dialect::StandardWebhooks, " webhook-id webhook-timestamp webhook-signature", "{}"),
        (Dialect::Unsigned, "", "{}"),
    ];
    for (dialect, own, start) in cases {
        let request = build(signed(dialect), json!({}));
        assert_eq!(names(&request), format!("content-type idempotency-key{own}"));
        assert!(request.body.starts_with(start.as_bytes()), "{dialect:?}");
        assert_eq!(lines(&build(Spec { signing_secrets: vec![], ..signed(dialect) }, json!({}))), [JSON, KEY]);
        for name in own.split_whitespace() {
            assert_mistake(Spec { headers: pairs(&[(name, "x")]), ..signed(dialect) }, Place::Header(0), name);
        }
    }
}

#[test]
fn a_borrowed_format_holds_no_details() {
    let request = build(Spec { format: RequestFormat::Vapi, ..signed(Dialect::Thunderphone) }, json!({}));
    assert!(request.body.starts_with(br#"{"message":{"call":{"id":"77"},"timestamp":1767225600000,"#));
    assert_eq!(request.vapi_id(), Some("call_00112233445566778899aabbccddeeff"));
}

#[test]
fn a_tool_with_no_endpoint_is_signed_as_thunderphone() {
    let request = build(Spec { format: RequestFormat::Webhook, ..signed(Dialect::Vapi) }, json!({}));
    assert!(names(&request).ends_with("key x-thunderphone-signature-v2 x-thunderphone-signature"));
}

#[test]
fn get_and_delete_have_no_body_in_any_format() {
    let delete = Spec { method: Method::DELETE, format: RequestFormat::Vapi, ..post("/") };
    let request = build(delete, json!({"a": 1}));
    assert_eq!((request.target.as_str(), request.body.len(), request.vapi_id()), ("/?a=1", 0, None));
    assert_eq!(lines(&request), [KEY]);
    assert_eq!(names(&build(Spec { effect: Effect::Read, ..get("/") }, json!({}))), "");
}

#[test]
fn fetching_a_result_is_not_a_repeat_of_the_action() {
    let headers = build(signed(Dialect::Audact), json!({})).headers(&Method::GET, "/result", b"", STAMP.now);
    assert_eq!(Vec::from_iter(headers.keys()), ["x-signature"]);
}

#[test]
fn a_tools_own_headers_win_unless_they_are_left_out() {
    let own = || Spec { headers: pairs(&[("content-TYPE", "a/b"), ("Idempotency-Key", "{{args.key}}")]), ..post("/") };
    assert_eq!(lines(&build(own(), json!({"key": "Zoë\t1"}))), ["content-type: a/b", "idempotency-key!: Zoë\t1"]);
    assert_eq!(lines(&build(own(), json!({}))), ["content-type: a/b", KEY]);
    let form = build(Spec { format: RequestFormat::Form, ..post("/") }, json!({}));
    assert_eq!(lines(&form)[0], "content-type: application/x-www-form-urlencoded");
}

#[test]
fn a_value_cannot_break_out_of_its_header() {
    let spec = || Spec { headers: pairs(&[("X-Who", "{{v|}}{{args.a|}}")]), ..post("/") };
    for value in ["a\r\nX-Other: 1", "\n", "\0", "\u{7f}", "\u{85}"] {
        assert_eq!(code(spec(), json!({"a": value}), json!({})), ErrorCode::InvalidArguments);
        assert_eq!(code(spec(), json!({"a": "fine"}), json!({"v": value})), ErrorCode::MissingVariable);
    }
}

#[test]
fn any_call_id_fits_its_header() {
    let call = SampleCall { id: "a b%\r\né".into(), ..SampleCall::with(json!({})) };
    let request = compile(signed(Dialect::Thunderphone)).unwrap().build(&object(json!({})), &call.context(), STAMP);
    assert_eq!(first_hop(&request.unwrap())["x-thunderphone-call-id"], "a b%%0D%0A%C3%A9");
}

#[test]
fn unusable_headers_name_their_cause() {
    let cases = [
        ("content-length", "1", "only sidecall"),
        ("Transfer-Encoding", "chunked", "only sidecall"),
        ("X-ThunderPhone-Signature-V2", "1", "thunderphone dialect"),
        ("X-ThunderPhone-Call-ID", "1", "thunderphone dialect"),
        ("X Key", "1", "not a valid header name"),
        ("X-Key", "1\n", "line break"),
    ];
    for (name, value, cause) in cases {
        assert_mistake(
            Spec { headers: pairs(&[(name, value)]), ..signed(Dialect::Thunderphone) },
            Place::Header(0),
            cause,
        );
    }
    assert_mistake(Spec { headers: pairs(&[("A", "1"); 101]), ..post("/") }, Place::Header(100), "at most");
    assert!(compile(Spec { headers: pairs(&[("X-Vapi-Secret", "1")]), ..signed(Dialect::Thunderphone) }).is_ok());
}

#[test]
fn basic_authentication() {
    let basic =
        |name: &str| Spec { auth: Some(Auth::Basic { username: name.into(), password: "b:c".into() }), ..post("/") };
    assert_eq!(lines(&build(basic("a"), json!({})))[0], "authorization!: Basic YTpiOmM=");
    assert_mistake(basic("a:"), Place::Auth, "colon");
    assert_mistake(Spec { headers: pairs(&[("Authorization", "x")]), ..basic("a") }, Place::Header(0), "`auth`");
}

#[test]
fn a_notification_is_signed_in_its_dialects_way() {
    let receiver = |url, dialect| Blueprint::for_notification(&text(url), vec!["secret".into()], dialect);
    let notification = |dialect| receiver("${HOOK}", dialect).unwrap().notification("[1]".into(), STAMP.nonce, "77");
    let audact = notification(Dialect::Audact);
    assert_eq!(names(&audact), "content-type idempotency-key x-audact-signature x-audact-timestamp");
    assert_eq!((&audact.body[..], &audact.masked_body()[..]), (&b"[1]"[..], &b"[1]"[..]));
    assert_eq!(lines(&notification(Dialect::Thunderphone))[..3], ["x-thunderphone-call-id: 77", JSON, KEY]);
    assert!(receiver("${ORIGIN}/{{call.id}}", Dialect::Audact).unwrap_err()[0].problem.contains("placeholder"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_is_sent_unchanged_in_a_header_or_refused(value in "(?s).{0,6}") {
        let sendable = !value.contains(|c: char| c.is_control() && c != '\t');
        let filled = Spec { headers: pairs(&[("X-A", "{{args.a}}")]), ..post("/") };
        let sent = try_build(filled, json!({"a": value}), json!({})).ok().map(|request| lines(&request).remove(0));
        prop_assert_eq!(sent, sendable.then(|| format!("x-a!: {value}")));
        if !value.contains("{{") {
            let written = Spec { headers: vec![("X-A".into(), Text::plain(&value))], ..post("/") };
            prop_assert_eq!(compile(written).is_ok(), sendable);
        }
    }
}
