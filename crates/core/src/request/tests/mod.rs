mod constants;
mod headers;
mod secrets;
mod targets;

use std::sync::Arc;

use http::Method;
use serde_json::{Value, json};

use super::*;
use crate::outcome::{ErrorCode, Failure};
use crate::secret::Text;
use crate::testing::{SampleCall, object, text};
use crate::time::Millis;

const STAMP: Stamp = Stamp { nonce: 0x0011_2233_4455_6677_8899_aabb_ccdd_eeff, now: Millis(1_767_225_600_000) };

fn post(path: &str) -> Spec {
    Spec::new("book", text(&format!("https://api.example.com{path}")))
}

fn get(path: &str) -> Spec {
    Spec { method: Method::GET, ..post(path) }
}

fn pairs(pairs: &[(&str, &str)]) -> Vec<(String, Text)> {
    pairs.iter().map(|(name, value)| ((*name).to_owned(), text(value))).collect()
}

/// `path` has dots between its names, and `types` has spaces.
fn constant(path: &str, value: Value, types: &str) -> Constant {
    Constant {
        path: path.split('.').map(str::to_owned).collect(),
        value: ConstValue::new(&value, &mut text),
        types: types.split_whitespace().map(str::to_owned).collect(),
    }
}

fn compile(spec: Spec) -> Result<Arc<Blueprint>, Vec<SpecMistake>> {
    Blueprint::compile(spec, &|name| name != "undeclared")
}

fn try_build(spec: Spec, args: Value, vars: Value) -> Result<Request, Failure> {
    compile(spec).unwrap().build(&object(args), &SampleCall::with(vars).context(), STAMP)
}

fn build(spec: Spec, args: Value) -> Request {
    try_build(spec, args, json!({"id": 7, "who": "a b?", "blank": ""})).unwrap()
}

fn code(spec: Spec, args: Value, vars: Value) -> ErrorCode {
    try_build(spec, args, vars).unwrap_err().code
}

#[track_caller]
fn assert_mistake(spec: Spec, place: Place, cause: &str) {
    let mistakes = compile(spec).unwrap_err();
    assert!(matches!(&mistakes[..], [only] if only.place == place && only.problem.contains(cause)), "{mistakes:?}");
}

#[test]
fn every_mistake_is_found_at_once() {
    let spec = Spec {
        url: text("ftp://example.com/{{args.undeclared}}"),
        query: pairs(&[("fine", "1"), ("open", "{{a"), ("{{key}}", "1")]),
        headers: pairs(&[("Host", "a")]),
        constants: vec![constant("c", json!(["{{call.nothing}}"]), "")],
        dialect: crate::dialect::Dialect::StandardWebhooks,
        signing_secrets: vec!["whsec_c2VjcmV0".into(), "not base64".into()],
        ..post("")
    };
    let places = Vec::from_iter(compile(spec).unwrap_err().into_iter().map(|mistake| mistake.place));
    let (query, constant, secret) = (Place::Query, Place::Constant(0), Place::SigningSecret(1));
    assert_eq!(places, [Place::Url, Place::Url, query(1), query(2), Place::Header(0), constant, secret]);
}

#[test]
fn a_blueprint_lists_the_variables_of_all_its_parts() {
    let spec = Spec {
        query: pairs(&[("q", "{{c|x}}")]),
        headers: pairs(&[("X-A", "{{d?}}{{a}}")]),
        constants: vec![constant("k", json!({"deep": ["{{e}}"]}), "")],
        ..post("/{{a}}/{{args.x}}/{{call.turn}}?b={{b}}")
    };
    assert_eq!(compile(spec).unwrap().variables(), ["a", "b", "c", "d", "e"]);
}
