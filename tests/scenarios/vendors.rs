//! Fastly and Cloudflare, as mocks that refuse whatever their published limits do.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use kit::{
    Received, Reply, Server, eventually,
    vendors::{self, Mock, Purge, TOKEN},
};
use serde_json::{Value, json};

use crate::process::*;

fn is_safe(key: &Value) -> bool {
    key.as_str().is_some_and(|key| {
        key.len() <= 256
            && key.bytes().all(|byte| byte.is_ascii_graphic() && !byte.is_ascii_uppercase() && byte != b',')
    })
}

fn fastly(request: &Received) -> Reply {
    vendors::fastly(request).reply
}

fn cloudflare(request: &Received) -> Reply {
    vendors::cloudflare(request).reply
}

fn table(kind: &str, api: &Server) -> String {
    let id = if kind == "fastly" { "service = 's1'" } else { "zone = 'z1'" };
    format!("[[site.edge]]\nkind = '{kind}'\nurl = '{}'\n{id}\ntoken_file = 'token'\n", api.url())
}

fn home_with(origin: &Server, targets: &str) -> Home {
    let home = Home::new();
    home.write("token", &format!("{TOKEN}\r\n"));
    home.write("site.toml", &format!("[[site]]\nname = 'blog'\norigin = '{}'\n{targets}", origin.url()));
    home
}

fn keys(call: &Received) -> Vec<Value> {
    call.json().as_object().unwrap().values().next().unwrap().as_array().unwrap().clone()
}

fn urls(count: usize) -> Value {
    json!({ "urls": (0..count).map(|n| format!("/Ünï,{n}")).collect::<Vec<_>>(), "mode": "stale" })
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn each_vendor_gets_full_batches_twice_with_the_keys_that_pages_carry() {
    let (origin, apis) =
        (Server::origin().await, [Server::start(fastly).await, Server::start(cloudflare).await]);
    let home = home_with(&origin, &(table("fastly", &apis[0]) + &table("cloudflare", &apis[1])));
    let server = home.serve(&["--config", "site.toml"]);
    let page = server.client.get(format!("{}/Ünï,256?x=1", server.site)).send().await.unwrap();

    let receipt = server.bust("/busts", urls(257)).await;
    for (api, name, header, separator, sizes) in [
        (&apis[0], "fastly", "surrogate-key", ' ', &[256, 1][..]),
        (&apis[1], "cloudflare", "cache-tag", ',', &[100, 100, 57]),
    ] {
        eventually!(delivery(&server.receipt(&receipt).await, name)["calls"] == 2 * sizes.len());
        assert_eq!(api.received().iter().map(|call| keys(call).len()).collect::<Vec<_>>(), sizes.repeat(2));
        let purged: HashSet<Value> = api.received().iter().flat_map(keys).collect();
        assert!(purged.iter().all(is_safe));
        assert!(
            page.headers()[header].to_str().unwrap().split(separator).any(|key| purged.contains(&json!(key)))
        );
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_pause_that_a_vendor_asks_for_survives_a_restart_and_holds_up_no_other() {
    let (origin, healthy) = (Server::origin().await, Server::start(cloudflare).await);
    let (tell, times) = std::sync::mpsc::channel();
    let limited = Server::start(move |request| {
        let _ = tell.send(Instant::now());
        if request.number == 2 {
            Reply::new(429, "Slow down").with("retry-after", 4)
        } else {
            fastly(request)
        }
    })
    .await;
    let home = home_with(&origin, &(table("fastly", &limited) + &table("cloudflare", &healthy)));
    let server = home.serve(&["--config", "site.toml"]);
    let receipt = server.api("POST", "/busts", urls(257)).await;
    let waiting = eventually!(
        Some(server.receipt(&receipt).await)
            .filter(|now| delivery(now, "cloudflare")["state"] == "confirmed")
    );
    assert_eq!(
        (&waiting["state"], &delivery(&waiting, "fastly")["note"]),
        (&json!("partial"), &json!("answered 429 Too Many Requests: Slow down"))
    );
    drop(server);

    let confirmed = home.serve(&["--config", "site.toml"]).confirmed(&receipt).await;
    assert_eq!(delivery(&confirmed, "fastly")["attempts"], 3);
    assert_eq!(
        keys(&limited.request(3).await),
        keys(&limited.request(2).await),
        "only the second batch is repeated"
    );
    let times: Vec<_> = times.try_iter().collect();
    assert!((times[2] - times[1]).as_secs() >= 4);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_answer_counts_only_if_the_vendor_says_that_all_of_it_worked() {
    let refusal = |code| json!({ "success": false, "errors": [{ "code": code, "message": "Not now" }] });
    let cloudflare = Server::start(move |request| match request.number {
        1 => Reply::new(200, refusal(1_000)),
        2 => Reply::new(400, refusal(1_134)),
        _ => cloudflare(request),
    });
    let fastly =
        Server::start(|request| if request.number == 1 { Reply::new(200, "{}") } else { fastly(request) });
    let (origin, fastly, cloudflare) = (Server::origin().await, fastly.await, cloudflare.await);
    let home =
        home_with(&origin, &(table("fastly", &fastly) + &table("cloudflare", &cloudflare) + "plan = 'pro'"));
    let server = home.serve(&["--config", "site.toml"]);

    let receipt = server.bust("/busts", urls(1)).await;
    for (target, failures) in [("fastly", 1), ("cloudflare", 2)] {
        let done = eventually!(
            Some(delivery(&server.receipt(&receipt).await, target).clone()).filter(|now| now["calls"] == 2)
        );
        assert_eq!(done["attempts"], failures + 2, "{target}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn waiting_busts_share_a_call_and_a_withdrawal_goes_first() {
    let (origin, api) = (Server::origin().await, Server::start(cloudflare).await);
    let home = home_with(&origin, &table("cloudflare", &api));
    let server = home.serve(&["--config", "site.toml"]);
    api.hold();
    server.api("POST", "/busts", json!({ "urls": ["/first"] })).await;
    let (many, _) = tokio::join!(
        server.api("POST", "/busts", urls(150)),
        server.api("POST", "/busts", json!({ "urls": ["/last"] }))
    );
    server.api("POST", "/withdrawals", json!({ "urls": ["/urgent"] })).await;
    api.release();

    server.confirmed(&many).await;
    let next = keys(&api.request(2).await);
    assert_eq!((&next[0], next.len()), (&json!("blog:url:/urgent/"), 100));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_refusal_waits_for_an_operator_and_never_shows_the_token() {
    let (origin, api) = (Server::origin().await, Server::start(fastly).await);
    let home = home_with(&origin, &table("fastly", &api));
    home.write("token", "an-old-secret");
    let (code, printed) = home.run(&["check", "--probe", "--config", "site.toml"]);
    assert!(code == 1 && printed.contains("fastly of blog: FAILED: answered 401"), "{printed}");

    let server = home.serve(&["--config", "site.toml"]);
    let (retried, waived) =
        tokio::join!(server.api("POST", "/busts", urls(1)), server.api("POST", "/flushes", Value::Null));
    let failed = eventually!(
        Some(server.receipt(&retried).await).filter(|now| delivery(now, "fastly")["state"] == "failed")
    );
    assert!(!format!("{printed}{failed}{}", server.log()).contains("an-old-secret"));
    let path = |receipt: &Value, what| format!("/busts/{}/{what}", receipt["id"].as_str().unwrap());
    let waived = server.api("POST", &path(&waived, "waivers"), json!({ "target": "fastly" })).await;
    assert_eq!(delivery(&waived, "fastly")["state"], "waived");
    server.stop().await;

    home.write("token", TOKEN);
    assert_eq!(home.run(&["check", "--probe", "--config", "site.toml"]).0, 0);
    home.serve(&["--config", "site.toml"]).bust(&path(&retried, "retries"), Value::Null).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn half_a_credential_or_a_stray_key_is_refused_with_its_line() {
    let origin = Server::origin().await;
    for (table, cause) in [
        ("kind = 'fastly'\nservice = 's1'", "a fastly target needs `token_env` or `token_file`"),
        ("kind = 'cloudflare'\ntoken_file = 'token'", "a cloudflare target needs `zone`"),
        (
            "kind = 'fastly'\nservice = 's1'\ntoken_env = 'NO_SUCH_TOKEN'",
            "the variable NO_SUCH_TOKEN: it is not set",
        ),
        (
            "kind = 'fastly'\nservice = 's1'\ntoken_env = 'a-pasted-secret'",
            "`token_env` is the name of a variable",
        ),
        ("kind = 'varnish'\nurl = 'http://127.0.0.1:1'\nzone = 'z1'", "a varnish target has no `zone`"),
        ("kind = 'akamai'", "a target needs `kind`, one of `varnish`, `fastly`"),
        ("kind = 'webhook'\nurl = 'cms.example/?key=pasted'", "it is not a URL"),
    ] {
        let (code, printed) =
            home_with(&origin, &format!("[[site.edge]]\n{table}")).run(&["serve", "--config", "site.toml"]);
        assert!(
            code == 2
                && printed.contains("site.toml:")
                && printed.contains(cause)
                && !printed.contains("pasted"),
            "{printed}"
        );
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_edge_that_no_probe_can_reach_leaves_a_withdrawal_confirmed() {
    let (origin, api) = (Server::origin().await, Server::start(cloudflare).await);
    let home = home_with(&origin, &table("cloudflare", &api));
    let server = home.serve(&["--config", "site.toml"]);
    let receipt = server.bust("/withdrawals", json!({ "urls": ["/a"] })).await;
    let probed = eventually!(
        Some(server.receipt(&receipt).await).filter(|now| now["verification"]["is_final"] == true)
    );
    assert_eq!(
        (&probed["state"], &probed["verification"]["not_checked"][1]),
        (&json!("confirmed"), &json!("The edge cloudflare: the site has no public_url"))
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_late_edge_has_the_others_purged_again_and_a_renamed_one_fails_visibly() {
    let (origin, outer) = (Server::origin().await, Server::start(fastly).await);
    let inner = Server::start(|_| Reply::new(500, "")).await;
    let home = home_with(&origin, &(table("fastly", &outer) + &table("cloudflare", &inner)));
    let server = home.serve(&["--config", "site.toml"]);
    let receipt = server.api("POST", "/busts", urls(1)).await;
    eventually!(delivery(&server.receipt(&receipt).await, "fastly")["calls"] == 2);
    inner.script(cloudflare);
    outer.request(3).await;

    inner.script(|_| Reply::new(500, ""));
    let stranded = server.api("POST", "/busts", urls(1)).await;
    server.stop().await;
    home.write(
        "site.toml",
        &(std::fs::read_to_string(home.path().join("site.toml")).unwrap() + "name = 'renamed'"),
    );
    let stranded = home.serve(&["--config", "site.toml"]).receipt(&stranded).await;
    assert_eq!(delivery(&stranded, "cloudflare")["note"], "no running replica has this target in its config");
}

/// A CDN before an origin, with its API at the same address. Pages say `old` until the flag is set.
/// It knows a page by host, path and query, and passes on its tags only in the header that it does not read.
async fn upstream_cdn(api: Mock) -> (Server, Arc<AtomicBool>) {
    let is_edited = Arc::new(AtomicBool::new(false));
    let (flag, mut stored) = (is_edited.clone(), HashMap::new());
    let tag_of = |address: &str| format!("page:{}", address.split(['/', '?']).nth(1).unwrap());
    let cdn = Server::start(move |request| {
        if request.method == "POST" {
            let handled = api(request);
            stored.retain(|address: &String, _| {
                !handled.purges.iter().any(|purge| match purge {
                    Purge::Key(key) => *key == tag_of(address),
                    Purge::Url(url) => url == address,
                    Purge::Prefix(prefix) => address.starts_with(prefix),
                    Purge::Everything => true,
                })
            });
            return handled.reply;
        }
        let address = format!("{}{}", request.header("host"), request.url);
        let tag = tag_of(&address);
        let body = stored.entry(address).or_insert(if flag.load(Ordering::SeqCst) { "new" } else { "old" });
        Reply::new(200, body).with("cache-control", "s-maxage=300").with("x-cache-tags", tag)
    });
    (cdn.await, is_edited)
}

fn upstream_table(kind: &str, api: &Server) -> String {
    table(kind, api).replace("site.edge", "site.upstream")
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_cdn_as_an_upstream_is_purged_under_its_own_host_with_every_query() {
    for (kind, api, own_keys) in [
        ("cloudflare", vendors::cloudflare as Mock, ""),
        ("fastly", vendors::fastly, "purge_all_takes = '100ms'"),
    ] {
        let (cdn, is_edited) = upstream_cdn(api).await;
        let table = upstream_table(kind, &cdn);
        let home = home_with(
            &cdn,
            &format!("hosts = ['site.test']\nkeep_host = false\n{table}origin_tags = 'repeated'\n{own_keys}"),
        );
        assert_eq!(home.run(&["check", "--probe", "--config", "site.toml"]).0, 0, "{kind}");
        let server = home.serve(&["--config", "site.toml"]);
        let pages = async || [server.get("/a").await, server.get("/b").await, server.get("/b?page=2").await];
        assert_eq!(pages().await, ["old", "old", "old"], "{kind}");

        is_edited.store(true, Ordering::SeqCst);
        server.bust("/busts", json!({ "tags": ["page:a"] })).await;
        assert_eq!(pages().await, ["new", "old", "old"], "{kind}");
        server.bust("/busts", json!({ "urls": ["/b"] })).await;
        assert_eq!(pages().await, ["new", "new", "new"], "{kind}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn check_refuses_an_upstream_cdn_that_hides_the_origins_tags() {
    let cdn = Server::origin().await;
    for (kind, header) in [("cloudflare", "Cache-Tag"), ("fastly", "Surrogate-Key")] {
        let home = home_with(&cdn, &format!("hosts = ['site.test']\n{}", upstream_table(kind, &cdn)));
        let warning = format!("upstream-{kind} of blog: it removes {header} from the origin's answers");
        let (code, printed) = home.run(&["check", "--config", "site.toml"]);
        assert!(code == 1 && printed.contains(&warning) && !printed.contains("is valid"), "{printed}");
        assert!(home.serve(&["--config", "site.toml"]).log().contains(&warning));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn behind_a_cdn_that_hides_tags_a_purge_by_tag_takes_all_of_our_pages_and_none_of_its_others() {
    let is_edited = Arc::new(AtomicBool::new(false));
    let flag = is_edited.clone();
    let cdn = Server::start(move |_| {
        Reply::new(200, if flag.load(Ordering::SeqCst) { "new" } else { "old" })
            .with("cache-control", "s-maxage=300")
    });
    let (cdn, api) = (cdn.await, Server::start(cloudflare).await);
    let home = home_with(&cdn, &format!("hosts = ['site.test']\n{}", upstream_table("cloudflare", &api)));
    let server = home.serve(&["--config", "site.toml"]);
    assert_eq!(server.get("/a").await, "old");

    is_edited.store(true, Ordering::SeqCst);
    server.bust("/busts", json!({ "tags": ["page:a"] })).await;
    assert_eq!(server.get("/a").await, "new");
    assert_eq!(api.request(1).await.json(), json!({ "tags": ["page:a"] }));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_emptied_fastly_acknowledges_only_after_the_time_that_this_takes() {
    let (cdn, _) = upstream_cdn(vendors::fastly).await;
    let table = upstream_table("fastly", &cdn);
    let home = home_with(&cdn, &format!("{table}origin_tags = 'none'\npurge_all_takes = '3s'"));
    let receipt = home.serve(&["--config", "site.toml"]).bust("/flushes", json!({})).await;
    assert!(receipt["duration_ms"].as_i64().unwrap() >= 3_000, "{receipt}");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_hook_that_answers_404_once_is_told_again() {
    let hook = Server::start(|request| Reply::new(if request.number == 1 { 404 } else { 204 }, "")).await;
    let origin = Server::origin().await;
    let home = home_with(&origin, &format!("withdraw_hook = '{}'", hook.url()));
    let server = home.serve(&["--config", "site.toml"]);

    let receipt = server.bust("/withdrawals", json!({ "urls": ["/a"] })).await;
    assert_eq!(delivery(&receipt, "withdraw_hook")["attempts"], 2);
    let (first, second) = (hook.request(1).await, hook.request(2).await);
    assert_eq!((first.header("webhook-id"), &first.body), (second.header("webhook-id"), &second.body));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn busts_are_paced_and_merged_once_cloudflares_bucket_has_run_out() {
    // Another program has left one call, and the next is allowed at the time that Cloudflare names.
    let (tell, times) = std::sync::mpsc::channel();
    let api = Server::start(move |request| {
        let _ = tell.send(Instant::now());
        if request.number == 2 {
            let errors = json!([{ "code": 1_134, "message": "Rate limit reached" }]);
            Reply::new(429, json!({ "success": false, "errors": errors })).with("retry-after", 1)
        } else {
            cloudflare(request)
        }
    })
    .await;
    let origin = Server::origin().await;
    let home = home_with(&origin, &table("cloudflare", &api));
    let server = home.serve(&["--config", "site.toml"]);
    server.bust("/busts", json!({ "urls": ["/first"] })).await;
    server.bust("/busts", json!({ "urls": ["/second"] })).await;

    let earlier = api.received().len();
    let busts = (0..12).map(|number| server.bust("/busts", json!({ "urls": [format!("/{number}")] })));
    futures_util::future::join_all(busts).await;
    let calls: Vec<_> = api.received().iter().map(keys).collect();
    assert_eq!(calls.len(), earlier + 1, "the twelve share one call: {calls:?}");
    let merged = &calls[earlier];
    assert!((0..12).all(|number| merged.contains(&json!(format!("blog:url:/{number}/")))), "{merged:?}");
    let times: Vec<_> = times.try_iter().collect();
    assert!(
        (times[earlier] - times[earlier - 1]).as_secs_f64() > 11.9,
        "the free plan allows five calls a minute"
    );
}
