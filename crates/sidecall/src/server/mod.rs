//! A running node: the store, the pipeline and the API put together, and taken apart in the right order.

mod accept;
pub(crate) mod keys;
mod leave;
mod reload;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures_util::TryFutureExt;
use sidecall_core::address::Allow;
use tokio::net::TcpListener;

pub(crate) use self::accept::{listen, serve};
use self::reload::ConfigFile;
use crate::api::{self, App};
use crate::console;
use crate::directory::{Directory, Setup};
use crate::dispatch::Dispatcher;
use crate::egress::Egress;
use crate::store::Store;

pub(crate) const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 8640);
pub(crate) const DEFAULT_MAX_WAITING: usize = 20_000;

/// Open files that are not connections: the store's, and a margin.
const OTHER_FILES: u64 = 256;

pub(crate) enum Storage {
    Folder(PathBuf),
    Postgres(String),
    /// Gone when the server stops.
    Memory,
}

impl Storage {
    pub(crate) async fn open(&self, egress: &Egress) -> anyhow::Result<Store> {
        let store = match self {
            Self::Folder(folder) => Store::embedded(folder).await,
            Self::Postgres(url) => Store::postgres(url, (*egress.tls_config()).clone()).await,
            Self::Memory => Store::in_memory().await,
        };
        store.context("cannot open the store")
    }
}

pub(crate) struct Settings {
    pub(crate) listen: SocketAddr,
    pub(crate) storage: Storage,
    /// The default tenant's tool file.
    pub(crate) config: Option<PathBuf>,
    /// If either key is absent, it is the one in the data folder, which is made on first start.
    pub(crate) api_key: Option<String>,
    pub(crate) master_key: Option<String>,
    /// What the default tenant may reach besides public addresses.
    pub(crate) allow: Allow,
    pub(crate) egress: Egress,
    pub(crate) max_waiting: usize,
    /// How long it goes on accepting requests after it is told to stop.
    pub(crate) stop_delay: Duration,
}

pub(crate) struct Server {
    pub(crate) app: Arc<App>,
    pub(crate) address: SocketAddr,
    listener: TcpListener,
    config: Option<ConfigFile>,
    max_connections: usize,
    stop_delay: Duration,
}

impl Server {
    /// Everything that can fail at start. Connections are queued from here on, and answered by [`Server::run`].
    pub(crate) async fn start(settings: Settings) -> anyhow::Result<Self> {
        let (config, file) = settings.config.map(ConfigFile::open).transpose()?.unzip();
        let listener = listen(settings.listen).with_context(|| format!("cannot listen on {}", settings.listen))?;
        let store = settings.storage.open(&settings.egress).await?;
        let setup = Setup {
            master_key: keys::master_key(settings.master_key.as_deref(), &settings.storage, &store).await?,
            operator_key: keys::operator_key(settings.api_key, &settings.storage)?,
            egress: settings.egress,
            allow: settings.allow,
        };
        let (max_waiting, max_connections) = fit_open_files(settings.max_waiting);
        let dispatcher = Dispatcher::start(store, max_waiting).await?;
        let directory = Arc::new(Directory::open(dispatcher.store().clone(), setup).await?);
        if let Some(file) = file {
            directory.set_file(file);
        }
        dispatcher.recover(&*directory).await?;
        let address = listener.local_addr()?;
        Ok(Self {
            app: Arc::new(App { stopping: false.into(), dispatcher, directory, intake: Default::default() }),
            address,
            listener,
            config,
            max_connections,
            stop_delay: settings.stop_delay,
        })
    }

    /// Serves until `stop`, and then until every running dispatch has finished and is stored.
    pub(crate) async fn run(self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let Self { app, listener, config, max_connections, stop_delay, .. } = self;
        let mut background = tokio::task::JoinSet::new();
        let (dispatcher, directory) = (app.dispatcher.clone(), app.directory.clone());
        background.spawn(async move { dispatcher.keep_up(&*directory).await });
        background.spawn(app.dispatcher.notifier().clone().run(app.directory.clone()));
        background.spawn(app.directory.clone().follow());
        background.spawn(app.directory.clone().tidy());
        if let Some(config) = config {
            background.spawn(config.watch(app.directory.clone()));
        }

        let (router, served) = (api::router(app.clone()).merge(console::router(app.clone())), app.clone());
        let answer = move |request| {
            let app = served.clone();
            api::answer(&app, &router, request).map_ok(move |response| leave::end_connection(&app, response))
        };
        serve(listener, answer, max_connections, leave::after(stop, stop_delay, &app)).await;
        app.dispatcher.drain().await.context("some records were not stored")?;
        background.shutdown().await;
        Ok(())
    }
}

/// A waiting dispatch holds two sockets. Gives how many dispatches, and how many clients, this process can afford.
fn fit_open_files(wanted: usize) -> (usize, usize) {
    let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(1024);
    let connections = usize::try_from(files.saturating_sub(OTHER_FILES) / 2).unwrap_or(usize::MAX).max(16);
    // Some clients must be left to cancel, and to be told that the node is full.
    let affordable = connections - connections / 10;
    if affordable < wanted {
        tracing::info!(open_files = files, max_waiting = affordable, "the open-file limit caps waiting dispatches");
    }
    (wanted.min(affordable), connections.min(wanted.saturating_mul(4).max(1024)))
}
