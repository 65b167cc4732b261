//! Snapshots and sitemaps.

use std::{cell::Cell, time::Duration};

use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::{
    load::Pages,
    origin::{SITEMAP_CHILDREN, URLS_PER_CHILD},
    report::{heading, in_turns, median, millis, rounds, row},
    servers::{Purgeboard, Running, client, from_dev, on_core},
};

pub async fn snapshot(origin: &Running) {
    heading(&[
        "Posts",
        "Unchanged, ms",
        "Rebuilt, ms",
        "Ratio",
        "Unchanged, a second",
        "Share of a hit's rate",
    ]);
    for posts in [1_000, 10_000] {
        let own = Purgeboard::start(origin, "[[site.snapshot]]\nname = 'posts'\npublic = true", &[]).await;
        let save = async |id: usize| {
            own.send(
                http::Method::PUT,
                &format!("/posts/{id}"),
                json!({ "title": format!("Post {id}"), "urls": [format!("/blog/{id}")] }),
            )
            .await;
        };
        stream::iter(0..posts).for_each_concurrent(32, save).await;
        let read = async || {
            client()
                .get(format!("{}/_purgeboard/snapshots/posts", own.gateway.url()))
                .send()
                .await
                .unwrap()
                .bytes()
                .await
                .unwrap()
        };
        let (hit, mut last) = (Pages { path: "/page/10000/", count: 1 }, posts);
        hit.fill(&own.gateway).await;
        let [[unchanged, rebuilt, rate, hit_rate]] = in_turns(1, rounds(), async |_| {
            last += 1;
            save(last).await;
            let rebuilt = millis(read()).await;
            let rate =
                Pages { path: "/_purgeboard/snapshots/posts?", count: 1 }.load(&own.gateway, 1).await[0];
            read().await;
            [millis(read()).await, rebuilt, rate, hit.load(&own.gateway, 1).await[0]]
        })
        .await[..] else {
            unreachable!()
        };
        row(&posts.to_string(), &[unchanged, rebuilt, rebuilt / unchanged, rate, rate / hit_rate]);
    }
}

const PEER: &str = "
import resource, sys, time
from usp.fetch_parse import SitemapFetcher
began = time.time()
count = sum(1 for _ in SitemapFetcher(sys.argv[1], 0).sitemap().all_pages())
print(count, time.time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6)";

pub async fn sitemap(origin: &Running) {
    let (root, urls) = (format!("{}/sitemap.xml", origin.url()), SITEMAP_CHILDREN * URLS_PER_CHILD);
    let figures = in_turns(2, rounds(), async |index| {
        if index == 1 {
            let output = on_core(0, from_dev("PYTHON"))
                .args(["-c", PEER, &root])
                .env("no_proxy", "*")
                .output()
                .unwrap();
            let figures: Vec<f64> = String::from_utf8(output.stdout)
                .unwrap()
                .split_whitespace()
                .map(|figure| figure.parse().unwrap())
                .collect();
            assert_eq!(figures[0], urls as f64);
            return [figures[1], figures[2], 0.0, 0.0, 0.0];
        }
        let (own, is_walking) = (Purgeboard::start(origin, "", &[]).await, Cell::new(true));
        let walk = async |count: &str| {
            assert_eq!(
                own.post("/sitemap-walks", json!({ "url": root, "background": false })).await[count],
                urls
            )
        };
        let walks = async {
            let seconds = [millis(walk("created")).await / 1e3, millis(walk("unchanged")).await / 1e3];
            is_walking.set(false);
            seconds
        };
        let busts = async {
            let mut times = Vec::new();
            while is_walking.get() {
                times.push(millis(own.purge("meanwhile")).await);
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            times
        };
        let ([first, second], busts) = tokio::join!(walks, busts);
        [
            first,
            own.gateway.megabytes("VmHWM"),
            second,
            median(busts.clone()),
            busts.into_iter().fold(0.0, f64::max),
        ]
    })
    .await;
    let ([first, memory, second, usual, longest], [their_time, their_memory, ..]) = (figures[0], figures[1]);
    heading(&["20 files of 50,000 URLs", "Purgeboard", "ultimate-sitemap-parser", "Theirs over ours"]);
    row("First pass, s", &[first, their_time, their_time / first]);
    row("Unchanged pass, s", &[second, their_time, their_time / second]);
    row("Peak memory, MB", &[memory, their_memory, their_memory / memory]);
    println!(
        "\nMeanwhile a purge was confirmed in {usual:.1} ms at the median, and {longest:.0} ms at most."
    );
}
