use purgeboard_isr::full;

use crate::{sitemap_files::gzip, world::*};

/// Its sitemap lists `/a`, `/b`, and `/v` with the request's number. Its `robots.txt` names `/map.php`.
fn publishing() -> World {
    publishing_with("", &[])
}

fn publishing_with(routes: &str, headers: &'static [(&str, &str)]) -> World {
    let world = World::new(routes);
    world.origin.script(move |seen| {
        let file = match seen.url.as_str() {
            "/robots.txt" => "Sitemap: http://site.test/map.php".to_owned(),
            _ => format!(
                "<urlset><url><loc>http://site.test/a</loc></url><url><loc>http://site.test/b</loc>\
                 <xhtml:link rel='alternate' href='http://site.test/A/'/></url><url><loc>/v{}</loc></url></urlset>",
                seen.number
            ),
        };
        reply_with(200, headers, full(file))
    });
    world
}

async fn lists(world: &World, part: &str) -> bool {
    world.get("/sitemap.xml").await.text().contains(part)
}

#[tokio::test(start_paused = true)]
async fn the_hourly_refresh_runs_behind_the_last_good_answer() {
    let world = publishing();
    assert!(lists(&world, "/v1").await);
    pass(3_590).await;
    assert!(lists(&world, "/v1").await && world.origin.count() == 1);
    pass(20).await;
    world.origin.hold();
    assert!(lists(&world, "/v1").await && lists(&world, "/v1").await && world.origin.count() == 2);
    world.origin.release().await;
    assert!(lists(&world, "/v2").await);
}

#[tokio::test(start_paused = true)]
async fn a_failed_or_silent_refresh_keeps_the_copy_and_is_tried_again_in_a_minute() {
    let world = publishing();
    lists(&world, "").await;
    pass(3_601).await;
    for (fault, (status, body)) in
        [(500, ""), (200, "<html>Sorry</html>"), (200, "<urlset><url>"), (200, ""), (403, "")]
            .into_iter()
            .enumerate()
    {
        world.origin.script(move |_| reply_with(status, &[], full(body)));
        assert!(lists(&world, "/v1").await);
        pass(58).await;
        assert!(lists(&world, "/v1").await && world.origin.count() == fault + 2);
        pass(3).await;
    }
    world.origin.hold();
    lists(&world, "").await;
    pass(88).await;
    assert!(lists(&world, "/v1").await && world.origin.count() == 7);
    pass(3).await;
    assert!(lists(&world, "/v1").await && world.origin.count() == 8);
}

#[tokio::test(start_paused = true)]
async fn a_first_failure_fails_its_request() {
    let world = World::new("");
    world.origin.answers(500, &[]);
    assert_eq!((world.get("/sitemap.xml").await.status, world.get("/robots.txt").await.status), (500, 500));
}

#[tokio::test(start_paused = true)]
async fn withdrawn_urls_are_left_out_of_the_last_good_copy_too() {
    let world = publishing();
    for url in ["/robots.txt", "/map.php"] {
        world.get(url).await;
    }
    world.origin.answers(503, &[]);
    let withdrawal = world.withdraw(&["/a"], &[]);
    world.bust(purgeboard_isr::Selection::whole_site(), model::Mode::Purge);
    assert_eq!(
        world.get("/map.php").await.text(),
        "<urlset><url><loc>http://site.test/b</loc></url><url><loc>/v2</loc></url></urlset>"
    );
    assert_eq!(world.get("/robots.txt").await.status, 200);
    world.restore(withdrawal);
    assert!(world.get("/map.php").await.text().contains("site.test/a<"));
}

#[tokio::test(start_paused = true)]
async fn neither_a_cookie_nor_a_warning_before_the_file_shows_a_withdrawn_url() {
    let world = World::new("");
    world.origin.script(|_| {
        reply_with(200, &[], full("<br /><b>Deprecated</b>\n<urlset><url><loc>/a</loc></url></urlset>"))
    });
    world.withdraw(&["/a"], &[]);
    assert_eq!(
        world.get_with("/sitemap.xml", &[("cookie", "wordpress_logged_in_x=1")]).await.text(),
        "<urlset></urlset>"
    );
}

#[tokio::test(start_paused = true)]
async fn the_origins_lifetime_is_honoured_even_under_a_longer_ttl() {
    let lifetimes: [(&[_], _); 5] = [
        (&[("cache-control", "no-cache")], 0),
        (&[("cache-control", "public, max-age=0, must-revalidate")], 0),
        (&[("expires", "0")], 0),
        (&[("cache-control", "max-age=1")], 1),
        (&[("cache-control", "s-maxage=60"), ("age", "50")], 10),
    ];
    for routes in ["", "{ path = '/sitemap.xml', ttl = '5m' }"] {
        for (headers, seconds) in lifetimes {
            let world = publishing_with(routes, headers);
            assert!(lists(&world, "/v1").await);
            assert!(seconds == 0 || lists(&world, "/v1").await, "{headers:?}");
            pass(seconds).await;
            assert!(lists(&world, "/v2").await, "{headers:?}");
            world.origin.answers(503, &[]);
            pass(seconds).await;
            assert!(lists(&world, "/v2").await && world.origin.count() == 3, "{headers:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn requests_for_an_expired_sitemap_share_a_fetch_that_began_after_them() {
    let world = publishing_with("", &[("cache-control", "no-cache")]);
    lists(&world, "").await;
    world.origin.hold();
    let mut requests = Vec::new();
    for _ in 0..4 {
        requests.push(world.begin_get("/sitemap.xml").await);
    }
    pass(5).await;
    world.origin.release().await;
    for (request, version) in requests.into_iter().zip(["/v2", "/v3", "/v3", "/v3"]) {
        assert!(request.await.unwrap().text().contains(version));
    }
    world.origin.hold();
    let began = tokio::time::Instant::now();
    assert!(lists(&world, "/v3").await && began.elapsed().as_secs() == 10, "a silent origin has failed");
}

#[tokio::test(start_paused = true)]
async fn a_sitemap_that_cannot_be_parsed_is_served_without_what_is_withdrawn() {
    let gone = "<url><loc>http://site.test/gone</loc></url>";
    for (before, listed, after) in [
        ("", "", ""),
        (" \n", "", ""),
        ("<?xml version='1.0'?>", "", ""),
        ("<urlset><url><image:caption>a<br>b</image:caption></url>", gone, "</urlset>"),
        ("<urlset>", gone, "<url><loc>/b</loc><b>Fatal error</b>"),
        (
            "<urlset>",
            "<url><loc>site.test/gone</loc></url><url><loc>//site.test/gone</loc></url>",
            "</urlset>",
        ),
    ] {
        let world = World::new("");
        world.origin.script(move |_| reply_with(200, &[], full([before, listed, after].concat())));
        let got = world.get("/sitemap.xml").await;
        assert_eq!((got.status, got.text()), (200, &*[before, listed, after].concat()));
        world.withdraw(&["/gone"], &[]);
        assert_eq!(world.get("/sitemap.xml").await.text(), [before, after].concat());
    }
}

#[tokio::test(start_paused = true)]
async fn a_sitemap_that_stays_empty_replaces_the_good_copy_after_an_hour() {
    let world = publishing_with("", &[("cache-control", "no-cache")]);
    lists(&world, "").await;
    world.origin.script(|_| reply_with(200, &[], full("")));
    assert!(lists(&world, "/v1").await);
    pass(3_601).await;
    assert_eq!(world.get("/sitemap.xml").await.text(), "");
}

#[tokio::test(start_paused = true)]
async fn a_filtered_file_keeps_its_encoding() {
    type Encode = fn(&str) -> Vec<u8>;
    let single_byte: Encode = |text| text.chars().map(|c| if c == '€' { 0x80 } else { c as u8 }).collect();
    let little: Encode = |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Encode = |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for (head, kind, encode) in [
        ("<?xml version='1.0' encoding='ISO-8859-1'?>", "text/xml; charset=UTF-8", single_byte),
        ("<?xml version=\"1.0\" encoding=\"windows-1252\"?>", "text/xml", single_byte),
        ("", "text/xml; charset=\"iso-8859-1\"", single_byte),
        ("\u{feff}<?xml version='1.0' encoding='UTF-16'?>", "text/xml", little),
        ("\u{feff}", "text/xml; charset=utf-16", big),
        ("<?xml version='1.0' encoding='UTF-16BE'?>", "text/xml", big),
        ("\u{feff}<?xml version='1.0'?>", "text/xml", |text| text.into()),
    ] {
        let file = move |more| encode(&format!("{head}<urlset>{more}<url><loc>/über-€</loc></url></urlset>"));
        let whole = move || file("<url><loc>http://site.test/café-€</loc></url>");
        let world = World::new("");
        world.origin.script(move |_| {
            reply_with(200, &[("content-type", kind), ("content-encoding", "gzip")], full(gzip(&whole())))
        });
        assert_eq!(world.get("/sitemap.xml").await.body, whole(), "{head} {kind}");
        world.withdraw(&["/caf%C3%A9-%E2%82%AC"], &[]);
        let got = world.get("/sitemap.xml").await;
        assert_eq!((got.header("content-type"), &got.body[..]), (Some(kind), &file("")[..]), "{head}");
    }
}

/// Members get a sitemap that lists `/gone` and `/members`, and says `public`.
fn for_members(strangers_get: u16) -> World {
    let world = World::new("");
    world.origin.script(move |seen| {
        if ["cookie", "authorization", "x-api-key"].iter().any(|name| seen.header(name).is_some()) {
            let file = "<urlset><url><loc>/gone</loc></url><url><loc>/members</loc></url></urlset>";
            reply_with(200, &[("cache-control", "public, max-age=60")], full(file))
        } else {
            reply_with(strangers_get, &[], full("<urlset></urlset>"))
        }
    });
    world.withdraw(&["/gone"], &[]);
    world
}

#[tokio::test(start_paused = true)]
async fn members_get_their_own_sitemap_filtered_and_nobody_else_does() {
    let (cookie, key) = (("cookie", "session=1"), ("x-api-key", "1"));
    let cases = [(200, cookie), (302, cookie), (404, ("authorization", "Bearer 1")), (401, key), (403, key)];
    for (status, credential) in cases {
        let world = for_members(status);
        for _ in 0..2 {
            let own = world.get_with("/sitemap.xml", &[credential]).await;
            assert_eq!(own.text(), "<urlset><url><loc>/members</loc></url></urlset>", "{status}");
            assert_eq!(own.header("cache-control"), Some("private, no-store"));
            let strangers = world.get("/sitemap.xml").await;
            assert_eq!((strangers.status, strangers.text()), (status, "<urlset></urlset>"));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_cookie_gets_the_copy_if_that_is_public_or_the_origin_fails() {
    let cookie = [("cookie", "session=1")];
    let public = publishing_with("", &[("cache-control", "public, max-age=60")]);
    lists(&public, "").await;
    assert!(public.get_with("/sitemap.xml", &cookie).await.is_hit());

    let failing = publishing();
    lists(&failing, "").await;
    failing.origin.answers(503, &[]);
    assert!(failing.get_with("/sitemap.xml", &cookie).await.text().contains("/v1"));
}
