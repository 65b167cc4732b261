//! A site's origin works on so many requests at most, and the others wait.

use model::SiteName;
use purgeboard_isr::{GatewayOptions, limits};
use tokio::task::JoinHandle;

use crate::world::*;

async fn flood(world: &World, count: usize, url: impl Fn(usize) -> String) -> Vec<JoinHandle<Got>> {
    let ask = |n| world.ask("GET", &url(n), &[]);
    let requests =
        (0..count).map(ask).map(|answer| tokio::spawn(async { Got::read(answer.await).await })).collect();
    settle().await;
    requests
}

#[tokio::test(start_paused = true)]
async fn a_cold_start_queues_under_the_cap_and_nobody_is_refused() {
    let world = World::new(TTL);
    world.origin.hold();
    let requests = flood(&world, 5_000, |n| format!("/{}/{n}", n % 7)).await;
    assert_eq!(world.origin.count(), 256);
    world.origin.release().await;
    for request in requests {
        assert_eq!(request.await.unwrap().status, 200);
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_route_leaves_room_for_the_others_and_for_other_sites() {
    let slow_ones: [fn(usize) -> String; 4] = [
        |n| format!("/slow/{n}"),
        |n| format!("/api/slow/{n}"),
        |n| format!("/?s={n}"),
        |n| format!("/slow-{n}"),
    ];
    for slow in slow_ones {
        let mut other = rules(TTL);
        other.hosts = strings(&["other.test"]);
        let sites = vec![(SiteName::default(), rules(TTL)), ("other".parse().unwrap(), other)];
        let world = World::with(sites, GatewayOptions::default());
        world.origin.hold();
        flood(&world, 1_000, slow).await;
        let before = world.origin.count();
        world.begin_get("/api/quick").await;
        world.begin_get(if slow(0).starts_with("/?") { "/a" } else { "/" }).await;
        world.begin("GET", &slow(0), &[("host", "other.test")]).await;
        assert_eq!(world.origin.count(), before + 3, "{}", slow(0));
    }
}

#[tokio::test(start_paused = true)]
async fn past_the_queue_a_request_is_refused_at_once_and_the_origin_is_not_blamed() {
    let rules = purgeboard_isr::Rules { origin_concurrency: 1, ..rules(TTL) };
    let options = GatewayOptions { store_size: 1 << 30, ..GatewayOptions::default() };
    let world = World::with(vec![(SiteName::default(), rules)], options);
    world.origin.hold();
    flood(&world, limits::ORIGIN_QUEUE + 1, |n| format!("/{n}/a")).await;
    let refused = world.begin_get("/late/a").await;
    assert!(refused.is_finished());
    let refused = refused.await.unwrap();
    assert_eq!((refused.status, refused.header("retry-after"), world.origin.count()), (503, Some("1"), 1));
    world.origin.release().await;
    assert_eq!(world.get("/late/a").await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn a_render_that_streams_keeps_its_turn_and_an_event_stream_does_not() {
    for (headers, reach_the_origin) in [(&[CACHEABLE], 1), (&[("content-type", "text/event-stream")], 2)] {
        let world = World::ruled("", |rules| rules.origin_concurrency = 1);
        let mut trickles = world.origin.trickles(headers);
        flood(&world, 2, |n| format!("/{n}")).await;
        let trickle = trickles.recv().await.unwrap();
        trickle.send(Ok(vec![0; 100_000].into())).unwrap();
        pass(1).await;
        assert_eq!(world.origin.count(), reach_the_origin);
    }
}

#[tokio::test(start_paused = true)]
async fn queued_requests_with_large_heads_are_refused_before_they_fill_memory() {
    let (world, long) = (World::ruled(TTL, |rules| rules.origin_concurrency = 1), "x".repeat(60_000));
    world.origin.hold();
    let requests = flood(&world, 700, |n| format!("/a?{n}{long}")).await;
    assert!(requests.iter().filter(|request| request.is_finished()).count() > 100);
    assert!(world.gateway.store().held_outside() <= 128 << 20);
}
