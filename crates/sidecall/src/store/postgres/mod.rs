//! The shared database: a few [`Link`]s, each of which keeps a [`Session`] open to an [`Address`].

mod address;
mod link;
mod session;
mod tls;
mod transfer;

use std::sync::Arc;
use std::time::Duration;

use sidecall_core::id::Id;

use self::address::Address;
use self::link::Link;
pub(super) use self::link::{LINK_PATIENCE, within};
pub(super) use self::session::Session;
pub(crate) use self::transfer::Transfer;
use super::sql::{Row, Statement};
use super::{Commit, StoreError, Urgency, migrations};

pub(super) const WRITE_LANES: usize = 2;
const BROWSING_CONNECTIONS: usize = 2;

/// A database that sleeps while it is unused can take a while over its first connection.
const START_PATIENCE: Duration = Duration::from_secs(15);
const WRITE_PATIENCE: Duration = Duration::from_secs(10);
/// What a lease on notifications has to spare.
const OUTBOX_PATIENCE: Duration = Duration::from_secs(4);
const BROWSE_PATIENCE: Duration = Duration::from_secs(30);

/// The number is "sidecall" in ASCII.
const SETUP_LOCK: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '60s';
    SET LOCAL statement_timeout = 0; SELECT pg_advisory_xact_lock(8316288341728521324)";

/// How many connections the nodes whose numbers match a pattern have to this database.
const NODE_CONNECTIONS: &str = "SELECT COUNT(*) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name LIKE 'sidecall node ' || ?1 || ' %'";

pub(super) struct Postgres {
    /// A number that no other running node has, for its ids.
    pub(super) node: i64,
    pub(super) listening: Link,
    writers: Vec<Link>,
    /// Concurrent queries share it, pipelined.
    live: Link,
    outbox: Link,
    browsing: Vec<Link>,
}

impl Postgres {
    pub(super) async fn open(url: &str, trust: rustls::ClientConfig) -> Result<Self, StoreError> {
        let address = Arc::new(Address::parse(url, trust)?);
        let setup = begin_setup(&address).await?;
        let node = take_node_number(&setup).await?;
        setup.client.batch_execute("COMMIT").await?;

        let link = |role: &str| Link::new(address.clone(), &format!("sidecall node {node} {role}"));
        let links = |role, count| (0..count).map(|_| link(role)).collect();
        let (writers, browsing) = (links("write", WRITE_LANES), links("browse", BROWSING_CONNECTIONS));
        Ok(Self { node, listening: link("listen"), writers, live: link("read"), outbox: link("outbox"), browsing })
    }

    pub(super) async fn query(&self, statement: &Statement, urgency: Urgency) -> Result<Vec<Row>, StoreError> {
        let (link, patience) = match urgency {
            Urgency::Live => (&self.live, LINK_PATIENCE),
            Urgency::Outbox => (&self.outbox, OUTBOX_PATIENCE),
            Urgency::Browse => (&self.browsing[rand::random_range(..BROWSING_CONNECTIONS)], BROWSE_PATIENCE),
        };
        Ok(link.run(patience, |session| async move { session.query(statement).await }).await?.1)
    }

    /// Once this succeeds, each earlier transaction of the lane is stored or never will be.
    pub(super) async fn transact(&self, lane: usize, commits: &[Commit]) -> Result<Vec<bool>, StoreError> {
        let link = &self.writers[lane];
        let _busy = link.busy();
        let (session, applied) =
            link.run(WRITE_PATIENCE, |session| async move { session.begin(commits).await }).await?;
        // Never tried twice: if the link fails now, nobody knows whether the commit happened.
        within(WRITE_PATIENCE, session.finish(commits, &applied)).await.inspect_err(|_| link.discard(&session))?;
        Ok(applied)
    }

    /// To the planner, every index of a table with one row is as good as another, and it keeps its choice until the
    /// table is next analysed. Autovacuum leaves that for up to a minute, in which a burst would scan whole indexes.
    pub(super) async fn analyse_grown_tables(&self) -> Result<(), StoreError> {
        let grown = "SELECT relname::text FROM pg_class
                     WHERE oid = ANY (ARRAY(SELECT to_regclass(name) FROM unnest(string_to_array(?1, ' ')) AS name))
                       AND reltuples < 1000 AND pg_stat_get_live_tuples(oid) > 2 * reltuples + 20";
        let grown = Statement::new(grown).bind(migrations::tables().collect::<Vec<_>>().join(" "));
        for mut table in self.query(&grown, Urgency::Browse).await? {
            let analyse = Statement::new(format!("ANALYZE (SKIP_LOCKED) {}", table.next::<String>()?));
            self.query(&analyse, Urgency::Browse).await?;
        }
        Ok(())
    }

    /// Whether a link that dispatches depend on is overdue with an answer.
    pub(super) fn is_stalled(&self) -> bool {
        self.writers.iter().chain([&self.live, &self.listening]).any(Link::is_stalled)
    }

    /// Fails whatever is waiting for the database. The links open again when they are needed.
    pub(super) fn close_links(&self) {
        self.writers.iter().chain(&self.browsing).chain([&self.live, &self.outbox]).for_each(Link::close);
    }
}

/// Opens a transaction in which the schema is current, and which nodes that are starting wait for.
async fn begin_setup(address: &Address) -> Result<Session, StoreError> {
    let session = within(START_PATIENCE, Session::open(address, "sidecall setup", |_| {})).await?;
    let encoding: String = session.query_one(&Statement::new("SHOW server_encoding")).await?.next()?;
    if !matches!(encoding.as_str(), "UTF8" | "SQL_ASCII") {
        let advice = "which cannot hold every id; create it with ENCODING 'UTF8'";
        return Err(StoreError::Unsuitable(format!("the database's encoding is {encoding}, {advice}")));
    }
    session.client.batch_execute(SETUP_LOCK).await?;
    session.client.batch_execute(&migrations::for_postgres(migrations::PREPARE)).await?;
    let format = session.query_one(&Statement::new(migrations::READ_FORMAT)).await?.next()?;
    session.client.batch_execute(&migrations::for_postgres(&migrations::script_from(format)?)).await?;
    Ok(session)
}

/// The numbers go round, so one that an old node still has is passed over.
async fn take_node_number(setup: &Session) -> Result<i64, StoreError> {
    let take = Statement::new("UPDATE counters SET value = (value + 1) % ?1 WHERE name = 'node' RETURNING value");
    let take = take.bind(Id::NODES);
    loop {
        let node: i64 = setup.query_one(&take).await?.next()?;
        if setup.query_one(&Statement::new(NODE_CONNECTIONS).bind(node.to_string())).await?.next::<i64>()? == 0 {
            return Ok(node);
        }
    }
}
