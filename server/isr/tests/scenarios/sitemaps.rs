use std::io::Write;

use purgeboard_isr::full;

use crate::{sitemap_files::gzip, world::*};

/// Its sitemap lists `/a`, `/b`, and `/v` with the request's number. Its `robots.txt` names two more.
fn publishing() -> World {
    publishing_with("", &[])
}

fn publishing_with(routes: &str, headers: &'static [(&str, &str)]) -> World {
    let world = World::new(routes);
    world.origin.script(move |seen| {
        let file = match seen.url.as_str() {
            "/robots.txt" => "Sitemap: http://site.test/map.php\nSitemap: /index.php?sitemap=1".to_owned(),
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
async fn with_no_copy_the_origins_error_page_reaches_the_visitor() {
    let world = World::new("");
    world.origin.script(|_| reply_with(503, &[("retry-after", "60")], full("Maintenance")));
    for (url, cookie) in [("/sitemap.xml", "_ga=1"), ("/robots.txt", "_ga=1"), ("/sitemap.xml", "session=1")]
    {
        let got = world.get_with(url, &[("cookie", cookie)]).await;
        assert_eq!((got.status, got.header("retry-after"), got.text()), (503, Some("60"), "Maintenance"));
    }
}

const LISTING: &str = "<urlset><url><loc>/gone</loc></url></urlset>";
const FILTERED: &str = "<urlset></urlset>";

#[tokio::test(start_paused = true)]
async fn a_sitemap_that_only_visitors_get_is_filtered_too() {
    for (status, ours) in [(200, "<html>Are you human?</html>"), (302, ""), (404, ""), (503, "")] {
        let world = World::new(TTL);
        world.origin.script(move |seen| match seen.header("user-agent") {
            Some("purgeboard") => reply_with(status, &[], full(ours)),
            _ => reply_with(200, &[], full(LISTING)),
        });
        assert_eq!(world.get("/sitemap.xml").await.text(), LISTING);
        world.withdraw(&["/gone"], &[]);
        for headers in [&[][..], &[("range", "bytes=0-30")]] {
            let got = world.get_with("/sitemap.xml", headers).await;
            assert_eq!(
                (got.text(), got.header("cache-control")),
                (FILTERED, Some("private, no-store")),
                "{status}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_page_that_is_only_named_like_a_sitemap_is_stored_as_it_is() {
    let (world, text) = (World::new(TTL), "Usage\n\n  submit <url>\n".repeat(5_000));
    let sent = text.clone();
    world.origin.script(move |_| reply_with(200, &[], full(sent.clone())));
    world.withdraw(&["/gone"], &[]);
    for is_hit in [false, true] {
        let got = world.get("/sitemap-howto.txt").await;
        assert_eq!((got.text(), got.is_hit()), (&*text, is_hit));
    }
}

#[tokio::test(start_paused = true)]
async fn a_coding_that_was_not_asked_for_shows_no_withdrawn_url() {
    let mut deflate = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    deflate.write_all(LISTING.as_bytes()).unwrap();
    // One block that is stored as it is, and the empty last one.
    let brotli =
        [&((LISTING.len() as u16 - 1) << 4).to_le_bytes()[..], &[0x10], LISTING.as_bytes(), &[3]].concat();
    for (coding, file) in [("deflate", deflate.finish().unwrap()), ("br", brotli)] {
        let world = World::new(TTL);
        world.origin.script(move |_| reply_with(200, &[("content-encoding", coding)], full(file.clone())));
        world.withdraw(&["/gone"], &[]);
        assert_eq!(world.get("/sitemap.xml").await.text(), FILTERED, "{coding}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_file_that_cannot_be_filtered_is_served_only_while_nothing_is_withdrawn() {
    let too_large = bytes::Bytes::from(gzip(&[b' '; 1 << 20]).repeat(51));
    for file in [too_large, bytes::Bytes::from_static(b"\x28\xb5\x2f\xfd zstd")] {
        let (world, sent) = (World::new(TTL), file.clone());
        world.origin.script(move |_| reply_with(200, &[], full(sent.clone())));
        assert_eq!(world.get("/sitemap.xml.gz").await.body, file);
        world.withdraw(&["/gone"], &[]);
        assert_eq!(world.get("/sitemap.xml.gz").await.status, 502);
    }
}

#[tokio::test(start_paused = true)]
async fn every_spelling_is_filtered_and_tracking_parameters_cost_no_fetch() {
    let world = publishing_with(r#"{ path = "/{*rest}", ttl = "60s", query = [] }"#, &[]);
    world.get("/robots.txt").await;
    world.withdraw(&["/a"], &[]);
    for (url, fetch) in [
        ("/map.php?utm_source=x", 2),
        ("/map.php?", 2),
        ("/index.php?sitemap=1&fbclid=1", 3),
        ("/sitemap.xml/", 4),
        ("/sitemap.XML", 5),
        ("/sitemap%2Exml", 6),
        ("/sitemap.xml?fbclid=1", 7),
        ("/sitemap.xml?fbclid=2", 7),
        ("/sitemap.xml?page=2", 8),
    ] {
        let left = format!(
            "<urlset><url><loc>http://site.test/b</loc></url><url><loc>/v{fetch}</loc></url></urlset>"
        );
        assert_eq!(world.get(url).await.text(), left, "{url}");
    }
    assert_eq!([7, 8].map(|number| world.origin.seen(number).url), ["/sitemap.xml", "/sitemap.xml?page=2"]);
}

#[tokio::test(start_paused = true)]
async fn large_sitemaps_that_come_slowly_hold_up_no_other() {
    let (world, start) = (World::new(""), format!("<urlset>{}", " ".repeat(200_000)));
    let (mut bodies, mut slow) = (world.origin.trickles(&[]), Vec::new());
    for number in 0..4 {
        let request = world.begin_get(&format!("/sitemap-{number}.xml")).await;
        let body = bodies.recv().await.unwrap();
        body.send(Ok(start.clone().into())).unwrap();
        settle().await;
        slow.push((request, body));
    }
    let (began, (request, body)) = (tokio::time::Instant::now(), slow.pop().unwrap());
    body.send(Ok("</urlset>".into())).unwrap();
    drop(body);
    assert_eq!((request.await.unwrap().text(), began.elapsed().as_secs()), (&*(start + "</urlset>"), 0));
}

#[tokio::test(start_paused = true)]
async fn withdrawn_urls_are_left_out_of_the_last_good_copy_too() {
    let world = publishing();
    for url in ["/robots.txt", "/map.php"] {
        world.get(url).await;
    }
    world.origin.answers(503, &[]);
    let withdrawal = world.withdraw(&["/a"], &[]);
    world.bust(names::Selection::whole_site(), model::Mode::Purge);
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

#[tokio::test(start_paused = true)]
async fn each_filtered_file_counts_against_memory_until_its_last_reader_is_gone() {
    let world = publishing();
    let held = || world.gateway.store().held_outside();
    lists(&world, "").await;
    let whole = held();
    world.withdraw(&["/a"], &[]);
    let reader = world.ask("GET", "/sitemap.xml", &[("accept-encoding", "gzip")]).await;
    world.withdraw(&["/b"], &[]);
    let latest = world.get_with("/sitemap.xml", &[("accept-encoding", "gzip")]).await.body.len();
    let while_reading = held();
    let earlier = Got::read(reader).await.body.len();
    assert_eq!((while_reading, held()), (whole + earlier + latest, whole + latest));
}
