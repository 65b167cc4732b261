use crate::{
    load::{FIGURES, Pages},
    report::{heading, in_turns, rounds, row},
    servers::{Purgeboard, Running},
};

const SECONDS: u32 = 3;

async fn compare(work: &str, pages: Pages, servers: &[&Running]) {
    for server in servers {
        pages.fill(server).await;
    }
    let figures =
        in_turns(servers.len(), rounds(), async |index| pages.load(servers[index], SECONDS).await).await;
    let [own_rate, own_cpu, _] = figures[0];
    for (server, [rate, cpu, p99]) in servers.iter().zip(figures) {
        row(&format!("{work} | {}", server.name), &[rate, cpu, p99, own_rate / rate, cpu / own_cpu]);
    }
}

fn columns() {
    heading(&[&["Work", "Server"], &FIGURES[..], &["Our rate over theirs", "Their CPU over ours"]].concat());
}

pub async fn hits(origin: &Running) {
    let own = Purgeboard::start(origin, "", &[]).await;
    let (varnish, nginx, bare) = (Running::varnish(origin), Running::nginx(origin), Running::own("bare", 0));
    columns();
    for (work, path, count) in [
        ("1 KB", "/page/1000/", 10_000),
        ("1 KB, not public", "/anonymous/1000/", 10_000),
        ("20 KB", "/page/20000/", 2_000),
        ("20 KB, gzip", "/gzip/20000/", 2_000),
        ("200 KB", "/page/200000/", 200),
    ] {
        compare(work, Pages { path, count }, &[&own.gateway, &varnish, &nginx, &bare]).await;
    }
}

pub async fn misses(origin: &Running) {
    columns();
    for (work, path) in [("Miss, 1 KB", "/page/1000/"), ("Pass, 1 KB", "/pass/1000/")] {
        let own = Purgeboard::start(origin, "", &[]).await;
        let pages = Pages { path, count: if path.starts_with("/pass") { 1_000 } else { 0 } };
        compare(work, pages, &[&own.gateway, &Running::varnish(origin), &Running::nginx(origin)]).await;
    }
}

/// Hits beside tombstones that differ from them only in the query.
pub async fn tombstones(origin: &Running) {
    let pages = Pages { path: "/page/1000/0?p=", count: 1_000 };
    let mut servers = Vec::new();
    for count in [1, 10_000] {
        let own = Purgeboard::start(origin, "verify = false\ntrace = false", &[]).await;
        let urls: Vec<_> = (0..count).map(|number| format!("{}gone-{number}", pages.path)).collect();
        own.post("/withdrawals", serde_json::json!({ "urls": urls })).await;
        pages.fill(&own.gateway).await;
        servers.push(own);
    }
    let figures =
        in_turns(2, rounds(), async |index| pages.load(&servers[index].gateway, SECONDS).await).await;
    heading(&["Hits a second", "One tombstone", "10,000", "Ratio"]);
    row("On the same path", &[figures[0][0], figures[1][0], figures[1][0] / figures[0][0]]);
}
