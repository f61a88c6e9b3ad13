//! The server's log. A thread of its own writes it, so that a reader who falls behind cannot hold up a dispatch.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const QUEUED_LINES: usize = 8192;
/// How long the end of the process waits for the last lines to be read.
const LAST_LINES_WITHIN: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[group(id = "logging")]
pub(super) struct Args {
    /// The least severe events to log: error, warn, info or debug
    #[arg(long, env = "SIDECALL_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: Level,
    /// The form of the log on standard error
    #[arg(long, env = "SIDECALL_LOG_FORMAT", value_name = "FORMAT", default_value = "auto")]
    log_format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// Text at a terminal, else JSON
    Auto,
    /// For people
    Text,
    /// One object on each line
    Json,
}

/// Dropping it waits for the lines that are still queued.
pub(super) struct Log(Arc<Lines>);

struct Lines {
    queue: SyncSender<Vec<u8>>,
    unwritten: AtomicU64,
    dropped: AtomicU64,
}

impl Args {
    pub(super) fn start(&self) -> io::Result<Log> {
        let (queue, queued) = sync_channel(QUEUED_LINES);
        let lines = Arc::new(Lines { queue, unwritten: AtomicU64::new(0), dropped: AtomicU64::new(0) });
        let writer = lines.clone();
        std::thread::Builder::new().name("log".into()).spawn(move || writer.write_out(queued))?;

        let layer = tracing_subscriber::fmt::layer().with_writer(lines.clone()).with_target(false);
        let layer = match (self.log_format, io::stderr().is_terminal()) {
            (Format::Text, _) | (Format::Auto, true) => layer.with_ansi(console::colors_enabled_stderr()).boxed(),
            (Format::Json, _) | (Format::Auto, false) => layer.json().flatten_event(true).boxed(),
        };
        // Libraries stay silent: their events can quote a request or a statement's values.
        let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), self.log_level);
        tracing_subscriber::registry().with(layer).with(own).init();
        Ok(Log(lines))
    }
}

impl Lines {
    fn write_out(&self, queued: Receiver<Vec<u8>>) {
        for line in queued {
            io::stderr().write_all(&line).ok();
            if self.unwritten.fetch_sub(1, Relaxed) == 1 {
                let dropped = self.dropped.swap(0, Relaxed);
                if dropped > 0 {
                    tracing::error!(lines = dropped, "the log was not read fast enough, and lines were dropped");
                }
            }
        }
    }
}

/// Each write is one whole event.
impl Write for &Lines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.unwritten.fetch_add(1, Relaxed);
        if self.queue.try_send(line.to_vec()).is_err() {
            self.dropped.fetch_add(1, Relaxed);
            self.unwritten.fetch_sub(1, Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let deadline = Instant::now() + LAST_LINES_WITHIN;
        while self.0.unwritten.load(Relaxed) > 0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
