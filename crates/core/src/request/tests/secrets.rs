use super::*;
use crate::dialect::Dialect;

#[test]
fn short_secrets_are_masked_in_place_and_equal_text_is_not() {
    let spec = || Spec {
        query: pairs(&[("key", "${KEY}")]),
        constants: vec![constant("pin", json!("${PIN}"), "integer")],
        ..Spec::new("t", text("${ORIGIN}/42/p${PIN}?a={{unset|${PIN}}}"))
    };
    let posted = build(spec(), json!({"n": 42}));
    assert_eq!(posted.target, "/42/p42?a=42&key=key%2Fof-some-length");
    assert_eq!(posted.masked_target(), "/42/p********?a=********&key=********");
    assert_eq!(posted.body, r#"{"n":42,"pin":42}"#);
    assert_eq!(posted.masked_body(), r#"{"n":42,"pin":"********"}"#);
    assert_eq!(posted.blueprint.masked_url(), "https://api.example.com/42/p********?a={{unset|********}}&key=********");
    assert!(
        build(Spec { method: Method::GET, ..spec() }, json!({"n": 42})).masked_target().ends_with("&n=42&pin=********")
    );
}

#[test]
fn one_name_may_give_the_whole_url() {
    let request =
        build(Spec { method: Method::GET, ..Spec::new("t", text("${HOOK}")) }, json!({"token": "forged", "a": 1}));
    assert_eq!(request.target, "/t/abc?token=token-of-some-length&a=1");
    assert_eq!(
        format!("{request:?}"),
        "Request(GET https://hooks.example.com/********/********?********=********&a=1)"
    );
    let echo = "hooks.example.com refused token-of-some-length";
    assert_eq!(request.blueprint.masker().mask(echo), "hooks.example.com refused ********");
}

#[test]
fn a_secret_is_never_read_for_placeholders() {
    assert_eq!(build(post("/${TRICKY}"), json!({})).target, "/%7B%7Bid%7D%7D$%7BPIN%7D");
}

#[test]
fn the_masker_knows_each_configured_secret() {
    let spec = Spec {
        headers: pairs(&[("X-Key", "Token written-in-the-file"), ("Accept", "application/json")]),
        constants: vec![constant("key", json!({"deep": "${KEY}"}), "")],
        signing_secrets: vec!["the-signing-secret".into()],
        auth: Some(Auth::Basic { username: "a".into(), password: "a-long-password".into() }),
        ..Spec::new("t", text("${ORIGIN}/a"))
    };
    let blueprint = compile(spec).unwrap();
    let secrets = [
        "written-in-the-file",
        "key/of-some-length",
        "the-signing-secret",
        "a-long-password",
        "YTphLWxvbmctcGFzc3dvcmQ=",
    ];
    assert_eq!(secrets.map(|secret| blueprint.masker().mask(secret)), ["********"; 5]);
    let public = "application/json from https://api.example.com";
    assert_eq!(blueprint.masker().mask(public), public);
}

#[test]
fn tools_share_what_is_equal_and_nothing_else() {
    let mut common = Common::default();
    let mut compile = |dialect, secret: &str, accept| {
        let spec = Spec {
            dialect,
            signing_secrets: vec![secret.into()],
            headers: vec![("Accept".into(), accept)],
            ..post("/")
        };
        Blueprint::compile_among(&mut common, spec, &|_| true)
    };
    let hidden = || Text::expand("${TYPE}", &|_| Some("a/b".to_owned())).unwrap();
    let [first, same, other_secret, other_dialect] = [
        (Dialect::Retell, "one!", Text::plain("a/b")),
        (Dialect::Retell, "one!", Text::plain("a/b")),
        (Dialect::Retell, "two!", hidden()),
        (Dialect::Vapi, "one!", Text::plain("a/c")),
    ]
    .map(|(dialect, secret, accept)| compile(dialect, secret, accept).unwrap());
    let shared = |other: &Blueprint| {
        [
            std::ptr::eq(first.origin(), other.origin()),
            Arc::ptr_eq(first.signer.as_ref().unwrap(), other.signer.as_ref().unwrap()),
            Arc::ptr_eq(&first.headers.fixed, &other.headers.fixed),
        ]
    };
    assert_eq!(shared(&same), [true; 3]);
    assert_eq!([shared(&other_secret), shared(&other_dialect)], [[true, false, false]; 2]);
    for _ in 0..2 {
        assert_eq!(compile(Dialect::StandardWebhooks, "one!", hidden()).unwrap_err()[0].place, Place::SigningSecret(0));
    }
}
