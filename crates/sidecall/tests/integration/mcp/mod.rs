//! `/mcp`, on the wire. `tests/sdk` drives it with the official client.

mod cancelling;
mod protocol;
mod tools;

use crate::support::*;

const OLDER: &str = "2025-11-25";
const NEWER: &str = "2026-07-28";

/// An MCP client.
#[derive(Clone)]
struct Peer {
    http: Client,
    version: &'static str,
}

impl Peer {
    /// One that has shaken no hands.
    fn new(http: &Client, version: &'static str) -> Self {
        let http = http.with_header("accept", "application/json, text/event-stream");
        Self { http: http.with_header("mcp-protocol-version", version), version }
    }

    fn connect(http: &Client, version: &'static str) -> Self {
        let peer = Self::new(http, version);
        if version == NEWER {
            return peer;
        }
        let hello =
            json!({"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
        let answer = peer.request(0, "initialize", hello).send();
        assert_has!(answer.expect(200), {"result": {"protocolVersion": version, "serverInfo": {"name": "sidecall"}}});
        let peer = peer.with("mcp-session-id", answer.header("mcp-session-id").unwrap());
        peer.http.post("/mcp", json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).expect(202);
        peer
    }

    /// Both generations, each answered directly and by rmcp.
    fn every_kind(http: &Client) -> [Self; 4] {
        let [older, newer] = [OLDER, NEWER].map(|version| Self::connect(http, version));
        [older.by_rmcp(), newer.by_rmcp(), older, newer]
    }

    /// Weights in `Accept` are left to rmcp.
    fn by_rmcp(&self) -> Self {
        self.with("accept", "application/json;q=0.9, text/event-stream")
    }

    fn with(&self, header: &str, value: &str) -> Self {
        Self { http: self.http.with_header(header, value), ..*self }
    }

    fn message(&self, id: u32, method: &str, params: Value) -> Value {
        let meta = json!({"_meta": {
            "io.modelcontextprotocol/protocolVersion": NEWER,
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
        }});
        let params = if self.version == NEWER { merged(meta, params) } else { params };
        json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
    }

    fn request(&self, id: u32, method: &str, params: Value) -> Request {
        let mut request = self.http.request("POST", "/mcp");
        if self.version == NEWER {
            request = request.header("mcp-method", method).header("mcp-name", params["name"].as_str().unwrap_or(""));
        }
        request.json(self.message(id, method, params))
    }

    fn calling(&self, id: u32, name: &str, arguments: Value) -> Request {
        self.request(id, "tools/call", json!({"name": name, "arguments": arguments}))
    }

    #[track_caller]
    fn call(&self, id: u32, name: &str, arguments: Value) -> Value {
        told(&self.calling(id, name, arguments).send().expect(200))
    }

    fn listing(&self) -> Response {
        self.request(1, "tools/list", json!({})).send()
    }

    #[track_caller]
    fn cancel(&self, id: Value) {
        let cancel = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}});
        self.http.post("/mcp", cancel).expect(202);
    }
}

/// What an answer tells the model, with `isError` beside it.
#[track_caller]
fn told(answer: &Value) -> Value {
    let text = answer["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("no text in {answer}"));
    merged(serde_json::from_str(text).unwrap(), json!({"isError": answer["result"]["isError"]}))
}
