//! OAuth2 client credentials: one fetch for all who need a token, renewed before it expires.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use foldhash::HashMap;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, Uri};
use parking_lot::Mutex;
use serde_json::Value;
use sidecall_core::attempt::{Answer, Ending};
use sidecall_core::json;
use sidecall_core::outcome::{ErrorCode, Failure};
use sidecall_core::request::{Identity, OAuth2};
use tokio::time::{Instant, timeout};
use url::{Position, form_urlencoded};

use super::route::Route;
use super::trace::Trace;
use super::{exchange, hop};

/// Twice a tenant's tools, so only settings that are no longer in use can fill it.
const MAX_GRANTS: usize = 10_000;
const FETCH_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_ANSWER_BYTES: usize = 256 * 1024;
const UNSTATED_LIFE: Duration = Duration::from_secs(3600);
const LONGEST_LIFE: Duration = Duration::from_secs(86_400);
/// The pause after an early renewal that failed, while the old token still serves.
const RENEWAL_PAUSE: Duration = Duration::from_secs(5);
/// The only words of an issuer's refusal that are passed on. Its free text may quote the credentials.
const KNOWN_ERRORS: [&str; 7] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "invalid_scope",
    "unauthorized_client",
    "unsupported_grant_type",
    "access_denied",
];

type Fetched = Result<Arc<Token>, Failure>;
/// An issuer may bind its tokens to the client certificate.
type GrantKey = (OAuth2, Option<[u8; 32]>);

pub(super) struct Token {
    /// The value of `Authorization`.
    pub(super) header: HeaderValue,
    renew_at: Instant,
    usable_until: Instant,
}

/// One tenant's tokens.
#[derive(Default)]
pub(super) struct Tokens(Mutex<HashMap<GrantKey, Arc<Grant>>>);

impl Tokens {
    /// `issuer` is the route to the token URL.
    pub(super) fn grant(&self, settings: &OAuth2, issuer: Arc<Route>) -> Arc<Grant> {
        let key = (settings.clone(), issuer.dialer.identity.as_ref().map(Identity::digest));
        let mut grants = self.0.lock();
        if grants.len() >= MAX_GRANTS {
            grants.clear();
        }
        let new = || Arc::new(Grant { settings: settings.clone(), issuer, state: Mutex::default() });
        grants.entry(key).or_insert_with(new).clone()
    }
}

pub(super) struct Grant {
    settings: OAuth2,
    issuer: Arc<Route>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    token: Option<Arc<Token>>,
    fetch: Option<Shared<BoxFuture<'static, Fetched>>>,
    last_fetch: Option<Instant>,
    /// Whether the issuer takes the credentials in the body rather than as basic authentication.
    in_body: bool,
}

impl Grant {
    pub(super) async fn token(self: &Arc<Self>) -> Fetched {
        let fetch = {
            let (now, mut state) = (Instant::now(), self.state.lock());
            if let Some(token) = state.token.clone().filter(|token| now < token.usable_until) {
                let paused = state.last_fetch.is_some_and(|last| last >= token.renew_at && now - last < RENEWAL_PAUSE);
                if now >= token.renew_at && !paused {
                    drop(self.fetch(&mut state));
                }
                return Ok(token);
            }
            self.fetch(&mut state)
        };
        fetch.await
    }

    /// Forgets a token that the endpoint refused, unless another dispatch has replaced it already.
    pub(super) fn reject(&self, token: &Arc<Token>) {
        self.state.lock().token.take_if(|current| Arc::ptr_eq(current, token));
    }

    /// The fetch that is under way, or a new one. It has its own task, so it outlives the dispatch that started it.
    fn fetch(self: &Arc<Self>, state: &mut State) -> Shared<BoxFuture<'static, Fetched>> {
        let start = || {
            state.last_fetch = Some(Instant::now());
            let task = tokio::spawn(self.clone().renew(state.in_body));
            task.map(|ended| ended.unwrap_or_else(|_| Err(failed("it was interrupted")))).boxed().shared()
        };
        state.fetch.get_or_insert_with(start).clone()
    }

    async fn renew(self: Arc<Self>, mut in_body: bool) -> Fetched {
        let began = Instant::now();
        let ask = async {
            let answer = self.ask(in_body).await?;
            if !matches!(answer.status.as_u16(), 400 | 401 | 403) {
                return Ok(answer);
            }
            in_body = !in_body;
            self.ask(in_body).await
        };
        let answer =
            timeout(FETCH_TIMEOUT, ask).await.unwrap_or_else(|_| Err(failed("the issuer did not answer in time")));
        let fetched = answer.and_then(|answer| read_token(&answer, began)).map(Arc::new);
        let mut state = self.state.lock();
        state.fetch = None;
        if let Ok(token) = &fetched {
            (state.token, state.in_body) = (Some(token.clone()), in_body);
        }
        fetched
    }

    async fn ask(&self, in_body: bool) -> Result<Answer, Failure> {
        let target = &self.settings.token_url[Position::BeforePath..Position::AfterQuery];
        let target = Uri::try_from(target).map_err(|error| failed(&format!("`token_url` cannot be sent: {error}")))?;
        let (headers, body) = token_request(&self.settings, in_body);
        let prepare = || hop::assemble(&Method::POST, &self.issuer.host, target.clone(), headers.clone(), body.clone());
        match exchange::run(&self.issuer, &Trace::default(), false, prepare).await {
            Ending::Answered(answer) => Ok(answer),
            Ending::NotSent(failure) if failure.code == ErrorCode::BlockedAddress => Err(failure),
            Ending::NotSent(failure) | Ending::MaybeSent(failure) => Err(failed(&failure.message)),
        }
    }
}

fn token_request(settings: &OAuth2, in_body: bool) -> (HeaderMap, Bytes) {
    let mut headers = HeaderMap::from_iter([
        (CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded")),
        (ACCEPT, HeaderValue::from_static("application/json")),
    ]);
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.append_pair("grant_type", "client_credentials");
    if let Some(scope) = &settings.scope {
        form.append_pair("scope", scope);
    }
    if in_body {
        form.append_pair("client_id", &settings.client_id).append_pair("client_secret", &settings.client_secret);
    } else {
        let encoded = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let pair = format!("{}:{}", encoded(&settings.client_id), encoded(&settings.client_secret));
        let basic = format!("Basic {}", BASE64_STANDARD.encode(pair));
        headers.insert(AUTHORIZATION, basic.try_into().expect("base64 is printable ASCII"));
    }
    (headers, form.finish().into())
}

fn read_token(answer: &Answer, asked: Instant) -> Result<Token, Failure> {
    let text = str::from_utf8(&answer.body).ok().filter(|text| text.len() <= MAX_ANSWER_BYTES);
    let fields = text.and_then(|text| json::parse(text.trim_start_matches('\u{feff}')).ok()).unwrap_or_default();
    let Some(token) = fields["access_token"].as_str().filter(|token| answer.status.is_success() && !token.is_empty())
    else {
        let reason = match KNOWN_ERRORS.into_iter().find(|known| fields["error"] == *known) {
            Some(known) => known,
            None if answer.status.is_redirection() => "a redirect, which is not followed: correct `token_url`",
            None => "no `access_token`",
        };
        return Err(failed(&format!("the issuer answered {} with {reason}", answer.status.as_u16())));
    };
    let mut header = HeaderValue::try_from(format!("Bearer {token}"))
        .map_err(|_| failed("the issuer's token cannot be put into a header"))?;
    header.set_sensitive(true);
    let seconds = match &fields["expires_in"] {
        Value::String(text) => text.parse().ok(),
        other => other.as_f64(),
    };
    let life = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or(UNSTATED_LIFE);
    let life = life.min(LONGEST_LIFE);
    Ok(Token { header, renew_at: asked + life * 3 / 4, usable_until: asked + life * 9 / 10 })
}

fn failed(cause: &str) -> Failure {
    Failure::new(ErrorCode::Unreachable, format!("the OAuth2 token request failed: {cause}"))
}
