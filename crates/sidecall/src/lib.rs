//! The sidecall server and command line. `docs/architecture.md` shows how the modules fit together.

mod api;
mod calls;
pub mod cli;
pub mod clock;
mod console;
mod demo;
mod directory;
mod dispatch;
pub mod egress;
mod heavy;
mod memory;
mod metrics;
mod notify;
mod record_view;
mod remote;
mod server;
mod statistics;
mod store;
mod tenant;
mod terminal;
pub mod tool_file;
mod traceparent;
