//! The node's own bounds on dispatches that wait, and on the bytes that they hold.

use std::sync::Arc;

use sidecall_core::outcome::{ErrorCode, Failure};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::memory::{Budget, Claim};
use crate::store::TenantKey;

const ARGUMENT_BYTES: usize = 256 * 1024 * 1024;
/// Arguments up to this size are bounded by the number of dispatches alone.
const SMALL_BYTES: usize = 4096;
const BACKLOG: usize = 1024;

pub(super) struct Capacity {
    dispatches: Semaphore,
    bytes: Arc<Budget<TenantKey>>,
    backlog: Semaphore,
}

pub(super) type Room<'a> = (SemaphorePermit<'a>, Option<Claim<TenantKey>>);

impl Capacity {
    pub(super) fn new(max_waiting: usize) -> Self {
        Self {
            dispatches: Semaphore::new(max_waiting),
            bytes: Budget::new(ARGUMENT_BYTES),
            backlog: Semaphore::new(BACKLOG),
        }
    }

    pub(super) fn admit(&self, tenant: TenantKey, argument_bytes: usize) -> Result<Room<'_>, Failure> {
        let full = |what| Failure::new(ErrorCode::RateLimited, format!("this node holds as many {what} as it may"));
        let dispatch = self.dispatches.try_acquire().map_err(|_| full("waiting dispatches (see --max-waiting)"))?;
        let claim =
            || self.bytes.try_claim(tenant, argument_bytes).ok_or_else(|| full("bytes of this tenant's arguments"));
        Ok((dispatch, (argument_bytes > SMALL_BYTES).then(claim).transpose()?))
    }

    /// A place among the dispatches that sent nothing and wait for the store to come back, to say so.
    pub(super) fn backlog(&self) -> Option<SemaphorePermit<'_>> {
        self.backlog.try_acquire().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_tenants_large_arguments_leave_room_for_small_ones_and_for_other_tenants() {
        let capacity = Capacity::new(1000);
        let held = Vec::from_iter(std::iter::from_fn(|| capacity.admit(TenantKey(1), 1 << 20).ok()));
        assert_eq!(held.len(), 128);
        assert!(capacity.admit(TenantKey(1), SMALL_BYTES).is_ok() && capacity.admit(TenantKey(2), 1 << 20).is_ok());
    }
}
