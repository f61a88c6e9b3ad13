//! `sidecall migrate`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use sidecall_core::tool::printable;

use super::network;
use crate::server::keys::{MASTER_FILE, OPERATOR_FILE};
use crate::store::{Source, Transfer};
use crate::terminal;

const BAR: &str = "{msg:12} {wide_bar} {human_pos}/{human_len} rows, {eta} left";

#[derive(clap::Args)]
pub(super) struct Args {
    /// The folder of the embedded store; its server must be stopped
    #[arg(long, env = "SIDECALL_DATA_DIR", value_name = "FOLDER", default_value = ".sidecall")]
    data_dir: PathBuf,
    /// The empty PostgreSQL database to fill
    #[arg(long, env = "SIDECALL_DATABASE", value_name = "URL", hide_env_values = true)]
    database: String,
    #[command(flatten)]
    trust: network::Trust,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let trust = (*args.trust.egress()?.tls_config()).clone();
    let counting = terminal::spinner("counting rows".into());
    let source = Source::open(&args.data_dir).context("cannot read the embedded store")?;
    drop(counting);
    let transfer = Transfer::begin(&args.database, trust).await.context("cannot use the database")?;

    let tables = source.tables.clone();
    let bar = ProgressBar::new(tables.iter().map(|table| table.rows).sum());
    let bar = bar.with_style(ProgressStyle::with_template(BAR)?).with_finish(ProgressFinish::AndClear);
    let advance = move |table: &str, rows| {
        bar.set_message(printable(table));
        bar.inc(rows);
    };
    transfer.copy(source, advance).await.context("the copy failed; run the command again")?;

    let mut out = io::stdout().lock();
    for table in tables {
        write!(out, "{:>13}  {}", HumanCount(table.rows).to_string(), printable(&table.name))?;
        if table.orphans > 0 {
            write!(out, " (and {} left out, of calls that were already removed)", table.orphans)?;
        }
        writeln!(out)?;
    }
    writeln!(out, "\nCopied and counted. {} is unchanged; do not serve from it again.", args.data_dir.display())?;
    writeln!(out, "Start each node with --database, and with the keys that this store was served with:")?;
    for (variable, file) in [("SIDECALL_API_KEY", OPERATOR_FILE), ("SIDECALL_MASTER_KEY", MASTER_FILE)] {
        match args.data_dir.join(file) {
            file if file.exists() => {
                writeln!(out, "  {variable}: the one in {}, unless you set another", file.display())?;
            }
            _ => writeln!(out, "  {variable}: as you had set it")?,
        }
    }
    Ok(ExitCode::SUCCESS)
}
