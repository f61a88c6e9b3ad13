//! The rules of sidecall. Nothing here opens a socket, runs SQL or reads a clock: time and ids are arguments.

pub mod arguments;

pub mod attempt;

pub mod context;

pub mod json;

pub mod outcome;

pub mod path;

pub mod response;

pub mod retry;

pub mod time;

pub mod tool;
