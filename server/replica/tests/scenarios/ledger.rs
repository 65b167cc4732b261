use futures_util::future::join_all;
use kit::{Engine, Fault, Postgres, Proxy, eventually};
use model::*;
use sha2::{Digest, Sha256};

use crate::world::*;

async fn concurrent_commands_from_two_processes_form_one_gapless_chain(engine: Engine) {
    let world = World::new(engine).await;
    let replicas = [world.start("one").await, world.start("two").await];
    let command = |n: usize| {
        let replica = &replicas[n % 2];
        // Every third is refused in mid-batch, and must leave no hole.
        async move { replica.execute_as(&admin(), purge(if n.is_multiple_of(3) { "" } else { "a" }), None).await }
    };
    let outcomes = join_all((0..150).map(command)).await;
    assert_eq!(outcomes.iter().flatten().count(), 100);

    let events: Vec<(i64, i64, String, String, String)> =
        sqlx::query_as("SELECT seq, at, actor, body, hash FROM events ORDER BY seq")
            .fetch_all(&world.sql().await)
            .await
            .unwrap();
    assert_eq!(events.iter().filter(|event| event.2 == "on-call").count(), 100);
    let mut previous = String::new();
    for (expected, (seq, at, actor, body, hash)) in (1..).zip(events) {
        assert_eq!(seq, expected);
        assert_eq!(hash, hex::encode(Sha256::digest(format!("{previous}\n{seq}\n{at}\n{actor}\n{body}\n"))));
        previous = hash;
    }
}

async fn a_repeated_key_returns_the_first_outcome_even_after_a_restart(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    let operator = admin();
    let racing = join_all((0..5).map(|_| replica.execute_as(&operator, purge("a"), Some("key")))).await;
    let ids: Vec<_> = racing.into_iter().map(|outcome| receipt_of(outcome.unwrap()).id).collect();
    assert!(ids.iter().all(|id| *id == ids[0]));

    replica.stop().await;
    let replica = world.start("one").await;
    assert_eq!(receipt_of(replica.execute_as(&operator, purge("a"), Some("key")).await.unwrap()).id, ids[0]);
    let reused = replica.execute_as(&operator, purge("b"), Some("key")).await;
    assert_eq!(reused.unwrap_err().code, Code::IdempotencyKeyReused);
    assert_eq!(world.count("busts").await, 1);

    replica.execute_as(&caller("another", Role::Operator), purge("b"), Some("key")).await.unwrap();
    assert_eq!(world.count("busts").await, 2, "a key belongs to its actor");
}

async fn a_refused_command_or_a_dry_run_changes_nothing(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    replica.get("/a").await;
    let before = world.count("events").await;

    let with_one_bad_url =
        NewBust { tags: strings(&["all"]), urls: strings(&["/a", "b"]), ..NewBust::default() };
    for (command, code) in [
        (Command::Bust(NewBust::default()), Code::EmptySelection),
        (purge(" "), Code::InvalidRequest),
        (Command::Bust(with_one_bad_url), Code::InvalidRequest),
        (Command::Bust(NewBust { prefixes: strings(&[""]), ..NewBust::default() }), Code::InvalidRequest),
        (
            Command::Withdraw(NewWithdrawal { tags: strings(&["all"]), ..NewWithdrawal::default() }),
            Code::EmptySelection,
        ),
        (
            Command::Withdraw(NewWithdrawal { post: Some("nul\0".into()), ..NewWithdrawal::default() }),
            Code::InvalidRequest,
        ),
        (
            Command::Withdraw(NewWithdrawal { post: Some("unknown".into()), ..NewWithdrawal::default() }),
            Code::NotFound,
        ),
        (Command::Flush(NewFlush { site: "other".parse().ok(), ..NewFlush::default() }), Code::NotFound),
        (Command::Restore { withdrawal: "1-\0".into(), reason: String::new() }, Code::NotFound),
    ] {
        assert_eq!(replica.refusal(command.clone()).await, code, "{command:?}");
    }
    let dry = replica.execute(Command::Flush(NewFlush { dry_run: true, ..NewFlush::default() })).await;
    assert!(matches!(dry, control::commands::Outcome::Preview(preview) if preview.pages.sample == ["/a"]));
    assert_eq!((world.count("events").await, replica.get("/a").await.as_str()), (before, "v1"));
}

async fn the_largest_bust_and_odd_text_are_kept_whole(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    let tags: Vec<_> = (0..10_000).map(|n| format!("tag:{n}")).collect();
    let reason = "'); DROP TABLE events; --\n\0 ✓".to_owned();
    let receipt = replica
        .bust(Command::Bust(NewBust { tags: tags.clone(), reason: reason.clone(), ..NewBust::default() }))
        .await;
    assert_eq!((receipt.tags, receipt.reason), (tags, reason));
    let by_tag = BustsQuery { tag: Some("tag:9999".into()), ..BustsQuery::default() };
    assert_eq!(replica.0.receipts.list(&admin(), &by_tag).await.unwrap().items.len(), 1);
}

async fn a_database_from_a_newer_version_is_refused(engine: Engine) {
    let world = World::new(engine).await;
    world.start("one").await.stop().await;
    let later = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
                 SELECT 999, description, success, checksum, 0 FROM _sqlx_migrations WHERE version = 1";
    sqlx::query(later).execute(&world.sql().await).await.unwrap();
    let refused = control::access::issue_sign_in_link(&world.database.parse().unwrap(), None).await;
    assert!(refused.unwrap_err().to_string().contains("newer Purgeboard"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_503_says_whether_the_command_may_have_been_recorded() {
    let (postgres, mut world) = (Postgres::shared(), World::new(Engine::Sqlite).await);
    let proxy = Proxy::to(postgres.port).await;
    world.database = postgres.url(&postgres.create(None), Some(proxy.port));
    let replica = world.start("one").await;
    replica.get("/a").await;

    proxy.lose_answer_to(&["the-lost-answer", "COMMIT"]);
    let unknown = replica.execute_as(&admin(), purge("the-lost-answer"), Some("key")).await;
    assert_eq!(unknown.unwrap_err().code, Code::OutcomeUnknown);
    replica.execute_as(&admin(), purge("the-lost-answer"), Some("key")).await.unwrap();
    assert_eq!(world.count("busts").await, 1);

    proxy.set(Fault::Refuse);
    assert_eq!(replica.refusal(purge("all")).await, Code::Unavailable);
    assert_eq!(replica.get("/a").await, "v1", "pages are served without the database");
    proxy.set(Fault::None);
    eventually!(replica.execute_as(&admin(), purge("b"), None).await.is_ok());
    assert_eq!(world.count("busts").await, 2);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn presence_does_not_wait_for_the_ledgers_lock() {
    let world = World::new(Engine::Postgres).await;
    let (one, two) = (world.start("one").await, world.start("two").await);
    let mut locked = world.lock_ledger().await;
    let _ada = one.0.live.feed(caller("ada", Role::Operator), Seq(0));
    let mut console = two.0.live.feed(admin(), Seq(0));
    eventually!(console.next().await.present == ["ada"]);
    sqlx::query("SELECT 1").execute(&mut *locked).await.expect("the lock was held throughout");
}

kit::on_both_databases!(
    concurrent_commands_from_two_processes_form_one_gapless_chain,
    a_repeated_key_returns_the_first_outcome_even_after_a_restart,
    a_refused_command_or_a_dry_run_changes_nothing,
    the_largest_bust_and_odd_text_are_kept_whole,
    a_database_from_a_newer_version_is_refused,
);
