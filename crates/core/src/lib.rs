//! The rules of sidecall. Nothing here opens a socket, runs SQL or reads a clock: time and ids are arguments.

pub mod attempt;

pub mod context;

pub mod outcome;

pub mod retry;

pub mod time;
