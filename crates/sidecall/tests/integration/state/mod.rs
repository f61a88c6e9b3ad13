//! What a call remembers and the store keeps. Most of these run on both databases.

mod background;
mod calls;
mod cancels;
mod erasing;
mod faults;
mod records;
mod released;
mod repeats;
mod restarts;
mod retries;
mod variables;

use crate::support::*;

/// An endpoint, and a server with one tool at it for each name. Each has a line to say, for [`Call::waiting`].
fn serving<const N: usize>(db: Db, tools: [(&str, Value); N]) -> (Endpoint, Server) {
    let endpoint = Endpoint::start();
    let speaking = |(name, extra)| (name, merged(json!({"speech": [{"after": 0, "text": "One moment."}]}), extra));
    let server = Server::start(db, endpoint.tools(tools.map(speaking)));
    (endpoint, server)
}

/// A tool that sets the variable `id` from its answer's `id`.
fn sets_id() -> Value {
    json!({"response": {"vars": {"id": "id"}}})
}

/// A tool that sends the variable `id` as `X-Id`.
fn uses_id() -> Value {
    json!({"endpoint": {"headers": {"X-Id": "{{id}}"}}})
}

fn read(tool: Value) -> Value {
    merged(tool, json!({"effect": "read"}))
}

fn at(hour: u32) -> Value {
    json!({"hour": hour})
}

fn booked() -> Reply {
    Reply::ok(json!({"id": "B-7"}))
}

/// Books at two as `t1`, and cancels that once it is sent. Gives the answer, and the gate that lets `reply` go.
fn interrupted(endpoint: &Endpoint, call: &Call, reply: Reply) -> (Value, Gate) {
    let (gate, before) = (endpoint.hold("/book", reply), endpoint.count("/book"));
    let pending = call.begin("t1", "book", at(2));
    endpoint.nth("/book", before + 1);
    endpoint.on("/book", [booked()]);
    call.cancel("t1");
    let result = pending.result();
    assert_eq!(verdict(&result), "unknown cancelled");
    (result, gate)
}
