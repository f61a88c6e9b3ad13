//! W3C Trace Context: a tool call's trace is continued to the endpoint, so that both show up in one picture.

use http::{HeaderMap, HeaderName, HeaderValue};

pub(crate) static TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");

/// The `traceparent` to send on: the same trace under a new parent id. None unless there is one valid header.
pub(crate) fn continued(incoming: &HeaderMap) -> Option<HeaderValue> {
    let mut values = incoming.get_all(&TRACEPARENT).iter();
    let value = values.next().filter(|_| values.next().is_none())?;
    let (trace_id, flags) = parse(value.to_str().ok()?)?;
    format!("00-{trace_id}-{:016x}-{flags:02x}", rand::random_range(1..=u64::MAX)).try_into().ok()
}

pub(crate) fn trace_id(traceparent: &HeaderValue) -> Option<&str> {
    Some(parse(traceparent.to_str().ok()?)?.0)
}

/// The trace id, and the flags whose meaning is known: "sampled" and "random trace id".
fn parse(text: &str) -> Option<(&str, u8)> {
    let mut fields = text.split('-');
    let is_hex = |field: &str| field.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    let mut hex = |digits| fields.next().filter(|field| field.len() == digits && is_hex(field));
    let (version, trace_id, parent_id, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
    let is_zero = |id: &str| id.bytes().all(|digit| digit == b'0');
    // Only a later version may add fields.
    if version == "ff" || version == "00" && fields.next().is_some() || is_zero(trace_id) || is_zero(parent_id) {
        return None;
    }
    Some((trace_id, u8::from_str_radix(flags, 16).ok()? & 0b11))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRACE: &str = "5d1c0e7a9b3f4c2d8e6a1b0c9d7f3e21";
    const PARENT: &str = "7a3b9c1d5e2f4a60";

    fn sent_on(values: &[&str]) -> Option<String> {
        let headers = values.iter().map(|value| (TRACEPARENT.clone(), value.parse().unwrap())).collect();
        continued(&headers).map(|value| value.to_str().unwrap().to_owned())
    }

    #[test]
    fn the_trace_goes_on_under_a_new_parent() {
        for (version, flags, kept) in [("00", "01", 1), ("00", "00", 0), ("00", "ff", 3), ("07", "01-more", 1)] {
            let sent = sent_on(&[&format!("{version}-{TRACE}-{PARENT}-{flags}")]).unwrap();
            assert_eq!(parse(&sent), Some((TRACE, kept)));
            assert!(sent.starts_with("00-") && !sent.contains(PARENT), "{sent}");
        }
    }

    #[test]
    fn anything_invalid_is_ignored() {
        let valid = format!("00-{TRACE}-{PARENT}-01");
        let invalid = [
            String::new(),
            valid.to_uppercase(),
            format!("{valid}-more"),
            format!("ff-{TRACE}-{PARENT}-01"),
            format!("00-{TRACE}-{PARENT}"),
            format!("00-{TRACE}0-{PARENT}-01"),
            format!("00-{TRACE}-{PARENT}-+1"),
            valid.replace(TRACE, &"0".repeat(32)),
            valid.replace(PARENT, &"0".repeat(16)),
        ];
        for text in invalid {
            assert_eq!(sent_on(&[&text]), None, "{text}");
        }
        assert_eq!(sent_on(&[&valid, &valid]), None);
    }
}
