use percent_encoding::percent_decode_str;
use proptest::prelude::*;
use url::Url;

use super::*;
use crate::dialect::RequestFormat;
use crate::testing::seeded;

#[test]
fn a_configured_url_is_sent_as_written() {
    let cases = [
        ("", "/"),
        ("?a=1", "/?a=1"),
        ("/a?", "/a"),
        ("/a%2fb/../c//?to=x%3Fy&flag&&f[a]=b+c|d=e?", "/a%2fb/../c//?to=x%3Fy&flag&&f[a]=b+c|d=e?"),
        ("/café menu/100%?q=\"<a b>\"", "/caf%C3%A9%20menu/100%25?q=%22%3Ca%20b%3E%22"),
    ];
    for (written, sent) in cases {
        assert_eq!(build(post(written), json!({})).target, sent);
    }
}

#[test]
fn origins_are_normalized() {
    let cases = [
        ("HTTPS://API.Example.com:443/a", "https://api.example.com"),
        ("http://[::1]:8080?a", "http://[::1]:8080"),
        ("https://bücher.example", "https://xn--bcher-kva.example"),
        ("${ORIGIN}/a@b", "https://api.example.com"),
    ];
    for (url, origin) in cases {
        assert_eq!(compile(Spec::new("t", text(url))).unwrap().origin().to_string(), origin);
    }
}

#[test]
fn unusable_urls_name_their_cause() {
    let cases = [
        ("https://{{tenant}}.example.com/", "placeholder"),
        ("https://example.com{{path?}}", "placeholder"),
        ("https://example.com:{{port}}/", "placeholder"),
        ("{{base}}/a", "placeholder"),
        ("example.com/a?next=https://b", "http://"),
        ("", "http://"),
        ("wss://example.com", "http://"),
        ("https:///a", "not valid"),
        ("https://example.com:99999", "not valid"),
        ("https://me:word@example.com", "password"),
        ("https://example.com\\a", "backslash"),
        ("https://example.com/#top", "fragment"),
        ("https://example.com/a\n", "line break"),
        ("https://example.com/{{args.undeclared}}", "undeclared"),
    ];
    for (url, cause) in cases {
        assert_mistake(Spec::new("t", text(url)), Place::Url, cause);
    }
    assert_mistake(post(&"/a".repeat(9000)), Place::Url, "16 KiB");
}

#[test]
fn a_base_url_replaces_only_the_origin() {
    let blueprint = compile(post("/a/{{id}}?b=1")).unwrap();
    assert_eq!(blueprint.rebased("http://localhost:3000/").unwrap().masked_url(), "http://localhost:3000/a/{{id}}?b=1");
    assert!(blueprint.rebased("http://localhost:3000/v2").unwrap_err().contains("no path"));
    assert!(blueprint.rebased("localhost:3000").unwrap_err().contains("http://"));
}

#[test]
fn a_placed_argument_is_escaped_and_not_sent_again() {
    let path = "/v/{{args.venue}}/{{args.sid}}.json/{{ who }}?lang={{lang|nl/be}}&before={{args.Sent<}}";
    let args = json!({"venue": "x/../y", "sid": 5, "Sent<": "a&b", "n": 1});
    let target = "/v/x%2F..%2Fy/5.json/a%20b%3F?lang=nl%2Fbe&before=a%26b";
    let posted = build(post(path), args.clone());
    assert_eq!((posted.target.as_str(), &posted.body[..]), (target, &br#"{"n":1}"#[..]));
    assert_eq!(build(get(path), args).target, format!("{target}&n=1"));
}

#[test]
fn no_value_makes_an_empty_or_dot_segment() {
    let cases = [
        ("/{{args.a}}/x", json!({"a": ".."})),
        ("/{{args.a}}", json!({"a": "."})),
        ("/{{args.a}}", json!({"a": ""})),
        ("/{{args.a}}", json!({"a": null})),
        ("/{{args.a}}.json", json!({})),
        ("/.{{args.a}}", json!({"a": "."})),
        ("/%2E{{args.a}}", json!({"a": "."})),
        ("/{{blank}}{{args.a}}{{args.b}}", json!({"a": ".", "b": "."})),
        ("/{{args.a}};v=1", json!({"a": ".."})),
    ];
    for (path, args) in cases {
        assert_eq!(code(get(path), args, json!({"blank": ""})), ErrorCode::InvalidArguments, "{path}");
    }
    for path in ["/{{unset}}", "/{{unset?}}", "/a{{unset?}}", "/{{unset|}}", "/{{dots}}", "/?a={{unset?}}{{unset}}"] {
        assert_eq!(code(get(path), json!({}), json!({"dots": ".."})), ErrorCode::MissingVariable, "{path}");
    }
    assert_eq!(build(get("/%{{args.a}}/{{args.b}}"), json!({"a": "2e", "b": "..."})).target, "/%252e/...");
}

#[test]
fn arguments_follow_the_configured_query_and_never_replace_it() {
    let spec = Spec { query: pairs(&[("a b", "c&d{{id}}"), ("owner", "{{unset?}}")]), ..get("/a?site%5B%5D=1") };
    let args = json!({
        "tel": "+49 30", "n": 2.5, "all": true, "tag": ["a", null, 1], "none": [], "no": null, "empty": "",
        "deep": [{"b": 1, "a": 2}], "site[]": 2, "a b": 2, "owner": "someone else",
    });
    let request = build(spec, args);
    let wanted = "/a?site%5B%5D=1&a%20b=c%26d7&all=true&deep=%5B%7B%22a%22%3A2%2C%22b%22%3A1%7D%5D&empty=&n=2.5\
                  &tag=a&tag=1&tel=%2B49%2030";
    assert_eq!((request.target.as_str(), request.body.len()), (wanted, 0));
}

#[test]
fn an_absent_value_drops_its_key_and_an_array_repeats_it() {
    let spec = || Spec { query: pairs(&[("tag", "{{args.tags}}")]), ..post("/a?x=-{{unset?}}&stage={{args.stage}}") };
    assert_eq!(build(spec(), json!({"stage": null})).target, "/a");
    assert_eq!(build(spec(), json!({"stage": ["a", "b"], "tags": [1, 2]})).target, "/a?stage=a&stage=b&tag=1&tag=2");
}

#[test]
fn a_form_is_encoded_like_a_query() {
    let spec = Spec { format: RequestFormat::Form, ..post("/a?To=1") };
    assert_eq!(
        build(spec, json!({"To": "+1555", "Body": "a & b", "m": [1, 2]})).body,
        "Body=a%20%26%20b&To=%2B1555&m=1&m=2"
    );
}

#[test]
fn a_target_too_long_to_send_is_refused() {
    assert_eq!(code(get("/a"), json!({"q": "é".repeat(10_000)}), json!({})), ErrorCode::InvalidArguments);
    assert_eq!(code(get("/{{v}}"), json!({}), json!({"v": "é".repeat(10_000)})), ErrorCode::MissingVariable);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_value_comes_back_out_of_its_place(value in r"(?s)[./%2e?#&=+;\\ ]{0,4}|.{0,8}", name in "x(?s).{0,4}") {
        let args = json!({"a": value, &name: value});
        let Ok(request) = try_build(get("/v/{{args.a}}/end?q=-{{args.a}}"), args, json!({})) else {
            prop_assert!(["", ".", ".."].contains(&value.as_str()));
            return Ok(());
        };
        let url = Url::parse(&format!("https://example.com{}", request.target)).unwrap();
        let segments = url.path_segments().unwrap().map(|segment| percent_decode_str(segment).decode_utf8().unwrap());
        prop_assert_eq!(Vec::from_iter(segments), ["v", &value, "end"]);
        let query = Vec::from_iter(url.query_pairs().into_owned());
        prop_assert_eq!(query, [("q".to_owned(), format!("-{value}")), (name, value)]);
    }

    #[test]
    fn whatever_compiles_is_a_valid_target(path in "[/?][ -~é]{0,12}") {
        let call = SampleCall::with(json!({}));
        let blueprint = compile(Spec::new("t", Text::plain(&format!("https://example.com{path}"))));
        let built = blueprint.map(|blueprint| blueprint.build(&object(json!({})), &call.context(), STAMP));
        if let Ok(Ok(request)) = built {
            let parsed = http::uri::PathAndQuery::try_from(request.target.as_str()).unwrap();
            prop_assert_eq!(parsed.as_str(), &request.target);
        }
    }
}
