use std::{
    process::Command,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use futures_util::{StreamExt, stream};

use crate::servers::{Purgeboard, Running, client};

pub const CONNECTIONS: usize = 64;
pub const FIGURES: [&str; 3] = ["Requests a second", "CPU µs each", "p99 ms"];

/// Pages of the origin, as a path that a number is added to.
#[derive(Clone, Copy)]
pub struct Pages {
    pub path: &'static str,
    /// With 0, no page is asked for twice.
    pub count: usize,
}

impl Pages {
    pub const fn small(count: usize) -> Self {
        Self { path: "/page/1000/", count }
    }

    fn encoding(self) -> &'static str {
        if self.path.starts_with("/gzip") || self.path.starts_with("/story") {
            "gzip, deflate, br, zstd"
        } else {
            "identity"
        }
    }

    pub async fn fill(self, server: &Running) {
        let fetch = async |number| {
            let request =
                client().get(format!("{}{}{number}", server.url(), self.path)).header("host", "blog.example");
            request
                .header("accept-encoding", self.encoding())
                .send()
                .await
                .unwrap()
                .error_for_status()
                .unwrap()
                .bytes()
                .await
                .unwrap();
        };
        stream::iter(0..self.count).for_each_concurrent(32, fetch).await;
    }

    /// Gives [`FIGURES`]. No request may fail.
    pub async fn load(self, server: &Running, seconds: u32) -> [f64; 3] {
        static FIRST: AtomicU64 = AtomicU64::new(0);
        let mut wrk = Command::new("wrk");
        wrk.args([
            "-t1",
            &format!("-c{CONNECTIONS}"),
            &format!("-d{seconds}s"),
            "--timeout",
            "10s",
            "-s",
            concat!(env!("CARGO_MANIFEST_DIR"), "/../bench/load.lua"),
        ]);
        let first = FIRST.fetch_add(100_000_000, Ordering::Relaxed) + 100_000_000;
        wrk.args([
            &server.url(),
            "--",
            self.path,
            &self.count.to_string(),
            &first.to_string(),
            self.encoding(),
        ]);
        let before = server.cpu_seconds();
        let output = tokio::task::spawn_blocking(move || wrk.output()).await.unwrap().unwrap();
        let (cpu, text) = (server.cpu_seconds() - before, String::from_utf8(output.stdout).unwrap());
        let figures: Vec<f64> =
            text.lines().last().unwrap().split('\t').map(|figure| figure.parse().unwrap()).collect();
        let [requests, micros, p99, failed] = figures[..] else { panic!("{text}") };
        assert!(failed == 0.0, "{}: {text}", server.name);
        [requests / micros * 1e6, cpu * 1e6 / requests, p99 / 1e3]
    }
}

/// Sends purges on a schedule, whether or not earlier ones are answered. Returns their receipts' ids.
pub async fn purge_steadily(
    server: &Purgeboard,
    a_second: u32,
    seconds: u32,
    tag: impl Fn(u32) -> String,
) -> Vec<String> {
    let began = tokio::time::Instant::now();
    let on_time = stream::iter(0..a_second * seconds).then(async |number| {
        tokio::time::sleep_until(began + Duration::from_secs(1) * number / a_second).await;
        number
    });
    let purge = async |number| server.purge(&tag(number)).await["id"].as_str().unwrap().to_owned();
    on_time.map(purge).buffer_unordered(1_000).collect().await
}
