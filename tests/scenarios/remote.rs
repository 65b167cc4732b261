//! The commands that work through the API.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use kit::{Engine, Fault, Proxy, Server, free_port};
use serde_json::{Value, json};

use crate::{
    process::*,
    sitemaps::{Publisher, urlset},
};

/// Words are split at blanks. Returns the exit code, and all that was printed.
fn run(home: &Home, server: &Process, line: &str) -> (i32, String) {
    home.run(&line.split(' ').chain(["--server", &server.console]).collect::<Vec<_>>())
}

fn ok(home: &Home, server: &Process, line: &str) -> String {
    let (code, printed) = run(home, server, line);
    assert_eq!(code, 0, "{line}: {printed}");
    printed
}

fn json_of(printed: &str) -> Value {
    serde_json::from_str(printed).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn an_operator_withdraws_restores_and_purges_from_a_terminal() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let server = home.serve(&["--origin", &origin.url()]);
    let ok = |line: &str| ok(&home, &server, line);
    server.get("/a").await;
    assert!(
        ok("tags").contains("page:a")
            && ok("tags page:a").contains("/a ")
            && ok("inspect /a").contains("hit: A fresh copy")
    );
    assert!(
        ok("withdraw /a --dry-run").contains("1 of 1 stored pages")
            && ok("flush -n").contains("nothing was changed")
    );
    assert_eq!(server.get("/a").await, "v1");

    let id = json_of(&ok("withdraw /a --status 451 --reason \u{1b}[2Jcourt --wait --json"))["id"]
        .as_str()
        .unwrap()
        .to_owned();
    ok(&format!("restore {id} --dry-run"));
    assert_eq!(server.get("/a").await, "451");
    for printed in [ok("busts --kind withdrawal --since 1h"), ok(&format!("busts {id}"))] {
        assert!(
            printed.contains(&id) && printed.contains("[2Jcourt") && !printed.contains('\u{1b}'),
            "{printed}"
        );
    }
    ok(&format!("restore {id} --wait"));
    assert_eq!(server.get("/a").await, "v2");
    assert_eq!(json_of(&ok("purge -t a,b --prefix /x/ --stale --json"))["tags"], json!(["a", "b"]));
    assert_eq!(ok("outages").lines().count(), 1);

    for (line, cause) in [
        ("purge", "nothing to purge"),
        ("purge site.test/a", "must start with"),
        ("restore 1-ab", "no receipt"),
        ("flush --site shop", "no site shop"),
    ] {
        let (code, printed) = run(&home, &server, line);
        assert!(code == 2 && printed.contains(cause), "{line}: {printed}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_row_of_a_table_is_dropped_silently() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let server = home.serve(&["--origin", &origin.url()]);
    home.write("list.csv", "Title,URL\nFirst,/a\n#1 tip,/b\nDraft,\n");
    let (code, printed) = run(&home, &server, "purge --urls-from list.csv");
    assert!(code == 0 && printed.contains("warning: list.csv: line 4 has no URL: \"Draft,\""), "{printed}");

    home.write("list.csv", "Title,URL\nThird,/c\nFourth,blog/d\n");
    let (code, printed) = run(&home, &server, "withdraw --urls-from list.csv");
    assert!(code == 2 && printed.contains("list.csv:3: \"Fourth,blog/d\""), "{printed}");
    let receipts = server.list("/busts").await;
    assert_eq!((receipts.len(), &receipts[0]["urls"]), (1, &json!(["/a", "/b"])));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_list_as_a_spreadsheet_saves_it_becomes_several_busts() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let server = home.serve(&["--origin", &origin.url()]);
    let rows: String = (0..10_001).map(|row| format!("Ü {row}\t/ü/{row}\r\n")).collect();
    let utf16: Vec<u8> =
        format!("\u{feff}Title\tURL\r\n{rows}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(home.path().join("list.txt"), utf16).unwrap();
    let mut purge = home.command(&["purge", "--urls-from", "-", "--wait", "--server", &server.console]);
    assert!(
        purge
            .stdin(std::fs::File::open(home.path().join("list.txt")).unwrap())
            .output()
            .unwrap()
            .status
            .success()
    );
    let receipts = server.list("/busts").await;
    assert_eq!(
        (&receipts[0]["urls"], receipts[1]["urls"].as_array().unwrap().len()),
        (&json!(["/ü/10000"]), 10_000)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn wait_says_whether_it_was_confirmed_and_tail_follows_it() {
    let (home, edge) = (Home::new(), Server::origin().await);
    let way_to_edge = Proxy::to(edge.port).await;
    way_to_edge.set(Fault::Refuse);
    home.write("a.toml", &format!("[[site]]\nname = 'blog'\norigin = '{}'\n[[site.edge]]\nkind = 'webhook'\nurl = 'http://127.0.0.1:{}'", edge.url(), way_to_edge.port));
    let server = home.serve(&["--config", "a.toml"]);
    let (code, printed) = run(&home, &server, "flush --wait=100ms");
    assert!(
        code == 1 && printed.contains("partial") && printed.contains("not known until when"),
        "{printed}"
    );

    let mut tail = home
        .command(&["tail", "--json", "--server", &server.console])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut states = BufReader::new(tail.stdout.take().unwrap())
        .lines()
        .map(|line| json_of(&line.unwrap())["state"].take());
    assert_eq!(states.next().unwrap(), "partial");
    way_to_edge.set(Fault::None);
    assert_eq!(states.next().unwrap(), "confirmed");
    drop(states);
    ok(&home, &server, "flush --wait");
    tail.wait().unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_whose_answer_is_lost_acts_once() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let server = home.serve(&["--origin", &origin.url()]);
    let way = Proxy::to(server.console.rsplit(':').next().unwrap().parse().unwrap()).await;
    way.lose_answer_to(&["POST"]);
    assert_eq!(home.run(&["flush", "--server", &format!("http://127.0.0.1:{}", way.port)]).0, 0);
    assert_eq!(server.list("/busts").await.len(), 1);
    let (code, printed) = home.run(&["flush", "--server", &format!("http://127.0.0.1:{}", free_port())]);
    assert!(code == 2 && printed.contains("Connection refused"), "{printed}");
}

#[tokio::test(flavor = "multi_thread")]
async fn operators_and_tokens_are_managed_and_a_revoked_token_fails_at_once() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let server = home.serve(&["--origin", &origin.url()]);
    home.write("password", "a long enough password\r\n");
    let mut add = home.command(&["operators", "add", "on-call", "--server", &server.console]);
    assert!(
        add.stdin(std::fs::File::open(home.path().join("password")).unwrap()).status().unwrap().success()
    );
    assert_eq!(
        server
            .request("POST", "/sign-in")
            .body("name=on-call&password=a+long+enough+password")
            .send()
            .await
            .unwrap()
            .status(),
        303
    );
    ok(&home, &server, "operators role on-call viewer");
    assert_eq!(json_of(&ok(&home, &server, "operators --json"))["role"], "viewer");
    ok(&home, &server, "operators remove on-call");

    home.write("token", &ok(&home, &server, "tokens create cms"));
    assert_eq!(json_of(&ok(&home, &server, "flush --token-file token --json"))["actor"], "token:cms");
    ok(&home, &server, "tokens revoke cms");
    assert!(run(&home, &server, "flush --token-file token").1.contains("revoked"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_walk_reports_what_it_found() {
    let site = Publisher::new(Engine::Sqlite, "").await;
    let server = site.serve("one");
    site.publish("/sitemap.xml", urlset(&["/a", "/b"]));
    assert!(ok(&site.home, &server, "walk /sitemap.xml").contains("2 (2 created, 0 updated"));
    site.publish("/sitemap.xml", "500");
    assert_eq!(run(&site.home, &server, "walk /sitemap.xml").0, 1);
}

#[test]
fn init_writes_a_config_that_is_valid_with_every_setting_switched_on() {
    let home = Home::new();
    assert_eq!((home.run(&["init"]).0, home.run(&["init"]).0), (0, 2));
    let written = std::fs::read_to_string(home.path().join("purgeboard.toml")).unwrap();
    home.write("all.toml", &written.replace("\n# ", "\n## ").replace("\n#", "\n"));
    for file in ["purgeboard.toml", "all.toml"] {
        let (code, printed) = home.run(&["check", "--config", file]);
        assert_eq!(code, 0, "{printed}");
    }
    assert!(home.run(&["completions", "bash"]).1.contains("--urls-from"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_with_no_subcommand_of_its_own_is_sent_by_call() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let server = home.serve(&["--origin", &origin.url()]);
    let ok = |line: &str| ok(&home, &server, line);
    let help = ok("call --help");
    assert!(model::CommandKind::ALL.iter().all(|kind| help.contains(&format!("- {kind}:"))), "{help}");

    home.write("post.json", r#"{ "title": "Hello", "urls": ["/hello"] }"#);
    assert_eq!(json_of(&ok("call save-post a/5 --body post.json --site default"))["id"], "a/5");
    let withdrawal = json_of(&ok("withdraw --post a/5 --json --site default"));
    ok(&format!("call restore {} --site default", withdrawal["id"].as_str().unwrap()));
    home.write("list.json", "[]");
    for (line, cause) in [
        ("call delete-post", "needs the id or name in /posts/{id}"),
        ("call flush shop", "takes no id or name"),
        ("call flush --site shop", "no site shop"),
        ("call flush --body list.json", "list.json is not a JSON object"),
        ("call flush --body post.json", "unknown field"),
    ] {
        let (code, printed) = run(&home, &server, line);
        assert!(code == 2 && printed.contains(cause), "{line}: {printed}");
    }
    assert_eq!(ok("call delete-post a/5"), "");
    assert_eq!((server.list("/posts").await.len(), server.list("/busts").await.len()), (0, 2));
}
