use std::{collections::HashMap, sync::Arc, time::Duration};

use chrono::{TimeDelta, Utc};
use kit::{Engine, Reply, Server, eventually};
use nix::sys::signal::Signal;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::process::*;

/// An origin with files that a test can change. A file that is a number answers with that status, one
/// that starts with `>` redirects, and `hang` does so. Any other path is a page.
pub struct Publisher {
    pub home: Home,
    pub origin: Server,
    pub database: String,
    files: Arc<Mutex<HashMap<String, String>>>,
}

/// Each page is a path, and perhaps a blank and its `lastmod`.
pub fn urlset(pages: &[&str]) -> String {
    let entry = |page: &&str| {
        let (path, lastmod) = page.split_once(' ').unwrap_or((page, ""));
        format!("<url><loc>https://site.test{path}</loc><lastmod>{lastmod}</lastmod></url>")
    };
    format!("<urlset>{}</urlset>", pages.iter().map(entry).collect::<String>())
}

fn index(children: &[&str]) -> String {
    urlset(children).replace("urlset>", "sitemapindex>").replace("url>", "sitemap>")
}

impl Publisher {
    /// `more` goes on with the site's table.
    pub async fn new(engine: Engine, more: &str) -> Self {
        let files = Arc::<Mutex<HashMap<String, String>>>::default();
        let served = files.clone();
        let origin =
            Server::start(move |request| match served.lock().get(&request.url).map(String::as_str) {
                None => Reply::page(request, request.number),
                Some("hang") => Reply::new(200, "").after(Duration::from_secs(600)),
                Some(file) if file.starts_with('>') => Reply::new(301, "").with("location", &file[1..]),
                Some(file) => Reply::new(file.parse().unwrap_or(200), file),
            })
            .await;
        let home = Home::new();
        home.write(
            "site.toml",
            &format!("[[site]]\nname = 'blog'\norigin = '{}'\nhosts = ['site.test']\n{more}", origin.url()),
        );
        Self { database: engine.new_database(home.path()), home, origin, files }
    }

    pub fn publish(&self, path: &str, file: impl Into<String>) {
        self.files.lock().insert(path.to_owned(), file.into());
    }

    pub fn serve(&self, name: &str) -> Process {
        self.home.serve(&[
            "--config",
            "site.toml",
            "--database",
            &self.database,
            "--data",
            name,
            "--replica",
            name,
        ])
    }

    pub fn asked(&self, path: &str) -> usize {
        self.origin.received().iter().filter(|request| request.url == path).count()
    }
}

pub async fn walk(server: &Process) -> Value {
    server.api("POST", "/sitemap-walks", json!({ "url": "/sitemap.xml", "background": false })).await
}

async fn ended(server: &Process, walk: &Value) -> Value {
    let path = format!("/sitemap-walks/{}", walk["id"].as_str().unwrap());
    eventually!(Some(server.api("GET", &path, Value::Null).await).filter(|walk| walk["state"] != "running"))
}

fn changes(walk: &Value) -> [u64; 4] {
    ["created", "updated", "unchanged", "removed"].map(|change| walk[change].as_u64().unwrap())
}

async fn a_walk_busts_what_left_or_changed_and_nothing_that_only_moved(engine: Engine) {
    let site = Publisher::new(engine, "").await;
    site.publish("/sitemap.xml", index(&["/one.xml", "/two.xml"]));
    site.publish("/one.xml", urlset(&["/a 2027-01-01", "/b 2027-01-01", "/c", "/twice"]));
    site.publish("/two.xml", urlset(&["/d 2027-01-01", "/twice"]));
    let server = site.serve("one");
    assert_eq!(changes(&walk(&server).await), [5, 0, 0, 0]);
    sql(
        &site.database,
        "UPDATE sitemap_lists SET entries = CAST('unreadable' AS BYTEA)"
            .replace("BYTEA", if engine == Engine::Sqlite { "BLOB" } else { "BYTEA" })
            .as_str(),
    )
    .await;
    assert_eq!(changes(&walk(&server).await), [0, 0, 5, 0], "an unchanged pass reads no list");
    server
        .api("DELETE", &format!("/sitemaps/{}", server.list("/sitemaps").await[0]["id"]), Value::Null)
        .await;
    walk(&server).await;

    site.publish("/one.xml", urlset(&["/a 2027-01-02", "/e"]));
    site.publish("/two.xml", urlset(&["/d 2027-01-01T01:00:00+01:00", "/b 2027-01-01", "/twice"]));
    assert_eq!(changes(&walk(&server).await), [1, 1, 3, 1]);
    let busts: Vec<_> = server.list("/busts").await.iter().map(|bust| bust["urls"].clone()).collect();
    assert_eq!(busts, [json!(["/a"]), json!(["/c"])]);
}

async fn a_bad_child_is_reported_and_prunes_nothing_and_only_a_bad_root_fails(engine: Engine) {
    let site = Publisher::new(engine, "origin_timeout = '2s'").await;
    let children = ["/0.xml", "/1.xml", "/2.xml", "/3.xml", "/4.xml", "/5.xml", "/6.xml"];
    site.publish("/sitemap.xml", index(&children));
    children.iter().for_each(|child| site.publish(child, urlset(&[&child.replace(".xml", "")])));
    let server = site.serve("one");
    walk(&server).await;

    let faults = [
        ("500", "answered 500"),
        ("hang", "no answer within"),
        ("<!DOCTYPE html><html>Sorry", "an HTML page"),
        (">http://other.test/0.xml", "not one of the site's"),
        (">/4.xml", "redirects more than"),
        ("<urlset><url><loc>https://site.test/cut", "breaks off"),
    ];
    children.iter().zip(faults).for_each(|(child, (file, _))| site.publish(child, file));
    site.publish("/6.xml", urlset(&[]));
    let second = walk(&server).await;
    assert_eq!(
        (&second["state"], &second["failed_count"], changes(&second)),
        (&json!("completed"), &json!(6), [0, 0, 7, 0])
    );
    for (child, (_, cause)) in children.iter().zip(faults) {
        let mut failed = second["failed"].as_array().unwrap().iter();
        assert!(
            failed.any(|fault| fault["url"].as_str().unwrap().ends_with(child)
                && fault["cause"].as_str().unwrap().contains(cause)),
            "{cause}: {second}"
        );
    }

    site.publish(
        "/sitemap.xml",
        index(&children[..1])
            .replace("</sitemapindex>", "<sitemap><loc>1.xml</loc></sitemap></sitemapindex>"),
    );
    assert_eq!(changes(&walk(&server).await), [0, 0, 7, 0], "the entry that cannot be read may be any child");

    site.publish("/sitemap.xml", "503");
    let third = walk(&server).await;
    assert!(third["state"] == "failed" && third["error"].as_str().unwrap().contains("503"), "{third}");
    assert_eq!(
        (server.list("/busts").await.len(), &server.list("/sitemaps").await[0]["file_count"]),
        (0, &json!(8))
    );
}

async fn robots_txt_is_followed_and_cycles_depth_and_other_hosts_end(engine: Engine) {
    let site = Publisher::new(engine, "").await;
    site.publish(
        "/robots.txt",
        "User-agent: *\r\nSITEMAP: https://site.test/0.xml # all\r\nSitemap: http://other.test/x.xml",
    );
    for depth in 0..8 {
        site.publish(
            &format!("/{depth}.xml"),
            index(&["/0.xml", "/pages.txt", &format!("/{}.xml", depth + 1)]),
        );
    }
    site.publish("/pages.txt", format!("https://site.test/a\n{}", "https://other.test/b\n".repeat(30)));
    let server = site.serve("one");
    let walk = server.api("POST", "/sitemap-walks", json!({ "background": false })).await;
    assert_eq!(
        (&walk["urls"], &walk["failed_count"], &walk["skipped_count"]),
        (&json!(1), &json!(2), &json!(30)),
        "{walk}"
    );
    assert_eq!(
        (walk["skipped"].as_array().unwrap().len(), site.asked("/0.xml"), site.asked("/5.xml")),
        (20, 1, 0)
    );
    assert_eq!(
        server
            .api_as(ADMIN_TOKEN, "POST", "/sitemap-walks", json!({ "url": "http://other.test/x.xml" }))
            .await
            .0,
        400
    );
}

async fn a_large_removal_waits_for_an_operator(engine: Engine) {
    let site = Publisher::new(engine, "").await;
    let (all, server) = (["/a", "/b", "/c", "/d", "/e", "/f"], site.serve("one"));
    for (listed, held) in [(6, 0), (1, 5), (6, 0), (2, 4), (2, 4)] {
        site.publish("/sitemap.xml", urlset(&all[..listed]));
        assert_eq!((&walk(&server).await["held"], server.list("/busts").await.len()), (&json!(held), 0));
    }
    server
        .api("POST", &format!("/sitemaps/{}/removals", server.list("/sitemaps").await[0]["id"]), Value::Null)
        .await;
    assert_eq!(server.list("/busts").await[0]["urls"], json!(all[2..]));
    assert_eq!(changes(&walk(&server).await), [0, 0, 2, 0]);
}

async fn a_walk_is_taken_over_from_a_killed_or_frozen_replica(engine: Engine) {
    let site = Publisher::new(engine, "").await;
    site.publish("/sitemap.xml", index(&["/one.xml", "/two.xml"]));
    site.publish("/one.xml", urlset(&["/a"]));
    site.publish("/two.xml", "hang");
    let first = site.serve("one");
    let (status, walk) =
        first.api_as(ADMIN_TOKEN, "POST", "/sitemap-walks", json!({ "url": "/sitemap.xml" })).await;
    assert_eq!((status, &walk["state"]), (202, &json!("running")));
    eventually!(first.list("/sitemaps").await[0]["last_walk"]["sitemaps_processed"] == 2);
    assert_eq!(
        first
            .api_as(ADMIN_TOKEN, "POST", "/sitemap-walks", json!({ "url": "http://site.test/sitemap.xml" }))
            .await
            .0,
        409
    );

    drop(first);
    let second = site.serve("two");
    eventually!(site.asked("/two.xml") == 2);
    // Frozen while it holds SQLite's lock, it would stop every other process too.
    let lock =
        sql(&site.database, if engine == Engine::Sqlite { "BEGIN IMMEDIATE" } else { "SELECT 1" }).await;
    second.signal(Signal::SIGSTOP);
    drop(lock);
    site.publish("/two.xml", urlset(&["/b"]));
    let third = site.serve("three");
    let done = ended(&third, &walk).await;
    assert_eq!((&done["state"], changes(&done)), (&json!("completed"), [2, 0, 0, 0]));

    second.signal(Signal::SIGCONT);
    second.api("POST", "/busts", json!({ "tags": ["awake"] })).await;
    second.stop().await;
    assert_eq!(ended(&third, &walk).await, done);
}

async fn a_walk_is_scheduled_cancelled_and_deleted_with_all_that_it_had(engine: Engine) {
    let site = Publisher::new(engine, "").await;
    site.publish("/sitemap.xml", index(&["/one.xml"]));
    site.publish("/one.xml", "hang");
    let server = site.serve("one");
    let first = server.api("POST", "/sitemap-walks", json!({ "url": "/sitemap.xml" })).await;
    eventually!(site.asked("/one.xml") == 1);
    let path = format!("/sitemap-walks/{}", first["id"].as_str().unwrap());
    assert_eq!(server.api("DELETE", &path, Value::Null).await["state"], "cancelled");

    site.publish("/one.xml", urlset(&["/a"]));
    server.api("POST", "/sitemaps/walks", Value::Null).await;
    eventually!(server.list("/sitemaps").await[0]["last_walk"]["state"] == "completed");
    assert_eq!((server.list("/sitemaps").await.len(), site.asked("/one.xml")), (1, 2));
    server.api("POST", "/sitemap-walks", json!({ "url": "/sitemap.xml", "every": "1s" })).await;
    eventually!(site.asked("/one.xml") >= 5);

    server
        .api("DELETE", &format!("/sitemaps/{}", server.list("/sitemaps").await[0]["id"]), Value::Null)
        .await;
    for table in ["sitemaps", "walks", "sitemap_files", "sitemap_lists"] {
        assert_eq!(count(&site.database, table).await, 0, "{table}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn files_with_warnings_stray_tags_and_other_encodings_are_walked() {
    let site = Publisher::new(Engine::Sqlite, "").await;
    site.origin.script(|request| {
        let warning = "<br />\n<b>Warning</b>: Undefined variable in <b>/var/www/map.php</b><br />\n";
        let (head, latin) = ("<?xml version='1.0' encoding='ISO-8859-1'?>", |text: String| {
            text.chars().map(|c| c as u8).collect::<Vec<_>>()
        });
        match request.url.as_str() {
            "/sitemap.xml" => Reply::new(200, format!("{warning}{head}{}", index(&["/0", "/1", "/2", "/3"]))),
            "/0" => {
                Reply::new(200, urlset(&["/a", "/b"]).replace("</url>", "<caption>a<br>b</caption></url>"))
            }
            "/1" => Reply::bytes(200, latin(format!("{head}{}", urlset(&["/café"])))),
            "/2" => Reply::bytes(200, latin("URL\n/über".to_owned()))
                .with("content-type", "text/plain; charset=latin1"),
            "/3" => Reply::new(200, ""),
            _ => Reply::page(request, ""),
        }
    });
    let server = site.serve("one");
    let new = json!({ "url": "/sitemap.xml", "warm": true, "background": false });
    let walk = server.api("POST", "/sitemap-walks", new).await;
    assert_eq!((changes(&walk), &walk["failed"]), ([4, 0, 0, 0], &json!([])));
    assert_eq!((&walk["skipped_count"], &walk["skipped"][0]["url"]), (&json!(1), &json!("URL")));
    eventually!(["/a", "/b", "/caf%C3%A9", "/%C3%BCber"].iter().all(|path| site.asked(path) == 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lastmod_that_is_the_time_of_the_request_is_noticed_and_a_real_one_beside_it_believed() {
    let site = Publisher::new(Engine::Sqlite, "").await;
    let edited = Arc::new(Mutex::new(Utc::now() - TimeDelta::seconds(30)));
    let of_edit = edited.clone();
    site.origin.script(move |_| {
        let local_time = (Utc::now() + TimeDelta::hours(9)).format("%F %T");
        let (now, edit) = (Utc::now().to_rfc3339(), of_edit.lock().to_rfc3339());
        Reply::new(
            200,
            urlset(&[&format!("/a {now}"), &format!("/b {local_time}"), &format!("/edited {edit}")]),
        )
    });
    let server = site.serve("one");
    for expected in [[3, 0, 0, 0], [0, 0, 3, 0]] {
        let walk = walk(&server).await;
        assert_eq!((changes(&walk), &walk["lastmod_ignored"]), (expected, &json!(2)));
    }
    *edited.lock() = Utc::now();
    assert_eq!(changes(&walk(&server).await), [0, 1, 2, 0]);
    let busts: Vec<_> = server.list("/busts").await.iter().map(|bust| bust["urls"].clone()).collect();
    assert_eq!(busts, [json!(["/edited"])]);
}

#[tokio::test(flavor = "multi_thread")]
async fn lastmods_that_all_move_with_each_run_of_the_generator_purge_nothing() {
    let site = Publisher::new(Engine::Sqlite, "").await;
    let server = site.serve("one");
    for (days_ago, updated, ignored) in [(400, 0, 0), (1, 5, 0), (0, 0, 5)] {
        let day = (Utc::now() - TimeDelta::days(days_ago)).date_naive();
        let pages = ["a", "b", "c", "d", "e"].map(|page| format!("/{page} {day}"));
        site.publish("/sitemap.xml", urlset(&pages.each_ref().map(String::as_str)));
        let walk = walk(&server).await;
        assert_eq!((&walk["updated"], &walk["lastmod_ignored"]), (&json!(updated), &json!(ignored)));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_file_of_an_index_may_have_a_clock_of_its_own() {
    let site = Publisher::new(Engine::Sqlite, "").await;
    site.publish("/sitemap.xml", index(&["/0.xml", "/1.xml"]));
    let server = site.serve("one");
    for (minutes_ago, ignored) in [(60, 0), (30, 10)] {
        for child in 0..2 {
            let time = (Utc::now() - TimeDelta::minutes(minutes_ago + 5 * child)).to_rfc3339();
            let pages = ["a", "b", "c", "d", "e"].map(|page| format!("/{child}/{page} {time}"));
            site.publish(&format!("/{child}.xml"), urlset(&pages.each_ref().map(String::as_str)));
        }
        let walk = walk(&server).await;
        assert_eq!((&walk["updated"], &walk["lastmod_ignored"]), (&json!(0), &json!(ignored)));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_good_reading_stands_if_the_second_is_refused() {
    let site = Publisher::new(Engine::Sqlite, "").await;
    let file = Mutex::new(Some(urlset(&[&format!("/a {}", Utc::now().to_rfc3339())])));
    site.origin.script(move |_| file.lock().take().map_or(Reply::new(429, ""), |file| Reply::new(200, file)));
    let walk = walk(&site.serve("one")).await;
    assert_eq!(
        (&walk["state"], changes(&walk), site.asked("/sitemap.xml")),
        (&json!("completed"), [1, 0, 0, 0], 2)
    );
}

kit::on_both_databases!(
    a_walk_busts_what_left_or_changed_and_nothing_that_only_moved,
    a_bad_child_is_reported_and_prunes_nothing_and_only_a_bad_root_fails,
    robots_txt_is_followed_and_cycles_depth_and_other_hosts_end,
    a_large_removal_waits_for_an_operator,
    a_walk_is_taken_over_from_a_killed_or_frozen_replica,
    a_walk_is_scheduled_cancelled_and_deleted_with_all_that_it_had
);
