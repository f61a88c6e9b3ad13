use super::*;

#[test]
fn every_mistake_is_listed_with_its_place_and_a_fix() {
    let parameters = json!({
        "type": "array",
        "properties": {
            "a": {"type": "int", "required": true},
            "b": {"$ref": "https://example.com/b.json"},
            "c": to("Missing"),
            "d": {"items": {"pattern": "("}},
            "e": "string",
            "f": {"const": 1, "minimum": "1"},
            "g": to("Loop"),
        },
        "$defs": {"Loop": {"allOf": [to("Loop")]}},
    });
    let mistakes = Schema::compile(Some(&parameters)).unwrap_err();
    let wanted = [
        ("/type", "always an object", "type: object"),
        ("/properties/e", "is not a schema", "{type: string}"),
        ("/properties/a/type", "not a valid `type`", "`integer`"),
        ("/properties/a/required", "not a valid `required`", "a list"),
        ("/properties/b/$ref", "never fetched", "$defs"),
        ("/properties/c/$ref", "names no schema", "$defs"),
        ("/properties/d/items/pattern", "not a regular expression", "backslash"),
        ("/properties/f/minimum", "not a valid `minimum`", "without quotes"),
        ("/$defs/Loop", "defined as itself", "refer straight"),
    ];
    assert_eq!(mistakes.len(), wanted.len(), "{mistakes:#?}");
    for (mistake, (pointer, problem, fix)) in mistakes.iter().zip(wanted) {
        assert_eq!(mistake.pointer, pointer);
        assert!(mistake.problem.contains(problem) && mistake.fix.as_ref().unwrap().contains(fix), "{mistake:?}");
    }
}

#[test]
fn data_that_looks_like_a_keyword_is_left_alone() {
    let properties = json!({"$ref": {"default": {"$ref": "https://example.com"}}, "const": {"type": "string"}});
    let schema = with_properties(properties.clone());
    assert_eq!((&schema.inlined()["properties"], schema.constants()), (&properties, &[][..]));
}

#[test]
fn each_draft_is_understood_whatever_the_schema_keyword_says() {
    for draft in ["http://json-schema.org/draft-04/schema#", "http://json-schema.org/draft-07/schema#", "urn:own"] {
        let schema = compile(json!({
            "$schema": draft,
            "properties": {
                "old": {"minimum": 0, "exclusiveMinimum": true},
                "new": {"exclusiveMinimum": 0},
                "id": {"$ref": "#/definitions/an%20id"},
                "anchored": {"$ref": "#key"},
            },
            "definitions": {"an id": {"$id": "#key", "format": "uuid"}},
        }));
        let message = refusal(&schema, json!({"old": 0, "new": 0, "id": "x", "anchored": "x"}));
        assert!(message.starts_with("`old` must be above 0. `new` must be above 0. `id` must be in the format uuid"));
        assert!(message.contains("`anchored` must be in the format uuid"));
    }
}

#[test]
fn references_are_inlined_unless_they_are_recursive() {
    let node = json!({"type": "object", "properties": {"children": {"items": to("Node")}}});
    let schema = compile(json!({
        "$ref": "#/$defs/Top",
        "$defs": {
            "Top": {"properties": {
                "day": {"$ref": "#/$defs/Day", "description": "Arrival"},
                "short": {"$ref": "#/$defs/Short", "maxLength": 9},
                "tree": to("Node"),
            }},
            "Day": {"format": "date", "description": "A day"},
            "Short": {"maxLength": 5},
            "Node": node,
        },
    }));
    let properties = json!({
        "day": {"format": "date", "description": "Arrival"},
        "short": {"maxLength": 9, "allOf": [{"maxLength": 5}]},
        "tree": node,
    });
    assert_eq!(schema.inlined(), json!({"type": "object", "properties": properties, "$defs": {"Node": node}}));
    assert!(schema.declares("day"));
}

#[test]
fn long_and_doubling_chains_of_references_stay_bounded() {
    let doubling = chain(50, |next| json!({"properties": {"a": next, "b": next}}), json!({}));
    assert_eq!(compile(doubling.clone()).inlined(), doubling);

    let unions =
        compile(chain(15, |next| json!({"anyOf": [next, next, next]}), json!({"type": "object", "required": ["n"]})));
    assert_eq!(sent(&unions, json!({"x": "{\"n\":1}"})), json!({"x": {"n": 1}}));
    assert!(refusal(&unions, json!({"x": {}})).contains("`n`"));

    let mistakes = Schema::compile(Some(&chain(5_000, |next| next, json!({})))).unwrap_err();
    assert!(mistakes.len() == 1 && mistakes[0].problem.contains("more than 32"));
}

#[test]
fn the_longest_chain_at_the_deepest_nesting_fits_the_stack() {
    let last = json!({"type": "object", "properties": {"x": to("d0")}});
    let schema = compile(chain(15, |next| json!({"allOf": [next], "nullable": true}), last));
    let nest = |leaf| (1..json::MAX_DEPTH).fold(leaf, |inner, _| json!({"x": inner}));
    assert_eq!(sent(&schema, nest(json!({}))), nest(json!({})));
    assert!(refusal(&schema, nest(json!(1))).contains("must be an object"));
}

#[test]
fn a_dash_beside_a_class_in_a_pattern_stands_for_itself() {
    let cases = [
        (r"^[\w-\.]+@\w+$", "a-b.c@d", "a,b@d"),
        (r"^[+-\d]+$", "+49-30", "49,30"),
        (r"^(?!0)[\d-a-c]+\d-$", "1-b2-", "1-d2-"),
        (r"^[\\w-z]+$", "\\x", "-"),
    ];
    for (pattern, good, bad) in cases {
        let schema = compile(json!({"properties": {"x": {"pattern": pattern}}, "patternProperties": {pattern: {}}}));
        assert_eq!(sent(&schema, json!({"x": good, good: 1, bad: 1})), json!({"x": good, good: 1}));
        assert!(refusal(&schema, json!({"x": bad})).contains("pattern"), "{pattern}");
    }
}

#[test]
fn the_top_is_an_object_also_behind_a_reference() {
    let parameters = json!({"$ref": "#/$defs/a", "$defs": {"a": to("b"), "b": {"type": "integer"}}});
    let mistakes = Schema::compile(Some(&parameters)).unwrap_err();
    assert!(matches!(&mistakes[..], [only] if only.pointer == "/$defs/b/type" && only.problem.contains("an object")));
}
