//! Who is signed in, and as which tenant. It is all in two cookies, so every node knows it.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::response::{IntoResponse, Redirect, Response};
use http::request::Parts;
use http::{HeaderMap, HeaderName, header};
use sha2::{Digest, Sha256};
use sidecall_core::time::Millis;

use super::show;
use crate::api::{ApiError, App};
use crate::directory::{Caller, Grant, Scope};
use crate::store::TenantStore;
use crate::tenant::Tenant;

#[derive(Clone, Copy)]
pub(super) struct Cookie(&'static str);

impl Cookie {
    pub(super) const SESSION: Self = Self("sidecall_session");
    /// The tenant that the operator has switched to. It grants nothing.
    pub(super) const TENANT: Self = Self("sidecall_tenant");

    fn read(self, headers: &HeaderMap) -> Option<&str> {
        let lines = headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
        let mut pairs = lines.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
        pairs.find(|(name, _)| *name == self.0).map(|(_, value)| value)
    }

    /// The header that sets it or, with no value, removes it. Behind a proxy, `request` says whether HTTPS is in use.
    pub(super) fn set(self, value: Option<&str>, request: &HeaderMap) -> (HeaderName, String) {
        let says_https = |name| request.get(name).is_some_and(|value| value.as_bytes().starts_with(b"https"));
        let secure = if says_https("origin") || says_https("x-forwarded-proto") { "; Secure" } else { "" };
        let (value, expiry) = value.map_or(("", "; Max-Age=0"), |value| (value, ""));
        (header::SET_COOKIE, format!("{}={value}; Path=/; HttpOnly; SameSite=Lax{secure}{expiry}", self.0))
    }
}

pub(super) struct Session {
    pub(super) app: Arc<App>,
    pub(super) tenant: Arc<Tenant>,
    pub(super) tenant_name: String,
    pub(super) is_operator: bool,
    /// Every form carries it. It differs for each tenant too, so a tab left open cannot change the wrong one.
    pub(super) form_token: String,
}

pub(super) fn may_manage(caller: &Caller) -> bool {
    matches!(caller.grant, Grant::Operator | Grant::Key(Scope::Manage))
}

impl Session {
    async fn of(app: &Arc<App>, headers: &HeaderMap) -> Option<Self> {
        let cookie = Cookie::SESSION.read(headers)?;
        let mut caller = app.directory.authenticate_session(cookie).filter(may_manage)?;
        if let Some(id) = Cookie::TENANT.read(headers) {
            caller = app.directory.act_as(caller.clone(), id).await.unwrap_or(caller);
        }
        let token =
            Sha256::new_with_prefix("form").chain_update(caller.tenant.key.0.to_be_bytes()).chain_update(cookie);
        Some(Self {
            app: app.clone(),
            tenant_name: app.directory.tenant_name(&caller.tenant),
            is_operator: matches!(caller.grant, Grant::Operator),
            tenant: caller.tenant,
            form_token: hex::encode(token.finalize()),
        })
    }

    pub(super) fn store(&self) -> TenantStore<'_> {
        self.app.dispatcher.store().of(self.tenant.key)
    }

    pub(super) fn now(&self) -> Millis {
        self.app.dispatcher.store().now()
    }

    pub(super) fn is_read_only(&self) -> bool {
        self.app.directory.is_read_only(&self.tenant)
    }

    pub(super) fn require_operator(&self) -> Result<(), ApiError> {
        self.is_operator.then_some(()).ok_or_else(|| ApiError::forbidden("this needs the operator's key"))
    }
}

impl FromRequestParts<Arc<App>> for Session {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        Self::of(app, &parts.headers).await.ok_or_else(|| {
            let wanted = parts.uri.path_and_query().filter(|_| parts.method.is_safe());
            let next = show::encoded(wanted.map_or("/", |wanted| wanted.as_str()));
            Redirect::to(&format!("/console/sign-in?next={next}")).into_response()
        })
    }
}
