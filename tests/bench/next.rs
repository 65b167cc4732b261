use std::process::Command;

use serde_json::json;

use crate::{
    load::{FIGURES, Pages},
    report::{heading, in_turns, rounds, row},
    servers::{Purgeboard, Running, on_core},
};

const END2END: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../end2end");
/// Copies the tests' app and the handler into a folder that git ignores, and builds it.
const BUILD: &str = "rm -rf \"$0\" && mkdir -p \"$0/node_modules/@purgeboard\" && cd next-app && cp -r app pages *.js* \"$0\" && cd \"$0\" &&
    cp -r ../../server/integrations/next node_modules/@purgeboard && node ../node_modules/next/dist/bin/next build";

fn next(name: &'static str, variables: &[(&str, &str)]) -> Running {
    let app = format!("{END2END}/bench-{}", variables.len());
    let variables = || variables.iter().copied().chain([("NEXT_TELEMETRY_DISABLED", "1")]);
    let built =
        Command::new("sh").args(["-c", BUILD, &app]).current_dir(END2END).envs(variables()).output().unwrap();
    assert!(built.status.success(), "{built:?}");
    Running::start(name, |port, _| {
        let mut command = on_core(0, "node");
        command
            .args(["../node_modules/next/dist/bin/next", "start", "-H", "127.0.0.1", "-p", &port.to_string()])
            .current_dir(&app)
            .envs(variables());
        command
    })
}

/// Purgeboard shares the core with Next.js.
pub async fn handler(origin: &Running) {
    let own = Purgeboard::start(origin, "", &[]).await;
    let token = own.post("/tokens", json!({ "name": "next", "role": "operator" })).await;
    let with_handler =
        [("PURGEBOARD_URL", own.console.as_str()), ("PURGEBOARD_TOKEN", token["token"].as_str().unwrap())];
    let (servers, pages) = (
        [next("Our handler", &with_handler), next("Its own cache", &[])],
        Pages { path: "/blog/", count: 500 },
    );
    for server in &servers {
        pages.fill(server).await;
        pages.load(server, 3).await;
    }
    let figures = in_turns(2, rounds(), async |index| pages.load(&servers[index], 3).await).await;
    heading(&[&["Next.js hits"], &FIGURES[..], &["Share of its own cache's rate"]].concat());
    for (server, [rate, cpu, p99]) in servers.iter().zip(figures.clone()) {
        row(server.name, &[rate, cpu, p99, rate / figures[1][0]]);
    }
}
