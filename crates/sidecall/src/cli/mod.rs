//! The command line. Each subcommand has a file of its own.

mod apply;
mod check;
mod connection;
mod demo;
mod dispatch;
mod import;
mod logging;
mod logs;
mod migrate;
mod network;
mod rekey;
mod serve;
mod storage;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::{Arg, CommandFactory, FromArgMatches, Parser, Subcommand};
use console::style;

use crate::tool_file::LoadError;

/// The exit status for a dispatch that was not `ok`.
const NOT_OK: u8 = 1;
/// The exit status for a wrong command or file.
const WRONG_INPUT: u8 = 2;

/// Runs a voice agent's tool calls as signed, guarded HTTP requests.
#[derive(Parser)]
#[command(name = "sidecall", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Play a short call against a sample booking service, and stay up
    Demo(demo::Args),
    /// List a tool file's tools, or its mistakes
    Check(check::Args),
    /// Run one tool call, with no server
    Dispatch(dispatch::Args),
    /// Run the server
    Serve(serve::Args),
    /// Make a tool file from a Vapi, Retell, ElevenLabs, ThunderPhone, Audact or OpenAPI file
    Import(import::Args),
    /// Make a tenant on a running server equal to a tool file
    Apply(apply::Args),
    /// Print a running server's records of dispatches
    Logs(logs::Args),
    /// Encrypt the store with a new master key
    Rekey(rekey::Args),
    /// Copy a data folder's store into an empty PostgreSQL database
    Migrate(migrate::Args),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

/// An empty variable counts as unset, since that is how Compose and its like pass one on.
fn parse() -> Cli {
    let is_empty = |name| std::env::var_os(name).is_some_and(|value| value.as_encoded_bytes().trim_ascii().is_empty());
    let unless_empty =
        |flag: Arg| if flag.get_env().map(ToOwned::to_owned).is_some_and(is_empty) { flag.env(None) } else { flag };
    let matches = Cli::command().mut_subcommands(|command| command.mut_args(unless_empty)).get_matches();
    Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

pub fn main() -> ExitCode {
    let outcome = match parse().command {
        Command::Demo(args) => block_on(demo::run(args)),
        Command::Check(args) => check::run(args),
        Command::Dispatch(args) => block_on(dispatch::run(args)),
        Command::Serve(args) => block_on(serve::run(args)),
        Command::Import(args) => import::run(args),
        Command::Apply(args) => block_on(apply::run(args)),
        Command::Logs(args) => block_on(logs::run(args)),
        Command::Rekey(args) => block_on(rekey::run(args)),
        Command::Migrate(args) => block_on(migrate::run(args)),
        Command::Completions { shell } => completions(shell),
    };
    outcome.unwrap_or_else(|error| fail(&error, WRONG_INPUT))
}

/// Says why a command failed, and gives the status to exit with.
fn fail(error: &anyhow::Error, status: u8) -> ExitCode {
    if let Some(mistakes) = error.downcast_ref::<LoadError>() {
        mistakes.print().ok();
    } else if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        // Whoever was reading has seen enough, as `head` does.
        return ExitCode::SUCCESS;
    } else {
        writeln!(io::stderr(), "{}: {error:#}", style("error").for_stderr().red().bold()).ok();
    }
    ExitCode::from(status)
}

fn block_on(command: impl Future<Output = anyhow::Result<ExitCode>>) -> anyhow::Result<ExitCode> {
    // Under load, longer runs of like work between looks at the sockets make for longer bursts and larger commits.
    let runtime = tokio::runtime::Builder::new_multi_thread().event_interval(255).enable_all().build()?;
    let outcome = runtime.block_on(command);
    // A name lookup that hangs must not keep a finished command from exiting.
    runtime.shutdown_timeout(Duration::from_secs(1));
    outcome
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "sidecall", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
