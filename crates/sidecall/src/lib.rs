//! The sidecall server and command line.
