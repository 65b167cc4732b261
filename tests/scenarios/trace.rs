//! A withdrawal takes the content, and not just the address.

mod site;

use kit::{Engine, Reply, Server, Varnish, eventually, free_port};
use serde_json::{Value, json};

use self::site::*;
use crate::{fleet::Fleet, process::*};

const COPIES: [&str; 6] = [
    "/news/harbour-deal/2",
    "/news/harbour-deal/print",
    "/m/8841",
    "/?p=7",
    "/api/posts/7",
    "/api?route=/posts/7",
];
const LISTS: [&str; 2] = ["/", "/news/"];
const FEEDS: [&str; 2] = ["/feed.xml", "/feed.json"];
const NEIGHBOURS: [&str; 3] = ["/news/bridge", "/news/library", "/news/ferry"];

fn shows_it(body: &str) -> bool {
    body.contains(TITLE) || body.contains("shipping firms")
}

fn urls(trails: &Value) -> Vec<&str> {
    trails.as_array().unwrap().iter().map(|trail| trail["url"].as_str().unwrap()).collect()
}

async fn visit_all(server: &Process, urls: &[&[&str]]) {
    for url in urls.concat() {
        server.get(url).await;
    }
}

async fn withdraw(server: &Process, url: &str) -> Value {
    server.api("POST", "/withdrawals", json!({ "urls": [url], "status": 451 })).await
}

/// Once its trace and its probes have both come to an end.
async fn judged(server: &Process, receipt: &Value) -> Value {
    let is_judged =
        |now: &Value| now["trace"]["stage"] == "watching" && now["verification"]["is_final"] == true;
    eventually!(Some(server.receipt(receipt).await).filter(is_judged))
}

async fn act(server: &Process, receipt: &Value, action: &str, body: Value) -> Value {
    server.api("POST", &format!("/withdrawals/{}/{action}", receipt["id"].as_str().unwrap()), body).await
}

async fn restore(server: &Process, receipt: &Value) {
    let path = format!("/withdrawals/{}", receipt["id"].as_str().unwrap());
    server.confirmed(&server.api("DELETE", &path, json!({})).await).await;
}

async fn with_a_hook_it_is_left_at_no_address_and_a_restore_brings_it_back(engine: Engine) {
    let (home, paper) = (Home::new(), Newspaper::start().await);
    let site = format!(
        "[[site]]\nname = 'paper'\norigin = '{}'\nstore = 'shared'\n{}",
        paper.origin.url(),
        paper.hook()
    );
    home.write("site.toml", &site);
    let server = home.serve(&["--config", "site.toml", "--database", &engine.new_database(home.path())]);
    visit_all(&server, &[&[STORY], &COPIES, &LISTS, &FEEDS, &NEIGHBOURS]).await;

    let receipt = server.reaches(&withdraw(&server, STORY).await, "verified").await;
    let mut copies = COPIES.to_vec();
    copies.sort_unstable();
    assert_eq!(urls(&receipt["trace"]["copies"]), copies);
    assert_eq!(urls(&receipt["trace"]["still_reachable"]), ["/img/quay.jpg", "/de/hafen"]);
    assert_eq!(receipt["trace"]["counts"]["cleared"], 4, "{receipt}");
    for url in COPIES {
        assert_eq!(server.get(url).await, "451", "{url}");
    }
    for url in [LISTS, FEEDS].concat() {
        let body = server.get(url).await;
        assert!(body.contains("old bridge") && !shows_it(&body), "{url}: {body}");
    }
    paper.origin.forget();
    visit_all(&server, &[&NEIGHBOURS]).await;
    assert!(paper.origin.received().is_empty(), "the neighbours are still stored");

    restore(&server, &receipt).await;
    for url in [&[STORY, COPIES[0], COPIES[2], COPIES[4]][..], &LISTS, &FEEDS].concat() {
        assert!(shows_it(&server.get(url).await), "{url}");
    }
}

kit::on_both_databases!(with_a_hook_it_is_left_at_no_address_and_a_restore_brings_it_back);

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn with_no_hook_copies_are_blocked_feeds_are_clean_and_the_lists_are_named() {
    let (home, paper, alerts) = (Home::new(), Newspaper::start().await, Server::origin().await);
    home.write(
        "site.toml",
        &format!(
            "alert_webhook = '{}'\n[[site]]\nname = 'paper'\norigin = '{}'",
            alerts.url(),
            paper.origin.url()
        ),
    );
    let server = home.serve(&["--config", "site.toml"]);
    // Nothing else is stored, so all that follows is found unasked or as it is fetched.
    server.get(STORY).await;
    let receipt = server.reaches(&withdraw(&server, STORY).await, "still_served").await;
    let everything = ["link", "title", "text"];
    let lists = LISTS.map(|url| json!({ "url": url, "state": "mention", "shows": everything, "note": null }));
    assert_eq!(receipt["trace"]["mentions"], json!(lists));
    let alert = alerts.request(1).await.json()["text"].to_string();
    assert!(alert.contains("/news/: it still has a link, the title and the text"), "{alert}");

    for cookie in ["wordpress_logged_in_x=1", "session=1", "_ga=1"] {
        for url in COPIES {
            let request = server.client.get(format!("{}{url}", server.site)).header("cookie", cookie);
            assert_eq!(visit(request).await, "451", "{url} with {cookie}");
        }
    }
    let rss = server.get("/feed.xml").await;
    assert!(
        rss.matches("<item>").count() == 3 && rss.ends_with("</channel></rss>") && !shows_it(&rss),
        "{rss}"
    );
    let feed: Value = serde_json::from_str(&server.get("/feed.json").await).unwrap();
    assert_eq!(feed["items"].as_array().unwrap().len(), 3);
    eventually!(server.receipt(&receipt).await["trace"]["counts"]["copies"] == 6);

    // A restart forgets neither the copies nor what to screen for.
    drop(server);
    paper.add("/amp/news/harbour-deal", page(TITLE, "", &format!("<p>{LEAD}</p>")));
    let server = home.serve(&["--config", "site.toml"]);
    assert_eq!([server.get("/m/8841").await, server.get("/amp/news/harbour-deal").await], ["451", "451"]);
    assert!(shows_it(&server.get("/").await), "HTML is never rewritten");

    restore(&server, &receipt).await;
    assert!(shows_it(&server.get("/feed.xml").await) && shows_it(&server.get("/m/8841").await));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_verdict_clears_when_the_mention_goes_and_reopens_when_one_comes() {
    let (home, paper) = (Home::new(), Newspaper::start().await);
    let server = paper.behind(&home, &paper.hook());
    let quote =
        |words: &str| page("A week in review", "", &format!("<p>Before it went, we read this: {words}</p>"));
    paper.add("/review", quote(&LEAD.to_uppercase().replace("MAYOR", "<em>ma&#121;or</em>")));
    visit_all(&server, &[&[STORY, "/review"]]).await;
    let receipt = server.reaches(&withdraw(&server, STORY).await, "still_served").await;
    assert_eq!(
        receipt["trace"]["mentions"],
        json!([{ "url": "/review", "state": "mention", "shows": ["text"], "note": null }])
    );
    assert!(server.get("/review").await.contains("SHIPPING"), "a quote is no copy");

    paper.add("/review", quote("nothing"));
    server.reaches(&receipt, "verified").await;
    assert!(!server.get("/review").await.contains("SHIPPING"));

    // A search page repeats what it is asked, and says nothing of the site by that.
    let search = format!("/search?q={}", TITLE.replace(' ', "+"));
    paper.add(&search, page(&format!("Nothing found for {TITLE}"), "", ""));
    paper.add("/letters", page("Letters", "", "<a href='news/harbour-deal/?utm_source=x'>that story</a>"));
    visit_all(&server, &[&[&search, "/letters"]]).await;
    assert_eq!(urls(&server.reaches(&receipt, "still_served").await["trace"]["mentions"]), ["/letters"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_operator_blocks_a_mention_accepts_one_or_has_it_checked_again() {
    let (home, paper) = (Home::new(), Newspaper::start().await);
    let server = paper.behind(&home, "");
    let link = page("Elsewhere", "", &format!("<a href={STORY}>more</a>"));
    paper.add("/fixed", link);
    visit_all(&server, &[&[STORY, "/fixed"]]).await;
    let receipt = server.reaches(&withdraw(&server, STORY).await, "still_served").await;
    let id = receipt["id"].as_str().unwrap();
    let run = |arguments: &[&str]| {
        let mut command = home.command(arguments);
        let printed = command
            .env("PURGEBOARD_URL", &server.console)
            .env("PURGEBOARD_TOKEN", ADMIN_TOKEN)
            .output()
            .unwrap();
        String::from_utf8([printed.stdout, printed.stderr].concat()).unwrap()
    };
    assert!(run(&["busts", id]).contains("/fixed: a link\n"), "{}", run(&["busts", id]));

    let refused = server
        .api_as(
            ADMIN_TOKEN,
            "POST",
            &format!("/withdrawals/{id}/acceptances"),
            json!({ "urls": ["/"], "reason": " " }),
        )
        .await;
    assert_eq!(refused.0, 400);
    assert!(
        run(&["mentions", id, "--accept", "/", "--reason", "The front page changes hourly"])
            .contains("hourly")
    );
    act(&server, &receipt, "blocks", json!({ "urls": ["/news/", "/img/quay.jpg"] })).await;
    assert_eq!([server.get("/news/").await, server.get("/img/quay.jpg").await], ["451", "451"]);
    assert!(server.get("/news/bridge").await.contains("old bridge"));
    paper.add("/fixed", page("Elsewhere", "", ""));
    act(&server, &receipt, "checks", json!({})).await;

    let verified = server.reaches(&receipt, "verified").await;
    assert_eq!(
        verified["trace"]["accepted"][0]["note"],
        "admin-token: The front page changes hourly"
            .replace("admin-token", verified["actor"].as_str().unwrap())
    );
    assert_eq!(urls(&verified["trace"]["still_reachable"]), ["/de/hafen"]);
    let cleared = server.list(&format!("/busts/{id}/trace?state=cleared&limit=1")).await;
    assert_eq!(urls(&json!(cleared)), ["/fixed"]);
    restore(&server, &receipt).await;
    assert!(shows_it(&server.get("/news/").await));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_preview_shows_all_of_it_and_changes_nothing() {
    let (home, paper) = (Home::new(), Newspaper::start().await);
    let server = paper.behind(&home, &paper.hook());
    visit_all(&server, &[&COPIES[1..3], &NEIGHBOURS]).await;
    let preview = server.api("POST", "/withdrawals", json!({ "urls": ["/?p=7"], "dry_run": true })).await;
    assert_eq!(preview["urls"], json!(["/?p=7", STORY]));
    assert_eq!(urls(&preview["trace"]["copies"]), ["/api/posts/7", "/m/8841", COPIES[0], COPIES[1]]);
    assert_eq!(urls(&preview["trace"]["mentions"]), ["/", "/feed.xml", "/news/"]);
    assert_eq!(
        urls(&preview["trace"]["still_reachable"]),
        ["/de/hafen", "/img/quay.jpg"],
        "the logo is everybody's"
    );
    assert!(shows_it(&server.get(STORY).await) && server.list("/busts").await.is_empty());

    let receipt = server.reaches(&withdraw(&server, "/?p=7").await, "verified").await;
    assert_eq!((&receipt["urls"], server.get(STORY).await), (&json!(["/?p=7", STORY]), "451".to_owned()));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_url_that_nobody_knows_is_never_verified() {
    let (home, origin) = (Home::new(), Server::origin().await);
    origin.script(|request| match request.url.as_str() {
        "/" => Reply::new(200, page("The Courier", "", "")).with("content-type", "text/html"),
        "/gone" => Reply::new(302, "").with("location", "/"),
        "/members/a" => Reply::new(302, "").with("location", "/sign-in?next=/members/a"),
        "/sign-in" | "/sign-in?next=/members/a" => Reply::new(200, "Sign in"),
        soft if soft.starts_with("/soft/") => {
            Reply::new(200, page("Sorry", "", "No such page")).with("content-type", "text/html")
        }
        _ => Reply::new(404, ""),
    });
    let server = home.serve(&["--origin", &origin.url()]);
    let preview = server.api("POST", "/withdrawals", json!({ "urls": ["/typo"], "dry_run": true })).await;
    assert!(preview["warnings"].to_string().contains("the origin does not know it"), "{preview}");
    for (url, list) in [
        ("/typo", "unknown_urls"),
        ("/gone", "unknown_urls"),
        ("/soft/a", "unknown_urls"),
        ("/members/a", "unread"),
    ] {
        let receipt = judged(&server, &withdraw(&server, url).await).await;
        assert_eq!((&receipt["state"], &receipt["urls"]), (&json!("confirmed"), &json!([url])));
        assert!(receipt["trace"][list].to_string().contains(url), "{receipt}");
    }
    assert!(server.get("/").await.contains("Courier") && server.get("/sign-in").await == "Sign in");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_page_that_the_origin_has_dropped_is_learned_from_the_store() {
    let (home, paper) = (Home::new(), Newspaper::start().await);
    let server = paper.behind(&home, "");
    visit_all(&server, &[&[STORY], &COPIES, &LISTS]).await;
    paper.edition.lock().unpublished.insert(STORY.to_owned());
    server.reaches(&withdraw(&server, STORY).await, "verified").await;
    for url in [&COPIES[..], &LISTS].concat() {
        assert!(!shows_it(&server.get(url).await), "{url}");
    }
    let ledger = std::fs::read(home.path().join("purgeboard-data/purgeboard.db-wal")).unwrap();
    assert!(!shows_it(&String::from_utf8_lossy(&ledger)), "only hashes are recorded");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn what_cannot_be_read_is_listed_and_tried_again() {
    let (home, paper) = (Home::new(), Newspaper::start().await);
    let server = paper.behind(&home, "");
    visit_all(&server, &[&[STORY], &LISTS]).await;
    paper.origin.script(|_| Reply::new(503, ""));
    let receipt = judged(&server, &withdraw(&server, STORY).await).await;
    assert_eq!(receipt["state"], "confirmed");
    assert!(urls(&receipt["trace"]["unread"]).contains(&"/news/"), "{receipt}");
    publish_at(&paper.origin).lock().unpublished.insert(STORY.to_owned());
    server.reaches(&receipt, "verified").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn innocent_pages_stay_up() {
    let (home, paper) = (Home::new(), Newspaper::start().await);
    let server = paper.behind(&home, "");
    let own = |slug: &str| (1..=120).map(|number| format!("{slug}{number} ")).collect::<String>();
    let innocent = [
        (format!("{STORY}/reactions"), page("What the town says", "", &format!("<p>{}</p>", own("say")))),
        (
            format!("{STORY}-inquiry"),
            page("The inquiry opens", "", &format!("<blockquote>{LEAD}</blockquote><p>{}</p>", own("ask"))),
        ),
        (
            "/miswired".to_owned(),
            page("Opening hours", &format!("<link rel=canonical href={STORY}>"), &own("open")),
        ),
        ("/notes/update".to_owned(), page("Update", "", &own("first"))),
        ("/notes/update-2".to_owned(), page("Update", "", &own("second"))),
    ];
    innocent.iter().for_each(|(url, html)| paper.add(url, html.clone()));
    let innocent: Vec<_> = innocent.iter().map(|(url, _)| url.as_str()).collect();
    visit_all(&server, &[&[STORY], &innocent, &NEIGHBOURS, &LISTS]).await;

    let section = judged(&server, &withdraw(&server, "/news/").await).await;
    let update = server.reaches(&withdraw(&server, "/notes/update").await, "verified").await;
    assert_eq!([&section["trace"]["copies"], &update["trace"]["copies"]], [&json!([]); 2]);
    assert!(shows_it(&server.get(STORY).await));
    visit_all(&server, &[&innocent]).await;
    let story = judged(&server, &withdraw(&server, STORY).await).await;
    assert_eq!(urls(&story["trace"]["mentions"]), ["/", "/miswired", innocent[1]]);
    for url in [&innocent[..3], &innocent[4..], &NEIGHBOURS, &["/"]].concat() {
        assert!(server.get(url).await.contains("</html>"), "{url}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_editor_still_saves_through_a_blocked_record() {
    let (home, paper) = (Home::new(), Newspaper::start().await);
    let server = paper.behind(&home, "");
    judged(&server, &withdraw(&server, STORY).await).await;
    let post =
        |url: &str| server.client.post(format!("{}{url}", server.site)).json(&json!({ "status": "draft" }));
    let as_editor = |url| post(url).header("cookie", "wordpress_logged_in_x=1");
    assert!(shows_it(&visit(as_editor("/api/posts/7").header("x-http-method-override", "PUT")).await));
    for refused in [
        post("/api/posts/7"),
        post("/api?route=/posts/7"),
        post("/api/posts/7").header("cookie", "made=up"),
        as_editor("/api/posts/7").header("x-http-method-override", "GET"),
        as_editor("/api/posts/7?_method=get"),
        as_editor("/news/harbour-deal/2"),
        as_editor("/m/8841"),
    ] {
        assert_eq!(visit(refused).await, "451");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn it_holds_on_three_replicas_behind_an_edge_with_a_mention_that_none_of_them_has() {
    let fleet = Fleet::new().await;
    let edition = publish_at(&fleet.origin);
    let edge = Varnish::before(free_port(), &[fleet.members[0].port], &[]);
    fleet.configure(&format!(
        "withdraw_hook = '{}/hook'\n[[site.edge]]\nkind = 'varnish'\nurl = '{}'",
        fleet.origin.url(),
        edge.url()
    ));
    let at_edge = |url: &str| {
        visit(reqwest::Client::builder().no_proxy().build().unwrap().get(format!("{}{url}", edge.url())))
    };
    let first = fleet.start(0);
    edition.lock().extra.insert("/most-read".to_owned(), page("Most read", "", TITLE));
    assert!(shows_it(&at_edge("/most-read").await) && shows_it(&at_edge("/m/8841").await));
    edition.lock().extra.insert("/most-read".to_owned(), page("Most read", "", "Nothing yet"));
    first.stop().await;
    let replicas = [0, 1, 2].map(|index| fleet.start(index));
    assert!(shows_it(&at_edge("/most-read").await));
    visit_all(&replicas[1], &[&[STORY], &LISTS]).await;
    visit_all(&replicas[2], &[&COPIES, &FEEDS]).await;

    let receipt = replicas[0].reaches(&withdraw(&replicas[0], STORY).await, "verified").await;
    assert_eq!(receipt["trace"]["counts"]["copies"], 6);
    let [first, second, third] = replicas;
    drop(third);
    let replicas = [first, second, fleet.start(2)];
    for url in [&[STORY, "/most-read"][..], &COPIES, &LISTS, &FEEDS].concat() {
        assert!(!shows_it(&at_edge(url).await), "{url} at the edge");
        for replica in &replicas {
            assert!(!shows_it(&replica.get(url).await), "{url}");
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_upstream_cache_is_told_each_mention() {
    let (home, paper) = (Home::new(), Newspaper::start().await);
    let inner = Varnish::before(free_port(), &[paper.origin.port], &[]);
    let site = format!(
        "[[site]]\nname = 'paper'\norigin = '{0}'\norigin_timeout = '2s'\n{1}\n[[site.upstream]]\nkind = 'varnish'\nurl = '{0}'",
        inner.url(),
        paper.hook()
    );
    home.write("site.toml", &site);
    let server = home.serve(&["--config", "site.toml"]);
    visit_all(&server, &[&[STORY, "/feed.json"], &LISTS]).await;
    server.reaches(&withdraw(&server, STORY).await, "verified").await;
    for url in [&LISTS[..], &["/feed.json"]].concat() {
        assert!(!shows_it(&visit(server.client.get(format!("{}{url}", inner.url()))).await), "{url}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_purge_with_mentions_takes_the_pages_that_link_to_it_from_every_store() {
    let (home, paper) = (Home::new(), Newspaper::start().await);
    let server = paper.behind(&home, "store = 'shared'");
    visit_all(&server, &[&[STORY], &LISTS, &FEEDS, &NEIGHBOURS]).await;
    let database = format!("sqlite://{}/purgeboard-data/purgeboard.db", home.path().display());
    eventually!(count(&database, "shared_sketches").await == 8);
    server.stop().await;
    let server = paper.behind(&home, "store = 'shared'");
    visit_all(&server, &[&LISTS[..1], &FEEDS[..1]]).await;

    let body = json!({ "urls": ["/news/bridge"], "mentions": true });
    assert_eq!(server.bust("/busts", body).await["mentions"], true);
    paper.origin.forget();
    visit_all(&server, &[&[STORY], &LISTS, &FEEDS, &NEIGHBOURS]).await;
    let fetched: Vec<_> = paper.origin.received().into_iter().map(|request| request.url).collect();
    assert_eq!(fetched, [&LISTS[..], &FEEDS, &NEIGHBOURS[..1]].concat());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn stores_are_searched_by_text_and_link_and_personal_variants_are_not() {
    let fleet = Fleet::new().await;
    let edition = publish_at(&fleet.origin);
    let (first, second) = (fleet.start(0), fleet.start(1));
    let named = page("People", "", "<p>We met J&uuml;rgen <b>Sm</b>ith at the quay.</p>");
    edition.lock().extra.extend(["/people", "/mine"].map(|url| (url.to_owned(), named.clone())));
    visit_all(&first, &[&[STORY, "/people"], &LISTS]).await;
    visit_all(&second, &[&["/people"], &FEEDS, &NEIGHBOURS]).await;
    visit(second.client.get(format!("{}/mine", second.site)).header("cookie", "X-Magento-Vary=trade")).await;
    assert_eq!(second.list("/pages?prefix=/mine").await.len(), 1);

    let hits = first.list("/search?text=J%C3%9CRGEN+smith").await;
    assert_eq!((urls(&json!(hits)), &hits[0]["replicas"]), (vec!["/people"], &json!(["web-0", "web-1"])));
    assert!(hits[0]["excerpt"].as_str().unwrap().contains("We met Jürgen Smith at the quay"), "{hits:?}");
    let linking = first.list("/search?links_to=http://site.test/news/bridge/&limit=1").await;
    assert_eq!(urls(&json!(linking)), ["/", "/feed.json", "/feed.xml", "/news/"]);
    let inspection = second.api("GET", "/inspection?url=/news/bridge", Value::Null).await;
    assert_eq!(inspection["linked_from"], json!(linking));
    for query in ["", "text=%21%21", "links_to=bridge"] {
        assert_eq!(
            first.api_as(ADMIN_TOKEN, "GET", &format!("/search?{query}"), Value::Null).await.0,
            400,
            "{query}"
        );
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_place_that_redirects_is_followed() {
    let (home, paper) = (Home::new(), Newspaper::start().await);
    let server = paper.behind(&home, &paper.hook());
    paper.redirect("/feed.xml", "/moved");
    paper.add("/moved", page("Most read", "", TITLE));
    let receipt = judged(&server, &withdraw(&server, STORY).await).await;
    assert_eq!(urls(&receipt["trace"]["mentions"]), ["/moved"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_redirect_means_its_target_only_if_that_may_be_the_story() {
    let (home, paper) = (Home::new(), Newspaper::start().await);
    let server = paper.behind(&home, "");
    for (from, to, is_meant) in [("/s/1", "/news/account-hacked", true), ("/s/2", "/members/join", false)] {
        paper.redirect(from, to);
        paper.add(to, page(from, "", &to.repeat(20)));
        let receipt = judged(&server, &withdraw(&server, from).await).await;
        assert_eq!(
            (server.get(to).await == "451", receipt["state"] == "verified"),
            (is_meant, is_meant),
            "{to}"
        );
    }
    paper.redirect("/s/3", "https://www.elsewhere.test/s/3");
    let receipt = judged(&server, &withdraw(&server, "/s/3").await).await;
    assert_eq!((&receipt["state"], urls(&receipt["trace"]["unread"])), (&json!("confirmed"), vec!["/s/3"]));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_story_that_was_rewritten_since_it_was_stored_is_learned_in_both_versions() {
    let (home, paper) = (Home::new(), Newspaper::start().await);
    let server = paper.behind(&home, "");
    let draft = (1..=60).map(|number| format!("draft{number} ")).collect::<String>();
    paper.add(STORY, page("A first word on the harbour", "", &draft));
    paper.add("/news/harbour-deal.txt", page("A first word on the harbour", "", &draft));
    visit_all(&server, &[&[STORY, "/news/harbour-deal.txt"]]).await;
    paper.edition.lock().extra.remove(STORY);
    judged(&server, &withdraw(&server, STORY).await).await;
    for copy in ["/news/harbour-deal.txt", "/news/harbour-deal/print"] {
        assert_eq!(server.get(copy).await, "451", "{copy}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_copy_that_never_left_is_listed_and_costs_the_edge_nothing() {
    let (home, paper) = (Home::new(), Newspaper::start().await);
    let edge = Server::start(|_| Reply::new(204, "")).await;
    let server = paper
        .behind(&home, &format!("{}\n[[site.edge]]\nkind = 'webhook'\nurl = '{}'", paper.hook(), edge.url()));
    let receipt = judged(&server, &withdraw(&server, STORY).await).await;
    let calls = edge.received().len();
    paper.add("/view?id=7", page(TITLE, &format!("<link rel=canonical href={STORY}>"), LEAD));
    assert_eq!(server.get("/view?id=7").await, "451");
    let listed = eventually!(
        Some(server.receipt(&receipt).await)
            .filter(|now| urls(&now["trace"]["copies"]).contains(&"/view?id=7"))
    );
    assert_eq!((&listed["trace"]["stage"], edge.received().len()), (&json!("watching"), calls));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_stream_of_json_is_not_held_back() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let (home, listener) = (Home::new(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
    let server = home.serve(&["--origin", &format!("http://{}", listener.local_addr().unwrap())]);
    tokio::spawn(async move {
        let mut unfinished = Vec::new();
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut request = [0; 4_096];
            let _ = stream.read(&mut request).await;
            let body = match request.get(..9) {
                Some(b"GET /rows") => "connection: close\r\n\r\n[{\"row\": 1},",
                Some(b"GET /news") => "connection: close\r\n\r\n{\"event\": 1}\n",
                _ => "connection: close\r\ncontent-length: 0\r\n\r\n",
            };
            let answer = format!("HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n{body}");
            let _ = stream.write_all(answer.as_bytes()).await;
            unfinished.push(stream);
        }
    });
    judged(&server, &withdraw(&server, "/a").await).await;
    for url in ["/rows", "/news"] {
        let mut answer = server.client.get(format!("{}{url}", server.site)).send().await.unwrap();
        assert!(answer.status() == 200 && answer.chunk().await.unwrap().is_some(), "{url}");
    }
}
