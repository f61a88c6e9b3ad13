//! What all commands owe to the shell around them: exit statuses, and reading flags and variables.

use crate::support::*;

#[test]
fn a_reader_that_left_does_not_change_the_exit_status() {
    let setup = Setup::new(Db::at_hand());
    for (name, text) in [("good.yaml", "tools: []"), ("bad.yaml", "tools: 3")] {
        std::fs::write(setup.store.folder.path().join(name), text).unwrap();
    }
    let cases = [("check good.yaml", 0), ("check bad.yaml", 2), ("check bad.yaml --json", 2), ("import bad.yaml", 2)];
    for (line, expected) in cases {
        let (_, unread) = std::io::pipe().unwrap();
        let status = setup.command(line.split(' ')).stdout(unread.try_clone().unwrap()).stderr(unread).status();
        assert_eq!(status.unwrap().code(), Some(expected), "{line}");
    }
}

#[test]
fn an_empty_variable_is_an_unset_one() {
    let names = "CONFIG DATA_DIR DATABASE ALLOW CA_FILE MAX_WAITING STOP_DELAY LOG_LEVEL LOG_FORMAT";
    let setup =
        names.split(' ').fold(Setup::new(Db::at_hand()), |setup, name| setup.env(&format!("SIDECALL_{name}"), ""));
    assert_eq!(setup.start().get("/readyz").status, 200);
    assert!(setup.store.folder.path().join(".sidecall").is_dir());
}

#[test]
fn a_server_listens_on_a_host_name() {
    let server = Setup::new(Db::at_hand()).flags(["--listen", "localhost:0"]).start();
    assert_eq!((server.address.ip().to_string().as_str(), server.get("/healthz").status), ("127.0.0.1", 200));
}
