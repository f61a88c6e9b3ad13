//! How the database proves who it is, and what to tell the operator when it cannot.

use std::error::Error as _;
use std::io;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use crate::store::StoreError;

/// What is checked of the server's certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Check {
    Nothing,
    Issuer,
    IssuerAndName,
}

/// The paths in `sslrootcert`, `sslcert` and `sslkey`.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Files {
    pub(super) roots: Option<String>,
    pub(super) certificate: Option<String>,
    pub(super) key: Option<String>,
}

impl Files {
    /// Roots that the URL names replace those of `config`.
    pub(super) fn client_config(&self, check: Check, mut config: ClientConfig) -> Result<ClientConfig, String> {
        let provider = config.crypto_provider().clone();
        let named = self.roots.as_ref().filter(|_| check != Check::Nothing);
        if named.is_some() || check == Check::Nothing {
            let listed = named.map(|file| certificates("sslrootcert", file)).transpose()?.unwrap_or_default();
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(listed.iter().cloned());
            let verifier = Verifier { check, listed, roots, algorithms: provider.signature_verification_algorithms };
            config.dangerous().set_certificate_verifier(Arc::new(verifier));
        }
        match (&self.certificate, &self.key) {
            (None, None) => {}
            (Some(certificate), Some(file)) => {
                // A PEM error can quote a line of the key.
                let no_key = |_| format!("sslkey {file}: it is not a readable, unencrypted PEM private key");
                let key = PrivateKeyDer::from_pem_file(file).map_err(no_key)?;
                let identity = CertifiedKey::from_der(certificates("sslcert", certificate)?, key, &provider);
                let identity = identity.map_err(|error| format!("sslkey cannot be used with sslcert: {error}"))?;
                config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
            }
            _ => return Err("sslcert and sslkey go together".into()),
        }
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(config)
    }
}

fn certificates(setting: &str, file: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let pem = std::fs::read(file).map_err(|error| format!("{setting} {file}: {error}"))?;
    crate::egress::certificates(&pem).map_err(|error| format!("{setting} {file}: {error}"))
}

#[derive(Debug)]
struct Verifier {
    check: Check,
    listed: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        // A self-signed certificate is trusted by naming that very one.
        if self.check != Check::Nothing && !self.listed.contains(own) {
            let own = ParsedCertificate::try_from(own)?;
            verify_server_cert_signed_by_trust_anchor(&own, &self.roots, chain, now, self.algorithms.all)?;
            if self.check == Check::IssuerAndName {
                verify_server_name(&own, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, own, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, own, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// A failure to connect, with the fix if it is one of TLS.
pub(super) fn explain(error: tokio_postgres::Error) -> StoreError {
    let cause = error.source();
    let tls = cause.and_then(|cause| cause.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref::<Error>());
    let fix = match tls {
        Some(Error::InvalidCertificate(
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
        )) => "use the certificate's host name in the URL, or add sslmode=verify-ca&sslrootcert=FILE",
        Some(Error::InvalidCertificate(_)) => {
            "name the database's CA with sslrootcert=FILE in the URL or with --ca-file; \
             sslmode=no-verify encrypts without checking who answers"
        }
        // The driver gives this one no type of its own.
        _ if cause.is_some_and(|cause| cause.to_string() == "server does not support TLS") => {
            "turn on `ssl` in the database, or add sslmode=disable to the URL if the network is trusted"
        }
        _ => return error.into(),
    };
    StoreError::Down(format!("{:#}; {fix}", anyhow::Error::new(error)))
}
