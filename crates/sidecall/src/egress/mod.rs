//! The only code that opens connections to endpoints, so that nothing can go around the address guard.
//!
//! From the top: a [`Client`] makes an `attempt`, which is one `hop` for each redirect, with a `token` if the tool needs
//! one. Each hop is an `exchange` on a `connection` that its origin's `route` had `idle` or got from `dial`.

mod attempt;
mod body;
mod client;
mod connection;
mod dial;
mod dns;
mod exchange;
mod hop;
mod idle;
mod lifetime;
mod line;
mod relay;
mod route;
mod socket;
#[cfg(test)]
mod tests;
mod tls;
mod token;
mod trace;
mod warm;

use std::sync::Arc;

use sidecall_core::address::Allow;

pub(crate) use self::client::Client;
use self::dial::{Network, Node};
pub(crate) use self::hop::preview;
pub(crate) use self::tls::certificates;
pub(crate) use self::tls::check_identity;
pub(crate) use self::trace::Trace;

/// What all tenants share: the DNS cache and the trusted roots. Neither is loaded until it is needed.
#[derive(Clone)]
pub(crate) struct Egress(Arc<Node>);

impl Egress {
    /// `extra_roots_pem` is trusted beside the system's roots.
    pub(crate) fn new(extra_roots_pem: Option<&[u8]>) -> anyhow::Result<Self> {
        Ok(Self(Arc::new(Node::new(tls::Roots::new(extra_roots_pem)?))))
    }

    /// A client for one tenant. It shares no connection, TLS session or token with any other.
    pub(crate) fn client(&self, allow: Allow) -> Client {
        Client::new(Network::new(self.0.clone(), allow))
    }

    /// TLS settings with the same trust, for a protocol other than HTTP. The first use reads the system's roots.
    pub(crate) fn tls_config(&self) -> Arc<rustls::ClientConfig> {
        Arc::new(self.0.roots.config())
    }
}
