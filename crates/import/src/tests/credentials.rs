use serde_json::json;

use super::*;

fn everything(imported: &Imported) -> String {
    format!("{}{imported}", imported.file)
}

#[test]
fn no_credential_reaches_the_file_or_the_report() {
    let constant = |value| json!({"const": value});
    let tool = retell(json!({
        "url": "https://HUSH1:HUSH%402@api.example.com/v1/sk_live_HUSH3456789012/x?api_key=HUSH4&code=HUSH5a1b2c3d4e5f6g7&page=2#HUSH6",
        "description": "Use HUSH-7-shared-value or sk-HUSH8901234567890.",
        "headers": {"X-Auth": "HUSH-7-shared-value", "X-Copy": "v=HUSH-7-shared-value", "X-Other": "Bearer HUSH9abc1",
                    "Cookie": "id=HUSH10", "X-Site": "north", "X-From": "{{vault}}", "X-Note": "HUSH11-secret"},
        "query_params": {"accessToken": "HUSH12"},
        "parameters": {"properties": {
            "password": constant(json!("HUSH13")), "login": constant(json!({"appKey": ["HUSH14"]})),
            "hook": constant(json!("https://example.com/?token=HUSH15")), "action": constant(json!("reset_password")),
            "secret": {"type": "string", "default": "HUSH16", "examples": ["HUSH17"]}}},
    }));
    let calendar = json!({"type": "book_appointment_cal", "name": "visit", "cal_api_key": "HUSH18"});
    let chat = retell(json!({"name": "chat", "url": "https://hooks.slack.com/services/T1/B2/HUSH19"}));
    let imported = imported(
        &json!({"default_dynamic_variables": {"vault": "xoxb-HUSH20123456789"}, "tools": [tool, calendar, chat]}),
    );
    assert_eq!(names(&imported), ["renew", "chat"]);
    assert!(!everything(&imported).contains("HUSH"), "{}", everything(&imported));

    let sent = send(&imported, "renew", json!({}), json!({}));
    let query = "api_key=example_api_key&code=example_code&page=2&accessToken=example_access_token";
    assert_eq!(sent.line, format!("POST https://api.example.com/v1/example_path_key/x?{query}"));
    let headers = ["x-copy", "x-other", "x-site", "x-from"].map(|name| sent.header(name).unwrap());
    assert_eq!(headers, ["v=example_auth", "Bearer example_other", "north", "example_vault"]);
    assert!(sent.header("authorization").unwrap().starts_with("Basic "));
    assert_eq!(sent.json()["action"], "reset_password");
}

#[test]
fn a_password_that_breaks_the_url_is_not_shown() {
    let error = import(&retell(json!({"url": "https://user:HU/SH@example.com/x"})), &Options::default()).unwrap_err();
    assert_says(&error, &["no valid host"]);
    assert!(!error.to_string().contains("HU"));
}

#[test]
fn one_value_has_one_name_and_two_never_share_one() {
    let tool = |name, host, key| {
        retell(json!({"name": name, "url": format!("https://{host}/"), "headers": {"X-Api-Key": key}}))
    };
    let tools = [
        tool("a", "example.com", "1"),
        tool("b", "example.com", "1"),
        tool("c", "example.com", "2"),
        tool("d", "127.0.0.1", "1"),
    ];
    let imported = imported(&json!(tools));
    let keys: Vec<_> = (0..4).map(|index| &imported.file["tools"][index]["endpoint"]["headers"]["X-Api-Key"]).collect();
    assert_eq!(keys, ["${EXAMPLE_API_KEY}", "${EXAMPLE_API_KEY}", "${C_API_KEY}", "${API_KEY}"]);
}

#[test]
fn a_file_cannot_name_sidecalls_own_keys() {
    let imported = imported(&retell(json!({"url": "http://127.0.0.1:9/", "headers": {"Sidecall-Api-Key": ""}})));
    assert_eq!(imported.secrets[0].name, "API_SIDECALL_API_KEY");
}

#[test]
fn text_that_looks_like_sidecalls_syntax_stays_text() {
    for (written, meant) in [
        ("${HOME}", "${HOME}"),
        ("$${x", "$${x"),
        ("a {{ b", "a {{ b"),
        ("${{ \"x\" }}", "${{ \"x\" }}"),
        ("$${{n}}", "$$1"),
        ("{\"a\":{{n}}}", "{\"a\":1}"),
    ] {
        let parameters = json!({"properties": {"text": {"const": written}}});
        let tool = retell(json!({"description": written, "headers": {"X-Text": written}, "parameters": parameters}));
        let imported = imported(&tool);
        let sent = send(&imported, "renew", json!({}), json!({"n": 1}));
        assert_eq!((sent.header("x-text"), &sent.json()["text"]), (Some(meant), &json!(meant)));
        assert_eq!(check(&imported).tools["renew"].description, written);
    }
}

#[test]
fn a_copy_is_found_however_it_has_to_be_written() {
    for key in
        ["HUSH-plain-value", "HUSH\"quoted\\value", "HUSH${dollar}value", "HUSH{{braces-value", "HUSH+base64/value="]
    {
        let encoded = sidecall_core::percent::value(key);
        let properties = json!({"nested": {"const": {"copy": key}}, "list": {"items": {"description": key}}});
        let imported = imported(&retell(json!({
            "url": format!("https://api.example.com/a?copy=-{encoded}"),
            "description": key,
            "headers": {"X-Auth": key, "X-Copy": format!("v={key}")},
            "parameters": {"properties": properties},
        })));
        assert!(!everything(&imported).contains("HUSH"), "{}", everything(&imported));
        let sent = send(&imported, "renew", json!({}), json!({}));
        assert_eq!(
            (sent.header("x-copy"), &sent.json()["nested"]["copy"]),
            (Some("v=example_auth"), &json!("example_auth"))
        );
    }
}

#[test]
fn a_copy_in_the_webhook_url_is_replaced() {
    // A stand-in for a secret can be part of the name that it gets.
    for secret in ["hush-hush-shared", "SIGNING_SECRET"] {
        let tools = json!([{"type": "function", "function": {"name": "renew"}}]);
        let file =
            json!({"signing_secret": secret, "webhook_url": format!("https://example.com/{secret}"), "tools": tools});
        let file = imported(&file).file;
        assert_eq!(file["signing_secret"], "${THUNDERPHONE_SIGNING_SECRET}");
        assert_eq!(file["webhook_url"], "https://example.com/${THUNDERPHONE_SIGNING_SECRET}");
    }
}
