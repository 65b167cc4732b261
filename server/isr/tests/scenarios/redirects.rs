use crate::world::*;

#[tokio::test(start_paused = true)]
async fn a_redirect_to_the_origins_own_address_is_pointed_at_the_site() {
    let own = [
        "http://origin.test",
        "HTTP://Origin.test",
        "//origin.test",
        "http://site.test",
        "https://site.test",
    ];
    let internal = [
        "http://localhost",
        "http://127.0.0.1",
        "http://0.0.0.0",
        "http://[::1]",
        "http://[::]",
        "http://a1b2c3",
        "http://app.internal",
        "http://[fd00::1]",
        "http://100.64.0.2",
    ];
    let rewritten =
        own.iter().chain(&internal).map(|host| (format!("{host}:3000/a/?b#c"), "http://site.test/a/?b#c"));
    let others = [
        "http://origin.test:30001/a/",
        "http://other.test:3000/a/",
        "https://site.test/a/",
        "/b",
        "app://x:3000/",
    ];
    for (location, shown) in rewritten.chain(others.map(|location| (location.to_owned(), location))) {
        let world = World::new("");
        world.origin.answers(301, &[("location", &location)]);
        assert_eq!(world.get("/a").await.header("location"), Some(shown), "{location}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_redirect_keeps_each_visitors_own_tracking_parameters() {
    for status in [301, 302] {
        for (location, shown) in [
            ("/a/", "/a/?utm_source=N"),
            ("http://www.site.test/b?x=1#top", "http://www.site.test/b?x=1&utm_source=N#top"),
            ("https://moved.test/a", "https://moved.test/a?utm_source=N"),
            ("/b?utm_source=print", "/b?utm_source=print"),
            ("https://files.test/b?signature=1", "https://files.test/b?signature=1"),
        ] {
            let world = World::new(TTL);
            world.origin.answers(status, &[("location", location)]);
            for visitor in ["1", "2"].into_iter().take(if status == 301 { 2 } else { 1 }) {
                let got = world.get(&format!("/a?utm_source={visitor}")).await;
                assert_eq!(got.header("location").unwrap(), shown.replace('N', visitor));
            }
            assert_eq!(world.get("/a").await.header("location"), Some(location));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_redirect_that_only_adds_a_tracking_parameter_does_not_loop() {
    let world = World::new(TTL);
    world.origin.script(|seen| match seen.url.as_str() {
        "/offer" => reply(seen, 301, &[("location", "/offer?utm_source=print")]),
        _ => reply(seen, 200, &[]),
    });
    for _ in 0..2 {
        assert_eq!(world.get("/offer?utm_source=print").await.status, 200);
        assert_eq!(world.get("/offer").await.status, 301);
    }
}
