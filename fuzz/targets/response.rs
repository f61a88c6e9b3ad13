//! Dot paths, `select` and cutting. An input is `{max_chars, select, var, body}`, or else the body itself.

#![no_main]

use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use sidecall_core::attempt::Answer;
use sidecall_core::json::{self, Minified};
use sidecall_core::outcome::{Failure, Outcome};
use sidecall_core::path::{DotPath, Step};
use sidecall_core::response::{self, MIN_MAX_CHARS, Rules, Shaped};
use sidecall_fuzz::{case, value_at};

sidecall_fuzz::json_target!(check);

fn check(data: &[u8]) {
    let Some(case) = case(data) else { return check_cut(&Rules::default(), data, data.len() / 2) };
    let path = |written: &Value| DotPath::parse(written.as_str()?).ok();
    let rules = Rules {
        select: case["select"].as_array().into_iter().flatten().filter_map(path).collect(),
        vars: Vec::from_iter(path(&case["var"]).map(|path| ("found".to_owned(), path))),
        max_chars: usize::MAX,
        ..Rules::default()
    };
    let body = format!("{:#}", case["body"]);
    check_paths(&rules, &case["body"], &shape(&rules, StatusCode::OK, body.as_bytes(), None).expect("no rule fails"));
    for room in [case["max_chars"].as_u64().unwrap_or(0) as usize % 4096, data.len() / 2] {
        check_cut(&rules, body.as_bytes(), room);
    }
}

fn shape(rules: &Rules, status: StatusCode, body: &[u8], vapi_id: Option<&str>) -> Result<Shaped, Failure> {
    let answer = Answer { status, headers: HeaderMap::new(), body: body.to_vec().into() };
    response::shape(rules, &answer, vapi_id, &str::to_owned, &mut Vec::new())
}

fn names(path: &DotPath) -> Option<Vec<String>> {
    path.steps().iter().map(|step| if let Step::Named(name) = step { Some(name.clone()) } else { None }).collect()
}

fn check_paths(rules: &Rules, body: &Value, whole: &Shaped) {
    if let Some(steps) = rules.vars.first().and_then(|(_, path)| names(path)) {
        let wanted = value_at(body, &steps).filter(|it| it.is_string() || it.is_number() || it.is_boolean());
        assert_eq!(whole.vars.get("found"), wanted);
    }
    let selected = json::parse(&whole.content).expect("the content is JSON");
    assert!(selected == json!({}) || is_part_of(&selected, body), "{selected}");
    // An element's index changes when those before it are left out.
    let by_keys = rules.select.iter().filter(|path| path.steps().iter().all(|step| step.index().is_none()));
    for steps in by_keys.filter_map(names) {
        assert_eq!(value_at(&selected, &steps), value_at(body, &steps));
    }
}

fn is_part_of(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), Value::Object(whole)) => {
            part.iter().all(|(key, inner)| whole.get(key).is_some_and(|all| is_part_of(inner, all)))
        }
        (Value::Array(part), Value::Array(whole)) => {
            let mut rest = whole.iter();
            part.iter().all(|inner| rest.any(|all| is_part_of(inner, all)))
        }
        _ => part == whole,
    }
}

fn check_cut(rules: &Rules, body: &[u8], room: usize) {
    let max_chars = room.max(MIN_MAX_CHARS);
    let (roomy, tight) = (Rules { max_chars: usize::MAX, ..rules.clone() }, Rules { max_chars, ..rules.clone() });
    let [whole, cut] = [&roomy, &tight].map(|rules| shape(rules, StatusCode::OK, body, None).expect("no rule fails"));
    assert!(cut.content.chars().count() <= max_chars, "{}", cut.content);
    assert!(Minified::new(&cut.content).is_some(), "{}", cut.content);
    assert_eq!(cut.truncated, whole.content.chars().count() > max_chars);
    assert!(if cut.truncated { cut.content.contains("truncated") } else { cut.content == whole.content });
    assert_eq!(cut.vars, whole.vars);

    let envelope = json!({"results": [{"toolCallId": "id", "result": String::from_utf8_lossy(body)}]}).to_string();
    let unwrapped = shape(&tight, StatusCode::OK, envelope.as_bytes(), Some("id")).expect("it is a result");
    assert!(unwrapped.content.chars().count() <= max_chars);

    let refusal = shape(&tight, StatusCode::CONFLICT, body, None).expect_err("409 fails").content(Outcome::Failed);
    let quoted = json::parse(&refusal).expect("the content is JSON")["body"].take();
    assert!(quoted.as_str().expect("the body is text").chars().count() <= 2_000);
    // The sentence for the model is never cut.
    assert!(refusal.chars().count() <= max_chars.max(400), "{refusal}");
}
