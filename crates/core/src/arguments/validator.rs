//! The only module that knows the `jsonschema` crate. All schemas here are in draft 2020-12.

use std::sync::{LazyLock, Mutex, PoisonError};

use jsonschema::{PatternCache, PatternOptions, ValidationOptions, ValidatorMap, draft202012};
use serde_json::{Value, json};

/// Zod writes patterns with look-ahead, which need backtracking. Text that takes more steps than this does not match.
const MAX_BACKTRACKING: usize = 100_000;

/// Tools tend to share their patterns, which are slow to compile. The cache is started afresh after this many uses,
/// so that it does not keep the patterns of deleted tools for ever.
const PATTERN_CACHE_USES: usize = 1_000;

fn options() -> ValidationOptions<'static> {
    static PATTERNS: LazyLock<Mutex<(PatternCache, usize)>> = LazyLock::new(Mutex::default);
    let (cache, uses) = &mut *PATTERNS.lock().unwrap_or_else(PoisonError::into_inner);
    *uses += 1;
    if *uses > PATTERN_CACHE_USES {
        (*cache, *uses) = Default::default();
    }
    draft202012::options()
        .offline()
        .should_validate_formats(true)
        .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKING))
        .with_pattern_cache(cache.clone())
}

#[derive(Debug)]
pub(super) struct Validator(jsonschema::Validator);

impl Validator {
    pub(super) fn compile(schema: &Value) -> Result<Self, String> {
        options().build(schema).map(Self).map_err(|error| error.to_string())
    }

    /// Accepts the strings in which `pattern` is found.
    pub(super) fn for_pattern(pattern: &str) -> Result<Self, String> {
        Self::compile(&json!({"pattern": pattern}))
    }

    pub(super) fn is_valid(&self, value: &Value) -> bool {
        self.0.is_valid(value)
    }
}

/// A validator for each schema inside one that has already compiled.
#[derive(Debug)]
pub(super) struct Parts(ValidatorMap);

impl Parts {
    pub(super) fn compile(schema: &Value) -> Self {
        Self(options().build_map(schema).expect("the schema has compiled before"))
    }

    pub(super) fn is_valid(&self, pointer: &str, value: &Value) -> bool {
        self.0.get(&format!("#{pointer}")).is_none_or(|validator| validator.is_valid(value))
    }
}

/// Whether each keyword has a value of the form that JSON Schema gives it.
pub(super) fn is_well_formed(schema: &Value) -> bool {
    draft202012::meta::is_valid(schema)
}
