//! The signature headers of each platform. All but Vapi's are HMAC-SHA256, keyed once when the tool is loaded.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use hmac::{Hmac, KeyInit, Mac};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use sha2::Sha256;

use crate::time::Millis;

const THUNDERPHONE_V2: HeaderName = HeaderName::from_static("x-thunderphone-signature-v2");
const THUNDERPHONE_LEGACY: HeaderName = HeaderName::from_static("x-thunderphone-signature");
const AUDACT_TOOL: HeaderName = HeaderName::from_static("x-signature");
const AUDACT_NOTIFICATION: HeaderName = HeaderName::from_static("x-audact-signature");
const AUDACT_TIMESTAMP: HeaderName = HeaderName::from_static("x-audact-timestamp");
const RETELL: HeaderName = HeaderName::from_static("x-retell-signature");
const VAPI: HeaderName = HeaderName::from_static("x-vapi-secret");
const WEBHOOK_ID: HeaderName = HeaderName::from_static("webhook-id");
const WEBHOOK_TIMESTAMP: HeaderName = HeaderName::from_static("webhook-timestamp");
const WEBHOOK_SIGNATURE: HeaderName = HeaderName::from_static("webhook-signature");

const WRONG_SECRET: &str = "deliberately-not-the-secret";

/// Far outside the five minutes that verifiers allow.
const STALE_AGE: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheme {
    ThunderPhone,
    AudactTool,
    AudactNotification,
    Retell,
    Vapi,
    StandardWebhooks,
}

impl Scheme {
    pub(crate) fn headers(self) -> Vec<HeaderName> {
        match self {
            Self::ThunderPhone => vec![THUNDERPHONE_V2, THUNDERPHONE_LEGACY],
            Self::AudactTool => vec![AUDACT_TOOL],
            Self::AudactNotification => vec![AUDACT_NOTIFICATION, AUDACT_TIMESTAMP],
            Self::Retell => vec![RETELL],
            Self::Vapi => vec![VAPI],
            Self::StandardWebhooks => vec![WEBHOOK_ID, WEBHOOK_TIMESTAMP, WEBHOOK_SIGNATURE],
        }
    }
}

/// A way to spoil a signature on purpose, to see that an endpoint refuses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tamper {
    /// Made with another secret.
    Wrong,
    /// Right, but an hour old.
    Stale,
    /// Left out.
    None,
}

/// What a signature may cover.
pub(crate) struct Message<'a> {
    pub method: &'a Method,
    pub target: &'a str,
    pub body: &'a [u8],
    /// The same on each attempt.
    pub id: u128,
    pub now: Millis,
}

/// A secret, ready for use.
#[derive(Clone)]
pub(crate) struct Key {
    mac: Hmac<Sha256>,
    /// Only for the scheme that sends the secret itself.
    clear: Option<HeaderValue>,
}

/// Why a secret does not suit a scheme.
#[derive(Debug)]
pub(crate) struct BadSecret {
    pub problem: &'static str,
    pub fix: &'static str,
}

impl Key {
    pub(crate) fn new(scheme: Scheme, secret: &str) -> Result<Self, BadSecret> {
        let bytes = match scheme {
            Scheme::StandardWebhooks => STANDARD_PAD_INDIFFERENT
                .decode(secret.strip_prefix("whsec_").unwrap_or(secret))
                .map_err(|_| BadSecret {
                    problem: "a standard-webhooks secret must be `whsec_` followed by base64",
                    fix: "make one with `echo whsec_$(openssl rand -base64 32)`",
                })?,
            _ => secret.into(),
        };
        if bytes.is_empty() {
            return Err(BadSecret { problem: "the signing secret is empty", fix: "give it a value, or leave it out" });
        }
        let clear =
            (scheme == Scheme::Vapi).then(|| HeaderValue::from_bytes(&bytes)).transpose().map_err(|_| BadSecret {
                problem: "a vapi secret is sent as a header, so it cannot hold a line break or other control character",
                fix: "remove it from the secret",
            })?;
        Ok(Self { mac: keyed(&bytes), clear })
    }

    fn sign(&self, before: &str, body: &[u8], after: &str) -> [u8; 32] {
        self.mac.clone().chain_update(before).chain_update(body).chain_update(after).finalize().into_bytes().into()
    }
}

fn keyed(secret: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(secret).expect("HMAC takes a key of any length")
}

#[derive(Clone)]
pub(crate) struct Signer {
    scheme: Scheme,
    /// Never empty.
    keys: Vec<Key>,
    age: Duration,
}

impl Signer {
    /// `None` if there is nothing to sign with.
    pub(crate) fn new(scheme: Scheme, keys: Vec<Key>) -> Option<Self> {
        (!keys.is_empty()).then_some(Self { scheme, keys, age: Duration::ZERO })
    }

    pub(crate) fn tampered(&self, tamper: Tamper) -> Option<Self> {
        match tamper {
            Tamper::Wrong => {
                let key =
                    Key { mac: keyed(WRONG_SECRET.as_bytes()), clear: Some(HeaderValue::from_static(WRONG_SECRET)) };
                Self::new(self.scheme, vec![key])
            }
            Tamper::Stale => Some(Self { age: STALE_AGE, ..self.clone() }),
            Tamper::None => None,
        }
    }

    pub(crate) fn has_timestamp(&self) -> bool {
        !matches!(self.scheme, Scheme::AudactTool | Scheme::Vapi)
    }

    pub(crate) fn sign(&self, message: &Message, headers: &mut HeaderMap) {
        let (first, body, now) = (&self.keys[0], message.body, message.now - self.age);
        let (before, after) = self.around_body(message);
        let digests = self.keys.iter().map(|key| key.sign(&before, body, &after));
        let mut set = |name, mut value: HeaderValue, secret| {
            value.set_sensitive(secret);
            headers.insert(name, value);
        };
        match self.scheme {
            Scheme::ThunderPhone => {
                set(THUNDERPHONE_V2, hex_list(format_args!("t={}", now.seconds()), ",v1=", digests), true);
                set(THUNDERPHONE_LEGACY, hex_list(format_args!(""), "", [first.sign("", body, "")]), true);
            }
            Scheme::AudactTool => set(AUDACT_TOOL, hex_list(format_args!(""), "", digests.take(1)), true),
            Scheme::AudactNotification => {
                set(AUDACT_NOTIFICATION, hex_list(format_args!("t={}", now.seconds()), ",v1=", digests), true);
                set(AUDACT_TIMESTAMP, now.seconds().into(), false);
            }
            Scheme::Retell => set(RETELL, hex_list(format_args!("v={}", now.0), ",d=", digests.take(1)), true),
            Scheme::Vapi => set(VAPI, first.clear.clone().expect("a Vapi key keeps its secret"), true),
            Scheme::StandardWebhooks => {
                let signatures: Vec<_> = digests.map(|digest| format!("v1,{}", STANDARD.encode(digest))).collect();
                set(WEBHOOK_ID, ascii(webhook_id(message)), false);
                set(WEBHOOK_TIMESTAMP, now.seconds().into(), false);
                set(WEBHOOK_SIGNATURE, ascii(signatures.join(" ")), true);
            }
        }
    }

    /// The text that the (newest) signature covers; `None` if the scheme signs nothing.
    pub(crate) fn signed_text(&self, message: &Message) -> Option<String> {
        let (before, after) = self.around_body(message);
        (self.scheme != Scheme::Vapi).then(|| format!("{before}{}{after}", String::from_utf8_lossy(message.body)))
    }

    /// What is signed before the body, and after it.
    fn around_body(&self, message: &Message) -> (String, String) {
        let now = message.now - self.age;
        let seconds = now.seconds();
        match self.scheme {
            Scheme::ThunderPhone => (format!("{seconds}\n{}\n{}\n", message.method, message.target), String::new()),
            Scheme::AudactNotification => (format!("{seconds}."), String::new()),
            Scheme::StandardWebhooks => (format!("{}.{seconds}.", webhook_id(message)), String::new()),
            Scheme::Retell => (String::new(), now.0.to_string()),
            Scheme::AudactTool | Scheme::Vapi => (String::new(), String::new()),
        }
    }
}

fn webhook_id(message: &Message) -> String {
    format!("msg_{:032x}", message.id)
}

/// `start`, then `label` and the hex of each digest.
fn hex_list(start: std::fmt::Arguments, label: &str, digests: impl IntoIterator<Item = [u8; 32]>) -> HeaderValue {
    let mut text = Vec::with_capacity(96);
    std::io::Write::write_fmt(&mut text, start).expect("a vector takes any write");
    for digest in digests {
        let mut digits = [0; 64];
        hex::encode_to_slice(digest, &mut digits).expect("two digits for each byte");
        text.extend_from_slice(label.as_bytes());
        text.extend_from_slice(&digits);
    }
    ascii(text)
}

fn ascii(text: impl Into<Vec<u8>>) -> HeaderValue {
    HeaderValue::try_from(text.into()).expect("digits and labels are valid in a header")
}

#[cfg(test)]
mod tests;
