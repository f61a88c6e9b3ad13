//! Several nodes on one PostgreSQL. Every test here needs it: see scripts/with-postgres.

mod database;
mod faults;
mod load;
mod migrate;
mod opening;
mod relay;
mod rules;

use crate::support::*;

fn booking(call_id: &str, tool_call_id: &str, arguments: Value) -> Value {
    json!({"name": "book", "call_id": call_id, "tool_call_id": tool_call_id, "arguments": arguments})
}

fn is_ready(node: &Client) -> bool {
    node.get("/readyz").status == 200
}

/// The record of the dispatch that gave this result.
fn record(node: &Client, result: &Value) -> Value {
    node.get(&format!("/v1/dispatches/{}", result["dispatch_id"].as_str().unwrap())).expect(200)
}

fn records(node: &Client, query: &str) -> Vec<Value> {
    node.get(&format!("/v1/dispatches?limit=1000&{query}")).expect(200)["dispatches"].as_array().unwrap().clone()
}

/// Whether an SQL condition is true in the database.
fn holds(store: &Store, condition: &str) -> bool {
    store.count(&format!("(SELECT) AS one WHERE {condition}")) == 1
}
