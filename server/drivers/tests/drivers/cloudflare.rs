use std::time::Duration;

use http::HeaderMap;
use isr::Rules;
use kit::{Reply, vendors, vendors::Purge};
use model::Layer;
use serde_json::json;

use crate::rig::*;

#[tokio::test]
async fn as_an_upstream_it_gets_prefixes_under_the_host_that_it_was_asked_for() {
    let rig = Rig::new("cloudflare", Layer::Upstream, &[]).await;
    let notice = notice(&[], &["/b/", "/c?page=2"], &["/dir/sub"]);
    for (keep_host, host) in [(true, "site.test"), (false, "origin.test")] {
        let plan = rig.target.plan(&notice, &Rules { keep_host, ..rules() });
        assert_eq!(
            rig.deliver(&plan).await,
            ["/b", "/c", "/dir/"].map(|path| Purge::Prefix(format!("{host}{path}")))
        );
    }
}

#[tokio::test]
async fn as_an_upstream_it_needs_a_host_and_word_of_the_origins_tags() {
    let any_host = Rules { hosts: Vec::new(), ..rules() };
    let silent = Rig::new("cloudflare", Layer::Upstream, &[]).await;
    assert!(silent.target.blind_spot(&rules()).unwrap().starts_with("it removes Cache-Tag"));

    let told = Rig::new("cloudflare", Layer::Upstream, &[("origin_tags", "none")]).await;
    assert_eq!(told.target.blind_spot(&rules()), None);
    assert!(told.target.blind_spot(&any_host).unwrap().ends_with("give the site `hosts`"));
    let plan = told.target.plan(&notice(&[], &["/a"], &[]), &any_host);
    assert!(told.send(&plan, 0).await.unwrap_err().is_refusal);
    assert_eq!(Rig::new("cloudflare", Layer::Edge, &[]).await.target.blind_spot(&any_host), None);
}

#[tokio::test]
async fn the_free_plan_is_paced_before_its_bucket_is_empty() {
    let rig = Rig::new("cloudflare", Layer::Edge, &[]).await;
    for _ in 0..20 {
        assert_eq!(rig.send_one_tag().await.unwrap().pause, Duration::ZERO);
    }
    assert!(rig.send_one_tag().await.unwrap().pause > Duration::ZERO);
}

#[tokio::test]
async fn after_its_rate_limit_calls_go_at_the_plans_rate() {
    for (plan, millis) in [("free", 12_000), ("pro", 200), ("business", 100), ("enterprise", 20)] {
        let rig = Rig::new("cloudflare", Layer::Edge, &[("plan", plan)]).await;
        rig.api.script(|_| Reply::new(400, json!({ "success": false, "errors": [{ "code": 1_134 }] })));
        let failure = rig.send_one_tag().await.unwrap_err();
        assert_eq!((failure.is_refusal, failure.retry_after), (false, Some(Duration::from_millis(millis))));

        // The other buckets refill faster than a busy machine may get to the next call.
        if plan == "free" {
            rig.api.script(|request| vendors::cloudflare(request).reply);
            assert_eq!(rig.send_one_tag().await.unwrap().pause, Duration::from_millis(millis));
        }
    }
}

#[tokio::test]
async fn a_200_that_does_not_say_success_does_not_count() {
    let rig = Rig::new("cloudflare", Layer::Edge, &[]).await;
    rig.api.script(|_| Reply::new(200, "<html>"));
    assert_eq!(rig.send_one_tag().await.unwrap_err().cause, "answered 200 OK: it did not report success");
}

#[tokio::test]
async fn it_shows_in_an_answer_only_as_an_edge() {
    let answer = HeaderMap::from_iter([("cf-cache-status".parse().unwrap(), "MISS".parse().unwrap())]);
    assert_eq!(Rig::new("cloudflare", Layer::Edge, &[]).await.target.shows_in(&answer), Some(true));
    assert_eq!(Rig::new("cloudflare", Layer::Upstream, &[]).await.target.shows_in(&answer), Some(false));
    assert_eq!(Rig::new("fastly", Layer::Edge, &[]).await.target.shows_in(&answer), Some(false));
}
