//! Keeps one courier at each queue that has work. It hears of this node's dispatches at once, and looks at the store
//! for the rest: retries that fall due, and what an earlier process or another node left behind.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::Notifier;
use super::courier::Courier;
use crate::store::Queue;
use crate::tenant::Tenants;

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// With very many queues, looks are spaced so that they take at most this share of the time.
const LOOKING_SHARE: u32 = 10;

struct Roster {
    notifier: Arc<Notifier>,
    tenants: Arc<dyn Tenants>,
    on_duty: Mutex<HashMap<Queue, Duty>>,
}

struct Duty {
    wake: Arc<Notify>,
    task: AbortOnDropHandle<()>,
}

impl Notifier {
    /// Delivers until it is dropped. What is then in flight is sent again later.
    pub(crate) async fn run(self: Arc<Self>, tenants: Arc<dyn Tenants>) {
        let roster = Roster { notifier: self, tenants, on_duty: Mutex::default() };
        tokio::join!(roster.answer_bell(), roster.watch_store());
    }
}

impl Roster {
    async fn answer_bell(&self) {
        loop {
            self.notifier.bell.notified().await;
            let rung = std::mem::take(&mut *self.notifier.rung.lock());
            for tenant in rung.into_iter().filter_map(|key| self.tenants.get(key)) {
                for receiver in &tenant.tools.notifications {
                    self.assign(Queue { tenant: tenant.key, receiver: receiver.key.clone() }, Courier::run);
                }
            }
            // Meanwhile a busy tenant's dispatches find that it has rung already.
            sleep(Duration::from_millis(5)).await;
        }
    }

    async fn watch_store(&self) {
        let store = &self.notifier.store;
        loop {
            let began = Instant::now();
            self.on_duty.lock().retain(|_, duty| !duty.task.is_finished());
            // The store logs its own outages, and the next look is soon.
            for (queue, due_at) in store.queues().await.unwrap_or_default() {
                if self.tenants.has_removed(&queue) {
                    self.assign(queue, |courier, _| courier.discard(due_at));
                } else if due_at <= store.now() {
                    self.assign(queue, Courier::run);
                }
            }
            sleep((began.elapsed() * LOOKING_SHARE).clamp(LOOK_EVERY, LOOK_EVERY * LOOKING_SHARE)).await;
        }
    }

    /// Wakes the queue's courier or, if it has none, gives a new one this `work`.
    fn assign<F>(&self, queue: Queue, work: impl FnOnce(Courier, Arc<Notify>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let mut on_duty = self.on_duty.lock();
        if let Some(duty) = on_duty.get(&queue).filter(|duty| !duty.task.is_finished()) {
            return duty.wake.notify_one();
        }
        let (courier, wake) =
            (Courier::new(self.notifier.clone(), self.tenants.clone(), queue.clone()), Arc::default());
        let task = AbortOnDropHandle::new(tokio::spawn(work(courier, Arc::clone(&wake))));
        on_duty.insert(queue, Duty { wake, task });
    }
}
