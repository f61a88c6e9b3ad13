//! Many tenants on one server: who may do what, what is stored, and how it reaches other nodes.

mod access;
mod config;
mod keys;
mod life;
mod nodes;

use std::ops::Deref;

use crate::support::*;

/// A tenant that may reach loopback. It is also a [`Client`] with its first key.
struct Tenant {
    client: Client,
    id: String,
    api_key: String,
    signing_secret: String,
}

impl Tenant {
    #[track_caller]
    fn new(server: &Server, id: &str, tools: Value) -> Self {
        let made = server.put(&format!("/v1/tenants/{id}"), json!({"name": id, "allow": ["127.0.0.1"]})).expect(201);
        let (api_key, signing_secret) = (text(&made["api_key"]), text(&made["signing_secret"]));
        let tenant = Self { client: server.with_key(&api_key), id: id.to_owned(), api_key, signing_secret };
        tenant.put("/v1/config", tools).expect(200);
        tenant
    }

    /// Its id, and the key.
    #[track_caller]
    fn key(&self, scope: &str) -> (String, String) {
        let made = self.post("/v1/keys", json!({"scope": scope})).expect(201);
        (text(&made["id"]), text(&made["key"]))
    }

    #[track_caller]
    fn token(&self, call_id: &str) -> String {
        text(&self.post("/v1/calls", json!({"call_id": call_id})).expect(201)["token"])
    }
}

impl Deref for Tenant {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

#[track_caller]
fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

#[track_caller]
fn assert_refused(response: &Response, status: u16, code: &str) {
    assert_has!(response.expect(status), {"error": {"code": code}});
}
