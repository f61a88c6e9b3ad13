//! What the fuzz targets share.

mod mutate;

pub use mutate::mutate;
use serde_json::Value;
use sidecall_core::json;
use sidecall_core::tool::{Document, Syntax};

/// Part of the value of every `${NAME}`. It must not turn up in anything that is shown.
pub const SECRET: &str = "zq7secret";

/// Names that start with `UNSET` have no value.
pub fn lookup(name: &str) -> Option<String> {
    match name {
        "EMPTY" => Some(String::new()),
        "NUMBER" => Some("42".to_owned()),
        "ODD" => Some(format!("{SECRET} /?&=%{{{{a}}}}\"é")),
        "URL" => Some(format!("https://api.example.com/{SECRET}?key={SECRET}")),
        _ if name.starts_with("UNSET") => None,
        _ => Some(format!("{SECRET}-value")),
    }
}

/// The input as JSON, unless it is none or holds [`SECRET`] itself.
pub fn case(data: &[u8]) -> Option<Value> {
    json::parse(str::from_utf8(data).ok()?).ok().filter(|case| !case.to_string().contains(SECRET))
}

/// The value at `steps`, found in the plainest way.
pub fn value_at<'a>(value: &'a Value, steps: &[String]) -> Option<&'a Value> {
    steps.iter().try_fold(value, |value, step| {
        let index = || step.parse::<usize>().ok().filter(|_| !step.starts_with('+'));
        value.get(step).or_else(|| value.get(index()?))
    })
}

#[track_caller]
pub fn assert_reads_back(text: &str, syntax: Syntax, value: &Value) {
    let read = Document::read(text.as_bytes(), syntax).unwrap_or_else(|mistake| panic!("{mistake}\n{text}"));
    assert_eq!(read.value(), value, "{text}");
}

#[track_caller]
pub fn assert_printable(text: &str) {
    assert!(!text.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')), "{text:?}");
}

/// Declares a fuzz target whose inputs are mostly JSON, and are changed as such.
#[macro_export]
macro_rules! json_target {
    ($check:path) => {
        libfuzzer_sys::fuzz_target!(|data: &[u8]| {
            $check(data);
        });
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
            $crate::mutate(data, size, max_size, seed)
        });
    };
}
