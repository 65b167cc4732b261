use kit::{Engine, eventually};
use serde_json::json;

use crate::sitemaps::{Publisher, urlset};

fn warmed(site: &Publisher) -> Vec<String> {
    let requests = site.origin.received().into_iter();
    requests
        .filter(|request| request.header("user-agent") == "purgeboard-warmer")
        .map(|request| request.url)
        .collect()
}

async fn listed_pages_are_warmed_unless_withdrawn_and_the_most_requested_first(engine: Engine) {
    let site = Publisher::new(engine, "[site.sitemaps]\nwarm_rate = 100\nwarm_concurrency = 1").await;
    site.publish("/sitemap.xml", urlset(&["/a", "/gone", "/b", "/c"]));
    let server = site.serve("one");
    server.bust("/withdrawals", json!({ "urls": ["/gone"] })).await;
    server.api("POST", "/sitemap-walks", json!({ "url": "/sitemap.xml", "warm": true })).await;
    let coverage = eventually!(
        Some(server.list("/sitemaps").await[0]["coverage"][0].clone()).filter(|held| held["stored"] == 3)
    );
    assert_eq!((&coverage["listed"], &coverage["withdrawn"]), (&json!(4), &json!(1)));

    for path in ["/c", "/c", "/c", "/a", "/a", "/b"] {
        server.get(path).await;
    }
    assert_eq!(site.origin.received().len(), 4, "visitors found them stored");
    server.bust("/flushes", json!({})).await;
    eventually!(warmed(&site).len() == 6);
    assert_eq!(warmed(&site), ["/a", "/b", "/c", "/c", "/a", "/b"]);
}

async fn a_page_that_failed_to_warm_gets_its_turn_again(engine: Engine) {
    let site = Publisher::new(engine, "[site.sitemaps]\nwarm_every = '1s'").await;
    site.publish("/sitemap.xml", urlset(&["/a"]));
    site.publish("/a", "503");
    let server = site.serve("one");
    server.api("POST", "/sitemap-walks", json!({ "url": "/sitemap.xml", "warm": true })).await;
    eventually!(warmed(&site).len() >= 2);
}

kit::on_both_databases!(
    listed_pages_are_warmed_unless_withdrawn_and_the_most_requested_first,
    a_page_that_failed_to_warm_gets_its_turn_again
);
