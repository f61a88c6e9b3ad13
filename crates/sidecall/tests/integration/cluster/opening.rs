//! Starting on a database: together, over TLS, and where it must be refused.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::database::Database;
use super::is_ready;
use crate::support::*;

const PASSWORD: &str = "correct-horse";

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn nodes_start_together_on_an_empty_database_and_leave_a_newer_one_alone() {
    let setup = Setup::new(Db::Postgres);
    let nodes =
        std::thread::scope(|scope| [(); 6].map(|()| scope.spawn(|| setup.start())).map(|node| node.join().unwrap()));
    for node in &nodes {
        node.post("/v1/calls", json!({})).expect(201);
    }
    setup.store.execute("UPDATE counters SET value = value + 1 WHERE name = 'format'");
    assert_contains(&setup.refusal(), "from a newer sidecall");
    until("the running nodes to stand down", || !nodes.iter().any(|node| is_ready(node)));
}

fn named(name: &str) -> CertificateParams {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = named(name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn the_database_is_verified_as_its_url_says() {
    let database = Database::start();
    let port = database.url.port().unwrap();
    // Every name stands for the loopback address.
    let at = |user: &str, host: &str, query: &str| {
        let url = format!("postgres://{user}@{host}:{port}/postgres?hostaddr=127.0.0.1&{query}");
        database.setup().env("SIDECALL_DATABASE", &url)
    };
    let connects = |setup: Setup| _ = setup.start().post("/v1/calls", json!({})).expect(201);
    let refuses = |setup: Setup, advice: &str| {
        let message = setup.refusal();
        assert!(message.contains(advice) && !message.contains(PASSWORD), "{message}");
    };
    let user = &format!("app:{PASSWORD}");
    refuses(at(user, "db.test", ""), "add sslmode=disable");
    refuses(at(user, "db.test", "sslmode=prefer"), "add sslmode=disable");
    postgres(&database.url, &format!("CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'; GRANT ALL ON SCHEMA public TO app"))
        .unwrap();
    connects(at(user, "db.test", "sslmode=disable"));

    let ours = authority("ours");
    let issue = |name: &str, file: &str| {
        let key = KeyPair::generate().unwrap();
        let certificate = database.write(&format!("{file}.crt"), &named(name).signed_by(&key, &ours).unwrap().pem());
        format!("sslcert={certificate}&sslkey={}", database.write(&format!("{file}.key"), &key.serialize_pem()))
    };
    let (ca, stranger) =
        (database.write("ca.crt", &ours.pem()), database.write("other.crt", &authority("other").pem()));
    issue("db.test", "server");
    database.write("postgresql.auto.conf", "ssl = on\nssl_ca_file = 'ca.crt'");
    database.write("pg_hba.conf", "hostssl all app 127.0.0.1/32 scram-sha-256\nhostssl all postgres 127.0.0.1/32 cert");
    database.pg_ctl("restart");

    for unverifiable in ["", "sslmode=require", "sslmode=verify-ca", &format!("sslrootcert={stranger}")] {
        refuses(at(user, "db.test", unverifiable), "sslrootcert=FILE in the URL or with --ca-file");
    }
    connects(at(user, "db.test", "").flags(["--ca-file", &ca]));
    connects(at(user, "db.test", &format!("sslmode=verify-full&sslrootcert={ca}&channel_binding=require")));
    connects(at(user, "db.test", "sslmode=no-verify"));
    connects(at("app", "db.test", "sslmode=no-verify").env("PGPASSWORD", PASSWORD));
    connects(at(user, "localhost", "sslmode=require"));
    refuses(at(user, "alias.test", &format!("sslrootcert={ca}")), "use the certificate's host name");
    connects(at(user, "alias.test", &format!("sslmode=verify-ca&sslrootcert={ca}")));
    refuses(at(user, "db.test", "sslrootcert=missing.crt"), "sslrootcert missing.crt");
    refuses(at(&format!("{user}-not"), "db.test", "sslmode=no-verify"), "password authentication failed");
    refuses(at("postgres", "db.test", "sslmode=no-verify"), "client certificate");
    connects(at("postgres", "db.test", &format!("sslrootcert={ca}&{}", issue("postgres", "client"))));

    database.write("server.crt", &ours.pem());
    database.write("server.key", &ours.key().serialize_pem());
    database.pg_ctl("restart");
    connects(at(user, "db.test", &format!("sslrootcert={ca}")));
    refuses(at(user, "db.test", &format!("sslrootcert={stranger}")), "sslrootcert=FILE");
}
