//! Work that would keep other dispatches waiting if it ran on their thread.

use tokio::runtime::{Handle, RuntimeFlavor};

/// About a millisecond of parsing.
const LARGE_BYTES: usize = 256 * 1024;

/// Runs `work`; if its input is large, as [`always`] does.
pub(crate) fn if_large<T>(input_bytes: usize, work: impl FnOnce() -> T) -> T {
    if input_bytes >= LARGE_BYTES { always(work) } else { work() }
}

/// Runs `work` after handing this thread's other tasks to another thread.
#[expect(clippy::disallowed_methods, reason = "it is checked here that the runtime allows it")]
pub(crate) fn always<T>(work: impl FnOnce() -> T) -> T {
    if Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread {
        tokio::task::block_in_place(work)
    } else {
        work()
    }
}
