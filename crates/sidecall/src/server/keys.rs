//! The operator's key and the master key: from the environment, or from files in the data folder that only their owner
//! can read.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, bail, ensure};

use super::Storage;
use crate::directory::{self, MasterKey};
use crate::store::Store;

pub(crate) const OPERATOR_FILE: &str = "operator.key";
pub(crate) const MASTER_FILE: &str = "master.key";
/// Holds the next master key while the store is being changed over to it.
const NEXT_MASTER_FILE: &str = "master.key.next";

/// A variable that is empty counts as unset, since that is how Compose and systemd pass on one that is.
pub(crate) fn from_environment(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

pub(super) fn operator_key(given: Option<String>, storage: &Storage) -> anyhow::Result<String> {
    let key = match (given, storage) {
        (Some(key), _) => key,
        (None, Storage::Memory) => directory::new_key(),
        (None, Storage::Postgres(_)) => bail!("with --database, set SIDECALL_API_KEY, to the same on every node"),
        (None, Storage::Folder(folder)) => {
            let file = folder.join(OPERATOR_FILE);
            let key = read(&file)?.map_or_else(|| write(&file, directory::new_key()), Ok)?;
            tracing::info!(file = %file.display(), "the operator's key is in this file");
            key
        }
    };
    let key = key.trim();
    let fits_a_header = !key.is_empty() && key.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    ensure!(fits_a_header, "the operator's key (SIDECALL_API_KEY, or {OPERATOR_FILE}) must be one line of ASCII text");
    Ok(key.to_owned())
}

/// The key that this store is encrypted with; for a new store, the one that it will be.
pub(super) async fn master_key(given: Option<&str>, storage: &Storage, store: &Store) -> anyhow::Result<MasterKey> {
    let wanted = store.directory_standing().await?.map(|standing| standing.master_key);
    let (key, source): (MasterKey, _) = match (given, storage) {
        (Some(key), _) => (key.parse().context("SIDECALL_MASTER_KEY")?, "SIDECALL_MASTER_KEY".to_owned()),
        (None, Storage::Memory) => return Ok(MasterKey::random()),
        (None, Storage::Postgres(_)) => bail!(
            "with --database, set SIDECALL_MASTER_KEY, to the same on every node; `openssl rand -hex 32` makes a master key"
        ),
        (None, Storage::Folder(folder)) => {
            (master_key_in(folder, wanted)?, folder.join(MASTER_FILE).display().to_string())
        }
    };
    ensure!(
        wanted.is_none_or(|wanted| wanted == key.id()),
        "wrong master key: the store's secrets are encrypted with another than the one in {source}; give the one that \
         the store was made with, or that `sidecall rekey` last set"
    );
    Ok(key)
}

fn master_key_in(folder: &Path, wanted: Option<i64>) -> anyhow::Result<MasterKey> {
    let (file, next) = (folder.join(MASTER_FILE), folder.join(NEXT_MASTER_FILE));
    // A change of key was stored, and then cut short.
    if read(&next)?.and_then(|key| key.parse::<MasterKey>().ok()).is_some_and(|key| Some(key.id()) == wanted) {
        rename(&next, &file)?;
    }
    let text = match read(&file)? {
        Some(text) => text,
        None if wanted.is_some() => bail!(
            "the master key is missing, and the store's secrets are encrypted with it; restore {}, or set SIDECALL_MASTER_KEY",
            file.display()
        ),
        None => {
            tracing::info!(file = %file.display(), "making a master key; back it up, as the store is no use without it");
            write(&file, MasterKey::random().to_hex())?
        }
    };
    text.parse().with_context(|| file.display().to_string())
}

/// Encrypts the store with a new master key, and says what the operator must do next. At every moment, the key that
/// the store needs is on disk or in the operator's hands.
pub(crate) async fn change_master_key(
    storage: &Storage,
    store: &Store,
    old: Option<&str>,
    new: Option<&str>,
) -> anyhow::Result<String> {
    let current =
        store.directory_standing().await?.context("no server has used this store, so it has no master key")?;
    let new = new.map(str::parse::<MasterKey>).transpose().context("SIDECALL_NEW_MASTER_KEY")?;
    if new.as_ref().is_some_and(|new| new.id() == current.master_key) {
        return Ok("The store is already encrypted with the key in SIDECALL_NEW_MASTER_KEY.".to_owned());
    }
    let old_key = master_key(old, storage, store).await?;
    let (entries, advice) = if let (None, Storage::Folder(folder)) = (old, storage) {
        let (file, next) = (folder.join(MASTER_FILE), folder.join(NEXT_MASTER_FILE));
        let new = new.unwrap_or_else(MasterKey::random);
        write(&next, new.to_hex())?;
        let entries = directory::rekey(store, &old_key, &new).await?;
        rename(&next, &file)?;
        (entries, format!("It is in {}; back it up.", file.display()))
    } else {
        let new = new.context("set SIDECALL_NEW_MASTER_KEY to the new key; `openssl rand -hex 32` makes one")?;
        (
            directory::rekey(store, &old_key, &new).await?,
            "Restart every node now, with it as SIDECALL_MASTER_KEY.".to_owned(),
        )
    };
    // The log may still hold what the old key opens. If it cannot be cleared now, closing the store does that.
    store.clear_log().await.ok();
    Ok(format!("Encrypted {entries} entries with the new master key. {advice}"))
}

fn read(file: &Path) -> anyhow::Result<Option<String>> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => text.map(Some).with_context(|| format!("cannot read {}", file.display())),
    }
}

/// The file is whole and synced, or not there. Gives the key back.
fn write(file: &Path, key: String) -> anyhow::Result<String> {
    let unfinished = file.with_added_extension("part");
    fs::remove_file(&unfinished).ok();
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let created = options.write(true).create_new(true).open(&unfinished);
    created
        .and_then(|mut part| writeln!(part, "{key}").and_then(|()| part.sync_all()))
        .with_context(|| format!("cannot write {}", unfinished.display()))?;
    rename(&unfinished, file).map(|()| key)
}

fn rename(from: &Path, to: &Path) -> anyhow::Result<()> {
    let sync_folder = |()| to.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all());
    fs::rename(from, to).and_then(sync_folder).with_context(|| format!("cannot write {}", to.display()))
}
