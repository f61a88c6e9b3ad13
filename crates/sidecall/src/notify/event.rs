//! One notification: what the outbox keeps of a record, and the request that is made from it.

use serde::{Deserialize, Serialize};
use serde_json::json;
use sidecall_core::context::Channel;
use sidecall_core::envelope::event_type;
use sidecall_core::fingerprint::Fingerprint;
use sidecall_core::json;
use sidecall_core::outcome::ErrorCode;
use sidecall_core::record::Record;
use sidecall_core::request::Request;
use sidecall_core::tool::Receiver;
use uuid::Uuid;

use crate::record_view::RecordView;

/// It is a copy, so that it is still whole when `record: metadata` has emptied the record. JSON is made only when it
/// is sent, off the dispatch's path.
#[derive(Serialize, Deserialize)]
pub(super) struct Event {
    channel: Channel,
    record: Record,
}

impl Event {
    pub(super) fn new(channel: Channel, record: &Record) -> Self {
        let mut record = Record { attempts: Vec::new(), context_vars: Default::default(), ..record.clone() };
        record.result.vars.clear();
        Self { channel, record }
    }

    /// A node that was taken for dead may still store the real result, which must not pass for a duplicate.
    fn id(&self) -> Uuid {
        let result = &self.record.result;
        let lost = [u8::from(result.code() == Some(ErrorCode::ServerLost))];
        let digest = Fingerprint::of([&result.dispatch_id.0.to_be_bytes()[..], result.call_id.as_bytes(), &lost]);
        uuid::Builder::from_random_bytes(digest.0.to_be_bytes()).into_uuid()
    }

    /// Roughly, in bytes.
    pub(super) fn size(&self) -> usize {
        self.record.result.content.len() + self.record.arguments.as_ref().map_or(0, String::len)
    }

    /// Every try has the same body.
    pub(super) fn into_request(self, receiver: &Receiver) -> Request {
        let (id, call_id) = (self.id(), self.record.result.call_id.clone());
        let kind = event_type(self.channel);
        let mut body = json!({"type": kind, "event_id": id.to_string(), "data": RecordView::brief(self.record)});
        body["data"].as_object_mut().map(|data| data.shift_remove("vars"));
        receiver.blueprint.notification(json::canonical(&body).into(), id.as_u128(), &call_id)
    }
}
