//! A store that is in use, too new, damaged, full or slow.

use super::*;

on_both_stores!(a_store_from_a_newer_version_is_refused_untouched);

#[test]
fn a_second_process_is_kept_out_of_the_data_folder() {
    let (endpoint, server) = serving(Db::Sqlite, [("book", json!({}))]);
    let gate = endpoint.hold("/book", booked());
    let call = server.call("c");
    let running = call.begin("t1", "book", at(2));
    endpoint.nth("/book", 1);

    assert_contains(&server.setup.refusal(), "another sidecall");

    assert_has!(call.records()[0], {"outcome": "pending"});
    gate.open();
    assert_eq!(verdict(&running.result()), "ok");
}

fn a_store_from_a_newer_version_is_refused_untouched(db: Db) {
    let (_endpoint, mut server) = serving(db, [("book", json!({}))]);
    server.call("c").dispatch("t1", "book", at(2));
    server.stop();
    let store = server.setup.store.clone();
    store.execute("UPDATE counters SET value = value + 1 WHERE name = 'format'");
    let before = std::fs::read(store.sqlite_file()).ok();

    assert_contains(&server.setup.refusal(), "newer sidecall");

    assert!(std::fs::read(store.sqlite_file()).ok() == before);
    store.execute("UPDATE counters SET value = value - 1 WHERE name = 'format'");
    server.restart();
    assert_has!(server.call("c").dispatch("t1", "book", at(2)), {"replayed": true});
}

#[test]
fn a_file_that_is_no_store_is_refused_untouched() {
    let (setup, text) = (Setup::new(Db::Sqlite), "Somebody's notes. ".repeat(100));
    std::fs::create_dir(setup.store.data_dir()).unwrap();
    std::fs::write(setup.store.sqlite_file(), &text).unwrap();

    assert_contains(&setup.refusal(), "not a database");
    assert_eq!(std::fs::read_to_string(setup.store.sqlite_file()).unwrap(), text);
}

#[cfg(target_os = "linux")]
mod full_disk {
    use super::*;

    /// A write past the process's file size limit fails as one to a full disk does.
    fn limit_files(server: &Server, bytes: u64) {
        let (pid, (_, hard)) = (server.pid().try_into().unwrap(), rlimit::Resource::FSIZE.get().unwrap());
        rlimit::prlimit(pid, rlimit::Resource::FSIZE, Some((bytes.min(hard), hard)), None).unwrap();
    }

    fn free_the_disk(server: &Server) {
        limit_files(server, u64::MAX);
        until("the server to recover", || server.get("/readyz").status == 200);
    }

    #[test]
    fn nothing_is_sent_until_it_can_be_recorded() {
        let (endpoint, server) = serving(Db::Sqlite, [("book", json!({})), ("find", read(json!({})))]);
        let call = server.start_call(json!({}));
        limit_files(&server, 1);

        let refused = [call.dispatch("t1", "book", at(2)), server.run("book", at(2)), server.run("find", at(2))];

        for result in &refused {
            assert_has!(result, {"outcome": "failed", "error": {"code": "unavailable"}, "attempts": 0});
            assert_contains(&content(result)["error"].to_string(), "not sent");
        }
        assert_eq!((server.get("/healthz").status, server.get("/readyz").status), (200, 503));
        server.patch(&call.path(""), json!({"vars": {"lost": 1}})).expect(503);
        assert!(endpoint.all_seen().is_empty());

        free_the_disk(&server);
        assert_has!(call.dispatch("t1", "book", at(2)), {"outcome": "ok", "replayed": false});
        assert_eq!((call.vars(), endpoint.count("/book")), (json!({}), 1));
    }

    #[test]
    fn a_result_that_cannot_be_stored_is_returned_and_stored_later() {
        let (endpoint, mut server) = serving(Db::Sqlite, [("book", sets_id())]);
        let gate = endpoint.hold("/book", booked());
        let running = server.call("c").begin("t1", "book", at(2));
        endpoint.nth("/book", 1);
        limit_files(&server, 1);
        gate.open();

        let result = running.result();
        assert_has!(result, {"outcome": "ok", "content": r#"{"id":"B-7"}"#});
        assert_contains(&result["warnings"].to_string(), "store");

        free_the_disk(&server);
        assert_has!(server.record(&result), {"outcome": "ok", "warnings": []});
        server.restart();
        let call = server.call("c");
        assert_has!(call.dispatch("t1", "book", at(2)), {"outcome": "ok", "replayed": true});
        assert_eq!((call.vars(), endpoint.count("/book")), (json!({"id": "B-7"}), 1));
    }

    #[test]
    fn a_timeout_that_could_not_be_stored_still_stops_the_repeat() {
        let (endpoint, server) = serving(Db::Sqlite, [("book", json!({"timeout": 2}))]);
        let gate = endpoint.hold("/book", booked());
        let call = server.call("c");
        let running = call.begin("t1", "book", at(2));
        endpoint.nth("/book", 1);
        limit_files(&server, 1);
        let early = running.result();
        assert_eq!(verdict(&early), "unknown timeout");
        gate.open();

        free_the_disk(&server);
        server.record(&early);

        assert_has!(call.dispatch("t2", "book", at(2)), {"outcome": "ok", "replayed": true});
        assert_eq!(endpoint.count("/book"), 1);
    }

    #[test]
    fn a_cancel_that_could_not_be_stored_still_stops_the_repeat() {
        let (endpoint, server) = serving(Db::Sqlite, [("book", json!({}))]);
        let call = server.call("c");
        call.dispatch("t1", "book", at(2));
        limit_files(&server, 1);
        server.post(&call.path("/cancel"), json!({"tool_call_id": "t1"})).expect(503);

        free_the_disk(&server);

        assert_has!(call.dispatch("t2", "book", at(2)), {"outcome": "ok", "replayed": true});
        assert_eq!(endpoint.count("/book"), 1);
    }

    #[test]
    fn a_cancel_that_could_not_be_stored_still_answers_the_waiter() {
        let (endpoint, server) = serving(Db::Sqlite, [("book", json!({"timeout": 120}))]);
        endpoint.on("/book", [Reply::silence()]);
        let call = server.call("c");
        let running = call.begin("t1", "book", at(2));
        endpoint.nth("/book", 1);
        limit_files(&server, 1);

        server.post(&call.path("/cancel"), json!({"tool_call_id": "t1"})).expect(503);

        assert_eq!(verdict(&running.result()), "unknown cancelled");
    }
}

/// Commits that go through only after whoever made them has stopped waiting.
mod slow_commits {
    use super::*;

    /// Delays the next change to a call's row.
    fn slow_down(store: &Store) {
        store.execute(
            "CREATE SEQUENCE changes;
             CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS
                 $$ BEGIN IF nextval('changes') = 1 THEN PERFORM pg_sleep(2); END IF; RETURN NEW; END $$;
             CREATE TRIGGER dawdle BEFORE INSERT OR UPDATE ON calls FOR EACH ROW EXECUTE FUNCTION dawdle()",
        );
    }

    #[test]
    #[ignore = "needs PostgreSQL: see scripts/with-postgres"]
    fn a_result_that_was_to_be_replayed_stays_unheard() {
        let (endpoint, server) = serving(Db::Postgres, [("book", json!({"timeout": 1}))]);
        let call = server.call("c");
        call.dispatch("t1", "book", at(2));
        call.cancel("t1");
        slow_down(&server.setup.store);

        assert_eq!(verdict(&call.dispatch("t2", "book", at(2))), "failed unavailable");
        // It is answered after the commits before it.
        call.set(json!({"later": true}));

        assert_has!(call.dispatch("t3", "book", at(2)), {"outcome": "ok", "replayed": true});
        assert_eq!(endpoint.count("/book"), 1);
    }

    #[test]
    #[ignore = "needs PostgreSQL: see scripts/with-postgres"]
    fn a_call_whose_client_left_still_runs_its_starting_tools() {
        let (endpoint, server) = serving(Db::Postgres, [("find", json!({"on_call_start": true}))]);
        slow_down(&server.setup.store);

        let starting = server.request("POST", "/v1/calls").json(json!({"call_id": "c"})).begin();
        server.setup.store.execute(
            "DO $$ BEGIN WHILE NOT (SELECT is_called FROM changes) LOOP PERFORM pg_sleep(0.01); END LOOP; END $$",
        );
        drop(starting);

        endpoint.nth("/find", 1);
        server.post("/v1/calls", json!({"call_id": "c"})).expect(200);
    }
}
