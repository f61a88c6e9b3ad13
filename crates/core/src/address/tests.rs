use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use proptest::prelude::*;

use super::Reason::*;
use super::*;
use crate::outcome::{ErrorCode, Failure};

fn verdict(address: &str) -> Option<Reason> {
    classify(address.parse().unwrap())
}

#[test]
fn each_ipv4_range_ends_where_it_should() {
    // First, last, and the verdicts just below and just above.
    let ranges = [
        ("0.0.0.0", "0.255.255.255", Unspecified, Some(Reserved), None),
        ("10.0.0.0", "10.255.255.255", Private, None, None),
        ("100.64.0.0", "100.127.255.255", Shared, None, None),
        ("127.0.0.0", "127.255.255.255", Loopback, None, None),
        ("168.63.129.16", "168.63.129.16", CloudPlatform, None, None),
        ("169.254.0.0", "169.254.255.255", LinkLocal, None, None),
        ("172.16.0.0", "172.31.255.255", Private, None, None),
        ("192.0.0.0", "192.0.0.255", Reserved, None, None),
        ("192.0.2.0", "192.0.2.255", Documentation, None, None),
        ("192.88.99.0", "192.88.99.255", Reserved, None, None),
        ("192.168.0.0", "192.168.255.255", Private, None, None),
        ("198.18.0.0", "198.19.255.255", Reserved, None, None),
        ("198.51.100.0", "198.51.100.255", Documentation, None, None),
        ("203.0.113.0", "203.0.113.255", Documentation, None, None),
        ("224.0.0.0", "239.255.255.255", Multicast, None, Some(Reserved)),
        ("240.0.0.0", "255.255.255.255", Reserved, Some(Multicast), Some(Unspecified)),
    ];
    for (first, last, reason, below, above) in ranges {
        let [low, high] = [first, last].map(|text| text.parse::<Ipv4Addr>().unwrap().to_bits());
        let got = [low.wrapping_sub(1), low, high, high.wrapping_add(1)].map(|bits| classify(IpAddr::V4(bits.into())));
        assert_eq!(got, [below, Some(reason), Some(reason), above], "{first} to {last}");
    }
}

#[test]
fn each_ipv6_range_ends_where_it_should() {
    // First, the first one past it, and the verdicts just below and just above.
    let ranges = [
        ("::", "::1", Unspecified, Some(Multicast), Some(Loopback)),
        ("::1", "::2", Loopback, Some(Unspecified), Some(Reserved)),
        ("::2", "::ffff:0:0", Reserved, Some(Loopback), Some(Unspecified)),
        ("64:ff9b::1:0:0", "2000::", Reserved, Some(Reserved), None),
        ("2001::", "2001:200::", Reserved, None, None),
        ("2001:db8::", "2001:db9::", Documentation, None, None),
        ("3fff::", "3fff:1000::", Documentation, None, None),
        ("4000::", "fc00::", Reserved, None, Some(Private)),
        ("fc00::", "fe00::", Private, Some(Reserved), Some(Reserved)),
        ("fe80::", "fec0::", LinkLocal, Some(Reserved), Some(Reserved)),
        ("ff00::", "::", Multicast, Some(Reserved), Some(Unspecified)),
    ];
    for (first, past, reason, below, above) in ranges {
        let [low, end] = [first, past].map(|text| text.parse::<Ipv6Addr>().unwrap().to_bits());
        let got = [low.wrapping_sub(1), low, end.wrapping_sub(1), end].map(|bits| classify(IpAddr::V6(bits.into())));
        assert_eq!(got, [below, Some(reason), Some(reason), above], "{first} up to {past}");
    }
}

#[test]
fn old_and_local_embeddings_are_refused_whatever_they_carry() {
    for address in ["::11.0.0.1", "::ffff:0:11.0.0.1", "64:ff9b:1::11.0.0.1", "2001:0:b00:1::f4ff:fffe"] {
        assert_eq!(verdict(address), Some(Reserved), "{address}");
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn an_embedded_address_is_judged_as_itself(bits: u32) {
        let (plain, high, low) = (Ipv4Addr::from_bits(bits), bits >> 16, bits & 0xffff);
        let spellings = [
            format!("::ffff:{plain}"),
            format!("64:ff9b::{plain}"),
            format!("2002:{high:x}:{low:x}::1"),
            format!("2600::5efe:{plain}"),
            format!("2002:b00:1::200:5efe:{plain}"),
        ];
        for spelling in spellings {
            prop_assert_eq!(verdict(&spelling), classify(plain.into()), "{}", spelling);
        }
    }
}

#[test]
fn a_rule_allows_what_it_names_and_no_more() {
    let cases = [
        ("127.0.0.1", None, "127.0.0.1:80", true),
        ("127.0.0.1", Some("localhost"), "127.0.0.1:80", true),
        ("127.0.0.1", None, "[::ffff:127.0.0.1]:80", true),
        ("127.0.0.1", None, "127.0.0.2:80", false),
        ("127.0.0.1", None, "[::1]:80", false),
        (" 127.0.0.1:8080 ", None, "127.0.0.1:8080", true),
        ("127.0.0.1:8080", None, "127.0.0.1:8081", false),
        ("10.1.2.3/16", None, "10.1.255.255:1", true),
        ("10.1.0.0/16", None, "10.2.0.0:1", false),
        ("10.1.0.0/16", None, "[64:ff9b::10.1.0.1]:1", false),
        ("10.0.0.0/8:443", None, "10.0.0.1:443", true),
        ("10.0.0.0/8:443", None, "10.0.0.1:80", false),
        ("::1", None, "[::1]:80", true),
        ("[::1]", None, "[::1]:80", true),
        ("[::1]:81", None, "[::1]:80", false),
        ("fd00::/8:443", None, "[fd12::1]:443", true),
        ("[fd00::/8]:443", None, "[fc12::1]:443", false),
        ("CRM.internal.", Some("crm.internal"), "10.0.0.1:80", true),
        ("crm.internal:80", Some("crm.internal."), "10.0.0.1:80", true),
        ("crm.internal", Some("x.crm.internal"), "10.0.0.1:80", false),
        ("büro.internal", Some("xn--bro-hoa.internal"), "10.0.0.1:80", true),
        ("localhost", None, "127.0.0.1:80", false),
        ("localhost", None, "11.0.0.1:80", true),
    ];
    for (rule, name, address, allowed) in cases {
        let verdict = Allow::parse([rule]).unwrap().check(name, address.parse().unwrap());
        assert_eq!(verdict.is_ok(), allowed, "{rule} for {name:?} at {address}");
    }
}

#[test]
fn a_malformed_rule_is_named() {
    let rules =
        ["", "*", "*.internal", "8080", "10.1", "10.0.0.0/33", "a:0", "a:65536", "a:", "a..b", "http://a", "a b"];
    for rule in rules {
        assert!(Allow::parse(["::1", rule]).unwrap_err().starts_with(&format!("{rule:?} is not")), "{rule}");
    }
}

#[test]
fn a_refusal_gives_a_rule_that_lifts_it() {
    for (name, address) in [(None, "10.0.0.1:80"), (None, "[::ffff:127.0.0.1]:81"), (Some("crm"), "[fd00::1]:443")] {
        let address = address.parse().unwrap();
        let failure = Failure::from(Allow::default().check(name, address).unwrap_err());
        assert_eq!(failure.code, ErrorCode::BlockedAddress);
        let rule = failure.message.split('`').nth(1).unwrap().strip_prefix("--allow ").unwrap();
        assert_eq!(Allow::parse([rule]).unwrap().check(name, address), Ok(()), "{}", failure.message);
    }
}
