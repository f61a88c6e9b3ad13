//! The demo's call. The caller and the model are scripted; all else comes back over the HTTP API or from the booking
//! service, and each scene checks that it went as told.

use std::sync::Arc;

use anyhow::{Context, ensure};
use console::style;
use futures_util::StreamExt;
use http::Method;
use serde_json::{Value, json};
use sidecall_core::outcome::{ErrorCode, Outcome};
use sidecall_core::record::DispatchResult;
use sidecall_core::tool::printable;
use tokio::sync::mpsc;

use super::restaurant::Restaurant;
use super::transcript::{Voice, heading, line, moral, speech};
use crate::remote::Remote;
use crate::terminal;
use crate::wording::Took;

pub(super) const CALL_ID: &str = "demo";
/// From the range that is kept for fiction.
const CALLER_NUMBER: &str = "+12025550123";

pub(super) struct Call {
    pub(super) api: Remote,
    pub(super) restaurant: Arc<Restaurant>,
    pub(super) journal: mpsc::Receiver<String>,
}

/// What came of one tool call.
struct Turn {
    result: DispatchResult,
    /// The requests that reached the restaurant meanwhile.
    requests: Vec<String>,
    spoken_lines: usize,
}

impl Call {
    pub(super) async fn play(&mut self) -> anyhow::Result<()> {
        post(&self.api, "/v1/calls", json!({"call_id": CALL_ID, "from_number": CALLER_NUMBER})).await?;
        self.bad_argument().await.context("scene 1 did not go as told")?;
        self.slow_endpoint().await.context("scene 2 did not go as told")?;
        let booking = self.interruption().await.context("scene 3 did not go as told")?;
        self.variable(&booking).await.context("scene 4 did not go as told")?;
        post(&self.api, &format!("/v1/calls/{CALL_ID}/end"), json!({})).await
    }

    async fn bad_argument(&mut self) -> anyhow::Result<()> {
        heading("1. The model gets an argument wrong")?;
        speech(Voice::Caller, "A table for two on Friday evening, please.")?;
        let turn = self.dispatch("call_1", "find_tables", json!({"day": "Friday evening", "guests": 2}), None).await?;
        ensure!(turn.result.code() == Some(ErrorCode::InvalidArguments), "the arguments were not refused");
        ensure!(turn.requests.is_empty(), "the restaurant got a request");
        Ok(moral("Nothing was sent, and the model is told what to correct.")?)
    }

    async fn slow_endpoint(&mut self) -> anyhow::Result<()> {
        heading("2. The endpoint is slow")?;
        let turn = self.dispatch("call_2", "find_tables", json!({"day": "friday", "guests": 2}), None).await?;
        ensure!(turn.result.outcome == Outcome::Ok, "the search failed");
        ensure!(turn.spoken_lines > 0, "there was nothing to say during the wait");
        Ok(moral("sidecall gave the agent a line to fill the silence.")?)
    }

    /// Gives the booking's id.
    async fn interruption(&mut self) -> anyhow::Result<String> {
        heading("3. The caller interrupts a booking, and the model books again")?;
        speech(Voice::Caller, "Half past seven, then.")?;
        let wish = json!({"day": "friday", "time": "19:30", "guests": 2});
        let first = self.dispatch("call_3", "book_table", wish.clone(), Some("Hello? Did you get that?")).await?;
        let second = self.dispatch("call_4", "book_table", wish, None).await?;
        let bookings = self.show_bookings()?;
        ensure!(second.result.outcome == Outcome::Ok && second.result.replayed, "the repeat was not recognised");
        let requests = first.requests.len() + second.requests.len();
        ensure!(requests == 1 && bookings.len() == 1, "{requests} requests made {} bookings", bookings.len());
        moral("Two tool calls, one request, one booking.")?;
        Ok(bookings.concat())
    }

    async fn variable(&mut self, booking: &str) -> anyhow::Result<()> {
        heading("4. One tool's answer feeds the next")?;
        speech(Voice::Caller, "Oh, we are away on Friday. Please cancel that.")?;
        let turn = self.dispatch("call_5", "cancel_booking", json!({}), None).await?;
        ensure!(self.show_bookings()?.is_empty() && turn.result.outcome == Outcome::Ok, "{booking} was not cancelled");
        Ok(moral(&format!("The model never saw {booking}: the call's variable booking_id carried it."))?)
    }

    /// Plays one tool call. The caller speaks the `interruption` as soon as the restaurant has the request.
    async fn dispatch(
        &mut self,
        id: &str,
        name: &str,
        arguments: Value,
        mut interruption: Option<&str>,
    ) -> anyhow::Result<Turn> {
        line(Voice::Model, &format!("{} {arguments}", style(name).bold()))?;
        let body = json!({"call_id": CALL_ID, "tool_call_id": id, "name": name, "arguments": arguments});
        let mut events = std::pin::pin!(self.api.events("/v1/dispatch", &body));
        let (mut requests, mut spoken_lines) = (Vec::new(), 0);
        loop {
            let (kind, data) = tokio::select! {
                biased;
                Some(request) = self.journal.recv() => {
                    line(Voice::Restaurant, &printable(&request))?;
                    requests.push(request);
                    if let Some(words) = interruption.take() {
                        speech(Voice::Caller, words)?;
                        post(&self.api, &format!("/v1/calls/{CALL_ID}/cancel"), json!({"tool_call_id": id})).await?;
                    }
                    continue;
                }
                event = events.next() => event.context("the answer ended with no result")??,
            };
            if kind == "speech" {
                speech(Voice::Agent, data["text"].as_str().unwrap_or_default())?;
                spoken_lines += 1;
                continue;
            }
            let result = serde_json::from_value(data).with_context(|| format!("the `{kind}` event is no result"))?;
            line(Voice::Sidecall, &describe(&result))?;
            return Ok(Turn { result, requests, spoken_lines });
        }
    }

    fn show_bookings(&self) -> anyhow::Result<Vec<String>> {
        let ids = self.restaurant.booking_ids();
        let listed = if ids.is_empty() { "none".to_owned() } else { ids.join(", ") };
        line(Voice::Restaurant, &format!("bookings: {listed}"))?;
        Ok(ids)
    }
}

async fn post(api: &Remote, path: &str, body: Value) -> anyhow::Result<()> {
    api.ask::<Value>(Method::POST, path, Some(&body)).await?;
    Ok(())
}

/// The result in a few words, and under them the content that the model reads.
fn describe(result: &DispatchResult) -> String {
    let mut facts = Vec::from_iter(result.code().map(|code| code.as_str().to_owned()));
    facts.extend(result.replayed.then(|| "not sent again".to_owned()));
    facts.extend(result.vars.iter().map(|(name, value)| format!("{name} = {value}")));
    facts.push(Took(result.duration_ms).to_string());
    let (outcome, content) = (terminal::outcome(result.outcome).bold(), printable(&result.content));
    format!("{outcome} ({})\n{}", facts.join(", "), style(content).dim())
}
