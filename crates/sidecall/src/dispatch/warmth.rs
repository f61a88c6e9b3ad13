//! Keeps connections open to the endpoints that a live call may need.

use std::time::Duration;

use sidecall_core::fingerprint::Fingerprint;
use tokio::time::Instant;

use crate::calls::{CallHandle, Edit};
use crate::tenant::Tenant;

/// A pipeline may never end its call, so a call that is silent this long keeps nothing warm.
const LEASE: Duration = Duration::from_secs(30 * 60);
const RENEW_EVERY: Duration = Duration::from_secs(60);

/// An agent with more origins than this gets connections to its first ones.
const MAX_ORIGINS: usize = 64;

/// Only a call that was started on purpose is worth it: a dispatch that starts one is opening its connection already.
pub(super) fn renew(tenant: &Tenant, call: &CallHandle, edit: &Edit) {
    let head = edit.call.head();
    if head.opening.is_some() && !edit.call.has_ended(edit.now) && call.upkeep_is_due(edit.now, RENEW_EVERY) {
        for tool in tenant.tools.one_per_origin(head.details.agent.as_deref()).take(MAX_ORIGINS) {
            tenant.client.keep_warm(&tool.request, Instant::now() + LEASE, holder(call.fingerprint()));
        }
    }
}

pub(super) fn release(tenant: &Tenant, call: Fingerprint) {
    tenant.client.release_warm(holder(call));
}

fn holder(call: Fingerprint) -> u64 {
    call.0 as u64
}
