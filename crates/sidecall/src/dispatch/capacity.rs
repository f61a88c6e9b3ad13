//! The node's own bounds on dispatches that wait, and on the bytes that they hold.

use sidecall_core::outcome::{ErrorCode, Failure};
use tokio::sync::{Semaphore, SemaphorePermit};

const ARGUMENT_BYTES: usize = 128 * 1024 * 1024;
const BACKLOG: usize = 1024;

pub(super) struct Capacity {
    dispatches: Semaphore,
    bytes: Semaphore,
    backlog: Semaphore,
}

pub(super) type Room<'a> = [SemaphorePermit<'a>; 2];

impl Capacity {
    pub(super) fn new(max_waiting: usize) -> Self {
        Self {
            dispatches: Semaphore::new(max_waiting),
            bytes: Semaphore::new(ARGUMENT_BYTES),
            backlog: Semaphore::new(BACKLOG),
        }
    }

    pub(super) fn admit(&self, argument_bytes: usize) -> Result<Room<'_>, Failure> {
        let full = |what| Failure::new(ErrorCode::RateLimited, format!("this node holds as many {what} as it may"));
        let dispatch = self.dispatches.try_acquire().map_err(|_| full("waiting dispatches (see --max-waiting)"))?;
        let bytes = self.bytes.try_acquire_many(argument_bytes.try_into().unwrap_or(u32::MAX));
        Ok([dispatch, bytes.map_err(|_| full("bytes of arguments"))?])
    }

    /// A place among the dispatches that sent nothing and wait for the store to come back, to say so.
    pub(super) fn backlog(&self) -> Option<SemaphorePermit<'_>> {
        self.backlog.try_acquire().ok()
    }
}
