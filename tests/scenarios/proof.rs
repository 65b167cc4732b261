//! A receipt claims no more than was done and seen.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use kit::{Reply, Server, Varnish, eventually, free_port};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::process::*;

fn site(origin: &Server, rest: &str) -> String {
    format!("[[site]]\nname = 'blog'\norigin = '{}'\n{rest}", origin.url())
}

/// Probes ask it under the site's host.
fn varnish(edge: &Varnish) -> String {
    format!("hosts = ['site.test']\n[[site.edge]]\nkind = 'varnish'\nurl = '{}'\n", edge.url())
}

fn webhook(layer: &str, name: &str, server: &Server) -> String {
    format!("[[site.{layer}]]\nkind = 'webhook'\nname = '{name}'\nurl = '{}'\n", server.url())
}

async fn answering(status: u16) -> Server {
    Server::start(move |_| Reply::new(status, "")).await
}

fn serve(home: &Home, config: &str, port: u16) -> Process {
    home.write("site.toml", config);
    home.serve(&["--config", "site.toml", "--listen", &format!("127.0.0.1:{port}")])
}

async fn probed(server: &Process, receipt: &Value) -> Value {
    eventually!(Some(server.receipt(receipt).await).filter(|now| now["verification"].is_object()))
}

fn below(receipt: &Value, what: &str) -> String {
    format!("/busts/{}/{what}", receipt["id"].as_str().unwrap())
}

fn probes_at<'a>(receipt: &'a Value, vantage: &str) -> Vec<&'a Value> {
    let probes = receipt["verification"]["probes"].as_array().unwrap().iter();
    probes.filter(|probe| probe["vantage"] == vantage).collect()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_target_that_was_given_up_leaves_it_incomplete_until_it_is_sent_again() {
    for target in ["edge", "withdraw_hook"] {
        let (home, origin, failing) = (Home::new(), Server::origin().await, answering(500).await);
        let table = match target {
            "edge" => webhook("edge", "edge", &failing),
            _ => format!("withdraw_hook = '{}'", failing.url()),
        };
        let server = serve(&home, &site(&origin, &table), 0);
        let receipt = server.api("POST", "/withdrawals", json!({ "urls": ["/a"] })).await;
        server.api("POST", &below(&receipt, "waivers"), json!({ "target": target })).await;

        let given_up = probed(&server, &receipt).await;
        assert_eq!((&given_up["state"], &given_up["confirmed_at"]), (&json!("incomplete"), &Value::Null));
        assert_eq!(server.list("/busts?state=incomplete").await.len(), 1, "{target}");
        assert_eq!(server.list("/busts?state=confirmed").await.len(), 0, "{target}");

        assert!(
            server.console_text("/metrics").await.contains("purgeboard_incomplete_receipts 1"),
            "{target}"
        );
        assert!(server.console_text("/").await.contains("A target was given up for 1 bust."), "{target}");

        failing.script(|_| Reply::new(204, ""));
        let sent = server.bust(&below(&receipt, "retries"), Value::Null).await;
        assert_eq!(delivery(&sent, target)["state"], "confirmed", "{target}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn of_two_edges_the_one_that_no_probe_reached_is_named() {
    let (home, origin, unseen, port) =
        (Home::new(), Server::origin().await, answering(204).await, free_port());
    let seen = Varnish::before(free_port(), &[port], &[]);
    let edges = varnish(&seen) + &webhook("edge", "other", &unseen);
    let server = serve(&home, &site(&origin, &edges), port);

    let receipt = probed(&server, &server.bust("/withdrawals", json!({ "urls": ["/a"] })).await).await;
    assert_eq!(
        (&receipt["state"], &probes_at(&receipt, "varnish")[0]["finding"]),
        (&json!("confirmed"), &json!("gone"))
    );
    let not_checked = receipt["verification"]["not_checked"].as_array().unwrap();
    assert!(not_checked.contains(&json!("The edge other: the site has no public_url")), "{not_checked:?}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_edge_that_keeps_only_its_compressed_copy_still_serves_it() {
    for kept in ["gzip", "br"] {
        let (home, origin, api) = (Home::new(), Server::origin().await, answering(204).await);
        let edge = Server::start(move |request| {
            if request.header("accept-encoding").contains(kept) {
                Reply::new(200, "the article").with("content-encoding", kept)
            } else {
                Reply::new(404, "").with("cache-status", "Purgeboard; fwd=bypass; detail=withdrawn")
            }
        })
        .await;
        let config =
            site(&origin, &format!("public_url = '{}'\n{}", edge.url(), webhook("edge", "edge", &api)));
        let server = serve(&home, &config, 0);

        let receipt = probed(&server, &server.bust("/withdrawals", json!({ "urls": ["/a"] })).await).await;
        assert_eq!(receipt["state"], "still_served", "{kept}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_404_from_somebody_else_proves_nothing() {
    let (home, origin, parked) = (Home::new(), Server::origin().await, answering(404).await);
    let api = answering(204).await;
    let server = serve(
        &home,
        &site(&origin, &format!("public_url = '{}'\n{}", parked.url(), webhook("edge", "edge", &api))),
        0,
    );
    server.get("/b").await;
    for (path, url) in [("/withdrawals", "/a"), ("/busts", "/b")] {
        let receipt = probed(&server, &server.bust(path, json!({ "urls": [url] })).await).await;
        assert_eq!(
            (&receipt["state"], &probes_at(&receipt, "public address")[0]["finding"]),
            (&json!("confirmed"), &json!("unknown"))
        );
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_edge_that_filled_before_the_upstream_cleared_and_ignores_its_purge_still_serves() {
    let (home, origin, port) = (Home::new(), Server::origin().await, free_port());
    let (upstream, deaf) = (answering(500).await, answering(204).await);
    let edge = Varnish::before(free_port(), &[port], &[]);
    let targets = webhook("upstream", "inner", &upstream) + &webhook("edge", "outer", &deaf);
    let config = site(&origin, &format!("origin_timeout = '1s'\npublic_url = '{}'\n{targets}", edge.url()));
    let server = serve(&home, &config, port);

    let receipt = server.api("POST", "/busts", json!({ "urls": ["/a"] })).await;
    let filled = server.client.get(format!("{}/a", edge.url())).send().await.unwrap();
    let stamp: i64 = filled.headers()["purgeboard-stamp"].to_str().unwrap().parse().unwrap();
    assert!(stamp >= receipt["seq"].as_i64().unwrap(), "it was fetched after the bust");
    upstream.script(|_| Reply::new(204, ""));

    let receipt = probed(&server, &receipt).await;
    assert_eq!(
        (&receipt["state"], &receipt["verification"]["still_served_by"]),
        (&json!("still_served"), &json!("edge"))
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_route_that_is_removed_meanwhile_takes_nothing_out_of_a_delivery() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let is_up = Arc::new(AtomicBool::new(false));
    let flag = is_up.clone();
    let upstream = Server::start(move |request| {
        Reply::new(if request.number == 1 || flag.load(Ordering::SeqCst) { 200 } else { 503 }, "")
    })
    .await;
    let config = |routes: &[&str]| {
        let routes: String =
            routes.iter().map(|path| format!("[[site.route]]\npath = '{path}'\ntags = ['news']\n")).collect();
        site(&origin, &format!("{routes}[[site.upstream]]\nkind = 'varnish'\nurl = '{}'", upstream.url()))
    };
    let server = serve(&home, &config(&["/first", "/second", "/third"]), 0);
    let receipt = server.api("POST", "/busts", json!({ "tags": ["news"] })).await;
    upstream.request(2).await;
    home.write("site.toml", &config(&["/third"]));
    server.signal(Signal::SIGHUP);
    eventually!(server.log().contains("reloaded"));
    let failed = upstream.received().len();
    is_up.store(true, Ordering::SeqCst);

    server.confirmed(&receipt).await;
    let calls = upstream.received();
    let taken: Vec<_> = (calls[..1].iter().chain(&calls[failed - 1..]))
        .map(|call| format!("{} {:?}", call.url, call.headers))
        .collect();
    for page in ["first", "second", "third"] {
        assert!(taken.iter().any(|call| call.contains(page)), "{page}: {taken:?}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_new_url_of_a_withdrawn_post_is_purged_and_probed_under_that_withdrawal() {
    let (home, origin, port) = (Home::new(), Server::origin().await, free_port());
    let edge = Varnish::before(free_port(), &[port], &[]);
    let server = serve(&home, &site(&origin, &varnish(&edge)), port);
    let at_the_edge = || visit(server.client.get(format!("{}/new", edge.url())));
    server.api("PUT", "/posts/a", json!({ "title": "A", "urls": ["/old"] })).await;
    let withdrawal = server.bust("/withdrawals", json!({ "post": "a" })).await;
    server.reaches(&withdrawal, "verified").await;
    assert_eq!(at_the_edge().await, "v1");

    server.api("PUT", "/posts/a", json!({ "title": "A", "urls": ["/new"] })).await;
    let receipt = server.reaches(&withdrawal, "verified").await;
    assert_eq!(at_the_edge().await, "404");
    assert!(probes_at(&receipt, "varnish").iter().any(|probe| probe["url"] == "/new"), "{receipt}");
    assert_eq!(server.list("/busts").await[0]["part_of"], withdrawal["id"]);
}

async fn move_post(server: &Process, url: &str) {
    server.api("PUT", "/posts/a", json!({ "title": "A", "urls": [url] })).await;
}

/// The post is at `/old`. The edge takes purges at `api`, and answers visitors from `edge`.
async fn serve_post(home: &Home, origin: &Server, api: &Server, edge: &Server) -> Process {
    let config = site(origin, &format!("public_url = '{}'\n{}", edge.url(), webhook("edge", "edge", api)));
    let server = serve(home, &config, 0);
    move_post(&server, "/old").await;
    server
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_probe_from_before_a_new_url_does_not_speak_for_it() {
    let (home, origin, api) = (Home::new(), Server::origin().await, answering(204).await);
    let edge = Server::start(|request| match request.url.as_str() {
        "/old" => Reply::new(404, "").with("cache-status", "Purgeboard; fwd=bypass; detail=withdrawn"),
        _ => Reply::new(200, "the article"),
    })
    .await;
    let server = serve_post(&home, &origin, &api, &edge).await;
    edge.hold();
    let withdrawal = server.bust("/withdrawals", json!({ "post": "a" })).await;
    edge.request(1).await;
    move_post(&server, "/new").await;
    edge.release();
    server.reaches(&withdrawal, "still_served").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn old_content_that_was_found_stays_found_while_the_receipt_is_open_again() {
    let (home, origin, api, edge) =
        (Home::new(), Server::origin().await, answering(204).await, answering(200).await);
    let server = serve_post(&home, &origin, &api, &edge).await;
    let withdrawal = server.bust("/withdrawals", json!({ "post": "a" })).await;
    server.reaches(&withdrawal, "still_served").await;
    edge.hold();
    move_post(&server, "/new").await;
    assert_eq!(server.confirmed(&withdrawal).await["state"], "still_served");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_second_purge_that_was_given_up_leaves_it_incomplete() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let api = Server::start(|request| Reply::new(if request.number == 1 { 204 } else { 500 }, "")).await;
    // A trace may start the edge over before its first call has counted.
    let server =
        serve(&home, &site(&origin, &format!("trace = false\n{}", webhook("edge", "edge", &api))), 0);
    move_post(&server, "/old").await;
    let withdrawal = server.bust("/withdrawals", json!({ "post": "a" })).await;
    let given_up = server.api("POST", &below(&withdrawal, "waivers"), json!({ "target": "edge" })).await;
    assert_eq!(given_up["state"], "incomplete");
    move_post(&server, "/new").await;
    server.reaches(&withdrawal, "incomplete").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_late_restore_leaves_out_what_has_been_withdrawn_again() {
    for (again, restored) in [(json!(["/a"]), vec![json!(["/b"])]), (json!(["/a", "/b", "/c"]), vec![])] {
        let (home, origin, hook) = (Home::new(), Server::origin().await, answering(204).await);
        let server = serve(&home, &site(&origin, &format!("withdraw_hook = '{}'", hook.url())), 0);
        let first = server.bust("/withdrawals", json!({ "urls": ["/a", "/b"] })).await;
        hook.script(|request| Reply::new(if request.json()["action"] == "restore" { 500 } else { 204 }, ""));
        let restore = restore(&server, &first).await;
        server.bust("/withdrawals", json!({ "urls": again })).await;
        hook.script(|_| Reply::new(204, ""));
        server.confirmed(&restore).await;

        let messages: Vec<_> = hook.received().iter().map(|message| message.json()).collect();
        let later = messages.iter().rev().take_while(|message| message["action"] == "restore");
        let mut urls: Vec<_> = later.map(|message| message["urls"].clone()).collect();
        urls.dedup();
        assert_eq!(urls, restored);
    }
}

async fn restore(server: &Process, withdrawal: &Value) -> Value {
    server.api("DELETE", &format!("/withdrawals/{}", withdrawal["id"].as_str().unwrap()), json!({})).await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn restoring_one_url_of_a_post_does_not_excuse_the_hook_from_another() {
    let (home, origin, hook) = (Home::new(), Server::origin().await, answering(204).await);
    let server = serve(&home, &site(&origin, &format!("withdraw_hook = '{}'", hook.url())), 0);
    server.api("PUT", "/posts/1", json!({ "title": "A", "urls": ["/a", "/b"] })).await;
    let first = server.bust("/withdrawals", json!({ "urls": ["/a"] })).await;
    hook.script(|request| Reply::new(if request.json()["urls"] == json!(["/b"]) { 410 } else { 204 }, ""));
    let refused = server.api("POST", "/withdrawals", json!({ "urls": ["/b"] })).await;
    eventually!(delivery(&server.receipt(&refused).await, "withdraw_hook")["state"] == "failed");
    server.confirmed(&restore(&server, &first).await).await;

    hook.script(|_| Reply::new(204, ""));
    server.api("POST", &below(&refused, "retries"), json!({})).await;
    assert_eq!(delivery(&server.confirmed(&refused).await, "withdraw_hook")["state"], "confirmed");
    assert_eq!(hook.received().last().unwrap().json()["receipt"], refused["id"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_hook_hears_no_withdrawal_after_the_restore_that_freed_its_url() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let hook = Server::start(|request| {
        Reply::new(if request.json()["urls"] == json!(["/a"]) { 410 } else { 204 }, "")
    })
    .await;
    let server = serve(&home, &site(&origin, &format!("withdraw_hook = '{}'", hook.url())), 0);
    let refused = server.api("POST", "/withdrawals", json!({ "urls": ["/a"] })).await;
    eventually!(delivery(&server.receipt(&refused).await, "withdraw_hook")["state"] == "failed");
    let both = server.bust("/withdrawals", json!({ "urls": ["/a", "/b"] })).await;
    restore(&server, &refused).await;
    server.confirmed(&restore(&server, &both).await).await;

    hook.script(|_| Reply::new(204, ""));
    server.api("POST", &below(&refused, "retries"), json!({})).await;
    assert_eq!(delivery(&server.confirmed(&refused).await, "withdraw_hook")["state"], "waived");
    assert_eq!(hook.received().last().unwrap().json()["action"], "restore");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_public_address_that_goes_around_the_cdn_does_not_speak_for_it() {
    let (home, origin, port) = (Home::new(), Server::origin().await, free_port());
    let api = Server::start(|_| Reply::new(200, r#"{"success": true}"#)).await;
    home.write("token", "a-token");
    let edge = format!(
        "public_url = 'http://127.0.0.1:{port}'\n[[site.edge]]\nkind = 'cloudflare'\nzone = 'z'\ntoken_file = 'token'\nurl = '{}'",
        api.url()
    );
    let server = serve(&home, &site(&origin, &edge), port);
    let receipt = probed(&server, &server.bust("/withdrawals", json!({ "urls": ["/a"] })).await).await;
    assert_eq!(receipt["state"], "confirmed");
    let unseen = json!("The edge cloudflare: no answer showed that it came through it");
    assert!(receipt["verification"]["not_checked"].as_array().unwrap().contains(&unseen), "{receipt}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_stamp_from_another_ledger_proves_nothing() {
    let (home, origin, api) = (Home::new(), Server::origin().await, answering(204).await);
    let edge = Server::start(|_| Reply::new(200, "old").with("purgeboard-stamp", "4100")).await;
    let config = site(&origin, &format!("public_url = '{}'\n{}", edge.url(), webhook("edge", "edge", &api)));
    let server = serve(&home, &config, 0);
    let receipt = probed(&server, &server.bust("/busts", json!({ "urls": ["/a"] })).await).await;
    assert_eq!(
        (&receipt["state"], &probes_at(&receipt, "public address")[0]["detail"]),
        (&json!("confirmed"), &json!("its stamp is not from this ledger"))
    );
}
