use super::*;

#[test]
fn every_bad_field_is_named_with_its_form() {
    let schema = compile(json!({
        "properties": {
            "guests": {"type": "integer", "minimum": 1},
            "day": {"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]},
            "a/b %ü": {"allOf": [to("Area")], "description": "Where to sit"},
            "pin": {"type": "string", "pattern": "^(?!0)\\d+$"},
            "ids": {"type": "array", "items": {"type": "integer"}, "maxItems": 1},
        },
        "required": ["guests"],
        "$defs": {"Area": {"type": "string", "enum": ["bar", "patio"]}},
    }));
    let message =
        refusal(&schema, json!({"guests": null, "day": "Friday", "a/b %ü": "roof", "pin": "01", "ids": [1, "x"]}));
    let wanted = [
        "`guests` is required and must be an integer, at least 1.",
        "`day` must be a string, in the format date (YYYY-MM-DD), or null.",
        r#"`a/b %ü` must be one of "bar", "patio"."#,
        r#"`pin` must be a string, matching the pattern "^(?!0)\\d+$"."#,
        "`ids.1` must be an integer.",
        "`ids` must be an array, with 1 or fewer items, each item being an integer.",
    ];
    assert_eq!(message, wanted.join(" "));
}

#[test]
fn a_union_is_explained_by_the_branch_that_was_meant() {
    let pet = |kind: &str, field: &str| {
        let properties = json!({"kind": {"const": kind}, field: {"type": "integer"}});
        json!({"type": "object", "properties": properties, "required": ["kind", field]})
    };
    let schema = compile(json!({
        "properties": {"pet": {"anyOf": [{"oneOf": [to("Cat"), to("Dog")]}, {"type": "null"}]}},
        "$defs": {"Cat": pet("cat", "lives"), "Dog": pet("dog", "tricks")},
    }));
    let cases = [
        (json!({"kind": "dog"}), "`pet.tricks` is required and must be an integer."),
        (json!({"kind": "cat", "lives": "many"}), "`pet.lives` must be an integer."),
        (json!({"kind": "fish"}), r#"`pet.kind` must be "cat", or "dog"."#),
        (
            json!({}),
            "`pet` must be an object, given with `kind` = \"cat\" and `lives`, \
             or an object, given with `kind` = \"dog\" and `tricks`.",
        ),
    ];
    for (pet, message) in cases {
        assert_eq!(refusal(&schema, json!({"pet": pet})), message);
    }
}

#[test]
fn rules_between_fields_are_explained() {
    let either = compile(json!({"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}));
    assert_eq!(refusal(&either, json!({})), "The arguments must be given with `phone`, or given with `email`.");
    for keyword in ["dependencies", "dependentRequired"] {
        let schema = compile(json!({"properties": {"card": {}, "cvc": {}}, keyword: {"card": ["cvc"]}}));
        assert_eq!(refusal(&schema, json!({"card": 1})), "`cvc` is required.");
    }
}

#[test]
fn an_explanation_stays_short() {
    let whole = json!({"type": "integer"});
    let schema = compile(json!({"properties": {"ids": {"items": whole}}, "additionalProperties": whole}));
    let message = refusal(&schema, json!({"ids": vec!["x"; 20_000], "last": "x"}));
    assert!(message.len() < 300 && message.contains("`last` must be an integer"), "{message}");
    let many = refusal(&schema, Value::from_iter((0..2_000).map(|key| (format!("{key}{}", "k".repeat(200)), "x"))));
    assert!(many.len() < 9_000 && many.contains("Also wrong") && many.ends_with("more mistakes like these."));
}

#[test]
fn a_pattern_that_backtracks_without_end_does_not_match() {
    let schema = with_properties(json!({"x": {"type": "string", "pattern": "^((?=a)a+)+$"}}));
    assert_eq!(sent(&schema, json!({"x": "aaa"})), json!({"x": "aaa"}));
    assert!(refusal(&schema, json!({"x": "a".repeat(60) + "!"})).starts_with("`x` must be a string, matching"));
}
