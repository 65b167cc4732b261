//! Three replicas under reads, edits, purges and withdrawals, while they are killed and cut off.
//!
//! `CHAOS_FAULTS` and `CHAOS_SEED` set the length and the seed. The seed fixes the faults and each
//! editor's choices; how they interleave is up to the machine.

mod cache;
mod targets;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use kit::{Fault, Reply, eventually};
use parking_lot::Mutex;
use rand::{Rng, SeedableRng, rngs::StdRng};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{fleet::Fleet, process::*};

const POSTS: usize = 6;
const READERS: u64 = 4;

#[derive(Default)]
struct Post {
    version: AtomicU64,
    /// No request that starts now may get an earlier version.
    confirmed: AtomicU64,
    /// Odd from a withdrawal's confirmation until its restore is sent.
    withdrawn: AtomicU64,
}

#[derive(Default)]
struct Run {
    client: reqwest::Client,
    /// Each replica's gateway and console.
    ports: Vec<(u16, u16)>,
    posts: [Post; POSTS],
    accepted: Mutex<Vec<Value>>,
    confirmations: AtomicU64,
    reads: AtomicU64,
    breaches: Mutex<Vec<String>>,
    is_over: AtomicBool,
}

impl Run {
    /// Tries replicas until one accepts the call.
    async fn call(&self, random: &mut StdRng, method: Method, path: &str, body: Value) -> Value {
        let key = random.random::<u64>();
        loop {
            let port = self.ports[rand::random_range(0..self.ports.len())].1;
            let request =
                self.client.request(method.clone(), format!("http://127.0.0.1:{port}/api/v1{path}"));
            let request = request.bearer_auth(ADMIN_TOKEN).header("idempotency-key", key).json(&body);
            if let Ok(answer) = request.timeout(Duration::from_secs(3)).send().await {
                match (answer.status().as_u16(), answer.json().await) {
                    (200 | 202, Ok(receipt)) => return receipt,
                    (503, _) | (_, Err(_)) => {}
                    (status, Ok(problem)) => {
                        self.breaches.lock().push(format!("{path} answered {status}: {problem}"))
                    }
                }
            }
            sleep(Duration::from_millis(30)).await;
        }
    }

    async fn confirm(&self, random: &mut StdRng, method: Method, path: &str, body: Value) -> String {
        let mut receipt = self.call(random, method, path, body).await;
        self.accepted.lock().push(receipt["id"].clone());
        let id = receipt["id"].as_str().unwrap().to_owned();
        while receipt["confirmed_at"].is_null() {
            sleep(Duration::from_millis(50)).await;
            receipt = self.call(&mut random.clone(), Method::GET, &format!("/busts/{id}"), Value::Null).await;
        }
        self.confirmations.fetch_add(1, SeqCst);
        id
    }

    async fn edit(self: Arc<Self>, index: usize, mut random: StdRng) {
        let (post, url) = (&self.posts[index], format!("/{index}"));
        while !self.is_over.load(SeqCst) {
            let version = post.version.fetch_add(1, SeqCst) + 1;
            let (path, body) = match random.random_range(0..10) {
                0..2 => ("/withdrawals", json!({ "urls": [url] })),
                2..4 => ("/busts", json!({ "urls": [url] })),
                _ => ("/busts", json!({ "tags": [format!("page:{index}")] })),
            };
            let id = self.confirm(&mut random, Method::POST, path, body).await;
            post.confirmed.store(version, SeqCst);
            if path == "/withdrawals" {
                post.withdrawn.fetch_add(1, SeqCst);
                sleep(Duration::from_millis(random.random_range(0..600))).await;
                post.withdrawn.fetch_add(1, SeqCst);
                self.confirm(&mut random, Method::DELETE, &format!("/withdrawals/{id}"), json!({})).await;
            }
            sleep(Duration::from_millis(random.random_range(0..300))).await;
        }
    }

    async fn read(self: Arc<Self>, mut random: StdRng) {
        while !self.is_over.load(SeqCst) {
            sleep(Duration::from_millis(5)).await;
            let (index, port) =
                (random.random_range(0..POSTS), self.ports[random.random_range(0..self.ports.len())].0);
            let post = &self.posts[index];
            let (confirmed, withdrawn) = (post.confirmed.load(SeqCst), post.withdrawn.load(SeqCst));
            let request =
                self.client.get(format!("http://127.0.0.1:{port}/{index}")).header("host", "site.test");
            let Ok(answer) = request.timeout(Duration::from_secs(1)).send().await else { continue };
            self.reads.fetch_add(1, SeqCst);
            let Some(version) = answer.text().await.ok().and_then(|text| text.parse::<u64>().ok()) else {
                continue;
            };
            if version < confirmed {
                self.breaches
                    .lock()
                    .push(format!("/{index} answered version {version} after {confirmed} was confirmed"));
            }
            if withdrawn % 2 == 1 && post.withdrawn.load(SeqCst) == withdrawn {
                self.breaches.lock().push(format!("/{index} answered while withdrawn"));
            }
        }
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

async fn survives_chaos(store: &str) {
    let (faults, seed) = (setting("CHAOS_FAULTS", 18), setting("CHAOS_SEED", 1));
    let mut random = StdRng::seed_from_u64(seed);
    let fleet = Fleet::new().await;
    fleet.configure(&format!("store = '{store}'\nverify = false"));
    let ports = fleet.members.iter().map(|member| (member.port, member.console_port)).collect();
    let run = Arc::new(Run {
        ports,
        client: reqwest::Client::builder().no_proxy().build().unwrap(),
        ..Run::default()
    });
    let (origin, mut delays) = (run.clone(), StdRng::from_rng(&mut random));
    fleet.origin.script(move |request| {
        let version =
            request.url[1..].parse().map_or(0, |index: usize| origin.posts[index].version.load(SeqCst));
        Reply::page(request, version).after(Duration::from_millis(delays.random_range(0..150)))
    });

    let mut replicas: Vec<_> = (0..3).map(|index| Some(fleet.start(index))).collect();
    let mut tasks = tokio::task::JoinSet::new();
    (0..POSTS).for_each(|index| drop(tasks.spawn(run.clone().edit(index, StdRng::from_rng(&mut random)))));
    (0..READERS).for_each(|_| drop(tasks.spawn(run.clone().read(StdRng::from_rng(&mut random)))));

    for fault in 1..=faults {
        let index = random.random_range(0..3);
        let member = &fleet.members[index];
        match random.random_range(0..20) {
            0..4 => replicas[index] = None,
            4..7 => {
                replicas[index] = None;
                replicas[index] = fleet.home.try_start(fleet.command(index)).ok();
            }
            7 => replicas[index].iter().for_each(|replica| replica.signal(nix::sys::signal::Signal::SIGTERM)),
            8..11 => member.bus.set(Fault::Refuse),
            11..13 => member.bus.set(Fault::BlackHole),
            13..16 => member.database.set(Fault::Refuse),
            16 => member.database.set(Fault::BlackHole),
            17 => fleet.members.iter().for_each(|member| member.database.set(Fault::Refuse)),
            _ => fleet.members.iter().for_each(|member| member.bus.set(Fault::Refuse)),
        }
        sleep(Duration::from_millis(random.random_range(20..400))).await;

        if fault % 3 == 0 || fault == faults {
            fleet.members.iter().for_each(|member| member.set(Fault::None));
            for (index, replica) in replicas.iter_mut().enumerate() {
                if replica.as_ref().is_none_or(|replica| replica.log().contains("shutting down")) {
                    drop(replica.take());
                    *replica = Some(eventually!(fleet.home.try_start(fleet.command(index)).ok()));
                }
            }
            let before = run.confirmations.load(SeqCst);
            eventually!(run.confirmations.load(SeqCst) >= before + 2 * POSTS as u64);
            fleet.origin.forget();
            assert_eq!(*run.breaches.lock(), [""; 0], "after {fault} faults with seed {seed}");
        }
    }

    run.is_over.store(true, SeqCst);
    tokio::time::timeout(kit::DEADLINE, tasks.join_all()).await.expect("a receipt never settled");
    let replica = replicas[0].as_ref().unwrap();
    eventually!(replica.api_as(ADMIN_TOKEN, "GET", "/busts", Value::Null).await.0 == 200);
    let recorded = replica.list("/busts?limit=1000").await;
    let mut ids: Vec<_> = recorded.iter().map(|receipt| receipt["id"].to_string()).collect();
    let mut accepted: Vec<_> = run.accepted.lock().iter().map(Value::to_string).collect();
    ids.sort();
    accepted.sort();
    assert!(ids == accepted, "{} commands were accepted, and {} recorded", accepted.len(), ids.len());
    assert!(recorded.iter().all(|receipt| receipt["state"] == "confirmed"));
    assert_eq!(*run.breaches.lock(), [""; 0], "with seed {seed}");
    println!(
        "{store}: {faults} faults, {} commands, {} reads, no breach",
        accepted.len(),
        run.reads.load(SeqCst)
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn with_memory_stores() {
    survives_chaos("memory").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn with_the_shared_store() {
    survives_chaos("shared").await;
}
