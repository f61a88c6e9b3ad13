use futures_util::FutureExt;

use super::*;

async fn with_call() -> Calls {
    let calls = Calls::open(Arc::new(Store::in_memory().await.unwrap())).await.unwrap();
    let start = |now| Call::start(Default::default(), None, false, now);
    calls.get(TenantKey::DEFAULT, "c").update(Which::OrStart(&start), |_| ()).await.unwrap();
    calls
}

#[tokio::test]
async fn a_change_wakes_its_waiters_even_if_its_maker_leaves_before_it_is_stored() {
    let calls = with_call().await;
    let handle = calls.get(TenantKey::DEFAULT, "c");

    let cancel = handle.update(Which::Existing, |edit| edit.call.cancel(Some("t"), edit.now));
    assert!(cancel.now_or_never().is_none());

    assert_eq!(handle.interrupted().count(), 1);
    let cancelled = handle.update(Which::Existing, |edit| edit.call.is_cancelled(Some("t"), Default::default()));
    assert!(cancelled.await.unwrap());
}

#[tokio::test]
async fn a_purged_call_is_not_served_from_the_cache() {
    let calls = with_call().await;
    let moment = calls.store.now() + std::time::Duration::from_secs(1);

    calls.distrust_before(moment);
    while calls.store.of(TenantKey::DEFAULT).purge_before(moment).await.unwrap() {}

    let found = calls.get(TenantKey::DEFAULT, "c").update(Which::Existing, |_| ()).await;
    assert!(matches!(found, Err(CallError::Missing)));
}
