//! How quick the trace is, what it costs visitors, and how often it is wrong.

use std::{collections::BTreeSet, path::Path, time::Duration};

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::{
    load::Pages,
    report::{heading, in_turns, median, millis, rounds, row},
    servers::{Purgeboard, Running, client},
    stories::{DOCS, RARE_NAME, STORIES, copies_of},
};

const SECONDS: u32 = 3;

/// Until pages have their sketches, and traces have ended.
async fn until_idle(server: &Running) {
    loop {
        let before = server.cpu_seconds();
        tokio::time::sleep(Duration::from_millis(1_200)).await;
        if server.cpu_seconds() - before < 0.1 {
            return;
        }
    }
}

async fn until_stage(server: &Purgeboard, receipt: &Value, is_reached: impl Fn(&Value) -> bool) {
    while !is_reached(
        &server.get(&format!("/busts/{}", receipt["id"].as_str().unwrap())).await["trace"]["stage"],
    ) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

async fn search(server: &Purgeboard, query: &[(&str, &str)]) -> usize {
    let (mut found, mut cursor) = (0, String::new());
    loop {
        let mut url = reqwest::Url::parse("http://console/search?limit=1000").unwrap();
        url.query_pairs_mut().extend_pairs(query).append_pair("cursor", &cursor);
        let window = server.get(&format!("{}?{}", url.path(), url.query().unwrap())).await;
        found += window["items"].as_array().unwrap().len();
        let Some(next) = window["next"].as_str() else { return found };
        cursor = next.to_owned();
    }
}

pub async fn speed(origin: &Running) {
    heading(&[
        "Stored pages of 20 KB",
        "Traced, ms",
        "CPU ms to the verdict",
        "Preview, ms",
        "Text search, MB/s",
        "Link search, ms",
        "KB a page",
        "Hits during searches, share",
    ]);
    for count in [STORIES / 10, STORIES] {
        let (own, pages) = (Purgeboard::start(origin, "", &[]).await, Pages { path: "/story/", count });
        let empty = own.gateway.megabytes("VmRSS");
        pages.fill(&own.gateway).await;
        until_idle(&own.gateway).await;
        let memory = own.gateway.megabytes("VmRSS") - empty;

        let mut figures = Vec::new();
        for round in 0..rounds() {
            let (urls, before) = ([format!("/story/{}", 100 + round)], own.gateway.cpu_seconds());
            let mut receipt = Value::Null;
            let traced = millis(async {
                receipt = own.post("/withdrawals", json!({ "urls": urls })).await;
                until_stage(&own, &receipt, |stage| stage != "learning").await;
            });
            let traced = traced.await;
            until_stage(&own, &receipt, |stage| stage == "watching").await;
            let cpu = (own.gateway.cpu_seconds() - before) * 1e3;
            let preview = millis(own.post(
                "/withdrawals",
                json!({ "urls": [format!("/story/{}", 200 + round)], "dry_run": true }),
            ))
            .await;
            let text =
                millis(async { assert_eq!(search(&own, &[("text", RARE_NAME)]).await, count / 10_000) })
                    .await;
            let link = millis(search(&own, &[("links_to", &format!("/story/{}", 300 + round))])).await;
            figures.push([traced, cpu, preview, count as f64 * 20.0 / text, link]);
        }
        let [traced, cpu, preview, text, link] =
            std::array::from_fn(|figure| median(figures.iter().map(|round| round[figure])));

        let hot = Pages { path: "/gzip/20000/", count: 1_000 };
        hot.fill(&own.gateway).await;
        let searching = async || loop {
            search(&own, &[("text", RARE_NAME)]).await;
        };
        let rates = in_turns(2, rounds(), async |index| {
            tokio::select! {
                figures = hot.load(&own.gateway, SECONDS) => figures,
                never = searching(), if index == 1 => never,
            }
        });
        let rates = rates.await;
        row(
            &count.to_string(),
            &[traced, cpu, preview, text, link, memory * 1e3 / count as f64, rates[1][0] / rates[0][0]],
        );
    }
}

/// Misses, with and without withdrawals in force.
pub async fn screening(origin: &Running) {
    let mut servers = Vec::new();
    for withdrawals in [0, 10_000] {
        let own = Purgeboard::start(origin, "verify = false", &[]).await;
        let withdraw = async |number: usize| {
            own.post("/withdrawals", json!({ "urls": [format!("/story/{number}")] })).await
        };
        let receipts: Vec<_> = stream::iter(0..withdrawals).map(withdraw).buffered(16).collect().await;
        if let Some(last) = receipts.last() {
            until_stage(&own, last, |stage| stage != "learning").await;
        }
        until_idle(&own.gateway).await;
        servers.push(own);
    }
    heading(&["Misses a second", "No withdrawal", "10,000", "Ratio"]);
    for (work, path) in [("1 KB", "/page/1000/"), ("20 KB", "/story/")] {
        let measure = async |index: usize| {
            let figures = Pages { path, count: 0 }.load(&servers[index].gateway, SECONDS).await;
            servers[index].post("/flushes", json!({})).await;
            until_idle(&servers[index].gateway).await;
            figures
        };
        let figures = in_turns(2, rounds(), measure).await;
        row(work, &[figures[0][0], figures[1][0], figures[1][0] / figures[0][0]]);
    }
}

fn pages_under(folder: &Path, pages: &mut Vec<(String, String)>) {
    for path in std::fs::read_dir(folder)
        .expect("it needs `rustup component add rust-docs`")
        .map(|entry| entry.unwrap().path())
    {
        if path.is_dir() {
            pages_under(&path, pages);
        } else if path.extension().is_some_and(|ending| ending == "html") {
            pages.push((
                format!("/docs/{}", path.strip_prefix(&*DOCS).unwrap().display()),
                std::fs::read_to_string(path).unwrap(),
            ));
        }
    }
}

/// By other means than the trace's own.
fn links_in(path: &str, page: &str) -> BTreeSet<String> {
    let base = reqwest::Url::parse(&format!("http://blog.example{path}")).unwrap();
    let named = page
        .split("<a ")
        .skip(1)
        .filter_map(|tag| tag.split('>').next()?.split("href=\"").nth(1)?.split('"').next());
    named
        .filter_map(|href| base.join(href).ok())
        .filter(|url| url.host() == base.host())
        .map(|url| url.path().to_owned())
        .collect()
}

/// Previews withdrawals among real pages that are much alike.
pub async fn precision(origin: &Running) {
    const SAMPLE: usize = 200;
    let mut pages = Vec::new();
    ["std", "book", "reference", "nomicon", "cargo"]
        .iter()
        .for_each(|part| pages_under(&DOCS.join(part), &mut pages));
    pages.retain(|(_, page)| !page.contains("http-equiv=\"refresh\"") && page.contains("<head>"));
    pages.sort();
    let links: Vec<_> = pages.iter().map(|(path, page)| (path, links_in(path, page))).collect();
    let sample: Vec<_> =
        pages.iter().step_by(pages.len() / SAMPLE).take(SAMPLE).map(|(path, _)| path).collect();

    let own = Purgeboard::start(origin, "", &[]).await;
    for url in
        pages.iter().map(|(path, _)| path.clone()).chain(sample.iter().flat_map(|path| copies_of(path)))
    {
        let request = client().get(format!("{}{url}", own.gateway.url())).header("host", "blog.example");
        request.send().await.unwrap().error_for_status().unwrap().bytes().await.unwrap();
    }
    until_idle(&own.gateway).await;

    let [mut planted, mut innocent, mut linking, mut linking_found, mut claimed, mut unlinked] = [0_usize; 6];
    for path in &sample {
        let trace = &own.post("/withdrawals", json!({ "urls": [path], "dry_run": true })).await["trace"];
        let trails = |list: &str| {
            trace[list]
                .as_array()
                .unwrap()
                .iter()
                .map(|trail| (trail["url"].as_str().unwrap(), &trail["shows"]))
        };
        let copies: Vec<_> = trails("copies").map(|(url, _)| url.to_owned()).collect();
        for url in copies_of(path).iter().filter(|url| !copies.contains(url)) {
            eprintln!("missed: {url} of {path}");
        }
        for url in copies.iter().filter(|url| !copies_of(path).contains(url)) {
            eprintln!("blocked: {url} for {path}");
            innocent += 1;
        }
        planted += copies.iter().filter(|url| copies_of(path).contains(url)).count();
        if trace["counts"]["mentions"].as_u64() > Some(500) {
            continue;
        }
        let mentions: Vec<_> = trails("mentions")
            .filter(|(url, _)| url.starts_with("/docs/") && url.ends_with(".html"))
            .collect();
        let truly: BTreeSet<_> = links
            .iter()
            .filter(|(from, to)| from != path && to.contains(*path))
            .map(|(from, _)| from.as_str())
            .collect();
        linking += truly.len();
        linking_found += mentions.iter().filter(|(url, _)| truly.contains(url)).count();
        claimed += mentions.len();
        unlinked += mentions.iter().filter(|(_, shows)| shows[0] != "link").count();
    }
    heading(&[
        "Pages",
        "Withdrawn",
        "Copies planted",
        "Found",
        "Other pages blocked",
        "Pages that link",
        "Found",
        "Mentions in all",
        "By title or text alone",
    ]);
    let counts =
        [sample.len(), 2 * sample.len(), planted, innocent, linking, linking_found, claimed, unlinked];
    println!("| {} |{}", pages.len(), counts.map(|count| format!(" {count} |")).concat());
}
