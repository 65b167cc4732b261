use futures_util::StreamExt;
use kit::{Fault, Reply, eventually};
use serde_json::json;

use crate::{fleet::Fleet, process::*};

const SUBJECT: &str = "x.cache.invalidate";

async fn with_app() -> (Fleet, async_nats::Client) {
    let fleet = Fleet::new().await;
    fleet.configure("ultimate = true");
    fleet.origin.script(|request| {
        let tags = if request.url == "/index" {
            "post e:post".to_owned()
        } else {
            format!("post:{} e:post", &request.url[1..])
        };
        Reply::new(200, format!("v{}", request.number))
            .with("cache-control", "s-maxage=300")
            .with("surrogate-key", tags)
    });
    let app = async_nats::connect(format!("127.0.0.1:{}", fleet.nats.port)).await.unwrap();
    (fleet, app)
}

async fn is_heard(fleet: &Fleet) {
    eventually!(kit::Postgres::shared().run(&fleet.database, "SELECT 1 / COUNT(*) FROM listeners"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_apps_busts_are_recorded_once_and_match_as_the_framework_does() {
    let (fleet, app) = with_app().await;
    let (first, second) = (fleet.start(0), fleet.start(1));
    let pages = async || [second.get("/1").await, second.get("/2").await, second.get("/index").await];
    assert_eq!(pages().await, ["v1", "v2", "v3"]);
    is_heard(&fleet).await;

    for (count, (message, expected)) in [
        (r#"["post:1"]"#, ["v4", "v2", "v5"]),
        (r#"["post"]"#, ["v6", "v7", "v8"]),
        (r#"{"flush":"all"}"#, ["v9", "v10", "v11"]),
    ]
    .into_iter()
    .enumerate()
    {
        app.publish(SUBJECT, message.into()).await.unwrap();
        let busts = eventually!(Some(first.list("/busts").await).filter(|busts| busts.len() > count));
        assert_eq!(first.confirmed(&busts[0]).await["actor"], "ultimate:blog");
        assert_eq!(pages().await, expected, "{message}");
    }
    assert_eq!(first.list("/busts").await.len(), 3);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn our_busts_are_published_and_do_not_come_back() {
    let (fleet, app) = with_app().await;
    let (first, _second) = (fleet.start(0), fleet.start(1));
    let mut heard = app.subscribe(SUBJECT).await.unwrap();
    is_heard(&fleet).await;

    let receipt = first.bust("/busts", json!({ "tags": ["post:1"] })).await;
    assert_eq!(heard.next().await.unwrap().payload, r#"["post:1"]"#);
    assert_eq!(delivery(&receipt, "ultimate")["note"], "sent, no acknowledgement");

    // Messages keep their order, so an echo would be recorded before this one.
    app.publish(SUBJECT, r#"["marker"]"#.into()).await.unwrap();
    eventually!(first.list("/busts?tag=marker").await.len() == 1);
    assert_eq!(first.list("/busts").await.len(), 2);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_page_stored_while_the_app_was_still_clearing_is_purged_again() {
    let (fleet, app) = with_app().await;
    let replica = fleet.start(0);
    is_heard(&fleet).await;
    replica.api("POST", "/busts", json!({ "tags": ["post:1"] })).await;
    assert_eq!(replica.get("/1").await, "v1");
    app.publish(SUBJECT, r#"["post:2"]"#.into()).await.unwrap();
    let busts = eventually!(Some(replica.list("/busts").await).filter(|busts| busts.len() == 2));
    let early = replica.get("/2").await;

    for bust in &busts {
        let receipt = replica.confirmed(bust).await;
        assert!(receipt["duration_ms"].as_i64().unwrap() >= 1_000, "{receipt}");
    }
    assert_ne!(replica.get("/2").await, early, "the bust that was heard");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_time_with_no_listener_is_recorded_and_answered_with_a_flush() {
    let (fleet, _app) = with_app().await;
    let replica = fleet.start(0);
    assert_eq!(replica.get("/1").await, "v1");
    is_heard(&fleet).await;
    fleet.members[0].bus.set(Fault::Refuse);
    eventually!(replica.outages("bus").await.len() == 1);
    fleet.members[0].bus.set(Fault::None);

    replica.confirmed(&eventually!(replica.list("/busts?kind=flush").await.pop())).await;
    assert_eq!((replica.get("/1").await.as_str(), replica.outages("listener").await.len()), ("v2", 1));
}

#[test]
fn an_imported_manifest_is_a_valid_config() {
    let home = Home::new();
    let routes = json!([
        { "url": "/blog/:slug", "render": "isr", "revalidateTags": ["post"], "onInvalidate": "purge", "maxStale": 0, "query": [] },
        { "url": "/docs/[...page]", "render": "isr", "maxStale": "1h" },
        { "url": "/account", "render": "ssr" },
    ]);
    home.write("x.manifest.json", &json!({ "version": 1, "routes": routes }).to_string());
    let (_, tables) = home.run(&["import", "x.manifest.json", "--ttl", "2m"]);
    home.write("site.toml", &format!("[[site]]\nname = 'app'\norigin = 'http://127.0.0.1:1'\n{tables}"));

    let manifest: serde_json::Value =
        serde_json::from_str(&home.run(&["manifest", "--config", "site.toml"]).1).unwrap();
    let summary = manifest["sites"]["app"]
        .as_array()
        .unwrap()
        .iter()
        .map(|route| json!([route["path"], route["ttl_ms"], route["tags"], route["max_stale_ms"]]));
    assert_eq!(
        json!(summary.take(2).collect::<Vec<_>>()),
        json!([["/blog/{slug}", 120_000, ["e:post", "post"], 0], ["/docs/{*page}", 120_000, [], 3_600_000]])
    );

    home.write("x.manifest.json", r#"{"routes": [{"url": "/a", "render": "isr", "maxStale": 60}]}"#);
    let (code, printed) = home.run(&["import", "x.manifest.json"]);
    assert!(code == 2 && printed.contains("the route /a: a maxStale of 60 has no unit"), "{printed}");
}
