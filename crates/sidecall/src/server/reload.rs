//! Follows the `--config` file. It is polled: that also sees a symlink being swapped, and works on network mounts.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use sidecall_core::tool::Inherited;

use crate::directory::Directory;
use crate::tool_file::{self, LoadError, Loaded};

const LOOK_EVERY: Duration = Duration::from_millis(250);

type Stamp = Option<(PathBuf, SystemTime, u64)>;

pub(super) struct ConfigFile {
    path: PathBuf,
    loaded: Stamp,
}

impl ConfigFile {
    pub(super) fn open(path: PathBuf) -> Result<(Self, Loaded), LoadError> {
        let loaded = stamp(&path);
        let file = tool_file::load(&path, &Inherited::default())?;
        Ok((Self { path, loaded }, file))
    }

    pub(super) async fn watch(mut self, directory: Arc<Directory>) {
        let mut seen = self.loaded.clone();
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            // A file that is still being written may be valid and yet incomplete, so it must hold still first.
            let previous = std::mem::replace(&mut seen, stamp(&self.path));
            if seen == self.loaded || seen != previous {
                continue;
            }
            self.loaded = previous;
            let (path, directory) = (self.path.clone(), directory.clone());
            tokio::task::spawn_blocking(move || reload(&path, &directory)).await.ok();
        }
    }
}

fn reload(path: &Path, directory: &Directory) {
    match tool_file::load(path, &Inherited::default()) {
        Ok(loaded) => {
            let tools = loaded.tools.tools.len();
            directory.set_file(loaded);
            tracing::info!(file = %path.display(), tools, "reloaded");
        }
        Err(error) => tracing::error!(file = %path.display(), "the last good tools stay in use:\n{error}"),
    }
}

fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok()?;
    Some((path.canonicalize().ok()?, metadata.modified().ok()?, metadata.len()))
}
