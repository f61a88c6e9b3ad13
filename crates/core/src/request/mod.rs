//! From a tool's configuration and one set of arguments to the bytes that go out.
//!
//! A [`Spec`] is checked and compiled once into a [`Blueprint`]. Each dispatch builds one [`Request`] from it, and each
//! hop of each attempt asks that request for freshly signed headers.

mod blueprint;
mod common;
mod compiler;
mod constants;
mod headers;
mod origin;
mod outgoing;
mod query;
mod spec;
mod target;
mod url_template;

pub use blueprint::Blueprint;
pub(crate) use common::Common;
pub use headers::HeaderOwner;
pub use origin::Origin;
pub use outgoing::{Request, Stamp};
pub use spec::{Auth, ConstValue, Constant, Identity, OAuth2, Place, Spec, SpecMistake};

pub use crate::signature::Tamper;

#[cfg(test)]
mod tests;
