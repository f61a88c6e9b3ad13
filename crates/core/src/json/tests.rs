use proptest::prelude::*;
use serde::de::IgnoredAny;
use serde_json::json;

use super::*;
use crate::testing::{any_json, any_text, seeded};

#[test]
fn a_number_is_carried_exactly_or_refused() {
    let carried = [
        ("9007199254740993", "9007199254740993"),
        ("9007199254740993.0", "9007199254740993"),
        ("18446744073709551615", "18446744073709551615"),
        ("-9223372036854775808", "-9223372036854775808"),
        ("0.1", "0.1"),
        ("1.10", "1.1"),
        ("1E3", "1000.0"),
        ("-0", "0"),
        ("0e99999999999999999999", "0.0"),
    ];
    for (written, sent) in carried {
        assert_eq!(canonical(&parse(written).unwrap()), sent);
    }
    for written in ["1e400", "1e-400", "18446744073709551616", "-9223372036854775809", "0.1234567890123456789012"] {
        assert_eq!(parse(written).unwrap_err().problem, Problem::InexactNumber(written.to_owned()));
    }
}

#[test]
fn an_error_says_what_and_where() {
    let cases = [
        (r#"{"amount":12"#, "the JSON ends before it is complete (at byte 12)"),
        (r#"{"a":1,}"#, "expected a key in double quotes, found '}' (at byte 7)"),
        (r#"{"a":1,"\u0061":2}"#, "the key \"a\" appears twice in one object (at byte 7)"),
        (r#"["\ud83d"]"#, "a string holds half of a surrogate pair (at byte 1)"),
        ("[007]", "expected `,` or `]`, found '0' (at byte 2)"),
        ("{} ü", "expected the end of the JSON, found 'ü' (at byte 3)"),
    ];
    for (text, message) in cases {
        assert_eq!(parse(text).unwrap_err().to_string(), message);
    }
}

#[test]
fn nesting_stops_at_the_limit() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(parse(&nested(MAX_DEPTH)).is_ok());
    assert_eq!(parse(&nested(MAX_DEPTH + 1)).unwrap_err().problem, Problem::TooDeep);
    assert_eq!(parse(&nested(100_000)).unwrap_err().offset, MAX_DEPTH);
}

#[test]
fn serde_jsons_magic_key_is_an_ordinary_key() {
    let text = r#"{"$serde_json::private::RawValue":"{\"admin\":true}"}"#;
    assert_eq!(canonical(&parse(text).unwrap()), text);
}

#[test]
fn canonical_json_sorts_by_code_point_and_leaves_utf8_alone() {
    let value = json!({"😀": 1, "\u{ffff}": 2, "b": [{"z": null, "a": "ü\n"}], "B": 1.5});
    assert_eq!(canonical(&value), "{\"B\":1.5,\"b\":[{\"a\":\"ü\\n\",\"z\":null}],\"\u{ffff}\":2,\"😀\":1}");
}

#[test]
fn conversions_lose_nothing() {
    let cases = [
        (json!("3"), "integer", Some(json!(3))),
        (json!(3.0), "integer", Some(json!(3))),
        (json!(-0.0), "integer", Some(json!(0))),
        (json!("1e3"), "integer", Some(json!(1000))),
        (json!(1.152921504606847e18), "integer", Some(json!(1_152_921_504_606_847_000_u64))),
        (json!("2.5"), "number", Some(json!(2.5))),
        (json!("true"), "boolean", Some(json!(true))),
        (json!("[1]"), "array", Some(json!([1]))),
        (json!(42), "string", Some(json!("42"))),
        (json!("007"), "integer", None),
        (json!("+49"), "integer", None),
        (json!("3.5"), "integer", None),
        (json!(""), "number", None),
        (json!("18446744073709551616"), "number", None),
        (json!("\"3\""), "integer", None),
        (json!(1), "boolean", None),
        (json!(1), "array", None),
        (json!(null), "string", None),
    ];
    for (value, wanted_type, converted) in cases {
        assert_eq!(convert(&value, wanted_type), converted, "{value} to {wanted_type}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn canonical_json_is_the_sorted_value_and_reads_back(value in any_json()) {
        let mut sorted = value.clone();
        sorted.sort_all_objects();
        prop_assert_eq!(canonical(&value), sorted.to_string());
        prop_assert_eq!(parse(&canonical(&value)), Ok(value));
    }

    #[test]
    fn minifying_takes_out_the_spacing_and_nothing_else(value in any_json()) {
        let spaced = format!(" {value:#}\r\n");
        let minified = Minified::new(&spaced).unwrap();
        prop_assert_eq!(minified.as_str(), value.to_string());
        prop_assert_eq!(minified.cursor().json(), value.to_string());
    }

    #[test]
    fn damage_is_judged_as_serde_json_judges_it(value in any_json(), at: prop::sample::Index, new in any_text(1)) {
        let mut letters = Vec::from_iter(value.to_string().chars());
        let at = at.index(letters.len());
        letters.splice(at..=at, new.chars());
        let text = String::from_iter(letters);
        let is_json = serde_json::from_str::<IgnoredAny>(&text).is_ok();
        prop_assert_eq!(Minified::new(&text).is_some(), is_json);
        let is_broken = |error: JsonError| matches!(error.problem, Problem::CutOff | Problem::Unexpected { .. });
        let parsed = parse(&text);
        prop_assert!(if is_json { !parsed.is_err_and(is_broken) } else { parsed.is_err() }, "{text}");
    }
}
