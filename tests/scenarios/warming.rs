use kit::{Engine, Received, Reply, Server, eventually};
use serde_json::json;

use crate::{
    process::{Home, Process},
    sitemaps::{Publisher, urlset, walk},
};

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

const CHROME: (&str, &str) = (
    "accept",
    "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8,\
     application/signed-exchange;v=b3;q=0.7",
);
const SAFARI: (&str, &str) = ("accept", "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8");
const ENGLISH: (&str, &str) = ("accept-language", "en-US,en;q=0.9");

/// Its sitemap lists `/a` and `/b` under the host that it is asked for. Its pages have this `Vary`.
fn varying(request: &Received, vary: &str) -> Reply {
    if request.url == "/sitemap.xml" {
        return Reply::new(200, urlset(&["/a", "/b"]).replace("site.test", request.header("host")));
    }
    Reply::page(request, request.header("accept-language"))
        .with("content-type", "text/html")
        .with("vary", vary)
}

async fn keep_warm(server: &Process) {
    let new = json!({ "url": "/sitemap.xml", "warm": true, "background": false });
    let walk = server.api("POST", "/sitemap-walks", new).await;
    assert_eq!((&walk["state"], &walk["urls"]), (&json!("completed"), &json!(2)), "{walk}");
}

/// Waits until so many pages are stored.
async fn holds(server: &Process, pages: usize) {
    eventually!(server.list("/pages").await.len() == pages);
}

async fn is_hit(server: &Process, path: &str, headers: &[(&str, &str)]) -> bool {
    let request = server.client.get(format!("{}{path}", server.site));
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let answer = request.send().await.unwrap();
    let is_hit = answer.headers()["cache-status"].to_str().unwrap().contains("; hit");
    answer.bytes().await.unwrap();
    is_hit
}

#[tokio::test(flavor = "multi_thread")]
async fn with_no_hosts_and_no_visitor_yet_the_warmed_pages_are_those_that_browsers_hit() {
    let next = "RSC, Next-Router-State-Tree, Next-Router-Prefetch, Accept-Encoding";
    for (vary, forms) in [(next, 1), ("Accept", 2), ("Accept-Language", 2), ("Accept, Accept-Language", 3)] {
        let (origin, home) = (Server::start(move |request| varying(request, vary)).await, Home::new());
        let server = home.serve(&["--origin", &origin.url()]);
        keep_warm(&server).await;
        holds(&server, 2 * forms).await;
        for (path, browser) in [("/a", CHROME), ("/a", SAFARI), ("/b", CHROME), ("/b", SAFARI)] {
            assert!(is_hit(&server, path, &[browser, ENGLISH]).await, "{vary}");
        }
        server.bust("/flushes", json!({})).await;
        holds(&server, 2 * forms).await;
        assert_eq!(origin.received().len(), 1 + 4 * forms, "{vary}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn warming_follows_the_visitors_and_remembers_them_at_boot() {
    let (origin, home) = (Server::start(|request| varying(request, "Accept-Language")).await, Home::new());
    let server = home.serve(&["--origin", &origin.url()]);
    keep_warm(&server).await;
    holds(&server, 4).await;

    let german = [("host", "www.site.test"), SAFARI, ("accept-language", "de")];
    assert!(!is_hit(&server, "/a", &german).await);
    holds(&server, 7).await;
    assert!(is_hit(&server, "/b", &german).await);
    let again = walk(&server).await;
    assert_eq!((&again["unchanged"], &again["removed"]), (&json!(2), &json!(0)), "only the host is new");

    server.stop().await;
    let server = home.serve(&["--origin", &origin.url()]);
    holds(&server, 8).await;
    assert!(is_hit(&server, "/b", &german).await);
    assert!(is_hit(&server, "/a", &[SAFARI, german[2]]).await, "at the gateway's own address too");
}

#[tokio::test(flavor = "multi_thread")]
async fn coverage_leaves_out_what_no_browser_would_hit() {
    let (origin, home) = (Server::start(|request| varying(request, "User-Agent")).await, Home::new());
    let server = home.serve(&["--origin", &origin.url()]);
    keep_warm(&server).await;
    holds(&server, 2).await;
    let held = eventually!(
        Some(server.list("/sitemaps").await[0]["coverage"][0].clone()).filter(|held| held["listed"] == 2)
    );
    assert_eq!(held["stored"], 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_https_site_is_walked_and_warmed_though_its_last_visitor_came_by_http() {
    let origin = Server::start(|request| match (request.header("x-forwarded-proto"), request.url.as_str()) {
        ("https", _) | (_, "/health") => varying(request, "Accept-Encoding"),
        (_, url) => Reply::new(301, "").with("location", format!("https://site.test{url}")),
    });
    let (origin, home) = (origin.await, Home::new());
    let server = home.serve(&["--origin", &origin.url(), "--ttl", "5m", "--trusted-proxies", "127.0.0.1"]);
    assert_eq!((server.get("/health").await, server.get("/old").await), (String::new(), "301".to_owned()));
    keep_warm(&server).await;
    eventually!(server.list("/pages").await.iter().any(|page| page["url"] == "/b" && page["status"] == 200));
    assert!(is_hit(&server, "/b", &[("host", "site.test"), ("x-forwarded-proto", "https"), CHROME]).await);
}

kit::on_both_databases!(
    listed_pages_are_warmed_unless_withdrawn_and_the_most_requested_first,
    a_page_that_failed_to_warm_gets_its_turn_again
);
