//! The booking service's check of `X-ThunderPhone-Signature-V2`. It shares no code with the signer, just as a real
//! endpoint would not.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

const TOLERANCE_SECONDS: u64 = 300;

/// What a signature covers besides its time.
pub(super) struct Signed<'a> {
    pub(super) method: &'a str,
    pub(super) path_and_query: &'a str,
    pub(super) body: &'a [u8],
}

/// `header` is `t=<seconds>,v1=<hex>`, with one `v1` for each of the sender's secrets.
pub(super) fn is_valid(header: &str, secret: &str, request: &Signed, now_seconds: i64) -> bool {
    let fields = |name| header.split(',').filter_map(move |field: &str| field.strip_prefix(name));
    let is_recent = |time: &&str| time.parse().is_ok_and(|time| now_seconds.abs_diff(time) <= TOLERANCE_SECONDS);
    let Some(time) = fields("t=").next().filter(is_recent) else { return false };

    let mut mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
    mac.update(format!("{time}\n{}\n{}\n", request.method, request.path_and_query).as_bytes());
    mac.update(request.body);
    fields("v1=").filter_map(|digits| hex::decode(digits).ok()).any(|digest| mac.clone().verify_slice(&digest).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: i64 = 1_767_225_600;
    const SECRET: &str = "whsec_test_secret";
    const HEADER: &str = "t=1767225600,v1=00,v1=958da48dc3b83514f26b6dcd4ac3565196cae049d3f71d562915674e99b18071";
    const REQUEST: Signed = Signed {
        method: "POST",
        path_and_query: "/appointments/search",
        body: br#"{"date":"2025-01-02","service":"consultation"}"#,
    };

    #[test]
    fn only_a_recent_signature_of_this_very_request_is_valid() {
        assert!(is_valid(HEADER, SECRET, &REQUEST, NOW + 300));
        assert!(!is_valid(HEADER, SECRET, &REQUEST, NOW + 301));
        assert!(!is_valid(HEADER, "another", &REQUEST, NOW));
        assert!(!is_valid(HEADER, SECRET, &Signed { body: b"{}", ..REQUEST }, NOW));
        assert!(!is_valid(HEADER, SECRET, &Signed { method: "PUT", ..REQUEST }, NOW));
        assert!(!is_valid("", SECRET, &REQUEST, NOW));
    }
}
