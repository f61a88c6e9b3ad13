//! `sidecall import`: prints a tool file made from another platform's, and reports on standard error.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use sidecall_core::tool::{Document, Syntax, printable};
use sidecall_import::{Options, import, to_yaml};

use crate::tool_file;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A Vapi, Retell, ElevenLabs, ThunderPhone or Audact export, or an OpenAPI document; JSON or YAML
    file: PathBuf,
    /// Print JSON instead of YAML
    #[arg(long)]
    json: bool,
    /// Replace each tool's origin, or with a path an OpenAPI server's whole URL
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Keep only the tools with this name, or this OpenAPI path or tag; `*` and `?` are wildcards (repeatable)
    #[arg(long, value_name = "PATTERN")]
    only: Vec<String>,
}

/// An error is a wrong command or file.
pub(super) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let name = printable(&args.file.to_string_lossy());
    let bytes = tool_file::read_bytes(&args.file).with_context(|| format!("cannot read {name}"))?;
    let source =
        Document::read_foreign(&bytes, Syntax::of_file_name(&name)).map_err(|mistake| anyhow!("{name}: {mistake}"))?;
    let options = Options { base_url: args.base_url, only: args.only };
    let imported = import(source.value(), &options).map_err(|error| anyhow!("{name}: {error}"))?;

    let file = if args.json { format!("{:#}\n", imported.file) } else { to_yaml(&imported.file) };
    io::stdout().write_all(file.as_bytes())?;
    io::stderr().write_all(format!("{imported}\n").as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
