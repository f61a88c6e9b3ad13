//! Reading request bodies, within the limits of each and of the node.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout, timeout_at};

use super::ApiError;
use crate::memory::{Budget, Buffer, Claim};
use crate::patience;
use crate::store::TenantKey;

pub(crate) const MAX_BODY_BYTES: usize = 1024 * 1024;
/// Bodies up to this size are bounded by the number of connections alone.
const SMALL_BYTES: usize = 64 * 1024;
const BUDGET_BYTES: usize = 256 * 1024 * 1024;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
/// A client that is still sending does not read the refusal, so the rest of its body is skipped for this long.
const SKIP_FOR: Duration = Duration::from_millis(500);

/// None for whoever has shown no key.
type Sender = Option<TenantKey>;

pub(crate) struct Intake(Arc<Budget<Sender>>);

impl Default for Intake {
    fn default() -> Self {
        Self(Budget::new(BUDGET_BYTES))
    }
}

impl Intake {
    /// A large body waits for room, and counts against its `sender` until it is dropped.
    pub(crate) async fn read(
        &self,
        mut body: Body,
        limit: usize,
        sender: impl Fn() -> Sender,
    ) -> Result<Bytes, ApiError> {
        let mut due = None;
        let mut deadline = || *due.get_or_insert_with(|| Instant::now() + BODY_TIMEOUT);
        let expected = body.size_hint().upper().map_or(limit, |length| length.min(limit as u64) as usize);
        let (mut buffer, mut claim) = (Buffer::default(), None);
        while !body.is_end_stream()
            && let Some(frame) = patience::until(&mut deadline, pin!(body.frame())).await.ok_or_else(too_slow)?
        {
            let unreadable = |error| ApiError::invalid(format!("the request's body could not be read: {error}"));
            let piece = frame.map_err(unreadable)?.into_data().unwrap_or_default();
            let size = buffer.len() + piece.len();
            if size > limit {
                return Err(Box::pin(too_large(body, limit)).await);
            }
            if size > SMALL_BYTES && claim.is_none() {
                claim = Some(Box::pin(self.room(sender(), expected, deadline())).await?);
                buffer.reserve_for(expected);
            }
            buffer.push(piece);
        }
        Ok(match claim {
            Some(claim) => claim.attach_to(buffer.take()),
            None => buffer.take(),
        })
    }

    async fn room(&self, sender: Sender, bytes: usize, deadline: Instant) -> Result<Claim<Sender>, ApiError> {
        let message = "this node is reading too many large requests; try again shortly";
        let claim = timeout_at(deadline, self.0.claim(sender, bytes)).await;
        claim.map_err(|_| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", message))
    }
}

async fn too_large(mut rest: Body, limit: usize) -> ApiError {
    timeout(SKIP_FOR, async { while let Some(Ok(_)) = rest.frame().await {} }).await.ok();
    let message = format!("the request's body is over {} MiB", limit >> 20);
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
}

fn too_slow() -> ApiError {
    let message = format!("the request's body did not arrive within {} s", BODY_TIMEOUT.as_secs());
    ApiError::new(StatusCode::REQUEST_TIMEOUT, "too_slow", message)
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn only_a_large_body_waits_and_only_for_its_own_tenant() {
        let intake = Intake(Budget::new(4 * MAX_BODY_BYTES));
        let read = |tenant, size| intake.read(vec![b' '; size].into(), MAX_BODY_BYTES, move || Some(TenantKey(tenant)));
        let held = [read(1, MAX_BODY_BYTES).await.unwrap(), read(1, MAX_BODY_BYTES).await.unwrap()];

        let mut waiting = Box::pin(read(1, SMALL_BYTES + 1));
        assert!((&mut waiting).now_or_never().is_none());
        assert_eq!(read(1, SMALL_BYTES).await.unwrap().len(), SMALL_BYTES);
        assert_eq!(read(2, MAX_BODY_BYTES).await.unwrap().len(), MAX_BODY_BYTES);
        drop(held);
        assert_eq!(waiting.await.unwrap().len(), SMALL_BYTES + 1);
    }
}
