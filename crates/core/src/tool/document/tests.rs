use proptest::prelude::*;
use serde_json::json;

use super::*;

fn yaml(text: &str) -> Result<Value, String> {
    Document::read(text.as_bytes(), Syntax::Yaml).map(Document::into_value).map_err(|mistake| mistake.to_string())
}

#[test]
fn unquoted_text_keeps_its_spelling() {
    for text in
        ["+4930123", "NO", "yes", "off", "01067", "0x1F", "0o17", "1_000", "2027-01-01", "12:30", ".inf", "1.2.3"]
    {
        assert_eq!(yaml(&format!("const: {text}")), Ok(json!({"const": text})));
    }
    for text in ["1.10", "1e3", "True", "NULL"] {
        assert_eq!(yaml(&format!("headers: {{v: {text}}}")), Ok(json!({"headers": {"v": text}})));
    }
}

#[test]
fn numbers_and_words_keep_their_types() {
    let wanted = json!({"a": [1, -2, 0.5, true, false, null, null, "3", "4"], "1": 0.5});
    assert_eq!(yaml("a: [1, -2, 0.5, true, False, null, ~, '3', !!str 4]\n1: 0.50"), Ok(wanted));
}

#[test]
fn what_would_change_is_refused_with_the_fix() {
    let cases = [
        ("const: 1.10", "write \"1.10\""),
        ("enum: [a, TRUE]", "write \"TRUE\""),
        ("const: {a: [1e3]}", "write \"1e3\""),
        ("a: 123456789012345678901234567890", "put it in quotes"),
        ("a: {{x}}", "in quotes"),
        ("a: {{x}}/path", "in quotes"),
        ("a: {key: ${KEY}}", "in quotes"),
        ("a: {description: Hello, world}", "holds a comma"),
        ("a: &b3c\nb: 1", "line 1: this is an anchor with no value"),
        ("a:\u{a0}1\nb: 2", "no-break spaces"),
        ("a: !secret b", "starts with `!`"),
        ("a: 1\nb: 2\na: 3", "line 3: the key `a` appears twice"),
        ("a:\n\tb: 1", "spaces"),
        ("a: 1\n---\nb: 2", "more than one YAML document"),
        ("a: &a [*a]", "its own anchor"),
        ("# nothing", "empty"),
    ];
    for (text, wanted) in cases {
        let message = yaml(text).unwrap_err();
        assert!(message.contains(wanted), "{text}: {message}");
    }
}

#[test]
fn a_survey_goes_on_after_a_doubtful_value() {
    let (document, mistakes) = Document::survey(b"const: 1.10\nb: 1\nb: 2\nc: {{x}}\n", Syntax::Yaml);
    let texts: Vec<_> =
        document.locate_all(&mistakes).into_iter().map(|bytes| &document.text[bytes.unwrap()]).collect();
    assert_eq!(texts, ["1.10", "b", "{x}"]);
}

#[test]
fn anchors_and_merge_keys_work() {
    let read =
        yaml("a: &a {x: 1, y: 2}\nb: &b {y: 3, z: 4}\nc: {x: 0, <<: [*a, *b]}\nd: *a\ne: {'<<': 1}\n---\n").unwrap();
    assert_eq!([&read["c"], &read["d"], &read["e"]], [&json!({"x": 0, "y": 2, "z": 4}), &read["a"], &json!({"<<": 1})]);
}

#[test]
fn growth_without_bound_is_refused() {
    let levels =
        |body: fn(usize) -> String| (1..100).map(|n| format!("a{n}: &a{n} {}\n", body(n - 1))).collect::<String>();
    let wide = levels(|n| format!("[{}]", format!("*a{n},").repeat(9)));
    assert!(yaml(&format!("a0: &a0 {}\n{wide}", "x".repeat(1000))).unwrap_err().contains("aliases expand"));
    let deep = levels(|n| format!("[*a{n}]"));
    assert!(yaml(&format!("a0: &a0 x\n{deep}")).unwrap_err().contains("nested more than 64"));
    assert!(yaml(&"[".repeat(100_000)).is_err());
    assert!(yaml(&" ".repeat(MAX_FILE_BYTES + 1)).unwrap_err().contains("32 MiB"));
}

#[test]
fn the_byte_order_mark_decides_the_encoding() {
    let text = "\u{feff}{\"a\": \"Grüße\"}";
    let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.as_bytes(), &little, &big] {
        assert_eq!(Document::read(bytes, Syntax::Json).unwrap().value, json!({"a": "Grüße"}));
    }
    let latin = Document::read(b"a: 1\r\nb: Gr\xfc\xdfe", Syntax::Yaml).err().unwrap();
    assert_eq!(latin.problem, "line 2: the file is not valid UTF-8");
}

#[test]
fn foreign_files_are_read_leniently() {
    let read = |text: &str, syntax| Document::read_foreign(text.as_bytes(), syntax).unwrap().value;
    let wanted = json!({"a": 1e30, "enum": [1.1, "NO"]});
    assert_eq!(read("a: 1\na: 1000000000000000000000000000001\nenum: [1.10, !x NO]", Syntax::Yaml), wanted);
    assert_eq!(read(r#"{"a": 1, "a": 1000000000000000000000000000001, "enum": [1.10, "NO"]}"#, Syntax::Json), wanted);
}

#[test]
fn pointers_lead_to_their_text() {
    let json = "{\n\t\"ä\": [1, {\"b/c\":\"\\ud83d\\ude00\", \"d\": {\"e\": 2}}]\n}";
    let document = Document::read(json.as_bytes(), Syntax::Json).unwrap();
    let text = |pointer: &str, spot| document.locate(&Mistake::new(pointer, "").at(spot)).map(|bytes| &json[bytes]);
    assert_eq!(text("/ä/0", Spot::Value), Some("1"));
    assert_eq!(text("/ä/1/b~1c", Spot::Key), Some("\"b/c\""));
    assert_eq!(text("/ä/1/d/e", Spot::Value), Some("2"));
    assert_eq!(text("/ä/1/d/absent", Spot::Value), Some("\"d\""));
    assert_eq!(text("", Spot::Value), None);
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn every_mistake_lies_inside_the_text(
        pieces in prop::collection::vec(
            prop::sample::select(vec!["a", "ü", ": ", "- ", "\n", "\r", "  ", "{", "}", "[", "]", ",", "&x ", "*x", "<<", "\"", "1.10", "const", "#", "? ", "|", "!"]),
            0..24,
        )
    ) {
        for syntax in [Syntax::Json, Syntax::Yaml] {
            let (document, mut mistakes) = Document::survey(pieces.concat().as_bytes(), syntax);
            mistakes.extend(["/a", "/0", "/ü/a"].map(|pointer| Mistake::new(pointer, "")));
            for bytes in document.locate_all(&mistakes).into_iter().flatten() {
                prop_assert!(document.text.get(bytes).is_some());
            }
            for excerpt in document.excerpts(&mistakes).into_iter().flatten() {
                prop_assert!(excerpt.text.get(excerpt.highlight).is_some() && !excerpt.text.contains(['\n', '\r']));
            }
        }
    }
}

#[test]
fn reading_stops_at_the_first_tool_too_many() {
    let items = |count| vec!["{}"; count].join(",");
    let (full, over) = (items(MAX_TOOLS), items(MAX_TOOLS + 1));
    for syntax in [Syntax::Json, Syntax::Yaml] {
        for (start, pointer) in [("[", "/5000"), ("{\"tools\": [", "/tools/5000")] {
            // The broken rest is never reached.
            let mistake = Document::read(format!("{start}{over}, {{}}, {{}}").as_bytes(), syntax).err().unwrap();
            assert_eq!((&*mistake.pointer, &*mistake.problem), (pointer, "line 1: there are more than 5000 tools"));
        }
        let others = format!(r#"{{"tools": [{full}], "a": [{over}], "b": {{"tools": [{over}]}}}}"#);
        assert!(Document::read(others.as_bytes(), syntax).is_ok());
        assert!(Document::read(format!(r#"[[{over}], {{"tools": [{over}]}}]"#).as_bytes(), syntax).is_ok());
        assert!(Document::read_foreign(format!("[{over}]").as_bytes(), syntax).is_ok());
    }
}
