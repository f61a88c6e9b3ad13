//! One open connection. A batch of any size takes two round trips: its guards, then the rest with the commit.

use std::error::Error;

use foldhash::HashMap;
use futures_util::future::maybe_done;
use parking_lot::Mutex;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client};
use tokio_util::task::AbortOnDropHandle;

use super::address::Address;
use crate::store::sql::{Cell, Row, Statement};
use crate::store::{Commit, Signal, StoreError};

/// A cut link must not hold row locks for long. A guard must see the latest row, and a commit must be synced, whatever
/// the server's defaults. A plan made while a table was empty must still suit it when it is full.
const SETTINGS: &str = "SET idle_in_transaction_session_timeout = '3s'; SET tcp_user_timeout = '10s';
    SET tcp_keepalives_idle = 3; SET tcp_keepalives_interval = 1; SET tcp_keepalives_count = 7;
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SET enable_seqscan = off; SET enable_mergejoin = off; SET enable_hashjoin = off; SET jit = off";

pub(in crate::store) struct Session {
    pub(super) client: Client,
    prepared: Mutex<HashMap<String, tokio_postgres::Statement>>,
    driver: AbortOnDropHandle<()>,
}

impl Session {
    /// `name` is what the server shows for it. `hear` is given the payload of each notification.
    pub(super) async fn open(
        address: &Address,
        name: &str,
        hear: impl Fn(&str) + Send + 'static,
    ) -> Result<Self, StoreError> {
        let connected = address.config.clone().application_name(name).connect(address.tls.clone()).await;
        let (client, mut connection) = connected.map_err(super::tls::explain)?;
        let driver = AbortOnDropHandle::new(tokio::spawn(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|cx| connection.poll_message(cx)).await {
                if let AsyncMessage::Notification(notification) = message {
                    hear(notification.payload());
                }
            }
        }));
        client.batch_execute(SETTINGS).await?;
        Ok(Self { client, prepared: Mutex::default(), driver })
    }

    /// Whatever waits for an answer on it fails at once.
    pub(super) fn close(&self) {
        self.driver.abort();
    }

    pub(super) fn is_closed(&self) -> bool {
        self.client.is_closed() || self.driver.is_finished()
    }

    async fn prepare(&self, statement: &Statement) -> Result<tokio_postgres::Statement, StoreError> {
        if let Some(prepared) = self.prepared.lock().get(&*statement.sql) {
            return Ok(prepared.clone());
        }
        let types: Vec<_> = statement.cells.iter().map(|cell| parameter(cell).1).collect();
        let prepared = self.client.prepare_typed(&statement.sql.replace('?', "$"), &types).await?;
        self.prepared.lock().insert(statement.sql.to_string(), prepared.clone());
        Ok(prepared)
    }

    pub(in crate::store) async fn query(&self, statement: &Statement) -> Result<Vec<Row>, StoreError> {
        let values: Vec<_> = statement.cells.iter().map(|cell| parameter(cell).0).collect();
        let rows = self.client.query(&self.prepare(statement).await?, &values).await?;
        let cells = |row: &tokio_postgres::Row| (0..row.len()).map(|at| cell(row, at)).collect::<Result<_, _>>();
        rows.iter().map(|row| Ok(Row::new(cells(row)?))).collect()
    }

    pub(in crate::store) async fn query_one(&self, statement: &Statement) -> Result<Row, StoreError> {
        self.query(statement).await?.pop().ok_or_else(|| StoreError::Damaged("a counter is missing".into()))
    }

    /// Sends all the statements before reading any answer. Gives the number of rows that each changed.
    async fn pipeline(&self, statements: &[&Statement]) -> Result<Vec<u64>, StoreError> {
        let mut prepared = Vec::with_capacity(statements.len());
        for statement in statements {
            prepared.push(self.prepare(statement).await?);
        }
        let mut sent = Vec::with_capacity(statements.len());
        for (statement, prepared) in statements.iter().zip(&prepared) {
            let values = statement.cells.iter().map(|cell| parameter(cell).0);
            let mut running = Box::pin(maybe_done(self.client.execute_raw(prepared, values.collect::<Vec<_>>())));
            // The first poll is what queues a statement, so this fixes their order.
            std::future::poll_fn(|cx| std::task::Poll::Ready(running.as_mut().poll(cx).is_ready())).await;
            sent.push(running);
        }
        let mut counts = Vec::with_capacity(sent.len());
        for mut running in sent {
            running.as_mut().await;
            counts.push(running.as_mut().take_output().expect("it has been awaited")?);
        }
        Ok(counts)
    }

    /// Opens a transaction and runs the guards. Nothing is stored yet, whatever happens.
    pub(super) async fn begin(&self, commits: &[Commit]) -> Result<Vec<bool>, StoreError> {
        let mut guards: Vec<_> =
            commits.iter().enumerate().filter_map(|(at, each)| Some((at, each.guard.as_ref()?))).collect();
        guards.sort_by_key(|(at, _)| commits[*at].subject);
        let begin = Statement::new("BEGIN");
        let statements: Vec<_> = [&begin].into_iter().chain(guards.iter().map(|(_, guard)| *guard)).collect();
        let mut applied = vec![true; commits.len()];
        for ((at, _), changed) in guards.iter().zip(&self.pipeline(&statements).await?[1..]) {
            applied[*at] = *changed > 0;
        }
        Ok(applied)
    }

    pub(super) async fn finish(&self, commits: &[Commit], applied: &[bool]) -> Result<(), StoreError> {
        let passed = || commits.iter().zip(applied).filter_map(|(commit, applied)| applied.then_some(commit));
        let signals = passed().filter_map(|commit| commit.signal.as_ref().map(Signal::statement));
        let last: Vec<_> = signals.chain([Statement::new("COMMIT")]).collect();
        self.pipeline(&passed().flat_map(|commit| &commit.statements).chain(&last).collect::<Vec<_>>()).await.map(drop)
    }
}

pub(super) fn parameter(cell: &Cell) -> (&(dyn ToSql + Sync), Type) {
    match cell {
        Cell::Integer(value) => (value, Type::INT8),
        Cell::Text(value) => (value, Type::TEXT),
        Cell::Blob(value) => (value, Type::BYTEA),
    }
}

fn cell(row: &tokio_postgres::Row, at: usize) -> Result<Cell, tokio_postgres::Error> {
    Ok(match *row.columns()[at].type_() {
        Type::TEXT => Cell::Text(row.try_get::<_, Option<String>>(at)?.map(Into::into)),
        Type::BYTEA => Cell::Blob(row.try_get(at)?),
        Type::INT4 => Cell::Integer(row.try_get::<_, Option<i32>>(at)?.map(i64::from)),
        _ => Cell::Integer(row.try_get(at)?),
    })
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        // The server's message alone: its detail can quote a row.
        let text = match (error.as_db_error(), error.source()) {
            (Some(refusal), _) => refusal.message().to_owned(),
            (None, Some(cause)) => format!("{error}: {cause}"),
            (None, None) => error.to_string(),
        };
        // Bad data, a broken constraint, a deadlock, a value too large: rolled back for certain.
        match error.code().and_then(|state| state.code().get(..2)) {
            Some("22" | "23" | "40" | "54") => Self::Refused(text),
            _ => Self::Down(text),
        }
    }
}
