//! Parsing a request's body, query and path, with errors that name the field.

use std::fmt::Display;
use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request};
use http::StatusCode;
use http::request::Parts;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sidecall_core::json;
use url::form_urlencoded;

use super::ident::Ident;
use super::{ApiError, App, MAX_BODY_BYTES, auth};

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

impl<T: DeserializeOwned> FromRequest<Arc<App>> for Json<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, ApiError> {
        let (parts, body) = request.into_parts();
        parse(&app.intake.read(body, MAX_BODY_BYTES, || auth::owner(app, &parts.headers)).await?).map(Self)
    }
}

pub(crate) struct Query<T>(pub(crate) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        parse_query(parts.uri.query().unwrap_or_default()).map(Self)
    }
}

/// A query that narrows a list. A key with no value, as a form or a client's first page sends it, is not given.
pub(super) struct Filters<T>(pub(super) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Filters<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let given = pairs.filter(|(_, value)| !value.is_empty());
        parse_query(&form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish()).map(Self)
    }
}

fn parse_query<T: DeserializeOwned>(query: &str) -> Result<T, ApiError> {
    let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
    serde_path_to_error::deserialize(pairs).map_err(|error| wrong_field(&error))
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

/// How many rows a list gives at once.
pub(super) fn page_size(limit: Option<usize>) -> Result<usize, ApiError> {
    match limit {
        None => Ok(50),
        Some(limit @ 1..=1000) => Ok(limit),
        Some(_) => Err(ApiError::invalid("limit: it runs from 1 to 1000")),
    }
}
