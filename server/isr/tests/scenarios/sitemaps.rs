use purgeboard_isr::full;

use crate::world::*;

/// Its sitemap lists `/a`, `/b`, and `/v` with the request's number. Its `robots.txt` names `/map.php`.
fn publishing() -> World {
    let world = World::new("");
    world.origin.script(|seen| {
        let file = match seen.url.as_str() {
            "/robots.txt" => "Sitemap: http://site.test/map.php".to_owned(),
            _ => format!(
                "<urlset><url><loc>http://site.test/a</loc></url><url><loc>http://site.test/b</loc>\
                 <xhtml:link rel='alternate' href='http://site.test/A/'/></url><url><loc>/v{}</loc></url></urlset>",
                seen.number
            ),
        };
        reply_with(200, &[], full(file))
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
