//! An edge, an upstream cache and a hook fail, replicas are cut off, and an operator gives targets up
//! and sends them again. No green receipt may be false.
//!
//! Each post has a page and a listing, which both show its version. An edit raises the version at once.
//! A withdrawal or a restore raises it only when the hook acts.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use kit::{Fault, Reply, Server, eventually};
use parking_lot::Mutex;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};
use tokio::{task::JoinSet, time::sleep};

use super::{
    cache::{Cache, Conduct, LONGEST_FETCH, ON_ITS_WAY},
    setting,
};
use crate::{fleet::Fleet, process::*};

const POSTS: usize = 6;
const READERS: usize = 2;
const PAGES: [&str; 2] = ["post", "listing"];
const POLL: Duration = Duration::from_millis(250);

#[derive(Default)]
struct Post {
    version: AtomicU64,
    claims: Mutex<Claims>,
}

/// What the receipts have said of a post.
#[derive(Default, Clone, Copy, Debug)]
struct Claims {
    /// An earlier version may be served only if it was on its way during a purge.
    confirmed: u64,
    /// No earlier version may be served.
    verified: u64,
    /// The version that its withdrawal made, until the restore is sent.
    withdrawal: Option<u64>,
}

struct Run {
    /// The replica that takes the commands. It is never cut off.
    console: Process,
    /// Each one's name and port.
    layers: Vec<(&'static str, u16)>,
    posts: Arc<[Post; POSTS]>,
    give_ups: AtomicU64,
    resends: AtomicU64,
    verifications: AtomicU64,
    breaches: Mutex<Vec<String>>,
    /// The operator leaves nothing to chance.
    is_hasty: AtomicBool,
    are_faults_over: AtomicBool,
    is_over: AtomicBool,
}

impl Run {
    /// `None` if there was nothing to do, since the receipt has moved on.
    async fn call(&self, method: &str, path: &str, body: Value) -> Option<Value> {
        let key = rand::random::<u64>();
        let (status, answer): (_, Value) = eventually!({
            let request = self.console.request(method, &format!("/api/v1{path}")).bearer_auth(ADMIN_TOKEN);
            let answer = request.header("idempotency-key", key).json(&body).send().await.unwrap();
            Some((answer.status().as_u16(), answer.json().await.unwrap()))
                .filter(|(status, _)| *status != 503)
        });
        assert!(matches!(status, 200 | 202 | 404 | 409), "{method} {path}: {answer}");
        (status < 300).then_some(answer)
    }

    async fn receipts(&self) -> Vec<Value> {
        let window = self.call("GET", "/busts?limit=1000", Value::Null).await.unwrap();
        window["items"].as_array().unwrap().clone()
    }

    async fn edit(self: Arc<Self>, index: usize, mut random: StdRng) {
        let (post, tags) = (&self.posts[index], [format!("page:{index}")]);
        let urls = PAGES.map(|page| format!("/{page}/{index}"));
        while !self.is_over.load(SeqCst) {
            let version = post.version.load(SeqCst) + 1;
            let reason = |version| format!("{index} {version}");
            if random.random_ratio(1, 3) {
                let body = json!({ "urls": urls[..1], "tags": tags, "reason": reason(version) });
                post.claims.lock().withdrawal = Some(version);
                let withdrawal = self.call("POST", "/withdrawals", body).await.unwrap();
                let path = format!("/withdrawals/{}", withdrawal["id"].as_str().unwrap());
                self.follow(withdrawal, index, version, random.random()).await;

                post.claims.lock().withdrawal = None;
                let restore = self.call("DELETE", &path, json!({ "reason": reason(version + 1) })).await;
                self.follow(restore.unwrap(), index, version + 1, false).await;
            } else {
                post.version.store(version, SeqCst);
                let body = if random.random() { json!({ "tags": tags }) } else { json!({ "urls": urls }) };
                self.follow(
                    self.call("POST", "/busts", body).await.unwrap(),
                    index,
                    version,
                    random.random(),
                )
                .await;
            }
            sleep(Duration::from_millis(random.random_range(0..300))).await;
        }
    }

    /// Takes a receipt at its word. An editor who awaits the probes sends no purge that could hide a fault.
    async fn follow(&self, mut receipt: Value, index: usize, version: u64, awaits_probes: bool) {
        let path = format!("/busts/{}", receipt["id"].as_str().unwrap());
        let claims = &self.posts[index].claims;
        let mut refresh = async |is_enough: &(dyn Fn(&Value) -> bool + Sync)| {
            while !is_enough(&receipt) {
                sleep(POLL).await;
                receipt = self.call("GET", &path, Value::Null).await.unwrap();
            }
            receipt["state"] == "verified"
        };
        refresh(&|receipt| !receipt["confirmed_at"].is_null()).await;
        claims.lock().confirmed = version;
        self.look_everywhere(index).await;

        let is_probed = |receipt: &Value| receipt["verification"]["is_final"] == true;
        if awaits_probes && refresh(&|receipt| is_probed(receipt) || self.is_over.load(SeqCst)).await {
            claims.lock().verified = version;
            self.look_everywhere(index).await;
            self.verifications.fetch_add(1, SeqCst);
        }
    }

    async fn look_everywhere(&self, index: usize) {
        for layer in &self.layers {
            for page in PAGES {
                self.look(*layer, page, index).await;
            }
        }
    }

    async fn look(&self, (layer, port): (&str, u16), page: &str, index: usize) {
        let claims = *self.posts[index].claims.lock();
        let request = self.console.client.get(format!("http://127.0.0.1:{port}/{page}/{index}"));
        let Ok(answer) = request.header("host", "site.test").send().await else { return };
        let (200, Ok(text)) = (answer.status().as_u16(), answer.text().await) else { return };
        let version: u64 = text.trim_end_matches(ON_ITS_WAY).parse().unwrap();
        let least = if text.ends_with(ON_ITS_WAY) { claims.verified } else { claims.confirmed };
        let is_blocked = (page == "post" && layer != "upstream")
            && claims.withdrawal.is_some_and(|withdrawal| withdrawal <= least)
            && claims.withdrawal == self.posts[index].claims.lock().withdrawal;
        if version < least || is_blocked {
            self.breaches.lock().push(format!("the {layer} served /{page}/{index} as {text:?}: {claims:?}"));
        }
    }

    async fn read(self: Arc<Self>, mut random: StdRng) {
        while !self.is_over.load(SeqCst) {
            sleep(Duration::from_millis(15)).await;
            let (layer, page) =
                (self.layers.choose(&mut random).unwrap(), PAGES.choose(&mut random).unwrap());
            self.look(*layer, page, random.random_range(0..POSTS)).await;
        }
    }

    /// Each receipt is tended by a task of its own, since a command waits a while for it to settle.
    async fn operate(self: Arc<Self>, mut random: StdRng) {
        let mut tending = JoinSet::new();
        loop {
            sleep(2 * POLL).await;
            for receipt in self.receipts().await {
                tending.spawn(self.clone().tend(receipt, StdRng::from_rng(&mut random)));
            }
            std::iter::from_fn(|| tending.try_join_next()).for_each(Result::unwrap);
        }
    }

    /// May give up what is failing, or send again what was refused or given up.
    async fn tend(self: Arc<Self>, receipt: Value, mut random: StdRng) {
        let below = |what| format!("/busts/{}/{what}", receipt["id"].as_str().unwrap());
        let in_state = |states: &[&str]| {
            let mut deliveries = receipt["deliveries"].as_array().unwrap().iter();
            deliveries.find(|delivery| states.contains(&delivery["state"].as_str().unwrap()))
        };
        let is_incomplete = receipt["confirmed_at"].is_null()
            && matches!(receipt["state"].as_str(), Some("incomplete" | "still_served"));
        let is_hasty = self.is_hasty.load(SeqCst);
        let may_give_up = !self.are_faults_over.load(SeqCst) && (is_hasty || random.random_ratio(1, 8));
        if let Some(delivery) = in_state(&["retrying", "failed"]).filter(|_| may_give_up) {
            let given_up =
                self.call("POST", &below("waivers"), json!({ "target": delivery["target"] })).await;
            self.give_ups.fetch_add(given_up.is_some().into(), SeqCst);
        } else if (is_incomplete || in_state(&["failed"]).is_some()) && (is_hasty || random.random()) {
            let sent = self.call("POST", &below("retries"), json!({})).await;
            self.resends.fetch_add((is_incomplete && sent.is_some()).into(), SeqCst);
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_green_receipt_is_false() {
    let (faults, seed) = (setting("CHAOS_FAULTS", 24), setting("CHAOS_SEED", 1));
    let mut random = StdRng::seed_from_u64(seed);
    let (fleet, posts) = (Fleet::new().await, Arc::<[Post; POSTS]>::default());

    let (origin, mut delays) = (posts.clone(), StdRng::from_rng(&mut random));
    fleet.origin.script(move |request| {
        let index = request.url.rsplit('/').next().unwrap().parse();
        let version = index.map_or(0, |index: usize| origin[index].version.load(SeqCst));
        Reply::page(request, version).after(Duration::from_millis(delays.random_range(0..150)))
    });
    let hook_conduct = Arc::<Mutex<Conduct>>::default();
    let (cms, conduct) = (posts.clone(), hook_conduct.clone());
    let hook = Server::start(move |request| {
        let message = request.json();
        let (index, version) = message["reason"].as_str().unwrap().split_once(' ').unwrap();
        let post = &cms[index.parse::<usize>().unwrap()];
        let status = conduct.lock().on_call(|| _ = post.version.fetch_max(version.parse().unwrap(), SeqCst));
        Reply::new(status.as_u16(), "")
    })
    .await;
    let gateways: Vec<_> = fleet.members.iter().map(|member| member.port).collect();
    let (upstream, edge) =
        (Cache::before(vec![fleet.origin.port]).await, Cache::before(gateways.clone()).await);
    fleet.home.write(
        "site.toml",
        &format!(
            "[[site]]\nname = 'blog'\nhosts = ['site.test']\norigin = '{0}'\norigin_timeout = '{1}s'\n\
             withdraw_hook = '{2}'\n\
             [[site.upstream]]\nkind = 'varnish'\nname = 'upstream'\nurl = '{0}'\n\
             [[site.edge]]\nkind = 'varnish'\nname = 'edge'\nurl = '{3}'",
            upstream.url(),
            LONGEST_FETCH.as_secs(),
            hook.url(),
            edge.url()
        ),
    );

    let _others = [fleet.start(1), fleet.start(2)];
    let replicas = gateways.into_iter().map(|port| ("replica", port));
    let run = Arc::new(Run {
        console: fleet.start(0),
        layers: [("edge", edge.port), ("upstream", upstream.port)].into_iter().chain(replicas).collect(),
        posts,
        give_ups: 0.into(),
        resends: 0.into(),
        verifications: 0.into(),
        breaches: Mutex::default(),
        is_hasty: false.into(),
        are_faults_over: false.into(),
        is_over: false.into(),
    });
    let (mut tasks, mut operator) = (JoinSet::new(), JoinSet::new());
    (0..POSTS).for_each(|index| drop(tasks.spawn(run.clone().edit(index, StdRng::from_rng(&mut random)))));
    (0..READERS).for_each(|_| drop(tasks.spawn(run.clone().read(StdRng::from_rng(&mut random)))));
    operator.spawn(run.clone().operate(StdRng::from_rng(&mut random)));

    let targets = [&*hook_conduct, &upstream.conduct, &edge.conduct];
    let mend = || {
        targets.iter().for_each(|target| *target.lock() = Conduct::Obeys);
        fleet.members.iter().for_each(|member| member.set(Fault::None));
    };
    let has_no_breach = || {
        assert_eq!(*run.breaches.lock(), [""; 0], "with seed {seed}");
        true
    };
    for _ in 0..faults {
        let target = targets.choose(&mut random).unwrap();
        match random.random_range(0..16) {
            0..3 => *target.lock() = Conduct::Fails,
            3..5 => *target.lock() = Conduct::Refuses,
            5..7 => *target.lock() = Conduct::LosesAnswer,
            7 => fleet.members[random.random_range(1..3)].set(Fault::Refuse),
            _ => mend(),
        }
        sleep(Duration::from_millis(random.random_range(100..900))).await;
        fleet.origin.forget();
        has_no_breach();
    }

    // However the faults fell, one receipt is given up and sent again, and one is verified after that.
    mend();
    *edge.conduct.lock() = Conduct::Refuses;
    run.is_hasty.store(true, SeqCst);
    eventually!(run.resends.load(SeqCst) > 0);
    mend();
    run.are_faults_over.store(true, SeqCst);
    let before = run.verifications.load(SeqCst);
    eventually!(has_no_breach() && run.verifications.load(SeqCst) > before);

    run.is_over.store(true, SeqCst);
    tokio::time::timeout(kit::DEADLINE, tasks.join_all()).await.expect("a receipt never settled");
    let is_confirmed = |receipt: &Value| !receipt["confirmed_at"].is_null();
    let receipts = eventually!(Some(run.receipts().await).filter(|all| all.iter().all(is_confirmed)));
    assert!(operator.try_join_next().is_none(), "the operator failed");
    has_no_breach();
    let [give_ups, resends, verified] =
        [&run.give_ups, &run.resends, &run.verifications].map(|count| count.load(SeqCst));
    println!(
        "targets: {faults} faults, {} receipts, {give_ups} give-ups, {resends} resends, {verified} verified",
        receipts.len()
    );
}
