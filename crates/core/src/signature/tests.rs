//! The expected digests were computed with Python's `hmac`, not with the code under test.

use super::*;

const SECRET: &str = "whsec_test_secret";
const BODY: &str = r#"{"date":"2025-01-02","service":"consultation"}"#;
const OF_BODY: &str = "0981b600afd9e4d0e8dea62e1891a9b25c421c5d8560d7035a8717d69226db44";

const POST: Message = Message {
    method: &Method::POST,
    target: "/appointments/search",
    body: BODY.as_bytes(),
    id: 0xab,
    now: Millis(1_767_225_600_123),
};

fn signer(scheme: Scheme, secrets: &[&str]) -> Signer {
    Signer::new(scheme, secrets.iter().map(|secret| Key::new(scheme, secret).unwrap()).collect()).unwrap()
}

/// The values of the scheme's headers, in the order in which it names them.
fn values(signer: &Signer, message: &Message) -> Vec<String> {
    let mut headers = HeaderMap::new();
    signer.sign(message, &mut headers);
    assert_eq!(Vec::from_iter(headers.keys().cloned()), signer.scheme.headers());
    for (name, value) in &headers {
        assert_eq!(value.is_sensitive(), name != WEBHOOK_ID && !name.as_str().ends_with("timestamp"), "{name}");
    }
    headers.values().map(|value| value.to_str().unwrap().to_owned()).collect()
}

#[test]
fn thunderphone_signs_with_each_secret_and_keeps_its_legacy_header() {
    let v2 = "t=1767225600,v1=958da48dc3b83514f26b6dcd4ac3565196cae049d3f71d562915674e99b18071\
              ,v1=20ff9d19ba733c53d21740d9a3cf3c303950c1cc0896b3f3d799ee1f9205b288";
    assert_eq!(values(&signer(Scheme::ThunderPhone, &[SECRET, "newer"]), &POST), [v2, OF_BODY]);
}

#[test]
fn thunderphone_covers_the_query_of_a_get() {
    let target = "/appointments/search?date=2025-01-02&service=follow+up";
    let get = Message { method: &Method::GET, target, body: b"", ..POST };
    let signer = signer(Scheme::ThunderPhone, &[SECRET]);
    let wanted = [
        "t=1767225600,v1=4582fbbbb095c5ba1ff8b3d83276c5408be5ebcc107a0c86f6cd4130929fa609",
        "c6c175a074d482e2b94a0f8c5619f3abd861a511ec3ea7603b906811fd3d9d30",
    ];
    assert_eq!(values(&signer, &get), wanted);
    assert_eq!(signer.signed_text(&get), Some(format!("1767225600\nGET\n{target}\n")));
}

#[test]
fn a_header_with_room_for_one_signature_uses_the_first_secret() {
    let cases = [
        (Scheme::AudactTool, OF_BODY),
        (Scheme::Retell, "v=1767225600123,d=cd72e1ee42bf215b333b9f835bd2ac086e3f5cc975673c8e6f0bb646013477db"),
        (Scheme::Vapi, SECRET),
    ];
    for (scheme, wanted) in cases {
        assert_eq!(values(&signer(scheme, &[SECRET, "newer"]), &POST), [wanted]);
    }
}

#[test]
fn audact_notifications_hold_the_time_and_each_secret() {
    let signature = "t=1767225600,v1=7ca78b884111f7acda64c85b3b99e5b8ede8f01388414e480ada6aa12ef70d71\
                     ,v1=5af12f6f845594861da109c3ef765c3a1574c366189096131b6ac2509f3a2310";
    assert_eq!(values(&signer(Scheme::AudactNotification, &[SECRET, "newer"]), &POST), [signature, "1767225600"]);
}

#[test]
fn standard_webhooks_decodes_its_keys() {
    let wanted = [
        "msg_000000000000000000000000000000ab",
        "1767225600",
        "v1,dAhl7AUy/SbHbHPvaEUxYxNeF9OWAzThdyEO/Wm4nHA= v1,z0ZHtf/NEYSlLGXV+wY6zGyItW7ZXSswAlgZRGfkzVk=",
    ];
    assert_eq!(values(&signer(Scheme::StandardWebhooks, &["whsec_b2xkIGtleQ==", "bmV3IGtleQ"]), &POST), wanted);
}

#[test]
fn unusable_secrets_are_refused() {
    let cases = [
        (Scheme::StandardWebhooks, SECRET, "base64"),
        (Scheme::StandardWebhooks, "whsec_", "empty"),
        (Scheme::ThunderPhone, "", "empty"),
        (Scheme::Vapi, "word\n", "line break"),
    ];
    for (scheme, secret, cause) in cases {
        assert!(Key::new(scheme, secret).is_err_and(|bad| bad.problem.contains(cause)), "{scheme:?} {secret}");
    }
}

#[test]
fn tampering_spoils_the_signature() {
    for scheme in [Scheme::ThunderPhone, Scheme::AudactTool, Scheme::Retell, Scheme::Vapi, Scheme::StandardWebhooks] {
        let honest = signer(scheme, &["c2VjcmV0"]);
        let tampered = |tamper| honest.tampered(tamper).map(|signer| values(&signer, &POST));
        assert_ne!(tampered(Tamper::Wrong).unwrap().last(), values(&honest, &POST).last());
        assert_eq!(tampered(Tamper::Stale), Some(values(&honest, &Message { now: POST.now - STALE_AGE, ..POST })));
        assert_eq!(tampered(Tamper::Stale) != Some(values(&honest, &POST)), honest.has_timestamp());
        assert_eq!(tampered(Tamper::None), None);
    }
}
