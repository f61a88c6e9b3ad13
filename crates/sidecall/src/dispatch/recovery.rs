//! Dispatches whose server died while they ran. Nobody knows what they did, and their records must say so.

use futures_util::future::try_join_all;
use sidecall_core::call::{Fate, Finish};
use sidecall_core::context::Vars;
use sidecall_core::id::Id;
use sidecall_core::outcome::{ErrorCode, Failure, Outcome};
use sidecall_core::record::Record;
use sidecall_core::time::Millis;

use super::{Dispatcher, report, settling};
use crate::calls::{CallError, Edit, Which};
use crate::store::{StoreError, TenantKey};
use crate::tenant::Tenants;

impl Dispatcher {
    /// If no other process shares the store, whatever it shows as running at start died with the last one.
    pub(crate) async fn recover(&self, tenants: &dyn Tenants) -> Result<(), StoreError> {
        if self.store.is_shared() { Ok(()) } else { self.settle_lost(Millis(i64::MAX), tenants).await }
    }

    /// Settles as `server_lost` every dispatch that is still pending, though it should have ended by `moment`.
    pub(super) async fn settle_lost(&self, moment: Millis, tenants: &dyn Tenants) -> Result<(), StoreError> {
        loop {
            let overdue = self.store.overdue_records(moment).await?;
            let lose = overdue.into_iter().map(|(tenant, key, record)| self.lose(tenants, tenant, key, record));
            let lost = try_join_all(lose).await?.into_iter().filter(|settled| *settled).count();
            if lost == 0 {
                return Ok(());
            }
            tracing::warn!(dispatches = lost, "their server stopped while they ran, so their outcome is unknown");
        }
    }

    async fn lose(
        &self,
        tenants: &dyn Tenants,
        tenant: TenantKey,
        key: Id,
        mut record: Record,
    ) -> Result<bool, StoreError> {
        let owner = tenants.get(tenant);
        let (id, call_id) = (record.result.dispatch_id, record.result.call_id.clone());
        record.result.attempts = record.result.attempts.max(1);
        let lose = |edit: &mut Edit| {
            let fate = edit.call.write(id).map(|write| write.fate);
            if fate.is_some_and(|fate| fate != Fate::Running) {
                return false;
            }
            // With no write in the call it was a background read, or a resend, which may have been either.
            let may_have_acted = fate.is_some() || record.resend_of.is_some();
            record.result.fail(Failure::new(ErrorCode::ServerLost, "the server stopped while it ran"), may_have_acted);
            if record.stripped {
                record.strip();
            }
            record.finished_at = Some(edit.now);
            edit.call.finish(Finish { id, fate: Fate::Unknown, vars: &Vars::new() }, &mut Vec::new(), edit.now);
            let row = settling::row(edit, &mut record);
            edit.statements.push(self.store.of(tenant).replace_record(row, Outcome::Pending));
            if let Some(owner) = &owner {
                edit.statements.extend(self.notifier.enqueue(owner, edit.call.head().details.channel, &record));
            }
            true
        };
        match self.calls.get(tenant, &call_id).update(Which::Exactly(key), lose).await {
            Ok(settled) => {
                if let Some(owner) = owner.filter(|_| settled) {
                    report::finished(self, &owner, &record.result, None, None);
                }
                Ok(settled)
            }
            Err(CallError::Missing) => Ok(false),
            Err(CallError::Store(error)) => Err(error),
        }
    }
}
