//! A number of bytes that all tenants share.
//!
//! A holder gets more only while it would hold no more than is free. So one holder can have half of the budget, the
//! next half of the rest, and whoever holds little finds room when others are being refused.

use std::hash::Hash;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub(crate) trait Holder: Copy + Eq + Hash + Send + 'static {}

impl<H: Copy + Eq + Hash + Send + 'static> Holder for H {}

pub(crate) struct Budget<H> {
    ledger: Mutex<Ledger<H>>,
    freed: Notify,
}

struct Ledger<H> {
    free: usize,
    /// Only those who have a claim, or wait for one.
    accounts: HashMap<H, Account>,
}

#[derive(Default)]
struct Account {
    held: usize,
    claims: usize,
    /// A holder's claims wait in line, so that freeing bytes wakes one for each holder.
    line: Arc<tokio::sync::Mutex<()>>,
}

/// Bytes of a budget, until it is dropped.
pub(crate) struct Claim<H: Holder> {
    budget: Arc<Budget<H>>,
    holder: H,
    bytes: usize,
}

impl<H: Holder> Budget<H> {
    pub(crate) fn new(bytes: usize) -> Arc<Self> {
        Arc::new(Self {
            ledger: Mutex::new(Ledger { free: bytes, accounts: HashMap::default() }),
            freed: Notify::new(),
        })
    }

    pub(crate) fn try_claim(self: &Arc<Self>, holder: H, bytes: usize) -> Option<Claim<H>> {
        let (mut claim, _) = self.empty_claim(holder);
        claim.fill(bytes).then_some(claim)
    }

    /// Waits for room. Claim all that will be needed at once: two who each waited for more could wait for ever.
    pub(crate) async fn claim(self: &Arc<Self>, holder: H, bytes: usize) -> Claim<H> {
        let (mut claim, line) = self.empty_claim(holder);
        let _first = line.lock().await;
        loop {
            let freed = self.freed.notified();
            if claim.fill(bytes) {
                return claim;
            }
            freed.await;
        }
    }

    fn empty_claim(self: &Arc<Self>, holder: H) -> (Claim<H>, Arc<tokio::sync::Mutex<()>>) {
        let mut ledger = self.ledger.lock();
        let account = ledger.accounts.entry(holder).or_default();
        account.claims += 1;
        (Claim { budget: self.clone(), holder, bytes: 0 }, account.line.clone())
    }
}

impl<H: Holder> Claim<H> {
    /// The same bytes, which hold this claim for as long as any clone of them lives.
    pub(crate) fn attach_to(self, bytes: Bytes) -> Bytes {
        Bytes::from_owner(Claimed { bytes, _claim: self })
    }

    fn fill(&mut self, bytes: usize) -> bool {
        let Ledger { free, accounts } = &mut *self.budget.ledger.lock();
        let account = accounts.get_mut(&self.holder).expect("a claim keeps its account open");
        let fits = account.held + bytes <= *free;
        if fits {
            account.held += bytes;
            *free -= bytes;
            self.bytes = bytes;
        }
        fits
    }
}

impl<H: Holder> Drop for Claim<H> {
    fn drop(&mut self) {
        let mut ledger = self.budget.ledger.lock();
        ledger.free += self.bytes;
        let account = ledger.accounts.get_mut(&self.holder).expect("a claim keeps its account open");
        account.held -= self.bytes;
        account.claims -= 1;
        if account.claims == 0 {
            ledger.accounts.remove(&self.holder);
        }
        drop(ledger);
        if self.bytes > 0 {
            self.budget.freed.notify_waiters();
        }
    }
}

struct Claimed<H: Holder> {
    bytes: Bytes,
    _claim: Claim<H>,
}

impl<H: Holder> AsRef<[u8]> for Claimed<H> {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use std::iter::from_fn;

    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn each_greedy_holder_gets_half_of_what_is_left() {
        let budget = Budget::new(64);
        let claims = [0, 1, 2].map(|holder| Vec::from_iter(from_fn(|| budget.try_claim(holder, 1))));
        assert_eq!(claims.each_ref().map(Vec::len), [32, 16, 8]);
        assert!(budget.try_claim(3, 9).is_none() && budget.try_claim(3, 8).is_some());

        drop(claims);
        let ledger = budget.ledger.lock();
        assert_eq!((ledger.free, ledger.accounts.len()), (64, 0));
    }

    #[test]
    fn a_claim_waits_for_its_own_holder_and_not_behind_another() {
        let budget = Budget::new(8);
        let body = budget.try_claim("greedy", 4).unwrap().attach_to(Bytes::from_static(b"body"));
        let [mut given_up, mut next] = [(); 2].map(|()| Box::pin(budget.claim("greedy", 4)));
        assert!((&mut given_up).now_or_never().is_none() && (&mut next).now_or_never().is_none());
        assert!(budget.claim("modest", 2).now_or_never().is_some());

        let part = body.slice(1..);
        drop((given_up, body));
        assert!((&mut next).now_or_never().is_none());
        drop(part);
        assert!(next.now_or_never().is_some());
        assert!(budget.ledger.lock().accounts.is_empty());
    }
}
