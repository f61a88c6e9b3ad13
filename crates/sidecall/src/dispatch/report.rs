//! What monitoring learns of a dispatch: its counts and its line in the log.
//!
//! `error.message` and `warnings` can quote arguments and bodies, so they stay in the record.

use std::time::Duration;

use http::HeaderValue;
use sidecall_core::id::Id;
use sidecall_core::outcome::{ErrorCode, Outcome};
use sidecall_core::record::DispatchResult;
use sidecall_core::tool::printable;

use super::Dispatcher;
use super::job::Job;
use crate::tenant::Tenant;
use crate::traceparent;

impl Job<'_> {
    pub(super) fn report(&self, result: &DispatchResult) {
        finished(self.dispatcher, self.tenant, result, Some(self.arrived.elapsed()), self.traceparent);
    }

    /// This tool call was answered from the `earlier` dispatch.
    pub(super) fn report_replay(&self, tool: &str, earlier: Id) {
        self.tenant.meters.count_replay(&self.tenant.tools, tool);
        tracing::debug!(
            tenant = &*self.tenant.id,
            tool = printable(tool),
            call_id = printable(self.call_id),
            dispatch_id = %earlier,
            "replay"
        );
    }
}

/// How long it `took` is not known of a dispatch whose server died.
pub(super) fn finished(
    dispatcher: &Dispatcher,
    tenant: &Tenant,
    result: &DispatchResult,
    took: Option<Duration>,
    trace: Option<&HeaderValue>,
) {
    tenant.meters.count_dispatch(&tenant.tools, result, took);
    dispatcher.statistics.count(tenant.key, &tenant.tools, result);
    // An event's level must be a constant.
    macro_rules! log {
        ($level:ident) => {
            tracing::$level!(
                tenant = &*tenant.id,
                tool = printable(&result.name),
                call_id = printable(&result.call_id),
                dispatch_id = %result.dispatch_id,
                outcome = result.outcome.as_str(),
                code = result.code().map(ErrorCode::as_str),
                status = result.status,
                attempts = result.attempts,
                duration_ms = took.map(|took| took.as_micros() as f64 / 1000.0),
                trace_id = trace.and_then(traceparent::trace_id),
                "dispatch"
            )
        };
    }
    match result.outcome {
        Outcome::Ok | Outcome::Pending => log!(debug),
        Outcome::Failed => log!(info),
        Outcome::Unknown => log!(warn),
    }
}
