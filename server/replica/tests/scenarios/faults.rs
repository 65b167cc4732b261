//! What is said when a query or a task goes wrong.

use control::commands::Outcome;
use kit::{Engine, Fault, Postgres, Proxy, eventually};
use model::*;

use crate::world::*;

fn new_token() -> Command {
    Command::CreateToken(NewToken { name: "cms".to_owned(), role: Role::Operator, site: None })
}

/// On PostgreSQL, through a proxy that can break.
async fn behind_a_proxy() -> (World, Proxy) {
    let (postgres, mut world) = (Postgres::shared(), World::new(Engine::Sqlite).await);
    let proxy = Proxy::to(postgres.port).await;
    world.database = postgres.url(&postgres.create(None), Some(proxy.port));
    (world, proxy)
}

async fn a_query_that_is_wrong_is_no_outage(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    world.run("ALTER TABLE tokens RENAME TO elsewhere").await;

    let written = replica.execute_as(&admin(), new_token(), None).await.unwrap_err();
    let read = Problem::from(replica.0.guard.caller_of_token("secret").await.unwrap_err());
    for problem in [written, read] {
        assert_eq!((problem.code, problem.code.status()), (Code::InternalError, 500));
        assert!(problem.detail.contains("tokens"), "{problem}");
    }
    replica.bust(purge("a")).await;
    let overview = replica.0.dashboard.overview(&admin()).await.unwrap();
    assert_eq!((replica.0.dashboard.readiness().degraded, overview.open_outages), (vec![], vec![]));
    assert_eq!(world.count("outages").await, 0);
}

async fn a_task_whose_query_is_wrong_is_shown_and_goes_on_once_that_is_mended(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    world.run("ALTER TABLE presence RENAME TO elsewhere").await;
    let _console = replica.0.live.feed(admin(), Seq(0));

    let failing = eventually!(replica.0.dashboard.overview(&admin()).await.unwrap().failing_tasks.pop());
    assert!(failing.name == "presence" && failing.cause.contains("presence"), "{failing:?}");
    let readiness = replica.0.dashboard.readiness();
    assert_eq!((readiness.failing_tasks, readiness.degraded), (vec!["presence"], vec![]));

    world.run("ALTER TABLE elsewhere RENAME TO presence").await;
    eventually!(world.count("presence WHERE actor = 'on-call'").await == 1);
    eventually!(replica.0.dashboard.readiness().failing_tasks.is_empty());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_outage_of_the_database_fails_no_task() {
    let (world, proxy) = behind_a_proxy().await;
    let replica = world.start("one").await;
    let _console = replica.0.live.feed(admin(), Seq(0));
    proxy.set(Fault::Refuse);
    assert_eq!(replica.refusal(new_token()).await, Code::Unavailable);
    assert_eq!(replica.0.dashboard.readiness().degraded, [Dependency::Database]);

    proxy.set(Fault::None);
    eventually!(world.count("outages WHERE ended_at IS NOT NULL").await == 1);
    let mut tasks = replica.0.dashboard.vitals(&admin()).await.tasks;
    tasks.retain(|task| task.failures > 0);
    assert_eq!(tasks, []);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_full_disk_under_one_statement_is_an_outage() {
    let world = World::new(Engine::Postgres).await;
    let replica = world.start("one").await;
    world
        .run(
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
             CREATE TRIGGER no_room BEFORE INSERT ON tokens EXECUTE FUNCTION no_room()",
        )
        .await;
    assert_eq!(replica.refusal(new_token()).await, Code::Unavailable);
    eventually!(world.count("outages WHERE dependency = 'database' AND cause LIKE '%disk_full%'").await == 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_walk_that_is_recorded_and_cannot_be_read_back_has_an_unknown_outcome() {
    for background in [true, false] {
        let (world, proxy) = behind_a_proxy().await;
        let replica = world.start("one").await;
        let url = Some("/sitemap.xml".to_owned());
        let walk = Command::Walk(NewWalk { url, background: Some(background), ..NewWalk::default() });

        proxy.lose_answer_to(&["SELECT w.*"]);
        let problem = replica.execute_as(&admin(), walk.clone(), Some("key")).await.unwrap_err();
        assert_eq!(
            (problem.code, problem.detail.as_str()),
            (Code::OutcomeUnknown, "The command was recorded, but its walk cannot be read now.")
        );
        assert_eq!(world.count("walks").await, 1);
        let repeated = replica.execute_as(&admin(), walk, Some("key")).await.unwrap();
        assert!(matches!(repeated, Outcome::Walk(_)) && world.count("walks").await == 1, "{repeated:?}");
    }
}

async fn a_bust_whose_receipt_cannot_be_read_back_has_an_unknown_outcome(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    world.run("ALTER TABLE removals RENAME TO elsewhere").await;
    assert_eq!(replica.refusal(purge("a")).await, Code::OutcomeUnknown);
    assert_eq!(world.count("busts").await, 1);
}

kit::on_both_databases!(
    a_bust_whose_receipt_cannot_be_read_back_has_an_unknown_outcome,
    a_query_that_is_wrong_is_no_outage,
    a_task_whose_query_is_wrong_is_shown_and_goes_on_once_that_is_mended,
);
