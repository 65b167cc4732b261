use chrono::{TimeDelta, Utc};
use kit::{Engine, Server, eventually};
use serde_json::{Value, json};

use crate::process::*;

/// It takes as long as the table `effort` says.
const BODY: &str = "SELECT name, url FROM products WHERE 0 < (WITH RECURSIVE up (n) AS (SELECT CAST(1 AS BIGINT)
    UNION ALL SELECT n + 1 FROM up WHERE n < (SELECT steps FROM effort)) SELECT COUNT(*) FROM up) ORDER BY position";
const FALLBACK: &str = "purgeboard-data/snapshot shop products.json";
const STALL_BODY: &str = "UPDATE effort SET steps = 1000000000000";

/// A shop with a database of its own, under the triggers that the manual gives.
struct Shop {
    home: Home,
    _origin: Server,
    database: String,
    folder: Home,
}

impl Shop {
    async fn new(engine: Engine, body: &str, more: &str) -> Self {
        let (home, folder, origin) = (Home::new(), Home::new(), Server::origin().await);
        let database = engine.new_database(folder.path());
        let heading = if engine == Engine::Sqlite { "-- SQLite\n" } else { "-- PostgreSQL\n" };
        let recipe = include_str!("../../docs/snapshots.md")
            .split(heading)
            .nth(1)
            .unwrap()
            .split("```")
            .next()
            .unwrap();
        folder.write("ledger.db", "");
        sql(
            &database,
            &format!(
                "CREATE TABLE products (name TEXT, url TEXT, position INTEGER); {recipe}
             CREATE TABLE effort (steps BIGINT); INSERT INTO effort VALUES (1);
             INSERT INTO products VALUES ('a', '/a', 1), ('b', '/b', 2)"
            ),
        )
        .await;
        home.write("site.toml", &format!(
            "[[site]]\nname = 'shop'\norigin = '{}'\n[[site.snapshot]]\nname = 'products'\npublic = true\ntimeout = '2s'\n\
             database = '{database}'\nrevision = 'SELECT value FROM revision;'\nbody = \"\"\"{body}\"\"\"\ntags = ['all']\n{more}",
            origin.url()
        ));
        Self { home, _origin: origin, database, folder }
    }

    fn serve(&self) -> Process {
        self.home.serve(&["--config", "site.toml"])
    }
}

async fn ask(server: &Process, name: &str, etag: &str) -> reqwest::Response {
    server
        .client
        .get(format!("{}/_purgeboard/snapshots/{name}", server.site))
        .header("if-none-match", etag)
        .send()
        .await
        .unwrap()
}

async fn read(server: &Process, name: &str) -> Value {
    ask(server, name, "\"none\"").await.json().await.unwrap()
}

/// The first answer that is no fallback. It is from a check that began after this call.
async fn fresh(server: &Process, name: &str) -> Value {
    eventually!(Some(read(server, name).await).filter(|body| body.get("fallback") == Some(&Value::Null)))
}

fn column(rows: &Value, name: &str) -> String {
    rows.as_array().unwrap().iter().map(|row| row[name].as_str().unwrap()).collect()
}

async fn names(server: &Process) -> String {
    column(&fresh(server, "products").await["rows"], "name")
}

async fn the_revision_follows_every_committed_write(engine: Engine) {
    let shop = Shop::new(engine, BODY, "").await;
    let server = shop.serve();
    let first = fresh(&server, "products").await;
    let etag = ask(&server, "products", "\"none\"").await.headers()["etag"].to_str().unwrap().to_owned();

    sql(&shop.database, "BEGIN; DELETE FROM products; ROLLBACK").await;
    assert_eq!(fresh(&server, "products").await, first);
    assert_eq!(ask(&server, "products", &etag).await.status(), 304);

    let mut revisions = vec![first["revision"].clone()];
    for (write, expected) in [
        ("UPDATE products SET position = 3 WHERE name = 'a'", "ba"),
        ("INSERT INTO products VALUES ('backfilled ', '/old', -5)", "backfilled ba"),
        ("UPDATE revision SET value = 9007199254740992; DELETE FROM products WHERE position < 0", "ba"),
    ] {
        sql(&shop.database, write).await;
        let now = fresh(&server, "products").await;
        assert!(column(&now["rows"], "name") == expected && !revisions.contains(&now["revision"]), "{now}");
        assert_eq!(ask(&server, "products", &etag).await.status(), 200);
        revisions.push(now["revision"].clone());
    }
    assert_eq!(revisions[3], "9007199254740993");
}

async fn whoever_saves_sees_the_save_and_a_revision_has_one_content(engine: Engine) {
    let shop = Shop::new(engine, BODY, "").await;
    let server = shop.serve();
    let save = async |index: usize| {
        sql(&shop.database, &format!("INSERT INTO products VALUES ('<{index}>', '', {index} + 10)")).await;
        let products = fresh(&server, "products").await;
        assert!(column(&products["rows"], "name").contains(&format!("<{index}>")));
        products
    };
    let seen: Vec<_> = futures_util::future::join_all((0..12).map(save)).await;
    for one in &seen {
        assert!(
            seen.iter().all(|other| (one["revision"] == other["revision"]) == (one["rows"] == other["rows"]))
        );
    }
}

async fn a_stalled_read_is_answered_from_the_fallback_until_it_recovers(engine: Engine) {
    let shop = Shop::new(engine, BODY, "").await;
    let server = shop.serve();
    assert_eq!(names(&server).await, "ab");
    let falls_back = async || {
        let answer = ask(&server, "products", "*").await;
        assert_eq!(
            (answer.status().as_u16(), answer.headers()["cache-control"].to_str().unwrap()),
            (200, "no-store")
        );
        let body: Value = answer.json().await.unwrap();
        assert!(body["fallback"]["age_seconds"].is_u64() && column(&body["rows"], "name") == "ab", "{body}");
    };

    let lock = sql(
        &shop.database,
        if engine == Engine::Sqlite { "BEGIN EXCLUSIVE" } else { "BEGIN; LOCK TABLE revision" },
    )
    .await;
    server.bust("/flushes", json!({})).await;
    futures_util::future::join_all((0..20).map(|_| falls_back())).await;
    assert_eq!(server.list("/snapshots").await[0]["replicas"][0]["state"], "fallback");
    drop(lock);

    sql(&shop.database, &format!("BEGIN; {STALL_BODY}; UPDATE products SET name = 'c'; COMMIT")).await;
    falls_back().await;
    sql(&shop.database, "UPDATE effort SET steps = 1").await;
    assert_eq!(names(&server).await, "cc");
}

async fn a_late_old_build_never_replaces_a_newer_one(engine: Engine) {
    let shop = Shop::new(engine, BODY, "").await;
    let server = shop.serve();
    names(&server).await;
    // The old build has read its revision by the time that a request falls back.
    let held = match engine {
        Engine::Sqlite => sql(&shop.database, &format!("PRAGMA journal_mode = WAL; {STALL_BODY}")).await,
        Engine::Postgres => sql(&shop.database, "BEGIN; LOCK TABLE effort").await,
    };
    sql(&shop.database, "UPDATE products SET name = 'old'").await;
    assert!(read(&server, "products").await["fallback"].is_object());
    sql(&shop.database, "UPDATE products SET name = 'new'").await;
    drop(held);
    sql(&shop.database, "UPDATE effort SET steps = 1").await;
    for _ in 0..5 {
        assert_eq!(names(&server).await, "newnew");
    }
}

async fn a_declared_fallback_outlives_a_restart_but_not_a_withdrawal(engine: Engine) {
    for withdrawal in [json!({ "urls": ["/elsewhere"], "tags": ["all"] }), json!({ "urls": ["/A/"] })] {
        let shop = Shop::new(engine, BODY, "").await;
        let server = shop.serve();
        names(&server).await;
        eventually!(shop.home.path().join(FALLBACK).exists());
        server.bust("/withdrawals", json!({ "urls": ["/unrelated"], "tags": ["other"] })).await;
        sql(&shop.database, "DROP TABLE revision").await;
        drop(server);

        let server = shop.serve();
        assert_eq!(column(&read(&server, "products").await["rows"], "name"), "ab");
        server.bust("/withdrawals", withdrawal).await;
        assert_eq!(server.get("/_purgeboard/snapshots/products").await, "503");
    }
}

async fn a_new_revision_busts_the_tags_and_shows_its_diff(engine: Engine) {
    let shop = Shop::new(engine, BODY, "on_change = 'purge'").await;
    let server = shop.serve();
    eventually!(server.list("/snapshots").await[0]["recent"][0].is_object());
    assert_eq!(server.get("/list").await, "v1");
    sql(&shop.database, "DELETE FROM products WHERE name = 'a'").await;
    server.confirmed(&eventually!(server.list("/busts?actor=snapshot:products").await.pop())).await;
    assert_eq!(server.get("/list").await, "v2");
    assert_eq!(
        server.list("/snapshots").await[0]["recent"][0]["diff"],
        json!([r#"- {"name":"a","url":"/a"}"#])
    );
}

async fn column_types_come_out_right_and_nothing_is_written(engine: Engine) {
    let shop = Shop::new(engine, "SELECT * FROM kinds", "").await;
    sql(&shop.database, r#"CREATE TABLE kinds (big BIGINT, price NUMERIC, sold BOOLEAN, doc JSON, at TIMESTAMPTZ, absent TEXT, quoted TEXT);
        INSERT INTO kinds VALUES (9007199254740993, 12.5, TRUE, '{"a": [1]}', '2027-01-02 03:04:05', NULL, '"<ü>"')"#).await;
    let mut row = fresh(&shop.serve(), "products").await["rows"][0].take();
    assert_eq!(row["at"].take().as_str().unwrap().replace("+00:00", "Z"), "2027-01-02T03:04:05Z");
    assert_eq!(
        row,
        json!({ "big": 9_007_199_254_740_993_i64, "price": 12.5, "sold": true, "doc": { "a": [1] }, "at": null, "absent": null, "quoted": "\"<ü>\"" })
    );

    for (body, more, cause) in [
        ("DELETE FROM products RETURNING name", "", "syntax"),
        (BODY, "max_size = 30", "larger than max_size"),
    ] {
        let shop = Shop::new(engine, body, more).await;
        let server = shop.serve();
        assert_eq!(server.get("/_purgeboard/snapshots/products").await, "503");
        let seen = server.list("/snapshots").await[0]["replicas"][0].take();
        assert!(seen["state"] == "cold" && seen["last_error"].as_str().unwrap().contains(cause), "{seen}");
        assert_eq!(count(&shop.database, "products").await, 2);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replaced_file_is_read_and_a_damaged_or_foreign_fallback_is_dropped() {
    let (shop, newer) =
        (Shop::new(Engine::Sqlite, BODY, "").await, Shop::new(Engine::Sqlite, BODY, "").await);
    let server = shop.serve();
    assert_eq!(names(&server).await, "ab");
    sql(&newer.database, "UPDATE products SET name = 'c'").await;
    std::fs::rename(newer.folder.path().join("ledger.db"), shop.folder.path().join("ledger.db")).unwrap();
    assert_eq!(names(&server).await, "cc");
    eventually!(shop.home.path().join(FALLBACK).exists());
    drop(server);

    shop.home.write(
        "site.toml",
        &std::fs::read_to_string(shop.home.path().join("site.toml")).unwrap().replace("name, url", "nmae"),
    );
    assert_eq!(shop.serve().get("/_purgeboard/snapshots/products").await, "503");
    shop.home.write(FALLBACK, "");
    assert_eq!(shop.serve().get("/_purgeboard/snapshots/products").await, "503");
}

fn built_in(home: &Home, origin: &Server, database: &str) -> Process {
    let public = |name| format!("[[site.snapshot]]\nname = '{name}'\npublic = true\n");
    home.write(
        "site.toml",
        &format!(
            "[[site]]\nname = 'blog'\norigin = '{}'\n{}{}",
            origin.url(),
            public("posts"),
            public("status")
        ),
    );
    home.serve(&["--config", "site.toml", "--database", database])
}

async fn the_posts_fallback_leaves_out_what_was_withdrawn_before_the_outage(engine: Engine) {
    let (home, origin) = (Home::new(), Server::origin().await);
    let database = engine.new_database(home.path());
    let server = built_in(&home, &origin, &database);
    for id in 0..102 {
        server
            .api(
                "PUT",
                &format!("/posts/{id}"),
                json!({ "title": id.to_string(), "urls": [format!("/{id}")] }),
            )
            .await;
    }
    assert_eq!(fresh(&server, "posts").await["next"], "/_purgeboard/snapshots/posts?page=2");
    assert_eq!(column(&fresh(&server, "posts?page=2").await["posts"], "id"), "10");

    // Builds fail from here on, so the last good one still has the post.
    sql(&database, "ALTER TABLE posts RENAME TO away").await;
    server.bust("/withdrawals", json!({ "urls": ["/1"] })).await;
    sql(&database, "ALTER TABLE revisions RENAME TO also_away").await;
    let fallback = read(&server, "posts?page=2").await;
    assert!(fallback["fallback"].is_object() && column(&fallback["posts"], "id") == "0", "{fallback}");

    sql(&database, "ALTER TABLE away RENAME TO posts; ALTER TABLE also_away RENAME TO revisions").await;
    assert_eq!(column(&fresh(&server, "posts?page=2").await["posts"], "id"), "0");
}

async fn an_outage_that_is_filled_in_late_shows_on_both_sides_of_midnight(engine: Engine) {
    let (home, origin) = (Home::new(), Server::origin().await);
    let database = engine.new_database(home.path());
    let server = built_in(&home, &origin, &database);
    let midnight = Utc::now().date_naive().and_time(chrono::NaiveTime::MIN).and_utc() - TimeDelta::days(2);
    sql(
        &database,
        &format!("UPDATE boots SET started_at = {}", (midnight - TimeDelta::days(3)).timestamp_millis()),
    )
    .await;
    server.api("POST", "/snapshots/status/rebuilds", Value::Null).await;
    eventually!(fresh(&server, "status").await["days"].as_array().unwrap().len() >= 6);

    // Another replica brings it from its spool, while this one has the closed days cached.
    let (before, after) = (midnight - TimeDelta::minutes(144), midnight + TimeDelta::minutes(72));
    let outage = json!({ "id": "late", "dependency": "origin", "site": "blog", "target": null, "started_at": before,
        "ended_at": after, "end_unknown": false, "cause": "cannot connect to 10.0.0.7", "failures": 3 });
    let other = Home::new();
    std::fs::create_dir(other.path().join("purgeboard-data")).unwrap();
    other.write(
        "purgeboard-data/outages.json",
        &json!({ "late": { "outage": outage, "at": after } }).to_string(),
    );
    let _other = built_in(&other, &origin, &database);
    eventually!(!server.outages("origin").await.is_empty());

    let status = fresh(&server, "status").await;
    let day = |at: model::Time| {
        status["days"].as_array().unwrap().iter().find(|day| day["date"] == json!(at.date_naive())).unwrap()
    };
    assert_eq!((&day(before)["availability"], &day(after)["availability"]), (&json!(0.9), &json!(0.95)));
    assert_eq!(
        day(after)["outages"],
        json!([{ "affects": "pages", "started_at": midnight, "ended_at": after }])
    );
    assert!(!status.to_string().contains("10.0.0.7"));
}

kit::on_both_databases!(
    the_revision_follows_every_committed_write,
    whoever_saves_sees_the_save_and_a_revision_has_one_content,
    a_stalled_read_is_answered_from_the_fallback_until_it_recovers,
    a_late_old_build_never_replaces_a_newer_one,
    a_declared_fallback_outlives_a_restart_but_not_a_withdrawal,
    a_new_revision_busts_the_tags_and_shows_its_diff,
    column_types_come_out_right_and_nothing_is_written,
    the_posts_fallback_leaves_out_what_was_withdrawn_before_the_outage,
    an_outage_that_is_filled_in_late_shows_on_both_sides_of_midnight
);
