//! Every page and list, on a small installation and on one a thousand times its size.

use std::time::{SystemTime, UNIX_EPOCH};

use kit::Engine;
use sqlx::{AssertSqlSafe, Executor};

use crate::{
    load::Pages,
    report::{heading, in_turns, millis, rounds, row},
    servers::{Database, Purgeboard, Running},
};

/// A limit keeps the number of rows that are shown the same at both sizes.
const READS: &str = "/ /busts /busts?tag=post:77 /busts?url=/page/1000/7 /busts?actor=token:cms-3 /busts?actor=nobody
    /busts?kind=flush&limit=5 /busts?kind=withdrawal /busts?state=confirmed /busts?state=partial /busts?state=verified /busts?site=blog
    /busts?actor=token:cms-3&kind=restore /busts?url=/page/1000/7&state=partial /busts?url=/page/1000/7&kind=flush /busts?until=UNTIL /busts?cursor=5000
    /busts/2100-01234567 /store /store?sort=pages /store?prefix=page:7 /store?tag=all /store?show=pages /store?show=stuck
    /store?tag=all&prefix=/page/1000/777 /inspect?url=/page/1000/7 /purge?tags=all /purge?action=flush /purge?tags=all,section:1 /purge?prefixes=/page/ /routes /posts
    /outages /outages?range=90d /incidents/2100 /snapshots /sitemaps /replicas /access /metrics
    /api/v1/busts /api/v1/tags /api/v1/pages /api/v1/pages?tag=section:1 /api/v1/outages?limit=5";

async fn installation(origin: &Running, engine: Engine, events: usize) -> (Purgeboard, Database) {
    let database = Database::new(engine);
    let flags = ["--database", &database.url];
    drop(Purgeboard::start(origin, "", &flags).await);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis();
    let script = include_str!("scale.sql")
        .replace("BUSTS", &(events / 2).to_string())
        .replace("NOW", &now.to_string());
    // PostgreSQL analyzes by itself in time. SQLite does not, so there it is left to Purgeboard.
    let (before, after) =
        if engine == Engine::Sqlite { ("PRAGMA cache_size = -2000000", "") } else { ("SELECT 1", "ANALYZE") };
    database.connect().await.execute(AssertSqlSafe(format!("{before}; {script} {after}"))).await.unwrap();
    let server = Purgeboard::start(origin, "", &flags).await;
    Pages::small(events / 10).fill(&server.gateway).await;
    (server, database)
}

pub async fn reads(origin: &Running, engine: Engine) {
    let large = std::env::var("EVENTS").map_or(10_000_000, |events| events.parse().unwrap());
    let servers = [installation(origin, engine, 10_000).await, installation(origin, engine, large).await];
    let until = servers[0].0.get("/busts/2100-01234567").await["accepted_at"].as_str().unwrap().to_owned();
    heading(&["Read", "10,000 events, ms", &format!("{large} events, ms"), "Ratio"]);
    for path in READS.split_whitespace() {
        let figures = in_turns(2, 3 * rounds(), async |index| {
            [millis(servers[index].0.read(&path.replace("UNTIL", &until))).await]
        })
        .await;
        row(&format!("`{path}`"), &[figures[0][0], figures[1][0], figures[1][0] / figures[0][0]]);
    }
}
