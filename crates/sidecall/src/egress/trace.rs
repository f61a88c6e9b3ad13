//! What an attempt has done so far. It lives outside the attempt's future, so it can be read after a timeout.

use std::mem::take;
use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode};
use parking_lot::Mutex;
use sidecall_core::attempt::{Exchange, MAX_LOGGED_BODY_BYTES, Timings};
use sidecall_core::header_log::HeaderLog;
use sidecall_core::request::{Blueprint, Request};
use sidecall_core::secret::{MIN_ECHO_CHARS, Masker};
use tokio::time::Instant;

/// The record of one attempt.
#[derive(Default)]
pub(crate) struct Trace {
    pub(super) traceparent: Option<HeaderValue>,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    sent: bool,
    stopped: bool,
    blueprint: Option<Arc<Blueprint>>,
    /// The secret header values that went out. Signatures and tokens are among them, which the blueprint cannot know.
    secrets: Vec<HeaderValue>,
    /// What the endpoint wrote in them is not masked yet.
    exchanges: Vec<Exchange>,
    phase: Option<(Phase, Instant)>,
}

#[derive(Clone, Copy)]
pub(super) enum Phase {
    Dns,
    Connect,
    Tls,
    Wait,
    Read,
}

impl Trace {
    /// `traceparent` is sent to the tool's own origin.
    pub(crate) fn new(traceparent: Option<HeaderValue>) -> Self {
        Self { traceparent, log: Mutex::default() }
    }

    /// Whether the endpoint may have acted. If this is false after [`Self::stop`], it stays false.
    pub(crate) fn sent(&self) -> bool {
        self.log.lock().sent
    }

    /// Lets the attempt finish reading, but not send the action, for the first time or again.
    pub(crate) fn stop(&self) {
        self.log.lock().stopped = true;
    }

    /// Masks the tool's secrets, and this attempt's signatures and tokens, in text from the endpoint.
    pub(crate) fn mask(&self, request: &Request, text: &str) -> String {
        let text = request.blueprint.masker().mask(text);
        echoed(&self.log.lock().secrets, |sample| text.contains(sample)).mask(&text).into_owned()
    }

    /// The exchanges so far, the unfinished one too, with secrets masked and bodies cut.
    pub(crate) fn take_exchanges(&self) -> Vec<Exchange> {
        let mut log = self.log.lock();
        log.enter(None);
        let mut exchanges = take(&mut log.exchanges);
        for exchange in &mut exchanges {
            if let Some(blueprint) = &log.blueprint {
                mask_exchange(blueprint.masker(), exchange);
            }
            let body = str::from_utf8(&exchange.response_body);
            let texts = body.map(|body| [&exchange.url, exchange.response_headers.uncommon_text(), body]);
            let echoes = echoed(&log.secrets, |sample| {
                texts.map_or(true, |texts| texts.iter().any(|text| text.contains(sample)))
            });
            mask_exchange(&echoes, exchange);
            cut(&mut exchange.request_body);
            cut(&mut exchange.response_body);
        }
        exchanges
    }

    /// Notes what to mask in the answers to a request with these headers.
    pub(super) fn guard_secrets(&self, blueprint: &Arc<Blueprint>, headers: &HeaderMap) {
        let mut log = self.log.lock();
        log.blueprint.get_or_insert_with(|| blueprint.clone());
        log.secrets.extend(headers.values().filter(|value| value.is_sensitive()).cloned());
    }

    pub(super) fn begin(&self, exchange: Exchange) {
        let mut log = self.log.lock();
        log.exchanges.reserve_exact(1);
        log.exchanges.push(exchange);
    }

    /// Forgets the current exchange, of which nothing left.
    pub(super) fn discard(&self) {
        self.log.lock().exchanges.pop();
    }

    pub(super) fn enter(&self, phase: Phase) {
        self.log.lock().enter(Some(phase));
    }

    /// Spreads the wait for a connection that was already being opened over the last phases of that opening.
    pub(super) fn joined(&self, opening: Timings) {
        let mut log = self.log.lock();
        log.enter(None);
        if let Some(Exchange { timings, .. }) = log.exchanges.last_mut() {
            let waited = timings.connect;
            timings.tls = opening.tls.min(waited);
            timings.dns = opening.dns.min((waited - timings.tls).saturating_sub(opening.connect));
            timings.connect = waited - timings.tls - timings.dns;
        }
    }

    /// Claims the right to send the action. False if the attempt was stopped first.
    pub(super) fn may_send(&self) -> bool {
        let mut log = self.log.lock();
        log.sent |= !log.stopped;
        !log.stopped
    }

    /// The action provably did not run: nothing left, or the endpoint asked for it again.
    pub(super) fn unsent(&self) {
        self.log.lock().sent = false;
    }

    pub(super) fn answered(&self, status: StatusCode, headers: &HeaderMap) {
        let mut log = self.log.lock();
        log.enter(Some(Phase::Read));
        if let Some(exchange) = log.exchanges.last_mut() {
            exchange.status = Some(status.as_u16());
            exchange.response_headers = HeaderLog::of(headers);
        }
    }

    pub(super) fn finish(&self, response_body: Bytes) {
        let mut log = self.log.lock();
        log.enter(None);
        if let Some(exchange) = log.exchanges.last_mut() {
            exchange.response_body = response_body;
        }
    }
}

impl Log {
    fn enter(&mut self, next: Option<Phase>) {
        if self.phase.is_none() && next.is_none() {
            return;
        }
        let now = Instant::now();
        if let (Some((phase, began)), Some(Exchange { timings, .. })) = (self.phase, self.exchanges.last_mut()) {
            let total = match phase {
                Phase::Dns => &mut timings.dns,
                Phase::Connect => &mut timings.connect,
                Phase::Tls => &mut timings.tls,
                Phase::Wait => &mut timings.wait,
                Phase::Read => &mut timings.read,
            };
            *total = total.saturating_add((now - began).as_micros().try_into().unwrap_or(u32::MAX));
        }
        self.phase = next.map(|phase| (phase, now));
    }
}

/// A masker for those `secrets` of which a sample `may_occur`. Nearly always there are none, and then it costs little.
fn echoed(secrets: &[HeaderValue], may_occur: impl Fn(&str) -> bool) -> Masker {
    let mut found = Vec::new();
    for value in secrets.iter().map(HeaderValue::as_bytes) {
        // The credentials within values such as `Bearer <token>` and `t=1,v1=<hex>`.
        let mut start = 0;
        for end in memchr::memchr2_iter(b',', b' ', value).chain([value.len()]) {
            let word = &value[std::mem::replace(&mut start, end + 1)..end];
            let credential = word.iter().take(3).position(|byte| *byte == b'=').map_or(word, |at| &word[at + 1..]);
            if credential.get(..MIN_ECHO_CHARS).is_some_and(|start| may_occur(sample(start))) {
                found.extend(str::from_utf8(credential));
            }
        }
    }
    Masker::new(found)
}

/// A few letters and digits, which look the same however an echo is escaped.
fn sample(credential: &[u8]) -> &str {
    let mut runs = credential.split(|byte| !byte.is_ascii_alphanumeric());
    runs.find(|run| run.len() >= 4).and_then(|run| str::from_utf8(run).ok()).unwrap_or_default()
}

/// Masks the parts that an endpoint can write: its answer, and the URL of a redirect.
fn mask_exchange(masker: &Masker, exchange: &mut Exchange) {
    masker.mask_in_place(&mut exchange.url);
    exchange.response_headers.mask(masker);
    exchange.response_body = masker.mask_bytes(take(&mut exchange.response_body));
}

fn cut(body: &mut Bytes) {
    if body.len() > MAX_LOGGED_BODY_BYTES {
        // A slice would keep the whole body in memory.
        *body = Bytes::copy_from_slice(&body[..MAX_LOGGED_BODY_BYTES]);
    }
}
