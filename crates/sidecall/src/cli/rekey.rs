//! `sidecall rekey`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::ensure;

use super::{network, storage};
use crate::server::{Storage, keys};

#[derive(clap::Args)]
#[command(after_help = "The old key is SIDECALL_MASTER_KEY, or else master.key in the data folder. The new one is \
    SIDECALL_NEW_MASTER_KEY; if the old one is in the data folder, a new one is made there.")]
pub(super) struct Args {
    #[command(flatten)]
    storage: storage::Args,
    #[command(flatten)]
    trust: network::Trust,
}

pub(super) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let storage = args.storage.choice();
    if let Storage::Folder(folder) = &storage {
        ensure!(folder.is_dir(), "there is no data folder at {}; name it with --data-dir", folder.display());
    }
    let store = storage.open(&args.trust.egress()?).await?;
    let [old, new] = ["SIDECALL_MASTER_KEY", "SIDECALL_NEW_MASTER_KEY"].map(keys::from_environment);
    writeln!(io::stdout(), "{}", keys::change_master_key(&storage, &store, old.as_deref(), new.as_deref()).await?)?;
    Ok(ExitCode::SUCCESS)
}
