//! The tool file: from its bytes to tools that are ready to dispatch, or to the list of its mistakes.
//!
//! A [`Document`] turns bytes into a JSON value. `keys` says what may stand where, and `form` checks the value against
//! that. `definition` reads either shape of tool into one, and `compile` makes a [`ToolSet`] of them.

mod compile;
mod definition;
mod document;
mod excerpt;
mod form;
mod json_schema;
mod keys;
mod masking;
mod mistake;
mod node;
mod notes;
mod set;
mod suggest;
#[cfg(test)]
mod tests;

pub use compile::{
    DEFAULT_TENANT_ID, Inherited, MAX_NAME_CHARS, MAX_SIGNING_SECRETS, compile, compile_part, is_name, is_name_char,
};
pub use document::{Document, MAX_FILE_BYTES, MAX_TOOLS, Syntax};
pub use excerpt::Excerpt;
pub use json_schema::json_schema;
pub use masking::{masked, secret_names, unmask};
pub use mistake::{Mistake, printable};
pub use node::{name_of, normalize};
pub use notes::{Note, NoteKind};
pub use set::{Line, Receiver, RecordLevel, Selection, Tool, ToolSet};
