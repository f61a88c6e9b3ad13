//! The real `sidecall` binary, driven from outside, against endpoints on loopback that the tests start.
//!
//! `cargo test` runs everything on SQLite. `scripts/with-postgres cargo test -- --include-ignored` adds the PostgreSQL
//! twins.

#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

#[macro_use]
mod support;

mod api;
mod cli;
mod cluster;
mod console;
mod mcp;
mod monitoring;
mod notifications;
mod pipeline;
mod providers;
mod reload;
mod state;
mod tenants;
