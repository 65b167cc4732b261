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
