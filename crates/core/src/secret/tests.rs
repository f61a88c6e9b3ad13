use proptest::prelude::*;

use super::*;
use crate::testing::{seeded, text};

#[test]
fn names_are_expanded_once_and_their_places_remembered() {
    let cases = [
        ("a${PIN}b${PIN}", "a42b42", "a********b********"),
        ("$${PIN} costs $5$", "${PIN} costs $5$", "${PIN} costs $5$"),
        ("${{price}}", "${{price}}", "${{price}}"),
        ("é${EMPTY}é", "éé", "éé"),
        ("${TRICKY}", "{{id}}${PIN}", "********"),
    ];
    for (raw, expanded, masked) in cases {
        let text = text(raw);
        let shown = text.stretches(0..expanded.len()).map(|(stretch, secret)| if secret { MASK } else { stretch });
        assert_eq!((text.as_str(), shown.collect::<String>().as_str()), (expanded, masked));
    }
}

#[test]
fn unset_and_malformed_names_are_errors() {
    let expand = |raw| Text::expand(raw, &|_| None).unwrap_err();
    assert_eq!(expand("${A}${B}${A}").to_string(), "A, B are not set");
    for raw in ["${", "${}", "${A", "${A B}", "${A:-b}"] {
        assert_eq!(expand(raw), ExpandError::Malformed, "{raw}");
    }
    assert_eq!(names("${A} $${B} ${ ${C_2}"), ["A", "C_2"]);
}

#[test]
fn an_echo_is_masked_in_each_spelling() {
    let masker = Masker::new(["k/ey \"é\" 12+3", "Bearer credential-1", "elevenchars"]);
    for echo in [
        "k/ey \"é\" 12+3",
        r#"k/ey \"é\" 12+3"#,
        r#"k\/ey \"é\" 12+3"#,
        r#"k/ey \"\u00e9\" 12+3"#,
        "k%2Fey%20%22%C3%A9%22%2012%2B3",
        "k%2Fey+%22%C3%A9%22+12%2B3",
        "Bearer credential-1",
        "credential-1",
    ] {
        assert_eq!(masker.mask(&format!("<{echo}>")), "<********>");
    }
    assert_eq!(masker.mask("elevenchars"), "elevenchars");
    assert_eq!(masker.mask_bytes(b"\xffcredential-1"[..].into()), b"\xff********"[..]);
}

#[test]
fn overlapping_secrets_leave_no_remainder() {
    assert_eq!(Masker::new(["abcdefghijkl", "ghijklmnopqr"]).mask("-abcdefghijklmnopqr-"), "-********-");
}

#[test]
fn debug_shows_no_secret() {
    assert!(!format!("{:?} {:?}", Text::plain("credential-1"), Masker::new(["credential-1"])).contains("credential"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn escaping_each_opening_gives_the_text_back(plain in "[a${}é]{0,12}") {
        let escaped = text(&plain.replace("${", "$${"));
        prop_assert_eq!(escaped.as_str(), plain);
        prop_assert!(!escaped.has_secret());
    }

    #[test]
    fn no_secret_survives_masking(secret in "[abé]{12,14}", before in "[abé]{0,20}", after in "[abé]{0,20}") {
        let echo = format!("{before}{secret}{after}");
        prop_assert!(!Masker::new([&secret]).mask(&echo).contains(&secret));
    }
}

#[test]
fn a_secret_is_masked_as_go_and_dotnet_write_it() {
    let masker = Masker::new(["a+b&c<d-and-more"]);
    assert_eq!(masker.mask(r"a+b\u0026c\u003cd-and-more"), MASK);
    assert_eq!(masker.mask(r"a\u002Bb\u0026c\u003Cd-and-more"), MASK);
}
