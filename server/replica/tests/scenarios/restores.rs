//! Back up, purge, stop, restore, start: the shared store must not bring the page back.

use std::process;

use kit::{Engine, eventually, program};
use purgeboard_replica::back_up;

use crate::world::*;

/// A replica that has put `/a` into the shared store, as `v1`.
async fn sharing_a_page(engine: Engine) -> (World, Node) {
    let mut world = World::new(engine).await;
    world.site.shared_store = true;
    let replica = world.start("one").await;
    assert_eq!(replica.get("/a").await, "v1");
    eventually!(world.count("shared_pages WHERE url = '/a'").await == 1);
    (world, replica)
}

fn run(name: &str, arguments: &[&str]) {
    let output = process::Command::new(program(name)).args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

/// The way that the manual gives, for the replica with this name.
async fn the_page_stays_purged(engine: Engine, next_replica: &str) {
    let (mut world, replica) = sharing_a_page(engine).await;
    let backup = world.folder.path().join("backup");
    let file = backup.to_str().unwrap();
    match engine {
        Engine::Sqlite => back_up(&world.database.parse().unwrap(), &backup).await.unwrap(),
        Engine::Postgres => run("pg_dump", &["--format=custom", "--file", file, &world.database]),
    }
    replica.bust(purge("page:a")).await;
    replica.stop().await;
    match engine {
        Engine::Sqlite => world.database = format!("sqlite://{file}"),
        Engine::Postgres => run("pg_restore", &["--clean", "--dbname", &world.database, file]),
    }
    assert_eq!(world.count("busts").await, 0);

    let replica = world.start(next_replica).await;
    assert_eq!(replica.get("/a").await, "v2");
    eventually!(world.count("shared_pages WHERE url = '/a'").await == 1);
    assert_eq!(world.count("shared_state WHERE bytes = (SELECT SUM(bytes) FROM shared_pages)").await, 1);
    replica.stop().await;
    assert_eq!(world.start("another").await.get("/a").await, "v2", "the store is emptied only once");
}

async fn a_purged_page_does_not_return_with_a_backup(engine: Engine) {
    the_page_stays_purged(engine, "one").await;
}

async fn a_purged_page_does_not_return_to_a_new_data_folder(engine: Engine) {
    the_page_stays_purged(engine, "new").await;
}

/// As with a snapshot of the database's disk, of which nothing in the database tells.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_data_folder_of_a_killed_replica_knows_of_the_purge() {
    let (mut world, replica) = sharing_a_page(Engine::Sqlite).await;
    // Whatever else the folder notes about the page is then in the backup too.
    replica.bust(purge("other")).await;
    let folder = world.folder.path().to_owned();
    let backup = folder.join("backup").display().to_string();
    world.run(&format!("VACUUM INTO '{backup}'")).await;
    replica.bust(purge("page:a")).await;
    // The folder as a kill would leave it, right after the confirmation.
    std::fs::create_dir(folder.join("killed")).unwrap();
    for file in ["replica.json", "on-roster.json", "tombstones.jsonl"] {
        std::fs::copy(folder.join("one").join(file), folder.join("killed").join(file)).unwrap();
    }

    world.database = format!("sqlite://{backup}");
    assert_eq!(world.count("shared_pages WHERE url = '/a'").await, 1);
    assert_eq!(world.start("killed").await.get("/a").await, "v2");
    assert_eq!(world.count("busts WHERE kind = 'flush'").await, 1);
}

/// A restore into a new cluster can give the tables the numbers that they had.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_identity_of_postgresql_has_its_cluster_and_timeline() {
    let (world, _replica) = sharing_a_page(Engine::Postgres).await;
    let noted = "revisions, pg_control_system() WHERE revision LIKE system_identifier || '/00000001/%'";
    assert_eq!(world.count(noted).await, 1);
}

kit::on_both_databases!(
    a_purged_page_does_not_return_with_a_backup,
    a_purged_page_does_not_return_to_a_new_data_folder,
);
