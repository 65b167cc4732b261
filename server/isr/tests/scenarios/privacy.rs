use model::SiteName;
use purgeboard_isr::GatewayOptions;

use crate::world::*;

#[tokio::test(start_paused = true)]
async fn nothing_private_is_stored_whatever_the_ttl_and_the_reason_is_shown() {
    for (header, reason) in [
        (("set-cookie", "sid=A"), "set-cookie"),
        (("cache-control", "Private"), "private"),
        (("cache-control", "private=\"x-user\""), "private"),
        (("cache-control", "no-store"), "no-store"),
        (("cdn-cache-control", "no-store"), "no-store"),
        (("surrogate-control", "no-store"), "no-store"),
        (("vary", "accept, *"), "vary-star"),
    ] {
        let world = World::new(TTL);
        world.origin.answers(200, &[CACHEABLE, header]);
        assert!(world.get("/a").await.cache().ends_with(&format!("detail={reason}")), "{header:?}");
        world.origin.answers(200, &[]);
        let second = world.get("/a").await;
        assert_eq!((second.text(), second.header("set-cookie")), ("v2", None));
    }
}

#[tokio::test(start_paused = true)]
async fn a_targeted_field_with_no_lifetime_does_not_lift_private() {
    let world = World::new(TTL);
    world.origin.answers(200, &[("cache-control", "private"), ("cdn-cache-control", "stale-if-error=600")]);
    assert!(world.hits(&["/a", "/a"]).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_304_that_sets_a_cookie_is_for_its_own_visitor_alone() {
    let world = World::answering(&[CACHEABLE, ("etag", "\"e\"")]);
    world.get("/a").await;
    pass(61).await;
    world.origin.answers(304, &[("set-cookie", "sid=A")]);
    let first = world.get("/a").await;
    assert_eq!((first.status, first.text(), first.header("set-cookie")), (200, "v1", Some("sid=A")));
    world.origin.answers(200, &[CACHEABLE]);
    assert_eq!(world.get("/a").await.header("set-cookie"), None);
}

#[tokio::test(start_paused = true)]
async fn analytics_cookies_do_not_count_and_do_not_reach_a_shared_fetch() {
    let world = World::new(TTL);
    world.get_with("/a", &[("cookie", "_ga=1; _ga_X=2"), ("cookie", "_fbp=3")]).await;
    assert_eq!(world.origin.last().header("cookie"), None);
    assert!(world.get_with("/a", &[("cookie", "_gid=9")]).await.is_hit());
    world.get_with("/a", &[("cookie", "_ga=1; _game=5")]).await;
    assert_eq!(world.origin.last().header("cookie"), Some("_ga=1; _game=5"));
}

#[tokio::test(start_paused = true)]
async fn bypass_cookies_skip_the_store_both_ways() {
    for cookie in ["__prerender_bypass=1", "a=b; wordpress_logged_in_9f=x", "SSESS12ab=x"] {
        let world = World::answering(&[CACHEABLE]);
        let draft = world.get_with("/a", &[("cookie", cookie)]).await;
        assert_eq!(draft.header("cache-control"), Some("private, no-store"));
        assert_eq!(world.origin.last().header("cookie"), Some(cookie));
        assert_eq!(world.get("/a").await.text(), "v2");
        assert_eq!(world.get_with("/a", &[("cookie", cookie)]).await.text(), "v3");
        assert_eq!(world.get("/a").await.text(), "v2");
    }
}

#[tokio::test(start_paused = true)]
async fn the_consoles_session_never_reaches_the_origin() {
    let world = World::new("");
    for method in ["GET", "POST"] {
        world.send(method, "/a", &[("cookie", "purgeboard_session=secret; sid=A")]).await;
        assert_eq!(world.origin.last().header("cookie"), Some("sid=A"));
    }
}

const FORWARDED: [(&str, &str); 3] =
    [("x-forwarded-host", "public.test"), ("x-forwarded-proto", "https"), ("x-forwarded-for", "192.0.2.1")];

#[tokio::test(start_paused = true)]
async fn a_visitors_forwarding_headers_are_not_believed() {
    let world = World::new(TTL);
    let unkeyed = [
        "forwarded",
        "x-original-url",
        "x_forwarded_host",
        "x-prerender-revalidate",
        "x-http-method-override",
        "x-real-ip",
    ];
    world.get_with("/a", &[&FORWARDED[..], &unkeyed.map(|name| (name, "x"))].concat()).await;
    let seen = world.origin.last();
    assert_eq!(
        FORWARDED.map(|(name, _)| seen.header(name)),
        [Some("site.test"), Some("http"), Some("127.0.0.1")]
    );
    assert_eq!(unkeyed.map(|name| seen.header(name)), [None; 6]);
}

#[tokio::test(start_paused = true)]
async fn a_trusted_proxys_scheme_and_host_are_believed_and_keyed() {
    let options =
        GatewayOptions { trusted_proxies: vec!["127.0.0.0/8".parse().unwrap()], ..GatewayOptions::default() };
    let world = World::with(vec![(SiteName::default(), rules(TTL))], options);
    world.get_with("/a", &FORWARDED).await;
    let seen = world.origin.last();
    assert_eq!(
        FORWARDED.map(|(name, _)| seen.header(name)),
        [Some("public.test"), Some("https"), Some("192.0.2.1, 127.0.0.1")]
    );
    assert!(world.get_with("/a", &FORWARDED).await.is_hit());
    assert!(!world.get_with("/a", &FORWARDED[..1]).await.is_hit());
}

#[tokio::test(start_paused = true)]
async fn a_visitor_cannot_force_a_fetch() {
    let world = World::new(TTL);
    world.get("/a").await;
    assert!(
        world
            .get_with("/a", &[("cache-control", "no-cache, max-age=0"), ("pragma", "no-cache")])
            .await
            .is_hit()
    );
}

#[tokio::test(start_paused = true)]
async fn a_purge_method_is_refused_and_drops_nothing() {
    let world = World::new(TTL);
    world.get("/a").await;
    for method in
        ["PURGE", "purge", "BAN", "PURGEKEYS", "PURGETAGS", "SOFTPURGE", "FASTLYPURGE", "URIBAN", "REFRESH"]
    {
        assert_eq!(world.send(method, "/a", &[]).await.status, 405, "{method}");
    }
    assert_eq!((world.get("/a").await.text(), world.origin.count()), ("v1", 1));
}
