//! Follows the changes that other nodes make, by asking the store for the directory's revision. It also picks up a
//! change of this node's own whose request was dropped, or whose commit was never confirmed.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use super::compiled::Compiled;
use super::contents::Contents;
use super::index::{State, Update};
use super::{Directory, DirectoryError, Result};
use crate::heavy;
use crate::store::{StoreError, TenantKey, TenantRow};

const POLL_EVERY: Duration = Duration::from_millis(250);
/// However many unknown keys arrive, the store is asked no more often than this.
const MIN_PAUSE: Duration = Duration::from_millis(25);
/// How long a request with an unknown key waits for a refresh.
const PATIENCE: Duration = Duration::from_secs(1);
/// A node that has not seen the directory for this long may be honouring a revoked key, and stops honouring any.
pub(super) const STALE_AFTER: Duration = Duration::from_secs(5 * 60);
const TIDY_EVERY: Duration = Duration::from_secs(2);

pub(super) struct Freshness {
    stale: AtomicBool,
    wanted: Notify,
    /// When the last finished refresh began.
    began: watch::Sender<Instant>,
}

impl Default for Freshness {
    fn default() -> Self {
        let began = watch::Sender::new(Instant::now());
        Self { stale: AtomicBool::new(false), wanted: Notify::new(), began }
    }
}

impl Directory {
    /// Never returns.
    pub(crate) async fn follow(self: Arc<Self>) {
        let mut failing_since = None;
        loop {
            sleep(MIN_PAUSE).await;
            timeout(POLL_EVERY - MIN_PAUSE, self.freshness.wanted.notified()).await.ok();
            let began = Instant::now();
            match self.refresh().await {
                Ok(()) => failing_since = None,
                Err(error) if failing_since.is_none() => {
                    tracing::error!(%error, "changes to tenants and keys are not reaching this node");
                    failing_since = Some(began);
                }
                Err(_) => {}
            }
            // Alone at its store, a node has made every change itself, and can have missed none.
            let blind_since = failing_since.filter(|_| self.store.is_shared());
            self.note_blindness(blind_since.map_or(Duration::ZERO, |since| since.elapsed()));
            self.freshness.began.send_replace(began);
        }
    }

    /// Never returns. Every node does all of it, since each step is safe to run twice.
    pub(crate) async fn tidy(self: Arc<Self>) {
        loop {
            sleep(TIDY_EVERY).await;
            self.token_rates.forget_idle();
            if !self.store.is_healthy() || self.is_stale() {
                continue;
            }
            for outcome in [self.drop_expired_secrets(self.store.now()).await, self.sweep_deleted().await] {
                if let Err(error) = outcome {
                    tracing::warn!(%error, "the tenants' upkeep failed, and will be tried again");
                }
            }
        }
    }

    pub(super) fn note_blindness(&self, lasting: Duration) {
        let stale = lasting >= STALE_AFTER;
        if !self.freshness.stale.swap(stale, Relaxed) && stale {
            tracing::error!("only the operator's key is accepted until this node can read the tenants again");
        }
    }

    /// Whether this node has been out of touch for too long to trust the keys that it knows.
    pub(crate) fn is_stale(&self) -> bool {
        self.freshness.stale.load(Relaxed)
    }

    /// Waits, briefly, until whatever another node had stored by now is known here.
    pub(super) async fn hear_from_others(&self) {
        if self.store.is_shared() {
            let (asked, mut began) = (Instant::now(), self.freshness.began.subscribe());
            self.freshness.wanted.notify_one();
            timeout(PATIENCE, began.wait_for(|began| *began >= asked)).await.ok();
        }
    }

    /// A tenant that cannot be loaded does not keep the others from being.
    pub(super) async fn refresh(&self) -> Result<()> {
        let seen = self.index.load().seen;
        let rows = self.store.tenants_changed_since(seen).await?;
        let Some(latest) = rows.iter().map(|row| row.revision).max() else { return Ok(()) };
        let (mut updates, mut outcome) = (Vec::new(), Ok(()));
        for row in &rows {
            match self.load(row).await {
                Ok(update) => updates.extend(update),
                Err(DirectoryError::Store(error @ StoreError::Damaged(_))) if row.key != TenantKey::DEFAULT => {
                    tracing::error!(tenant = row.id, %error, "this tenant is not served");
                    updates.push(Update { key: row.key, revision: row.revision, state: State::Damaged });
                }
                Err(error) => outcome = outcome.and(Err(error)),
            }
        }
        heavy::always(|| self.publish_all(updates, if outcome.is_ok() { latest } else { seen }));
        outcome
    }

    pub(super) async fn catch_up_with(&self, row: &TenantRow) -> Result<()> {
        if let Some(update) = self.load(row).await? {
            self.publish(update);
        }
        Ok(())
    }

    /// None if the index has this revision already.
    async fn load(&self, row: &TenantRow) -> Result<Option<Update>> {
        if row.revision <= self.index.load().revision(row.key) {
            return Ok(None);
        }
        let old = self.index.load().account(row.key).cloned();
        let stored = match row.id {
            Some(_) => self.store.of(row.key).entries(old.as_ref().map_or(0, |old| old.revision)).await?,
            None => None,
        };
        let Some((TenantRow { key, id: Some(id), revision }, entries)) = stored else {
            return Ok(Some(Update { key: row.key, revision: row.revision, state: State::Deleted }));
        };
        heavy::always(|| {
            let before = old.as_ref().map(|old| (&old.contents, &old.compiled));
            let contents = Contents::read(&self.setup.master_key, key, entries, before.map(|before| before.0))?;
            let compiled = Compiled::of(&id, &contents, before);
            if let Some(first) = compiled.mistakes.first() {
                let mistakes = compiled.mistakes.len();
                tracing::error!(tenant = id, mistakes, %first, "stored tools no longer compile; GET /v1/tools says why");
            }
            Ok(Some(Update { key, revision, state: State::served(&id, contents, compiled) }))
        })
    }
}
