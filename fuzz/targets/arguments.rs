//! Schemas, with the arguments that a model sends for them. An input is `{schema, args}`.

#![no_main]

use serde_json::Value;
use sidecall_core::arguments::{self, Schema};
use sidecall_core::json;
use sidecall_core::outcome::ErrorCode;
use sidecall_fuzz::{case, value_at};

sidecall_fuzz::json_target!(check);

fn check(data: &[u8]) -> Option<()> {
    let case = case(data)?;
    let schema = Schema::compile(case.get("schema")).map_err(|mistakes| assert!(!mistakes.is_empty())).ok()?;
    for shown in [schema.visible().clone(), schema.inlined()] {
        Schema::compile(Some(&shown)).unwrap_or_else(|mistakes| panic!("the model sees {shown}: {mistakes:?}"));
    }
    let sent = arguments::parse(Some(&case["args"].to_string())).ok()?;
    match schema.check(sent.clone(), &mut Vec::new()) {
        Ok(tidy) => {
            schema.check(tidy.clone(), &mut Vec::new()).expect("what passed once passes again");
            let tidy = Value::Object(tidy);
            assert!(is_made_from(&tidy, &sent.into()), "{tidy}");
            for constant in schema.constants() {
                let (name, way) = constant.path.split_last().expect("a constant has a name");
                let is_reached = (0..way.len()).all(|end| value_at(&tidy, &way[..end]).is_some_and(Value::is_object));
                let left = value_at(&tidy, way).and_then(|parent| parent.get(name)).filter(|_| is_reached);
                assert_eq!(left, None, "the model set a constant");
            }
        }
        Err(failure) => {
            assert_eq!(failure.code, ErrorCode::InvalidArguments);
            assert!((1..20_000).contains(&failure.message.len()), "{failure:?}");
        }
    }
    Some(())
}

/// Tidying drops and converts, but makes nothing up and changes no value.
fn is_made_from(tidy: &Value, sent: &Value) -> bool {
    match (tidy, sent) {
        (Value::Object(tidy), Value::Object(sent)) => {
            tidy.iter().all(|(name, value)| sent.get(name).is_some_and(|sent| is_made_from(value, sent)))
        }
        (Value::Array(tidy), Value::Array(sent)) => {
            tidy.len() == sent.len() && tidy.iter().zip(sent).all(|(tidy, sent)| is_made_from(tidy, sent))
        }
        (Value::Number(tidy), Value::Number(float)) if float.is_f64() => tidy.as_f64() == float.as_f64(),
        (Value::String(tidy), Value::String(sent)) => tidy == sent,
        (Value::String(text), sent) => json::parse(text).as_ref() == Ok(sent),
        (tidy, Value::String(text)) => json::parse(text).is_ok_and(|sent| is_made_from(tidy, &sent)),
        _ => tidy == sent,
    }
}
