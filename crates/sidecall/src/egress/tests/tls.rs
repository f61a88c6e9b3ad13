use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::version::{TLS12, TLS13};
use rustls::{RootCertStore, ServerConfig, SupportedProtocolVersion};
use sidecall_core::request::Identity;

use super::server::Options;
use super::*;
use crate::egress::check_identity;

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// The PEM of a certificate for `localhost`, and of its key.
    fn issue(&self) -> [String; 2] {
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["localhost".to_owned()]).unwrap().signed_by(&key, &self.0).unwrap();
        [certificate.pem(), key.serialize_pem()]
    }

    fn trusting(&self) -> Egress {
        Egress::new(Some(self.0.pem().as_bytes())).unwrap()
    }

    fn server(&self, version: &'static SupportedProtocolVersion, mutual: bool) -> Options {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        let clients = match mutual {
            true => {
                WebPkiClientVerifier::builder_with_provider(roots.into(), default_provider().into()).build().unwrap()
            }
            false => WebPkiClientVerifier::no_client_auth(),
        };
        serving(self.issue(), version, clients)
    }
}

fn serving(
    pem: [String; 2],
    version: &'static SupportedProtocolVersion,
    clients: Arc<dyn ClientCertVerifier>,
) -> Options {
    let [certificate, key] = pem.map(String::into_bytes);
    let chain = vec![CertificateDer::from_pem_slice(&certificate).unwrap()];
    let config = ServerConfig::builder_with_provider(default_provider().into())
        .with_protocol_versions(&[version])
        .unwrap()
        .with_client_cert_verifier(clients)
        .with_single_cert(chain, PrivateKeyDer::from_pem_slice(&key).unwrap());
    Options { tls: Some(Arc::new(config.unwrap())), ..Options::default() }
}

#[tokio::test]
async fn the_certificate_must_be_trusted_and_name_the_host() {
    let authority = Authority::new("ours");
    let server = Server::with(authority.server(&TLS13, false), [Reply::ok()]).await;
    assert!(failure(attempt(&client(), &post(&server.url)).await).message.contains("--ca-file"));
    let client = authority.trusting().client(loopback());
    let by_address = post(&format!("https://127.0.0.1:{}", server.port));
    assert_eq!(gist(&attempt(&client, &by_address).await), "not sent: unreachable");
    assert!(server.seen().is_empty());

    let trace = Trace::default();
    assert_eq!(gist(&client.attempt(&post(&server.url), &trace).await), "200");
    assert!(trace.take_exchanges()[0].timings.tls > 0);
}

#[tokio::test]
async fn sessions_resume_within_a_tenant_only_and_an_abrupt_close_ends_a_body() {
    let authority = Authority::new("ours");
    let egress = authority.trusting();
    for version in [&TLS12, &TLS13] {
        let reply = Reply::raw("HTTP/1.0 200 OK\r\n\r\nyes").then_close();
        let server = Server::with(authority.server(version, false), [reply]).await;
        let [one, other] = [egress.client(loopback()), egress.client(loopback())];
        for (client, resumed) in [(&one, 0), (&one, 1), (&other, 1)] {
            assert_eq!(answer(attempt(client, &post(&server.url)).await).body, "yes");
            assert_eq!(server.tally().resumed, resumed);
        }
    }
}

#[tokio::test]
async fn a_client_certificate_is_shown_only_for_its_own_tool() {
    let authority = Authority::new("ours");
    let [quiet, crowded] = quiet_and_crowded(Some(authority.0.pem().as_bytes()));
    for (client, version) in [(&quiet, &TLS12), (&quiet, &TLS13), (&crowded, &TLS13)] {
        let server = Server::with(authority.server(version, true), [Reply::ok()]).await;
        let cases = [
            (Some(authority.issue()), "200"),
            (None, "not sent: unreachable"),
            (Some(Authority::new("theirs").issue()), "not sent: unreachable"),
        ];
        for (pem, wanted) in cases {
            let identity = pem.map(|pem| Identity::new(&pem.concat()));
            let (request, trace) =
                (request_with(&server.url, |spec| spec.client_certificate = identity), Trace::default());
            let ending = client.attempt(&request, &trace).await;
            assert_eq!((gist(&ending).as_str(), trace.sent()), (wanted, wanted == "200"), "{ending:?}");
        }
        assert_eq!(server.seen().len(), 1);
    }
}

#[tokio::test]
async fn a_warm_connection_has_shaken_hands_already() {
    let authority = Authority::new("ours");
    let server = Server::with(authority.server(&TLS13, false), [Reply::ok()]).await;
    let (client, request) = (authority.trusting().client(loopback()), post(&server.url));
    client.keep_warm(&request.blueprint, tokio::time::Instant::now() + PATIENCE, 1);
    eventually(|| server.tally().opened == 1).await;
    // Long enough for session tickets to arrive, which must not be taken for the end of the connection.
    sleep(Duration::from_millis(50)).await;
    assert_eq!(gist(&attempt(&client, &request).await), "200");
    assert_eq!(server.connections_used(), [1]);
}

#[test]
fn unusable_pem_is_explained() {
    let authority = Authority::new("ours");
    let ([certificate, key], [_, other_key]) = (authority.issue(), authority.issue());
    assert_eq!(check_identity(&format!("{key}{certificate}")), Ok(()));
    let cases = [
        (key.clone(), "no PEM certificate"),
        (certificate.clone(), "no unencrypted PEM private key"),
        (format!("{certificate}{other_key}"), "cannot be used with its first certificate"),
        (format!("{certificate}{key}").replace('\n', " "), "PEM"),
    ];
    for (pem, wanted) in cases {
        let problem = check_identity(&pem).unwrap_err();
        assert!(problem.contains(wanted) && problem.len() < 200, "{problem}");
    }
    let damaged = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    for pem in ["", &key, damaged] {
        assert!(Egress::new(Some(pem.as_bytes())).is_err_and(|error| error.to_string().contains("CA file")));
    }
}

#[tokio::test]
async fn a_self_signed_certificate_can_be_its_own_root() {
    let own = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let options =
        serving([own.cert.pem(), own.signing_key.serialize_pem()], &TLS13, WebPkiClientVerifier::no_client_auth());
    let server = Server::with(options, [Reply::ok()]).await;
    let client = Egress::new(Some(own.cert.pem().as_bytes())).unwrap().client(loopback());
    assert_eq!(gist(&attempt(&client, &post(&server.url)).await), "200");
}

#[tokio::test]
async fn a_server_certificate_that_is_marked_as_an_authority_is_explained() {
    let (mut params, key) = (CertificateParams::new(["localhost".to_owned()]).unwrap(), KeyPair::generate().unwrap());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let own = params.self_signed(&key).unwrap().pem();
    let options = serving([own.clone(), key.serialize_pem()], &TLS13, WebPkiClientVerifier::no_client_auth());
    let server = Server::with(options, [Reply::ok()]).await;
    let client = Egress::new(Some(own.as_bytes())).unwrap().client(loopback());
    assert!(failure(attempt(&client, &post(&server.url)).await).message.contains("CA:FALSE"));
}
