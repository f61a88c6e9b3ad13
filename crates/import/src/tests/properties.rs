use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::*;

/// Strings made of what YAML, placeholders and URLs give a meaning to.
fn awkward() -> impl Strategy<Value = String> {
    const PARTS: &[&str] = &[
        "a",
        "NO",
        "null",
        "~",
        "+49",
        "0",
        "1e3",
        "0x1",
        "1_0",
        ".5",
        "2026-01-01",
        "<<",
        " ",
        "\n",
        "\r",
        "\t",
        ": ",
        " #",
        "- ",
        "'",
        "\"",
        "\\",
        "{",
        "}",
        "{{",
        "}}",
        "$",
        "[",
        ",",
        "|",
        "?",
        "&",
        "*",
        "!",
        "%",
        "@",
        "/",
        "=",
        "é",
        "\u{85}",
        "\u{2028}",
        "\u{feff}",
        "\u{0}",
        "\u{1b}",
        "---",
        "object",
        "https://example.com/",
        "#/paths",
    ];
    prop::collection::vec(prop::sample::select(PARTS), 0..5).prop_map(|parts| parts.concat())
}

fn value(key: impl Strategy<Value = String> + Clone + 'static) -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        4 => awkward().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<f64>().prop_map(Value::from),
        1 => any::<Option<bool>>().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((key.clone(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn keyword() -> impl Strategy<Value = String> + Clone {
    const KEYS: &[&str] =
        &["type", "properties", "items", "const", "value", "enum", "required", "oneOf", "$ref", "id", "key", "default"];
    prop::sample::select(KEYS).prop_map(str::to_owned)
}

fn exports() -> [Value; 5] {
    let schema = json!({"type": "object", "required": ["a"], "properties": {"a": {"type": "string", "description": "A"}, "b": {"const": "B"}}});
    let url = "https://example.com/{a}";
    [
        retell(
            json!({"description": "D", "parameters": schema, "headers": {"H": "v"}, "timeout_ms": 5, "response_variables": {"v": "a"}}),
        ),
        json!({"type": "apiRequest", "name": "n", "url": url, "body": schema, "headers": schema, "parameters": [{"key": "k", "value": 1}],
               "messages": [{"type": "request-response-delayed", "content": "c", "timingMilliseconds": 1}]}),
        json!({"name": "n", "api_schema": {"url": url, "method": "PUT", "path_params_schema": schema, "query_params_schema": schema,
                                           "request_body_schema": schema, "request_headers": {"H": "v"}}}),
        json!({"name": "n", "url": url, "tenant_id": "t", "parameters": schema, "query_params": [{"key": "k", "mode": "description"}]}),
        json!({"openapi": "3.1.0", "servers": [{"url": "https://example.com"}], "paths": {"/{a}": {"post": {"operationId": "n",
            "parameters": [{"name": "q", "in": "query", "schema": schema}], "requestBody": {"content": {"*/*": {"schema": schema}}}}}}}),
    ]
}

fn pointers(value: &Value, at: &str, found: &mut Vec<String>) {
    found.push(at.to_owned());
    for (key, child) in value.as_object().into_iter().flatten() {
        pointers(child, &format!("{at}/{}", key.replace('/', "~1")), found);
    }
    for (index, child) in value.as_array().into_iter().flatten().enumerate() {
        pointers(child, &format!("{at}/{index}"), found);
    }
}

#[test]
fn a_float_with_an_exponent_reads_back_from_an_enum() {
    let parameters = json!({"properties": {"step": {"enum": [1e-7, 1.5e-9, 1e22]}}});
    let imported = imported(&retell(json!({"parameters": parameters})));
    assert_eq!(send(&imported, "renew", json!({"step": 1e-7}), json!({})).body, r#"{"step":1e-7}"#);
}

proptest! {
    #![proptest_config(Config { cases: 1000, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

    #[test]
    fn yaml_reads_back_as_the_same_value(value in value(awkward().boxed())) {
        let file = json!({"tools": value});
        let yaml = to_yaml(&file);
        let read = Document::read(yaml.as_bytes(), Syntax::Yaml).map(Document::into_value);
        prop_assert_eq!(read.map_err(|mistake| mistake.to_string()), Ok(file), "{}", yaml);
    }

    #[test]
    fn a_damaged_export_is_refused_or_gives_a_valid_file(
        mut export in prop::sample::select(exports().to_vec()),
        place in any::<prop::sample::Index>(),
        damage in value(keyword()),
    ) {
        let mut places = Vec::new();
        pointers(&export, "", &mut places);
        *export.pointer_mut(place.get::<String>(&places)).unwrap() = damage;
        match import(&export, &Options::default()) {
            Ok(imported) => prop_assert_eq!(check(&imported).tools.len(), imported.tool_count()),
            Err(error) => prop_assert!(!error.to_string().contains(|c: char| c.is_control() && c != '\n'), "{}", error),
        }
    }
}
