//! `sidecall serve`.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use super::{logging, network, storage};
use crate::server::{DEFAULT_ADDRESS, DEFAULT_MAX_WAITING, Server, Settings, Storage, keys};

const SHARED_STOP_DELAY: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub(super) struct Args {
    /// The default tenant's tool file; it is reloaded when it changes
    #[arg(long, env = "SIDECALL_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The IP address or host name to listen on, and the port
    #[arg(long, env = "SIDECALL_LISTEN", value_name = "ADDRESS", value_parser = address, default_value_t = DEFAULT_ADDRESS)]
    listen: SocketAddr,
    #[command(flatten)]
    storage: storage::Args,
    #[command(flatten)]
    network: network::Args,
    /// The most dispatches that may wait on this node at once
    #[arg(long, env = "SIDECALL_MAX_WAITING", value_name = "COUNT", default_value_t = DEFAULT_MAX_WAITING)]
    max_waiting: usize,
    /// How long to go on serving after SIGTERM, for a load balancer to notice [default: 3 with --database, else 0]
    #[arg(long, env = "SIDECALL_STOP_DELAY", value_name = "SECONDS", value_parser = seconds)]
    stop_delay: Option<Duration>,
    #[command(flatten)]
    logging: logging::Args,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let _log = args.logging.start()?;
    let storage = args.storage.choice();
    let usual_delay = matches!(storage, Storage::Postgres(_)).then_some(SHARED_STOP_DELAY);
    let server = Server::start(Settings {
        listen: args.listen,
        stop_delay: args.stop_delay.or(usual_delay).unwrap_or_default(),
        storage,
        config: args.config,
        api_key: keys::from_environment("SIDECALL_API_KEY"),
        master_key: keys::from_environment("SIDECALL_MASTER_KEY"),
        allow: args.network.allow()?,
        egress: args.network.egress()?,
        max_waiting: args.max_waiting,
    })
    .await?;
    let stop = stop_signal()?;
    tracing::info!(address = %server.address, "listening");
    server.run(stop).await?;
    Ok(ExitCode::SUCCESS)
}

/// Of a name's addresses an IPv4 one is preferred, so that `localhost` is where the other commands look by default.
pub(super) fn address(text: &str) -> io::Result<SocketAddr> {
    text.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| io::Error::other("this name has no address"))
}

fn seconds(text: &str) -> anyhow::Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

/// Resolves at SIGTERM or Ctrl-C. A second one ends the process at once.
pub(super) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    // Caught, so that a write past the file size limit fails like one to a full disk.
    let _ = signal(SignalKind::from_raw(SIGXFSZ))?;
    let mut either = async move || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    Ok(async move {
        either().await;
        tracing::info!("stopping once the running dispatches have finished; signal again to stop now");
        tokio::spawn(async move {
            either().await;
            std::process::exit(130);
        });
    })
}

const SIGXFSZ: i32 = 25;
