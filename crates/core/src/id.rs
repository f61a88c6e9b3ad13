//! Time-ordered ids for dispatches and calls. New rows land at the end of every index, and a time is an id range.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::time::Millis;

/// 2026-01-01T00:00:00Z
const EPOCH: i64 = 1_767_225_600_000;
const NODE_BITS: u32 = 14;
const COUNTER_BITS: u32 = 8;
const TIME_SHIFT: u32 = NODE_BITS + COUNTER_BITS;
const LAST_MOMENT: i64 = i64::MAX >> TIME_SHIFT;

/// 41 bits of milliseconds, a counter, and the number of the node that made it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub i64);

impl Id {
    /// How many nodes can make ids at once.
    pub const NODES: i64 = 1 << NODE_BITS;

    /// No id made at or after `moment` is smaller.
    pub fn first_at(moment: Millis) -> Self {
        Self(moment.0.saturating_sub(EPOCH).clamp(0, LAST_MOMENT) << TIME_SHIFT)
    }

    /// The id that `node` makes after this one. It is greater even if the clock went back.
    pub fn next(self, node: i64, now: Millis) -> Self {
        let tick = ((self.0 >> NODE_BITS) + 1).max(Self::first_at(now).0 >> NODE_BITS);
        Self(tick << NODE_BITS | node.rem_euclid(Self::NODES))
    }

    pub fn time(self) -> Millis {
        Millis((self.0 >> TIME_SHIFT) + EPOCH)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut digits = [0; 16];
        hex::encode_to_slice(self.0.to_be_bytes(), &mut digits).map_err(|_| fmt::Error)?;
        f.write_str(str::from_utf8(&digits).map_err(|_| fmt::Error)?)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("an id is 16 hexadecimal digits")]
pub struct InvalidId;

impl FromStr for Id {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        let mut bytes = [0; 8];
        hex::decode_to_slice(text, &mut bytes).map_err(|_| InvalidId)?;
        Ok(Self(i64::from_be_bytes(bytes)))
    }
}

/// Text in JSON, where 63 bits would not survive JavaScript; a number in the store.
impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() { serializer.collect_str(self) } else { serializer.serialize_i64(self.0) }
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
        } else {
            i64::deserialize(deserializer).map(Self)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Millis = Millis(EPOCH + 123_456);

    #[test]
    fn ids_rise_whatever_the_clock_does() {
        let first = Id::default().next(5, NOW);
        assert_eq!(first.time(), NOW);
        assert!(first >= Id::first_at(NOW) && first.next(5, NOW) > first && first.next(0, Millis(0)) > first);
        assert_ne!(first, Id::default().next(6, NOW));
    }

    #[test]
    fn text_round_trips() {
        let id = Id::default().next(9, NOW);
        assert_eq!(id.to_string().parse::<Id>().unwrap(), id);
        assert!("12".parse::<Id>().is_err());
    }
}
