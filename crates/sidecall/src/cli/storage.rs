//! The flags of every command that opens the server's store.

use std::path::PathBuf;

use crate::server::Storage;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// The folder of the embedded store and the keys
    #[arg(long, env = "SIDECALL_DATA_DIR", value_name = "FOLDER", default_value = ".sidecall")]
    data_dir: PathBuf,
    /// Use this PostgreSQL database, which other nodes may share, instead of the embedded store
    #[arg(long, env = "SIDECALL_DATABASE", value_name = "URL", hide_env_values = true)]
    database: Option<String>,
}

impl Args {
    pub(super) fn choice(self) -> Storage {
        self.database.map_or(Storage::Folder(self.data_dir), Storage::Postgres)
    }
}
