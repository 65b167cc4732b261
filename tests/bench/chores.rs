//! Work that grows with its input, at two sizes. Ten times the input should take ten times as long at most.

use std::time::Duration;

use futures_util::{StreamExt, future::join_all, stream};
use kit::{Engine, eventually};
use nix::sys::signal::Signal;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    report::{heading, median, millis, row},
    servers::{Database, Purgeboard, Running, TOKEN},
};

pub async fn all(origin: &Running, engine: Engine) {
    let (small, large) = (at_size(origin, engine, 10_000).await, at_size(origin, engine, 100_000).await);
    heading(&["Work, one run", "10,000, ms", "100,000, ms", "Ratio"]);
    for ((name, small), (_, large)) in small.into_iter().zip(large) {
        row(name, &[small, large, large / small]);
    }
}

async fn typical(mut work: impl AsyncFnMut(usize)) -> f64 {
    let mut times = Vec::new();
    for number in 0..21 {
        times.push(millis(work(number)).await);
    }
    median(times)
}

async fn open_console(server: &Purgeboard) -> TcpStream {
    let mut socket = TcpStream::connect(server.console.trim_start_matches("http://")).await.unwrap();
    let upgrade = "Connection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";
    socket.write_all(format!("GET /console/live?cursor=0 HTTP/1.1\r\nHost: console\r\nAuthorization: Bearer {TOKEN}\r\n{upgrade}\r\n\r\n").as_bytes()).await.unwrap();
    hear(&mut socket, "\"cursor\"").await;
    socket
}

async fn hear(socket: &mut TcpStream, text: &str) {
    let mut buffer = [0; 4_096];
    loop {
        let length = socket.read(&mut buffer).await.unwrap();
        assert!(length > 0, "the socket was closed");
        if String::from_utf8_lossy(&buffer[..length]).contains(text) {
            return;
        }
    }
}

async fn at_size(origin: &Running, engine: Engine, size: usize) -> Vec<(&'static str, f64)> {
    let (database, mut times) = (Database::new(engine), Vec::new());
    let start = async |more: &[&str]| {
        Purgeboard::start(origin, "verify = false", &[&["--database", &database.url], more].concat()).await
    };
    let (server, mut connection) = (start(&[]).await, database.connect().await);

    // Frozen in the middle of a write, it would keep SQLite's lock.
    let absent = start(&["--replica", "absent"]).await;
    let mut lock = sqlx::Connection::begin(&mut connection).await.unwrap();
    sqlx::query("UPDATE ledger_head SET seq = seq").execute(&mut *lock).await.unwrap();
    absent.gateway.signal(Signal::SIGSTOP);
    drop(lock);
    sqlx::query("SELECT 1").execute(&mut connection).await.unwrap();
    let bust =
        async |number| drop(server.post("/busts", json!({ "tags": [format!("post:{number}")] })).await);
    times.push((
        "Accept busts that a silent replica holds up",
        millis(stream::iter(0..size).for_each_concurrent(4_000, bust)).await,
    ));
    absent.gateway.signal(Signal::SIGCONT);
    let is_settled = async || server.get("/busts?state=partial&limit=1").await["items"][0].is_null();
    times.push(("Catch up with them", millis(async { eventually!(is_settled().await) }).await));
    drop(absent);

    times.push(("Export them as CSV", millis(server.read("/api/v1/busts.csv")).await));
    times.push((
        "List them in the CLI",
        millis(async { server.run(&["busts", "--limit", &size.to_string()]) }).await,
    ));
    times.push((
        "Verify the audit",
        millis(async { server.run(&["audit", "verify", "--database", &database.url]) }).await,
    ));
    std::fs::write(
        server.gateway.folder.path().join("urls"),
        (0..size).map(|number| format!("/listed/{number}\n")).collect::<String>(),
    )
    .unwrap();
    times.push((
        "Purge a file of so many URLs",
        millis(async { server.run(&["purge", "--urls-from", "urls", "--wait"]) }).await,
    ));
    times.push(("One purge from the CLI", typical(async |_| server.run(&["purge", "/a", "--wait"])).await));

    let mut consoles = join_all((0..200).map(|_| open_console(&server))).await;
    tokio::time::sleep(Duration::from_millis(500)).await;
    let tell = async {
        server.purge("watched").await;
        join_all(
            consoles
                .iter_mut()
                .map(async |socket| drop((hear(socket, "\"bust\"").await, server.read("/busts").await))),
        )
        .await;
    };
    times.push(("200 open consoles hear of a purge and read it", millis(tell).await));
    drop((consoles, server));

    tokio::time::sleep(Duration::from_secs(1)).await;
    let server = start(&["--retention", "1s"]).await;
    let is_pruned = async || server.get("/busts?limit=1").await["items"][0].is_null();
    times.push(("Remove them by retention", millis(async { eventually!(is_pruned().await) }).await));
    drop(server);

    let server = start(&[]).await;
    let withdraw = async |number| {
        drop(
            server
                .post("/withdrawals", json!({ "urls": [format!("/gone/{number}")], "tags": ["posts"] }))
                .await,
        )
    };
    times.push((
        "Withdraw so many URLs, one by one",
        millis(stream::iter(0..size).for_each_concurrent(64, withdraw)).await,
    ));
    times.push(("Withdraw one more", typical(async |number| withdraw(size + number).await).await));
    times.push(("Show the Posts page", typical(async |_| drop(server.read("/posts").await)).await));
    drop(server);
    let began = std::time::Instant::now();
    let _server = start(&[]).await;
    times.push(("Start with those tombstones", began.elapsed().as_secs_f64() * 1e3));
    times
}
