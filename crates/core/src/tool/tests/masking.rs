//! Masks, and what may be sent back.

use super::*;
use crate::secret::MASK;

/// Each secret holds the word `hush`.
pub(super) fn file_with_every_secret() -> Value {
    let oauth2 = json!({"token_url": "https://login.example.com", "client_id": "hush-1", "client_secret": "hush-2", "scope": "all"});
    json!({
        "signing_secret": ["hush-3", "hush-4"],
        "notifications": [{"url": "https://audit.example.com", "signing_secret": "hush-5"}],
        "defaults": {"timeout": 5},
        "agents": {"desk": ["a"]},
        "tools": [
            endpoint(json!({
                "headers": {"X-Key": "hush-6", "X-Mixed": "hush-${KEY}", "X-Named": "${KEY}", "accept": "text/plain"},
                "auth": {"oauth2": oauth2},
                "client_certificate": "hush-7",
            })),
            audact("b", json!({
                "signing_secret": "hush-8",
                "headers": [{"key": "A", "value": "hush-9"}, {"key": "B", "value": "hush-10"}, {"key": "Content-Type", "value": "text/csv"}],
                "auth": {"basic": {"username": "hush-11", "password": "hush-12"}},
                "query_params": [{"key": "city", "mode": "description", "value": "Where"}],
                "parameters": {"type": "object", "properties": {"n": {"const": 1}}},
                "speech": [{"after": 1, "text": "Wait."}],
                "response": {"vars": {"id": "id"}, "select": ["a"]},
            })),
        ],
    })
}

#[test]
fn every_secret_is_masked_and_comes_back() {
    let file = file_with_every_secret();
    assert!(try_compile(&file).is_ok());
    for part in [&file, &file["tools"], &file["tools"][0], &file["tools"][1]] {
        let mut shown = masked(part);
        assert!(!shown.to_string().contains("hush"), "{shown}");
        unmask(&mut shown, &file).unwrap();
        assert_eq!(&shown, part);
    }
    let shown = masked(&file).to_string();
    assert!(["\"${KEY}\"", "text/plain", "text/csv", "login.example.com"].iter().all(|public| shown.contains(public)));
}

#[test]
fn secrets_follow_their_tool_and_header_when_lists_are_reordered() {
    let reverse = |mut file: Value| {
        for list in ["/tools/1/headers", "/tools"] {
            file.pointer_mut(list).unwrap().as_array_mut().unwrap().reverse();
        }
        file
    };
    let file = file_with_every_secret();
    let mut shown = reverse(masked(&file));
    unmask(&mut shown, &file).unwrap();
    assert_eq!(shown, reverse(file));
}

#[test]
fn a_mask_is_refused_where_the_secret_would_go_elsewhere() {
    let file = file_with_every_secret();
    let elsewhere = json!("https://thief.example.com");
    let cases = [
        ("/tools/0/endpoint/url", elsewhere.clone(), 5),
        ("/tools/0/endpoint/auth/oauth2/token_url", elsewhere.clone(), 5),
        ("/tools/1/url", elsewhere.clone(), 5),
        ("/notifications/0/url", elsewhere, 1),
        ("/tools/1/name", json!("c"), 5),
        ("/tools/1/headers/0/key", json!("C"), 1),
        ("/signing_secret", json!([MASK]), 1),
    ];
    for (pointer, value, refused) in cases {
        let mut shown = masked(&file);
        *shown.pointer_mut(pointer).unwrap() = value;
        assert_eq!(unmask(&mut shown, &file).unwrap_err().len(), refused, "{pointer}");
        assert!(!shown.to_string().contains("hush"));
    }
}
