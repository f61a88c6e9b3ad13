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
