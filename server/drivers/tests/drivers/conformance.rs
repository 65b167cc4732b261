//! Runs on every driver. None of it names a vendor.

use std::time::Duration;

use http::HeaderMap;
use kit::{Fault, Proxy, Reply, Server, vendors::Purge};
use model::Layer;
use names::{Selection, purge_keys};
use purgeboard_drivers::{Accepted, Item};

use crate::rig::*;

/// Whether the site's page at this path is gone. A webhook is told of paths with no host.
fn reaches(purges: &[Purge], path: &str) -> bool {
    let addresses = [path.to_owned(), format!("site.test{path}")];
    purges.iter().any(|purge| match purge {
        Purge::Key(_) => false,
        Purge::Url(url) => addresses.contains(url),
        Purge::Prefix(prefix) => addresses.iter().any(|address| address.starts_with(prefix)),
        Purge::Everything => true,
    })
}

#[tokio::test]
async fn every_tag_of_a_large_bust_arrives_within_the_vendors_limits() {
    let longest = ["x".repeat(1_024), "é".repeat(512), "\"".repeat(1_024)];
    let tags: Vec<_> = (0..997).map(|number| format!("Pöst:{number}")).chain(longest).collect();
    let notice = notice(&Vec::from_iter(tags.iter().map(String::as_str)), &[], &[]);
    for rig in Rig::all().await {
        let purges = rig.deliver(&rig.plan(&notice)).await;
        let is_edge = rig.target.layer == Layer::Edge;
        let keys = if is_edge { purge_keys(&notice.site, &notice.selection) } else { tags.clone() };
        let missed: Vec<_> = keys.into_iter().map(Purge::Key).filter(|key| !purges.contains(key)).collect();
        assert_eq!(missed, [], "{}", rig.name());
    }
}

#[tokio::test]
async fn a_cache_drops_urls_prefixes_and_the_whole_site() {
    let (some, all) = (notice(&["t"], &["/", "/b"], &["/dir/c"]), notice_of(Selection::whole_site()));
    let without_home = notice(&[], &["/b"], &["/dir/c"]);
    for rig in Rig::caches().await {
        for (notice, paths) in [
            (&some, &["/", "/b", "/dir/cd"][..]),
            (&without_home, &["/b", "/dir/cd"]),
            (&all, &["/", "/any/page"]),
        ] {
            let purges = rig.deliver(&rig.plan(notice)).await;
            if rig.target.layer == Layer::Edge {
                let keys = purge_keys(&notice.site, &notice.selection);
                assert_eq!(purges, Vec::from_iter(keys.into_iter().map(Purge::Key)), "{}", rig.name());
            } else {
                assert!(paths.iter().all(|path| reaches(&purges, path)), "{}: {purges:?}", rig.name());
            }
        }
    }
}

#[tokio::test]
async fn a_plan_is_the_same_each_time_and_after_it_was_stored() {
    for rig in Rig::all().await {
        for notice in [notice(&["é"], &["/a b"], &["/dir/"]), notice_of(Selection::whole_site())] {
            let stored = serde_json::to_string(&rig.plan(&notice)).unwrap();
            assert_eq!(
                serde_json::from_str::<Vec<Item>>(&stored).unwrap(),
                rig.plan(&notice),
                "{}",
                rig.name()
            );
        }
    }
}

#[test]
fn stored_plans_keep_their_form() {
    let stored = r#"[{"key":"k"},{"url":{"host":null,"path":"/a"}},{"prefix":{"host":"h","path":"/"}},"everything",{"message":{"id":"i","body":"b"}}]"#;
    let plan: Vec<Item> = serde_json::from_str(stored).unwrap();
    assert_eq!(serde_json::to_string(&plan).unwrap(), stored);
}

#[tokio::test]
async fn an_item_that_was_planned_for_another_kind_is_refused_and_not_sent() {
    for rig in Rig::all().await {
        let foreign = match rig.plan(&notice(&["a"], &[], &[]))[0] {
            Item::Message { .. } => Item::Key("a".to_owned()),
            _ => Item::Message { id: "r1".to_owned(), body: "{}".to_owned() },
        };
        assert!(rig.send(&[foreign], 0).await.unwrap_err().is_refusal, "{}", rig.name());
        assert_eq!(rig.send(&[], 0).await, Ok(Accepted::default()));
        assert_eq!((rig.api.received().len(), rig.take_purges()), (0, Vec::new()), "{}", rig.name());
    }
}

#[tokio::test]
async fn only_success_counts_and_a_passing_fault_is_retried_when_the_vendor_says() {
    for rig in Rig::over_http().await {
        assert_eq!(rig.send_one_tag().await, Ok(Accepted::default()), "{}", rig.name());
        for (status, asked, is_refusal, pause) in [
            (500, "", false, None),
            (429, "7", false, Some(7)),
            (503, "999999", false, Some(3_600)),
            (410, "", true, None),
        ] {
            rig.api.script(move |_| Reply::new(status, "").with("retry-after", asked));
            let failure = rig.send_one_tag().await.unwrap_err();
            assert_eq!(
                (failure.is_refusal, failure.retry_after, failure.cause.contains(&status.to_string())),
                (is_refusal, pause.map(Duration::from_secs), true),
                "{} at {status}",
                rig.name()
            );
        }
    }
}

#[tokio::test]
async fn a_redirect_is_a_failure_and_is_not_followed() {
    let elsewhere = Server::start(|_| Reply::new(200, "")).await;
    for rig in Rig::over_http().await {
        let location = elsewhere.url();
        rig.api.script(move |_| Reply::new(307, "").with("location", &location));
        assert!(rig.send_one_tag().await.is_err(), "{}", rig.name());
    }
    assert_eq!(elsewhere.received().len(), 0);
}

#[tokio::test]
async fn a_target_that_is_away_is_retried_and_its_address_is_not_repeated() {
    for rig in Rig::all().await {
        let cut = Proxy::to(rig.api.port).await;
        cut.set(Fault::Refuse);
        let url = format!("http://127.0.0.1:{}/a-secret", cut.port);
        let target = configure(rig.kind, rig.target.layer, &url, &[]).unwrap();
        let failure =
            target.send(&rig.client, None, &rig.plan(&notice(&["a"], &[], &[])), 0).await.unwrap_err();
        assert!(!failure.is_refusal && !failure.cause.contains("a-secret"), "{}: {failure:?}", rig.name());
    }
}

#[tokio::test]
async fn a_wrong_token_is_a_refusal_that_does_not_show_it() {
    let mut with_tokens = 0;
    for mut rig in Rig::caches().await {
        let keys = [("token_file", "wrong-token")];
        let Ok(target) = configure(rig.kind, rig.target.layer, &rig.api.url(), &keys) else { continue };
        rig.target = target;
        let failure = rig.send_one_tag().await.unwrap_err();
        assert!(failure.is_refusal && failure.cause.contains("(token) is invalid"), "{failure:?}");
        with_tokens += 1;
    }
    assert!(with_tokens > 0);
}

#[tokio::test]
async fn trying_a_target_out_makes_one_call_that_drops_no_page() {
    for rig in Rig::over_http().await {
        assert_eq!(rig.target.try_out(&"blog".parse().unwrap(), &rules()).await, Ok(()), "{}", rig.name());
        let purges = rig.take_purges();
        let is_unused = |purge: &Purge| matches!(purge, Purge::Key(key) if key.contains("purgeboard:"));
        assert!(rig.api.received().len() == 1 && purges.iter().all(is_unused), "{}: {purges:?}", rig.name());
    }
}

#[tokio::test]
async fn a_cache_is_purged_again_once_a_fetch_must_have_ended() {
    for rig in Rig::caches().await {
        let plan = rig.plan(&notice(&["a"], &[], &[]));
        let seconds = if rig.target.layer == Layer::Edge { 2 } else { 45 };
        let second_purge = rig.target.second_purge_after(&plan, Duration::from_secs(45));
        assert_eq!(second_purge, Some(Duration::from_secs(seconds)), "{}", rig.name());
    }
}

#[tokio::test]
async fn only_an_edge_reads_our_keys_and_a_bare_answer_is_evidence_of_none() {
    for rig in Rig::all().await {
        let is_edge = rig.target.layer == Layer::Edge;
        assert_eq!(rig.target.key_header().is_some(), is_edge, "{}", rig.name());
        assert!(is_edge || rig.target.probe_address().is_none(), "{}", rig.name());
        assert_ne!(rig.target.shows_in(&HeaderMap::new()), Some(true), "{}", rig.name());
    }
}

#[tokio::test]
async fn a_target_equals_only_one_with_the_same_config() {
    for rig in Rig::all().await {
        rig.send_one_tag().await.unwrap();
        let at = |url: &str| configure(rig.kind, rig.target.layer, url, &[]).unwrap();
        assert!(rig.target == at(&rig.api.url()), "{}", rig.name());
        assert!(rig.target != at(&format!("{}/other", rig.api.url())), "{}", rig.name());
    }
}

#[tokio::test]
async fn a_stray_key_or_a_reserved_name_is_refused() {
    for rig in Rig::caches().await {
        let refusal = |key, value| {
            configure(rig.kind, rig.target.layer, &rig.api.url(), &[(key, value)]).err().unwrap()
        };
        let stray = refusal("token", "pasted");
        assert!(
            stray.contains("has no `token`: it takes `name`, `url`") && !stray.contains("pasted"),
            "{stray}"
        );
        assert!(refusal("name", "ultimate").contains("cannot name a target"));
    }
}
