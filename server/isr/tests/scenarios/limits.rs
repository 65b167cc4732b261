use bytes::Bytes;
use futures_util::stream;
use http_body_util::StreamBody;
use hyper::body::Frame;
use model::SiteName;
use names::SelectionError;
use purgeboard_isr::{GatewayOptions, full, limits, streamed};

use crate::world::*;

fn world_with(options: GatewayOptions) -> World {
    World::with(
        vec![(SiteName::default(), rules(r#"{ path = "/{slug}", ttl = "1h", tags = ["{slug}"] }"#))],
        options,
    )
}

#[tokio::test(start_paused = true)]
async fn memory_stays_within_the_store_size_and_a_hot_page_outlives_a_scan() {
    let world = world_with(GatewayOptions { store_size: 200_000, ..GatewayOptions::default() });
    world.origin.script(|_| reply_with(200, &[], full(vec![0; 2_000])));
    world.hits(&["/hot", "/hot"]).await;
    for page in 0..1_000 {
        world.get(&format!("/{page}")).await;
        assert!(world.gateway.store().held().1 <= 200_000);
        assert!(page % 10 != 0 || world.get("/hot").await.is_hit(), "after {page}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_page_over_the_limit_streams_through_whole() {
    const CHUNK: usize = 1 << 20;
    let world = World::new("");
    world.origin.script(|seen| {
        let chunks = (0..seen.url[1..].parse().unwrap())
            .map(|n: u8| std::io::Result::Ok(Frame::data(Bytes::from(vec![n; CHUNK]))));
        reply_with(200, &[CACHEABLE], streamed(StreamBody::new(stream::iter(chunks))))
    });
    world.get("/16").await;
    let over = world.get("/19").await;
    assert!(over.cache().ends_with("detail=too-large"));
    assert_eq!(over.body.iter().step_by(CHUNK).copied().collect::<Vec<_>>(), (0..19).collect::<Vec<_>>());
    assert_eq!(world.stored(), ["/16"]);
}

#[tokio::test(start_paused = true)]
async fn a_range_of_a_page_over_the_limit_is_asked_of_the_origin() {
    let world = world_with(GatewayOptions { store_size: 100_000, ..GatewayOptions::default() });
    world.origin.script(|seen| match seen.header("range") {
        Some(_) => reply(seen, 206, &[]),
        None => reply_with(200, &[("content-length", "2000000")], full(vec![0; 2_000_000])),
    });
    for _ in 0..2 {
        assert_eq!(world.get_with("/video", &[("range", "bytes=1900000-")]).await.status, 206);
    }
    assert_eq!(world.origin.count(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_page_with_too_many_tags_is_served_but_never_stored_with_fewer() {
    let world = World::new("");
    world.origin.script(|seen| {
        let tags: Vec<_> = (0..seen.url[1..].parse().unwrap()).map(|n: usize| format!("t{n}")).collect();
        reply(seen, 200, &[CACHEABLE, ("surrogate-key", &tags.join(" "))])
    });
    world.get("/4096").await;
    let over = world.get("/4097").await;
    assert_eq!((over.status, over.cache()), (200, "fwd=uri-miss; fwd-status=200; detail=tags"));
    world.purge_tag("t4095");
    assert_eq!(world.counts(), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_url_keeps_only_its_newest_variants() {
    let world = World::answering(&[CACHEABLE, ("vary", "x-n")]);
    for n in 0..100 {
        world.get_with("/a", &[("x-n", &n.to_string())]).await;
    }
    assert_eq!(world.stored().len(), limits::VARIANTS_PER_URL);
    assert!(world.get_with("/a", &[("x-n", "99")]).await.is_hit());
}

#[tokio::test(start_paused = true)]
async fn a_forgotten_purge_revives_no_page_and_costs_no_other() {
    let world = world_with(GatewayOptions { fence_marks: 10, ..GatewayOptions::default() });
    world.hits(&["/purged", "/kept"]).await;
    world.origin.hold();
    world.begin_get("/slow").await;
    world.purge_tag("purged");
    world.purge_tag("slow");
    for n in 0..1_000 {
        world.purge_tag(&format!("other{n}"));
        world.swept();
    }
    world.origin.release().await;
    assert_eq!(world.hits(&["/purged", "/slow", "/kept"]).await, ["/kept"]);
}

#[test]
fn a_selection_that_would_miss_is_refused() {
    let mut rules = rules("");
    rules.hosts = strings(&["site.test"]);
    let refused = |tags: &[&str], urls: &[&str], prefixes: &[&str]| {
        rules.select(&strings(tags), &strings(urls), &strings(prefixes)).unwrap_err().to_string()
    };
    assert!(refused(&[" "], &[], &[]).contains("empty"));
    assert!(refused(&[], &[""], &[]).contains("empty"));
    assert!(refused(&[], &[], &[""]).contains("empty"));
    assert!(refused(&[], &["site.test/a"], &[]).contains("must start with"));
    assert!(refused(&[], &["https://other.test/a"], &[]).contains("hosts are site.test"));
    assert!(refused(&[], &["/blog/*"], &[]).contains("give /blog/ under prefixes"));
    assert!(refused(&[], &["https://site.test/blog/.*"], &[]).contains("give /blog/ under prefixes"));
    assert!(refused(&["post:*"], &[], &[]).contains("no wildcard"));
    assert!(refused(&[], &[], &["/blog/*"]).contains("needs no `*`"));

    let tags: Vec<_> = (0..=limits::NAMES_PER_BUST).map(|n| n.to_string()).collect();
    assert_eq!(rules.select(&tags[1..], &[], &[]).unwrap().tags.len(), 10_000);
    assert_eq!(rules.select(&tags, &[], &[]), Err(SelectionError::TooMany(10_001)));
}
