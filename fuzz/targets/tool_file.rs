//! Tool files, read as JSON and as YAML: their mistakes, the excerpts that show them, and masking.

#![no_main]

use serde_json::Value;
use sidecall_core::tool::{self, Document, Inherited, Mistake, Syntax};
use sidecall_fuzz::{SECRET, assert_printable, assert_reads_back, lookup};

sidecall_fuzz::json_target!(check);

/// The seeds write out one secret, which holds this word.
const WRITTEN_SECRET: &str = "hushhush";

fn check(data: &[u8]) {
    let (json, yaml) = (Document::survey(data, Syntax::Json), Document::survey(data, Syntax::Yaml));
    let is_json = json.1.is_empty();
    // In a header, YAML keeps a number such as `1.10` as it was spelled.
    if yaml.1.is_empty() && json.0.value().to_string().as_bytes() == data {
        assert_eq!(json.0.value(), yaml.0.value(), "JSON means the same as YAML");
    }
    if !is_json {
        check_report(&json.0, &json.1);
    }
    let (document, mut mistakes) = if is_json { json } else { yaml };
    let file = document.value();
    match tool::compile(file, &lookup, &Inherited::default()) {
        Ok(set) => {
            assert_eq!(Some(set.tools.len()), tool::normalize(file.clone())["tools"].as_array().map(Vec::len));
            assert_reads_back(&sidecall_import::to_yaml(file), Syntax::Yaml, file);
            check_masks(file);
        }
        Err(more) => {
            assert!(!more.is_empty());
            mistakes.extend(more);
        }
    }
    check_report(&document, &mistakes);
}

fn check_masks(file: &Value) {
    let mut shown = tool::masked(file);
    assert_eq!(tool::masked(&shown), shown);
    tool::unmask(&mut shown, file).expect("a file that is sent back unchanged is taken");
    assert_eq!(&shown, file);
}

fn check_report(document: &Document, mistakes: &[Mistake]) {
    let (text, file) = (document.text(), document.value());
    let holds_written = |value: &Value| value.to_string().contains(WRITTEN_SECRET);
    let is_secret =
        text.matches(WRITTEN_SECRET).count() == 1 && holds_written(file) && !holds_written(&tool::masked(file));
    for (mistake, excerpt) in mistakes.iter().zip(document.excerpts(mistakes)) {
        let mut shown = mistake.to_string();
        if let Some(excerpt) = excerpt {
            assert!(excerpt.text.get(excerpt.highlight.clone()).is_some(), "{excerpt:?}");
            assert!((1..=text.split(['\n', '\r']).count()).contains(&excerpt.line), "{excerpt:?}");
            shown += &excerpt.text;
        }
        assert_printable(&shown);
        assert!(text.contains(SECRET) || !shown.contains(SECRET), "{shown}");
        assert!(!(is_secret && shown.contains(WRITTEN_SECRET)), "{shown}");
    }
}
