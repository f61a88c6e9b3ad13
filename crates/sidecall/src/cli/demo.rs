//! `sidecall demo`.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::process::ExitCode;

use super::serve::{address, stop_signal};
use crate::demo::Demo;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Exit after the call
    #[arg(long)]
    once: bool,
    /// The address to listen on [default: 127.0.0.1:8640, or any free port if that is taken]
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    listen: Option<SocketAddr>,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut demo = Demo::start(args.listen).await?;
    if let Err(error) = demo.play().await {
        return Ok(super::fail(&error, super::NOT_OK));
    }
    if args.once {
        writeln!(io::stdout(), "\nWithout --once the server stays up, with a curl line to try and a console to open.")?;
    } else {
        demo.stay_up(stop_signal()?).await?;
    }
    Ok(ExitCode::SUCCESS)
}
