//! A PostgreSQL server of a test's own, which it may stop and reconfigure.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use url::Url;

use crate::support::*;

pub(super) struct Database {
    pub(super) url: Url,
    folder: PathBuf,
    pg_ctl: String,
    /// The script, which removes the server once its input is closed.
    keeper: Child,
}

impl Database {
    pub(super) fn start() -> Self {
        let mut keeper = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/with-postgres"));
        keeper.args(["sh", "-c", "printenv SIDECALL_TEST_DATABASE PGDATA SIDECALL_TEST_PG_CTL; cat"]);
        let mut keeper = keeper.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(keeper.stdout.take().unwrap()).lines();
        let mut line = || lines.next().unwrap().unwrap();
        Self { url: line().parse().unwrap(), folder: line().into(), pg_ctl: line(), keeper }
    }

    pub(super) fn setup(&self) -> Setup {
        Setup::new(Db::Sqlite).env("SIDECALL_DATABASE", self.url.as_str())
    }

    /// `restart` also starts a server that was stopped.
    pub(super) fn pg_ctl(&self, arguments: &str) {
        let command = format!("{} {arguments}", self.pg_ctl);
        run(Command::new("sh").args(["-c", &command]).env("PGDATA", &self.folder).current_dir("/")).expect(0);
    }

    /// Writes a file of the server's own into its folder, and gives the path.
    pub(super) fn write(&self, name: &str, text: &str) -> String {
        let path = self.folder.join(name);
        std::fs::write(&path, text).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
        std::os::unix::fs::chown(&path, Some(self.folder.metadata().unwrap().uid()), None).unwrap();
        path.display().to_string()
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.keeper.wait().ok();
    }
}
