mod cutting;
mod paths;

use http::header::LOCATION;
use http::{HeaderMap, HeaderName};

use super::*;
use crate::outcome::Outcome;

const SECRET: &str = "live-key-0123456789";

fn answer(status: u16, header: Option<(HeaderName, &str)>, body: impl AsRef<[u8]>) -> Answer {
    let headers = HeaderMap::from_iter(header.map(|(name, value)| (name, value.parse().unwrap())));
    Answer { status: status.try_into().unwrap(), headers, body: body.as_ref().to_vec().into() }
}

fn run(rules: &Rules, answer: &Answer, vapi_id: Option<&str>) -> (Result<Shaped, Failure>, Vec<String>) {
    let mut warnings = Vec::new();
    (shape(rules, answer, vapi_id, &|text| text.replace(SECRET, "***"), &mut warnings), warnings)
}

fn shaped(rules: &Rules, body: impl ToString) -> Result<Shaped, Failure> {
    run(rules, &answer(200, None, body.to_string()), None).0
}

fn dot_paths(written: &[&str]) -> Vec<DotPath> {
    written.iter().map(|path| DotPath::parse(path).unwrap()).collect()
}

/// Rules that set a variable for each path, named after it.
fn taking(written: &[&str]) -> Rules {
    Rules { vars: dot_paths(written).into_iter().map(|path| (path.to_string(), path)).collect(), ..Rules::default() }
}

fn told(failure: &Failure) -> Value {
    json::parse(&failure.content(Outcome::Failed)).unwrap()
}

#[test]
fn bodies_are_decoded_and_json_is_passed_on_as_written() {
    let cases: [(&str, &[u8], &str); 10] = [
        ("application/json", b"{ \"z\": 1.10,\n \"a b\": 1e400 }", r#"{"z":1.10,"a b":1e400}"#),
        ("text/html", br#" ["\u00fc", "\ud83d"] "#, r#"["\u00fc","\ud83d"]"#),
        ("text/plain", b"42", "42"),
        ("text/plain; charset=\"ISO-8859-1\"", b"Gr\xfc\xdf", r#"{"data":"Grüß"}"#),
        ("text/plain ; charset=latin1", b"\xfc", r#"{"data":"ü"}"#),
        ("text/plain; charset=latin1", b"\xef\xbb\xbf\"\xc3\xbc\"", "\"ü\""),
        ("application/json", b"\xff\xfe[\x001\x00]\x00", "[1]"),
        ("text/plain; charset=unheard-of", b"a\xff", "{\"data\":\"a\u{fffd}\"}"),
        ("application/json", b"{\"a\":1", r#"{"data":"{\"a\":1"}"#),
        ("application/json", b"", r#"{"data":""}"#),
    ];
    for (content_type, body, content) in cases {
        let (result, _) = run(&Rules::default(), &answer(200, Some((CONTENT_TYPE, content_type)), body), None);
        assert_eq!(result.unwrap().content, content);
    }
}

#[test]
fn a_refusal_is_masked_and_then_cut() {
    let refuse = |max_chars, body: String| {
        run(&Rules { max_chars, ..Rules::default() }, &answer(409, None, body), None).0.unwrap_err()
    };
    let short = refuse(15_000, format!("{{ \"why\": \"slot taken\", \"key\": \"{SECRET}\" }}"));
    assert_eq!((short.code, short.message.as_str()), (ErrorCode::HttpError, "the endpoint answered 409 Conflict"));
    assert_eq!(told(&short)["status"], 409);
    assert_eq!(told(&short)["body"], r#"{"why":"slot taken","key":"***"}"#);

    let text = told(&refuse(15_000, "é".repeat(1_975) + SECRET + &"x".repeat(100)));
    let body = text["body"].as_str().unwrap();
    assert!(body.chars().count() == 2_000 && body.contains("é***x"));

    let long_json = json!({"trace": vec!["frame"; 5_000], "why": "slot taken"}).to_string();
    let content = refuse(400, long_json).content(Outcome::Failed);
    assert!(content.chars().count() <= 400 && content.contains("slot taken"), "{content}");
}

#[test]
fn a_redirects_target_is_for_the_developer_only() {
    let location = format!("https://moved.example/?key={SECRET}");
    let moved = answer(301, Some((LOCATION, &location)), "Moved to https://moved.example/");
    let failure = run(&Rules::default(), &moved, None).0.unwrap_err();
    assert!(failure.message.contains("https://moved.example/?key=***"));
    assert!(!failure.content(Outcome::Failed).contains("moved.example"));
}

fn vapi(rules: &Rules, mut reply: Value) -> (Result<Shaped, Failure>, Vec<String>) {
    reply["toolCallId"] = "call_1".into();
    let envelope = json!({"results": [{"toolCallId": "call_0", "error": "not ours"}, reply]});
    run(rules, &answer(200, None, envelope.to_string()), Some("call_1"))
}

#[test]
fn a_vapi_result_is_unwrapped() {
    let cases = [
        (json!({"result": "two \"tables\""}), "two \"tables\"", None),
        (json!({"result": "{ \"id\": 6 }"}), "{ \"id\": 6 }", Some(json!(6))),
        (json!({"result": {"id": 5}, "error": null}), r#"{"id":5}"#, Some(json!(5))),
    ];
    for (reply, content, id) in cases {
        let result = vapi(&taking(&["id"]), reply).0.unwrap();
        assert_eq!((result.content.as_str(), result.vars.get("id")), (content, id.as_ref()));
    }
    let rules = Rules { select: dot_paths(&["id"]), max_chars: 50, ..Rules::default() };
    assert_eq!(vapi(&rules, json!({"result": r#"{"id":6,"ssn":"x"}"#})).0.unwrap().content, r#"{"id":6}"#);
    let long = vapi(&rules, json!({"result": "ü".repeat(51)})).0.unwrap();
    assert_eq!((long.content, long.truncated), ("ü".repeat(37) + "… [truncated]", true));
}

#[test]
fn a_vapi_error_is_a_tool_error() {
    let failure = vapi(&Rules::default(), json!({"error": format!("bad {SECRET}")})).0.unwrap_err();
    assert_eq!((failure.code, &told(&failure)["body"]), (ErrorCode::ToolError, &json!("bad ***")));
}

#[test]
fn anything_but_our_vapi_envelope_is_a_standard_body() {
    let bodies =
        [r#"{"results":[{"toolCallId":"other","result":"x"}]}"#, r#"{"results":[1,{"toolCallId":"call_1"}]}"#, "[]"];
    for body in bodies {
        let (result, warnings) = run(&Rules::default(), &answer(200, None, body), Some("call_1"));
        assert_eq!((result.unwrap().content.as_str(), warnings), (body, vec![NO_VAPI_REPLY.to_owned()]));
    }
}
