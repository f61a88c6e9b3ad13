//! The flags of every command that talks to a running server.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use url::{Host, Url};

use super::network::Trust;
use crate::remote::Remote;
use crate::server::keys;
use crate::terminal;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The server. Its key is read from SIDECALL_API_KEY
    #[arg(long, env = "SIDECALL_URL", default_value = "http://127.0.0.1:8640")]
    url: Url,
    /// Act as this tenant; it takes the operator's key
    #[arg(long, value_name = "ID")]
    tenant: Option<String>,
    /// With no SIDECALL_API_KEY and a server on this machine, use the operator's key in this folder
    #[arg(long, env = "SIDECALL_DATA_DIR", value_name = "FOLDER", default_value = ".sidecall")]
    data_dir: PathBuf,
    #[command(flatten)]
    trust: Trust,
}

impl Args {
    pub(super) fn remote(&self) -> anyhow::Result<Remote> {
        ensure!(self.url.has_host(), "the server's URL must start with http:// or https://");
        let key = match keys::from_environment("SIDECALL_API_KEY") {
            Some(key) => key,
            None => self.key_from_file()?,
        };
        if self.url.scheme() == "http" && !is_loopback(&self.url) {
            terminal::warn("the server's URL is not https, so the key and all else travel unencrypted");
        }
        Remote::new(&self.url, key.trim(), self.tenant.as_deref(), &self.trust.egress()?)
    }

    /// The key of a server on this machine is never offered to another one.
    fn key_from_file(&self) -> anyhow::Result<String> {
        ensure!(is_loopback(&self.url), "set SIDECALL_API_KEY to a key of that server");
        let path = self.data_dir.join(keys::OPERATOR_FILE);
        std::fs::read_to_string(&path).with_context(|| {
            format!("set SIDECALL_API_KEY, or --data-dir to the server's folder: cannot read {}", path.display())
        })
    }
}

fn is_loopback(url: &Url) -> bool {
    url.host().is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_loopback() {
        let judge = |host| is_loopback(&format!("http://{host}:8640").parse().unwrap());
        assert_eq!(["127.0.0.1", "127.8.8.8", "[::1]", "LocalHost"].map(judge), [true; 4]);
        assert_eq!(["192.0.2.1", "localhost.example", "127.0.0.1.example", "[2001:db8::1]"].map(judge), [false; 4]);
    }
}
