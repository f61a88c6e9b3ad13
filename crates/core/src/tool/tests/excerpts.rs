//! The lines that mistakes are shown on.

use super::*;

/// Each mistake's line number and line, with the underlined part between `«` and `»`.
fn shown(text: &str, syntax: Syntax) -> Vec<String> {
    let (document, mut mistakes) = Document::survey(text.as_bytes(), syntax);
    if mistakes.is_empty() {
        mistakes = try_compile(document.value()).err().unwrap();
    }
    assert!(!format!("{mistakes:?}").contains("hush"));
    let excerpts = document.excerpts(&mistakes).into_iter().flatten();
    excerpts
        .map(|Excerpt { line, text, highlight: at, .. }| {
            format!("{line}|{}«{}»{}", &text[..at.start], &text[at.clone()], &text[at.end..])
        })
        .collect()
}

#[test]
fn only_harmless_values_are_shown() {
    let cases = [
        ("name: a\r\nurl: http://a\r\ntimeout: 999 # hush\r\n", "3|timeout: «999» # ********"),
        ("signing_secret: hush-${UNSET}", "1|signing_secret: «********»"),
        ("signing_secert: hush", "1|«signing_secert»: ********"),
        ("signing_secret: !hush a", "1|signing_secret: «********»"),
        ("{name: a, url: 'http://a', auth: 'me:hush'}", "1|{name: a, url: 'http://a', auth: «'********'»}"),
        ("name: a\nurl: http://me:hush@a", "2|url: «********»"),
        (
            "- function: {name: a}\n  endpoint: {url: http://a, headers: {Host: hush, A: '${KEY}'}}",
            "2|  endpoint: {url: http://a, headers: {Host: «********», A: '${KEY}'}}",
        ),
        ("- endpoint: {headers: {A: a,hush}}", "1|- endpoint: {headers: {A: «********»}}"),
    ];
    for (text, wanted) in cases {
        assert_eq!(shown(text, Syntax::Yaml), [wanted]);
    }
}

#[test]
fn a_line_that_does_not_parse_shows_only_its_keys() {
    assert_eq!(
        shown("{\n  \"password\": \"hush:hush\", \"b\": 1,}", Syntax::Json),
        ["2|  \"password\": \"********\", \"b\": ********,«}»"]
    );
    assert_eq!(shown("{\"tools\": [\n\n", Syntax::Json), ["1|{\"tools\": [«»"]);
    assert_eq!(shown("- password: hush: hush", Syntax::Yaml), ["1|- password: «********»"]);
}
