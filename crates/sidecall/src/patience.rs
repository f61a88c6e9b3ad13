//! A timeout for work that seldom has to wait.

use std::pin::Pin;

use tokio::time::{Instant, sleep_until};

/// Gives up on `work` at the `deadline`. No clock is read and no timer is set unless it does wait.
pub(crate) async fn until<T>(deadline: impl FnOnce() -> Instant, work: Pin<&mut impl Future<Output = T>>) -> Option<T> {
    tokio::select! {
        biased;
        done = work => Some(done),
        () = async { sleep_until(deadline()).await } => None,
    }
}
