//! Floods against a store of the default size. Each fails if memory passes a cap, or an accepted bust is lost.

use std::{collections::HashSet, time::Duration};

use futures_util::{StreamExt, future::join_all, stream};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    load::{Pages, purge_steadily},
    report::{heading, median, millis, row},
    servers::{Purgeboard, Running},
};

const STORE_MB: f64 = 268.4;
const CAP_MB: f64 = 3.0 * STORE_MB;
const COLUMNS: [&str; 5] = [
    "With a store of 256 MiB",
    "Peak MB",
    "Over the store",
    "A hit meanwhile, ms",
    "Busts accepted and kept",
];

/// Runs `flood` while purges are sent and one page is read.
async fn under(name: &str, origin: &Running, seconds: u32, flood: impl AsyncFnOnce(&Running)) {
    let own = Purgeboard::start(origin, "", &["--store-size", "256MiB"]).await;
    let watch = async {
        let mut times = Vec::new();
        for _ in 0..seconds * 4 {
            times.push(millis(Pages::small(1).fill(&own.gateway)).await);
            assert!(own.gateway.megabytes("VmHWM") < CAP_MB, "{name}: memory passed the cap");
            tokio::time::sleep(Duration::from_millis(240)).await;
        }
        median(times)
    };
    let ((), accepted, hit) = tokio::join!(
        flood(&own.gateway),
        purge_steadily(&own, 20, seconds, |number| format!("author:{}", number % 999 + 1)),
        watch
    );
    let peak = own.gateway.megabytes("VmHWM");
    let exported = String::from_utf8(own.read("/api/v1/busts.csv").await.into()).unwrap();
    let kept: HashSet<_> = exported.lines().filter_map(|line| line.split('"').nth(1)).collect();
    assert!(accepted.iter().all(|id| kept.contains(id.as_str())), "{name}: a bust was lost");
    row(name, &[peak, peak / STORE_MB, hit, accepted.len() as f64]);
}

async fn ask(server: &Running, path: String) -> TcpStream {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4_096).unwrap();
    let mut stream = socket.connect(([127, 0, 0, 1], server.port).into()).await.unwrap();
    stream.write_all(format!("GET {path} HTTP/1.1\r\nHost: blog.example\r\n\r\n").as_bytes()).await.unwrap();
    stream
}

pub async fn floods(origin: &Running) {
    heading(&COLUMNS);
    under("Unique URLs and tags for 30 s", origin, 30, async |server| {
        _ = Pages::small(0).load(server, 30).await
    })
    .await;
    under("10,000 connections, a fifth never reading 200 KB", origin, 15, async |server| {
        let path = |number| {
            if number % 5 == 0 {
                format!("/page/200000/{}", number % 500)
            } else {
                format!("/page/1000/{number}")
            }
        };
        let open: Vec<_> =
            stream::iter(0..10_000).map(|number| ask(server, path(number))).buffered(100).collect().await;
        tokio::time::sleep(Duration::from_secs(10)).await;
        drop(open);
    })
    .await;

    under("200 readers at 100 KB/s of 15 MB each", origin, 15, async |server| {
        let read = async |number: u64| {
            tokio::time::sleep(Duration::from_millis(25 * number)).await;
            let mut stream = ask(server, format!("/file/{number}")).await;
            for _ in 0..100 {
                stream.read_exact(&mut [0; 10_000]).await.unwrap();
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        join_all((0..200).map(read)).await;
    })
    .await;

    let mut refusals = Vec::new();
    under("10,000 requests to a hung origin", origin, 10, async |server| {
        Pages::small(1).fill(server).await;
        let refused = async |number| {
            let (mut stream, mut status) = (ask(server, format!("/hang/1000/{number}")).await, [0; 12]);
            let waited =
                millis(tokio::time::timeout(Duration::from_secs(8), stream.read_exact(&mut status))).await;
            status.ends_with(b"503").then_some(waited)
        };
        refusals = join_all((0..10_000).map(refused)).await.into_iter().flatten().collect();
    })
    .await;
    println!("\nPast the queue, {} got a 503, in {:.0} ms at the median.", refusals.len(), median(refusals));
}

pub async fn soak(origin: &Running) {
    heading(&COLUMNS);
    let pages = Pages { path: "/page/5000/", count: 200_000 };
    under("Ten minutes on several times the pages that fit", origin, 600, async |server| {
        _ = pages.load(server, 600).await
    })
    .await;
}
