//! `sidecall demo`: a real server and a small booking service on loopback, and a short call between them.

mod restaurant;
mod script;
mod signature;
mod transcript;

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Context;
use console::style;
use serde_json::json;
use sidecall_core::address::Allow;
use sidecall_core::tool::{Document, Syntax, printable};
use tokio_util::task::AbortOnDropHandle;

use self::restaurant::Restaurant;
use self::script::Call;
use self::transcript::Voice;
use crate::console::sign_in_link;
use crate::directory::Directory;
use crate::egress::Egress;
use crate::remote::Remote;
use crate::server::{self, DEFAULT_ADDRESS, Server, Settings, Storage};
use crate::store::TenantKey;
use crate::tenant::Tenants;

const TOOL_FILE: &str = include_str!("../../../../examples/booking.yaml");
const ANY_PORT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);
/// For each of the two servers.
const MAX_CLIENTS: usize = 256;

/// Both servers stop, and all that they held is gone, when it is dropped.
pub(crate) struct Demo {
    url: String,
    key: String,
    console_link: String,
    call: Call,
    _server: AbortOnDropHandle<anyhow::Result<()>>,
    _restaurant: AbortOnDropHandle<()>,
}

impl Demo {
    /// With no address, it takes the server's usual one if that is free.
    pub(crate) async fn start(listen: Option<SocketAddr>) -> anyhow::Result<Self> {
        let (secret, key) = (random_text(), format!("demo_{}", random_text()));
        let listener = server::listen(ANY_PORT)?;
        let restaurant_address = listener.local_addr()?;
        let (restaurant, journal) = Restaurant::open(secret.clone());
        let router = restaurant.router();
        let serving = server::serve(
            listener,
            move |request| tower::ServiceExt::oneshot(router.clone(), request),
            MAX_CLIENTS,
            std::future::pending(),
        );
        let _restaurant = AbortOnDropHandle::new(tokio::spawn(serving));

        let egress = Egress::new(None)?;
        let allow = Allow::parse([restaurant_address.to_string()]).map_err(anyhow::Error::msg)?;
        let settings = |listen| Settings {
            stop_delay: std::time::Duration::ZERO,
            listen,
            storage: Storage::Memory,
            config: None,
            api_key: Some(key.clone()),
            master_key: None,
            allow: allow.clone(),
            egress: egress.clone(),
            max_waiting: MAX_CLIENTS,
        };
        let server = match Server::start(settings(listen.unwrap_or(DEFAULT_ADDRESS))).await {
            Err(error) if listen.is_none() && error.is::<io::Error>() => Server::start(settings(ANY_PORT)).await,
            started => started,
        }?;
        add_tools(&server.app.directory, restaurant_address, secret).await?;

        let url = format!("http://{}", server.address);
        let console_link = url.clone() + &sign_in_link(&server.app.directory, script::CALL_ID);
        let api = Remote::new(&url.parse()?, &key, None, &egress)?;
        let _server = AbortOnDropHandle::new(tokio::spawn(server.run(std::future::pending())));
        Ok(Self { url, key, console_link, call: Call { api, restaurant, journal }, _server, _restaurant })
    }

    /// Fails if a scene does not go as told.
    pub(crate) async fn play(&mut self) -> anyhow::Result<()> {
        writeln!(
            io::stdout(),
            "{}: a caller books a table by phone.\n\
             The caller and the model are scripted. sidecall and the restaurant's API are running for real.",
            style("sidecall demo").bold()
        )?;
        self.call.play().await
    }

    /// Says what to try, and shows the requests that reach the restaurant until `stop`.
    pub(crate) async fn stay_up(mut self, stop: impl Future<Output = ()>) -> io::Result<()> {
        let Self { url, key, console_link, .. } = &self;
        let body = json!({"name": "find_tables", "arguments": {"day": "saturday", "guests": 4}});
        let curl = format!("curl {url}/v1/dispatch -H 'Authorization: Bearer {key}' -d '{body}'");
        transcript::heading("Your turn. The server stays up until Ctrl-C.")?;
        writeln!(io::stdout(), "\nSee this call in the console:\n  {}", style(console_link).green())?;
        writeln!(io::stdout(), "\nPlay the model:\n  {}\n", style(curl).green())?;

        let mut stop = std::pin::pin!(stop);
        loop {
            tokio::select! {
                () = &mut stop => return Ok(()),
                Some(request) = self.call.journal.recv() => transcript::line(Voice::Restaurant, &printable(&request))?,
            }
        }
    }
}

async fn add_tools(directory: &Directory, restaurant: SocketAddr, secret: String) -> anyhow::Result<()> {
    let secrets = [("BOOKING_URL".to_owned(), format!("http://{restaurant}")), ("BOOKING_SECRET".to_owned(), secret)];
    let file = Document::read(TOOL_FILE.as_bytes(), Syntax::Yaml)?.into_value();
    let tenant = directory.get(TenantKey::DEFAULT).context("there is no default tenant")?;
    directory.put_config(&tenant, file, secrets.into(), false).await?;
    Ok(())
}

fn random_text() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}
