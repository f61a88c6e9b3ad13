//! A node's standing connection to PostgreSQL: it hears the other nodes' signals and follows the database's clock.

use std::sync::Arc;
use std::time::Duration;

use sidecall_core::fingerprint::Fingerprint;
use tokio::sync::broadcast;
use tokio_util::task::AbortOnDropHandle;

use super::clock::Clock;
use super::postgres::{Connector, LINK_PATIENCE, Session, within};
use super::sql::Statement;
use super::{StoreError, TenantKey};

const HEARTBEAT: Duration = Duration::from_millis(500);

/// A hint to look at the store again. Signals can be lost, so whoever waits for one also polls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signal {
    Call {
        tenant: TenantKey,
        call: Fingerprint,
        interrupts: bool,
        over: bool,
    },
    /// The connection was down, and anything may have happened.
    Missed,
}

impl Signal {
    pub(super) fn statement(&self) -> Statement {
        let payload = match self {
            Self::Call { tenant, call, interrupts, over } => format!("{} {} {interrupts} {over}", tenant.0, call.0),
            Self::Missed => String::new(),
        };
        Statement::new("SELECT pg_notify('sidecall', ?1)").bind(payload)
    }

    fn parse(payload: &str) -> Option<Self> {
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
    connector: Arc<Connector>,
    clock: Arc<Clock>,
    signals: broadcast::Sender<Signal>,
) -> Result<AbortOnDropHandle<()>, StoreError> {
    let mut session = listen(&connector, &clock, &signals).await?;
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        loop {
            tokio::time::sleep(HEARTBEAT).await;
            if within(LINK_PATIENCE, read_clock(&session, &clock)).await.is_ok() {
                continue;
            }
            match listen(&connector, &clock, &signals).await {
                Ok(fresh) => {
                    session = fresh;
                    signals.send(Signal::Missed).ok();
                }
                Err(_) => clock.lose_step(),
            }
        }
    })))
}

async fn listen(
    connector: &Connector,
    clock: &Clock,
    signals: &broadcast::Sender<Signal>,
) -> Result<Session, StoreError> {
    let signals = signals.clone();
    let hear = move |payload: &str| {
        signals.send(Signal::parse(payload).unwrap_or(Signal::Missed)).ok();
    };
    let session = connector.connect(hear).await?;
    within(LINK_PATIENCE, async {
        session.client.batch_execute("LISTEN sidecall").await?;
        read_clock(&session, clock).await
    })
    .await?;
    Ok(session)
}

async fn read_clock(session: &Session, clock: &Clock) -> Result<(), StoreError> {
    let asked = crate::clock::now();
    let now = Statement::new("SELECT CAST(FLOOR(EXTRACT(EPOCH FROM clock_timestamp()) * 1000) AS BIGINT)");
    for mut row in session.query(&now).await? {
        clock.follow(asked, row.next()?);
    }
    Ok(())
}
