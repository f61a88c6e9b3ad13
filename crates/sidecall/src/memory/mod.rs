//! The node's bounds on what it buffers: bodies on their way in, and the arguments of dispatches that wait.

mod budget;
mod buffer;

pub(crate) use self::budget::{Budget, Claim};
pub(crate) use self::buffer::Buffer;
