//! Values as people read them, the same in a terminal and in the console.

use std::fmt::{self, Display};

use serde::Serialize;
use sidecall_core::attempt::Timings;
use sidecall_core::time::Millis;

/// A length of time, in milliseconds.
#[derive(Clone, Copy)]
pub(crate) struct Took(pub(crate) f64);

impl Took {
    pub(crate) fn between(earlier: Millis, later: Millis) -> Self {
        Self(later.since(earlier).as_millis() as f64)
    }
}

impl Display for Took {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            0.0 => out.write_str("0 ms"),
            ms @ ..0.995 => write!(out, "{ms:.2} ms"),
            ms @ ..9.95 => write!(out, "{ms:.1} ms"),
            ms @ ..999.5 => write!(out, "{ms:.0} ms"),
            ms @ ..99_950.0 => write!(out, "{:.1} s", ms / 1000.0),
            ms => write!(out, "{:.0} min", ms / 60_000.0),
        }
    }
}

/// The name that a fieldless enum has in JSON.
pub(crate) fn word(value: &impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().to_owned()
}

/// An exchange's phases by name, in their order.
pub(crate) fn phases(Timings { dns, connect, tls, wait, read }: Timings) -> [(&'static str, Took); 5] {
    let phases = [("DNS", dns), ("Connect", connect), ("TLS", tls), ("Wait", wait), ("Read", read)];
    phases.map(|(name, micros)| (name, Took(f64::from(micros) / 1000.0)))
}

/// A count with its noun, which must take a plain `s`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_of_time_takes_the_unit_that_suits_it() {
        let shown = [0.0, 0.25, 4.26, 41.7, 999.7, 20_000.0, 600_000.0].map(|ms| Took(ms).to_string());
        assert_eq!(shown, ["0 ms", "0.25 ms", "4.3 ms", "42 ms", "1.0 s", "20.0 s", "10 min"]);
    }
}
