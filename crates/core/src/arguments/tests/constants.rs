use super::*;

fn paths(schema: &Schema) -> Vec<String> {
    schema.constants().iter().map(|constant| constant.path.join(".")).collect()
}

#[test]
fn constants_are_hidden_and_what_the_model_sent_for_them_is_removed() {
    let schema = compile(json!({
        "type": "object",
        "properties": {
            "note": {"type": "string"},
            "customer": {"type": "integer", "const": "{{id}}"},
            "search": {"type": "object", "properties": {"by": {"properties": {"phone": {"const": 1}}}}},
        },
        "required": ["note", "customer", "search"],
        "additionalProperties": false,
    }));
    let visible = json!({
        "type": "object",
        "properties": {"note": {"type": "string"}},
        "required": ["note"],
        "additionalProperties": false,
    });
    assert_eq!(schema.visible(), &visible);
    assert_eq!(paths(&schema), ["customer", "search.by.phone"]);
    let Constant { value, types, pointer, .. } = &schema.constants()[0];
    assert_eq!(json!([value, types, pointer]), json!(["{{id}}", ["integer"], "/properties/customer/const"]));
    assert_eq!(["note", "customer", "search", "by"].map(|name| schema.declares(name)), [true, true, true, false]);

    let (result, warnings) = check(&schema, json!({"note": "n", "customer": 8, "search": "all"}));
    assert_eq!((result.unwrap(), warnings.len()), (json!({"note": "n"}), 2));
}

#[test]
fn one_definition_is_constant_as_a_property_and_ordinary_in_items() {
    let item = json!({"properties": {"kind": {"const": "a"}, "n": {"type": "integer"}}, "required": ["kind"]});
    let schema = compile(json!({
        "properties": {"one": {"allOf": [to("Item")]}, "many": {"items": to("Item")}, "key": to("Key")},
        "$defs": {"Item": item, "Key": {"const": "hidden"}},
    }));
    assert_eq!(paths(&schema), ["one.kind", "key"]);
    assert_eq!(schema.visible()["$defs"], json!({"Item": item}));
    let given = json!({"one": {"kind": "b", "n": "1"}, "many": [{"kind": "a"}]});
    assert_eq!(sent(&schema, given), json!({"one": {"n": 1}, "many": [{"kind": "a"}]}));
    assert_eq!(refusal(&schema, json!({"many": [{"kind": "b"}]})), r#"`many.0.kind` must be "a"."#);
}

#[test]
fn a_reference_to_an_edited_property_keeps_the_original() {
    let first = json!({"properties": {"v": {"const": 2}}, "required": ["v"]});
    let schema = with_properties(json!({"first": first, "rest": {"items": {"$ref": "#/properties/first"}}}));
    assert_eq!(schema.inlined(), json!({"type": "object", "properties": {"rest": {"items": first}}}));
}

#[test]
fn recursion_ends_the_search_for_constants() {
    let schema = with_properties(json!({"v": {"const": 1}, "next": {"$ref": "#"}}));
    assert_eq!(paths(&schema), ["v"]);
    assert_eq!(refusal(&schema, json!({"next": {"v": 2}})), "`next.v` must be 1.");
}

#[test]
fn an_object_that_takes_more_than_constants_stays() {
    let tags = json!({"type": "object", "properties": {"via": {"const": 1}}, "additionalProperties": true});
    let schema = with_properties(json!({"tags": tags}));
    let given = json!({"via": 2, "mood": 3});
    // Nor can the model get a value past the constant by sending the object as a string.
    for tags in [given.to_string().into(), given] {
        assert_eq!(sent(&schema, json!({"tags": tags})), json!({"tags": {"mood": 3}}));
    }
}

#[test]
fn a_branch_cannot_require_a_constant() {
    let schema = compile(json!({
        "properties": {"id": {"const": 1}, "a": {}},
        "anyOf": [{"required": ["id", "a"]}],
        "minProperties": 2,
    }));
    assert_eq!(sent(&schema, json!({"a": 1})), json!({"a": 1}));
}

#[test]
fn definitions_that_double_are_followed_only_towards_constants() {
    let twice = |next| json!({"properties": {"a": next, "b": next}});
    let mut barren = chain(50, twice, json!({"items": {"const": 1}}));
    barren["properties"]["id"] = json!({"const": 7});
    assert_eq!(paths(&compile(barren)), ["id"]);
    let mistakes = Schema::compile(Some(&chain(50, twice, json!({"const": 1})))).unwrap_err();
    assert!(mistakes[0].problem.contains("too many"));
}

/// Which of no arguments, `a`, `b` and both pass `rules`, beside a constant `kind`.
fn verdicts(kind: Value, mut rules: Value) -> [bool; 4] {
    rules["properties"] = json!({"kind": kind, "a": {}, "b": {}});
    let schema = compile(rules);
    [json!({}), json!({"a": 1}), json!({"b": 1}), json!({"a": 1, "b": 1})].map(|given| check(&schema, given).0.is_ok())
}

const ALL: [bool; 4] = [true; 4];
const WITH_A: [bool; 4] = [false, true, false, true];
const WITH_B: [bool; 4] = [false, false, true, true];
const WITHOUT_A: [bool; 4] = [true, false, true, false];
const WITH_EITHER: [bool; 4] = [false, true, true, true];

fn a_if_else_b(test: Value) -> Value {
    json!({"if": test, "then": {"required": ["a"]}, "else": {"required": ["b"]}})
}

#[test]
fn conditions_see_a_constant_as_set() {
    let is_x = |required: &[&str]| json!({"properties": {"kind": {"const": "x"}}, "required": required});
    let is_y = json!({"properties": {"kind": {"const": "y"}}, "required": ["b"]});
    let by_reference = json!({"if": to("Test"), "then": {"required": ["a"]},
        "$defs": {"Test": {"properties": {"kind": to("X")}}, "X": {"pattern": "^x"}}});
    // For the constants "x", "y", "{{kind}}" and "{{kind?}}".
    for (rules, expected) in [
        (a_if_else_b(is_x(&["kind"])), [WITH_A, WITH_B, WITH_EITHER, WITH_EITHER]),
        (a_if_else_b(is_x(&[])), [WITH_A, WITH_B, WITH_EITHER, WITH_EITHER]),
        (a_if_else_b(json!({"required": ["kind"]})), [WITH_A, WITH_A, WITH_A, WITH_EITHER]),
        (by_reference, [WITH_A, ALL, ALL, ALL]),
        (json!({"not": is_x(&["kind", "a"])}), [WITHOUT_A, ALL, ALL, ALL]),
        (json!({"not": {"not": is_x(&["a"])}}), [WITH_A, [false; 4], ALL, ALL]),
        (json!({"oneOf": [is_x(&["a"]), is_y]}), [WITH_A, WITH_B, WITH_EITHER, WITH_EITHER]),
        (json!({"dependentRequired": {"kind": ["a"], "b": ["kind"]}}), [WITH_A, WITH_A, WITH_A, ALL]),
        (json!({"dependencies": {"kind": {"required": ["kind", "b"]}}}), [WITH_B, WITH_B, WITH_B, ALL]),
    ] {
        let found = ["x", "y", "{{kind}}", "{{kind?}}"].map(|kind| verdicts(json!({"const": kind}), rules.clone()));
        assert_eq!(found, expected, "{rules}");
    }
}

#[test]
fn conditions_see_the_object_that_is_made_for_a_constant() {
    let test =
        json!({"properties": {"kind": {"properties": {"v": {"const": 1}}, "required": ["v"]}}, "required": ["kind"]});
    for others in [false, true] {
        let kind = |v: u8| json!({"properties": {"v": {"const": v}}, "additionalProperties": others});
        assert_eq!([1, 2].map(|v| verdicts(kind(v), a_if_else_b(test.clone()))), [WITH_A, WITH_B]);
    }
}

#[test]
fn the_model_is_told_of_the_branch_that_a_constant_leaves() {
    let branch = |kind, name: &str| json!({"properties": {"kind": {"const": kind}}, "required": [name]});
    let schema = compile(json!({"properties": {"kind": {"const": 2}}, "oneOf": [branch(1, "a"), branch(2, "b")]}));
    assert_eq!(refusal(&schema, json!({"a": 1})), "`b` is required.");
}
