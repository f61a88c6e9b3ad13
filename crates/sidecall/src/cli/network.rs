//! The flags of every command that makes outbound requests.

use std::path::PathBuf;

use anyhow::{Context, anyhow};
use sidecall_core::address::Allow;

use crate::egress::Egress;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// Also allow this address, CIDR range or host name, with an optional port; only public ones are otherwise
    #[arg(long, env = "SIDECALL_ALLOW", value_name = "RULE", value_delimiter = ',')]
    allow: Vec<String>,
    #[command(flatten)]
    trust: Trust,
}

#[derive(clap::Args)]
pub(super) struct Trust {
    /// Also trust the root certificates in this file
    #[arg(long, env = "SIDECALL_CA_FILE", value_name = "PEM")]
    ca_file: Option<PathBuf>,
}

impl Args {
    pub(super) fn allow(&self) -> anyhow::Result<Allow> {
        Allow::parse(&self.allow).map_err(|problem| anyhow!("--allow: {problem}"))
    }

    pub(super) fn egress(&self) -> anyhow::Result<Egress> {
        self.trust.egress()
    }
}

impl Trust {
    pub(super) fn egress(&self) -> anyhow::Result<Egress> {
        let Some(path) = &self.ca_file else { return Egress::new(None) };
        let trusting = std::fs::read(path).map_err(Into::into).and_then(|pem| Egress::new(Some(&pem)));
        trusting.with_context(|| format!("--ca-file {}", path.display()))
    }
}
