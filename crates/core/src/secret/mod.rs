//! Keeping secrets apart from the text around them.
//!
//! A [`Text`] remembers which of its stretches came from `${NAME}`, so that they can be left out of what is shown. A
//! [`Masker`] finds secrets in text that others wrote, such as an endpoint's error body.

mod masker;
mod text;

pub(crate) use masker::Maskers;
pub use masker::{MIN_ECHO_CHARS, Masker};
pub use text::{ExpandError, Text, is_name, names};

/// What is shown in place of a secret, whatever its length.
pub const MASK: &str = "********";

#[cfg(test)]
mod tests;
