//! A connection that is opened when it is needed, and again after it fails.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::address::Address;
use super::session::Session;
use crate::store::StoreError;

/// A link that stays silent this long is given up, and another is opened.
pub(in crate::store) const LINK_PATIENCE: Duration = Duration::from_secs(3);

/// After this long, the node says that it is not ready.
const STALL: Duration = Duration::from_millis(1250);

/// Gives a row for each earlier session of this link that the server still has.
const END_EARLIER_SESSIONS: &str = "SELECT pg_terminate_backend(old.pid)
    FROM pg_stat_activity old JOIN pg_stat_activity own USING (application_name, usesysid)
    WHERE own.pid = pg_backend_pid() AND old.pid <> own.pid";

pub(in crate::store) struct Link {
    address: Arc<Address>,
    /// No other link has it, on any node.
    name: String,
    session: Mutex<Option<Arc<Session>>>,
    opening: tokio::sync::Mutex<()>,
    load: Mutex<Load>,
}

struct Load {
    waiting: usize,
    since: Instant,
}

/// Someone is waiting for the link, until this is dropped.
pub(in crate::store) struct Busy<'a>(&'a Mutex<Load>);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.lock().waiting -= 1;
    }
}

impl Link {
    pub(super) fn new(address: Arc<Address>, role: &str) -> Self {
        let name = format!("{role} {:016x}", rand::random::<u64>());
        let load = Mutex::new(Load { waiting: 0, since: Instant::now() });
        Self { address, name, session: Mutex::default(), opening: Default::default(), load }
    }

    /// Runs work that is safe to repeat: a second time if the connection turns out to have died.
    pub(super) async fn run<T, F: Future<Output = Result<T, StoreError>>>(
        &self,
        patience: Duration,
        work: impl Fn(Arc<Session>) -> F,
    ) -> Result<(Arc<Session>, T), StoreError> {
        let (_busy, mut tried) = (self.busy(), false);
        loop {
            let session = self.session().await?;
            let (error, again) = match timeout(patience, work(session.clone())).await {
                Ok(Ok(value)) => {
                    self.load.lock().since = Instant::now();
                    return Ok((session, value));
                }
                Ok(Err(down @ StoreError::Down(_))) => (down, !tried),
                Ok(Err(error)) => (error, false),
                Err(_) => (silence(patience), false),
            };
            self.discard(&session);
            if !again {
                return Err(error);
            }
            tried = true;
        }
    }

    /// A new session that hears the nodes' signals.
    pub(in crate::store) async fn listen(
        &self,
        hear: impl Fn(&str) + Send + 'static,
    ) -> Result<Arc<Session>, StoreError> {
        within(LINK_PATIENCE, async {
            let session = self.open(hear).await?;
            session.client.batch_execute("LISTEN sidecall").await?;
            Ok(session)
        })
        .await
    }

    pub(in crate::store) fn busy(&self) -> Busy<'_> {
        let mut load = self.load.lock();
        if load.waiting == 0 {
            load.since = Instant::now();
        }
        load.waiting += 1;
        Busy(&self.load)
    }

    pub(super) fn is_stalled(&self) -> bool {
        let load = self.load.lock();
        load.waiting > 0 && load.since.elapsed() > STALL
    }

    /// Closing the connection also rolls back whatever it had begun.
    pub(super) fn discard(&self, failed: &Arc<Session>) {
        self.session.lock().take_if(|current| Arc::ptr_eq(current, failed));
        failed.close();
    }

    pub(super) fn close(&self) {
        self.session.lock().take().inspect(|session| session.close());
    }

    async fn session(&self) -> Result<Arc<Session>, StoreError> {
        let current = || self.session.lock().clone().filter(|session| !session.is_closed());
        if let Some(session) = current() {
            return Ok(session);
        }
        let open = async {
            let _alone = self.opening.lock().await;
            let session = match current() {
                Some(session) => session,
                None => self.open(|_| {}).await?,
            };
            Ok(self.session.lock().insert(session).clone())
        };
        Box::pin(within(LINK_PATIENCE, open)).await
    }

    /// The server may not have noticed that the last session was given up. It could still hold locks, or commit what
    /// this node has since found to be missing, so it is ended first.
    async fn open(&self, hear: impl Fn(&str) + Send + 'static) -> Result<Arc<Session>, StoreError> {
        let session = Session::open(&self.address, &self.name, hear).await?;
        while session.client.execute(END_EARLIER_SESSIONS, &[]).await? > 0 {
            sleep(Duration::from_millis(10)).await;
        }
        Ok(Arc::new(session))
    }
}

pub(in crate::store) async fn within<T>(
    patience: Duration,
    work: impl Future<Output = Result<T, StoreError>>,
) -> Result<T, StoreError> {
    timeout(patience, work).await.map_err(|_| silence(patience))?
}

fn silence(patience: Duration) -> StoreError {
    StoreError::Down(format!("no answer in {} s", patience.as_secs()))
}
