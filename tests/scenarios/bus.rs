//! A fleet with its bus or database away, and the record that this leaves.

use kit::{Daemon, Fault, Nats, Reply, Server, eventually};
use serde_json::{Value, json};

use crate::{fleet::Fleet, process::*};

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn stores_are_merged_and_a_receipt_shows_each_replica() {
    let fleet = Fleet::new().await;
    let (first, second) = (fleet.start(0), fleet.start(1));
    fleet.configure("[[site.route]]\npath = '/new'\nquery = []");
    let third = fleet.start(2);
    for (replica, path) in [(&first, "/a"), (&second, "/a"), (&second, "/b"), (&third, "/c")] {
        replica.get(path).await;
    }

    let holders: Vec<_> = first
        .list("/pages?limit=1")
        .await
        .iter()
        .map(|page| json!([page["url"], page["replicas"]]))
        .collect();
    assert_eq!(json!(holders), json!([["/a", ["web-0", "web-1"]], ["/b", ["web-1"]], ["/c", ["web-2"]]]));
    assert_eq!(
        first.list("/tags?tag=all").await[0]["replicas"],
        json!([["web-0", 1], ["web-1", 2], ["web-2", 1]])
    );
    let drifted: Vec<_> =
        first.list("/replicas").await.iter().map(|replica| replica["has_drifted"] == true).collect();
    assert_eq!(drifted, [false, false, true]);

    let receipt = first.bust("/busts", json!({ "tags": ["all"] })).await;
    let counted = eventually!(Some(first.receipt(&receipt).await).filter(|now| now["pages"]["count"] == 4));
    assert_eq!(delivery(&counted, "web-1")["pages"], 2);

    fleet.members[2].bus.set(Fault::Refuse);
    eventually!(first.api("GET", "/tags", Value::Null).await["unanswered"] == json!(["web-2"]));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn with_the_bus_away_busts_go_through_the_database_and_the_outage_is_one_fact() {
    let (mut fleet, slack) = (Fleet::new().await, Server::start(|_| Reply::new(200, "ok")).await);
    let start = |fleet: &Fleet, index| {
        let mut command = fleet.command(index);
        command.args(["--alert-webhook", &slack.url()]);
        fleet.home.start(command)
    };
    let (first, second) = (start(&fleet, 0), start(&fleet, 1));
    assert_eq!(second.get("/a").await, "v1");
    let port = std::mem::replace(&mut fleet.nats, Nats::start(&[])).port;

    eventually!(first.outages("bus").await.len() == 2);
    assert_eq!(first.readiness().await, (200, json!({ "status": "degraded", "degraded": ["bus"] })));
    first.bust("/busts", json!({ "tags": ["all"] })).await;
    assert_eq!(second.get("/a").await, "v2");
    assert_eq!(first.api("GET", "/pages", Value::Null).await["unanswered"], json!(["web-1"]));
    eventually!(first.log().contains("failures=8"));

    fleet.nats = Nats::on(port, &[]);
    let ended = slack.request(2).await;
    let outages = first.outages("bus").await;
    assert_eq!(outages.len(), 2);
    assert!(
        outages
            .iter()
            .all(|outage| outage["delayed_busts"] == 1 && outage["incident"] == outages[0]["incident"])
    );
    assert!(slack.request(1).await.json()["text"].as_str().unwrap().contains("opened: bus on web-"));
    assert!(ended.json()["text"].as_str().unwrap().ends_with("Outages in it: 2."));
    assert_eq!(first.list("/pages").await[0]["replicas"], json!(["web-1"]));

    let log = first.log();
    let counts = log
        .lines()
        .filter(|line| line.contains("WARN the bus is failing"))
        .map(|line| line.split("failures=").nth(1).unwrap().split(' ').next().unwrap());
    assert_eq!(counts.take(4).collect::<Vec<_>>(), ["1", "2", "4", "8"]);
    assert_eq!(log.matches("the bus has recovered").count(), 1);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_bus_that_goes_silent_is_given_up_at_boot_and_later() {
    let fleet = Fleet::new().await;
    let bus = &fleet.members[0].bus;
    bus.set(Fault::BlackHole);
    let replica = fleet.start(0);
    assert_eq!(replica.get("/a").await, "v1");
    eventually!(replica.log().contains("it does not answer (check --nats"));

    bus.set(Fault::None);
    eventually!(replica.outages("bus").await.first().is_some_and(|outage| !outage["ended_at"].is_null()));
    bus.set(Fault::BlackHole);
    eventually!(replica.outages("bus").await[0]["cause"] == "no answer within 3 s");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn what_happens_without_the_database_is_filled_in_once_even_after_a_crash() {
    let fleet = Fleet::new().await;
    let replica = fleet.start(0);
    assert_eq!(replica.get("/kept").await, "v1");
    fleet.members[0].database.set(Fault::Refuse);
    fleet.origin.script(|_| Reply::new(500, ""));
    for path in ["/a", "/b", "/c"] {
        replica.get(path).await;
    }
    let (status, problem) = replica.api_as(ADMIN_TOKEN, "POST", "/flushes", Value::Null).await;
    assert_eq!(
        (status, &problem["code"], replica.get("/kept").await.as_str()),
        (503, &json!("unavailable"), "v1")
    );
    let page =
        replica.request("GET", "/").bearer_auth(ADMIN_TOKEN).send().await.unwrap().text().await.unwrap();
    assert!(page.contains("The database cannot be used"));
    let spool = fleet.home.path().join("web-0/outages.json");
    eventually!(
        std::fs::read_to_string(&spool)
            .is_ok_and(|spool| spool.contains("origin") && spool.contains("database"))
    );
    drop(replica);

    let spooled = std::fs::read(&spool).unwrap();
    fleet.members[0].database.set(Fault::None);
    for _ in 0..2 {
        // As if it had died again before it could empty its spool.
        std::fs::write(&spool, &spooled).unwrap();
        let replica = fleet.start(0);
        eventually!(std::fs::read_to_string(&spool).unwrap() == "{}");
        let outages = replica.list("/outages").await;
        assert_eq!(outages.len(), 2, "{outages:?}");
        assert!(outages.iter().all(|outage| outage["end_unknown"] == true && !outage["ended_at"].is_null()));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_outage_that_a_dead_replica_left_open_is_closed_as_unknown() {
    let fleet = Fleet::new().await;
    let (first, doomed) = (fleet.start(0), fleet.start(1));
    fleet.members[1].bus.set(Fault::Refuse);
    eventually!(first.outages("bus").await.len() == 1);
    drop(doomed);
    eventually!(first.outages("bus").await[0]["end_unknown"] == true);
}

#[test]
fn nats_takes_a_password_and_tls_and_a_wrong_one_is_not_shown() {
    let (home, keys) = (Home::new(), Daemon::folder());
    let [certificate, key] = certify(keys.path());
    let nats = Nats::start(&[
        "--user",
        "fleet",
        "--pass",
        "p@ss-word",
        "--tls",
        "--tlscert",
        &certificate,
        "--tlskey",
        &key,
    ]);
    let probe = |password: &str, trust: &[&str]| {
        let url = format!("tls://fleet:{password}@127.0.0.1:{}", nats.port);
        home.run(&[&["check", "--probe", "--origin", "http://127.0.0.1:1", "--nats", &url], trust].concat())
    };
    let (code, printed) = probe("p%40ss-word", &["--nats-ca", &certificate]);
    assert!(code == 0 && printed.contains("bus: ok"), "{printed}");
    let (code, printed) = probe("another-word", &["--nats-ca", &certificate]);
    assert!(code == 1 && printed.contains("authorization") && !printed.contains("another-word"), "{printed}");
    assert!(probe("p%40ss-word", &[]).1.contains("certificate"));
}
