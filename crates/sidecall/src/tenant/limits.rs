//! A tenant's share of one node.

use std::num::NonZeroU32;
use std::sync::Arc;

use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use serde::{Deserialize, Serialize};
use sidecall_core::outcome::{ErrorCode, Failure};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use utoipa::ToSchema;

/// Each applies on each node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Limits {
    /// Dispatches a second.
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 1_000_000)]
    pub(crate) per_second: Option<NonZeroU32>,
    /// Dispatches that are running at once.
    #[schema(value_type = Option<u32>, minimum = 1, maximum = 1_000_000)]
    pub(crate) in_flight: Option<NonZeroU32>,
}

pub(crate) struct Limiter {
    rate: Option<DefaultDirectRateLimiter>,
    running: Option<Arc<Semaphore>>,
}

/// A place among the tenant's running dispatches, until it is dropped.
pub(crate) type Permit = Option<OwnedSemaphorePermit>;

impl Limiter {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            rate: limits.per_second.map(|rate| RateLimiter::direct(Quota::per_second(rate))),
            running: limits.in_flight.map(|most| Arc::new(Semaphore::new(most.get() as usize))),
        }
    }

    pub(crate) fn admit(&self) -> Result<Permit, Failure> {
        let over = |limit| Failure::new(ErrorCode::RateLimited, format!("the tenant is over its `{limit}` limit"));
        if self.rate.as_ref().is_some_and(|rate| rate.check().is_err()) {
            return Err(over("per_second"));
        }
        self.running.clone().map(|running| running.try_acquire_owned().map_err(|_| over("in_flight"))).transpose()
    }
}
