//! The demo's booking service: an ordinary small API. It knows nothing of repeats, and books a table for every
//! request to do so.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::{Path, Query, Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use http::StatusCode;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::signature::{self, Signed};
use crate::clock;

const TIMES: [&str; 3] = ["18:00", "19:30", "21:00"];
/// Each table's seats. A table is booked once for a day and time, which bounds the bookings.
const TABLES: [u32; 4] = [2, 4, 4, 8];
/// Searching and booking are slow on purpose, as they are in many real systems.
const DELAY: Duration = Duration::from_millis(900);
const MAX_BODY_BYTES: usize = 4096;
/// Requests that nobody has read of yet. Any more are served all the same.
const JOURNAL_LINES: usize = 64;

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Day {
    Thursday,
    Friday,
    Saturday,
    Sunday,
}

#[derive(Deserialize)]
struct Search {
    day: Day,
    guests: u32,
}

#[derive(Deserialize, Serialize)]
struct Wish {
    day: Day,
    time: String,
    guests: u32,
    phone: Option<String>,
}

#[derive(Serialize)]
struct Booking {
    id: String,
    table: usize,
    #[serde(flatten)]
    wish: Wish,
}

#[derive(Default)]
struct Book {
    bookings: Vec<Booking>,
    ever_made: u64,
}

impl Book {
    fn free_table(&self, day: Day, time: &str, guests: u32) -> Option<usize> {
        let is_taken =
            |table| self.bookings.iter().any(|it| (it.table, it.wish.day, it.wish.time.as_str()) == (table, day, time));
        (0..TABLES.len()).find(|&table| TIMES.contains(&time) && TABLES[table] >= guests && !is_taken(table))
    }
}

pub(super) struct Restaurant {
    secret: String,
    book: Mutex<Book>,
    journal: mpsc::Sender<String>,
}

impl Restaurant {
    /// Also gives its journal: a line for each request, as it arrives.
    pub(super) fn open(secret: String) -> (Arc<Self>, mpsc::Receiver<String>) {
        let (journal, lines) = mpsc::channel(JOURNAL_LINES);
        (Arc::new(Self { secret, book: Mutex::default(), journal }), lines)
    }

    pub(super) fn booking_ids(&self) -> Vec<String> {
        self.book.lock().bookings.iter().map(|booking| booking.id.clone()).collect()
    }

    pub(super) fn router(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/tables", get(search))
            .route("/bookings", post(book))
            .route("/bookings/{id}", delete(cancel))
            .layer(middleware::from_fn_with_state(self.clone(), verify))
            .with_state(self.clone())
    }
}

type Shared = State<Arc<Restaurant>>;

async fn verify(State(restaurant): Shared, request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let Ok(body) = to_bytes(body, MAX_BODY_BYTES).await else {
        return refusal(StatusCode::PAYLOAD_TOO_LARGE, "The request is too long.");
    };
    let header = head.headers.get("x-thunderphone-signature-v2").and_then(|value| value.to_str().ok());
    let signed = Signed { method: head.method.as_str(), path_and_query: &head.uri.to_string(), body: &body };
    let is_valid = signature::is_valid(header.unwrap_or_default(), &restaurant.secret, &signed, clock::now().seconds());

    let verdict = if is_valid { "signature verified" } else { "signature refused" };
    restaurant.journal.try_send(format!("{} {} ({verdict})", signed.method, signed.path_and_query)).ok();
    if !is_valid {
        return refusal(StatusCode::UNAUTHORIZED, "The signature is not valid.");
    }
    next.run(Request::from_parts(head, Body::from(body))).await
}

async fn search(State(restaurant): Shared, Query(Search { day, guests }): Query<Search>) -> Response {
    sleep(DELAY).await;
    let book = restaurant.book.lock();
    let free = Vec::from_iter(TIMES.into_iter().filter(|time| book.free_table(day, time, guests).is_some()));
    Json(json!({"day": day, "free": free})).into_response()
}

async fn book(State(restaurant): Shared, Json(wish): Json<Wish>) -> Response {
    let confirmation = {
        let mut book = restaurant.book.lock();
        let Some(table) = book.free_table(wish.day, &wish.time, wish.guests) else {
            return refusal(StatusCode::CONFLICT, "No table is free at that time.");
        };
        book.ever_made += 1;
        let booking = Booking { id: format!("B-{}", book.ever_made), table, wish };
        let confirmation = json!({"booking": booking});
        book.bookings.push(booking);
        confirmation
    };
    sleep(DELAY).await;
    (StatusCode::CREATED, Json(confirmation)).into_response()
}

async fn cancel(State(restaurant): Shared, Path(id): Path<String>) -> Response {
    match restaurant.book.lock().bookings.extract_if(.., |booking| booking.id == id).next() {
        Some(_) => Json(json!({"cancelled": true})).into_response(),
        None => refusal(StatusCode::NOT_FOUND, "There is no such booking."),
    }
}

fn refusal(status: StatusCode, reason: &str) -> Response {
    (status, Json(json!({"error": reason}))).into_response()
}
