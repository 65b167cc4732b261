//! Only a fetch with no credentials fills a page that others get.

use names::NameList;
use purgeboard_isr::{CookieLists, CookieRules, OriginError, full};

use crate::world::*;

const CREDENTIALS: [(&str, &str); 13] = [
    ("cookie", "sid=A"),
    ("authorization", "Bearer A"),
    ("x-api-key", "A"),
    ("apikey", "A"),
    ("private-token", "A"),
    ("remote-user", "A"),
    ("cf-access-jwt-assertion", "A"),
    ("x-amzn-oidc-identity", "A"),
    ("sec-username", "A"),
    ("x-azure-api-key", "A"),
    ("uid", "A"),
    ("app", "3f2a9c1e-7b4d-4e8a-9c6f-1d2e3f4a5b6c"),
    ("acme", "9f8e7d6c5b4a39281706"),
];

/// Its pages say whose they are.
fn personal(routes: &str, (name, _): (&'static str, &str), headers: &'static [(&str, &str)]) -> World {
    let world = World::new(routes);
    world
        .origin
        .script(move |seen| reply_with(200, headers, full(seen.header(name).unwrap_or("nobody").to_owned())));
    world
}

#[tokio::test(start_paused = true)]
async fn what_credentials_fetched_reaches_no_stranger_whatever_the_origin_says() {
    let unfamiliar = [("x-shop", "A"), ("shop_id", "A"), ("x-requested-with", "fetch")];
    for credential in CREDENTIALS.into_iter().chain(unfamiliar) {
        for (routes, headers) in [(TTL, &[][..]), ("", &[CACHEABLE]), ("", &[PUBLIC])] {
            let world = personal(routes, credential, headers);
            world.origin.hold();
            let requests = [world.begin("GET", "/a", &[credential]).await, world.begin_get("/a").await];
            world.origin.release().await;
            let [own, stranger] =
                futures_util::future::try_join_all(requests).await.unwrap().try_into().ok().unwrap();
            assert_eq!((own.text(), stranger.text()), (credential.1, "nobody"));
            assert!(own.header("cache-control").unwrap().starts_with("private"), "{credential:?}");
            assert_eq!(world.get("/a").await.text(), "nobody");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_guarded_page_is_never_stored() {
    for credential in CREDENTIALS {
        let world = World::new("");
        world.origin.script(move |seen| match seen.header(credential.0) {
            Some(_) => reply(seen, 200, &[CACHEABLE]),
            None => reply(seen, 307, &[("location", "/sign-in")]),
        });
        for _ in 0..2 {
            assert_eq!(world.get_with("/members", &[credential]).await.status, 200);
            assert_eq!(world.get("/members").await.status, 307);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn credentials_read_a_shared_page_only_if_it_is_public_or_plainly_a_file() {
    const PNG: (&str, &str) = ("content-type", "image/png");
    for credential in CREDENTIALS {
        for (url, headers, is_hit) in [
            ("/a", &[][..], false),
            ("/a", &[CACHEABLE], false),
            ("/a", &[PUBLIC], true),
            ("/a", &[PUBLIC, ("vary", "cookie")], false),
            ("/a.PNG", &[PNG], true),
            ("/avatar", &[PNG], false),
            ("/account/a.png", &[("content-type", "text/html")], false),
        ] {
            let world = personal(TTL, credential, headers);
            world.get(url).await;
            assert_eq!(
                world.get_with(url, &[credential]).await.is_hit(),
                is_hit,
                "{credential:?} {url} {headers:?}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_editor_gets_scripts_from_the_store_and_pages_from_the_origin() {
    for (url, kind, is_hit) in [
        ("/editor.js", "text/javascript", true),
        ("/draft", "text/html", false),
        ("/tag/next.js", "text/html", false),
    ] {
        let world = World::answering(&[PUBLIC, ("content-type", kind)]);
        world.get(url).await;
        assert_eq!(world.get_with(url, &[("cookie", "wordpress_logged_in_1=x")]).await.is_hit(), is_hit);
    }
}

#[tokio::test(start_paused = true)]
async fn no_unknown_header_shapes_a_page_that_a_ttl_shares_unless_it_varies_on_it() {
    let shop = ("shop", "A");
    let world = personal(TTL, shop, &[]);
    for _ in 0..2 {
        assert_eq!(world.get_with("/a", &[shop]).await.text(), "A");
        let stranger = world.get("/a").await;
        assert_eq!((stranger.text(), stranger.is_hit()), ("nobody", true));
    }
    let world = personal(TTL, shop, &[("vary", "shop")]);
    world.get_with("/a", &[shop]).await;
    pass(61).await;
    for _ in 0..2 {
        let own = world.get_with("/a", &[shop]).await;
        assert_eq!((own.text(), own.is_hit()), ("A", true));
    }
    assert_eq!(world.get("/a").await.text(), "nobody");
}

#[tokio::test(start_paused = true)]
async fn a_site_can_ignore_a_header_or_share_it() {
    let world = World::ruled(TTL, |rules| {
        rules.headers.ignored = NameList::new(strings(&["x-lb-*"]), "");
        rules.headers.shared = NameList::new(strings(&["x-origin-secret"]), "");
    });
    let headers = [("x-lb-node", "7"), ("x-origin-secret", "s")];
    world.get_with("/a", &headers).await;
    assert_eq!(headers.map(|(name, _)| world.origin.last().header(name).is_some()), [false, true]);
    assert!(world.get_with("/a", &headers).await.is_hit());
}

#[tokio::test(start_paused = true)]
async fn visitors_who_all_have_cookies_fill_the_store_by_one_fetch_without_them() {
    for lifetime in [PUBLIC, ("cache-control", "private")] {
        let world = World::new("");
        world
            .origin
            .script(move |seen| reply(seen, 200, &[seen.header("cookie").map_or(PUBLIC, |_| lifetime)]));
        let headers = [("cookie", "sid=A"), ("if-none-match", "\"e\""), ("range", "bytes=0-0")];
        assert_eq!(world.get_with("/a?utm_source=x", &headers).await.text(), "v1");
        let (own, behind) = (world.origin.seen(1), world.origin.seen(2));
        assert_eq!((own.url.as_str(), behind.url.as_str()), ("/a?utm_source=x", "/a"));
        assert!(headers.iter().all(|(name, _)| own.header(name).is_some() && behind.header(name).is_none()));
        assert_eq!(
            (world.get_with("/a", &[("cookie", "sid=B")]).await.text(), world.origin.count()),
            ("v2", 2)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_that_may_act_or_be_counted_is_not_sent_twice() {
    for (url, credential, headers) in [
        ("/vote?for=1", CREDENTIALS[0], &[][..]),
        ("/download/once", CREDENTIALS[0], &[("cache-control", "no-store")]),
        ("/api/orders", CREDENTIALS[2], &[]),
    ] {
        let world = personal(TTL, credential, headers);
        world.get_with(url, &[credential]).await;
        assert_eq!(world.origin.count(), 1, "{url}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_background_refresh_carries_no_credentials() {
    let world = World::answering(&[("cache-control", "public, s-maxage=1, stale-while-revalidate=60")]);
    world.get("/a").await;
    pass(2).await;
    assert!(world.get_with("/a", &CREDENTIALS).await.is_hit());
    let refresh = world.origin.seen(2);
    assert!(CREDENTIALS.iter().all(|(name, _)| refresh.header(name).is_none()));
}

#[tokio::test(start_paused = true)]
async fn a_page_that_now_asks_for_a_password_is_dropped() {
    let world = World::new(TTL);
    world.get("/a").await;
    world.origin.answers(401, &[]);
    pass(61).await;
    world.get("/a").await;
    assert_eq!(world.get("/a").await.status, 401);
}

#[tokio::test(start_paused = true)]
async fn cookies_that_choose_a_variant_are_part_of_the_key() {
    for name in ["X-Magento-Vary", "NEXT_LOCALE", "pll_language", "own"] {
        let lists = CookieLists { vary: strings(&["own"]), ..CookieLists::default() };
        let world = World::ruled("", |rules| rules.cookies = CookieRules::new(lists));
        world
            .origin
            .script(|seen| reply_with(200, &[PUBLIC], full(seen.header("cookie").unwrap_or("").to_owned())));
        for is_hit in [false, true] {
            for group in [format!("{name}=trade"), String::new(), format!("{name}=retail")] {
                let got = world.get_with("/prices", &[("cookie", &format!("_ga=1; {group}"))]).await;
                assert_eq!((got.text(), got.is_hit()), (group.as_str(), is_hit));
                assert_eq!(got.header("cache-control").unwrap().starts_with("private"), !group.is_empty());
            }
        }
        let pages = world.gateway.store().pages(world.site().id, &Default::default(), None, 9).unwrap();
        assert!(!format!("{pages:?}").contains("trade"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_group_that_only_its_session_proves_is_not_filled_without_it() {
    let world = World::new("");
    world.origin.script(|seen| {
        let is_trade = seen.header("cookie").is_some_and(|cookies| cookies.contains("PHPSESSID"));
        reply_with(200, &[PUBLIC], full(if is_trade { "trade" } else { "retail" }))
    });
    world.get("/prices").await;
    for _ in 0..2 {
        assert_eq!(
            world.get_with("/prices", &[("cookie", "PHPSESSID=1; X-Magento-Vary=t")]).await.text(),
            "trade"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn while_the_origin_is_down_an_ordinary_cookie_gets_everybodys_page() {
    let world = personal(TTL, CREDENTIALS[0], &[("vary", "cookie")]);
    world.get_with("/a", &CREDENTIALS[..1]).await;
    pass(600).await;
    world.origin.script(|_| Err(OriginError::Unreachable("refused".into())));
    let got = world.get_with("/a", &CREDENTIALS[..1]).await;
    assert_eq!((got.text(), got.header("cache-control")), ("nobody", Some("private, no-store")));
    for other in [CREDENTIALS[1], CREDENTIALS[2], ("cookie", "__prerender_bypass=1")] {
        assert_eq!(world.get_with("/a", &[other]).await.status, 502);
    }
}
