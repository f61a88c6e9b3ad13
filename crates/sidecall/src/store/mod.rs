//! The store: SQLite for one process, PostgreSQL for many, with the SQL written once. It holds no business rules.

mod calls;
mod clock;
mod directory;
mod listener;
mod migrations;
mod outbox;
mod postgres;
mod records;
mod source;
mod sql;
mod sqlite;
mod statistics;
mod writer;

use std::path::Path;
use std::sync::Arc;

use sidecall_core::id::Id;
use sidecall_core::time::Millis;
use tokio::sync::broadcast;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::calls::{CallChange, CallFilter, Known};
use self::clock::Clock;
pub(crate) use self::directory::{Entry, Standing, TenantRow};
pub(crate) use self::listener::Signal;
use self::migrations::FORMAT;
pub(crate) use self::outbox::{Backlog, Claimed, Contact, Queue, Verdict};
use self::postgres::Postgres;
pub(crate) use self::postgres::Transfer;
pub(crate) use self::records::{RecordFilter, RecordRow};
pub(crate) use self::source::Source;
pub(crate) use self::sql::Statement;
use self::sql::{Cell, Column, Row};
use self::sqlite::Sqlite;
pub(crate) use self::statistics::Slot;
pub(crate) use self::writer::Commit;
use self::writer::Writer;

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum StoreError {
    /// It cannot be reached or written. A commit that ends so may have happened all the same.
    #[error("the store is unavailable: {0}")]
    Down(String),
    /// It works, but rejected this statement.
    #[error("the store refused a change: {0}")]
    Refused(String),
    #[error("the store holds something unreadable: {0}")]
    Damaged(String),
    #[error("the store has format {found}, from a newer sidecall; this one reads formats up to {FORMAT}")]
    Newer { found: i64 },
    /// It cannot be opened as it is set up. The text says what to change.
    #[error("{0}")]
    Unsuitable(String),
    #[error("another sidecall is using this data folder; stop it, or choose another with --data-dir")]
    Locked,
}

/// A tenant's number in the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TenantKey(pub(crate) i64);

impl TenantKey {
    pub(crate) const DEFAULT: Self = Self(0);
}

impl Column for TenantKey {
    fn into_cell(value: Option<Self>) -> Cell {
        Cell::Integer(value.map(|key| key.0))
    }

    fn from_cell(cell: Cell) -> Option<Self> {
        i64::from_cell(cell).map(Self)
    }
}

/// Some rows, newest first, and the cursor for the next ones.
#[derive(Debug)]
pub(crate) struct Page<T> {
    pub(crate) items: Vec<T>,
    pub(crate) next_cursor: Option<Id>,
}

impl<T> Page<T> {
    /// `items` came from a query for one more than `limit`.
    fn of(mut items: Vec<T>, limit: usize, id: impl Fn(&T) -> Id) -> Self {
        let more = items.len() > limit;
        items.truncate(limit);
        Self { next_cursor: items.last().filter(|_| more).map(id), items }
    }
}

enum Database {
    Sqlite(Sqlite),
    Postgres(Arc<Postgres>),
}

/// A dispatch waits for a `Live` query, which must never queue behind a `Browse` one.
#[derive(Clone, Copy)]
enum Urgency {
    Live,
    /// Short, but it may write, so it keeps out of the way of both.
    Outbox,
    Browse,
}

impl Database {
    async fn query(&self, statement: Statement, urgency: Urgency) -> Result<Vec<Row>, StoreError> {
        match self {
            Self::Sqlite(sqlite) => sqlite.query(statement, urgency).await,
            Self::Postgres(postgres) => postgres.query(&statement, urgency).await,
        }
    }

    /// Runs the commits as one transaction, and says of each whether its guard let it apply.
    async fn transact(&self, lane: usize, commits: &Arc<Vec<Commit>>) -> Result<Vec<bool>, StoreError> {
        match self {
            Self::Sqlite(sqlite) => sqlite.transact(commits.clone()).await,
            Self::Postgres(postgres) => postgres.transact(lane, commits).await,
        }
    }
}

pub(crate) struct Store {
    database: Arc<Database>,
    writer: Writer,
    clock: Arc<Clock>,
    signals: broadcast::Sender<Signal>,
    _listener: Option<AbortOnDropHandle<()>>,
}

impl Store {
    /// Opens the embedded store in this folder, making both if need be.
    pub(crate) async fn embedded(folder: &Path) -> Result<Self, StoreError> {
        Self::start(Database::Sqlite(Sqlite::open(folder)?)).await
    }

    /// A store that is gone when it is dropped.
    pub(crate) async fn in_memory() -> Result<Self, StoreError> {
        Self::start(Database::Sqlite(Sqlite::in_memory()?)).await
    }

    pub(crate) async fn postgres(url: &str, tls: rustls::ClientConfig) -> Result<Self, StoreError> {
        Self::start(Database::Postgres(Arc::new(Postgres::open(url, tls).await?))).await
    }

    async fn start(database: Database) -> Result<Self, StoreError> {
        let database = Arc::new(database);
        let (signals, _) = broadcast::channel(1024);
        let last_ids = "SELECT COALESCE(MAX(id), 0) FROM calls UNION ALL SELECT COALESCE(MAX(id), 0) FROM dispatches";
        let rows = database.query(Statement::new(last_ids), Urgency::Live).await?;
        let last_id = rows.into_iter().filter_map(|mut row| row.optional()).max().unwrap_or_default();

        let (clock, listener, lanes) = match &*database {
            Database::Sqlite(_) => (Arc::new(Clock::new(0, last_id)), None, 1),
            Database::Postgres(postgres) => {
                let clock = Arc::new(Clock::new(postgres.node, last_id));
                let listener = listener::start(postgres.clone(), clock.clone(), signals.clone()).await?;
                (clock, Some(listener), postgres::WRITE_LANES)
            }
        };
        let writer = Writer::start(&database, lanes);
        Ok(Self { database, writer, clock, signals, _listener: listener })
    }

    /// Whether other processes may change it too.
    pub(crate) fn is_shared(&self) -> bool {
        matches!(*self.database, Database::Postgres(_))
    }

    /// Whether it can be reached, and took the last commit.
    pub(crate) fn is_healthy(&self) -> bool {
        self.writer.is_healthy() && self.clock.is_in_step()
    }

    /// Whether it is healthy, and not keeping anyone waiting. It fails sooner, and may be wrong for a moment.
    pub(crate) fn is_responsive(&self) -> bool {
        self.is_healthy() && !matches!(&*self.database, Database::Postgres(postgres) if postgres.is_stalled())
    }

    /// The time by the store's clock, on which all nodes agree.
    pub(crate) fn now(&self) -> Millis {
        self.clock.now()
    }

    pub(crate) fn new_id(&self, now: Millis) -> Id {
        self.clock.new_id(now)
    }

    /// What other nodes have to say.
    pub(crate) fn signals(&self) -> broadcast::Receiver<Signal> {
        self.signals.subscribe()
    }

    /// Tells every node, this one too.
    pub(crate) async fn announce(&self, signal: Signal) -> Result<(), StoreError> {
        self.commit(Commit { signal: Some(signal), ..Commit::default() }).await.map(drop)
    }

    /// The only way to a tenant's rows.
    pub(crate) fn of(&self, tenant: TenantKey) -> TenantStore<'_> {
        TenantStore { store: self, tenant }
    }

    /// Makes a change durable. False if its guard found no row, in which case nothing changed.
    pub(crate) fn commit(&self, commit: Commit) -> impl Future<Output = Result<bool, StoreError>> {
        self.writer.commit(commit)
    }

    /// Queues a change that nobody waits for. It is kept, and tried again, while the store is down.
    pub(crate) fn commit_behind(&self, commit: Commit) -> impl Future<Output = ()> {
        self.writer.commit_behind(commit)
    }

    /// Waits until everything queued so far is stored.
    pub(crate) async fn flush(&self) -> Result<(), StoreError> {
        self.writer.flush().await
    }

    /// Waits about as long as other nodes take to hear a signal, and to store what they have queued.
    pub(crate) async fn let_others_catch_up(&self) {
        tokio::time::sleep(2 * writer::LINGER).await;
    }

    /// Commits that are waiting to be stored.
    pub(crate) fn queue_depth(&self) -> usize {
        self.writer.depth()
    }

    /// Overwrites the copies of erased rows that the embedded store's log still holds.
    pub(crate) async fn clear_log(&self) -> Result<(), StoreError> {
        match &*self.database {
            Database::Sqlite(sqlite) => sqlite.clear_log().await,
            Database::Postgres(_) => Ok(()),
        }
    }

    async fn rows<T>(
        &self,
        statement: Statement,
        urgency: Urgency,
        read: impl FnMut(Row) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        self.database.query(statement, urgency).await?.into_iter().map(read).collect()
    }
}

/// The store as one tenant sees it. In each of its statements `?1` is the tenant.
#[derive(Clone, Copy)]
pub(crate) struct TenantStore<'a> {
    store: &'a Store,
    tenant: TenantKey,
}

impl TenantStore<'_> {
    fn statement(self, sql: &'static str) -> Statement {
        Statement::new(sql).bind(self.tenant)
    }

    /// Reads what is stored or queued. While commits fail, what is stored is still worth reading.
    async fn browse<T>(
        self,
        statement: Statement,
        read: impl FnMut(Row) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        self.store.flush().await.ok();
        self.store.rows(statement, Urgency::Browse, read).await
    }
}
