//! Today's binary on data that the released one wrote. `tests/released/write.mjs` tells how it came about.

use std::{collections::HashMap, fs, path::Path};

use kit::{Engine, Reply, Server};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::process::*;

/// Each withdrawal in force: its reason, a URL that it blocks today, and the status.
const BLOCKED: [(&str, &str, &str); 10] = [
    ("post", "/en/embargo", "451"),
    ("post", "/de/embargo", "451"),
    ("query", "/?p=5", "410"),
    ("hook is down", "/late", "404"),
    // The released version folded these in another way.
    ("tracking", "/a?srsltid=x", "404"),
    ("tracking", "/a", "404"),
    ("companion", "/b/__data.json", "404"),
    ("companion", "/b", "404"),
    ("decomposed", "/cafe%CC%81", "404"),
    ("decomposed", "/caf%C3%A9", "404"),
];

#[derive(Deserialize)]
struct Setup {
    origin: String,
    tokens: HashMap<String, String>,
}

/// A replica that was stopped, upgraded and started again.
struct Upgraded {
    server: Process,
    home: Home,
    origin: Server,
    /// The hook, the upstream and the edge, each under its name.
    targets: Server,
    tokens: HashMap<String, String>,
    /// As the released binary exported them.
    old_receipts: Vec<Value>,
}

impl Upgraded {
    async fn start(engine: Engine) -> Self {
        let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/released");
        let fixture = released.join(if engine == Engine::Sqlite { "sqlite" } else { "postgres" });
        let read = |name: &str| fs::read_to_string(fixture.join(name)).unwrap();
        let Setup { origin: old_origin, tokens } = serde_json::from_str(&read("setup.json")).unwrap();
        let origin = Server::start(|request| Reply::page(request, format!("new {}", request.url))).await;
        let old_receipts = json_lines(&read("receipts.jsonl"));
        let refused =
            old_receipts.iter().find(|receipt| receipt["reason"] == "edge refuses").unwrap()["id"].clone();
        let targets = Server::start(move |request| {
            Reply::new(
                if request.url == "/edge" && request.json()["receipt"] == refused { 410 } else { 200 },
                "",
            )
        });
        let (home, targets) = (Home::new(), targets.await);

        let data = home.path().join("purgeboard-data");
        fs::create_dir(&data).unwrap();
        for file in fs::read_dir(fixture.join("data")).unwrap().map(Result::unwrap) {
            fs::copy(file.path(), data.join(file.file_name())).unwrap();
        }
        let database = match engine {
            Engine::Sqlite => format!("sqlite://{}/purgeboard.db?mode=rwc", data.display()),
            Engine::Postgres => engine.new_database(home.path()),
        };
        sql(&database, &read("database.sql")).await;
        move_origin(&database, &old_origin, &origin.url()).await;

        let config = fs::read_to_string(released.join("purgeboard.toml")).unwrap();
        let config = config.replace("ORIGIN", &origin.url()).replace("TARGETS", &targets.url());
        let database =
            if engine == Engine::Sqlite { String::new() } else { format!("database = {database:?}\n") };
        home.write("purgeboard.toml", &(database + &config));

        let server = home.serve(&["--config", "purgeboard.toml"]);
        Self { server, home, origin, targets, tokens, old_receipts }
    }

    fn old(&self, reason: &str) -> &Value {
        self.old_receipts.iter().find(|receipt| receipt["reason"] == reason).unwrap()
    }

    fn id(&self, reason: &str) -> &str {
        self.old(reason)["id"].as_str().unwrap()
    }

    async fn read(&self, path: &str) -> Value {
        self.server.api("GET", path, Value::Null).await
    }

    /// The body of each message that a target got about a receipt.
    fn messages(&self, target: &str, receipt: &Value) -> Vec<Value> {
        let received = self.targets.received().into_iter().filter(|request| request.url[1..] == *target);
        received.map(|request| request.json()).filter(|body| body["receipt"] == receipt["id"]).collect()
    }

    /// The first message about an old receipt, which must name what the receipt does.
    fn purge_sent_to(&self, target: &str, reason: &str) -> Value {
        let message = self.messages(target, self.old(reason)).remove(0);
        assert_has(&message, json!({ "action": "purge", "layer": target, "everything": false }));
        assert_has(&message, pick(self.old(reason), "site mode tags urls prefixes"));
        message
    }

    fn assert_audit_passes(&self) {
        let (code, printed) = self.home.run(&["audit", "verify", "--config", "purgeboard.toml"]);
        assert!(code == 0 && printed.contains("from event 1 "), "{printed}");
    }
}

/// The origin has another port in each run, and pages and sitemaps are good only for their own origin.
async fn move_origin(database: &str, from: &str, to: &str) {
    for (table, column) in [("shared_pages", "head"), ("sitemaps", "url"), ("sitemap_files", "url")] {
        sql(database, &format!("UPDATE {table} SET {column} = REPLACE({column}, '{from}', '{to}')")).await;
    }
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Later versions may add fields.
#[track_caller]
fn assert_has(actual: &Value, expected: Value) {
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&actual[field], value, "{field} of {actual}");
    }
}

fn pick(object: &Value, fields: &str) -> Value {
    fields.split_whitespace().map(|field| (field, object[field].clone())).collect()
}

async fn tombstones_hold_and_name_their_withdrawals(engine: Engine) {
    let upgraded = Upgraded::start(engine).await;
    let server = &upgraded.server;
    for (reason, url, status) in BLOCKED {
        assert_eq!(server.get(url).await, status, "{url}");
        let query = serde_html_form::to_string([("url", url)]).unwrap();
        let inspection = upgraded.read(&format!("/inspection?{query}")).await;
        assert_eq!(inspection["withdrawal"], upgraded.id(reason), "{url}");
        let found = server.list(&format!("/busts?kind=withdrawal&{query}")).await;
        assert!(found.iter().any(|receipt| receipt["id"] == upgraded.id(reason)), "{url}");
    }
    assert_eq!([server.get("/back").await, server.get("/?p=6").await], ["new /back", "new /?p=6"]);
}

async fn posts_are_matched_to_withdrawals_by_todays_folding(engine: Engine) {
    let upgraded = Upgraded::start(engine).await;
    let withdrawal_of =
        async |post: &str| upgraded.read(&format!("/posts/{post}")).await["withdrawal"].take();
    for (post, reason) in [("embargo", "post"), ("a", "tracking"), ("cafe", "decomposed")] {
        assert_eq!(withdrawal_of(post).await, upgraded.id(reason), "{post}");
    }
    assert_eq!(withdrawal_of("resume").await, Value::Null);
    let composed = upgraded.server.bust("/withdrawals", json!({ "urls": ["/r\u{e9}sum\u{e9}"] })).await;
    assert_eq!(withdrawal_of("resume").await, composed["id"]);
}

async fn old_withdrawals_can_be_restored(engine: Engine) {
    let upgraded = Upgraded::start(engine).await;
    let server = &upgraded.server;
    for (reason, url) in [("post", "/en/embargo"), ("companion", "/b")] {
        let path = format!("/withdrawals/{}", upgraded.id(reason));
        let restore = server.confirmed(&server.api("DELETE", &path, json!({})).await).await;
        assert_eq!(server.get(url).await, format!("new {url}"));
        assert_eq!(server.receipt(upgraded.old(reason)).await["restored_by"], restore["id"]);
        let told = &upgraded.messages("withdraw_hook", &restore)[0];
        assert_eq!(told["action"], "restore");
        assert_eq!(told["post"], upgraded.old(reason)["post"]);
    }
    let again = format!("/withdrawals/{}", upgraded.id("restored"));
    assert_eq!(server.api_as(ADMIN_TOKEN, "DELETE", &again, json!({})).await.0, 409);
    upgraded.assert_audit_passes();
}

async fn tokens_and_passwords_keep_their_rights(engine: Engine) {
    let Upgraded { server, tokens, .. } = &Upgraded::start(engine).await;
    for (token, reading, busting) in [("cms", 200, 200), ("monitor", 200, 403), ("revoked", 401, 401)] {
        let read = server.api_as(&tokens[token], "GET", "/busts", Value::Null).await;
        let bust =
            server.api_as(&tokens[token], "POST", "/busts", json!({ "tags": ["a"], "dry_run": true })).await;
        assert_eq!((read.0, bust.0), (reading, busting), "{token}");
    }
    for (password, status) in [("a-password-from-before", 303), ("not-the-password", 401)] {
        let form = format!("name=editor&password={password}");
        assert_eq!(server.request("POST", "/sign-in").body(form).send().await.unwrap().status(), status);
    }
}

async fn unsettled_deliveries_finish(engine: Engine) {
    let upgraded = Upgraded::start(engine).await;
    let server = &upgraded.server;
    for reason in ["hook is down", "upstream is down", "edge is down"] {
        server.confirmed(upgraded.old(reason)).await;
    }

    let refused = upgraded.old("edge refuses");
    // The upstream's second purge has the edge tried once more.
    let is_at_rest = |now: &Value| {
        let (upstream, edge) = (delivery(now, "upstream"), delivery(now, "edge"));
        upstream["calls"] == 2 && edge["state"] == "failed"
    };
    let waiting = kit::eventually!(Some(server.receipt(refused).await).filter(is_at_rest));
    assert_eq!(waiting["state"], "partial");
    upgraded.targets.script(|_| Reply::new(200, ""));
    server.bust(&format!("/busts/{}/retries", upgraded.id("edge refuses")), json!({})).await;

    let [told] = &upgraded.messages("withdraw_hook", upgraded.old("hook is down"))[..] else {
        panic!("the hook must be told once")
    };
    assert_has(
        told,
        json!({
            "action": "withdraw", "site": "blog", "post": "late", "urls": ["/late"], "tags": ["post:late"],
            "actor": "env:admin-token", "reason": "hook is down",
        }),
    );
    for (reason, key) in [
        ("hook is down", "blog:url:/late/"),
        ("hook is down", "blog:tag:post:late"),
        ("upstream is down", "blog:url:/news/"),
        ("edge is down", "blog:dir:/docs/"),
        ("edge refuses", "blog:tag:weather"),
    ] {
        let message = upgraded.purge_sent_to("edge", reason);
        assert!(message["keys"].as_array().unwrap().contains(&key.into()), "{key}: {message}");
    }
    for reason in ["hook is down", "upstream is down"] {
        assert_eq!(upgraded.purge_sent_to("upstream", reason)["keys"], json!([]));
    }
    for settled in ["given up", "post"] {
        assert_eq!(upgraded.messages("edge", upgraded.old(settled)), [] as [Value; 0], "{settled}");
    }
    assert_eq!(server.get("/news").await, "new /news", "it was stored before the upstream was purged");
    upgraded.assert_audit_passes();
}

async fn shared_pages_are_hits_until_they_are_purged(engine: Engine) {
    let Upgraded { server, origin, .. } = &Upgraded::start(engine).await;
    for page in ["/kept", "/edited", "/c/__data.json"] {
        assert_eq!(server.get(page).await, format!("old {page}"));
        assert!(!origin.received().iter().any(|request| request.url == page));
    }
    server.bust("/busts", json!({ "tags": ["page:edited"] })).await;
    assert_eq!([server.get("/kept").await, server.get("/edited").await], ["old /kept", "new /edited"]);
}

async fn an_old_shared_data_file_goes_with_its_page(engine: Engine) {
    let Upgraded { server, origin: _origin, .. } = &Upgraded::start(engine).await;
    let receipt = server.bust("/busts", json!({ "urls": ["/c"] })).await;
    kit::eventually!(server.receipt(&receipt).await["pages"]["count"] == 1);
    assert_eq!(server.get("/c/__data.json").await, "new /c/__data.json");
}

async fn every_old_receipt_can_be_read_and_exported(engine: Engine) {
    const AS_RECORDED: &str =
        "id seq kind mode site actor reason post tags urls prefixes accepted_at status restores restored_by";
    let upgraded = Upgraded::start(engine).await;
    upgraded.assert_audit_passes();
    let exported = json_lines(&upgraded.server.console_text("/api/v1/busts.jsonl").await);
    let table = upgraded.server.console_text("/api/v1/busts.csv").await;
    let rows: Vec<_> =
        csv::Reader::from_reader(table.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!([upgraded.old_receipts.len(), exported.len(), rows.len()], [12; 3]);

    for ((old, line), row) in upgraded.old_receipts.iter().zip(&exported).zip(&rows) {
        let now = upgraded.server.receipt(old).await;
        assert_has(&now, pick(old, AS_RECORDED));
        assert_has(line, pick(old, AS_RECORDED));
        assert_eq!(old["id"], row[0]);
        let page = upgraded.server.console_text(&format!("/busts/{}", &row[0])).await;
        assert!(page.contains(old["reason"].as_str().unwrap()), "{page}");
    }

    let old = upgraded.old("post");
    let verified = upgraded.server.receipt(old).await;
    assert_has(&verified, json!({ "state": "verified", "confirmed_at": old["confirmed_at"] }));
    assert_eq!(verified["pages"]["sample"], json!(["/en/embargo"]));
    assert_has(
        &verified["verification"]["probes"][0],
        json!({ "url": "/en/embargo", "status": 451, "finding": "gone" }),
    );
    for target in ["withdraw_hook", "upstream", "web-1", "edge"] {
        assert_has(delivery(&verified, target), pick(delivery(old, target), "layer state acknowledged_at"));
    }
    let given_up = upgraded.server.receipt(upgraded.old("given up")).await;
    assert_eq!(given_up["state"], "incomplete", "the released version called it confirmed");
    let note = "Not delivered. env:admin-token gave it up.";
    assert_has(delivery(&given_up, "edge"), json!({ "state": "waived", "note": note }));
}

async fn the_replica_its_outages_and_its_sitemap_carry_over(engine: Engine) {
    let Upgraded { server, origin, .. } = &Upgraded::start(engine).await;
    assert_eq!(server.list("/replicas").await.len(), 1);
    let outages = server.outages("target").await;
    let first = outages.last().unwrap();
    assert_has(first, json!({ "target": "edge", "replica": "web-1", "cause": "answered 401 Unauthorized" }));

    origin.script(|request| match request.url.as_str() {
        "/sitemap.xml" => Reply::new(
            200,
            "<urlset><url><loc>http://site.test/kept</loc><lastmod>2020-01-01</lastmod></url>
             <url><loc>http://site.test/edited</loc><lastmod>2020-02-02</lastmod></url></urlset>",
        ),
        _ => Reply::page(request, "edited"),
    });
    let walk =
        server.api("POST", "/sitemap-walks", json!({ "url": "/sitemap.xml", "background": false })).await;
    assert_has(
        &walk,
        json!({ "state": "completed", "created": 0, "updated": 1, "unchanged": 1, "removed": 0 }),
    );
}

kit::on_both_databases!(
    tombstones_hold_and_name_their_withdrawals,
    posts_are_matched_to_withdrawals_by_todays_folding,
    old_withdrawals_can_be_restored,
    tokens_and_passwords_keep_their_rights,
    unsettled_deliveries_finish,
    shared_pages_are_hits_until_they_are_purged,
    an_old_shared_data_file_goes_with_its_page,
    every_old_receipt_can_be_read_and_exported,
    the_replica_its_outages_and_its_sitemap_carry_over,
);
