//! One dispatch, from its arguments to its result. None of this depends on the store.

mod arguments;
mod circuit;
mod guard;
mod redirects;
mod responses;
mod retries;
mod speech;
mod wire;

use crate::support::*;

/// An endpoint, and a server with one tool at it for each name.
fn serving<const N: usize>(tools: [(&str, Value); N]) -> (Endpoint, Server) {
    let endpoint = Endpoint::start();
    let server = Server::start(Db::at_hand(), endpoint.tools(tools));
    (endpoint, server)
}

fn get() -> Value {
    json!({"endpoint": {"method": "GET"}})
}
