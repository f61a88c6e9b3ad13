//! The shared database. A batch of any size takes two round trips: its guards, then the rest with the commit.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::future::maybe_done;
use parking_lot::Mutex;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use super::sql::{Cell, Row, Statement};
use super::writer::Commit;
use super::{StoreError, Urgency, migrations};

pub(super) const WRITE_LANES: usize = 2;
const BROWSING_CONNECTIONS: usize = 2;

/// A link that stays silent this long is given up, and another is opened.
pub(super) const LINK_PATIENCE: Duration = Duration::from_secs(3);
const WRITE_PATIENCE: Duration = Duration::from_secs(10);
const BROWSE_PATIENCE: Duration = Duration::from_secs(30);

/// A cut link must not hold row locks for long, a commit must be synced, and a plan made while a table was empty must
/// still suit it when it is full.
const SESSION_SETTINGS: &str =
    "SET idle_in_transaction_session_timeout = '3s'; SET enable_seqscan = off; SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

/// "sidecall" in ASCII.
const MIGRATION_LOCK: &str = "BEGIN; SELECT pg_advisory_xact_lock(8316288341728521324)";

pub(super) struct Connector {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Connector {
    fn new(url: &str, tls: rustls::ClientConfig) -> Result<Self, StoreError> {
        // Certificates are always verified, which libpq spells in two more ways.
        let url = url.replace("sslmode=verify-full", "sslmode=require").replace("sslmode=verify-ca", "sslmode=require");
        let mut config: Config = url.parse()?;
        config.application_name("sidecall");
        if config.get_ssl_mode() == SslMode::Prefer && config.get_hosts().iter().all(is_this_machine) {
            config.ssl_mode(SslMode::Disable);
        }
        Ok(Self { config, tls: MakeRustlsConnect::new(tls) })
    }

    /// `hear` is given the payload of each notification.
    pub(super) async fn connect(&self, hear: impl Fn(&str) + Send + 'static) -> Result<Session, StoreError> {
        within(LINK_PATIENCE, async {
            let (client, mut connection) = self.config.connect(self.tls.clone()).await?;
            let driver = AbortOnDropHandle::new(tokio::spawn(async move {
                while let Some(Ok(message)) = std::future::poll_fn(|cx| connection.poll_message(cx)).await {
                    if let AsyncMessage::Notification(notification) = message {
                        hear(notification.payload());
                    }
                }
            }));
            client.batch_execute(SESSION_SETTINGS).await?;
            Ok(Session { client, prepared: Mutex::default(), driver })
        })
        .await
    }
}

/// A database on this machine needs no TLS, and seldom has a certificate that could be verified.
fn is_this_machine(host: &tokio_postgres::config::Host) -> bool {
    let tokio_postgres::config::Host::Tcp(name) = host else { return true };
    name == "localhost" || name.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}

pub(super) struct Session {
    pub(super) client: Client,
    prepared: Mutex<HashMap<String, tokio_postgres::Statement>>,
    driver: AbortOnDropHandle<()>,
}

impl Session {
    async fn prepare(&self, statement: &Statement) -> Result<tokio_postgres::Statement, StoreError> {
        if let Some(prepared) = self.prepared.lock().get(&*statement.sql) {
            return Ok(prepared.clone());
        }
        let types: Vec<_> = statement.cells.iter().map(|cell| parameter(cell).1).collect();
        let prepared = self.client.prepare_typed(&statement.sql.replace('?', "$"), &types).await?;
        self.prepared.lock().insert(statement.sql.to_string(), prepared.clone());
        Ok(prepared)
    }

    pub(super) async fn query(&self, statement: &Statement) -> Result<Vec<Row>, StoreError> {
        let values: Vec<_> = statement.cells.iter().map(|cell| parameter(cell).0).collect();
        let rows = self.client.query(&self.prepare(statement).await?, &values).await?;
        let cells = |row: &tokio_postgres::Row| (0..row.len()).map(|at| cell(row, at)).collect::<Result<_, _>>();
        rows.iter().map(|row| Ok(Row::new(cells(row)?))).collect()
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
    async fn begin(&self, commits: &[Commit]) -> Result<Vec<bool>, StoreError> {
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

    async fn finish(&self, commits: &[Commit], applied: &[bool]) -> Result<(), StoreError> {
        let passed = || commits.iter().zip(applied).filter_map(|(commit, applied)| applied.then_some(commit));
        let signals = passed().filter_map(|commit| commit.signal.as_ref().map(super::Signal::statement));
        let last: Vec<_> = signals.chain([Statement::new("COMMIT")]).collect();
        self.pipeline(&passed().flat_map(|commit| &commit.statements).chain(&last).collect::<Vec<_>>()).await.map(drop)
    }
}

/// A connection that is opened when it is needed, and again after it fails.
struct Link {
    connector: Arc<Connector>,
    session: tokio::sync::Mutex<Option<Arc<Session>>>,
}

impl Link {
    async fn session(&self) -> Result<Arc<Session>, StoreError> {
        within(LINK_PATIENCE, async {
            let mut current = self.session.lock().await;
            let session = match current.take() {
                Some(session) if !session.client.is_closed() && !session.driver.is_finished() => session,
                _ => Arc::new(self.connector.connect(|_| {}).await?),
            };
            Ok(current.insert(session).clone())
        })
        .await
    }

    /// Runs work that is safe to repeat: a second time if the connection turns out to have died while it was idle.
    async fn run<T, F: Future<Output = Result<T, StoreError>>>(
        &self,
        patience: Duration,
        work: impl Fn(Arc<Session>) -> F,
    ) -> Result<(Arc<Session>, T), StoreError> {
        let mut tried = false;
        loop {
            let session = self.session().await?;
            match within(patience, work(session.clone())).await {
                Ok(value) => return Ok((session, value)),
                Err(error) => {
                    let died = session.client.is_closed();
                    self.discard(&session).await;
                    if std::mem::replace(&mut tried, true) || !died {
                        return Err(error);
                    }
                }
            }
        }
    }

    /// Closing the connection also rolls back whatever it had begun.
    async fn discard(&self, failed: &Arc<Session>) {
        self.session.lock().await.take_if(|current| Arc::ptr_eq(current, failed));
    }
}

pub(super) struct Postgres {
    connector: Arc<Connector>,
    writers: Vec<Link>,
    /// Concurrent queries share it, pipelined.
    live: Link,
    browsing: Vec<Link>,
}

impl Postgres {
    pub(super) async fn open(url: &str, tls: rustls::ClientConfig) -> Result<Self, StoreError> {
        let connector = Arc::new(Connector::new(url, tls)?);
        let client = &connector.connect(|_| {}).await?.client;
        client.batch_execute(MIGRATION_LOCK).await?;
        client.batch_execute(&migrations::for_postgres(migrations::PREPARE)).await?;
        let script = migrations::script_from(client.query_one(migrations::READ_FORMAT, &[]).await?.try_get(0)?)?;
        client.batch_execute(&format!("{}\nCOMMIT", migrations::for_postgres(&script))).await?;

        let link = || Link { connector: connector.clone(), session: Default::default() };
        let links = |count| std::iter::repeat_with(link).take(count).collect();
        Ok(Self { writers: links(WRITE_LANES), live: link(), browsing: links(BROWSING_CONNECTIONS), connector })
    }

    pub(super) fn connector(&self) -> Arc<Connector> {
        self.connector.clone()
    }

    /// A number that no other running node has, for its ids.
    pub(super) async fn take_node_number(&self) -> Result<i64, StoreError> {
        let take = Statement::new("UPDATE counters SET value = value + 1 WHERE name = 'node' RETURNING value");
        let rows = self.query(&take, Urgency::Live).await?;
        rows.into_iter().next().ok_or_else(|| StoreError::Damaged("the node counter is missing".into()))?.next()
    }

    pub(super) async fn query(&self, statement: &Statement, urgency: Urgency) -> Result<Vec<Row>, StoreError> {
        let (link, patience) = match urgency {
            Urgency::Live => (&self.live, LINK_PATIENCE),
            Urgency::Browse => (&self.browsing[rand::random_range(..BROWSING_CONNECTIONS)], BROWSE_PATIENCE),
        };
        Ok(link.run(patience, |session| async move { session.query(statement).await }).await?.1)
    }

    pub(super) async fn transact(&self, lane: usize, commits: &[Commit]) -> Result<Vec<bool>, StoreError> {
        let link = &self.writers[lane];
        let (session, applied) =
            link.run(WRITE_PATIENCE, |session| async move { session.begin(commits).await }).await?;
        // Never tried twice: if the link fails now, nobody knows whether the commit happened.
        if let Err(error) = within(WRITE_PATIENCE, session.finish(commits, &applied)).await {
            link.discard(&session).await;
            return Err(error);
        }
        Ok(applied)
    }
}

pub(super) async fn within<T>(
    patience: Duration,
    work: impl Future<Output = Result<T, StoreError>>,
) -> Result<T, StoreError> {
    let silent = |_| StoreError::Down(format!("no answer in {} s", patience.as_secs()));
    tokio::time::timeout(patience, work).await.map_err(silent)?
}

fn parameter(cell: &Cell) -> (&(dyn ToSql + Sync), Type) {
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
