//! Reading a request, within its limits, with errors that name the field.

use std::fmt::{self, Display};
use std::time::Duration;

use axum::body::Body;
use axum::extract::{FromRequest, FromRequestParts, Request};
use bytes::Bytes;
use http::StatusCode;
use http::request::Parts;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::{self, DeserializeOwned, Visitor};
use serde::{Deserialize, Deserializer};
use sidecall_core::json;
use tokio::time::timeout;
use utoipa::openapi::{ObjectBuilder, OneOfBuilder, RefOr, Schema, Type};
use utoipa::{PartialSchema, ToSchema};

use super::ApiError;

pub(crate) const MAX_BODY_BYTES: usize = 1024 * 1024;
pub(crate) const MAX_ID_CHARS: usize = 128;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

/// A client that is still sending does not read the refusal, so the rest of its body is skipped for this long.
const SKIP_FOR: Duration = Duration::from_millis(500);

pub(crate) async fn read(mut body: Body, limit: usize) -> Result<Bytes, ApiError> {
    match timeout(BODY_TIMEOUT, Limited::new(&mut body, limit).collect()).await {
        Ok(Ok(whole)) => Ok(whole.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => {
            Box::pin(timeout(SKIP_FOR, async { while let Some(Ok(_)) = body.frame().await {} })).await.ok();
            let message = format!("the request's body is over {} MiB", limit >> 20);
            Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message))
        }
        Ok(Err(error)) => Err(ApiError::invalid(format!("the request's body could not be read: {error}"))),
        Err(_) => {
            let message = format!("the request's body did not arrive within {} s", BODY_TIMEOUT.as_secs());
            Err(ApiError::new(StatusCode::REQUEST_TIMEOUT, "too_slow", message))
        }
    }
}

/// An empty body stands for `{}`.
fn object_text(bytes: &[u8]) -> Result<&str, ApiError> {
    match std::str::from_utf8(bytes).map_err(not_json)?.trim_start_matches('\u{feff}').trim_ascii() {
        "" => Ok("{}"),
        text if text.starts_with('{') => Ok(text),
        _ => Err(ApiError::invalid("the body must be a JSON object")),
    }
}

/// For a body that holds no `Value`, and may borrow from the bytes.
pub(super) fn parse_borrowed<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, ApiError> {
    let text = object_text(bytes)?;
    serde_json::from_str(text).map_err(|error| {
        // Tracking the path costs time, so it is done only once something is known to be wrong.
        match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text)) {
            Err(placed) if error.is_data() => wrong_field(&placed),
            _ => not_json(error),
        }
    })
}

pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, ApiError> {
    serde_path_to_error::deserialize(json::parse(object_text(bytes)?).map_err(not_json)?)
        .map_err(|error| wrong_field(&error))
}

fn not_json(error: impl Display) -> ApiError {
    ApiError::new(StatusCode::BAD_REQUEST, "invalid_json", format!("the body cannot be read as JSON: {error}"))
}

fn wrong_field(error: &impl Display) -> ApiError {
    ApiError::invalid(json::excerpt(&error.to_string(), 500))
}

/// A JSON body, whatever its content type.
pub(super) struct Json<T>(pub(super) T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Json<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        parse(&read(request.into_body(), MAX_BODY_BYTES).await?).map(Self)
    }
}

pub(crate) struct Query<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let query = axum::extract::Query::from_request_parts(parts, state).await;
        query.map(|query| Self(query.0)).map_err(|rejection| wrong_field(&rejection.body_text()))
    }
}

/// The one parameter in a route's path.
pub(crate) struct Path(pub(crate) String);

impl<S: Send + Sync> FromRequestParts<S> for Path {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let path = axum::extract::Path::<Ident>::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0.0)).map_err(|_| ApiError::not_found("nothing can have that id"))
    }
}

/// An id that the pipeline chose: a string, or an integer, which is a string from then on.
#[derive(Clone, Debug)]
pub(crate) struct Ident(pub(crate) String);

impl TryFrom<&str> for Ident {
    type Error = String;

    fn try_from(text: &str) -> Result<Self, String> {
        if text.is_empty() || text.chars().nth(MAX_ID_CHARS).is_some() || text.contains(char::is_control) {
            return Err(format!("an id has 1 to {MAX_ID_CHARS} characters, and no control characters"));
        }
        Ok(Self(text.to_owned()))
    }
}

impl ToSchema for Ident {}

impl PartialSchema for Ident {
    fn schema() -> RefOr<Schema> {
        let text = ObjectBuilder::new().schema_type(Type::String).min_length(Some(1)).max_length(Some(MAX_ID_CHARS));
        let number = ObjectBuilder::new().schema_type(Type::Integer).minimum(Some(i64::MIN)).maximum(Some(u64::MAX));
        OneOfBuilder::new().item(text.pattern(Some(r"^[^\u0000-\u001f\u007f-\u009f]*$"))).item(number).into()
    }
}

impl<'de> Deserialize<'de> for Ident {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(IdentVisitor)
    }
}

struct IdentVisitor;

impl Visitor<'_> for IdentVisitor {
    type Value = Ident;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a string or an integer")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Ident, E> {
        Ident::try_from(text).map_err(E::custom)
    }

    fn visit_u64<E>(self, number: u64) -> Result<Ident, E> {
        Ok(Ident(number.to_string()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Ident, E> {
        Ok(Ident(number.to_string()))
    }
}

/// How many rows a list gives at once.
pub(super) fn page_size(limit: Option<usize>) -> Result<usize, ApiError> {
    match limit {
        None => Ok(50),
        Some(limit @ 1..=1000) => Ok(limit),
        Some(_) => Err(ApiError::invalid("limit: it runs from 1 to 1000")),
    }
}
