//! Fixtures that the tests of several modules share.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Map, Value, json};

use crate::context::{CallDetails, Context, Vars};
use crate::secret::Text;

pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 1000, ..Config::default() }
}

/// Text that is rich in what JSON has to escape, and in characters of every width.
pub(crate) fn any_text(max_chars: usize) -> impl Strategy<Value = String> {
    let letters = Vec::from_iter("ab 0.,:*[]{}\"\\/\n\u{1}ü€😀".chars());
    prop::collection::vec(prop::sample::select(letters), 0..=max_chars).prop_map(String::from_iter)
}

pub(crate) fn any_json() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        any_text(60).prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 80, 6, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..7).prop_map(Value::from),
            prop::collection::vec((any_text(3), inner), 0..7).prop_map(Value::from_iter),
        ]
    })
}

pub(crate) fn object(value: Value) -> Map<String, Value> {
    serde_json::from_value(value).unwrap()
}

/// Expands `raw` with a few fixed secrets.
pub(crate) fn text(raw: &str) -> Text {
    let secrets = json!({
        "PIN": "42",
        "EMPTY": "",
        "KEY": "key/of-some-length",
        "TRICKY": "{{id}}${PIN}",
        "ORIGIN": "https://api.example.com",
        "HOOK": "https://hooks.example.com/t/abc?token=token-of-some-length",
    });
    Text::expand(raw, &|name| secrets[name].as_str().map(str::to_owned)).unwrap()
}

/// Owns what a [`Context`] borrows.
pub(crate) struct SampleCall {
    pub id: String,
    pub details: CallDetails,
    pub vars: Vars,
}

impl SampleCall {
    /// An inbound phone call with these variables.
    pub(crate) fn with(vars: Value) -> Self {
        let (from_number, to_number) = (Some("+15550100".to_owned()), Some("+15550199".to_owned()));
        let details = CallDetails { from_number, to_number, ..CallDetails::default() };
        Self { id: "77".to_owned(), details, vars: object(vars).into_iter().collect() }
    }

    pub(crate) fn context(&self) -> Context<'_> {
        Context { tenant_id: "t-1", call_id: &self.id, details: &self.details, turn: 3, vars: &self.vars }
    }
}
