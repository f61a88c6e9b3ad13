//! What the API cannot reach or wait for. Two directories on one store stand for two nodes.

use std::collections::BTreeMap;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use sidecall_core::id::Id;

use super::contents::{Contents, Definition};
use super::index::{State, Update};
use super::refresh::STALE_AFTER;
use super::*;
use crate::store::Entry;

const OPERATOR: &str = "the operator's key";
const HOUR: Duration = Duration::from_secs(60 * 60);

fn master_key() -> MasterKey {
    "ab".repeat(32).parse().unwrap()
}

async fn open(store: &Arc<Store>, master_key: MasterKey, operator_key: &str) -> Result<Directory> {
    let (egress, allow) = (Egress::new(None).unwrap(), Allow::default());
    Directory::open(store.clone(), Setup { operator_key: operator_key.to_owned(), master_key, egress, allow }).await
}

async fn node() -> Directory {
    open(&Arc::new(Store::in_memory().await.unwrap()), master_key(), OPERATOR).await.unwrap()
}

impl Directory {
    async fn another_node(&self) -> Self {
        open(&self.store, master_key(), OPERATOR).await.unwrap()
    }

    async fn set_up(&self, settings: Value) -> Option<Credentials> {
        self.put_tenant(Some("acme"), serde_json::from_value(settings).unwrap()).await.unwrap().1
    }

    async fn with_acme() -> (Self, Credentials) {
        let directory = node().await;
        let credentials = directory.set_up(json!({"name": "Acme"})).await.unwrap();
        (directory, credentials)
    }

    fn acme(&self) -> Arc<Tenant> {
        self.index.load().with_id("acme").unwrap().tenant.clone()
    }

    fn offered(&self, agent: Option<&str>) -> Vec<String> {
        self.acme().tools.offered(agent).map(|tool| format!("{}: {}", tool.name, tool.description)).collect()
    }

    /// Stores what a laxer version of sidecall might have.
    async fn store_unchecked(&self, edit: impl Fn(&mut Contents)) {
        let old = self.account(&self.acme()).unwrap();
        let mut contents = old.contents.clone();
        edit(&mut contents);
        assert!(self.save("acme", Some(&old), contents, old.compiled.clone()).await.unwrap());
    }
}

/// Nothing here dispatches, so the port is never dialled.
fn tool(name: &str, description: &str) -> Value {
    json!({"function": {"name": name, "description": description}, "endpoint": {"url": "http://127.0.0.1:1/"}})
}

#[test]
fn a_ciphertext_opens_only_with_its_key_in_its_place() {
    let (key, tenant) = (master_key(), TenantKey(7));
    let sealed = key.seal(tenant, "secret/A", "hunter2");
    assert_eq!(key.open(tenant, "secret/A", &sealed).unwrap(), "hunter2");
    assert_ne!(sealed, key.seal(tenant, "secret/A", "hunter2"));
    assert!(key.open(TenantKey(8), "secret/A", &sealed).is_err() && key.open(tenant, "secret/B", &sealed).is_err());
    assert!(matches!(MasterKey::random().open(tenant, "secret/A", &sealed), Err(DirectoryError::WrongMasterKey)));
    for at in 0..sealed.len() {
        let mut altered = sealed.clone();
        altered[at] ^= 1;
        assert!(
            key.open(tenant, "secret/A", &altered).is_err() && key.open(tenant, "secret/A", &sealed[..at]).is_err()
        );
    }
}

#[tokio::test]
async fn a_change_keeps_whatever_it_does_not_touch() {
    let (directory, _) = Directory::with_acme().await;
    let file = json!([tool("a", "plain"), tool("b", "${WORD}")]);
    directory.put_config(&directory.acme(), file, [("WORD".into(), "old".into())].into(), false).await.unwrap();
    let before = directory.acme();

    directory.put_secret(&before, "WORD", "new".into()).await.unwrap();
    directory.put_tool(&before, "c", tool("c", "added")).await.unwrap();
    let after = directory.acme();
    assert_eq!(directory.offered(None), ["a: plain", "b: new", "c: added"]);
    assert!(Arc::ptr_eq(&before.tools.tools["a"], &after.tools.tools["a"]));
    assert!(Arc::ptr_eq(&before.limiter, &after.limiter));

    directory.set_up(json!({"name": "Acme", "limits": {"in_flight": 3}})).await;
    let limited = directory.acme();
    assert!(!Arc::ptr_eq(&after.limiter, &limited.limiter) && Arc::ptr_eq(&after.tools, &limited.tools));
    assert!(Arc::ptr_eq(&before.circuits, &limited.circuits) && Arc::ptr_eq(&before.meters, &limited.meters));
}

#[tokio::test]
async fn random_changes_on_two_nodes_come_to_what_a_fresh_start_loads() {
    let (first, _) = Directory::with_acme().await;
    let nodes = [first.another_node().await, first];
    let (mut random, mut accepted) = (StdRng::seed_from_u64(4), 0);
    for step in 0..300 {
        let node = &nodes[random.random_range(0..2)];
        let [name, other] = [(); 2].map(|()| format!("t{}", random.random_range(0..5)));
        let (tenant, secret) = (node.acme(), format!("S{}", random.random_range(0..3)));
        let outcome = match random.random_range(0..10) {
            0..3 => node.put_tool(&tenant, &name, tool(&name, &format!("${{{secret}}}"))).await.map(drop),
            3 => node.put_tool(&tenant, &name, tool(&name, &step.to_string())).await.map(drop),
            4 => node.delete_tool(&tenant, &name).await,
            5..8 => node.put_secret(&tenant, &secret, step.to_string()).await,
            8 => node.delete_secret(&tenant, &secret).await,
            _ => {
                let file = json!({"tools": [tool(&name, "x"), tool(&other, "y")], "agents": {"desk": [other]}});
                node.put_config(&tenant, file, BTreeMap::new(), false).await.map(drop)
            }
        };
        accepted += usize::from(outcome.is_ok());
        let view = |node: &Directory| {
            let tenant = node.acme();
            let secrets = json!(node.secrets(&tenant).unwrap());
            assert_eq!(node.mistakes(&tenant), []);
            (
                node.config(&tenant).unwrap(),
                secrets,
                node.offered(None),
                node.offered(Some("desk")),
                tenant.tools.notes().to_vec(),
            )
        };
        assert_eq!(view(node), view(&node.another_node().await), "after step {step}");
    }
    assert!((150..300).contains(&accepted), "{accepted} changes were accepted");
}

#[tokio::test]
async fn each_old_signing_secret_drops_out_after_its_own_72_hours() {
    let (directory, first) = Directory::with_acme().await;
    let (tenant, now) = (directory.acme(), directory.store.now());
    let second = directory.rotate_signing_secret(&tenant).await.unwrap();
    let third = directory.change(&tenant, |draft| draft.contents.profile_mut().rotate(now + HOUR * 24)).await.unwrap();
    let all = [first.signing_secret, second, third];
    directory.put_tool(&tenant, "a", tool("a", "")).await.unwrap();

    for (hours, expired) in [(71, 0), (73, 1), (97, 2), (10_000, 2)] {
        let (compiled, held) = (directory.acme().tools.clone(), directory.account(&tenant).unwrap());
        directory.drop_expired_secrets(now + HOUR * hours).await.unwrap();
        let left = directory.another_node().await.account(&tenant).unwrap().contents.profile.signing_secrets();
        assert_eq!(left, all[expired..]);
        let is_compiled_anew = !Arc::ptr_eq(&compiled.tools["a"], &directory.acme().tools.tools["a"]);
        assert_eq!(is_compiled_anew, left != held.contents.profile.signing_secrets());
    }
}

#[tokio::test]
async fn tools_that_no_longer_compile_are_kept_and_can_be_mended_one_by_one() {
    let (old, _) = Directory::with_acme().await;
    let tools = [tool("a", "${GONE}"), tool("b", "fine"), tool("c", "${ALSO_GONE}")];
    let file = json!({"agents": {"desk": ["a", "b"]}, "tools": tools});
    old.store_unchecked(|contents| contents.set_file(file.clone()).unwrap()).await;

    let directory = old.another_node().await;
    let tenant = directory.acme();
    assert_eq!(directory.offered(Some("desk")), ["b: fine"]);
    assert_eq!(directory.config(&tenant).unwrap(), file);
    let pointers: Vec<_> = directory.mistakes(&tenant).into_iter().map(|mistake| mistake.pointer).collect();
    assert_eq!(pointers, ["/tools/0/function/description", "/tools/2/function/description"]);

    directory.create_key(&tenant, Scope::Dispatch, None).await.unwrap();
    assert!(directory.put_tool(&tenant, "b", tool("b", "${GONE}")).await.is_err());
    directory.put_tool(&tenant, "a", tool("a", "mended")).await.unwrap();
    directory.put_secret(&tenant, "ALSO_GONE", "back".into()).await.unwrap();
    assert_eq!(directory.offered(None), ["a: mended", "b: fine", "c: back"]);
    assert_eq!(directory.mistakes(&tenant), []);
}

#[tokio::test]
async fn settings_that_no_longer_compile_purge_no_record_early() {
    let (old, _) = Directory::with_acme().await;
    let settings = json!({"retention_days": 400, "record": "metadata", "no_longer_a_key": 1});
    old.store_unchecked(|contents| contents.settings = Definition::of(&settings, 0).unwrap()).await;
    let tenant = old.another_node().await.acme();
    assert!(tenant.tools.retention_days >= 400 && tenant.is_forgetful());
}

#[tokio::test]
async fn a_receiver_is_not_taken_for_removed_while_its_tenant_fails_to_load() {
    let (directory, _) = Directory::with_acme().await;
    let file = json!({"notifications": [{"url": "http://127.0.0.1:1/audit", "dialect": "unsigned"}]});
    directory.put_config(&directory.acme(), file, BTreeMap::new(), false).await.unwrap();
    let tenant = directory.acme();
    let queue = Queue { tenant: tenant.key, receiver: tenant.tools.notifications[0].key.clone() };
    assert!(!directory.has_removed(&queue));
    assert!(directory.has_removed(&Queue { receiver: "another".into(), ..queue.clone() }));

    let settings = json!({"no_longer_a_key": 1});
    directory.store_unchecked(|contents| contents.settings = Definition::of(&settings, 0).unwrap()).await;
    assert!(!directory.another_node().await.has_removed(&queue));

    let sealed = Some(master_key().seal(tenant.key, "another place", ""));
    let (damaged, standing) =
        (Entry { name: "secret/A".into(), position: 0, sealed }, directory.standing().await.unwrap());
    directory.store.commit(directory.store.of(tenant.key).save_tenant(standing, "acme", vec![damaged])).await.unwrap();
    let other = directory.another_node().await;
    assert!(other.get(tenant.key).is_none() && !other.has_removed(&queue));

    other.delete_tenant("acme").await.unwrap();
    assert!(other.has_removed(&queue));
}

#[tokio::test]
async fn a_slow_load_cannot_bring_a_deleted_tenant_back() {
    let (directory, _) = Directory::with_acme().await;
    let old = directory.account(&directory.acme()).unwrap();
    directory.delete_tenant("acme").await.unwrap();
    // Its own mark holds it off at first, and after a refresh the revision that the node has seen.
    for _ in 0..2 {
        let state = State::served("acme", old.contents.clone(), old.compiled.clone());
        directory.publish(Update { key: old.tenant.key, revision: old.revision, state });
        assert!(directory.get(old.tenant.key).is_none());
        directory.refresh().await.unwrap();
    }
}

#[tokio::test]
async fn an_edit_keeps_what_another_node_has_just_changed() {
    let (directory, _) = Directory::with_acme().await;
    let tenant = directory.acme();
    directory.another_node().await.put_tool(&tenant, "a", tool("a", "theirs")).await.unwrap();
    let editing = directory.edit_config(&tenant, BTreeMap::new(), |mut file, _| {
        file["tools"].as_array_mut().unwrap().push(tool("b", "ours"));
        Ok(file)
    });
    editing.await.unwrap();
    assert_eq!(directory.offered(None), ["a: theirs", "b: ours"]);
}

#[tokio::test]
async fn a_tenant_that_is_made_again_inherits_nothing() {
    let (directory, first) = Directory::with_acme().await;
    let (other, old) = (directory.another_node().await, directory.acme());
    let token = directory.call_token(&old, "c", Id(1));
    directory.delete_tenant("acme").await.unwrap();
    let second = directory.set_up(json!({"name": "Acme again"})).await.unwrap();

    other.refresh().await.unwrap();
    for node in [&directory, &other] {
        assert_ne!(node.acme().key, old.key);
        assert!(node.authenticate(&first.api_key).is_none() && node.authenticate(&token).is_none());
        assert_eq!(node.authenticate(&second.api_key).unwrap().tenant.key, node.acme().key);
        assert!(matches!(node.put_tool(&old, "a", tool("a", "")).await, Err(DirectoryError::Missing("tenant", _))));
    }
}

#[tokio::test]
async fn a_session_works_on_every_node_and_dies_with_its_key() {
    let (directory, _) = Directory::with_acme().await;
    let (view, key) = directory.create_key(&directory.acme(), Scope::Metrics, None).await.unwrap();
    let [session, operators] = [&key, OPERATOR].map(|key| directory.session_for(key).unwrap());
    let other = directory.another_node().await;
    assert!(matches!(other.authenticate_session(&session).unwrap().grant, Grant::Key(Scope::Metrics)));
    assert!(matches!(other.authenticate_session(&operators).unwrap().grant, Grant::Operator));

    other.revoke_key(&other.acme(), &view.id).await.unwrap();
    assert!(other.authenticate_session(&session).is_none());
    let replaced = open(&directory.store, master_key(), "another key").await.unwrap();
    assert!(replaced.authenticate_session(&operators).is_none());
}

#[tokio::test]
async fn a_token_cannot_be_altered_or_pass_for_a_session() {
    let directory = node().await;
    let default = directory.authenticate(OPERATOR).unwrap().tenant;
    // It says just what the operator's session would.
    let token = directory.call_token(&default, "", Id(i64::MAX));
    assert!(directory.authenticate(&token).is_some() && directory.session_for(&token).is_none());
    assert!(directory.authenticate_session(token.strip_prefix(signed::TOKEN_PREFIX).unwrap()).is_none());
    for at in 0..token.len() {
        let other_letter = if &token[at..=at] == "A" { "B" } else { "A" };
        assert!(directory.authenticate(&[&token[..at], other_letter, &token[at + 1..]].concat()).is_none());
        assert!(directory.authenticate(&token[..at]).is_none());
    }
}

#[tokio::test]
async fn a_node_that_is_out_of_touch_for_long_honours_only_the_operator() {
    let (directory, made) = Directory::with_acme().await;
    let session = directory.session_for(&made.api_key).unwrap();
    for (blind_for, honoured) in [(STALE_AFTER / 2, true), (STALE_AFTER, false), (Duration::ZERO, true)] {
        directory.note_blindness(blind_for);
        assert_eq!(matches!(directory.admit(&made.api_key).await, Err(DirectoryError::Stale)), !honoured);
        assert_eq!(directory.authenticate_session(&session).is_some(), honoured);
        assert!(directory.admit(OPERATOR).await.is_ok());
    }
}

#[tokio::test]
async fn a_node_with_the_old_master_key_serves_on_and_writes_nothing() {
    let (old, made) = Directory::with_acme().await;
    let new_key = MasterKey::random();
    rekey(&old.store, &master_key(), &new_key).await.unwrap();

    old.refresh().await.unwrap();
    assert!(old.authenticate(&made.api_key).is_some());
    assert!(matches!(old.put_secret(&old.acme(), "A", "1".into()).await, Err(DirectoryError::WrongMasterKey)));
    assert!(matches!(open(&old.store, master_key(), OPERATOR).await, Err(DirectoryError::WrongMasterKey)));

    let new = open(&old.store, new_key, OPERATOR).await.unwrap();
    new.put_secret(&new.acme(), "A", "1".into()).await.unwrap();
    assert!(matches!(old.refresh().await, Err(DirectoryError::WrongMasterKey)));
}
