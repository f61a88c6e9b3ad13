//! A wake-up that cannot be missed: read its count, look at the call, then wait for the count to move.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use tokio::sync::Notify;

#[derive(Debug, Default)]
pub(crate) struct Wake {
    count: AtomicU64,
    notify: Notify,
}

impl Wake {
    pub(crate) fn count(&self) -> u64 {
        self.count.load(SeqCst)
    }

    pub(super) fn raise(&self) {
        self.count.fetch_add(1, SeqCst);
        self.notify.notify_waiters();
    }

    pub(crate) async fn after(&self, seen: u64) {
        let notified = self.notify.notified();
        if self.count() == seen {
            notified.await;
        }
    }
}
