//! The drivers that send messages: the webhook, the withdraw hook and Ultimate.

use std::time::Duration;

use kit::{Reply, vendors::Purge};
use model::Layer;
use names::Selection;
use purgeboard_drivers::{Notice, Target};

use crate::rig::*;

#[tokio::test]
async fn a_receiver_is_retried_unless_it_answers_410() {
    for kind in ["webhook", Target::WITHDRAW_HOOK] {
        let rig = Rig::new(kind, Layer::Upstream, &[]).await;
        for (status, is_refusal) in [(301, false), (400, false), (401, false), (404, false), (410, true)] {
            rig.api.script(move |_| Reply::new(status, ""));
            assert_eq!(rig.send_one_tag().await.unwrap_err().is_refusal, is_refusal, "{kind} at {status}");
        }
    }
}

#[tokio::test]
async fn a_purges_id_differs_by_round_and_a_withdrawals_does_not() {
    for (kind, ids) in
        [("webhook", ["r1-webhook-0", "r1-webhook-0", "r1-webhook-1"]), (Target::WITHDRAW_HOOK, ["r1"; 3])]
    {
        let rig = Rig::new(kind, Layer::Edge, &[]).await;
        let plan = rig.plan(&notice(&[], &["/a"], &[]));
        for round in [0, 0, 1] {
            rig.send(&plan, round).await.unwrap();
        }
        assert_eq!(Vec::from_iter(rig.api.received().iter().map(|call| call.header("webhook-id"))), ids);
    }
}

#[tokio::test]
async fn the_hook_is_told_once_and_an_app_is_given_a_second_even_for_its_own_bust() {
    for (kind, seconds) in [(Target::WITHDRAW_HOOK, 0), (Target::ULTIMATE, 1)] {
        let rig = Rig::new(kind, Layer::Upstream, &[]).await;
        for plan in [rig.plan(&notice(&["post:1"], &[], &[])), Vec::new()] {
            assert_eq!(rig.target.clearing_time(&plan), Duration::from_secs(seconds));
            assert_eq!(rig.target.second_purge_after(&plan, Duration::from_secs(30)), None);
        }
    }
}

#[tokio::test]
async fn an_app_hears_of_a_flush_but_not_of_urls_or_of_its_own_busts() {
    let rig = Rig::new(Target::ULTIMATE, Layer::Upstream, &[]).await;
    assert_eq!(rig.deliver(&rig.plan(&notice_of(Selection::whole_site()))).await, [Purge::Everything]);
    assert_eq!(rig.plan(&notice(&[], &["/a"], &[])), []);
    assert_eq!(rig.plan(&Notice { ultimate_tags: None, ..notice(&["post:1"], &[], &[]) }), []);
}
