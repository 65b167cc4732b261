use std::io::{Read, Write};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use purgeboard_isr::full;

use crate::world::*;

const GZIP: (&str, &str) = ("accept-encoding", "br, gzip");

#[tokio::test(start_paused = true)]
async fn variants_are_kept_apart_and_purged_together() {
    let world = World::answering(&[CACHEABLE, ("vary", "rsc"), ("xkey", "a")]);
    world.get_with("/a", &[("rsc", "1")]).await;
    assert_eq!(world.get("/a").await.cache(), "fwd=vary-miss; fwd-status=200; stored");
    assert_eq!(world.get_with("/a", &[("rsc", "1")]).await.text(), "v1");
    world.purge_tag("a");
    assert_eq!(world.counts(), [2]);
}

#[tokio::test(start_paused = true)]
async fn a_cacheable_redirect_between_spellings_does_not_loop() {
    let world = World::new(r#"{ path = "/blog/{slug}", ttl = "1m" }"#);
    world.origin.script(|seen| {
        reply(seen, if seen.url == "/blog//a" { 308 } else { 200 }, &[("location", "/blog/a")])
    });
    assert_eq!(world.get("/blog//a").await.status, 308);
    assert_eq!(world.get("/blog/a").await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn age_counts_against_freshness() {
    let world = World::answering(&[("cache-control", "s-maxage=300"), ("age", "299")]);
    world.get("/a").await;
    let hit = world.get("/a").await;
    assert_eq!((hit.cache(), hit.header("age")), ("hit; ttl=0", Some("299")));
    pass(1).await;
    assert!(!world.get("/a").await.is_hit());
}

#[tokio::test(start_paused = true)]
async fn what_the_origins_own_cache_marks_stale_is_never_fresh() {
    let world = World::answering(&[
        ("cache-control", "s-maxage=300, stale-while-revalidate=60"),
        ("x-nextjs-cache", "STALE"),
    ]);
    assert_eq!(world.get("/a").await.header("cache-control"), Some("max-age=0, s-maxage=0"));
    assert_eq!(world.get("/a").await.cache(), "hit; ttl=-1");
    world.origin.answers(200, &[("cache-control", "s-maxage=300"), ("x-ultimate-isr", "stale")]);
    let unstored = world.get("/b").await;
    assert_eq!(unstored.header("cache-control"), Some("private, no-store"));
}

#[tokio::test(start_paused = true)]
async fn cdn_cache_control_replaces_cache_control() {
    let world = World::answering(&[("cache-control", "no-store"), ("cdn-cache-control", "max-age=60")]);
    world.get("/a").await;
    let hit = world.get("/a").await;
    assert_eq!((hit.is_hit(), hit.header("cache-control")), (true, Some("no-store")));
}

#[tokio::test(start_paused = true)]
async fn our_cache_status_comes_after_the_origins() {
    let world = World::answering(&[CACHEABLE, ("cache-status", "Inner; hit")]);
    world.get("/a").await;
    let hit = world.get("/a").await;
    assert_eq!(
        hit.headers.get_all("cache-status").iter().collect::<Vec<_>>(),
        ["Inner; hit", "Purgeboard; hit; ttl=59"]
    );
}

#[tokio::test(start_paused = true)]
async fn an_expired_page_is_renewed_by_a_304() {
    let world = World::answering(&[CACHEABLE, ("etag", "\"e\""), ("x-build", "1"), ("xkey", "a")]);
    world.get("/a").await;
    pass(61).await;
    world.origin.answers(304, &[("x-build", "2")]);
    let renewed = world.get("/a").await;
    assert_eq!(world.origin.last().header("if-none-match"), Some("\"e\""));
    assert_eq!((renewed.status, renewed.text(), renewed.header("x-build")), (200, "v1", Some("2")));
    assert!(world.get("/a").await.is_hit());
    assert_eq!(world.tags()[0].pages, 1);
}

#[tokio::test(start_paused = true)]
async fn no_cache_is_validated_every_time_even_under_a_ttl() {
    let world = World::new(r#"{ path = "/a", ttl = "1h" }"#);
    world.origin.answers(200, &[("cache-control", "no-cache"), ("etag", "\"e\"")]);
    world.get("/a").await;
    world.origin.answers(304, &[]);
    let got = world.get("/a").await;
    assert_eq!(
        (got.cache(), got.header("cache-control")),
        ("fwd=stale; fwd-status=304; stored", Some("no-cache"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_visitors_validators_are_answered_by_the_gateway() {
    const MODIFIED: &str = "Fri, 01 Jan 2027 00:00:00 GMT";
    let world = World::answering(&[CACHEABLE, ("etag", "\"e\""), ("last-modified", MODIFIED)]);
    assert_eq!(world.get_with("/a", &[("if-none-match", "\"x\", W/\"e\"")]).await.status, 304);
    assert_eq!(world.origin.last().header("if-none-match"), None);
    assert_eq!(world.get_with("/a", &[("if-modified-since", MODIFIED)]).await.status, 304);
    assert_eq!(
        world.get_with("/a", &[("if-none-match", "\"x\""), ("if-modified-since", MODIFIED)]).await.text(),
        "v1"
    );
}

#[tokio::test(start_paused = true)]
async fn a_head_fills_the_store_and_has_no_body() {
    let world = World::answering(&[CACHEABLE]);
    let head = world.send("HEAD", "/a", &[]).await;
    assert_eq!((head.text(), head.header("content-length")), ("", Some("2")));
    assert_eq!(world.origin.last().method, "GET");
    assert_eq!(world.get("/a").await.text(), "v1");
}

#[tokio::test(start_paused = true)]
async fn ranges_are_cut_from_the_whole_page() {
    let world = World::new("");
    world.origin.script(|_| reply_with(200, &[CACHEABLE, ("etag", "\"e\"")], full("0123456789")));
    for (range, if_range, status, body, content_range) in [
        ("bytes=2-4", "\"e\"", 206, "234", Some("bytes 2-4/10")),
        ("bytes=-3", "\"e\"", 206, "789", Some("bytes 7-9/10")),
        ("bytes=8-99", "\"e\"", 206, "89", Some("bytes 8-9/10")),
        ("bytes=10-", "\"e\"", 416, "", Some("bytes */10")),
        ("bytes=2-4", "\"old\"", 200, "0123456789", None),
        ("bytes=0-1,4-5", "\"e\"", 200, "0123456789", None),
    ] {
        let got = world.get_with("/a", &[("range", range), ("if-range", if_range)]).await;
        assert_eq!(
            (got.status, got.text(), got.header("content-range")),
            (status, body, content_range),
            "{range}"
        );
    }
    assert_eq!((world.origin.count(), world.origin.last().header("range")), (1, None));
}

#[tokio::test(start_paused = true)]
async fn hop_by_hop_fields_stop_at_the_gateway() {
    let hop = [("connection", "X-Hop"), ("x-hop", "1"), ("keep-alive", "timeout=5"), ("upgrade", "h2c")];
    let world = World::answering(&[&hop[..], &[CACHEABLE]].concat());
    for method in ["GET", "POST"] {
        let got = world.send(method, "/a", &hop).await;
        let seen = world.origin.last();
        assert!(
            hop.iter().all(|(name, _)| got.header(name).is_none() && seen.header(name).is_none()),
            "{method}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn one_fetch_serves_both_codings_whichever_the_origin_sent() {
    for origin_compresses in [false, true] {
        let text = "the same words again ".repeat(50);
        let (world, body) = (World::new(""), text.clone());
        world.origin.script(move |_| {
            let headers =
                [CACHEABLE, ("content-type", "text/html"), ("etag", "\"e\""), ("content-encoding", "gzip")];
            if !origin_compresses {
                return reply_with(200, &headers[..3], full(body.clone()));
            }
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(body.as_bytes()).unwrap();
            reply_with(200, &headers, full(encoder.finish().unwrap()))
        });
        let packed = world.get_with("/a", &[GZIP]).await;
        let plain = world.get_with("/a", &[("accept-encoding", "gzip;q=0")]).await;
        let mut unpacked = String::new();
        GzDecoder::new(&packed.body[..]).read_to_string(&mut unpacked).unwrap();
        assert_eq!(
            (unpacked.as_str(), plain.text(), world.origin.count()),
            (text.as_str(), text.as_str(), 1)
        );
        assert_eq!(
            (packed.header("content-encoding"), plain.header("content-encoding")),
            (Some("gzip"), None)
        );
        assert_ne!(packed.header("etag"), plain.header("etag"), "a strong validator stands for one coding");
        assert_eq!(plain.header("vary"), Some("Accept-Encoding"));
        let again = world.get_with("/a", &[GZIP]).await;
        assert_eq!(again.body.as_ptr(), packed.body.as_ptr(), "a hit sends the stored bytes");
    }
}

#[tokio::test(start_paused = true)]
async fn a_successful_unsafe_method_drops_its_url_and_the_ones_it_names() {
    let world = World::answering(&[CACHEABLE]);
    let urls = ["/a", "/b", "/c"];
    world.hits(&urls).await;
    world.origin.answers(403, &[]);
    world.send("POST", "/c", &[]).await;
    world.origin.answers(303, &[("location", "/b"), ("content-location", "http://other.test/c")]);
    world.send("POST", "/a", &[]).await;
    assert_eq!(world.stored(), ["/c"]);
}

#[tokio::test(start_paused = true)]
async fn unsafe_methods_cannot_empty_the_store_faster_than_a_set_rate() {
    let world = World::answering(&[CACHEABLE]);
    let started = std::time::Instant::now();
    for _ in 0..1_000 {
        world.get("/a").await;
        world.send("POST", "/a", &[]).await;
    }
    let counted = world.site().usage(world.gateway.store().size(world.site().id)).local_invalidations;
    assert!((100..=200 + 100 * started.elapsed().as_secs()).contains(&counted), "{counted}");
}

#[tokio::test(start_paused = true)]
async fn group_invalidations_are_merged_and_count_only_on_unsafe_methods() {
    let world = World::new("");
    world
        .origin
        .script(|seen| reply(seen, 200, &[("cache-group-invalidation", &format!("\"{}\"", &seen.url[1..]))]));
    world.get("/read").await;
    let writes = [world.begin("POST", "/a", &[]).await, world.begin("PUT", "/b", &[]).await];
    let batch = world.site().group_invalidations.next().await;
    assert_eq!(batch.selection(), world.select(&["a", "b"], &[], &[]));
    assert!(!writes[0].is_finished(), "the writer's next request must see the bust");
    drop(batch);
    settle().await;
    assert!(writes.iter().all(|write| write.is_finished()));
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_varies_differently_replaces_the_older_variants() {
    let world = World::answering(&[("cache-control", "s-maxage=600"), ("vary", "accept-language")]);
    world.get_with("/a", &[("accept-language", "fr")]).await;
    world.origin.answers(404, &[CACHEABLE]);
    world.get("/a").await;
    pass(61).await;
    for _ in 0..2 {
        assert_eq!(world.get_with("/a", &[("accept-language", "fr")]).await.status, 404);
    }
    assert_eq!(world.stored().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_unsafe_method_keeps_a_fetch_under_way_from_the_store() {
    let world = World::answering(&[CACHEABLE]);
    world.origin.hold();
    world.begin_get("/a").await;
    world.begin("POST", "/a", &[]).await;
    world.origin.release_one(1).await;
    world.origin.release().await;
    assert_eq!(world.hits(&["/a", "/a"]).await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_304_never_brings_a_nonce_that_the_body_lacks() {
    const POLICY: &str = "content-security-policy";
    let world = World::answering(&[CACHEABLE, ("etag", "\"e\""), (POLICY, "script-src 'nonce-old'")]);
    world.get("/a").await;
    pass(61).await;
    world.origin.answers(304, &[CACHEABLE, (POLICY, "script-src 'nonce-new'")]);
    let renewed = world.get("/a").await;
    assert_eq!((renewed.text(), renewed.header(POLICY)), ("v1", Some("script-src 'nonce-old'")));
    // A browser may hold any earlier body with this entity tag.
    for cookie in ["_ga=1", "sid=A"] {
        let held = world.get_with("/a", &[("if-none-match", "\"e\""), ("cookie", cookie)]).await;
        assert_eq!((held.status, held.header(POLICY)), (304, None));
    }
}

#[tokio::test(start_paused = true)]
async fn the_first_range_of_a_file_that_cannot_be_stored_is_cut_from_one_fetch() {
    for lifetime in ["no-store", "private", "public"] {
        let world = World::new("");
        world.origin.script(move |_| {
            reply_with(
                200,
                &[("cache-control", lifetime), ("content-length", "10")],
                purgeboard_isr::streamed(full("0123456789")),
            )
        });
        let got = world.get_with("/video.mp4", &[("range", "bytes=2-4")]).await;
        assert_eq!((got.status, got.text(), got.header("content-range")), (206, "234", Some("bytes 2-4/10")));
        assert_eq!((got.header("content-length"), world.origin.count()), (Some("3"), 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_bust_during_an_unstored_fetch_changes_only_what_it_names_and_an_edge_could_keep() {
    for (lifetime, purged, sent) in [
        ("private, max-age=600", "/other", "private, max-age=600"),
        ("private, max-age=600", "/a", "private, max-age=600"),
        ("public", "/other", "public"),
        ("public", "/a", "private, no-store"),
    ] {
        let world = World::answering(&[("cache-control", lifetime)]);
        world.origin.hold();
        let request = world.begin_get("/a").await;
        world.bust(world.select(&[], &[purged], &[]), model::Mode::Purge);
        world.origin.release().await;
        assert_eq!(request.await.unwrap().header("cache-control"), Some(sent));
    }
}

#[tokio::test(start_paused = true)]
async fn a_writer_does_not_join_a_fetch_from_before_the_change() {
    let world = World::answering(&[CACHEABLE]);
    world.origin.hold();
    world.begin_get("/a").await;
    world.begin("POST", "/a", &[]).await;
    world.origin.release_one(1).await;
    let after = world.begin_get("/a").await;
    world.origin.release().await;
    assert_eq!(after.await.unwrap().text(), "v3");
}
