use kit::Server;
use serde_json::{Value, json};

use crate::process::*;

#[tokio::test]
async fn a_post_is_registered_listed_withdrawn_and_restored() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let server = home.serve(&["--origin", &origin.url()]);
    let post = server
        .api("PUT", "/posts/5", json!({ "title": "Hello", "urls": ["/hello"], "tags": ["page:index"] }))
        .await;
    assert_eq!((&post["id"], &post["title"]), (&json!("5"), &json!("Hello")));
    assert_eq!(
        [server.get("/hello").await, server.get("/index").await, server.get("/other").await],
        ["v1", "v2", "v3"]
    );
    assert_eq!(server.list("/tags?limit=1").await.len(), 4);
    assert_eq!(server.list("/tags?tag=all").await[0]["pages"], 3);
    let pages = server.list("/pages?tag=page:index").await;
    assert_eq!((&pages[0]["url"], &pages[0]["tags"]), (&json!("/index"), &json!(["all", "page:index"])));

    let preview = server.api("POST", "/withdrawals", json!({ "post": "5", "dry_run": true })).await;
    assert_eq!(preview["pages"]["sample"], json!(["/hello", "/index"]));
    let receipt = server.bust("/withdrawals", json!({ "post": "5", "reason": "Legal" })).await;
    assert_eq!(
        (&receipt["state"], &receipt["deliveries"][0]["layer"]),
        (&json!("confirmed"), &json!("replica"))
    );
    assert_eq!(
        [server.get("/hello").await, server.get("/index").await, server.get("/other").await],
        ["404", "v4", "v3"]
    );

    let restore = server
        .api(
            "DELETE",
            &format!("/withdrawals/{}?reason=Cleared", receipt["id"].as_str().unwrap()),
            Value::Null,
        )
        .await;
    assert_eq!(server.confirmed(&restore).await["reason"], "Cleared");
    assert_eq!(server.get("/hello").await, "v5");
    let metrics = server.console_text("/metrics").await;
    assert!(metrics.contains(r#"purgeboard_requests_total{served="blocked",site="default"} 1"#), "{metrics}");
}

#[tokio::test]
async fn a_bad_request_gets_a_problem_that_names_its_cause_and_changes_nothing() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let server = home.serve(&["--origin", &origin.url()]);
    let too_many = json!({ "tags": (0..10_001).map(|n| n.to_string()).collect::<Vec<_>>() }).to_string();
    for (call, body, status, code, cause) in [
        ("POST /busts", "", 400, "empty_selection", "names no tag"),
        ("POST /busts", r#"{"tag": ["a"]}"#, 400, "invalid_request", "unknown field `tag`"),
        ("POST /busts", r#"{"tags": "a"}"#, 400, "invalid_request", "tags: invalid type"),
        ("POST /busts", r#"{"tags": ["a b"]}"#, 400, "invalid_request", "blank or a comma"),
        ("POST /busts", r#"{"tags": ["a"], "mode": "soft"}"#, 400, "invalid_request", "`purge` or `stale`"),
        ("POST /busts", r#"{"tags": ["a"]} {}"#, 400, "invalid_request", "trailing"),
        ("POST /busts", &too_many, 413, "too_large", "10000"),
        ("POST /flushes", "[]", 400, "invalid_request", "not a JSON object"),
        ("POST /flushes", r#"{"tags": ["a"]}"#, 400, "invalid_request", "unknown field `tags`"),
        ("POST /flushes?dry_run=true", "", 400, "invalid_request", "unknown field `dry_run`"),
        ("PUT /posts/1", r#"{"title": "t", "urls": []}"#, 400, "empty_selection", "without a URL"),
        ("GET /busts?limit=0", "", 400, "invalid_request", "out of range"),
        ("GET /busts?cursor=x", "", 400, "invalid_request", "not a cursor"),
        ("GET /busts?actor=%00", "", 400, "invalid_request", "control character"),
        ("GET /busts/%ff", "", 400, "invalid_request", "path"),
        ("GET /busts/1", "", 404, "not_found", "no receipt"),
        ("GET /nothing", "", 404, "not_found", "/api/v1/nothing"),
        ("GET /flushes", "", 405, "method_not_allowed", "does not take GET"),
    ] {
        let (method, path) = call.split_once(' ').unwrap();
        let answer = server
            .request(method, &format!("/api/v1{path}"))
            .bearer_auth(ADMIN_TOKEN)
            .body(body.to_owned())
            .send()
            .await
            .unwrap();
        assert_eq!(
            (answer.status().as_u16(), answer.headers()["content-type"].to_str().unwrap()),
            (status, "application/problem+json"),
            "{call}"
        );
        let problem: Value = answer.json().await.unwrap();
        assert!(
            problem["code"] == code
                && problem["detail"].as_str().unwrap().contains(cause)
                && problem["fix"] != "",
            "{problem}"
        );
    }
    assert_eq!(server.list("/busts").await.len(), 0);
}

/// The most memory that the process has held.
fn peak_bytes(server: &Process) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<usize>().unwrap() << 10
}

#[tokio::test]
async fn millions_of_names_are_refused_before_they_fill_memory() {
    const BODY_BYTES: usize = 22_000_000;
    let origin = Server::origin().await;
    for (call, start, repeated, end) in [
        ("POST /api/v1/busts", r#"{"tags":["#, r#""a","#, r#""a"]}"#),
        ("POST /api/v1/busts", r#"{"urls":["#, r#""/","#, r#""/"]}"#),
        ("POST /api/v1/busts", r#"{"dry_run":true,"prefixes":["#, r#""/","#, r#""/"]}"#),
        ("POST /api/v1/withdrawals", r#"{"urls":["#, r#""/","#, r#""/"]}"#),
        ("POST /api/v1/withdrawals", r#"{"tags":["#, r#""a","#, r#""a"]}"#),
        ("PUT /api/v1/posts/1", r#"{"urls":["#, r#""/","#, r#""/"]}"#),
        ("PUT /api/v1/posts/1", r#"{"tags":["#, r#""a","#, r#""a"]}"#),
        ("POST /api/v1/busts", "", "past the limit on a body", &" ".repeat(4 << 20)),
        ("POST /console/act", "tags=", "a+", ""),
        ("POST /console/act", "action=withdraw&urls=", "%2F%0A", ""),
        ("POST /console/act", "urls=Title,URL%0AA,/a", ",", ""),
        ("POST /console/act", "", "tags=a&", ""),
    ] {
        let home = Home::new();
        let server = home.serve(&["--origin", &origin.url()]);
        let (before, (method, path)) = (peak_bytes(&server), call.split_once(' ').unwrap());
        let body = [start, &repeated.repeat(BODY_BYTES / repeated.len()), end].concat();
        let answer = server.request(method, path).bearer_auth(ADMIN_TOKEN).body(body).send().await.unwrap();
        assert_eq!(answer.status(), 413, "{call} {start}");
        // A form's text is also held decoded.
        let copies = if path.starts_with("/api/") { 2 } else { 4 };
        let grown = peak_bytes(&server) - before;
        assert!(grown < copies * BODY_BYTES, "{call} {start} took {grown} bytes");
    }
}

#[tokio::test]
async fn a_list_may_be_as_long_as_the_limit_and_no_longer() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let server = home.serve(&["--origin", &origin.url()]);
    for (count, statuses) in [(10_000, [200, 303, 204]), (10_001, [413; 3])] {
        let tags: Vec<_> = (0..count).map(|tag| tag.to_string()).collect();
        let requests = [
            server.request("POST", "/api/v1/busts").json(&json!({ "tags": tags, "dry_run": true })),
            server.request("POST", "/console/act").body(format!("tags={}", tags.join(","))),
            server.request("GET", "/api/v1/entries?key=a").header("purgeboard-tags", tags.join(",")),
        ];
        for (request, status) in requests.into_iter().zip(statuses) {
            assert_eq!(request.bearer_auth(ADMIN_TOKEN).send().await.unwrap().status(), status);
        }
    }
}

#[tokio::test]
async fn an_idempotency_key_or_a_form_sent_twice_acts_once() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let server = home.serve(&["--origin", &origin.url()]);
    let mut locations = Vec::new();
    for _ in 0..2 {
        let call = server.request("POST", "/api/v1/flushes").header("idempotency-key", "one");
        let form = server.request("POST", "/console/act").body("action=purge&tags=a%2C+b&key=two");
        for request in [call, form] {
            locations
                .push(request.bearer_auth(ADMIN_TOKEN).send().await.unwrap().headers()["location"].clone());
        }
    }
    assert_eq!(locations[..2], locations[2..]);
    let receipts = server.list("/busts").await;
    assert_eq!((receipts.len(), &receipts[0]["tags"]), (2, &json!(["a", "b"])));
}

#[tokio::test]
async fn a_form_is_read_as_its_command_and_leads_to_its_page() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let server = home.serve(&["--origin", &origin.url()]);
    for (form, fields, status, answer) in [
        ("add-operator", "name=ann&role=viewer&password=a+long+enough+password", 303, "/access"),
        ("set-role", "name=ann&role=operator&key=one", 303, "/access"),
        ("set-role", "name=ann&role=king", 400, "role: unknown variant"),
        ("set-role", "name=ann", 400, "missing field `role`"),
        ("walk-all", "", 303, "/sitemaps"),
        ("walk-all", "site=shop", 404, "no site shop"),
        ("add-note", "incident=999&text=Hello", 404, "incident"),
        // It has no way around its preview.
        ("flush", "", 404, ""),
    ] {
        let request = server.request("POST", &format!("/console/{form}")).bearer_auth(ADMIN_TOKEN);
        let response = request.body(fields).send().await.unwrap();
        assert_eq!(response.status(), status, "{form} {fields}");
        match response.headers().get("location") {
            Some(page) => assert_eq!(page, answer),
            None => assert!(response.text().await.unwrap().contains(answer), "{form} {fields}"),
        }
    }
    let operators = server.list("/operators").await;
    assert!(operators.iter().any(|operator| operator["name"] == "ann" && operator["role"] == "operator"));
}
