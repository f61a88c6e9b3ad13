use serde_json::json;

use super::*;

fn with_parameters(parameters: Value) -> Imported {
    imported(&retell(json!({"parameters": parameters})))
}

fn is_valid(imported: &Imported, arguments: Value) -> bool {
    check(imported).tools["renew"].schema.check(serde_json::from_value(arguments).unwrap(), &mut Vec::new()).is_ok()
}

#[test]
fn rules_of_any_draft_are_kept() {
    let parameters = json!({
        "type": "object",
        "properties": {
            "pair": {"type": "array", "items": [{"type": "integer"}, {"type": "string"}], "additionalItems": false},
            "one": {"type": "array", "prefixItems": [{}], "unevaluatedItems": false},
            "some": {"contains": {"enum": [1]}, "minContains": 2, "maxContains": 3},
            "note": {"$ref": "#text", "nullable": true},
        },
        "dependencies": {"pair": ["one"], "one": {"required": ["some"]}},
        "$defs": {"Text": {"type": "string", "$anchor": "text"}},
    });
    let imported = with_parameters(parameters.clone());
    assert_eq!(imported.file["tools"][0]["function"]["parameters"], parameters);
    assert!(!imported.to_string().contains("dropped"), "{imported}");

    let imported = with_parameters(json!({"patternProperties": {"^n": {"type": "integer"}}}));
    assert_eq!(send(&imported, "renew", json!({"n1": "2"}), json!({})).json(), json!({"n1": 2}));
}

#[test]
fn a_name_in_a_rule_cannot_read_a_secret() {
    let imported =
        with_parameters(json!({"dependencies": {"a": ["${HOME}"]}, "dependentRequired": {"a": ["${HOME}"]}}));
    assert!(!sidecall_core::tool::secret_names(&imported.file).contains("HOME"), "{}", imported.file);
}

#[test]
fn a_rule_that_is_dropped_is_noted() {
    let properties = json!({"a": {"enum": "x, y", "minimum": "low", "anyOf": {"type": "string"}, "$dynamicRef": "#a"},
                            "b": {"minimum": 1, "exclusiveMinimum": true, "pattern": "", "x-order": 1}});
    let report = with_parameters(json!({"properties": properties})).to_string();
    assert_says(&report, &["`enum`", "`minimum`", "`anyOf`", "`$dynamicRef`"]);
    assert_eq!(report.matches("was dropped").count(), 4, "{report}");

    let schema =
        json!({"properties": {"pair": {"items": [{}], "additionalItems": false}}, "dependencies": {"pair": ["a"]}});
    let operation = json!({"requestBody": {"content": {"application/json": {"schema": schema}}}});
    let document =
        json!({"openapi": "3.1.0", "servers": [{"url": "https://example.com"}], "paths": {"/a": {"post": operation}}});
    assert_says(&imported(&document), &["`items` in its", "`additionalItems` in its", "`dependencies` in its"]);
}

#[test]
fn a_const_under_all_of_is_a_constant() {
    let part = json!({"properties": {"id": {"type": "integer", "const": "{{id}}"}}, "required": ["id"]});
    let imported = with_parameters(json!({"allOf": [part]}));
    assert_eq!(send(&imported, "renew", json!({}), json!({"id": "7"})).json(), json!({"id": 7}));
}

#[test]
fn a_const_that_only_a_list_uses_is_the_models_to_give() {
    let parameters = |kind| {
        json!({"properties": {"lines": {"items": {"$ref": "#/$defs/Line"}}},
               "$defs": {"Line": {"properties": {"kind": {"const": kind}}, "required": ["kind"]}}})
    };
    let imported = with_parameters(parameters("a {{ b"));
    assert!(is_valid(&imported, json!({"lines": [{"kind": "a {{ b"}]})));
    assert!(!is_valid(&imported, json!({"lines": [{}]})));
    let error = import(&retell(json!({"parameters": parameters("{{kind}}")})), &Options::default()).unwrap_err();
    assert_says(&error, &["inside a list"]);
}
