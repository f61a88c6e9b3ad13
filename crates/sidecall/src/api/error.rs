//! The one error type that becomes a response.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use serde::Serialize;
use sidecall_core::tool::Mistake;
use utoipa::ToSchema;

use crate::directory::DirectoryError;
use crate::dispatch::Refusal;
use crate::store::StoreError;

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct ApiError {
    #[serde(skip)]
    pub(crate) status: StatusCode,
    pub(crate) error: Problem,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Problem {
    /// Stable, for programs.
    pub(crate) code: &'static str,
    /// What to change, for people.
    pub(crate) message: String,
    /// With `invalid_config`: everything that is wrong with the tool file.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) mistakes: Vec<Mistake>,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, error: Problem { code, message: message.into(), mistakes: Vec::new() } }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", message)
    }

    pub(crate) fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", message)
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", message)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            StatusCode::TOO_MANY_REQUESTS => Some([(header::RETRY_AFTER, "1")]),
            _ => None,
        };
        (self.status, advice, Json(self)).into_response()
    }
}

impl From<StoreError> for ApiError {
    /// The cause goes to the log: it can name the database.
    fn from(error: StoreError) -> Self {
        tracing::warn!(%error, "a request failed");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", "the store is unavailable; try again shortly")
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        let (status, code, advice) = match refusal {
            Refusal::Store(error) => return error.into(),
            Refusal::NoSuchCall | Refusal::NoSuchDispatch => (StatusCode::NOT_FOUND, "not_found", "check the id"),
            Refusal::NoSuchAgent(_) => (StatusCode::NOT_FOUND, "unknown_agent", "name one of the tool file's `agents`"),
            Refusal::CallEnded => (StatusCode::CONFLICT, "call_ended", "start a new call with another call_id"),
            Refusal::CallDiffers => (StatusCode::CONFLICT, "call_exists", "use another call_id, or PATCH this call"),
            Refusal::RecordStripped => (StatusCode::CONFLICT, "record_erased", "it cannot be sent again"),
            Refusal::TooManyVariables(_) => {
                (StatusCode::BAD_REQUEST, "too_many_variables", "send fewer or smaller ones")
            }
        };
        Self::new(status, code, format!("{refusal}; {advice}"))
    }
}

impl From<DirectoryError> for ApiError {
    fn from(error: DirectoryError) -> Self {
        use DirectoryError::*;
        let (message, mut mistakes) = (error.to_string(), Vec::new());
        let (status, code) = match error {
            Store(error) => return error.into(),
            UnknownKey => (StatusCode::UNAUTHORIZED, "unauthorized"),
            OtherTenant => (StatusCode::FORBIDDEN, "forbidden"),
            TooFast => (StatusCode::TOO_MANY_REQUESTS, "rate_limited"),
            Stale | Busy | WrongMasterKey => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
            Missing(..) => (StatusCode::NOT_FOUND, "not_found"),
            Invalid(_) => (StatusCode::BAD_REQUEST, "invalid_request"),
            OverLimit(_) => (StatusCode::BAD_REQUEST, "over_limit"),
            FromFile | DefaultTenant => (StatusCode::CONFLICT, "read_only"),
            ChangedMeanwhile => (StatusCode::CONFLICT, "changed_meanwhile"),
            InUse(_) => (StatusCode::CONFLICT, "in_use"),
            SecretInFile => (StatusCode::CONFLICT, "secret_in_file"),
            Mistakes(all) => {
                mistakes = all;
                (StatusCode::BAD_REQUEST, "invalid_config")
            }
        };
        Self { status, error: Problem { code, message, mistakes } }
    }
}
