use std::time::Duration;

use http::Request;
use kit::{Engine, Reply, eventually};
use model::*;

use crate::world::*;

async fn a_receipt_has_actor_reason_duration_and_an_exact_count(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    for page in 0..30 {
        replica.get(&format!("/blog/{page}")).await;
    }
    replica.get("/about").await;
    let bust = NewBust {
        prefixes: strings(&["/blog/"]),
        urls: strings(&["/none"]),
        reason: "Typo".into(),
        ..NewBust::default()
    };
    let receipt = replica.bust(Command::Bust(bust)).await;

    assert_eq!((receipt.actor.as_str(), receipt.reason.as_str()), ("on-call", "Typo"));
    assert_eq!(
        receipt.duration_ms,
        Some((receipt.confirmed_at.unwrap() - receipt.accepted_at).num_milliseconds())
    );
    let pages = receipt.pages.unwrap();
    assert_eq!(
        (pages.count, pages.sample.len(), pages.unmatched_urls),
        (30, Pages::SAMPLE, strings(&["/none"]))
    );
    let [delivery] = &receipt.deliveries[..] else { panic!("{:?}", receipt.deliveries) };
    assert_eq!(
        (delivery.layer, delivery.target.as_str(), delivery.state),
        (Layer::Replica, "one", DeliveryState::Confirmed)
    );
    assert_eq!(replica.bust(Command::Flush(NewFlush::default())).await.pages.unwrap().sample, ["/about"]);
}

async fn a_bust_is_confirmed_only_once_every_replica_has_applied_it(engine: Engine) {
    let world = World::new(engine).await;
    let (one, two) = (world.start("one").await, world.start("two").await);
    assert_eq!((one.get("/a").await, two.get("/a").await), ("v1".into(), "v2".into()));
    let receipt = one.bust(purge("page:a")).await;
    assert_eq!(two.get("/a").await, "v3");
    assert_eq!(
        receipt.deliveries.iter().map(|delivery| delivery.target.as_str()).collect::<Vec<_>>(),
        ["one", "two"]
    );

    two.stop().await;
    assert_eq!(
        one.bust(purge("page:a")).await.deliveries.len(),
        1,
        "a replica that has left is not waited for"
    );
}

async fn lists_filter_and_page_without_losing_a_receipt(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    let mut purges = Vec::new();
    for n in 0..7 {
        purges.insert(0, replica.bust(purge(&format!("post:{}", n % 2))).await.id);
    }
    let withdrawal = receipt_of(
        replica.execute_as(&caller("editor", Role::Operator), withdraw_url("/a"), None).await.unwrap(),
    );
    replica.settled(&withdrawal).await;

    let list = async |query: BustsQuery| {
        let (mut ids, mut cursor) = (Vec::new(), None);
        loop {
            let window = replica
                .0
                .receipts
                .list(&admin(), &BustsQuery { cursor, limit: Some(2), ..query.clone() })
                .await
                .unwrap();
            ids.extend(window.items.into_iter().map(|receipt| receipt.id));
            cursor = window.next;
            if cursor.is_none() {
                return ids;
            }
        }
    };
    let all = BustsQuery::default;
    assert_eq!(list(BustsQuery { kind: Some(BustKind::Bust), ..all() }).await, purges);
    assert_eq!(
        list(BustsQuery { tag: Some("post%3A0".into()), ..all() }).await,
        purges.iter().step_by(2).cloned().collect::<Vec<_>>()
    );
    assert_eq!(list(BustsQuery { actor: Some("editor".into()), ..all() }).await, [withdrawal.id]);
    assert_eq!(list(BustsQuery { state: Some(ReceiptState::Confirmed), ..all() }).await.len(), 8);
    assert!(list(BustsQuery { state: Some(ReceiptState::Partial), ..all() }).await.is_empty());
}

async fn an_origins_group_invalidation_is_a_recorded_bust(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    replica.get("/a").await;
    world.origin.script(|request| Reply::page(request, "new").with("cache-group-invalidation", "\"page:a\""));
    replica.answer(Request::post("/admin/save")).await;
    let receipt =
        eventually!(replica.0.receipts.list(&admin(), &BustsQuery::default()).await.unwrap().items.pop());
    assert_eq!((receipt.actor.as_str(), &receipt.tags[..]), ("origin:default", &strings(&["page:a"])[..]));
    replica.settled(&receipt).await;
    assert_eq!(replica.get("/a").await, "new");

    futures_util::future::join_all((0..50).map(|_| replica.answer(Request::post("/admin/save")))).await;
    assert!(world.count("busts").await < 10, "invalidations are merged");
}

async fn changed_rules_are_recorded_and_purge_what_they_affect(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    replica.get("/a").await;
    assert!(replica.0.change_rules(&world.site.name, world.rules(None)).await.is_empty());
    assert_eq!(replica.get("/a").await, "v1");

    let changes = replica.0.change_rules(&world.site.name, world.rules(Some(Duration::from_secs(60)))).await;
    assert_eq!(changes, ["*: ttl went from the origin's to 1m"]);
    eventually!(replica.get("/a").await != "v1");
    assert_eq!((world.count("events WHERE topic = 'config'").await, world.count("busts").await), (1, 1));
}

async fn an_origin_outage_is_one_record_that_ends_with_no_visitor(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    let outages = async || replica.0.outages.list(&admin(), &ListQuery::default()).await.unwrap().items;
    world.origin.script(|_| Reply::new(503, ""));
    for page in 0..20 {
        assert_eq!(replica.get(&format!("/{page}")).await, "503");
    }
    let open = eventually!(outages().await.pop());
    assert_eq!((open.dependency, open.replica.as_str(), open.ended_at), (Dependency::Origin, "one", None));

    world.origin.script(|_| Reply::new(200, ""));
    let ended = eventually!(outages().await.pop().filter(|outage| outage.ended_at.is_some()));
    assert_eq!(
        (ended.id, ended.failures, ended.cause.as_str()),
        (open.id, 20, "answered 503 Service Unavailable")
    );
    assert_eq!(world.count("events WHERE topic = 'outage'").await, 2);
}

kit::on_both_databases!(
    a_receipt_has_actor_reason_duration_and_an_exact_count,
    a_bust_is_confirmed_only_once_every_replica_has_applied_it,
    lists_filter_and_page_without_losing_a_receipt,
    an_origins_group_invalidation_is_a_recorded_bust,
    changed_rules_are_recorded_and_purge_what_they_affect,
    an_origin_outage_is_one_record_that_ends_with_no_visitor,
);
