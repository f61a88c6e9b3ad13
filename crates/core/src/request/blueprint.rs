//! A tool's request, checked and prepared once so that a dispatch only fills in values.

use std::fmt;
use std::sync::Arc;

use http::Method;

use super::common::Common;
use super::compiler::Compiler;
use super::constants::Constants;
use super::headers::Headers;
use super::target::Target;
use super::{Auth, Identity, OAuth2, Origin, Place, Spec, SpecMistake, url_template};
use crate::attempt::Exchange;
use crate::dialect::{Dialect, RequestFormat};
use crate::retry::Effect;
use crate::secret::{Masker, Text};
use crate::signature::{Key, Message, Scheme, Signer, Tamper};
use crate::template::Template;

#[derive(Clone)]
pub struct Blueprint {
    pub(super) name: String,
    pub(super) method: Method,
    pub(super) format: RequestFormat,
    pub(super) dialect: Dialect,
    pub(super) effect: Effect,
    pub(super) target: Target,
    pub(super) headers: Headers,
    pub(super) constants: Constants,
    pub(super) placing: Vec<Template>,
    pub(super) signer: Option<Arc<Signer>>,
    /// Whether a `${NAME}` value goes into the target or the body.
    pub(super) sends_secret_text: bool,
    origin: Arc<Origin>,
    oauth2: Option<Arc<OAuth2>>,
    client_certificate: Option<Identity>,
    variables: Vec<String>,
    masker: Masker,
}

impl Blueprint {
    /// `declares` says whether a name is a top-level parameter of the tool, constants included.
    pub fn compile(spec: Spec, declares: &dyn Fn(&str) -> bool) -> Result<Arc<Self>, Vec<SpecMistake>> {
        Self::compile_among(&mut Common::default(), spec, declares)
    }

    /// Compiles one of several tools, which share what is equal among them.
    pub(crate) fn compile_among(
        common: &mut Common,
        mut spec: Spec,
        declares: &dyn Fn(&str) -> bool,
    ) -> Result<Arc<Self>, Vec<SpecMistake>> {
        if spec.format == RequestFormat::Webhook {
            spec.dialect = Dialect::Thunderphone;
        }
        Self::signed_as(spec.dialect.tool_scheme(), spec, declares, common).map(Arc::new)
    }

    /// The blueprint of the notifications to one receiver.
    pub fn for_notification(url: &Text, secrets: Vec<String>, dialect: Dialect) -> Result<Arc<Self>, Vec<SpecMistake>> {
        let spec = Spec { dialect, signing_secrets: secrets, ..Spec::new("notification", url.clone()) };
        let blueprint = Self::signed_as(dialect.notification_scheme(), spec, &|_| true, &mut Common::default())?;
        if blueprint.target.templates().any(|template| template.placeholders().next().is_some()) {
            let problem = "a notification's URL cannot hold a placeholder";
            return Err(vec![SpecMistake::new(Place::Url, problem, "read the value from the notification's body")]);
        }
        Ok(Arc::new(blueprint))
    }

    fn signed_as(
        scheme: Option<Scheme>,
        spec: Spec,
        declares: &dyn Fn(&str) -> bool,
        common: &mut Common,
    ) -> Result<Self, Vec<SpecMistake>> {
        let mut compiler = Compiler::new(declares);
        let (origin, rest_of_url) = url_template::split(&spec.url, &mut compiler);
        let target = Target::compile(rest_of_url, &spec.query, &mut compiler);
        let headers = Headers::compile(&spec, &mut compiler, |fixed| common.headers(fixed));
        let constants = Constants::compile(&spec.constants, &mut compiler);
        let masker = common.maskers.of(compiler.secrets.iter().chain(&spec.signing_secrets));
        let signer = scheme.and_then(|scheme| common.signer(scheme, spec.signing_secrets, &mut compiler));
        let Some(origin) = origin.filter(|_| compiler.mistakes.is_empty()) else { return Err(compiler.mistakes) };
        let secret_target = target.templates().any(|template| template.secrets().next().is_some());
        Ok(Self {
            name: spec.name,
            method: spec.method,
            format: spec.format,
            dialect: spec.dialect,
            effect: spec.effect,
            sends_secret_text: secret_target || constants.has_secret(),
            target,
            headers,
            constants,
            placing: compiler.placing,
            signer,
            origin: common.origin(origin),
            oauth2: if let Some(Auth::OAuth2(oauth2)) = spec.auth { Some(oauth2) } else { None },
            client_certificate: spec.client_certificate,
            variables: compiler.variables.into_iter().collect(),
            masker,
        })
    }

    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    pub fn method(&self) -> &Method {
        &self.method
    }

    pub fn effect(&self) -> Effect {
        self.effect
    }

    pub fn oauth2(&self) -> Option<&OAuth2> {
        self.oauth2.as_deref()
    }

    pub fn client_certificate(&self) -> Option<&Identity> {
        self.client_certificate.as_ref()
    }

    /// Knows every configured secret that the endpoint could echo.
    pub fn masker(&self) -> &Masker {
        &self.masker
    }

    pub fn is_signed(&self) -> bool {
        self.signer.is_some()
    }

    /// Whether the signature holds a time. If not, [`Tamper::Stale`] leaves it valid.
    pub fn signature_expires(&self) -> bool {
        self.signer.as_deref().is_some_and(Signer::has_timestamp)
    }

    /// The URL with its configured query and its placeholders, and with masks for its secrets.
    pub fn masked_url(&self) -> String {
        format!("{}{}", self.origin, self.target)
    }

    /// The call variables that its placeholders use, sorted. Built-in ones are not among them.
    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    /// Whether its envelope carries every variable of the call, not just those that its placeholders use.
    pub fn sends_all_variables(&self) -> bool {
        self.format == RequestFormat::Audact || matches!(self.dialect, Dialect::Vapi | Dialect::Retell)
    }

    /// The same request to another origin.
    pub fn rebased(&self, base_url: &str) -> Result<Arc<Self>, String> {
        Ok(Arc::new(Self { origin: url_template::base(base_url)?.into(), ..self.clone() }))
    }

    /// The same request, signed in its dialect with this secret alone.
    pub fn signed_with(&self, secret: &str) -> Result<Arc<Self>, String> {
        let scheme = self.dialect.tool_scheme().ok_or("the tool's dialect is `unsigned`, so it has no signature")?;
        let key = Key::new(scheme, secret).map_err(|bad| format!("{}; {}", bad.problem, bad.fix))?;
        let signer = Signer::new(scheme, vec![key]).map(Arc::new);
        Ok(Arc::new(Self { signer, masker: self.masker.and(secret), ..self.clone() }))
    }

    /// The text that a logged request's signature covered, with the log's masks. `None` if nothing was signed.
    pub fn signed_text(&self, exchange: &Exchange, idempotency_key: u128) -> Option<String> {
        self.signer.as_ref()?.signed_text(&Message {
            method: &exchange.method.parse().ok()?,
            target: exchange.url.strip_prefix(&self.origin.to_string())?,
            body: &exchange.request_body,
            id: idempotency_key,
            now: exchange.signed_at?,
        })
    }

    /// The same request with a signature that an endpoint should refuse.
    pub fn tampered(&self, tamper: Tamper) -> Arc<Self> {
        let signer = self.signer.as_ref().and_then(|signer| signer.tampered(tamper)).map(Arc::new);
        Arc::new(Self { signer, ..self.clone() })
    }
}

impl fmt::Debug for Blueprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Blueprint({} {})", self.method, self.masked_url())
    }
}
