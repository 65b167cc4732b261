//! Replicas that start, crash, fall silent or lose their place while busts go on.

use kit::{Fault, Postgres, Reply, eventually};
use serde_json::{Value, json};

use crate::{fleet::Fleet, process::*};

fn purge() -> Value {
    json!({ "tags": ["all"] })
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_replica_that_starts_before_a_confirmation_serves_nothing_withdrawn() {
    let fleet = Fleet::new().await;
    let (first, _late) = (fleet.start(0), fleet.start(1));
    fleet.members[1].set(Fault::Refuse);
    let withdrawal = first.api("POST", "/withdrawals", json!({ "urls": ["/a"], "status": 451 })).await;
    assert_eq!(
        (&withdrawal["state"], &withdrawal["old_content_until"]),
        (&json!("partial"), &json!("unknown"))
    );

    assert_eq!(fleet.start(2).get("/a").await, "451");
    assert_eq!(fleet.origin.received().len(), 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn only_a_replica_that_never_left_the_roster_starts_without_the_database() {
    let fleet = Fleet::new().await;
    let (crashed, stopped) = (fleet.start(0), fleet.start(1));
    crashed.bust("/withdrawals", json!({ "urls": ["/a"] })).await;
    stopped.stop().await;
    drop(crashed);
    fleet.members.iter().for_each(|member| member.set(Fault::Refuse));

    let log = fleet.home.try_start(fleet.command(1)).err().unwrap();
    assert!(log.contains("cannot open the database"), "{log}");
    let mut without_token = fleet.command(0);
    without_token.env("PURGEBOARD_ADMIN_TOKEN", "");
    drop(fleet.home.start(without_token));
    let replica = fleet.start(0);
    assert_eq!(
        [replica.get("/a").await, replica.get("/b").await, replica.get("/b").await],
        ["404", "v1", "v1"]
    );
    assert_eq!(
        replica.readiness().await,
        (200, json!({ "status": "degraded", "degraded": ["database", "bus"] }))
    );

    fleet.members[0].set(Fault::None);
    eventually!(replica.readiness().await.1["status"] == "ready");
    replica.bust("/busts", purge()).await;
    assert_eq!(replica.get("/b").await, "v2");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_new_boot_stands_in_for_a_crashed_one_but_another_folder_does_not() {
    let fleet = Fleet::new().await;
    let first = fleet.start(0);
    drop(fleet.start(1));
    let receipt = first.api("POST", "/busts", purge()).await;
    assert_eq!(delivery(&receipt, "web-1")["state"], "late");

    let mut namesake = fleet.command(2);
    namesake.env("PURGEBOARD_REPLICA", "web-1");
    let _namesake = fleet.home.start(namesake);
    assert_eq!(
        (first.list("/replicas").await.len(), &first.receipt(&receipt).await["state"]),
        (3, &json!("partial"))
    );

    let _again = fleet.start(1);
    assert_eq!(delivery(&first.confirmed(&receipt).await, "web-1")["state"], "confirmed");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn silence_ends_a_purge_only_with_the_pages_and_a_withdrawal_only_on_an_operators_word() {
    let fleet = Fleet::new().await;
    fleet.origin.script(|_| Reply::new(200, "old").with("cache-control", "s-maxage=3, must-revalidate"));
    let (first, silent) = (fleet.start(0), fleet.start(1));
    silent.get("/a").await;
    first.bust("/busts", json!({ "tags": ["none"] })).await;
    assert_eq!(first.api_as(ADMIN_TOKEN, "DELETE", "/replicas/web-1", Value::Null).await.0, 409);
    drop(silent);

    let (flush, withdrawal) = tokio::join!(
        first.api("POST", "/flushes", Value::Null),
        first.api("POST", "/withdrawals", json!({ "urls": ["/a"] }))
    );
    assert!(flush["old_content_until"].as_str().unwrap() > flush["accepted_at"].as_str().unwrap());
    assert_ne!(flush["old_content_until"], "unknown");
    assert_eq!(delivery(&first.confirmed(&flush).await, "web-1")["state"], "expired");
    assert_eq!(first.receipt(&withdrawal).await["state"], "partial");
    assert_eq!(eventually!(first.outages("replica").await.pop())["replica"], "web-1");

    first.api("DELETE", "/replicas/web-1", Value::Null).await;
    let note = delivery(&first.confirmed(&withdrawal).await, "web-1")["note"].clone();
    assert_eq!(note, "It did not acknowledge. env:admin-token attested that it is stopped.");
    eventually!(!first.outages("replica").await[0]["ended_at"].is_null());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_replica_that_was_wrongly_attested_empties_itself_when_it_returns() {
    let fleet = Fleet::new().await;
    let (first, cut_off) = (fleet.start(0), fleet.start(1));
    assert_eq!([cut_off.get("/a").await, cut_off.get("/b").await], ["v1", "v2"]);
    fleet.members[1].set(Fault::Refuse);
    eventually!(first.api_as(ADMIN_TOKEN, "DELETE", "/replicas/web-1", Value::Null).await.0 == 204);
    first.bust("/busts", json!({ "urls": ["/a"] })).await;

    fleet.members[1].set(Fault::None);
    eventually!(first.list("/replicas").await.iter().all(|replica| replica["state"] == "live"));
    eventually!(cut_off.get("/a").await != "v1");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_event_that_cannot_be_read_stops_storing_and_acknowledging() {
    let fleet = Fleet::new().await;
    let replica = fleet.start(0);
    assert_eq!(replica.get("/a").await, "v1");
    fleet.sql(
        r#"UPDATE ledger_head SET seq = seq + 1, hash = 'h';
           INSERT INTO events SELECT seq, 0, 'someone', 'bust', '{"type": "from_a_later_version"}', hash FROM ledger_head"#,
    );
    eventually!(replica.readiness().await.0 == 503);
    assert_eq!([replica.get("/a").await, replica.get("/a").await], ["v2", "v3"]);

    let withdrawal = replica.api("POST", "/withdrawals", json!({ "urls": ["/a"] })).await;
    assert_eq!((&withdrawal["state"], replica.get("/a").await.as_str()), (&json!("partial"), "404"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_restored_backup_voids_every_page_and_lifts_no_tombstone() {
    let (fleet, postgres) = (Fleet::new().await, Postgres::shared());
    let replica = fleet.start(0);
    let (name, link) = (&fleet.database, &fleet.members[0].database);
    link.set(Fault::Refuse);
    let backup = postgres.create(Some(name));
    link.set(Fault::None);
    eventually!(replica.readiness().await.1["status"] == "ready");
    eventually!(
        replica.api_as(ADMIN_TOKEN, "POST", "/withdrawals", json!({ "urls": ["/a"] })).await.0 == 200
    );
    let before = replica.get("/b").await;

    link.set(Fault::Refuse);
    assert!(postgres.run("postgres", &format!("DROP DATABASE {name} WITH (FORCE)")));
    assert!(postgres.run("postgres", &format!("ALTER DATABASE {backup} RENAME TO {name}")));
    // The restored ledger grows past the replica's cursor, so only the hash tells the two apart.
    let other = fleet.start(1);
    for id in 0..10 {
        other.api("PUT", &format!("/posts/{id}"), json!({ "title": "t", "urls": ["/other"] })).await;
    }
    link.set(Fault::None);

    let kept = eventually!(other.list("/busts?kind=withdrawal").await.pop());
    other.confirmed(&kept).await;
    assert_eq!([replica.get("/a").await, other.get("/a").await], ["404", "404"]);
    assert_ne!(replica.get("/b").await, before);
    assert_eq!(other.list("/busts?kind=flush").await[0]["actor"], "replica:web-0");
    other
        .confirmed(
            &other
                .api("DELETE", &format!("/withdrawals/{}", kept["id"].as_str().unwrap()), Value::Null)
                .await,
        )
        .await;
    assert_ne!(replica.get("/a").await, "404");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_replica_behind_the_oldest_event_empties_itself_and_has_the_edge_purged() {
    let (fleet, edge) = (Fleet::new().await, kit::Server::start(|_| Reply::new(204, "")).await);
    fleet.configure(&format!("verify = false\n[[site.edge]]\nkind = 'webhook'\nurl = '{}'", edge.url()));
    let (first, behind) = (fleet.start(0), fleet.start(1));
    assert_eq!([first.get("/b").await, behind.get("/b").await], ["v1", "v2"]);
    fleet.members[1].set(Fault::Refuse);
    let withdrawal = first.api("POST", "/withdrawals", json!({ "urls": ["/a"] })).await;
    fleet.sql(&format!("DELETE FROM events WHERE seq < {}", withdrawal["seq"]));

    fleet.members[1].set(Fault::None);
    let flush = eventually!(first.list("/busts?kind=flush").await.pop());
    assert_eq!(first.confirmed(&flush).await["actor"], "replica:web-1");
    assert_eq!([behind.get("/a").await, behind.get("/b").await, first.get("/b").await], ["404", "v3", "v1"]);
    assert!(edge.received().iter().any(|call| call.json()["everything"] == true));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_console_replica_serves_no_pages_and_a_gateway_replica_no_console() {
    let fleet = Fleet::new().await;
    let start = |index, role| {
        let mut command = fleet.command(index);
        command.args(["--role", role]);
        fleet.home.start(command)
    };
    let (console, gateway) = (start(0, "console"), start(1, "gateway"));
    assert_eq!((console.site.as_str(), gateway.get("/a").await.as_str()), ("", "v1"));
    assert_eq!(
        (gateway.api_as(ADMIN_TOKEN, "GET", "/tags", Value::Null).await.0, gateway.readiness().await.0),
        (404, 200)
    );
    assert_eq!(console.list("/pages").await[0]["replicas"], json!(["web-1"]));

    let receipt = console.bust("/busts", purge()).await;
    assert_eq!(
        (receipt["deliveries"].as_array().unwrap().len(), gateway.get("/a").await.as_str()),
        (1, "v2")
    );
    gateway.stop().await;
    assert_eq!(console.api("POST", "/busts", purge()).await["state"], "confirmed");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_attested_replica_does_not_start_without_the_database() {
    let fleet = Fleet::new().await;
    let first = fleet.start(0);
    drop(fleet.start(1));
    eventually!(first.api_as(ADMIN_TOKEN, "DELETE", "/replicas/web-1", Value::Null).await.0 == 204);
    first.bust("/withdrawals", json!({ "urls": ["/a"] })).await;
    fleet.members.iter().for_each(|member| member.database.set(Fault::Refuse));
    assert!(fleet.home.try_start(fleet.command(1)).err().unwrap().contains("attested as stopped"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_target_that_only_one_replica_has_is_reached_from_any_and_its_outage_ends() {
    let (fleet, edge) = (Fleet::new().await, kit::Server::start(|_| Reply::new(401, "")).await);
    let old = fleet.start(0);
    fleet.configure(&format!("[[site.edge]]\nkind = 'webhook'\nurl = '{}'", edge.url()));
    let new = fleet.start(1);
    new.api("PUT", "/posts/a", json!({ "title": "t", "urls": ["/a"] })).await;
    let head = new.list("/replicas").await[1]["cursor"].as_i64();
    eventually!(old.list("/replicas").await[0]["cursor"].as_i64() >= head);

    let receipt = old.api("POST", "/busts", purge()).await;
    eventually!(old.outages("target").await.len() == 1);
    let waivers = format!("/busts/{}/waivers", receipt["id"].as_str().unwrap());
    old.api("POST", &waivers, json!({ "target": "webhook" })).await;
    old.reaches(&receipt, "incomplete").await;
    eventually!(!old.outages("target").await[0]["ended_at"].is_null());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_bust_that_is_taken_before_the_replica_has_joined_goes_to_the_edge() {
    let (fleet, edge) = (Fleet::new().await, kit::Server::start(|_| Reply::new(204, "")).await);
    fleet.configure(&format!("[[site.edge]]\nkind = 'webhook'\nurl = '{}'", edge.url()));
    drop(fleet.start(0));
    fleet.members[0].set(Fault::Refuse);
    let replica = fleet.start(0);
    fleet.members[0].set(Fault::None);
    let receipt = eventually!(match replica.api_as(ADMIN_TOKEN, "POST", "/busts", purge()).await {
        (200 | 202, receipt) => Some(receipt),
        _ => None,
    });
    assert_eq!(delivery(&replica.confirmed(&receipt).await, "webhook")["state"], "confirmed");
}
