use std::process::Command;

use kit::{Engine, Server, eventually, free_port, program};
use serde_json::{Value, json};

use crate::process::*;

#[tokio::test(flavor = "multi_thread")]
async fn metrics_pass_promtool_and_hold_all_that_the_example_alerts_use() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let server = home.serve(&["--origin", &origin.url()]);
    server.get("/secret-path").await;
    let metrics = server.console_text("/metrics").await;
    assert!(
        metrics.contains("purgeboard_requests_total{served=\"miss\",site=\"default\"} 1\n")
            && !metrics.contains("secret-path"),
        "{metrics}"
    );

    let alerts = include_str!("../../server/integrations/prometheus/alerts.yml");
    home.write("metrics", &metrics);
    home.write("alerts.yml", alerts);
    for arguments in ["check metrics", "check rules alerts.yml"] {
        let input = std::fs::File::open(home.path().join("metrics")).unwrap();
        let checked = Command::new(program("promtool"))
            .args(arguments.split(' '))
            .current_dir(home.path())
            .stdin(input)
            .output()
            .unwrap();
        assert!(checked.status.success(), "{checked:?}");
    }
    for name in alerts
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.starts_with("purgeboard_"))
    {
        assert!(metrics.contains(&format!("# TYPE {name} ")), "{name}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_openapi_document_describes_every_call() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let document = home.serve(&["--origin", &origin.url()]).api("GET", "/openapi.json", Value::Null).await;
    for endpoint in purgeboard::endpoints()
        .iter()
        .filter(|each| each.path.starts_with("/api/") && !each.path.ends_with("openapi.json"))
    {
        assert!(
            document["paths"][&endpoint.path][endpoint.method.as_str().to_lowercase()]["responses"]
                .is_object(),
            "{}",
            endpoint.path
        );
    }
    // One line for each call and schema, so that a diff names what changed. INSTA_UPDATE=always accepts it.
    let lines = [&document["paths"], &document["components"]["schemas"]]
        .into_iter()
        .flat_map(|part| part.as_object().unwrap());
    insta::assert_snapshot!(
        "openapi",
        lines.map(|(name, value)| format!("{name} {value}\n")).collect::<String>()
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failing_task_is_logged_shown_and_restarted() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let database = Engine::Sqlite.new_database(home.path());
    let server = home.serve(&["--origin", &origin.url(), "--database", &database]);
    let read = async |path| server.console_text(path).await;
    // Only the walkers read this, and a URL that does not parse fails them.
    sql(
        &database,
        "INSERT INTO sitemaps (id, site, url, warm) VALUES (1, 'default', 'no URL', 0);
         INSERT INTO walks (id, root, state, started_at, progress) VALUES (1, 1, 'running', 0, '{}');
         INSERT INTO jobs (kind, subject, due_at) VALUES ('sitemap walk', 1, 0)",
    )
    .await;
    let failing = json!({ "status": "degraded", "degraded": [], "failing_tasks": ["sitemap walk"] });
    eventually!(server.readiness().await == (200, failing.clone()));
    eventually!(read("/metrics").await.lines().any(|line| {
        line.starts_with("purgeboard_task_up{") && line.ends_with("task=\"sitemap walk\"} 0")
    }));
    eventually!(read("/").await.contains("is failing: a stored record cannot be read: no URL."));
    assert!(server.log().contains("a stored record cannot be read: no URL"), "{}", server.log());

    sql(&database, "DELETE FROM sitemaps").await;
    eventually!(server.readiness().await == (200, json!({ "status": "ready", "degraded": [] })));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_log_can_be_json() {
    let home = Home::new();
    let server =
        home.serve(&["--origin", &format!("http://127.0.0.1:{}", free_port()), "--log-format", "json"]);
    assert_eq!(server.get("/").await, "502");
    let line: Value = serde_json::from_str(server.log().lines().next().unwrap()).unwrap();
    assert_eq!((&line["level"], &line["failures"]), (&json!("WARN"), &json!(1)));
}

async fn retention_keeps_tombstones_and_unsettled_receipts_and_the_audit_holds(engine: Engine) {
    let (home, origin) = (Home::new(), Server::origin().await);
    let database = engine.new_database(home.path());
    let site =
        |name: &str| format!("[[site]]\nname = '{name}'\norigin = '{}'\nverify = false\n", origin.url());
    home.write("a.toml", &format!("retention = '1s'\n{}{}hosts = ['other.test']\n[[site.edge]]\nkind = 'webhook'\nurl = 'http://127.0.0.1:{}'", site("blog"), site("stuck"), free_port()));
    let flags = ["--config", "a.toml", "--database", &database];
    let server = home.serve(&flags);
    let withdrawal = server.api("POST", "/withdrawals?site=blog", json!({ "urls": ["/gone"] })).await;
    let unsettled = server.api("POST", "/flushes?site=stuck", json!({})).await;
    futures_util::future::join_all(
        (0..600).map(|_| server.api("POST", "/busts?site=blog", json!({ "tags": ["old"] }))),
    )
    .await;
    let kept = server.get("/a").await;
    server
        .api(
            "PUT",
            "/posts/last?site=blog",
            json!({ "title": "So that no bust is the head", "urls": ["/last"] }),
        )
        .await;

    eventually!(count(&database, "busts").await == 2);
    let ids: Vec<_> = server.list("/busts").await.iter().map(|receipt| receipt["id"].clone()).collect();
    assert_eq!(ids, [unsettled["id"].clone(), withdrawal["id"].clone()]);
    assert_eq!((server.get("/a").await, count(&database, "bust_names").await), (kept, 1));
    let (code, printed) = home.run(&["audit", "verify", "--database", &database]);
    assert!(code == 0 && !printed.contains("from event 1 "), "{printed}");

    server.stop().await;
    let server = home.serve(&flags);
    assert_eq!(server.get("/gone").await, "404");
    server.api("DELETE", &format!("/withdrawals/{}", withdrawal["id"].as_str().unwrap()), Value::Null).await;
    eventually!(count(&database, "withdrawals").await == 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_taken_under_load_restores_and_later_withdrawals_hold() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let server = home.serve(&["--origin", &origin.url()]);
    let early = server.bust("/withdrawals", json!({ "urls": ["/early"] })).await;
    let mut backup = home.command(&["backup", "copy.db"]).spawn().unwrap();
    while backup.try_wait().unwrap().is_none() {
        server.bust("/busts", json!({ "tags": ["meanwhile"] })).await;
    }
    assert!(backup.wait().unwrap().success());
    assert!(home.run(&["backup", "copy.db"]).1.contains("already exists"));
    server.bust("/withdrawals", json!({ "urls": ["/late"] })).await;
    drop(server);

    let manual = include_str!("../../docs/operations.md");
    let steps =
        manual.split("# Restore, with the server stopped\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(Command::new("sh").args(["-ec", steps]).current_dir(home.path()).status().unwrap().success());
    let server = home.serve(&["--origin", &origin.url()]);
    assert_eq!(server.receipt(&early).await["urls"], json!(["/early"]));
    assert_eq!([server.get("/early").await, server.get("/late").await], ["404", "404"]);
    assert_eq!(home.run(&["audit", "verify"]).0, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_disk_that_takes_no_more_refuses_commands_while_pages_are_served() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let mut command = Command::new("sh");
    command.args([
        "-c",
        "trap '' XFSZ; exec \"$@\"",
        "sh",
        env!("CARGO_BIN_EXE_purgeboard"),
        "serve",
        "--origin",
        &origin.url(),
    ]);
    command
        .current_dir(home.path())
        .envs(home.command(&[]).get_envs().map(|(name, value)| (name.to_owned(), value.unwrap().to_owned())));
    let server = home.start(command);
    let limit_files = |size: &str| {
        assert!(
            Command::new(program("prlimit"))
                .args(["--pid", &server.id().to_string(), &format!("--fsize={size}:")])
                .status()
                .unwrap()
                .success()
        );
    };
    server.bust("/withdrawals", json!({ "urls": ["/gone"] })).await;
    let page = server.get("/a").await;

    limit_files("0");
    let (status, problem) = server.api_as(ADMIN_TOKEN, "POST", "/flushes", json!({})).await;
    assert!(
        status == 503
            && problem["code"] == "unavailable"
            && problem["fix"].as_str().unwrap().contains("disk"),
        "{problem}"
    );
    assert_eq!([server.get("/a").await, server.get("/gone").await], [page, "404".to_owned()]);
    assert!(server.get("/new").await.starts_with('v'));

    limit_files("unlimited");
    assert_eq!(server.list("/busts?kind=flush").await.len(), 0);
    server.bust("/flushes", json!({})).await;
    eventually!(!server.outages("database").await.is_empty());
}

kit::on_both_databases!(retention_keeps_tombstones_and_unsettled_receipts_and_the_audit_holds);
