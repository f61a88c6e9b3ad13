//! The sidecall server and command line. `docs/architecture.md` shows how the modules fit together.

mod api;
mod calls;
mod cli;
mod clock;
mod console;
mod demo;
mod directory;
mod dispatch;
mod egress;
mod heavy;
mod memory;
mod metrics;
mod notify;
mod patience;
mod record_view;
mod remote;
mod server;
mod statistics;
mod store;
mod tenant;
mod terminal;
mod tool_file;
mod traceparent;
mod wording;

pub use self::cli::main;
