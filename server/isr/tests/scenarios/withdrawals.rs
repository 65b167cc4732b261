use crate::world::*;

#[tokio::test(start_paused = true)]
async fn a_tombstone_blocks_every_spelling_and_method_without_asking_the_origin() {
    let world = World::answering(&[CACHEABLE]);
    world.withdraw(&["/blog/a"], &[]);
    for url in [
        "/blog/a",
        "/blog/a/?utm_source=x",
        "/BLOG//a",
        "/blog%2fa",
        "/x/../blog/a;v=1",
        "/blog/a/index.html",
    ] {
        for method in ["GET", "HEAD", "POST"] {
            let got = world.send(method, url, &[("cookie", "__prerender_bypass=1")]).await;
            assert_eq!((got.status, got.header("cache-control")), (404, Some("private, no-store")), "{url}");
        }
    }
    assert_eq!(world.origin.count(), 0);
    assert_eq!(world.get("/blog/ab").await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn a_path_that_origins_read_differently_reaches_none() {
    let world = World::answering(&[CACHEABLE]);
    world.withdraw(&["/blog/a"], &[]);
    for url in ["/blog/;/../a", "/blog/x%5Cy/../a", "/blog/x%2fy/%2e%2e/a", "/blog//../a"] {
        assert_eq!(world.get(url).await.status, 400, "{url}");
    }
    assert_eq!(world.hits(&["/x/../b", "/x/../b", "/a..b;c", "/a..b;c"]).await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_url_with_a_query_blocks_only_that_query_and_is_reported_unmatched() {
    let world = World::new("");
    world.origin.script(|seen| {
        reply(seen, 200, &[CACHEABLE, ("xkey", if seen.url == "/" { "home" } else { "post:5" })])
    });
    world.hits(&["/hello/", "/"]).await;
    world.withdraw(&["/?p=5"], &["post:5"]);
    let swept = world.swept().remove(0);
    assert!(swept.sample.contains(&"/hello/".to_owned()));
    assert_eq!(swept.unmatched_urls, ["/?p=5"]);
    for (url, status) in [("/", 200), ("/?p=50", 200), ("/?x=1&p=5", 404)] {
        assert_eq!(world.get(url).await.status, status, "{url}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_url_stays_blocked_while_any_withdrawal_names_it() {
    let world = World::new("");
    let (first, second) = (world.withdraw(&["/a"], &[]), world.withdraw(&["/A/", "/b"], &[]));
    world.restore(second);
    assert_eq!((world.get("/a").await.status, world.get("/b").await.status), (404, 200));
    world.restore(first);
    assert_eq!(world.get("/a").await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn a_withdrawal_during_a_fetch_blocks_those_who_were_already_waiting() {
    let world = World::answering(&[CACHEABLE]);
    world.origin.hold();
    let requests = [world.begin_get("/a").await, world.begin_get("/a").await];
    world.withdraw(&["/a"], &[]);
    world.origin.release().await;
    for request in requests {
        assert_eq!(request.await.unwrap().status, 404);
    }
    assert!(world.stored().is_empty());
}
