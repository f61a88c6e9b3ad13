//! Why the directory refused. Each message says what to change.

use sidecall_core::json::excerpt;
use sidecall_core::tool::{Mistake, printable};

use crate::store::StoreError;

const MAX_QUOTED_CHARS: usize = 128;

#[derive(Debug, thiserror::Error)]
pub(crate) enum DirectoryError {
    #[error("send a valid key as `Authorization: Bearer KEY`")]
    UnknownKey,
    #[error("this key belongs to another tenant; only the operator's key can choose one")]
    OtherTenant,
    #[error("this call token is used too often; wait a second")]
    TooFast,
    #[error("this node cannot tell whether the key is still valid, as it has lost touch with the store; try another")]
    Stale,
    #[error("there is no {0} `{name}`; check the spelling", name = printable(&excerpt(.1, MAX_QUOTED_CHARS)))]
    Missing(&'static str, String),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    OverLimit(String),
    #[error("nothing was changed: {}", first_of(.0))]
    Mistakes(Vec<Mistake>),
    #[error("this tenant comes from the server's --config file; edit that file instead")]
    FromFile,
    #[error("the default tenant is set up by the server's flags; make another tenant, with another id")]
    DefaultTenant,
    #[error("{0}")]
    InUse(String),
    #[error(
        "the tool file sets its own `signing_secret`, so a new one would not be used; change it there, or remove it"
    )]
    SecretInFile,
    #[error(
        "nothing was saved, because someone changed this after you opened it. Save again to overwrite their change"
    )]
    ChangedMeanwhile,
    #[error("too many other changes got in the way; try again")]
    Busy,
    #[error("the master key is not the one that encrypts this store; start the server with that one")]
    WrongMasterKey,
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl DirectoryError {
    pub(super) fn missing(kind: &'static str, name: &str) -> Self {
        Self::Missing(kind, name.to_owned())
    }
}

impl From<Vec<Mistake>> for DirectoryError {
    fn from(mistakes: Vec<Mistake>) -> Self {
        Self::Mistakes(mistakes)
    }
}

fn first_of(mistakes: &[Mistake]) -> String {
    match mistakes {
        [first, rest @ ..] if !rest.is_empty() => format!("{first} (and {} more)", rest.len()),
        only => only.iter().map(Mistake::to_string).collect(),
    }
}
