//! Group commit: each lane stores its whole queue in one synced transaction, so a sync is shared by all who wait.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::listener::Signal;
use super::sql::Statement;
use super::{Database, StoreError};

/// Producers wait while a lane holds this much.
const QUEUE_BYTES: usize = 32 * 1024 * 1024;
/// A commit that nobody waits for is stored this late at most, or as soon as this much has gathered.
pub(super) const LINGER: Duration = Duration::from_millis(25);
const LINGER_BYTES: usize = 1024 * 1024;
/// The longest that a commit which someone waits for is held back to share its sync.
const GATHER: Duration = Duration::from_millis(2);
/// A dispatch yields between its commits, and waits for sockets, so a batch closes only after three quiet rounds.
const LULLS: u32 = 3;
const RETRY_EVERY: Duration = Duration::from_millis(200);

/// Statements that are stored together or not at all. Each must be safe to run twice.
#[derive(Clone, Debug, Default)]
pub(crate) struct Commit {
    /// Commits with the same number are stored in order. Guards lock in order of it, so nodes cannot deadlock.
    pub(super) subject: u64,
    /// Runs first. Unless it changes a row, the rest does not run.
    pub(super) guard: Option<Statement>,
    pub(super) statements: Vec<Statement>,
    /// Reaches the other nodes once the commit is stored.
    pub(super) signal: Option<Signal>,
}

impl Commit {
    pub(super) fn of(statements: impl IntoIterator<Item = Statement>) -> Self {
        Self { statements: statements.into_iter().collect(), ..Self::default() }
    }

    fn weight(&self) -> usize {
        let statements = self.guard.iter().chain(&self.statements).map(Statement::weight).sum::<usize>();
        (size_of::<Self>() + statements).min(QUEUE_BYTES)
    }
}

type Waiter = oneshot::Sender<Result<bool, StoreError>>;

/// What the queue keeps beside a commit.
struct Ticket {
    waiter: Option<Waiter>,
    weight: usize,
}

#[derive(Default)]
struct Queue {
    commits: Vec<Commit>,
    tickets: Vec<Ticket>,
    bytes: usize,
    urgent: bool,
}

struct Lane {
    queue: Mutex<Queue>,
    room: Semaphore,
    wake: Notify,
    /// Queued, or being stored.
    depth: AtomicUsize,
    healthy: AtomicBool,
}

pub(super) struct Writer {
    lanes: Vec<(Arc<Lane>, AbortOnDropHandle<()>)>,
}

impl Writer {
    pub(super) fn start(database: &Arc<Database>, lanes: usize) -> Self {
        let start = |number| {
            let lane = Arc::new(Lane {
                queue: Mutex::default(),
                room: Semaphore::new(QUEUE_BYTES),
                wake: Notify::new(),
                depth: AtomicUsize::new(0),
                healthy: AtomicBool::new(true),
            });
            (lane.clone(), AbortOnDropHandle::new(tokio::spawn(lane.run(database.clone(), number))))
        };
        Self { lanes: (0..lanes).map(start).collect() }
    }

    pub(super) async fn commit(&self, commit: Commit) -> Result<bool, StoreError> {
        let (lane, weight) = (self.lane(&commit), commit.weight());
        if !lane.healthy.load(Relaxed) && lane.room.available_permits() < weight {
            return Err(StoreError::Down("its queue is full".into()));
        }
        lane.make_room(weight).await;
        let (waiter, stored) = oneshot::channel();
        lane.push(commit, Ticket { waiter: Some(waiter), weight });
        stored.await.unwrap_or_else(|_| Err(StoreError::Down("it is closing".into())))
    }

    pub(super) async fn commit_behind(&self, commit: Commit) {
        let (lane, weight) = (self.lane(&commit), commit.weight());
        lane.make_room(weight).await;
        lane.push(commit, Ticket { waiter: None, weight });
    }

    pub(super) async fn flush(&self) -> Result<(), StoreError> {
        for (subject, _) in (0..).zip(&self.lanes).filter(|(_, (lane, _))| lane.depth.load(Relaxed) > 0) {
            self.commit(Commit { subject, ..Commit::default() }).await?;
        }
        Ok(())
    }

    pub(super) fn depth(&self) -> usize {
        self.lanes.iter().map(|(lane, _)| lane.depth.load(Relaxed)).sum()
    }

    pub(super) fn is_healthy(&self) -> bool {
        self.lanes.iter().all(|(lane, _)| lane.healthy.load(Relaxed))
    }

    fn lane(&self, commit: &Commit) -> &Lane {
        &self.lanes[(commit.subject % self.lanes.len() as u64) as usize].0
    }
}

impl Lane {
    async fn make_room(&self, weight: usize) {
        let room = match self.room.try_acquire_many(weight as u32) {
            Ok(room) => room,
            Err(_) => Box::pin(self.room.acquire_many(weight as u32)).await.expect("the semaphore is never closed"),
        };
        room.forget();
    }

    fn push(&self, commit: Commit, ticket: Ticket) {
        self.depth.fetch_add(1, Relaxed);
        let mut queue = self.queue.lock();
        queue.bytes += ticket.weight;
        let urgent = ticket.waiter.is_some() || queue.bytes >= LINGER_BYTES;
        if queue.commits.is_empty() || urgent && !queue.urgent {
            self.wake.notify_one();
        }
        queue.urgent |= urgent;
        queue.commits.push(commit);
        queue.tickets.push(ticket);
    }

    async fn run(self: Arc<Self>, database: Arc<Database>, number: usize) {
        loop {
            let Queue { mut commits, tickets, .. } = self.gather().await;
            if !self.healthy.load(Relaxed) {
                // A real write, so that a store which can only be read is not taken for healthy.
                commits
                    .push(Commit::of([Statement::new("UPDATE counters SET value = 1 - value WHERE name = 'probe'")]));
            }
            let commits = Arc::new(commits);
            let results = store(&database, number, &commits).await;
            self.note_health(results.iter().find_map(|result| match result {
                Err(error @ StoreError::Down(_)) => Some(error),
                _ => None,
            }));
            self.answer(Arc::unwrap_or_clone(commits).into_iter().zip(tickets).zip(results));
        }
    }

    /// Waits until there is a batch worth storing, and takes it.
    async fn gather(&self) -> Queue {
        let healthy = self.healthy.load(Relaxed);
        while healthy && self.queue.lock().commits.is_empty() {
            self.wake.notified().await;
        }
        let urgent = async {
            while !self.queue.lock().urgent {
                self.wake.notified().await;
            }
        };
        tokio::time::timeout(if healthy { LINGER } else { RETRY_EVERY }, urgent).await.ok();
        // A sync costs the same however much it covers, so the batch stays open while commits keep coming.
        let (closes, mut gathered, mut lulls) = (Instant::now() + GATHER, 0, 0);
        while lulls < LULLS && Instant::now() < closes {
            tokio::task::yield_now().await;
            let depth = self.depth.load(Relaxed);
            lulls = if std::mem::replace(&mut gathered, depth) < depth { 0 } else { lulls + 1 };
        }
        std::mem::take(&mut *self.queue.lock())
    }

    fn answer(&self, batch: impl Iterator<Item = ((Commit, Ticket), Result<bool, StoreError>)>) {
        let (mut kept, mut done, mut freed) = (Queue::default(), 0, 0);
        for ((commit, Ticket { waiter, weight }), result) in batch {
            match (waiter, result) {
                (None, Err(StoreError::Down(_))) => {
                    kept.commits.push(commit);
                    kept.tickets.push(Ticket { waiter: None, weight });
                    continue;
                }
                (None, Err(error)) => tracing::error!(%error, "a record was not stored"),
                (None, Ok(_)) => {}
                (Some(waiter), result) => drop(waiter.send(result)),
            }
            (done, freed) = (done + 1, freed + weight);
        }
        if !kept.commits.is_empty() {
            let mut queue = self.queue.lock();
            queue.tickets.splice(..0, kept.tickets);
            queue.commits.splice(..0, kept.commits);
        }
        self.depth.fetch_sub(done, Relaxed);
        self.room.add_permits(freed);
    }

    fn note_health(&self, trouble: Option<&StoreError>) {
        match (self.healthy.swap(trouble.is_none(), Relaxed), trouble) {
            (true, Some(error)) => tracing::error!(%error, "nothing is sent until the store recovers"),
            (false, None) => tracing::info!("the store has recovered"),
            _ => {}
        }
    }
}

/// Stores a batch. If the database refuses it, each commit is tried alone, so that one cannot sink the others.
async fn store(database: &Database, lane: usize, commits: &Arc<Vec<Commit>>) -> Vec<Result<bool, StoreError>> {
    match database.transact(lane, commits).await {
        Ok(applied) => applied.into_iter().map(Ok).collect(),
        Err(StoreError::Refused(_)) => {
            let mut results: Vec<Result<bool, StoreError>> = Vec::new();
            for commit in commits.iter() {
                results.push(match results.last() {
                    Some(Err(down @ StoreError::Down(_))) => Err(down.clone()),
                    _ => database.transact(lane, &Arc::new(vec![commit.clone()])).await.map(|applied| applied[0]),
                });
            }
            results
        }
        Err(error) => vec![Err(error); commits.len()],
    }
}
