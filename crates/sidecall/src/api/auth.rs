//! Who is asking. A handler names the extractor for the rights that it needs, and gets its tenant only through it.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use http::request::Parts;
use http::{HeaderMap, HeaderName, header};

use super::{ApiError, App};
use crate::directory::{Caller, DirectoryError, Grant, Scope};
use crate::store::TenantKey;
use crate::tenant::Tenant;

const TENANT: HeaderName = HeaderName::from_static("sidecall-tenant");

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, key) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| key.trim())
}

/// The tenant whose key a request shows. It is for accounting, and grants nothing.
pub(super) fn owner(app: &App, headers: &HeaderMap) -> Option<TenantKey> {
    Some(app.directory.authenticate(bearer(headers)?)?.tenant.key)
}

async fn authenticate(app: &App, headers: &HeaderMap) -> Result<Caller, ApiError> {
    let caller = app.directory.admit(bearer(headers).ok_or(DirectoryError::UnknownKey)?).await?;
    match headers.get(TENANT) {
        Some(id) => Ok(app.directory.act_as(caller, id.to_str().unwrap_or_default()).await?),
        None => Ok(caller),
    }
}

fn with_scope(caller: Caller, needed: Scope) -> Result<Arc<Tenant>, ApiError> {
    match caller.grant {
        Grant::Operator | Grant::Key(Scope::Manage) => Ok(caller.tenant),
        Grant::Key(scope) if scope == needed => Ok(caller.tenant),
        _ => Err(ApiError::forbidden(format!("this needs a key with the scope `{}`", needed.as_str()))),
    }
}

/// A key that may run calls, or a call's own token.
pub(crate) struct InCall(pub(crate) Caller);

impl InCall {
    pub(super) async fn asking(app: &App, headers: &HeaderMap) -> Result<Self, ApiError> {
        let caller = authenticate(app, headers).await?;
        if !matches!(caller.grant, Grant::Call { .. }) {
            with_scope(caller.clone(), Scope::Dispatch)?;
        }
        Ok(Self(caller))
    }
}

impl FromRequestParts<Arc<App>> for InCall {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        Self::asking(app, &parts.headers).await
    }
}

/// A key that may run calls.
pub(super) struct Pipeline(pub(super) Arc<Tenant>);

impl FromRequestParts<Arc<App>> for Pipeline {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        with_scope(authenticate(app, &parts.headers).await?, Scope::Dispatch).map(Self)
    }
}

/// A key that may do anything to its tenant.
pub(super) struct Manager(pub(super) Arc<Tenant>);

impl FromRequestParts<Arc<App>> for Manager {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        with_scope(authenticate(app, &parts.headers).await?, Scope::Manage).map(Self)
    }
}

/// The operator's key.
pub(super) struct Operator;

impl FromRequestParts<Arc<App>> for Operator {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        match authenticate(app, &parts.headers).await?.grant {
            Grant::Operator => Ok(Self),
            _ => Err(ApiError::forbidden("this needs the operator's key")),
        }
    }
}

/// A key that may read metrics: those of one tenant, or with none, of all.
pub(crate) struct Monitor(pub(crate) Option<Arc<Tenant>>);

impl FromRequestParts<Arc<App>> for Monitor {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        let caller = authenticate(app, &parts.headers).await?;
        let sees_all = matches!(caller.grant, Grant::Operator) && !parts.headers.contains_key(TENANT);
        with_scope(caller, Scope::Metrics).map(|tenant| Self((!sees_all).then_some(tenant)))
    }
}
