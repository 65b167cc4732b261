//! Events that a later version wrote.

use control::commands::Outcome;
use kit::{Engine, eventually};
use ledger::audit::audit;
use model::*;

use crate::world::*;

const PURGE_BY_HOST: &str = r#"{"type":"bust","site":"default","kind":"bust","mode":"purge","selection":{"hosts":["site.test"]},"reason":""}"#;

async fn append(world: &World, topic: &str, body: &str) -> i64 {
    let mut tx = world.lock_ledger().await;
    let seq = append_event(&mut tx, topic, body).await;
    tx.commit().await.unwrap();
    seq
}

async fn sharing_one_page(engine: Engine) -> (World, Node) {
    let mut world = World::new(engine).await;
    world.site.shared_store = true;
    let replica = world.start("one").await;
    assert_eq!(replica.get("/a").await, "v1");
    eventually!(world.count("shared_pages WHERE url = '/a'").await == 1);
    (world, replica)
}

async fn an_unknown_selection_field_halts_the_replica_and_the_sweep(engine: Engine) {
    let (world, replica) = sharing_one_page(engine).await;
    let seq = append(&world, "bust", PURGE_BY_HOST).await;
    assert_eq!(
        eventually!(replica.0.dashboard.readiness().halted),
        format!("Event {seq} cannot be read (unknown field `hosts`). Upgrade the replica.")
    );
    assert_eq!([replica.get("/a").await, replica.get("/a").await], ["v2", "v3"]);

    assert_eq!(replica.accept(purge("other")).await.state, ReceiptState::Partial);
    assert_eq!(world.count(&format!("replicas WHERE applied < {seq}")).await, 1);
    assert_eq!(world.count(&format!("shared_state WHERE swept < {seq}")).await, 1);

    replica.stop().await;
    assert_eq!(world.start("one").await.get("/a").await, "v4", "the shared page may be void");
}

async fn an_unknown_event_about_sign_ins_is_skipped_and_acknowledged(engine: Engine) {
    let (world, replica) = sharing_one_page(engine).await;
    let seq = append(&world, "access", r#"{"type":"passkey_added","name":"ada"}"#).await;
    eventually!(world.count(&format!("replicas WHERE applied >= {seq}")).await == 1);
    eventually!(world.count(&format!("shared_state WHERE swept >= {seq}")).await == 1);
    assert_eq!((replica.0.dashboard.readiness().halted, replica.get("/a").await.as_str()), (None, "v1"));

    replica.bust(purge("page:a")).await;
    eventually!(world.count("shared_pages").await == 0);
    let audited = audit(&world.database.parse().unwrap(), None).await.unwrap().unwrap();
    assert!(audited.head > Seq(seq));
}

async fn a_skipped_event_about_access_may_have_revoked_a_token(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    let new = NewToken { name: "cms".to_owned(), role: Role::Operator, site: None };
    let Outcome::Token(secret) = replica.execute(Command::CreateToken(new)).await else { panic!("no token") };
    eventually!(replica.0.following.cursor() == replica.0.ledger.last_written());
    assert_eq!(replica.0.guard.caller_of_token(&secret).await.unwrap().unwrap().actor, "token:cms");

    world.run("UPDATE tokens SET revoked_at = 1").await;
    append(&world, "access", r#"{"type":"token_expired","name":"cms"}"#).await;
    eventually!(replica.0.guard.caller_of_token(&secret).await.unwrap().is_none());
}

async fn a_replica_does_not_start_past_a_withdrawal_that_it_does_not_understand(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    let seq = replica.bust(withdraw_url("/a")).await.seq;
    replica.stop().await;
    world
        .run(&format!(
            r#"UPDATE events SET body = REPLACE(body, '"urls"', '"hosts":[],"urls"') WHERE seq = {seq}"#
        ))
        .await;
    let refusal = world.try_start("one").await.err().unwrap().to_string();
    assert!(
        refusal.ends_with(&format!("event {seq} needs a later version (unknown field `hosts`)")),
        "{refusal}"
    );
}

kit::on_both_databases!(
    an_unknown_selection_field_halts_the_replica_and_the_sweep,
    an_unknown_event_about_sign_ins_is_skipped_and_acknowledged,
    a_skipped_event_about_access_may_have_revoked_a_token,
    a_replica_does_not_start_past_a_withdrawal_that_it_does_not_understand,
);
