//! One attempt: the request, a second try with a new token if the first is refused, and the redirects that follow.

use http::header::LOCATION;
use http::uri::PathAndQuery;
use http::{HeaderValue, Method, StatusCode};
use sidecall_core::attempt::{Answer, Ending};
use sidecall_core::outcome::{ErrorCode, Failure};
use sidecall_core::redirect::{self, Redirect};
use sidecall_core::request::{OAuth2, Origin, Request};
use sidecall_core::retry::Effect;
use url::{Position, Url};

use super::client::Client;
use super::exchange;
use super::hop::{self, Hop};
use super::trace::Trace;
use crate::clock;

impl Client {
    /// Sends the request, and never a second time if it may have been acted on. It has no timeout of its own and can be
    /// dropped at any point; `trace` then tells how far it got.
    pub(crate) async fn attempt(&self, request: &Request, trace: &Trace) -> Ending {
        // The rare paths are boxed because every waiting dispatch holds this future.
        let redirect = match self.authorize_and_send(&Hop::first(request), trace).await {
            Ending::Answered(answer) if answer.status.is_redirection() => answer,
            ending => return ending,
        };
        Box::pin(self.follow(request, redirect, trace)).await
    }

    async fn follow(&self, request: &Request, mut answer: Answer, trace: &Trace) -> Ending {
        let home = request.blueprint.origin();
        let Ok(mut url) = Url::parse(&format!("{home}{}", request.target)) else { return Ending::Answered(answer) };
        // Once the action has run, a failure must not look like an invitation to send it again.
        let (mut acted, mut at_home, mut followed) = (false, true, 0);
        let no_result = |problem: &str| {
            let message = format!("the endpoint took the request and redirected to its result, but {problem}");
            Ending::MaybeSent(Failure::new(ErrorCode::BadResponse, trace.mask(request, &message)))
        };
        let method = |acted| if acted { &Method::GET } else { &request.method };
        let may_act = request.method != Method::GET || request.blueprint.effect() != Effect::Read;

        while let Some(Redirect { to_result, target }) = redirect::read(method(acted), &url, &answer, followed) {
            acted |= to_result && may_act;
            url = match target {
                Ok(url) => url,
                Err(why) if acted => {
                    let location = answer.headers.get(LOCATION).map(HeaderValue::as_bytes).unwrap_or_default();
                    let location = String::from_utf8_lossy(location);
                    return no_result(&format!("the redirect to {location} was not followed: {why}"));
                }
                Err(_) => return Ending::Answered(answer),
            };
            let Some(origin) = Origin::of(&url) else { break };
            at_home &= origin == *home;
            followed += 1;
            if !acted {
                trace.unsent();
            }
            let redirected_to = Some(&url[Position::BeforePath..Position::AfterQuery]);
            let hop =
                Hop { request, origin: &origin, method: method(acted), redirected_to, at_home, is_action: !acted };
            answer = match self.authorize_and_send(&hop, trace).await {
                Ending::Answered(answer) => answer,
                Ending::NotSent(failure) | Ending::MaybeSent(failure) if acted => return no_result(&failure.message),
                ending => return ending,
            };
        }
        if acted {
            if !answer.status.is_success() {
                return no_result(&format!("{url} answered {}", answer.status.as_u16()));
            }
            if redirect::is_web_page(&answer) {
                return no_result(&format!("{url} is a web page, perhaps one that asks to sign in"));
            }
        }
        Ending::Answered(answer)
    }

    async fn authorize_and_send(&self, hop: &Hop<'_>, trace: &Trace) -> Ending {
        match hop.request.blueprint.oauth2().filter(|_| hop.at_home) {
            Some(settings) => {
                Box::pin(self.send_with_token(hop, settings, trace)).await.unwrap_or_else(Ending::NotSent)
            }
            None => self.send(hop, None, trace).await,
        }
    }

    async fn send_with_token(&self, hop: &Hop<'_>, settings: &OAuth2, trace: &Trace) -> Result<Ending, Failure> {
        let issuer = Origin::of(&settings.token_url)
            .ok_or_else(|| Failure::new(ErrorCode::Unreachable, "`token_url` is not an HTTP URL"))?;
        let grant = self.tokens().grant(settings, self.route(&issuer, hop.request.blueprint.client_certificate()));
        let token = grant.token().await?;
        match self.send(hop, Some(&token.header), trace).await {
            Ending::Answered(answer) if answer.status == StatusCode::UNAUTHORIZED => grant.reject(&token),
            ending => return Ok(ending),
        }
        if hop.is_action {
            trace.unsent();
        }
        let token = grant.token().await?;
        Ok(self.send(hop, Some(&token.header), trace).await)
    }

    async fn send(&self, hop: &Hop<'_>, token: Option<&HeaderValue>, trace: &Trace) -> Ending {
        let target = match PathAndQuery::try_from(hop.target()) {
            Ok(target) => target,
            Err(error) => {
                let code = if hop.redirected_to.is_some() { ErrorCode::HttpError } else { ErrorCode::InvalidArguments };
                return Ending::NotSent(Failure::new(code, format!("the URL cannot be sent: {error}")));
            }
        };
        let blueprint = &hop.request.blueprint;
        let route = self.route(hop.origin, blueprint.client_certificate().filter(|_| hop.at_home));
        let prepare = || {
            let now = clock::now();
            let headers = hop.headers(token, trace.traceparent.as_ref(), now);
            trace.guard_secrets(blueprint, &headers);
            let wire = hop::assemble(hop.method, &route.host, target.clone().into(), headers, hop.body());
            trace.begin(hop.log(&wire, now));
            wire
        };
        exchange::run(&route, trace, hop.is_action, prepare).await
    }
}
