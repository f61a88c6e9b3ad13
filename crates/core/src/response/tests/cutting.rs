use proptest::prelude::*;

use super::*;
use crate::attempt::MAX_BODY_BYTES;
use crate::testing::{any_json, any_text, seeded};

/// The content's value and length, after checking what holds for every cut.
fn cut(max_chars: usize, body: impl ToString) -> (Value, usize) {
    let body = body.to_string();
    let result = shaped(&Rules { max_chars, ..Rules::default() }, &body).unwrap();
    let length = result.content.chars().count();
    assert!(length <= max_chars, "{}", result.content);
    assert_eq!(result.truncated, body.chars().count() > max_chars);
    assert_eq!(result.truncated, result.content.contains("truncated"));
    (serde_json::from_str(&result.content).unwrap(), length)
}

#[test]
fn each_place_says_what_it_lost() {
    let body = json!({"rows": Vec::from_iter(100..200), "note": "abcdefghij".repeat(20), "zone": "CET"});
    let wanted = json!({
        "rows": [100, 101, "… 98 more truncated"],
        "note": "abcdefghijabcdefghijabcdefghij… [truncated]",
        "zone": "CET",
    });
    assert_eq!(cut(120, body).0, wanted);
}

#[test]
fn of_many_similar_fields_the_first_stay_whole() {
    let row = json!({"name": "x".repeat(100)});
    let mut body = Value::from_iter((0..5_000).map(|id| (format!("id{id}"), row.clone())));
    body["total"] = 5_000.into();
    let (kept, length) = cut(15_000, body);
    let count = kept.as_object().unwrap().len() - 2;
    assert!((0..count).all(|id| kept[format!("id{id}")] == row) && length > 14_000);
    assert_eq!((&kept["total"], &kept["…"]), (&json!(5_000), &json!(format!("{} more truncated", 5_000 - count))));
}

#[test]
fn escapes_and_surrogate_pairs_are_never_split() {
    for max_chars in MIN_MAX_CHARS..MIN_MAX_CHARS + 15 {
        let (kept, _) = cut(max_chars, format!("\"{}\"", r"\ud83d\ude00\\".repeat(20)));
        assert!(kept.as_str().unwrap().starts_with("😀\\😀"));
    }
}

#[test]
fn the_largest_and_deepest_answers_are_cut_too() {
    let nested = |open: &str, close: &str| open.repeat(100_000) + "1" + &close.repeat(100_000);
    assert!(cut(15_000, nested("[", "]")).0.is_array());
    assert!(cut(15_000, nested("{\"a\":", "}")).0["a"]["a"].is_object());
    assert!(cut(15_000, "[".repeat(100_000)).0["data"].is_string());
    assert!(cut(15_000, "9".repeat(100_000)).0.is_string());
    assert!(cut(15_000, format!("[{}0]", "\"ok\",".repeat(MAX_BODY_BYTES / 5 - 1))).1 > 14_900);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_json_stays_valid_and_of_its_kind(value in any_json(), max_chars in MIN_MAX_CHARS..600) {
        let (kept, _) = cut(max_chars, &value);
        prop_assert_eq!(std::mem::discriminant(&kept), std::mem::discriminant(&value));
    }

    #[test]
    fn small_fields_and_starts_are_kept_and_the_room_is_used(row in any_text(30), max_chars in 500..3_000_usize) {
        let text = format!("{row}.").repeat(3_000);
        let rows = Vec::from_iter((0..300).map(|id| json!({"id": id, "label": row})));
        let (kept, length) = cut(max_chars, json!({"data": {"rows": rows, "page": 1}, "text": text, "zone": "CET"}));
        prop_assert_eq!((&kept["zone"], &kept["data"]["page"]), (&json!("CET"), &json!(1)));
        prop_assert_eq!(&kept["data"]["rows"][0], &rows[0]);
        prop_assert!(text.starts_with(kept["text"].as_str().unwrap().strip_suffix("… [truncated]").unwrap()));
        prop_assert!(length > max_chars * 3 / 4, "{length}");
    }
}
