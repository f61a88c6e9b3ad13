#![expect(clippy::disallowed_methods, reason = "the manual is compared with the code")]

mod excerpts;
mod masking;
mod mistakes;
mod settings;

use serde_json::{Value, json};

use super::*;

const URL: &str = "https://api.example.com/a";

fn lookup(name: &str) -> Option<String> {
    let known =
        [("KEY", "key-of-twelve-chars"), ("SHOP", "Luigi's"), ("HOST", "https://env.example.com"), ("EMPTY", "")];
    known.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).to_owned())
}

fn try_compile(file: &Value) -> Result<ToolSet, Vec<Mistake>> {
    compile(file, &lookup, &Inherited::default())
}

fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn native(name: &str, more: Value) -> Value {
    with(json!({"type": "function", "function": {"name": name}, "endpoint": {"url": URL}}), more)
}

fn endpoint(more: Value) -> Value {
    native("a", json!({"endpoint": with(json!({"url": URL}), more)}))
}

fn audact(name: &str, more: Value) -> Value {
    with(json!({"name": name, "url": URL}), more)
}

fn repository_file(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

#[test]
fn the_committed_json_schema_is_current() {
    let path = repository_file("docs/tool-file.schema.json");
    let current = format!("{:#}\n", json_schema());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &current).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == current, "run the tests with UPDATE_DOCS=1");
}

#[test]
fn the_manuals_examples_compile_and_fit_the_json_schema() {
    let manual = std::fs::read_to_string(repository_file("docs/tool-file.md")).unwrap();
    let validator = jsonschema::validator_for(&json_schema()).unwrap();
    let examples: Vec<_> = manual.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(examples.len() >= 3);
    for example in examples {
        let file = Document::read(example.as_bytes(), Syntax::Yaml).unwrap().into_value();
        let secrets = |name: &str| Some(format!("secret-{name}"));
        assert_eq!(compile(&file, &secrets, &Inherited::default()).err(), None, "{example}");
        assert!(validator.is_valid(&file), "{example}");
    }
    assert!(!validator.is_valid(&native("a", json!({"timout": 1}))));
}

#[test]
fn the_manual_names_every_key() {
    fn check(schema: &Value, manual: &str) {
        for (key, _) in schema["properties"].as_object().into_iter().flatten() {
            let spellings = [format!("`{key}`"), format!(".{key}`"), format!("{key}:")];
            assert!(spellings.iter().any(|spelling| manual.contains(spelling)), "{key} is not in the manual");
        }
        let inner =
            schema.as_object().into_iter().flat_map(|map| map.values()).chain(schema.as_array().into_iter().flatten());
        inner.for_each(|inner| check(inner, manual));
    }
    check(&json_schema(), &std::fs::read_to_string(repository_file("docs/tool-file.md")).unwrap());
}
