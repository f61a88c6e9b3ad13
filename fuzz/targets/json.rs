//! The exact reader, the canonical writer and the minifier, against serde_json.

#![no_main]

use serde_json::Value;
use serde_json::value::RawValue;
use sidecall_core::json::{self, Minified, Problem};

libfuzzer_sys::fuzz_target!(|data: &[u8]| check(&String::from_utf8_lossy(data)));

fn check(text: &str) {
    let is_json = serde_json::from_str::<&RawValue>(text).is_ok();
    let minified = Minified::new(text);
    assert_eq!(minified.is_some(), is_json);
    if let Some(minified) = minified {
        assert_eq!(minified.as_str(), without_spacing(text));
        assert_eq!(minified.cursor().json(), minified.as_str());
    }
    match json::parse(text) {
        Ok(value) => check_value(text, value),
        Err(error) => {
            assert!(text.is_char_boundary(error.offset));
            assert!(!(is_json && matches!(error.problem, Problem::CutOff | Problem::Unexpected { .. })), "{error}");
        }
    }
}

fn check_value(text: &str, mut value: Value) {
    // serde_json reads what stands under this key as JSON once more.
    if !value.to_string().contains("$serde_json::private") {
        assert!(nearly_equal(&value, &serde_json::from_str(text).expect("serde_json reads it too")));
    }
    let canonical = json::canonical(&value);
    assert_eq!(json::parse(&canonical).as_ref(), Ok(&value));
    if value.is_number() {
        assert_eq!(significant_digits(&canonical), significant_digits(text.trim()));
    }
    value.sort_all_objects();
    assert_eq!(canonical, value.to_string());
}

fn without_spacing(json: &str) -> String {
    let (mut in_string, mut is_escaped) = (false, false);
    let is_kept = |c: &char| {
        in_string ^= *c == '"' && !is_escaped;
        is_escaped = *c == '\\' && !is_escaped;
        in_string || !c.is_ascii_whitespace()
    };
    json.chars().filter(is_kept).collect()
}

/// serde_json rounds long numbers, so numbers are compared as floats.
fn nearly_equal(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| nearly_equal(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| nearly_equal(a, b))
        }
        _ => ours == theirs,
    }
}

fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
}
