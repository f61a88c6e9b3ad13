//! The sidecall server and command line.

pub mod clock;

pub mod egress;

pub mod tool_file;
