//! A database URL, read as libpq reads it. No message quotes it, since it may hold a password.

use std::net::IpAddr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::{Check, Files};
use crate::store::StoreError;

/// For each of several hosts, so that a dead one leaves time for the next.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Address {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
}

impl Address {
    /// `trust` has the system's roots and those of `--ca-file`.
    pub(super) fn parse(url: &str, trust: ClientConfig) -> Result<Self, StoreError> {
        let unsuitable = |problem| StoreError::Unsuitable(format!("the database URL: {problem}"));
        let (mut config, check, files) = read(url).map_err(unsuitable)?;
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        Ok(Self { config, tls: MakeRustlsConnect::new(files.client_config(check, trust).map_err(unsuitable)?) })
    }
}

fn read(url: &str) -> Result<(Config, Check, Files), String> {
    let Some(url) = url.strip_prefix("postgres://").or(url.strip_prefix("postgresql://")) else {
        return Err("it must look like postgres://USER:PASSWORD@HOST:PORT/DATABASE".into());
    };
    let before_path = url.split('/').next().unwrap_or_default();
    let (credentials, rest) = url.split_at(before_path.rfind('@').map_or(0, |at| at + 1));
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    // One in the path more likely ends a password with a `/`, which must not be sent anywhere as a database's name.
    if credentials.matches('@').count() > 1 || place.contains('@') {
        return Err("in a user name, password or database name, write @ as %40 and / as %2F".into());
    }

    // The driver knows only some of the TLS settings, so they are taken out.
    let (mut mode, mut files, mut others) = (None, Files::default(), Vec::new());
    for pair in query.split('&') {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let value = Some(percent_decode_str(value).decode_utf8_lossy().into_owned()).filter(|value| !value.is_empty());
        match name {
            "sslmode" => mode = value,
            "sslrootcert" => files.roots = value.filter(|file| file != "system"),
            "sslcert" => files.certificate = value,
            "sslkey" => files.key = value,
            "" => {}
            _ => others.push(pair),
        }
    }
    // The driver would end the credentials at an @ anywhere.
    let parsed = format!("postgres://{credentials}{place}?{}", others.join("&").replace('@', "%40")).parse();
    let mut config: Config = parsed.map_err(|error| format!("{:#}", anyhow::Error::new(error)))?;

    let (ssl_mode, check) = security(mode.as_deref(), stays_on_this_machine(&config), &files)?;
    config.ssl_mode(ssl_mode).target_session_attrs(TargetSessionAttrs::ReadWrite);
    config.keepalives_idle(Duration::from_secs(10));
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    Ok((config, check, files))
}

/// libpq's modes, except that none gives plain text or an unverified server off this machine unless it says so.
fn security(mode: Option<&str>, local: bool, files: &Files) -> Result<(SslMode, Check), String> {
    let has_roots = files.roots.is_some();
    Ok(match mode {
        Some("disable") => (SslMode::Disable, Check::Nothing),
        Some("no-verify") => (SslMode::Require, Check::Nothing),
        // Without the name, only roots of the database's own mean anything: anyone can get a public certificate.
        Some("require" | "verify-ca") if has_roots => (SslMode::Require, Check::Issuer),
        None if local && *files == Files::default() => (SslMode::Disable, Check::Nothing),
        Some("allow" | "prefer") if local && !has_roots => (SslMode::Prefer, Check::Nothing),
        Some("require") if local => (SslMode::Require, Check::Nothing),
        None | Some("allow" | "prefer" | "require" | "verify-ca" | "verify-full") => {
            (SslMode::Require, Check::IssuerAndName)
        }
        Some(_) => return Err("sslmode is disable, allow, prefer, require, verify-ca, verify-full or no-verify".into()),
    })
}

fn stays_on_this_machine(config: &Config) -> bool {
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback()),
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn off_this_machine_only_an_explicit_choice_weakens_the_link() {
        let verified = (SslMode::Require, Check::IssuerAndName);
        let cases = [
            ("db.example/x", verified),
            ("db.example/x?sslmode=allow", verified),
            ("db.example/x?sslmode=prefer", verified),
            ("db.example/x?sslmode=require", verified),
            ("db.example/x?sslmode=verify-ca", verified),
            ("db.example/x?sslmode=verify-ca&sslrootcert=system", verified),
            ("db.example/x?sslmode=verify-full&sslrootcert=ca.pem", verified),
            ("db.example/x?sslrootcert=ca.pem&connect_timeout=5", verified),
            ("localhost,db.example/x", verified),
            ("localhost/x?hostaddr=192.0.2.1", verified),
            ("localhost/x?host=db.example", verified),
            ("localhost/x?sslmode=verify-full", verified),
            ("db.example/x?sslmode=require&sslrootcert=ca.pem", (SslMode::Require, Check::Issuer)),
            ("db.example/x?sslmode=no-verify", (SslMode::Require, Check::Nothing)),
            ("db.example/x?sslmode=disable", (SslMode::Disable, Check::Nothing)),
            ("[::1]:5432/x", (SslMode::Disable, Check::Nothing)),
            ("/x?host=/run/postgresql", (SslMode::Disable, Check::Nothing)),
            ("127.0.0.1/x?sslmode=prefer", (SslMode::Prefer, Check::Nothing)),
            ("127.0.0.1/x?sslmode=require", (SslMode::Require, Check::Nothing)),
        ];
        for (place, expected) in cases {
            let (config, check, _) = read(&format!("postgres://me:a?sslmode=disable&@{place}")).unwrap();
            assert_eq!((config.get_ssl_mode(), check), expected, "{place}");
            assert_eq!(config.get_password().unwrap(), b"a?sslmode=disable&");
        }
    }

    #[test]
    fn an_at_sign_in_the_query_ends_no_credentials() {
        for url in ["postgres://db/x?user=me@corp", "postgresql://other:pw@db/x?user=me@corp&application_name=a@b"] {
            let (config, ..) = read(url).unwrap();
            assert_eq!(config.get_hosts(), [Host::Tcp("db".into())], "{url}");
            assert_eq!((config.get_user(), config.get_dbname()), (Some("me@corp"), Some("x")), "{url}");
        }
    }

    #[test]
    fn a_mistake_is_named_without_the_password() {
        let cases = [
            ("mysql://me:hunter2@db/x", "must look like"),
            ("host=db password=hunter2", "must look like"),
            ("postgres://me:a@b?hunter2=c@db/x", "%40"),
            ("postgres://me:12/hunter2@db/x", "%2F"),
            ("postgres://me:hunter2/x", "`port`"),
            ("postgres://me:hunter2@db/x?sslmode=yes", "verify-full"),
            ("postgres://me:hunter2@db/x?colour=red", "`colour`"),
        ];
        for (url, expected) in cases {
            let problem = read(url).unwrap_err();
            assert!(problem.contains(expected) && !problem.contains("hunter2"), "{problem}");
        }
    }
}
