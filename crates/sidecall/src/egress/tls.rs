//! Whom to trust, and which certificate to show.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, ensure};
use rustls::client::Resumption;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::Verifier;

/// Each configuration serves one origin, so its session store can be small.
const SESSIONS: usize = 32;

pub(super) struct Roots {
    extra: Vec<CertificateDer<'static>>,
    loaded: OnceLock<ClientConfig>,
}

impl Roots {
    pub(super) fn new(extra_pem: Option<&[u8]>) -> anyhow::Result<Self> {
        let extra = extra_pem.map(certificates).transpose().context("the CA file cannot be used")?.unwrap_or_default();
        for (index, root) in extra.iter().enumerate() {
            RootCertStore::empty()
                .add(root.clone())
                .with_context(|| format!("certificate {} in the CA file is damaged", index + 1))?;
        }
        Ok(Self { extra, loaded: OnceLock::new() })
    }

    /// A configuration with a session store of its own. The first call blocks while the system's roots are read.
    pub(super) fn config(&self) -> ClientConfig {
        let mut config = self.loaded.get_or_init(|| self.load()).clone();
        config.resumption = Resumption::in_memory_sessions(SESSIONS);
        config
    }

    pub(super) fn http_config(&self, identity_pem: Option<&str>) -> anyhow::Result<ClientConfig> {
        let mut config = self.config();
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        if let Some(pem) = identity_pem {
            config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity(pem)?));
        }
        Ok(config)
    }

    fn load(&self) -> ClientConfig {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .expect("the default provider supports the default versions");
        match Verifier::new_with_extra_roots(self.extra.clone(), provider) {
            Ok(verifier) => builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)),
            Err(error) => {
                tracing::error!(%error, "no certificate can be trusted: install the system's CA roots or pass --ca-file");
                builder.with_root_certificates(RootCertStore::empty())
            }
        }
        .with_no_client_auth()
    }
}

/// Checks that a tool's `client_certificate` holds a chain and the key that belongs to it. The error quotes none of it.
pub(crate) fn check_identity(pem: &str) -> Result<(), String> {
    identity(pem).map(drop).map_err(|error| format!("{error:#}"))
}

fn identity(pem: &str) -> anyhow::Result<CertifiedKey> {
    let chain = certificates(pem.as_bytes())?;
    // A PEM error can quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok().context("it holds no unencrypted PEM private key")?;
    CertifiedKey::from_der(chain, key, &aws_lc_rs::default_provider())
        .context("its private key cannot be used with its first certificate")
}

pub(crate) fn certificates(pem: &[u8]) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let found =
        CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok().context("it is not valid PEM")?;
    ensure!(!found.is_empty(), "it holds no PEM certificate (-----BEGIN CERTIFICATE-----)");
    Ok(found)
}
