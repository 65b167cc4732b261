use std::time::Duration;

use chrono::Utc;
use http::HeaderMap;
use kit::{
    Reply,
    vendors::{self, Purge},
};
use model::Layer;
use names::Selection;

use crate::rig::*;

/// The seconds until a plan has taken effect, and from then to its second purge.
fn timing(rig: &Rig, plan: &[purgeboard_drivers::Item]) -> (u64, u64) {
    let second_purge = rig.target.second_purge_after(plan, Duration::from_secs(1)).unwrap();
    (rig.target.clearing_time(plan).as_secs(), second_purge.as_secs())
}

#[tokio::test]
async fn as_an_upstream_it_is_emptied_for_all_but_tags_and_that_takes_two_minutes() {
    let rig = Rig::new("fastly", Layer::Upstream, &[]).await;
    for notice in
        [notice(&["a"], &["/b"], &[]), notice(&[], &[], &["/dir/"]), notice_of(Selection::whole_site())]
    {
        let plan = rig.plan(&notice);
        assert_eq!((rig.deliver(&plan).await, timing(&rig, &plan)), (vec![Purge::Everything], (120, 30)));
    }
    let plan = rig.plan(&notice(&["a"], &[], &[]));
    assert_eq!((rig.deliver(&plan).await, timing(&rig, &plan)), (vec![Purge::Key("a".into())], (0, 2)));
}

#[tokio::test]
async fn an_edge_is_flushed_by_one_key_at_once() {
    let rig = Rig::new("fastly", Layer::Edge, &[]).await;
    let plan = rig.plan(&notice_of(Selection::whole_site()));
    assert_eq!(
        (rig.deliver(&plan).await, timing(&rig, &plan)),
        (vec![Purge::Key("blog:dir:/".into())], (0, 2))
    );
}

#[tokio::test]
async fn the_time_that_emptying_takes_can_be_set() {
    let rig = Rig::new("fastly", Layer::Upstream, &[("purge_all_takes", "3s")]).await;
    assert_eq!(timing(&rig, &rig.plan(&notice_of(Selection::whole_site()))), (3, 3));
    let refusal = configure("fastly", Layer::Upstream, &rig.api.url(), &[("purge_all_takes", "2d")]);
    assert!(refusal.err().unwrap().contains("at most 1h"));
}

#[tokio::test]
async fn its_last_calls_are_spread_until_the_limit_is_reset() {
    let rig = Rig::new("fastly", Layer::Edge, &[]).await;
    let reset = Utc::now().timestamp() + 1_000;
    for (left, seconds) in [(100, 0..=0), (9, 95..=100), (0, 950..=1_000)] {
        rig.api.script(move |request| {
            let reply = vendors::fastly(request).reply;
            reply.with("fastly-ratelimit-remaining", left).with("fastly-ratelimit-reset", reset)
        });
        assert!(seconds.contains(&rig.send_one_tag().await.unwrap().pause.as_secs()), "{left} left");
    }
    rig.api.script(move |_| Reply::new(429, "").with("fastly-ratelimit-reset", reset));
    assert!((950..=1_000).contains(&rig.send_one_tag().await.unwrap_err().retry_after.unwrap().as_secs()));
}

#[tokio::test]
async fn every_key_must_come_back() {
    let rig = Rig::new("fastly", Layer::Upstream, &[]).await;
    rig.api.script(|_| Reply::new(200, r#"{"a": "1-2"}"#));
    let failure = rig.send(&rig.plan(&notice(&["a", "b"], &[], &[])), 0).await.unwrap_err();
    assert_eq!(failure.cause, "1 of 2 keys came back with no purge id");
}

#[tokio::test]
async fn it_shows_in_an_answer_by_the_name_of_its_cache() {
    let rig = Rig::new("fastly", Layer::Edge, &[]).await;
    for (server, shows) in [("cache-ams1-AMS", true), ("web-3, cache-ams1-AMS", true), ("web-3", false)] {
        let answer = HeaderMap::from_iter([("x-served-by".parse().unwrap(), server.parse().unwrap())]);
        assert_eq!(rig.target.shows_in(&answer), Some(shows), "{server}");
    }
}
