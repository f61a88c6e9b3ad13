//! One call as its pipeline drives it, and the records that it leaves.

use serde_json::{Value, json};

use super::{Client, Pending, eventually};

pub(crate) struct Call {
    client: Client,
    id: String,
}

impl Call {
    pub(crate) fn path(&self, rest: &str) -> String {
        format!("/v1/calls/{}{rest}", self.id)
    }

    pub(crate) fn body(&self, tool_call_id: &str, name: &str, arguments: Value) -> Value {
        json!({"call_id": self.id, "tool_call_id": tool_call_id, "name": name, "arguments": arguments})
    }

    #[track_caller]
    pub(crate) fn dispatch(&self, tool_call_id: &str, name: &str, arguments: Value) -> Value {
        self.begin(tool_call_id, name, arguments).result()
    }

    pub(crate) fn begin(&self, tool_call_id: &str, name: &str, arguments: Value) -> Pending {
        self.client.begin_dispatch(self.body(tool_call_id, name, arguments))
    }

    /// With the answer as an event stream.
    pub(crate) fn stream(&self, tool_call_id: &str, name: &str, arguments: Value) -> Pending {
        self.client.with_header("accept", "text/event-stream").begin_dispatch(self.body(tool_call_id, name, arguments))
    }

    /// Returns once the dispatch is waiting, which shows in its first speech line. The tool must have one.
    #[track_caller]
    pub(crate) fn waiting(&self, tool_call_id: &str, name: &str, arguments: Value) -> Waiting {
        let mut pending = self.stream(tool_call_id, name, arguments);
        let (event, data) = pending.event().unwrap();
        assert_eq!(event, "speech", "it did not wait: {data}");
        Waiting(pending)
    }

    #[track_caller]
    pub(crate) fn cancel(&self, tool_call_id: &str) {
        self.client.post(&self.path("/cancel"), json!({"tool_call_id": tool_call_id})).expect(204);
    }

    #[track_caller]
    pub(crate) fn end(&self) {
        self.client.post(&self.path("/end"), json!({})).expect(200);
    }

    #[track_caller]
    pub(crate) fn vars(&self) -> Value {
        self.client.get(&self.path("")).expect(200)["vars"].take()
    }

    #[track_caller]
    pub(crate) fn set(&self, vars: Value) {
        self.client.patch(&self.path(""), json!({"vars": vars})).expect(200);
    }

    /// Newest first.
    #[track_caller]
    pub(crate) fn records(&self) -> Vec<Value> {
        self.client.records(&format!("call_id={}", self.id))
    }
}

pub(crate) struct Waiting(Pending);

impl Waiting {
    #[track_caller]
    pub(crate) fn result(mut self) -> Value {
        std::iter::from_fn(|| self.0.event()).find(|(event, _)| event == "result").expect("a result event").1
    }
}

impl Client {
    /// Its first dispatch starts it, unless it is there already.
    pub(crate) fn call(&self, id: &str) -> Call {
        Call { client: self.clone(), id: id.into() }
    }

    #[track_caller]
    pub(crate) fn start_call(&self, body: Value) -> Call {
        self.call(self.post("/v1/calls", body).expect(201)["call_id"].as_str().unwrap())
    }

    #[track_caller]
    pub(crate) fn records(&self, query: &str) -> Vec<Value> {
        serde_json::from_value(self.get(&format!("/v1/dispatches?{query}")).expect(200)["dispatches"].take()).unwrap()
    }

    /// The whole record of a result's dispatch, once it is no longer pending.
    #[track_caller]
    pub(crate) fn record(&self, result: &Value) -> Value {
        let settled = || Some(self.get(&record_path(result, "")).expect(200)).filter(|it| it["outcome"] != "pending");
        eventually("the dispatch to settle", settled)
    }
}

pub(crate) fn record_path(result: &Value, rest: &str) -> String {
    format!("/v1/dispatches/{}{rest}", result["dispatch_id"].as_str().unwrap())
}

/// The outcome and the error's code in one text, such as `ok` or `unknown timeout`.
pub(crate) fn verdict(result: &Value) -> String {
    let words = [&result["outcome"], &result["error"]["code"]];
    words.iter().filter_map(|word| word.as_str()).collect::<Vec<_>>().join(" ")
}
