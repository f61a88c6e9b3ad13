use proptest::prelude::*;

use super::*;
use crate::testing::{any_json, seeded};

#[test]
fn variables_keep_their_types_and_each_miss_warns() {
    let body = r#"{"a":[{"id":"\u00fc\ud83d"},{"id":7}],"\u006fk":false,"big":12345678901234567890123,"no":null}"#;
    let rules = taking(&["a.0.id", "a.1.id", "ok", "big", "a", "no", "a.2.id", "ok.x"]);
    let (result, warnings) = run(&rules, &answer(200, None, body), None);
    let wanted =
        json!({"a.0.id": "ü\u{fffd}\u{fffd}\u{fffd}", "a.1.id": 7, "ok": false, "big": "12345678901234567890123"});
    assert_eq!(json!(result.unwrap().vars), wanted);
    assert_eq!(warnings.len(), 5);
    assert!(warnings[0].contains("`big` is a string of digits") && warnings[1].contains("`a` was not set"));
    assert_eq!(shaped(&taking(&["data"]), "B-7").unwrap().vars["data"], "B-7");
}

#[test]
fn the_error_path_counts_only_if_it_holds_something() {
    let rules = Rules { error: dot_paths(&["e"]).pop(), require: dot_paths(&["id"]), ..Rules::default() };
    for nothing in ["null", "false", "0", "0.0", "\"\"", "[]", "{}"] {
        assert!(shaped(&rules, format!(r#"{{"id":1,"e":{nothing}}}"#)).is_ok(), "{nothing}");
    }
    let said = [(r#"{"e":"locked"}"#, "locked"), (r#"{"e":["a"]}"#, r#"["a"]"#), (r#"{"e":true}"#, r#"{"e":true}"#)];
    for (body, words) in said {
        let failure = shaped(&rules, body).unwrap_err();
        assert_eq!((failure.code, &told(&failure)["body"]), (ErrorCode::ToolError, &json!(words)));
    }
}

#[test]
fn a_required_path_must_be_there_and_not_null() {
    let rules = Rules { require: dot_paths(&["data", "data.*.id"]), ..Rules::default() };
    for body in [r#"{"data":[{"id":0},{"id":""}]}"#, r#"{"data":[]}"#] {
        assert!(shaped(&rules, body).is_ok(), "{body}");
    }
    for body in [r#"{"data":[{"id":1},{}]}"#, r#"{"data":[{"id":null}]}"#, r#"{"data":1}"#, "<html>", ""] {
        assert_eq!(shaped(&rules, body).unwrap_err().code, ErrorCode::BadResponse, "{body}");
    }
    assert!(shaped(&Rules { require: dot_paths(&["data"]), ..Rules::default() }, "<html>").is_err());
}

#[test]
fn select_keeps_the_listed_paths_in_their_nesting() {
    let body = r#"{"ssn":"x","days":{"mon":[{"at":9.0,"row":4},{"row":5},7],"tue":[]},"a":[10,11,12],"z":null}"#;
    let cases: [(&[&str], &str); 5] = [
        (&["days.*.*.at"], r#"{"days":{"mon":[{"at":9.0},{}],"tue":[]}}"#),
        (&["z", "a.2", "a.0"], r#"{"a":[10,12],"z":null}"#),
        (&["days.mon.*.at", "days.mon.0.row"], r#"{"days":{"mon":[{"at":9.0,"row":4},{}]}}"#),
        (&["a.1", "a", "days.wed"], r#"{"a":[10,11,12]}"#),
        (&["ssn.digits"], "{}"),
    ];
    for (select, content) in cases {
        let rules = Rules { select: dot_paths(select), ..taking(&["ssn"]) };
        let (result, warnings) = run(&rules, &answer(200, None, body), None);
        let result = result.unwrap();
        assert_eq!((result.content.as_str(), &result.vars["ssn"]), (content, &json!("x")));
        assert_eq!(warnings.is_empty(), content != "{}");
    }
}

/// The path to one of the values in `value`, that value, and `value` with nothing else in it.
fn descend(value: &Value, turns: &[prop::sample::Index]) -> (Vec<String>, Value, Value) {
    let members: Vec<(String, &Value)> = match value {
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        Value::Object(map) => {
            map.iter().filter(|(key, _)| !key.is_empty()).map(|(key, it)| (key.clone(), it)).collect()
        }
        _ => Vec::new(),
    };
    let Some((turn, turns)) = turns.split_first().filter(|_| !members.is_empty()) else {
        return (Vec::new(), value.clone(), value.clone());
    };
    let (key, member) = turn.get(&members);
    let (mut path, leaf, alone) = descend(member, turns);
    path.insert(0, key.chars().flat_map(|letter| ['\\', letter]).collect());
    (path, leaf, if value.is_array() { json!([alone]) } else { json!({key: alone}) })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_path_finds_and_selects_what_indexing_does(inner in any_json(), turns: [prop::sample::Index; 4]) {
        let value = json!({"top": inner});
        let (path, leaf, alone) = descend(&value, &turns);
        let path = path.join(".");
        let result = shaped(&Rules { select: dot_paths(&[&path]), ..taking(&[&path]) }, format!("{value:#}")).unwrap();
        let is_scalar = leaf.is_string() || leaf.is_number() || leaf.is_boolean();
        prop_assert_eq!(result.vars.get(&path), is_scalar.then_some(&leaf));
        prop_assert_eq!(result.content, alone.to_string());
    }

    #[test]
    fn selecting_everything_changes_nothing(inner in any_json()) {
        let value = json!([inner]);
        let rules = Rules { select: dot_paths(&["*.*.*", "*"]), ..Rules::default() };
        prop_assert_eq!(shaped(&rules, &value).unwrap().content, value.to_string());
    }
}
