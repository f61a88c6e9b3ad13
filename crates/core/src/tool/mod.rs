//! The tool file: from its bytes to tools that are ready to dispatch, or to the list of its mistakes.

mod document;
mod mistake;

pub use document::{Document, MAX_FILE_BYTES, Syntax};
pub use mistake::{Mistake, printable};
