//! The rules of sidecall. Nothing here opens a socket, runs SQL or reads a clock: time and ids are arguments.

pub mod address;
pub mod arguments;
pub mod attempt;
pub mod call;
pub mod circuit;
pub mod context;
pub mod dialect;
pub mod envelope;
pub mod fingerprint;
pub mod header_log;
pub mod id;
pub mod json;
pub mod outcome;
pub mod path;
pub mod percent;
pub mod provider;
pub mod record;
pub mod redirect;
pub mod request;
pub mod response;
pub mod retry;
pub mod secret;
pub mod signature;
pub mod tally;
pub mod template;
pub mod time;
pub mod tool;

#[cfg(test)]
mod testing;
