//! One conformance suite for both stores, and then what only the shared one does.

use http::Request;
use kit::{Engine, Fault, Postgres, Proxy, Reply, eventually};
use model::*;

use crate::world::*;

async fn sharing(engine: Engine) -> World {
    let mut world = World::new(engine).await;
    world.site.shared_store = true;
    world
}

/// Writes to the shared store go in order, so once a marker is there, so is all before it.
async fn flush_writes(world: &World, replica: &Node) {
    if world.site.shared_store {
        let marker = format!("/marker-{}", world.origin.received().len());
        replica.get(&marker).await;
        eventually!(world.count(&format!("shared_pages WHERE url = '{marker}'")).await == 1);
    }
}

/// With the shared store, each check is made by a process that has nothing in memory.
async fn reader(world: &World, replica: Node) -> Node {
    if !world.site.shared_store {
        return replica;
    }
    flush_writes(world, &replica).await;
    replica.stop().await;
    world.start("one").await
}

async fn conforms(world: World) {
    world.origin.script(|request| match request.url.as_str() {
        "/private" => Reply::page(request, request.number).with("set-cookie", "sid=A"),
        _ => Reply::page(request, format!("{} {}", request.number, "text ".repeat(100)))
            .with("vary", "rsc")
            .with("x-odd", "ü"),
    });
    let urls = ["/1", "/10", "/blog/a", "/blog/a/_payload.json?b", "/blogroll", "/private"];
    let kept = async |replica: &Node| {
        let mut kept = Vec::new();
        for url in urls {
            let fetches = world.origin.received().len();
            replica.get(url).await;
            kept.extend((world.origin.received().len() == fetches).then_some(url));
        }
        kept
    };
    let bust = |urls: &[&str], prefixes: &[&str]| {
        Command::Bust(NewBust { urls: strings(urls), prefixes: strings(prefixes), ..NewBust::default() })
    };

    let mut replica = world.start("one").await;
    let first = replica.answer(Request::get("/1").header("rsc", "1")).await;
    assert_eq!(first.status(), 200, "{}", first.body());
    kept(&replica).await;
    replica = reader(&world, replica).await;
    let again = replica.answer(Request::get("/1").header("rsc", "1")).await;
    assert_eq!((again.body(), &again.headers()["x-odd"]), (first.body(), &first.headers()["x-odd"]));
    assert_ne!(&replica.get("/1").await, first.body());

    for (command, count, expected) in [
        (purge("page:1"), 2, &urls[1..5]),
        (bust(&["/BLOG/a/"], &[]), 2, &["/1", "/10", "/blogroll"][..]),
        (bust(&[], &["/blog"]), 3, &urls[..2]),
        (purge("none"), 0, &urls[..5]),
    ] {
        replica = reader(&world, replica).await;
        let receipt = replica.bust(command.clone()).await;
        eventually!(replica.receipt(&receipt).await.pages.unwrap().count == count);
        assert_eq!(kept(&replica).await, expected, "{command:?}");
    }
    replica = reader(&world, replica).await;
    replica.bust(Command::Flush(NewFlush::default())).await;
    replica = reader(&world, replica).await;
    assert_eq!(kept(&replica).await, [""; 0]);

    let fetch = world.origin.received().len() + 1;
    world.origin.hold();
    let in_flight = tokio::spawn({
        let replica = replica.clone();
        async move { replica.get("/slow").await }
    });
    world.origin.request(fetch).await;
    replica.bust(purge("page:slow")).await;
    world.origin.release();
    let old = in_flight.await.unwrap();
    assert_ne!(reader(&world, replica).await.get("/slow").await, old);
}

async fn the_memory_store_conforms(engine: Engine) {
    conforms(World::new(engine).await).await;
}

async fn the_shared_store_conforms(engine: Engine) {
    conforms(sharing(engine).await).await;
}

async fn replicas_fill_each_other_and_a_bust_reaches_what_another_stored(engine: Engine) {
    let world = sharing(engine).await;
    let (one, two) = (world.start("one").await, world.start("two").await);
    one.get("/a").await;
    one.get("/b").await;
    flush_writes(&world, &one).await;
    assert_eq!(two.get("/a").await, "v1");
    one.stop().await;
    two.bust(purge("page:b")).await;
    assert_ne!(two.get("/b").await, "v2");
}

async fn a_replica_that_has_not_heard_of_a_purge_reads_no_purged_page(engine: Engine) {
    let mut world = sharing(engine).await;
    let (one, two) = (world.start("one").await, world.start("two").await);
    one.get("/a").await;
    flush_writes(&world, &one).await;
    one.stop().await;
    // This process sweeps no shared store, and the other hears of the purge only at its next poll.
    world.site.shared_store = false;
    let purger = world.start("purger").await;
    let purging = tokio::spawn(async move { purger.bust(purge("page:a")).await });
    eventually!(world.count("busts").await == 1);
    assert_ne!(two.get("/a").await, "v1");
    purging.await.unwrap();
}

async fn the_shared_store_stays_within_its_size(engine: Engine) {
    let mut world = sharing(engine).await;
    world.shared_store_size = 50_000;
    world.origin.script(|request| Reply::page(request, "x".repeat(4_000)));
    let replica = world.start("one").await;
    for page in 0..50 {
        replica.get(&format!("/{page}")).await;
    }
    flush_writes(&world, &replica).await;
    assert!((5..13).contains(&world.count("shared_pages").await));
    assert_eq!(world.count("shared_state WHERE bytes = (SELECT SUM(bytes) FROM shared_pages)").await, 1);
    assert_eq!(world.count("shared_names WHERE page NOT IN (SELECT id FROM shared_pages)").await, 0);
}

async fn a_page_that_a_post_invalidated_does_not_return_from_the_shared_store(engine: Engine) {
    let world = sharing(engine).await;
    let replica = world.start("one").await;
    replica.get("/a").await;
    let other = reader(&world, replica).await;
    other.answer(Request::post("/a")).await;
    assert_ne!(other.get("/a").await, "v1");
}

async fn a_page_that_turned_private_leaves_the_shared_store(engine: Engine) {
    let world = sharing(engine).await;
    world
        .origin
        .script(|_| Reply::new(200, "old").with("cache-control", "s-maxage=0, stale-while-revalidate=300"));
    let replica = world.start("one").await;
    replica.get("/a").await;
    flush_writes(&world, &replica).await;
    world.origin.script(|_| Reply::new(404, "").with("cache-control", "no-store"));
    eventually!(replica.get("/a").await == "404");
    eventually!(world.count("shared_pages WHERE url = '/a'").await == 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_replica_that_was_cut_off_during_a_purge_cannot_write_the_page_back() {
    let (postgres, mut world) = (Postgres::shared(), sharing(Engine::Sqlite).await);
    let (proxy, database) = (Proxy::to(postgres.port).await, postgres.create(None));
    world.database = postgres.url(&database, Some(proxy.port));
    let deaf = world.start("deaf").await;
    world.database = postgres.url(&database, None);
    let hearing = world.start("hearing").await;

    world.origin.hold();
    let in_flight = tokio::spawn({
        let deaf = deaf.clone();
        async move { deaf.get("/a").await }
    });
    world.origin.request(1).await;
    proxy.set(Fault::Refuse);
    let receipt = hearing.accept(purge("page:a")).await;
    assert_eq!(receipt.state, ReceiptState::Partial);
    world.origin.release();
    assert_eq!(in_flight.await.unwrap(), "v1");
    proxy.set(Fault::None);

    hearing.settled(&receipt).await;
    flush_writes(&world, &deaf).await;
    assert_eq!(world.count("shared_pages WHERE url = '/a'").await, 0);
    assert_ne!(hearing.get("/a").await, "v1");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_body_is_written_without_the_ledgers_lock_and_a_purge_meanwhile_still_stops_it() {
    let world = sharing(Engine::Postgres).await;
    let replica = world.start("one").await;
    let mut locked = world.lock_ledger().await;
    assert_eq!(replica.get("/a").await, "v1");
    eventually!(world.count("shared_pages WHERE plain = 'v1' AND url = ''").await == 1);

    // Another replica purges the page and sweeps, and finds nothing to delete.
    let purge = r#"{"type":"bust","site":"default","kind":"bust","mode":"purge","selection":{"urls":["/a"]},"reason":""}"#;
    let seq = append_event(&mut locked, "bust", purge).await;
    sqlx::query("UPDATE shared_state SET swept = $1").bind(seq).execute(&mut *locked).await.unwrap();
    locked.commit().await.unwrap();

    flush_writes(&world, &replica).await;
    assert_eq!(world.count("shared_pages WHERE plain = 'v1'").await, 0);
    assert_eq!(world.start("two").await.get("/a").await, "v3");
}

kit::on_both_databases!(
    the_memory_store_conforms,
    the_shared_store_conforms,
    replicas_fill_each_other_and_a_bust_reaches_what_another_stored,
    a_replica_that_has_not_heard_of_a_purge_reads_no_purged_page,
    the_shared_store_stays_within_its_size,
    a_page_that_a_post_invalidated_does_not_return_from_the_shared_store,
    a_page_that_turned_private_leaves_the_shared_store,
);
