//! The operator's key and the master key.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::Tenant;
use crate::support::*;

on_both_stores!(rekey_keeps_keys_tokens_and_secrets);

const NEW_KEY: &str = "ffeeddccbbaa99887766554433221100ffeeddccbbaa99887766554433221100";

#[test]
fn both_keys_are_made_on_first_start_and_never_logged() {
    let setup = Setup::new(Db::Sqlite).without("SIDECALL_API_KEY").env("SIDECALL_MASTER_KEY", "");
    let mut server = setup.start();
    let [operator, _] = ["operator.key", "master.key"].map(|name| {
        let file = setup.store.data_dir().join(name);
        let key = fs::read_to_string(&file).unwrap().trim().to_owned();
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert!(server.log().contains(file.to_str().unwrap()) && !server.log().contains(&key));
        key
    });
    server.restart();
    server.with_key(&operator).get("/v1/tenants").expect(200);
    server.get("/v1/tenants").expect(401);
}

#[test]
fn a_wrong_or_missing_master_key_stops_the_start() {
    let setup = Setup::new(Db::Sqlite);
    setup.start().stop();
    assert_contains(&setup.clone().env("SIDECALL_MASTER_KEY", NEW_KEY).refusal(), "wrong master key");
    assert_contains(&setup.clone().env("SIDECALL_MASTER_KEY", "abc").refusal(), "64 hexadecimal digits");
    assert_contains(&setup.clone().without("SIDECALL_MASTER_KEY").refusal(), "the master key is missing");
    assert!(!setup.store.data_dir().join("master.key").exists());
    setup.start();
}

#[test]
#[ignore = "needs PostgreSQL: see scripts/with-postgres"]
fn a_shared_store_needs_both_keys() {
    for variable in ["SIDECALL_API_KEY", "SIDECALL_MASTER_KEY"] {
        assert_contains(&Setup::new(Db::Postgres).without(variable).refusal(), &format!("set {variable}"));
    }
}

fn rekey_keeps_keys_tokens_and_secrets(db: Db) {
    let (mut server, endpoint) = (Setup::new(db).start(), Endpoint::start());
    let tool = endpoint.tool("act", json!({"endpoint": {"headers": {"X-Key": "${KEY}"}}}));
    let tenant = Tenant::new(&server, "acme", json!({"config": [tool], "secrets": {"KEY": "kept"}}));
    let token = tenant.token("c");
    server.stop();

    assert_contains(&run(&mut server.setup.command(["rekey"])).expect(2).stderr, "SIDECALL_NEW_MASTER_KEY");
    let rekey = || run(server.setup.command(["rekey"]).env("SIDECALL_NEW_MASTER_KEY", NEW_KEY)).expect(0).stdout;
    assert_contains(&rekey(), "Encrypted 6 entries");
    assert_contains(&rekey(), "already");
    assert_contains(&server.setup.refusal(), "wrong master key");

    let server = server.setup.clone().env("SIDECALL_MASTER_KEY", NEW_KEY).start();
    for (number, key) in [(1, &tenant.api_key), (2, &token)] {
        server.with_key(key).run("act", json!({}));
        assert_eq!(endpoint.nth("/act", number).header("x-key"), Some("kept"));
    }
}

#[test]
fn rekey_replaces_the_key_file_and_may_be_cut_short_anywhere() {
    let setup = Setup::new(Db::Sqlite).without("SIDECALL_MASTER_KEY");
    let [file, next] = ["master.key", "master.key.next"].map(|name| setup.store.data_dir().join(name));
    assert_contains(&run(&mut setup.command(["rekey"])).expect(2).stderr, "no data folder");
    let mut server = setup.start();
    assert_contains(&run(&mut setup.command(["rekey"])).expect(2).stderr, "another sidecall");
    server.stop();

    // Cut short before the store was changed.
    fs::write(&next, NEW_KEY).unwrap();
    setup.start().stop();
    let old = fs::read(&file).unwrap();
    run(&mut setup.command(["rekey"])).expect(0);
    let new = fs::read(&file).unwrap();
    assert_ne!(old, new);

    // And after it.
    fs::rename(&file, &next).unwrap();
    fs::write(&file, old).unwrap();
    setup.start().stop();
    assert_eq!((fs::read(&file).unwrap(), next.exists()), (new, false));
}
