//! The embedded database: one writing connection, a few reading ones, and a lock against a second process.

use std::fs::{DirBuilder, File, TryLockError};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{CachedStatement, Connection, ErrorCode, OpenFlags, ToSql, TransactionBehavior, params_from_iter};
use tokio::sync::Mutex;

use super::sql::{Cell, Row, Statement};
use super::writer::Commit;
use super::{StoreError, Urgency, migrations};

pub(super) const FILE_NAME: &str = "sidecall.db";
const BROWSING_CONNECTIONS: usize = 3;

/// `synchronous = FULL` syncs each commit. `secure_delete` makes erasing mean erasing. The cache is small because
/// SQLite walks all of it after any commit that split a page.
const WRITER_SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = OFF;
    PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -3072;
    PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 67108864;";

type Shared = Arc<Mutex<Connection>>;

pub(super) struct Sqlite {
    live: Shared,
    browsing: Vec<Shared>,
    /// Closed last, so that it is the one that folds the log into the file.
    writer: Shared,
    _lock: Option<File>,
}

impl Sqlite {
    pub(super) fn open(folder: &Path) -> Result<Self, StoreError> {
        let lock = lock(folder)?;
        let file = folder.join(FILE_NAME);
        let writer = migrated(Connection::open(&file)?)?;
        let reader = || -> Result<Shared, StoreError> {
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            Ok(share(Connection::open_with_flags(&file, flags)?))
        };
        let browsing = (0..BROWSING_CONNECTIONS).map(|_| reader()).collect::<Result<_, _>>()?;
        Ok(Self { live: reader()?, browsing, writer, _lock: Some(lock) })
    }

    pub(super) fn in_memory() -> Result<Self, StoreError> {
        let writer = migrated(Connection::open_in_memory()?)?;
        Ok(Self { live: writer.clone(), browsing: vec![writer.clone()], writer, _lock: None })
    }

    pub(super) async fn query(&self, statement: Statement, urgency: Urgency) -> Result<Vec<Row>, StoreError> {
        let connection = match urgency {
            Urgency::Live => &self.live,
            Urgency::Outbox | Urgency::Browse => {
                self.browsing.iter().min_by_key(|each| Arc::strong_count(each)).unwrap_or(&self.live)
            }
        };
        on_thread(connection, move |connection| {
            let mut prepared = connection.prepare_cached(&statement.sql)?;
            let width = prepared.column_count();
            let read = |row: &rusqlite::Row| (0..width).map(|at| row.get_ref(at).map(cell)).collect::<Result<_, _>>();
            prepared.query_map(params_from_iter(&statement.cells), |row| read(row).map(Row::new))?.collect()
        })
        .await
    }

    pub(super) async fn transact(&self, commits: Arc<Vec<Commit>>) -> Result<Vec<bool>, StoreError> {
        on_thread(&self.writer, move |connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let mut prepared = Vec::new();
            let mut applied = Vec::with_capacity(commits.len());
            for commit in commits.iter() {
                let mut run = |statement| execute(&transaction, &mut prepared, statement);
                let passed = commit.guard.as_ref().map(&mut run).transpose()? != Some(0);
                if passed {
                    commit.statements.iter().try_for_each(|statement| run(statement).map(drop))?;
                }
                applied.push(passed);
            }
            drop(prepared);
            transaction.commit()?;
            Ok(applied)
        })
        .await
    }

    pub(super) async fn clear_log(&self) -> Result<(), StoreError> {
        let checkpoint =
            |connection: &mut Connection| connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
        match on_thread(&self.writer, checkpoint).await? {
            0 => Ok(()),
            _ => Err(StoreError::Refused("the log is being read".into())),
        }
    }
}

/// A batch repeats a few statements many times, and the connection's own cache would hash their text each time.
fn execute<'a>(
    connection: &'a Connection,
    prepared: &mut Vec<(&'a str, CachedStatement<'a>)>,
    Statement { sql, cells }: &'a Statement,
) -> rusqlite::Result<usize> {
    let at = prepared.iter().position(|(text, _)| text == sql).unwrap_or(prepared.len());
    if at == prepared.len() {
        prepared.push((sql, connection.prepare_cached(sql)?));
    }
    prepared[at].1.execute(params_from_iter(cells))
}

pub(super) fn lock(folder: &Path) -> Result<File, StoreError> {
    let unusable = |error| StoreError::Down(format!("{}: {error}", folder.display()));
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).map_err(unusable)?;
    let file = File::options().create(true).append(true).open(folder.join("lock")).map_err(unusable)?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(StoreError::Locked),
        Err(TryLockError::Error(error)) => Err(unusable(error)),
    }
}

/// Nothing is written to a store until its format is known to be one of ours.
fn migrated(mut connection: Connection) -> Result<Shared, StoreError> {
    connection.execute_batch(migrations::PREPARE)?;
    let script = migrations::script_from(connection.query_row(migrations::READ_FORMAT, [], |row| row.get(0))?)?;
    connection.execute_batch(WRITER_SETTINGS)?;
    // Short, since every commit waits while the writer does.
    connection.busy_timeout(Duration::from_millis(50))?;
    let transaction = connection.transaction()?;
    transaction.execute_batch(&script)?;
    transaction.commit()?;
    Ok(share(connection))
}

fn share(connection: Connection) -> Shared {
    connection.set_prepared_statement_cache_capacity(128);
    Arc::new(Mutex::new(connection))
}

async fn on_thread<T: Send + 'static>(
    connection: &Shared,
    work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
) -> Result<T, StoreError> {
    // Waiting on a thread instead would let a crowd of slow queries take every thread from the writer.
    let mut connection = connection.clone().lock_owned().await;
    let done = tokio::task::spawn_blocking(move || work(&mut connection)).await;
    Ok(done.map_err(|error| StoreError::Down(error.to_string()))??)
}

pub(super) fn cell(value: ValueRef) -> Cell {
    match value {
        ValueRef::Integer(number) => Cell::Integer(Some(number)),
        ValueRef::Text(text) => Cell::Text(Some(String::from_utf8_lossy(text).into_owned().into())),
        ValueRef::Blob(blob) => Cell::Blob(Some(blob.to_vec())),
        ValueRef::Null | ValueRef::Real(_) => Cell::Integer(None),
    }
}

impl ToSql for Cell {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Integer(number) => number.to_sql(assign),
            Self::Text(text) => text.as_deref().to_sql(assign),
            Self::Blob(blob) => blob.to_sql(assign),
        }
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::ConstraintViolation | ErrorCode::TooBig | ErrorCode::TypeMismatch) | None => {
                Self::Refused(error.to_string())
            }
            Some(_) => Self::Down(error.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    #[test]
    fn queries_that_wait_to_browse_take_no_thread_from_a_dispatch() {
        let folder = tempfile::tempdir().unwrap();
        let sqlite = Sqlite::open(folder.path()).unwrap();
        let ask = |urgency| sqlite.query(Statement::new("SELECT 1"), urgency);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().max_blocking_threads(2).build();
        runtime.unwrap().block_on(async {
            let _busy = join_all(sqlite.browsing.iter().map(|connection| connection.lock())).await;
            tokio::select! {
                biased;
                _ = join_all([Urgency::Browse; 8].map(ask)) => panic!("their connections are busy"),
                live = tokio::time::timeout(Duration::from_secs(30), ask(Urgency::Live)) => live.unwrap().unwrap(),
            }
        });
    }
}
