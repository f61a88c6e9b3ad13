//! A node's standing connection to PostgreSQL: it hears the other nodes' signals and follows the database's clock.

use std::sync::Arc;
use std::time::Duration;

use sidecall_core::fingerprint::Fingerprint;
use tokio::sync::broadcast;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::clock::Clock;
use super::migrations::FORMAT;
use super::postgres::{LINK_PATIENCE, Postgres, Session, within};
use super::sql::Statement;
use super::{StoreError, TenantKey};

const HEARTBEAT: Duration = Duration::from_millis(250);
const ANALYSE_EVERY: Duration = Duration::from_secs(1);

/// A hint to look at the store again. Signals can be lost, so whoever waits for one also polls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Signal {
    Call {
        tenant: TenantKey,
        call: Fingerprint,
        interrupts: bool,
        over: bool,
    },
    /// A cancel came for a call that does not exist yet, so the store has nowhere to keep it.
    Overtook {
        call: Fingerprint,
        tool_call_id: String,
    },
    /// The connection was down, and anything may have happened.
    Missed,
}

impl Signal {
    pub(super) fn statement(&self) -> Statement {
        let payload = match self {
            Self::Call { tenant, call, interrupts, over } => format!("{} {} {interrupts} {over}", tenant.0, call.0),
            Self::Overtook { call, tool_call_id } => format!("overtook {} {}", call.0, hex::encode(tool_call_id)),
            Self::Missed => String::new(),
        };
        Statement::new("SELECT pg_notify('sidecall', ?1)").bind(payload)
    }

    fn parse(payload: &str) -> Option<Self> {
        if let Some((call, id)) = payload.strip_prefix("overtook ").and_then(|rest| rest.split_once(' ')) {
            let tool_call_id = String::from_utf8(hex::decode(id).ok()?).ok()?;
            return Some(Self::Overtook { call: Fingerprint(call.parse().ok()?), tool_call_id });
        }
        let mut words = payload.split(' ');
        Some(Self::Call {
            tenant: TenantKey(words.next()?.parse().ok()?),
            call: Fingerprint(words.next()?.parse().ok()?),
            interrupts: words.next()?.parse().ok()?,
            over: words.next()?.parse().ok()?,
        })
    }
}

pub(super) async fn start(
    postgres: Arc<Postgres>,
    clock: Arc<Clock>,
    signals: broadcast::Sender<Signal>,
) -> Result<AbortOnDropHandle<()>, StoreError> {
    let listener = Listener { postgres, clock, signals };
    let session = listener.listen().await?;
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        tokio::join!(listener.run(session), listener.keep_plans_fit());
    })))
}

struct Listener {
    postgres: Arc<Postgres>,
    clock: Arc<Clock>,
    signals: broadcast::Sender<Signal>,
}

impl Listener {
    async fn keep_plans_fit(&self) {
        loop {
            sleep(ANALYSE_EVERY).await;
            if let Err(error) = self.postgres.analyse_grown_tables().await {
                tracing::debug!(%error, "the tables were not analysed");
            }
        }
    }

    async fn run(&self, mut session: Arc<Session>) {
        loop {
            sleep(HEARTBEAT).await;
            let _busy = self.postgres.listening.busy();
            match timeout(LINK_PATIENCE, self.beat(&session)).await {
                Ok(Ok(())) => continue,
                Ok(Err(_)) => {}
                // What silenced this link has likely silenced the others, which need not each wait to find out.
                Err(_) => self.postgres.close_links(),
            }
            session = self.listen_again().await;
            self.signals.send(Signal::Missed).ok();
        }
    }

    async fn listen_again(&self) -> Arc<Session> {
        loop {
            match self.listen().await {
                Ok(session) => {
                    tracing::info!("connected to the database again");
                    return session;
                }
                Err(error) if self.clock.lose_step() => tracing::error!(%error, "the database is lost"),
                Err(_) => {}
            }
            sleep(HEARTBEAT).await;
        }
    }

    async fn listen(&self) -> Result<Arc<Session>, StoreError> {
        let signals = self.signals.clone();
        let hear = move |payload: &str| {
            signals.send(Signal::parse(payload).unwrap_or(Signal::Missed)).ok();
        };
        let session = self.postgres.listening.listen(hear).await?;
        within(LINK_PATIENCE, self.beat(&session)).await?;
        Ok(session)
    }

    /// Reads the clock, if the database is still one that this node may write to.
    async fn beat(&self, session: &Session) -> Result<(), StoreError> {
        let sql = "SELECT value, current_setting('transaction_read_only'),
                          CAST(FLOOR(EXTRACT(EPOCH FROM clock_timestamp()) * 1000) AS BIGINT)
                   FROM counters WHERE name = 'format'";
        let asked = crate::clock::now();
        let mut row = session.query_one(&Statement::new(sql)).await?;
        match (row.next()?, row.next::<String>()?.as_str()) {
            (FORMAT, "off") => self.clock.follow(asked, row.next()?),
            (FORMAT, _) => return Err(StoreError::Down("the database is read-only".into())),
            (found, _) => return Err(StoreError::Newer { found }),
        }
        Ok(())
    }
}
