//! The sidecall server and command line.

pub mod clock;

pub mod egress;
