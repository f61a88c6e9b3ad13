use proptest::prelude::*;

use super::*;
use crate::testing::{any_json, seeded};

/// Checks what becomes of each value of a property `x` with this schema.
fn assert_becomes(schema: Value, cases: &[(Value, Value)]) {
    let compiled = with_properties(json!({"x": schema}));
    for (given, wanted) in cases {
        assert_eq!(sent(&compiled, json!({"x": given})), json!({"x": wanted}), "{given} under {schema}");
    }
}

#[test]
fn undeclared_properties_are_dropped_with_a_warning() {
    let row = json!({"type": "object", "properties": {"id": {}}});
    let schema = with_properties(json!({"rows": {"items": row}, "free": {"type": "object", "properties": {}}}));
    let (result, warnings) = check(&schema, json!({"rows": [{"id": 1, "x": 2}], "free": {"y": 3}, "is\nadmin": true}));
    assert_eq!(result.unwrap(), json!({"rows": [{"id": 1}], "free": {"y": 3}}));
    let dropped = |name| format!("the argument `{name}` was dropped: it is not declared");
    assert_eq!(warnings, [dropped("rows.0.x"), dropped("is\\nadmin")]);

    let (_, warnings) = check(&schema, Value::from_iter((0..1_000).map(|key| (key.to_string(), 1))));
    assert_eq!(warnings[20..], ["980 more undeclared arguments were dropped"]);
}

#[test]
fn at_the_top_no_properties_means_no_arguments() {
    assert_eq!(sent(&Schema::compile(None).unwrap(), json!({"a": 1})), json!({}));
    assert_eq!(sent(&with_properties(json!({})), json!({"a": 1})), json!({}));
    assert_eq!(sent(&compile(json!({"type": "object"})), json!({"a": 1})), json!({"a": 1}));
}

#[test]
fn what_a_schema_says_about_other_properties_holds() {
    let (whole, given) = (json!({"type": "integer"}), json!({"a": 1, "n_1": "2", "z": "3"}));
    let cases = [
        (json!({"additionalProperties": true}), given.clone()),
        (json!({"additionalProperties": whole}), json!({"a": 1, "n_1": 2, "z": 3})),
        (json!({"patternProperties": {"^n_": whole}}), json!({"a": 1, "n_1": 2})),
        (json!({"required": ["z"]}), json!({"a": 1, "z": "3"})),
        (json!({"allOf": [{"properties": {"z": whole}}]}), json!({"a": 1, "z": 3})),
        (json!({"if": {"required": ["a"]}, "then": {"properties": {"z": whole}}}), json!({"a": 1, "z": 3})),
    ];
    for (mut schema, wanted) in cases {
        schema["properties"] = json!({"a": {}});
        assert_becomes(schema, &[(given.clone(), wanted)]);
    }
    let strict = compile(json!({"properties": {"a": {}}, "additionalProperties": false}));
    assert_eq!(refusal(&strict, json!({"b": 1})), "`b` is not allowed: leave it out.");
}

#[test]
fn null_is_dropped_only_where_it_is_not_allowed() {
    let schema = with_properties(json!({
        "plain": {"type": "string", "default": "x"},
        "listed": {"enum": ["a"]},
        "pydantic": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "openapi": {"type": "string", "enum": ["a"], "nullable": true},
        "anything": {},
    }));
    let all = json!({"plain": null, "listed": null, "pydantic": null, "openapi": null, "anything": null});
    assert_eq!(sent(&schema, all), json!({"pydantic": null, "openapi": null, "anything": null}));
}

#[test]
fn wrong_types_are_converted_through_every_kind_of_schema() {
    let whole = json!({"type": "integer"});
    assert_becomes(whole.clone(), &[(json!("3"), json!(3)), (json!(3.0), json!(3))]);
    assert_becomes(json!({"type": "number"}), &[(json!("2.5"), json!(2.5)), (json!(3.0), json!(3.0))]);
    assert_becomes(json!({"type": ["integer", "string"]}), &[(json!("3"), json!("3")), (json!(3.0), json!(3))]);
    assert_becomes(json!({"anyOf": [whole, {"type": "null"}]}), &[(json!("3"), json!(3))]);
    assert_becomes(json!({"anyOf": [whole, {"enum": ["7"]}]}), &[(json!("3"), json!(3)), (json!("7"), json!("7"))]);
    assert_becomes(json!({"allOf": [whole, {"minimum": 1}]}), &[(json!("3"), json!(3))]);
    assert_becomes(json!({"enum": [1, "2"]}), &[(json!("1"), json!(1)), (json!(2), json!("2"))]);
    assert_becomes(json!({"type": "array", "items": whole}), &[(json!("[\"1\",2]"), json!([1, 2]))]);
    assert_becomes(
        json!({"type": "object", "properties": {"n": whole}}),
        &[(json!(r#"{"n":"1","z":2}"#), json!({"n": 1}))],
    );
    let tuple = [(json!([1, "2", "3"]), json!(["1", 2, 3]))];
    assert_becomes(json!({"prefixItems": [{"type": "string"}], "items": whole}), &tuple);
    assert_becomes(json!({"items": [{"type": "string"}], "additionalItems": whole}), &tuple);
}

#[test]
fn a_unions_branch_decides_the_conversion() {
    let branch = |kind: &str, value: &str| {
        let properties = json!({"kind": {"const": kind}, "v": {"type": value}, kind: {}});
        json!({"type": "object", "properties": properties, "required": ["kind"]})
    };
    let cases = [
        (json!({"kind": "count", "v": "3", "z": 1}), json!({"kind": "count", "v": 3})),
        (json!({"kind": "code", "v": 3, "count": 1}), json!({"kind": "code", "v": "3", "count": 1})),
        (json!({"kind": "code", "v": null}), json!({"kind": "code"})),
    ];
    assert_becomes(json!({"oneOf": [branch("count", "integer"), branch("code", "string")]}), &cases);
}

#[test]
fn a_recursive_union_is_walked_once_at_any_depth() {
    let operator = |name| json!({"type": "object", "properties": {"op": {"const": name}, "of": to("e")}});
    let expression = json!({"anyOf": [operator("not"), operator("neg"), {"type": "integer"}]});
    let schema = compile(json!({"properties": {"of": to("e")}, "$defs": {"e": expression}}));
    let nest = |leaf| (0..json::MAX_DEPTH).fold(leaf, |inner, _| json!({"of": inner}));
    assert_eq!(sent(&schema, nest(json!("3"))), nest(json!(3)));
    assert!(refusal(&schema, nest(json!("three"))).contains("must be an object"));
}

#[test]
fn converting_cannot_nest_past_the_limit() {
    let schema = with_properties(json!({"x": {"type": "array"}}));
    let nested = |depth| json!({"x": "[".repeat(depth) + &"]".repeat(depth)});
    assert!(sent(&schema, nested(json::MAX_DEPTH - 1))["x"].is_array());
    assert_eq!(refusal(&schema, nested(json::MAX_DEPTH)), "`x` must be an array.");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_passed_passes_again_unchanged_and_what_fails_is_named(value in any_json()) {
        static SCHEMA: std::sync::LazyLock<Schema> = std::sync::LazyLock::new(|| {
            let object = json!({"type": "object", "properties": {"a": to("t"), "b": {"type": "string"}}});
            let text = json!({"type": "string", "maxLength": 50});
            let tree = json!({"anyOf": [object, {"type": "array", "items": to("t")}, text]});
            compile(json!({"properties": {"x": to("t")}, "$defs": {"t": tree}}))
        });
        match check(&SCHEMA, json!({"x": value})).0 {
            Ok(passed) => prop_assert_eq!(check(&SCHEMA, passed.clone()), (Ok(passed), Vec::new())),
            Err(failure) => prop_assert!(failure.message.starts_with("`x"), "{}", failure.message),
        }
    }
}
