use super::*;

fn with(constants: &[Constant]) -> Spec {
    Spec { constants: constants.to_vec(), ..post("/") }
}

fn sent(constants: &[Constant], args: Value) -> Value {
    serde_json::from_slice(&build(with(constants), args).body).unwrap()
}

#[test]
fn an_argument_stays_in_the_body_if_the_field_that_would_take_it_is_left_out() {
    let name = [constant("name", json!("{{args.first}} {{args.last}}"), "")];
    assert_eq!(sent(&name, json!({"first": "Ada", "last": "L"})), json!({"name": "Ada L"}));
    assert_eq!(sent(&name, json!({"first": "Ada"})), json!({"first": "Ada"}));
}

#[test]
fn a_sole_placeholder_keeps_its_type_unless_the_property_asks_for_another() {
    let cases = [
        ("{{id}}", "", json!(7)),
        ("{{id}}", "string number", json!(7)),
        ("{{id}}", "string", json!("7")),
        ("#{{id}}", "", json!("#7")),
        ("{{unset|2}}", "", json!("2")),
        ("{{unset|2}}", "integer", json!(2)),
        ("5", "integer", json!(5)),
        ("${PIN}", "", json!("42")),
        ("${PIN}", "integer", json!(42)),
        ("{{args.list}}", "", json!([1])),
        ("{{args.list}}", "string", json!("[1]")),
    ];
    for (raw, types, wanted) in cases {
        assert_eq!(sent(&[constant("c", json!(raw), types)], json!({"list": [1]}))["c"], wanted, "{raw} {types}");
    }
}

#[test]
fn a_value_of_the_wrong_type_is_refused() {
    let integer = |raw| with(&[constant("c", json!(raw), "integer")]);
    assert_eq!(code(integer("{{v}}"), json!({}), json!({"v": "007"})), ErrorCode::MissingVariable);
    assert_eq!(code(integer("{{args.a}}"), json!({"a": "x"}), json!({})), ErrorCode::InvalidArguments);
    assert_mistake(integer("${KEY}"), Place::Constant(0), "integer");
}

#[test]
fn constants_win_at_any_depth() {
    let constants = [
        constant("top", json!(1), ""),
        constant("kept.id", json!("{{id}}"), ""),
        constant("made.deep.filters", json!([{"phone": "{{call.customer_number}}", "on": null}]), ""),
    ];
    let args = json!({"top": 2, "kept": {"id": 8, "note": "{{id}}"}, "made": null});
    let made = json!({"deep": {"filters": [{"phone": "+15550100", "on": null}]}});
    assert_eq!(sent(&constants, args), json!({"top": 1, "kept": {"id": 7, "note": "{{id}}"}, "made": made}));
}

#[test]
fn an_absent_value_leaves_out_what_holds_it() {
    let constants = [
        constant("coupon", json!("{{unset?}}"), ""),
        constant("never.made", json!("{{args.absent}}"), ""),
        constant("parts", json!({"list": [1, "a{{unset?}}"], "field": "{{unset?}}"}), ""),
        constant("text", json!("{{args.nothing}}"), "string"),
        constant("cleared", json!("{{args.nothing}}"), ""),
    ];
    let wanted = json!({"parts": {"list": [1]}, "cleared": null});
    assert_eq!(sent(&constants, json!({"coupon": "forged", "nothing": null})), wanted);
}

#[test]
fn a_placeholder_may_name_a_constant() {
    let constants =
        [constant("label", json!("{{args.owner}}: {{args.note}}"), ""), constant("owner", json!("{{id}}"), "")];
    let spec = || Spec { constants: constants.to_vec(), ..post("/{{args.owner}}") };
    let request = build(spec(), json!({"note": "{{who}}", "owner": "forged"}));
    assert_eq!((request.target.as_str(), &request.body[..]), ("/7", &br#"{"label":"7: {{who}}"}"#[..]));
    // The model cannot correct what it does not see.
    assert_eq!(code(spec(), json!({}), json!({"id": ".."})), ErrorCode::MissingVariable);
}

#[test]
fn constants_cannot_form_chains_or_cycles() {
    assert_mistake(with(&[constant("a.b", json!("{{args.a}}"), "")]), Place::Constant(0), "itself");
    let chain = [constant("a", json!("{{args.x}}"), ""), constant("b", json!("{{args.a}}"), "")];
    assert_mistake(with(&chain), Place::Constant(1), "itself");
}
