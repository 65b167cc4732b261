use kit::{Engine, Server};
use serde_json::json;

use crate::process::*;

async fn the_audit_names_the_first_edited_or_missing_event(engine: Engine) {
    let (home, origin) = (Home::new(), Server::origin().await);
    let database = engine.new_database(home.path());
    let server = home.serve(&["--origin", &origin.url(), "--database", &database]);
    let first = server.bust("/flushes", json!({ "reason": "As typed" })).await["seq"].as_i64().unwrap();
    let verify = |head: &[&str]| home.run(&[&["audit", "verify", "--database", &database], head].concat());
    let (code, printed) = verify(&[]);
    assert_eq!(code, 0, "{printed}");
    let head = printed.split_whitespace().last().unwrap();
    server.bust("/flushes", json!({})).await;
    server.stop().await;
    assert_eq!(verify(&["--head", head]).0, 0);
    assert!(verify(&["--head", &"0".repeat(64)]).1.contains("no event has the given hash"));
    assert_eq!(
        count(&database, &format!(r#"events WHERE body = '{{"type":"confirmed","busts":[{first}]}}'"#)).await,
        1
    );

    for (tampering, finding) in [
        ("DELETE FROM events WHERE seq = (SELECT seq FROM ledger_head)".to_owned(), "is missing".to_owned()),
        (format!("DELETE FROM events WHERE seq = {}", first + 1), format!("event {} is missing", first + 1)),
        (
            "UPDATE events SET body = REPLACE(body, 'As typed', 'Reworded')".to_owned(),
            format!("event {first} was edited"),
        ),
    ] {
        sql(&database, &tampering).await;
        let (code, printed) = verify(&[]);
        assert!(code == 1 && printed.contains(&finding), "{printed}");
    }
}

async fn busts_are_filtered_by_url_and_time_and_exported_whole(engine: Engine) {
    let (home, origin) = (Home::new(), Server::origin().await);
    let server = home.serve(&["--origin", &origin.url(), "--database", &engine.new_database(home.path())]);
    let odd =
        server.bust("/busts", json!({ "urls": ["/A/"], "tags": ["@tag"], "reason": "=1+1;\"x\",\nü" })).await;
    futures_util::future::join_all(
        (0..520).map(|_| server.api("POST", "/busts", json!({ "tags": ["many"] }))),
    )
    .await;

    assert_eq!(server.list("/busts?url=https://any.example/a%3Futm_source=x&tag=@tag").await.len(), 1);
    let at = odd["accepted_at"].as_str().unwrap();
    assert_eq!(server.list(&format!("/busts?until={at}&since=2020-01-01")).await[0]["id"], odd["id"]);
    assert_eq!(server.list("/busts?since=2999-01-01T10:00").await.len(), 0);

    let export = async |path: &str| server.console_text(path).await;
    assert_eq!(
        export("/api/v1/busts.jsonl?tag=many").await.lines().filter(|line| line.ends_with('}')).count(),
        520
    );
    let text = export("/api/v1/busts.csv").await;
    let rows: Vec<_> = csv::Reader::from_reader(text.as_bytes()).into_records().map(Result::unwrap).collect();
    assert_eq!((rows.len(), &rows[520][7], &rows[520][9]), (521, "'=1+1;\"x\",\nü", "'@tag"));
}

async fn an_inspection_explains_a_url_and_finds_the_last_bust_that_touched_it(engine: Engine) {
    let (home, origin) = (Home::new(), Server::origin().await);
    let server = home.serve(&["--origin", &origin.url(), "--database", &engine.new_database(home.path())]);
    let inspect = async || server.api("GET", "/inspection?url=/blog/a", json!(null)).await;
    for (path, body) in [
        ("/flushes", json!({})),
        ("/busts", json!({ "prefixes": ["/bl"] })),
        ("/busts", json!({ "tags": ["page:a"] })),
    ] {
        let touching = server.bust(path, body).await;
        server.bust("/busts", json!({ "tags": ["page:b"], "prefixes": ["/blog/a/b"] })).await;
        let body = server.get("/blog/a").await;
        let found = inspect().await;
        assert_eq!(
            (&found["last_bust"]["id"], &found["replicas"][0]["copy"]["body"]),
            (&touching["id"], &json!(body))
        );
    }
    let withdrawal = server.bust("/withdrawals", json!({ "urls": ["/BLOG/a"] })).await;
    let found = inspect().await;
    assert_eq!(
        (&found["withdrawal"], &found["replicas"][0]["served"]),
        (&withdrawal["id"], &json!("blocked"))
    );
    for page in ["/", "/outages?range=90d"] {
        assert_eq!(
            server.request("GET", page).bearer_auth(ADMIN_TOKEN).send().await.unwrap().status(),
            200,
            "{page}"
        );
    }
}

kit::on_both_databases!(
    the_audit_names_the_first_edited_or_missing_event,
    busts_are_filtered_by_url_and_time_and_exported_whole,
    an_inspection_explains_a_url_and_finds_the_last_bust_that_touched_it,
);
