use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::context::Direction;
use crate::testing::{SampleCall, object, seeded, text};

fn speak(raw: &str, call: &SampleCall, args: Value) -> Option<String> {
    Template::parse(&text(raw)).unwrap().speak(&call.context(), &object(args))
}

#[test]
fn each_form_gives_its_value() {
    let call = SampleCall::with(json!({"id": 7, "name": "Zoë", "vip": true, "blank": "", "nothing": null}));
    let cases = [
        ("{{name}} {{ id }} {{vip?}}", Some("Zoë 7 true")),
        ("{{name|you}}, {{ unset | a|b? }}, {{nothing|x}}, [{{blank|x}}{{unset|}}]", Some("Zoë, a|b?, x, []")),
        ("{{args.Sent<}} {{args.list}} {{args.unset|soon}}", Some(r#"today [{"a":2,"b":1}] soon"#)),
        ("{{call.id}} {{tenant.id}} {{call.turn}} {{call.direction}}", Some("77 t-1 3 inbound")),
        (r#"{"a":{"b":{{id}}}} {{{id}}} ${{id}}"#, Some(r#"{"a":{"b":7}} {7} $7"#)),
        ("${TRICKY} {{unset|${PIN}}}", Some("{{id}}${PIN} 42")),
        ("a {{unset}}", None),
        ("a {{unset?}}", None),
        ("a {{nothing}}", None),
        ("a {{args.unset}}", None),
    ];
    for (raw, wanted) in cases {
        let args = json!({"Sent<": "today", "list": [{"b": 1, "a": 2}]});
        assert_eq!(speak(raw, &call, args).as_deref(), wanted, "{raw}");
    }
}

#[test]
fn the_customers_number_follows_the_direction() {
    let raw = "{{call.customer_number}} {{call.agent_number}} {{call.from_number}} {{call.to_number}}";
    let mut call = SampleCall::with(json!({"call.from_number": "a variable cannot stand in"}));
    assert_eq!(speak(raw, &call, json!({})).unwrap(), "+15550100 +15550199 +15550100 +15550199");
    call.details.direction = Direction::Outbound;
    assert_eq!(speak(raw, &call, json!({})).unwrap(), "+15550199 +15550100 +15550100 +15550199");
}

#[test]
fn mistakes_name_their_cause() {
    let cases = [
        ("{{name", "no `}}` closes"),
        ("{{ }}", "no name"),
        ("{{args.}}", "no name"),
        ("{{a {{b}}", "brace"),
        ("{{${PIN}}}", "${NAME}"),
        ("{{call.from}}", "call.from_number"),
    ];
    for (raw, cause) in cases {
        assert!(Template::parse(&text(raw)).unwrap_err().contains(cause), "{raw}");
    }
}

#[test]
fn a_template_lists_what_it_uses_and_shows_no_secret() {
    let template = Template::parse(&text("${PIN} {{ a }} {{args.b?}} {{call.id}} {{c|${PIN}}}")).unwrap();
    assert_eq!(Vec::from_iter(template.variables()), ["a", "c"]);
    assert_eq!(Vec::from_iter(template.arguments()), ["b"]);
    assert_eq!(template.to_string(), "******** {{a}} {{args.b?}} {{call.id}} {{c|********}}");
}

fn template_like() -> impl Strategy<Value = String> {
    let pieces = vec!["{{", "}}", "{", "}", "id", "args.", "|", "?", " ", "é", "${PIN}", "{{id}}"];
    prop::collection::vec(prop::sample::select(pieces), 0..8).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn values_are_never_expanded(from_model in template_like(), from_endpoint in template_like()) {
        let call = SampleCall::with(json!({"id": "leaked", "found": from_endpoint}));
        let line = speak("{{args.said}}{{found}}", &call, json!({"said": from_model}));
        prop_assert_eq!(line, Some(from_model + &from_endpoint));
    }

    #[test]
    fn what_is_shown_parses_to_the_same_template(raw in template_like()) {
        if let Ok(template) = Template::parse(&text(&raw)) {
            let shown = template.to_string();
            prop_assert!(!shown.contains("42"));
            // A fallback that ends in a brace is only unambiguous with the space that was trimmed from it.
            if !shown.contains("}}}") {
                prop_assert_eq!(Template::parse(&Text::plain(&shown)).unwrap().to_string(), shown);
            }
        }
    }
}
