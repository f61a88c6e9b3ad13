use super::*;

fn refusal(name: &str, text: &str) -> LoadError {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, text).unwrap();
    load(&path, &Inherited::default()).err().unwrap()
}

#[test]
fn mistakes_of_every_stage_are_listed_in_the_order_of_the_file() {
    let error = refusal("t.yaml", "- function: {name: a/b}\n  timout: 3\n  endpoint:\n    url: {{x}}\n");
    let json = error.to_json();
    let lines: Vec<_> = json["mistakes"].as_array().unwrap().iter().map(|mistake| &mistake["line"]).collect();
    assert_eq!(lines, [1, 2, 4]);
    let text = error.to_string();
    for wanted in ["t.yaml:2:3", "2 |   timout:", "^^^^^^", "help: did you mean `timeout`?", "t.yaml has 3 mistakes"] {
        assert!(text.contains(wanted), "{wanted} is not in {text}");
    }
    assert!(!text.contains('\u{1b}') && error.render(true).contains('\u{1b}'));
}

#[test]
fn a_long_line_is_cut_and_keeps_its_column() {
    let long = "ä".repeat(500_000);
    let error =
        refusal("t.json", &format!(r#"{{"description": "{long}", "timout": 1, "name": "{long}", "url": "http://a"}}"#));
    let text = error.to_string();
    assert!(text.len() < 3_000 && text.contains("t.json:1:500021"), "{text}");
}

#[test]
fn control_characters_do_not_reach_the_terminal() {
    let text = refusal("t\u{1b}.json", "{\"\\u001b[2J\u{9b}\": 1}").to_string();
    assert!(text.contains("unknown key") && !text.contains(['\u{1b}', '\u{9b}']), "{text:?}");
}

#[test]
fn a_missing_file_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let text = read(&folder.path().join("absent.yaml")).err().unwrap().to_string();
    assert!(text.contains("cannot be read") && text.contains("absent.yaml"), "{text}");
}

#[test]
fn a_client_certificate_that_tls_cannot_use_is_a_mistake() {
    let text = refusal("t.yaml", "name: a\nurl: https://a.example\nclient_certificate: hunter2\n").to_string();
    assert!(text.contains("no PEM certificate") && text.contains("t.yaml:3:21") && !text.contains("hunter2"), "{text}");
}
