//! This machine's wall clock, in the form that the core takes.

use std::time::{SystemTime, UNIX_EPOCH};

use sidecall_core::time::Millis;

#[expect(clippy::disallowed_methods, reason = "the one reading of the wall clock")]
pub(crate) fn now() -> Millis {
    Millis(0) + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}
