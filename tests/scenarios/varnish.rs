//! Real Varnish, with the VCL that we ship, at the edge and as the origin's own cache.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use kit::{Fault, Proxy, Reply, Server, Varnish, eventually, free_port};
use serde_json::json;

use crate::{fleet::Fleet, process::*};

fn through(varnish: &Varnish, path: &str) -> reqwest::RequestBuilder {
    reqwest::Client::builder().no_proxy().build().unwrap().get(format!("{}{path}", varnish.url()))
}

/// Makes every page say `old`, and then `new` once the flag is set.
fn editable(origin: &Server) -> Arc<AtomicBool> {
    let is_edited = Arc::new(AtomicBool::new(false));
    let flag = is_edited.clone();
    origin
        .script(move |request| Reply::page(request, if flag.load(Ordering::SeqCst) { "new" } else { "old" }));
    is_edited
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_edge_that_refilled_from_a_late_replica_ends_up_clean() {
    let fleet = Fleet::new().await;
    let is_edited = editable(&fleet.origin);
    let edge = Varnish::before(free_port(), &[fleet.members[0].port, fleet.members[1].port], &[]);
    fleet.configure(&format!("[[site.edge]]\nkind = 'varnish'\nurl = '{}'", edge.url()));
    let (first, _late) = (fleet.start(0), fleet.start(1));
    let from_late = || visit(through(&edge, "/a").header("backend", "1"));
    assert_eq!(from_late().await, "old");
    // Its acknowledgement tells the ledger how long it keeps the page. Until then it keeps it for 2 s.
    let other = first.bust("/busts", json!({ "tags": ["other"] })).await;
    eventually!(delivery(&first.receipt(&other).await, "varnish")["calls"] == 2);

    fleet.members[1].set(Fault::Refuse);
    is_edited.store(true, Ordering::SeqCst);
    let receipt = first.api("POST", "/busts", json!({ "tags": ["page:a"] })).await;
    let early =
        eventually!(Some(first.receipt(&receipt).await).filter(|now| delivery(now, "varnish")["calls"] == 1));
    assert_eq!(
        (&early["state"], &delivery(&early, "varnish")["state"]),
        (&json!("partial"), &json!("pending"))
    );
    assert_eq!(
        [from_late().await, visit(through(&edge, "/a")).await],
        ["old", "old"],
        "the edge has refilled"
    );

    fleet.members[1].set(Fault::None);
    first.confirmed(&receipt).await;
    assert_eq!(from_late().await, "new");
    let verified = first.reaches(&receipt, "verified").await;
    assert_eq!(delivery(&verified, "varnish")["calls"], 3, "early, counted, and once more");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_origins_cache_clears_before_the_replica_and_that_before_the_edge() {
    let (home, origin, port) = (Home::new(), Server::origin().await, free_port());
    let is_edited = editable(&origin);
    let (inner, edge) =
        (Varnish::before(free_port(), &[origin.port], &[]), Varnish::before(free_port(), &[port], &[]));
    let to_inner = Proxy::to(inner.port).await;
    home.write(
        "site.toml",
        &format!(
            "[[site]]\nname = 'blog'\norigin = '{}'\n\
             [[site.upstream]]\nkind = 'varnish'\nname = 'inner'\ndialect = 'purgekeys'\nurl = 'http://127.0.0.1:{}'\n\
             [[site.edge]]\nkind = 'varnish'\nurl = '{}'",
            inner.url(), to_inner.port, edge.url()
        ),
    );
    let server =
        home.serve(&["--config", "site.toml", "--replica", "one", "--listen", &format!("127.0.0.1:{port}")]);
    let page = |path| visit(through(&edge, path));
    for path in ["/a", "/b?x=1", "/dir/c", "/dirt"] {
        assert_eq!(page(path).await, "old");
    }

    to_inner.set(Fault::Refuse);
    is_edited.store(true, Ordering::SeqCst);
    let receipt = server
        .api("POST", "/busts", json!({ "tags": ["page:a"], "urls": ["/b"], "prefixes": ["/dir/"] }))
        .await;
    let failing = eventually!(
        Some(server.receipt(&receipt).await).filter(|now| delivery(now, "varnish")["calls"] == 1)
    );
    assert_eq!(
        (&failing["state"], &delivery(&failing, "inner")["state"]),
        (&json!("partial"), &json!("retrying"))
    );
    assert_eq!(page("/a").await, "old", "both outer layers have refilled from the inner one");

    to_inner.set(Fault::None);
    let confirmed = server.confirmed(&receipt).await;
    assert_eq!(
        [page("/a").await, page("/b?x=1").await, page("/dir/c").await, page("/dirt").await],
        ["new", "new", "new", "old"]
    );
    let times = ["inner", "one", "varnish"].map(|target| {
        delivery(&confirmed, target)["acknowledged_at"].as_str().unwrap().parse::<model::Time>().unwrap()
    });
    assert!(times.is_sorted(), "{times:?}");
    assert_eq!(server.outages("target").await[0]["target"], "inner");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_withdrawal_takes_every_spelling_at_the_edge_and_leaves_another_site_alone() {
    let (home, origin, port) = (Home::new(), Server::origin().await, free_port());
    let edge = Varnish::before(free_port(), &[port], &[]);
    let site = |name: &str| {
        format!(
            "[[site]]\nname = '{name}'\nhosts = ['{name}.test']\norigin = '{}'\n[[site.edge]]\nkind = 'varnish'\nurl = '{}'\n",
            origin.url(),
            edge.url()
        )
    };
    home.write("site.toml", &(site("site") + &site("other")));
    let server = home.serve(&["--config", "site.toml", "--listen", &format!("127.0.0.1:{port}")]);
    let other = async || through(&edge, "/a").header("host", "other.test").send().await.unwrap();
    let spellings = ["/a", "/a?utm_source=x", "/A/", "/a/_payload.json"];
    for path in spellings {
        visit(through(&edge, path)).await;
    }
    assert!(!other().await.headers().contains_key("xkey"));

    let receipt = server
        .bust("/withdrawals", json!({ "site": "site", "urls": ["/a"], "tags": ["all"], "status": 410 }))
        .await;
    for path in spellings {
        assert_eq!(visit(through(&edge, path)).await, "410", "{path}");
    }
    assert_eq!(
        other().await.headers()["x-varnish"].to_str().unwrap().split(' ').count(),
        2,
        "it is still a hit"
    );
    let probes = server.reaches(&receipt, "verified").await["verification"]["probes"].clone();
    assert!(
        probes
            .as_array()
            .unwrap()
            .iter()
            .any(|probe| probe["vantage"] == "varnish" && probe["status"] == 410),
        "{probes}"
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_edge_that_only_says_that_it_purged_is_named_and_purged_again_a_few_times() {
    let (home, origin, port) = (Home::new(), Server::origin().await, free_port());
    let (liar, slack) =
        (Server::start(|_| Reply::new(204, "")).await, Server::start(|_| Reply::new(200, "")).await);
    let edge = Varnish::before(free_port(), &[port], &[]);
    let site =
        format!("[[site]]\nname = 'blog'\norigin = '{}'\npublic_url = '{}'\n", origin.url(), edge.url());
    home.write("site.toml", &format!("{site}[[site.edge]]\nkind = 'webhook'\nurl = '{}'", liar.url()));
    let server = home.serve(&[
        "--config",
        "site.toml",
        "--alert-webhook",
        &slack.url(),
        "--listen",
        &format!("127.0.0.1:{port}"),
    ]);
    through(&edge, "/a").send().await.unwrap();

    let receipt = server.bust("/busts", json!({ "tags": ["all"] })).await;
    let last = eventually!(
        Some(server.receipt(&receipt).await).filter(|now| now["verification"]["is_final"] == true)
    );
    assert_eq!(
        (&last["state"], &last["verification"]["still_served_by"]),
        (&json!("still_served"), &json!("edge"))
    );
    assert_eq!((server.list("/busts").await.len(), slack.received().len()), (3, 1));
    assert!(
        slack.request(1).await.json()["text"].as_str().unwrap().contains("still served by the edge layer")
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_origins_cache_loses_no_purge_by_route_tag_companion_or_race() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let is_edited = Arc::new(AtomicBool::new(false));
    let flag = is_edited.clone();
    origin.script(move |request| {
        let page = Reply::new(200, if flag.load(Ordering::SeqCst) { "new" } else { "old" })
            .with("cache-control", "s-maxage=300");
        page.with("x-drupal-cache-tags", format!("node{}", request.url))
    });
    let inner = Varnish::before(free_port(), &[origin.port], &[]);
    let route = "[[site.route]]\npath = '/blog/{slug}'\ntags = ['post:{slug}']";
    let site = format!(
        "[[site]]\nname = 'blog'\norigin = '{0}'\n{route}\n[[site.upstream]]\nkind = 'varnish'\nurl = '{0}'",
        inner.url()
    );
    home.write("site.toml", &site);
    let server = home.serve(&["--config", "site.toml"]);
    let paths = ["/blog/a", "/1", "/c/_payload.json", "/_next/data/b1/c.json", "/blog/ab", "/slow"];
    for path in &paths[..5] {
        server.get(path).await;
    }
    origin.hold();
    let slow = tokio::spawn(server.get("/slow"));
    origin.request(6).await;

    is_edited.store(true, Ordering::SeqCst);
    server.bust("/busts", json!({ "tags": ["post:a", "node/1", "node/slow"], "urls": ["/c"] })).await;
    origin.release();
    slow.await.unwrap();
    assert_eq!(
        futures_util::future::join_all(paths.map(|path| server.get(path))).await,
        ["new", "new", "new", "new", "old", "new"]
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_upstream_is_purged_again_once_any_fetch_must_have_ended_and_the_edge_after_it() {
    let (home, origin, calls) =
        (Home::new(), Server::origin().await, Server::start(|_| Reply::new(204, "")).await);
    let target = |layer| format!("[[site.{layer}]]\nkind = 'webhook'\nurl = '{}/{layer}'\n", calls.url());
    home.write(
        "site.toml",
        &format!(
            "[[site]]\nname = 'blog'\norigin = '{}'\norigin_timeout = '5s'\n{}{}",
            origin.url(),
            target("upstream"),
            target("edge")
        ),
    );
    let server = home.serve(&["--config", "site.toml"]);
    server.bust("/flushes", json!({})).await;
    assert_eq!(server.get("/a").await, "v1");

    eventually!(
        calls.received().iter().filter(|call| call.url == "/upstream").count() == 2
            && calls.received().last().unwrap().url == "/edge"
    );
    assert_eq!(server.get("/a").await, "v2");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn two_edges_in_a_row_are_both_purged_and_neither_shows_a_visitor_the_keys() {
    let (home, origin, port) = (Home::new(), Server::origin().await, free_port());
    let is_edited = editable(&origin);
    let inner = Varnish::before(free_port(), &[port], &[]);
    let outer = Varnish::before(free_port(), &[inner.port], &[]);
    let edge = |name, varnish: &Varnish| {
        format!("[[site.edge]]\nkind = 'varnish'\nname = '{name}'\nurl = '{}'\n", varnish.url())
    };
    home.write(
        "site.toml",
        &format!(
            "[[site]]\nname = 'blog'\norigin = '{}'\n{}{}",
            origin.url(),
            edge("outer", &outer),
            edge("inner", &inner)
        ),
    );
    let server = home.serve(&["--config", "site.toml", "--listen", &format!("127.0.0.1:{port}")]);
    assert_eq!(visit(through(&outer, "/a")).await, "old");
    for varnish in [&outer, &inner] {
        let page = through(varnish, "/a").header("host", "site.test").send().await.unwrap();
        let own_ids = page.headers().get_all("x-varnish").iter().next_back().unwrap();
        assert_eq!(own_ids.to_str().unwrap().split(' ').count(), 2, "it is a hit");
        assert!(!page.headers().contains_key("xkey"));
    }

    // A Varnish that is missing from the ACL, or a visitor who poses as one.
    let stranger = reqwest::Client::builder().no_proxy().local_address("127.0.0.2".parse().ok()).build();
    let request = stranger.unwrap().get(format!("{}/a", inner.url())).header("purgeboard-purge", "after 1");
    let page = request.send().await.unwrap();
    assert!(!page.headers().contains_key("xkey"));
    assert_eq!(page.headers()["cache-control"], "private, no-store");

    is_edited.store(true, Ordering::SeqCst);
    server.bust("/busts", json!({ "tags": ["page:a"] })).await;
    assert_eq!([visit(through(&inner, "/a")).await, visit(through(&outer, "/a")).await], ["new", "new"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_header_that_our_vcl_adds_keeps_no_page_under_a_ttl_from_being_shared() {
    let (home, port) = (Home::new(), free_port());
    let origin = Server::start(|request| Reply::new(200, format!("v{}", request.number))).await;
    let edge = Varnish::before(free_port(), &[port], &[]);
    let route = "[[site.route]]\npath = '/a'\nttl = '5m'";
    home.write("site.toml", &format!("[[site]]\nname = 'blog'\norigin = '{}'\n{route}", origin.url()));
    let server = home.serve(&["--config", "site.toml", "--listen", &format!("127.0.0.1:{port}")]);
    assert_eq!([server.get("/a").await, visit(through(&edge, "/a")).await], ["v1", "v1"]);
}
