use crate::world::*;

const TAGGED: [(&str, &str); 2] = [CACHEABLE, ("surrogate-key", "post:5")];

#[tokio::test(start_paused = true)]
async fn concurrent_misses_share_one_fetch_even_if_its_leader_hangs_up() {
    let world = World::answering(&TAGGED);
    world.origin.hold();
    let leader = world.begin_get("/a").await;
    let waiters = [world.begin_get("/a").await, world.begin_get("/a").await];
    leader.abort();
    world.origin.release().await;
    for waiter in waiters {
        let got = waiter.await.unwrap();
        assert_eq!((got.text(), got.cache()), ("v1", "fwd=uri-miss; collapsed; stored"));
    }
    assert_eq!(world.origin.count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_purge_during_a_fetch_keeps_the_old_page_from_the_store_and_from_later_requests() {
    let world = World::answering(&[TAGGED[0], TAGGED[1], ("cdn-cache-control", "max-age=60")]);
    world.origin.hold();
    let early = world.begin_get("/a").await;
    world.purge_tag("post:5");
    let late = world.begin_get("/a").await;
    world.origin.release().await;

    let early = early.await.unwrap();
    assert_eq!((early.text(), early.header("cache-control")), ("v1", Some("private, no-store")));
    assert_eq!((early.header("cdn-cache-control"), early.header("surrogate-key")), (None, None));
    assert_eq!(late.await.unwrap().text(), "v2");
    assert_eq!(world.get("/a").await.text(), "v2");
}

#[tokio::test(start_paused = true)]
async fn a_purge_of_another_tag_does_not_disturb_a_fetch() {
    let world = World::answering(&TAGGED);
    world.origin.hold();
    let request = world.begin_get("/a").await;
    world.purge_tag("post:6");
    world.origin.release().await;
    assert_eq!(request.await.unwrap().header("cache-control"), Some(CACHEABLE.1));
    assert!(world.get("/a").await.is_hit());
}

#[tokio::test(start_paused = true)]
async fn a_storm_of_purges_starves_nobody() {
    let world = World::answering(&TAGGED);
    world.origin.hold();
    world.begin_get("/a").await;
    let waiters = [world.begin_get("/a").await, world.begin_get("/a").await];
    for _ in 0..2 {
        world.purge_tag("post:5");
        world.origin.release_one(0).await;
    }
    for waiter in waiters {
        let got = waiter.await.unwrap();
        assert_eq!((got.text(), got.header("cache-control")), ("v2", Some("private, no-store")));
    }
}

#[tokio::test(start_paused = true)]
async fn a_304_that_crosses_a_purge_does_not_revive_the_page() {
    let world = World::answering(&[TAGGED[0], TAGGED[1], ("etag", "\"e\"")]);
    world.get("/a").await;
    pass(61).await;
    world.origin.answers(304, &[CACHEABLE]);
    world.origin.hold();
    world.begin_get("/a").await;
    world.purge_tag("post:5");
    world.origin.answers(200, &TAGGED);
    world.origin.release().await;
    assert_eq!(world.get("/a").await.text(), "v3");
    assert_eq!(world.origin.last().header("if-none-match"), None);
}

#[tokio::test(start_paused = true)]
async fn waiters_for_a_private_answer_each_get_their_own_at_once() {
    let world = World::answering(&[("cache-control", "private")]);
    world.origin.hold();
    let requests = [world.begin_get("/me").await, world.begin_get("/me").await, world.begin_get("/me").await];
    world.origin.release_one(0).await;
    assert_eq!(world.origin.count(), 3, "the waiters do not queue behind each other");
    world.begin_get("/me").await;
    assert_eq!(world.origin.count(), 4, "nor does a later request wait");
    world.origin.release().await;
    let mut bodies = Vec::new();
    for request in requests {
        bodies.push(request.await.unwrap().text().to_owned());
    }
    bodies.sort();
    assert_eq!(bodies, ["v1", "v2", "v3"]);
}

#[tokio::test(start_paused = true)]
async fn a_waiter_for_another_variant_fetches_its_own() {
    let world = World::answering(&[CACHEABLE, ("vary", "rsc")]);
    world.origin.hold();
    world.begin("GET", "/a", &[("rsc", "1")]).await;
    let waiters = [world.begin_get("/a").await, world.begin_get("/a").await];
    world.origin.release_one(0).await;
    world.origin.release().await;
    for waiter in waiters {
        assert_eq!(waiter.await.unwrap().text(), "v2");
    }
}
