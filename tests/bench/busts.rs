use std::time::{Duration, Instant};

use futures_util::{StreamExt, future::join_all};
use kit::{Engine, Nats};
use sqlx::Executor;

use crate::{
    load::{CONNECTIONS, FIGURES, Pages, purge_steadily},
    report::{heading, in_turns, median, millis, rounds, row},
    servers::{Database, Purgeboard, Running, client, from_dev, on_core},
};

pub async fn large_purge(origin: &Running) {
    let pages = Pages::small(100_000);
    let figures = in_turns(2, rounds(), async |index| {
        if index == 0 {
            let own = Purgeboard::start(origin, "", &[]).await;
            pages.fill(&own.gateway).await;
            own.purge("warm-up").await;
            return [
                own.gateway.megabytes("VmRSS"),
                millis(own.purge("page:7")).await,
                millis(own.purge("all")).await,
            ];
        }
        let varnish = Running::varnish(origin);
        pages.fill(&varnish).await;
        let purge =
            |tag| client().request("PURGE".parse().unwrap(), varnish.url()).header("xkey", tag).send();
        purge("warm-up").await.unwrap();
        [varnish.megabytes("VmRSS"), millis(purge("page:7")).await, millis(purge("all")).await]
    })
    .await;
    heading(&["With 100,000 pages of 1 KB", "Purgeboard", "Varnish", "Ours over theirs"]);
    for (index, name) in
        ["Memory, MB", "Purge of one page, ms", "Purge of a tag on all, ms"].into_iter().enumerate()
    {
        row(name, &[figures[0][index], figures[1][index], figures[0][index] / figures[1][index]]);
    }
}

pub async fn storm(origin: &Running) {
    let (own, pages) = (Purgeboard::start(origin, "", &[]).await, Pages::small(10_000));
    pages.fill(&own.gateway).await;
    let figures = in_turns(2, rounds(), async |index| {
        let busts = || {
            // On wrk's core it must give way, or the server would idle.
            rustix::process::nice(19).unwrap();
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime
                .block_on(purge_steadily(&own, 1_000, 3 * index as u32, |number| format!("other:{number}")));
        };
        let meanwhile = async {
            assert!(
                millis(async { std::thread::scope(|scope| drop(scope.spawn(busts))) }).await < 3_300.0,
                "the busts fell behind"
            )
        };
        tokio::join!(biased; pages.load(&own.gateway, 3), meanwhile).0
    })
    .await;
    heading(&[&["Hits, 1 KB"], &FIGURES[..], &["Share of the quiet rate"]].concat());
    for (name, [rate, cpu, p99]) in ["Quiet", "During 1,000 busts a second"].into_iter().zip(figures.clone())
    {
        row(name, &[rate, cpu, p99, rate / figures[0][0]]);
    }
}

const BARE_SQLITE: &str = "
import sqlite3, sys, time
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.executescript('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE IF NOT EXISTS t (a)')
began = time.time()
for row in range(3000): db.execute('INSERT INTO t VALUES (?)', (row,))
print(3000 / (time.time() - began))";

pub async fn rate(origin: &Running) {
    let own = Purgeboard::start(origin, "", &[]).await;
    let figures = in_turns(3, rounds(), async |index| {
        let Some(&clients) = [1, CONNECTIONS].get(index) else {
            let output = on_core(0, from_dev("PYTHON"))
                .args(["-c", BARE_SQLITE])
                .arg(own.gateway.folder.path().join("bare.db"))
                .output();
            return [String::from_utf8(output.unwrap().stdout).unwrap().trim().parse().unwrap()];
        };
        let began = Instant::now();
        let send = async |client: usize| {
            let mut sent = 0;
            while began.elapsed() < Duration::from_secs(2) {
                own.purge(&format!("post:{client}:{sent}")).await;
                sent += 1;
            }
            sent
        };
        [f64::from(join_all((0..clients).map(send)).await.iter().sum::<u32>())
            / began.elapsed().as_secs_f64()]
    })
    .await;
    heading(&["On SQLite", "A second", "64 clients over this"]);
    for (name, [rate]) in
        ["Confirmed busts, one client", "Confirmed busts, 64 clients", "Bare one-row commits"]
            .into_iter()
            .zip(figures.clone())
    {
        row(name, &[rate, figures[1][0] / rate]);
    }
}

pub async fn fleet(origin: &Running) {
    let (database, nats) = (Database::new(Engine::Postgres), Nats::start(&[]));
    let (bus, mut replicas) = (format!("nats://127.0.0.1:{}", nats.port), Vec::new());
    for name in ["one", "two", "three"] {
        replicas.push(
            Purgeboard::start(origin, "", &["--database", &database.url, "--nats", &bus, "--replica", name])
                .await,
        );
    }
    let (mut connection, bare) = (database.connect().await, async_nats::connect(&bus).await.unwrap());
    connection.execute("CREATE TABLE bare (a INTEGER)").await.unwrap();
    let mut echoes = bare.subscribe("echo").await.unwrap();
    let figures = in_turns(3, rounds(), async |index| {
        let mut times = Vec::new();
        for number in 0..200 {
            let once = async {
                match index {
                    0 => drop(replicas[0].purge(&format!("post:{number}")).await),
                    1 => drop(
                        sqlx::query("INSERT INTO bare VALUES (1)").execute(&mut connection).await.unwrap(),
                    ),
                    _ => drop((bare.publish("echo", "".into()).await, echoes.next().await)),
                }
            };
            times.push(millis(once).await);
        }
        [median(times)]
    })
    .await;
    let [purge, commit, round_trip] = [0, 1, 2].map(|index| figures[index][0]);
    heading(&[
        "Three replicas on one core",
        "Purge to confirmed, ms",
        "Commit, ms",
        "NATS round trip, ms",
        "Over their sum",
    ]);
    row("Median", &[purge, commit, round_trip, purge / (commit + round_trip)]);
}
