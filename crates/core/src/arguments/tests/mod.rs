mod constants;
mod explaining;
mod schemas;
mod tidying;

use super::*;

fn compile(parameters: Value) -> Schema {
    Schema::compile(Some(&parameters)).unwrap()
}

fn with_properties(properties: Value) -> Schema {
    compile(json!({"type": "object", "properties": properties}))
}

fn check(schema: &Schema, arguments: Value) -> (Result<Value, Failure>, Vec<String>) {
    let mut warnings = Vec::new();
    (schema.check(serde_json::from_value(arguments).unwrap(), &mut warnings).map(Value::Object), warnings)
}

fn sent(schema: &Schema, arguments: Value) -> Value {
    check(schema, arguments).0.unwrap()
}

fn refusal(schema: &Schema, arguments: Value) -> String {
    let failure = check(schema, arguments).0.unwrap_err();
    assert_eq!(failure.code, ErrorCode::InvalidArguments);
    failure.message
}

fn to(name: impl std::fmt::Display) -> Value {
    json!({"$ref": format!("#/$defs/{name}")})
}

/// A schema whose definitions each use the next one as `link` says, down to `last`.
fn chain(length: usize, link: impl Fn(Value) -> Value, last: Value) -> Value {
    let mut definitions = Value::from_iter((0..length).map(|at| (format!("d{at}"), link(to(format!("d{}", at + 1))))));
    definitions[format!("d{length}")] = last;
    json!({"type": "object", "properties": {"x": to("d0")}, "$defs": definitions})
}

#[test]
fn arguments_come_in_several_spellings() {
    let once = json!(r#"{"n":1}"#);
    for raw in [r#"{"n":1}"#.to_owned(), once.to_string(), json!(once.to_string()).to_string()] {
        assert_eq!(Value::Object(parse(Some(&raw)).unwrap()), json!({"n": 1}));
    }
    for raw in [None, Some("null"), Some("\"\""), Some("\" \""), Some("\"null\""), Some("{}")] {
        assert_eq!(parse(raw), Ok(Map::new()));
    }
}

#[test]
fn broken_arguments_are_refused_with_the_cause() {
    let cases = [
        (r#""{\"amount\":12""#, "ends before it is complete"),
        (r#"{"n":18446744073709551616}"#, "18446744073709551616 cannot be carried exactly"),
        (r#"{"n":1,"n":2}"#, "appears twice"),
        ("[1]", "must be a JSON object"),
        ("\"3\"", "must be a JSON object"),
    ];
    for (raw, cause) in cases {
        let content = parse(Some(raw)).unwrap_err().content(crate::outcome::Outcome::Failed);
        assert!(content.contains(cause) && content.contains("Nothing was sent"), "{content}");
    }
}
