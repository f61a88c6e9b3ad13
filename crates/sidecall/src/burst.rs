//! Under load, writes to sockets go out back to back.
//!
//! A lone write often finds its reader asleep, and waking another core can cost more than the write. In a burst only
//! the first one pays for that.

/// With fewer than this at work there is no burst to join, and waiting would only add latency.
const BUSY: usize = 8;

/// Call just before a write, with the number of like tasks that are at work. It lets those that are ready catch up.
pub(crate) async fn join(at_work: usize) {
    if at_work >= BUSY {
        tokio::task::yield_now().await;
    }
}
