//! How each of a tenant's receivers is doing, by the store, so that every node says the same.

use serde::Serialize;
use utoipa::ToSchema;

use super::Notifier;
use crate::record_view::Time;
use crate::store::StoreError;
use crate::tenant::Tenant;

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct ReceiverStatus {
    /// With its secrets masked.
    pub(crate) url: String,
    /// Notifications that are not delivered yet.
    pub(crate) pending: u64,
    /// When the earliest of their dispatches started.
    pub(crate) oldest_pending_at: Option<Time>,
    pub(crate) last_success_at: Option<Time>,
    /// Why the last try that failed did. A later success does not clear it.
    pub(crate) last_error: Option<String>,
    pub(crate) last_error_at: Option<Time>,
}

impl Notifier {
    /// In the order of the tool file.
    pub(crate) async fn status(&self, tenant: &Tenant) -> Result<Vec<ReceiverStatus>, StoreError> {
        let store = self.store.of(tenant.key);
        let (backlogs, mut statuses) = (store.backlogs().await?, Vec::new());
        for receiver in &tenant.tools.notifications {
            let backlog = backlogs.iter().find(|backlog| backlog.queue.receiver == receiver.key);
            let contact = store.contact(&receiver.key).await?;
            let (failed_at, last_error) = contact.failure.unzip();
            statuses.push(ReceiverStatus {
                url: receiver.blueprint.masked_url(),
                pending: backlog.map_or(0, |backlog| backlog.pending),
                oldest_pending_at: backlog.map(|backlog| Time(backlog.oldest)),
                last_success_at: contact.succeeded_at.map(Time),
                last_error,
                last_error_at: failed_at.map(Time),
            });
        }
        Ok(statuses)
    }
}
