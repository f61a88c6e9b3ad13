//! A dispatch that its waiter drives. That saves a task and two wake-ups; it gets a task once the waiter is done with it.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::Reply;
use crate::store::StoreError;

/// Gives a dispatch's reply. Dropping it before that cancels the dispatch.
pub(crate) struct Running {
    /// None once it has finished, or has a task of its own.
    job: Option<BoxFuture<'static, ()>>,
    reply: oneshot::Receiver<Reply>,
}

impl Running {
    pub(super) fn new(job: BoxFuture<'static, ()>, reply: oneshot::Receiver<Reply>) -> Self {
        Self { job: Some(job), reply }
    }

    /// For a waiter that may stop polling for a while, which must not hold the dispatch up.
    pub(super) fn detached(mut self) -> Self {
        self.detach();
        self
    }

    fn detach(&mut self) {
        if let Some(job) = self.job.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(job);
        }
    }
}

impl Future for Running {
    type Output = Reply;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Reply> {
        // Taken out, so that a job which panics is not spawned.
        let reply = match self.job.take() {
            Some(mut job) => {
                self.job = job.poll_unpin(cx).is_pending().then_some(job);
                // Only the job can reply, and it has just run, so there is no wake-up to ask for.
                match self.reply.try_recv() {
                    Err(oneshot::error::TryRecvError::Empty) => return Poll::Pending,
                    reply => reply.ok(),
                }
            }
            None => std::task::ready!(self.reply.poll_unpin(cx)).ok(),
        };
        self.detach();
        Poll::Ready(reply.unwrap_or_else(|| Err(StoreError::Down("the server is stopping".into()).into())))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.reply.close();
        self.detach();
    }
}
