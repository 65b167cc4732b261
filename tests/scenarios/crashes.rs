use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::join_all;
use kit::{Engine, Server};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::process::*;

async fn every_accepted_bust_outlives_a_sigkill(engine: Engine) {
    let (home, origin) = (Home::new(), Server::origin().await);
    let flags = ["--origin", &origin.url(), "--database", &engine.new_database(home.path())];
    let server = home.serve(&flags);
    server.bust("/withdrawals", json!({ "urls": ["/gone"] })).await;

    let count = AtomicUsize::new(0);
    let stream_busts = async |client: usize| {
        let mut accepted = Vec::new();
        let bust = json!({ "tags": [format!("client:{client}")] });
        while let Ok((200 | 202, receipt)) = server.try_api(ADMIN_TOKEN, "POST", "/busts", bust.clone()).await
        {
            accepted.push(receipt["id"].clone());
            if count.fetch_add(1, Ordering::Relaxed) == 200 {
                server.signal(Signal::SIGKILL);
            }
        }
        accepted
    };
    let accepted = join_all((0..8).map(stream_busts)).await.concat();
    assert!(accepted.len() > 200);
    drop(server);

    let server = home.serve(&flags);
    assert_eq!(server.get("/gone").await, "404");
    let receipts = server.list("/busts").await;
    assert!(accepted.iter().all(|id| receipts.iter().any(|receipt| receipt["id"] == *id)));
    assert!(
        receipts.iter().all(|receipt| receipt["confirmed_at"].is_string()),
        "the new boot stands in for the old one"
    );
    assert_eq!(server.list("/replicas").await.len(), 1);
}

async fn a_page_held_at_the_origin_during_a_purge_is_neither_stored_nor_served(engine: Engine) {
    let (home, origin) = (Home::new(), Server::origin().await);
    let server = home.serve(&["--origin", &origin.url(), "--database", &engine.new_database(home.path())]);
    origin.hold();
    let early = tokio::spawn(server.get("/a"));
    origin.request(1).await;
    server.bust("/busts", json!({ "tags": ["page:a"] })).await;
    origin.release();
    assert_eq!(early.await.unwrap(), "v1");
    assert_eq!(server.list("/pages").await.len(), 0);
    assert_eq!([server.get("/a").await, server.get("/a").await], ["v2", "v2"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_shutdown_lets_answers_under_way_finish() {
    let (home, origin) = (Home::new(), Server::origin().await);
    let server = home.serve(&["--origin", &origin.url()]);
    origin.hold();
    let visitor = tokio::spawn(server.get("/a"));
    origin.request(1).await;
    server.signal(Signal::SIGTERM);
    kit::eventually!(server.log().contains("shutting down"));
    origin.release();
    assert_eq!(visitor.await.unwrap(), "v1");
    server.stop().await;
}

kit::on_both_databases!(
    every_accepted_bust_outlives_a_sigkill,
    a_page_held_at_the_origin_during_a_purge_is_neither_stored_nor_served,
);
