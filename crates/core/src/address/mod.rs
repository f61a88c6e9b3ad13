//! Which addresses may be dialled: public ones, and those that the operator allows.
//!
//! Tool files and redirects are written by other people, so without this they could reach whatever the server can.

mod allow;
mod ranges;
#[cfg(test)]
mod tests;

pub use allow::{Allow, Refusal};
pub use ranges::{Reason, classify};
