//! A message's headers as a record keeps them. Written out, they would be nearly half of a typical record.

use std::fmt;

use http::HeaderMap;
use http::header::{AUTHORIZATION, SET_COOKIE};
use serde::{Deserialize, Serialize};

use crate::secret::{MASK, Masker};

/// Common names, each with its usual value or with none. Stored records refer to these by position.
const COMMON: [(&str, &str); 21] = [
    ("accept", "application/json, text/plain, */*"),
    ("accept-encoding", "gzip, deflate, br"),
    ("authorization", MASK),
    ("connection", "keep-alive"),
    ("content-type", "application/json"),
    ("content-type", "application/json; charset=utf-8"),
    ("transfer-encoding", "chunked"),
    ("x-thunderphone-signature", MASK),
    ("x-thunderphone-signature-v2", MASK),
    ("cache-control", ""),
    ("content-encoding", ""),
    ("content-length", ""),
    ("content-type", ""),
    ("date", ""),
    ("host", ""),
    ("idempotency-key", ""),
    ("server", ""),
    ("strict-transport-security", ""),
    ("traceparent", ""),
    ("user-agent", ""),
    ("x-thunderphone-call-id", ""),
];

/// The control characters from this one on stand for the entries of [`COMMON`]. No header can hold them.
const FIRST_CODE: u8 = b'\n' + 1;

/// Shows as `name: value` lines, without the values that are secret.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct HeaderLog(String);

impl HeaderLog {
    pub fn of(headers: &HeaderMap) -> Self {
        let mut lines = Vec::with_capacity(headers.len() * 16);
        for (name, value) in headers {
            let secret = value.is_sensitive() || name == SET_COOKIE || name == AUTHORIZATION;
            let (name, value) = (name.as_str(), if secret { MASK.as_bytes() } else { value.as_bytes() });
            let fits =
                |(common, usual): &(&str, &str)| *common == name && (usual.is_empty() || usual.as_bytes() == value);
            match COMMON.iter().position(fits) {
                Some(at) => {
                    lines.push(FIRST_CODE + at as u8);
                    lines.extend_from_slice(&value[COMMON[at].1.len()..]);
                }
                None => [name.as_bytes(), b": ", value].into_iter().for_each(|part| lines.extend_from_slice(part)),
            }
            lines.push(b'\n');
        }
        Self(String::from_utf8(lines).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    }

    pub fn lines(&self) -> Vec<String> {
        self.to_string().lines().map(str::to_owned).collect()
    }

    /// Holds every name and value that is not common, so it is where to look for an echoed secret.
    pub fn uncommon_text(&self) -> &str {
        &self.0
    }

    pub fn mask(&mut self, masker: &Masker) {
        masker.mask_in_place(&mut self.0);
    }
}

impl fmt::Display for HeaderLog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.split_inclusive('\n').try_for_each(|line| {
            match COMMON.get(usize::from(line.as_bytes()[0].wrapping_sub(FIRST_CODE))) {
                Some((name, usual)) => write!(f, "{name}: {usual}{}", &line[1..]),
                None => f.write_str(line),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use http::{HeaderName, HeaderValue};
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    fn log(headers: &[(&str, &str)]) -> HeaderLog {
        let parse = |(name, value): &(&str, &str)| {
            (HeaderName::try_from(*name).unwrap(), HeaderValue::from_bytes(value.as_bytes()).unwrap())
        };
        HeaderLog::of(&headers.iter().map(parse).collect())
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_header_shows_as_it_was(
            name in prop_oneof![select(&COMMON).prop_map(|it| it.0.to_owned()), "[a-z!#-]{1,8}"],
            start in select(&COMMON).prop_map(|it| it.1),
            rest in "[\t -~é]{0,3}",
        ) {
            let value = format!("{start}{rest}");
            let shown = if name == "authorization" { MASK } else { &value };
            prop_assert_eq!(log(&[(&name, &value), ("x-last", "1")]).to_string(), format!("{name}: {shown}\nx-last: 1\n"));
        }
    }

    #[test]
    fn a_secret_that_starts_like_a_usual_value_is_masked_whole() {
        let secret = "application/json; key=0123456789";
        let mut log = log(&[("content-type", secret), ("set-cookie", "id=1")]);
        log.mask(&Masker::new([secret]));
        assert_eq!(log.to_string(), format!("content-type: {MASK}\nset-cookie: {MASK}\n"));
    }
}
