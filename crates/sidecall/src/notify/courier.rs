//! The task that serves one receiver, in rounds: claim a batch, send it side by side, store what became of it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;
use sidecall_core::attempt::{Answer, Ending};
use sidecall_core::id::Id;
use sidecall_core::outcome::{ErrorCode, Failure};
use sidecall_core::retry::retry_after;
use sidecall_core::time::Millis;
use sidecall_core::tool::{Receiver, printable};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::event::Event;
use super::pace::{self, GIVE_UP_AFTER, LONGEST_ASKED_PAUSE, Pace};
use super::{Notifier, addressee};
use crate::egress::Trace;
use crate::heavy;
use crate::store::{Claimed, Contact, Queue, StoreError, TenantStore, Verdict};
use crate::tenant::{Delivery, Tenant, Tenants};

const TIMEOUT: Duration = Duration::from_secs(10);
/// Long enough to send a round and store its verdicts.
const LEASE: Duration = Duration::from_secs(15);
/// Lets notifications gather, so that a busy receiver costs the store few commits.
const GATHER: Duration = Duration::from_millis(10);
const RETIRE_AFTER: Duration = Duration::from_secs(60);
const STORE_RETRY: Duration = Duration::from_secs(1);
const EXPIRE_EVERY: Duration = Duration::from_secs(60);
/// While nothing else is new about a receiver, the time of its last try is stored this often.
const NOTE_EVERY: Duration = Duration::from_secs(1);
/// Another node may know a receiver that this one does not know yet. If so, it tries it more often than this.
const ORPHANED_AFTER: Duration = LONGEST_ASKED_PAUSE.saturating_mul(2);

pub(super) struct Courier {
    notifier: Arc<Notifier>,
    tenants: Arc<dyn Tenants>,
    queue: Queue,
    pace: Pace,
    /// When the receiver's state was last stored, and whether it then had a success and a failure.
    noted: (Millis, [bool; 2]),
    expired_at: Millis,
}

/// What one round found out.
#[derive(Default)]
struct Round {
    verdicts: Vec<(Id, Verdict)>,
    news: Contact,
    will_retry: bool,
    asked_pause: Duration,
}

impl Courier {
    pub(super) fn new(notifier: Arc<Notifier>, tenants: Arc<dyn Tenants>, queue: Queue) -> Self {
        Self { notifier, tenants, queue, pace: Pace::default(), noted: Default::default(), expired_at: Millis(0) }
    }

    /// Returns when the receiver is gone, or has had nothing due for a while.
    pub(super) async fn run(mut self, wake: Arc<Notify>) {
        while let Some((tenant, receiver)) = addressee(&*self.tenants, &self.queue) {
            match self.round(tenant, &receiver).await {
                Ok(Some(Duration::ZERO)) => {}
                Ok(Some(pause)) => sleep(pause).await,
                Ok(None) if timeout(RETIRE_AFTER, wake.notified()).await.is_ok() => sleep(GATHER).await,
                Ok(None) => return,
                Err(error) => wait_out(&error).await,
            }
        }
    }

    /// Empties the queue of a receiver that this node does not know, and whose first notification is due `since`.
    pub(super) async fn discard(self, since: Millis) {
        let discard = async {
            if self.notifier.store.is_shared() {
                let tried_at = self.store().contact(&self.queue.receiver).await?.tried_at();
                if self.now().since(tried_at.unwrap_or(since).max(since)) < ORPHANED_AFTER {
                    return Ok(());
                }
            }
            while self.tenants.has_removed(&self.queue) && self.store().discard(&self.queue.receiver).await? {
                self.notifier.erased.store(true, Relaxed);
            }
            Ok(())
        };
        if let Err(error) = discard.await {
            wait_out(&error).await;
        }
    }

    /// Gives the pause before the next round; none if nothing else is due.
    async fn round(&mut self, tenant: Arc<Tenant>, receiver: &Receiver) -> Result<Option<Duration>, StoreError> {
        let notifier = self.notifier.clone();
        let allowance = if self.pace.proven { &notifier.proven } else { &notifier.doubtful };
        let mut extra: Vec<_> = (1..self.pace.window()).map_while(|_| allowance.try_acquire().ok()).collect();
        let turn = notifier.claiming.acquire().await;
        let batch = self.store().claim(&receiver.key, extra.len() + 1, self.now() + LEASE).await?;
        drop(turn);
        let Some(others) = batch.len().checked_sub(1) else { return Ok(None) };
        extra.truncate(others);
        let round = self.send(&tenant, receiver, batch).await;
        drop(extra);

        let news = self.worth_noting(&tenant, receiver, &round.news);
        // Giving up here would send the batch again, to a receiver that has it.
        while let Err(error) =
            notifier.store.commit(self.store().acknowledge(&receiver.key, &round.verdicts, &news)).await
        {
            wait_out(&error).await;
        }
        if round.will_retry {
            self.expire(&tenant, receiver).await?;
        }
        notifier.erased.fetch_or(tenant.is_forgetful(), Relaxed);
        let pause = self.pace.after_round(round.news.succeeded_at.is_some(), round.will_retry, round.asked_pause);
        let is_short = others + 1 < self.pace.window();
        Ok(Some(if is_short { pause.max(GATHER) } else { pause }))
    }

    async fn send(&self, tenant: &Tenant, receiver: &Receiver, batch: Vec<Claimed<Event>>) -> Round {
        let send = async |Claimed { dispatch, failures, event }| {
            let ending = match event {
                Ok(event) => deliver(tenant, receiver, event).await,
                Err(error) => Ending::NotSent(Failure::new(ErrorCode::Unavailable, StoreError::to_string(&error))),
            };
            (dispatch, failures, ending, self.now())
        };
        let mut round = Round::default();
        for (dispatch, failures, ending, at) in join_all(batch.into_iter().map(send)).await {
            let (delivery, error) = match ending {
                Ending::Answered(answer) if answer.status.is_success() => (Delivery::Delivered, None),
                Ending::Answered(answer) => {
                    round.asked_pause = round.asked_pause.max(retry_after(&answer, at).unwrap_or_default());
                    (Delivery::Failed, Some(format!("the receiver answered {}", answer.status)))
                }
                Ending::NotSent(failure) | Ending::MaybeSent(failure) => {
                    let blocked = failure.code == ErrorCode::BlockedAddress;
                    (if blocked { Delivery::Blocked } else { Delivery::Failed }, Some(failure.message))
                }
            };
            tenant.meters.count_delivery(delivery);
            match error {
                Some(error) => round.news.failure = Some((at, error)),
                None => round.news.succeeded_at = Some(at),
            }
            let retries = matches!(delivery, Delivery::Failed);
            round.will_retry |= retries;
            let verdict = if retries { Verdict::RetryAt(at + pace::backoff(failures)) } else { Verdict::Remove };
            round.verdicts.push((dispatch, verdict));
        }
        round
    }

    /// The news to store, having logged a failure in it. A busy receiver's would be much the same in every round.
    fn worth_noting(&mut self, tenant: &Tenant, receiver: &Receiver, news: &Contact) -> Contact {
        let (now, kinds) = (self.now(), [news.succeeded_at.is_some(), news.failure.is_some()]);
        let is_stale = kinds == self.noted.1 && now.since(self.noted.0) < NOTE_EVERY;
        // A tenant that was deleted during the round must not get a row again.
        if is_stale || addressee(&*self.tenants, &self.queue).is_none() {
            return Contact::default();
        }
        self.noted = (now, kinds);
        if let Some((_, error)) = &news.failure {
            let (tenant, receiver) = (&*tenant.id, receiver.blueprint.origin());
            tracing::warn!(tenant, %receiver, error = printable(error), "a notification was not delivered");
        }
        news.clone()
    }

    /// Follows only a failure, so that what grew old while no server ran is still offered to a receiver that works.
    async fn expire(&mut self, tenant: &Tenant, receiver: &Receiver) -> Result<(), StoreError> {
        let (now, mut any) = (self.now(), false);
        if now.since(self.expired_at) < EXPIRE_EVERY {
            return Ok(());
        }
        self.expired_at = now;
        while self.store().expire(&receiver.key, now - GIVE_UP_AFTER).await? {
            any = true;
        }
        if any {
            let (tenant, receiver) = (&*tenant.id, receiver.blueprint.origin());
            tracing::error!(tenant, %receiver, "notifications that are 24 hours old were given up");
        }
        Ok(())
    }

    fn store(&self) -> TenantStore<'_> {
        self.notifier.store.of(self.queue.tenant)
    }

    fn now(&self) -> Millis {
        self.notifier.store.now()
    }
}

async fn deliver(tenant: &Tenant, receiver: &Receiver, event: Event) -> Ending {
    let request = heavy::if_large(event.size(), || event.into_request(receiver));
    match timeout(TIMEOUT, tenant.client.attempt(&request, &Trace::new(None))).await {
        // A whole round's bodies would otherwise be held until its slowest answer.
        Ok(Ending::Answered(answer)) => Ending::Answered(Answer { body: Default::default(), ..answer }),
        Ok(ending) => ending,
        Err(_) => Ending::MaybeSent(Failure::new(ErrorCode::Timeout, format!("no answer in {} s", TIMEOUT.as_secs()))),
    }
}

/// The store logs its own outages.
async fn wait_out(error: &StoreError) {
    if !matches!(error, StoreError::Down(_)) {
        tracing::error!(%error, "the outbox could not be used");
    }
    sleep(STORE_RETRY).await;
}
