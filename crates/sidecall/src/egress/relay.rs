//! Keeps hyper's wake-ups from a task that does not need them.
//!
//! The halves of a hyper connection wake each other through channels, as if each had a task. Here one task polls both,
//! and would be woken for an answer that it already has, and again by the connection's next user.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll, Wake, Waker};

use futures_util::task::AtomicWaker;

pub(super) struct Relay {
    shared: Arc<Shared>,
    waker: Waker,
}

#[derive(Default)]
struct Shared {
    woken: AtomicBool,
    task: AtomicWaker,
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.woken.store(true, SeqCst);
        self.task.wake();
    }
}

impl Relay {
    pub(super) fn new() -> Self {
        let shared = Arc::<Shared>::default();
        Self { waker: shared.clone().into(), shared }
    }

    /// Polls `work`. Its wake-ups reach the task only while it is pending.
    pub(super) fn poll<T>(&self, task: &Context<'_>, work: impl FnOnce(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
        self.shared.task.take();
        self.shared.woken.store(false, SeqCst);
        let polled = work(&mut Context::from_waker(&self.waker));
        if polled.is_pending() {
            self.shared.task.register(task.waker());
            if self.shared.woken.load(SeqCst) {
                self.shared.task.wake();
            }
        }
        polled
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_is_woken_for_pending_work_and_for_nothing_else() {
        let (relay, task) = (Relay::new(), Relay::new());
        let was_woken = || task.shared.woken.swap(false, SeqCst);
        let poll = |wakes: bool, polled: Poll<()>| {
            let _ = relay.poll(&Context::from_waker(&task.waker), |cx| {
                wakes.then(|| cx.waker().wake_by_ref());
                polled
            });
            let at_once = was_woken();
            relay.waker.wake_by_ref();
            (at_once, was_woken())
        };
        assert_eq!(poll(false, Poll::Pending), (false, true));
        assert_eq!(poll(true, Poll::Pending), (true, false));
        assert_eq!(poll(true, Poll::Ready(())), (false, false));
    }
}
