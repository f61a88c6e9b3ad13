//! The classifier: why an address is not public.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{Ipv4Net, Ipv6Net};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Unspecified,
    Loopback,
    Private,
    Shared,
    LinkLocal,
    Multicast,
    Documentation,
    CloudPlatform,
    Reserved,
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Unspecified => "an address that stands for this machine",
            Self::Loopback => "a loopback address",
            Self::Private => "a private address",
            Self::Shared => "a shared (carrier-grade NAT) address",
            Self::LinkLocal => "a link-local address",
            Self::Multicast => "a multicast address",
            Self::Documentation => "an address reserved for documentation",
            Self::CloudPlatform => "a cloud platform's internal address",
            Self::Reserved => "a reserved address",
        })
    }
}

const fn v4(octets: [u8; 4], prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::from_octets(octets), prefix)
}

const fn v6(first: u16, second: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(first, second, 0, 0, 0, 0, 0, 0), prefix)
}

const SPECIAL_V4: &[(Ipv4Net, Reason)] = &[
    (v4([0, 0, 0, 0], 8), Reason::Unspecified),
    (v4([10, 0, 0, 0], 8), Reason::Private),
    (v4([100, 64, 0, 0], 10), Reason::Shared),
    (v4([127, 0, 0, 0], 8), Reason::Loopback),
    (v4([168, 63, 129, 16], 32), Reason::CloudPlatform), // Azure's host agent, which looks public
    (v4([169, 254, 0, 0], 16), Reason::LinkLocal),
    (v4([172, 16, 0, 0], 12), Reason::Private),
    (v4([192, 0, 0, 0], 24), Reason::Reserved), // protocol assignments
    (v4([192, 0, 2, 0], 24), Reason::Documentation),
    (v4([192, 88, 99, 0], 24), Reason::Reserved), // 6to4 relays
    (v4([192, 168, 0, 0], 16), Reason::Private),
    (v4([198, 18, 0, 0], 15), Reason::Reserved), // benchmarking
    (v4([198, 51, 100, 0], 24), Reason::Documentation),
    (v4([203, 0, 113, 0], 24), Reason::Documentation),
    (v4([224, 0, 0, 0], 4), Reason::Multicast),
    (v4([240, 0, 0, 0], 4), Reason::Reserved),
];

const SPECIAL_V6: &[(Ipv6Net, Reason)] = &[
    (Ipv6Net::new_assert(Ipv6Addr::UNSPECIFIED, 128), Reason::Unspecified),
    (Ipv6Net::new_assert(Ipv6Addr::LOCALHOST, 128), Reason::Loopback),
    (v6(0x2001, 0, 23), Reason::Reserved), // protocol assignments, Teredo among them
    (v6(0x2001, 0xdb8, 32), Reason::Documentation),
    (v6(0x3fff, 0, 20), Reason::Documentation),
    (v6(0xfc00, 0, 7), Reason::Private),
    (v6(0xfe80, 0, 10), Reason::LinkLocal),
    (v6(0xff00, 0, 8), Reason::Multicast),
];

const GLOBAL_UNICAST: Ipv6Net = v6(0x2000, 0, 3);

/// `None` for a public address.
pub fn classify(address: IpAddr) -> Option<Reason> {
    match address {
        IpAddr::V4(address) => classify_v4(address),
        IpAddr::V6(address) => classify_v6(address),
    }
}

fn classify_v4(address: Ipv4Addr) -> Option<Reason> {
    SPECIAL_V4.iter().find(|(range, _)| range.contains(&address)).map(|(_, reason)| *reason)
}

fn classify_v6(address: Ipv6Addr) -> Option<Reason> {
    if let Some((_, reason)) = SPECIAL_V6.iter().find(|(range, _)| range.contains(&address)) {
        return Some(*reason);
    }
    let embedded = |high: u16, low: u16| classify_v4(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        // Mapped IPv4 and NAT64 lead to the IPv4 address that they carry.
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] => embedded(high, low),
        _ if !GLOBAL_UNICAST.contains(&address) => Some(Reason::Reserved),
        // So do the 6to4 and ISATAP tunnels.
        [0x2002, high, low, ..] if embedded(high, low).is_some() => embedded(high, low),
        [_, _, _, _, 0 | 0x200, 0x5efe, high, low] => embedded(high, low),
        _ => None,
    }
}
