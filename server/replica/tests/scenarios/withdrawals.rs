use control::settings::{SnapshotSettings, Source};
use drivers::{SigningKey, Target, Webhook};
use http::Request;
use kit::{Engine, Reply, Server, eventually};
use model::*;

use crate::world::*;

fn save(id: &str, urls: &[&str]) -> Command {
    let post = NewPost {
        site: None,
        title: format!("About {id}"),
        urls: strings(urls),
        tags: strings(&["page:index"]),
    };
    Command::SavePost { id: id.to_owned(), post }
}

fn withdraw(post: &str) -> Command {
    Command::Withdraw(NewWithdrawal {
        post: Some(post.to_owned()),
        reason: "Legal".into(),
        ..NewWithdrawal::default()
    })
}

async fn with_hook(engine: Engine) -> (World, Server, SigningKey) {
    let (mut world, hook) = (World::new(engine).await, Server::start(|_| Reply::new(204, "")).await);
    let key = SigningKey::random();
    world.site.targets.push(Target::withdraw_hook(Webhook {
        url: format!("{}/hook?token=secret", hook.url()).parse().unwrap(),
        key: Some(key.clone()),
    }));
    (world, hook, key)
}

async fn tombstones_survive_a_restart_until_they_are_restored(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    replica.execute(save("a", &["/en/a", "https://site.test/de/a"])).await;
    let withdrawal = replica.bust(withdraw("a")).await;
    replica.stop().await;

    let replica = world.start("one").await;
    assert_eq!([replica.get("/en/a").await, replica.get("/de/a?utm_source=x").await], ["404", "404"]);
    let restored = replica.bust(restore(&withdrawal)).await;
    assert_eq!(replica.get("/de/a").await, "v1");
    assert_eq!(
        (restored.restores, replica.receipt(&withdrawal).await.restored_by),
        (Some(withdrawal.id.clone()), Some(restored.id))
    );
    assert_eq!(replica.refusal(restore(&withdrawal)).await, Code::Conflict);
    replica.stop().await;
    assert_eq!(world.start("one").await.get("/en/a").await, "v2");
}

async fn an_index_refilled_before_the_hook_answers_is_purged_again(engine: Engine) {
    let (world, hook, key) = with_hook(engine).await;
    let replica = world.start("one").await;
    replica.execute(save("a", &["/a"])).await;
    hook.hold();
    let withdrawal = replica.accept(withdraw("a")).await;
    assert_eq!(
        (withdrawal.state, withdrawal.old_content_until),
        (ReceiptState::Partial, Some(Deadline::Unknown))
    );
    assert_eq!([replica.get("/a").await, replica.get("/index").await], ["404", "v1"]);

    hook.release();
    let settled = replica.settled(&withdrawal).await;
    assert_eq!(replica.get("/index").await, "v2");
    assert_eq!(
        settled.deliveries.iter().map(|delivery| delivery.layer).collect::<Vec<_>>(),
        [Layer::Upstream, Layer::Replica]
    );
    let message = hook.request(1).await;
    assert!(key.signed(&message.headers, &message.body) && !key.signed(&message.headers, b"{}"));
    let expected = serde_json::json!({
        "action": "withdraw", "receipt": withdrawal.id, "site": "default", "post": "a",
        "urls": ["/a"], "tags": ["page:index"], "actor": "on-call", "reason": "Legal",
    });
    assert_eq!(message.json(), expected);
}

async fn a_failing_hook_is_retried_in_order_across_a_restart(engine: Engine) {
    let (world, hook, _) = with_hook(engine).await;
    let replica = world.start("one").await;
    hook.script(|request| Reply::new(if request.json()["urls"][0] == "/a" { 500 } else { 200 }, ""));
    let withdrawal = replica.accept(withdraw_url("/a")).await;
    assert_eq!(withdrawal.state, ReceiptState::Partial);
    let upstream = &withdrawal.deliveries[0];
    assert_eq!(
        (upstream.state, upstream.note.as_deref()),
        (DeliveryState::Retrying, Some("answered 500 Internal Server Error"))
    );
    let restored = replica.accept(restore(&withdrawal)).await;
    replica.bust(withdraw_url("/another")).await;
    replica.stop().await;

    hook.script(|_| Reply::new(200, ""));
    let replica = world.start("one").await;
    replica.settled(&restored).await;
    let messages = hook
        .received()
        .into_iter()
        .map(|request| request.json())
        .filter(|message| message["urls"][0] == "/a");
    let mut actions: Vec<_> = messages.map(|message| message["action"].clone()).collect();
    assert!(actions.len() > 2);
    actions.dedup();
    assert_eq!(actions, ["withdraw", "restore"]);
}

async fn the_cms_republishes_only_when_the_last_withdrawal_is_restored(engine: Engine) {
    let (world, hook, _) = with_hook(engine).await;
    let replica = world.start("one").await;
    replica.execute(save("a", &["/a"])).await;
    let (first, second) = (replica.bust(withdraw("a")).await, replica.bust(withdraw("a")).await);
    replica.bust(restore(&first)).await;
    assert_eq!((replica.get("/a").await.as_str(), hook.received().len()), ("404", 2));
    replica.bust(restore(&second)).await;
    assert_eq!(hook.request(3).await.json()["action"], "restore");
}

async fn the_cms_is_not_told_to_republish_while_a_url_of_the_post_is_blocked(engine: Engine) {
    let (world, hook, _) = with_hook(engine).await;
    let replica = world.start("one").await;
    replica.execute(save("a", &["/en/a", "/de/a"])).await;
    let preview = replica.0.previewer.preview(&admin(), &withdraw_url("/de/a")).await.unwrap();
    assert_eq!(preview.part_of.unwrap().id, "a");
    let (post, _url) = (replica.bust(withdraw("a")).await, replica.bust(withdraw_url("/de/a")).await);
    replica.bust(restore(&post)).await;
    assert_eq!((replica.get("/de/a").await.as_str(), hook.received().len()), ("404", 2));
}

async fn the_hook_hears_of_each_url_as_that_is_freed(engine: Engine) {
    let (world, hook, _) = with_hook(engine).await;
    let replica = world.start("one").await;
    let first = replica.bust(withdraw_url("/a")).await;
    let both = NewWithdrawal { urls: strings(&["/a", "/b"]), ..NewWithdrawal::default() };
    let second = replica.bust(Command::Withdraw(both)).await;
    replica.bust(restore(&second)).await;
    replica.bust(restore(&first)).await;
    let freed: Vec<_> =
        hook.received()[2..].iter().map(|message| message.json()["urls"].to_string()).collect();
    assert_eq!(freed, [r#"["/b"]"#, r#"["/a"]"#]);
}

async fn a_delivery_that_cannot_be_read_fails_and_holds_up_no_other(engine: Engine) {
    let (world, hook, _) = with_hook(engine).await;
    let replica = world.start("one").await;
    hook.script(|request| Reply::new(if request.json()["urls"][0] == "/a" { 500 } else { 204 }, ""));
    let damaged = replica.accept(withdraw_url("/a")).await;
    world.run("UPDATE delivery_plans SET items = 'not a list'").await;
    eventually!(replica.receipt(&damaged).await.deliveries[0].state == DeliveryState::Failed);
    assert_eq!(replica.bust(withdraw_url("/b")).await.deliveries[0].state, DeliveryState::Confirmed);
}

async fn a_refused_message_holds_up_nothing_and_is_not_sent_out_of_order(engine: Engine) {
    let (world, hook, _) = with_hook(engine).await;
    let replica = world.start("one").await;
    hook.script(|request| Reply::new(if request.number == 1 { 410 } else { 204 }, ""));
    let withdrawal = replica.accept(withdraw_url("/a")).await;
    eventually!(replica.receipt(&withdrawal).await.deliveries[0].state == DeliveryState::Failed);
    replica.bust(restore(&withdrawal)).await;

    let retried = replica.bust(Command::RetryDeliveries { bust: withdrawal.id }).await;
    assert_eq!((retried.deliveries[0].state, hook.received().len()), (DeliveryState::Waived, 2));
}

async fn a_hook_that_changes_nothing_ends_as_still_served_and_names_the_index(engine: Engine) {
    let (mut world, _hook, _) = with_hook(engine).await;
    world.site.verify = true;
    let linking_to = |link: &'static str| {
        move |request: &kit::Received| {
            let html =
                if request.url == "/index" { format!("<a href='{link}'>") } else { request.url.clone() };
            Reply::page(request, html).with("content-type", "text/html")
        }
    };
    world.origin.script(linking_to("/A/?utm_source=x"));
    let replica = world.start("one").await;
    replica.execute(save("a", &["/a"])).await;
    replica.get("/index").await;

    let withdrawal = replica.accept(withdraw("a")).await;
    let found = eventually!(replica.receipt(&withdrawal).await.verification);
    let findings: Vec<_> = found.probes.iter().map(|probe| (probe.url.as_str(), probe.finding)).collect();
    assert_eq!(findings, [("/a", Finding::Gone), ("/index", Finding::StillServed)]);
    assert_eq!((found.still_served_by, replica.get("/a").await.as_str()), (Some(Layer::Upstream), "404"));

    world.origin.script(linking_to("/ab"));
    eventually!(replica.receipt(&withdrawal).await.state == ReceiptState::Verified);
}

async fn a_withdrawn_post_stays_withdrawn_under_a_new_url(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    replica.execute(save("a", &["/old"])).await;
    let withdrawal = replica.bust(withdraw("a")).await;
    replica.execute(save("a", &["/new"])).await;
    eventually!(replica.get("/new").await == "404");
    assert_eq!(
        replica.0.posts.find(&admin(), None, "a").await.unwrap().withdrawal.as_ref(),
        Some(&withdrawal.id)
    );
    assert_eq!(replica.bust(restore(&withdrawal)).await.urls, ["/new", "/old"]);
    assert_ne!(replica.get("/new").await, "404");
}

async fn the_posts_snapshot_follows_its_revision_and_leaves_out_what_is_withdrawn(engine: Engine) {
    const FEED: &str = "/_purgeboard/snapshots/posts";
    let mut world = World::new(engine).await;
    assert_eq!(world.start("private").await.get(FEED).await, "404");
    world.site.snapshots.push(SnapshotSettings::new("posts", true, Source::Posts));
    let replica = world.start("one").await;
    let read = async || {
        let answer = replica.answer(Request::get(FEED)).await;
        let feed: serde_json::Value = serde_json::from_str(answer.body()).unwrap();
        let ids: Vec<String> = feed["posts"]
            .as_array()
            .unwrap()
            .iter()
            .map(|post| post["id"].as_str().unwrap().into())
            .collect();
        (ids, feed["revision"].as_str().unwrap().to_owned(), answer.headers()["etag"].clone())
    };
    replica.execute(save("a", &["/a"])).await;
    replica.execute(save("b", &["/?p=5"])).await;
    let (ids, revision, etag) = read().await;
    assert_eq!(ids, ["b", "a"]);

    replica.execute(save("a", &["/a"])).await;
    replica.bust(purge("all")).await;
    assert_eq!(read().await.1, revision, "nothing that it shows has changed");
    assert_eq!(replica.answer(Request::get(FEED).header("if-none-match", &etag)).await.status(), 304);

    let withdrawal = replica.bust(withdraw_url("/A/")).await;
    let (ids, revision, new_etag) = read().await;
    assert_eq!((ids, revision), (strings(&["b"]), withdrawal.id));
    assert_ne!(new_etag, etag);
}

async fn posts_are_found_by_literal_text_in_any_case(engine: Engine) {
    let world = World::new(engine).await;
    let replica = world.start("one").await;
    for id in ["ÜBER", "100%", "1000"] {
        replica.execute(save(id, &["/a"])).await;
    }
    for (search, id) in [("über", "ÜBER"), ("0%", "100%")] {
        let found = replica
            .0
            .posts
            .list(&admin(), &PostsQuery { search: Some(search.into()), ..PostsQuery::default() })
            .await;
        assert_eq!(found.unwrap().items.into_iter().map(|post| post.id).collect::<Vec<_>>(), [id]);
    }
}

kit::on_both_databases!(
    tombstones_survive_a_restart_until_they_are_restored,
    an_index_refilled_before_the_hook_answers_is_purged_again,
    a_failing_hook_is_retried_in_order_across_a_restart,
    the_cms_republishes_only_when_the_last_withdrawal_is_restored,
    the_cms_is_not_told_to_republish_while_a_url_of_the_post_is_blocked,
    the_hook_hears_of_each_url_as_that_is_freed,
    a_delivery_that_cannot_be_read_fails_and_holds_up_no_other,
    a_refused_message_holds_up_nothing_and_is_not_sent_out_of_order,
    a_hook_that_changes_nothing_ends_as_still_served_and_names_the_index,
    a_withdrawn_post_stays_withdrawn_under_a_new_url,
    the_posts_snapshot_follows_its_revision_and_leaves_out_what_is_withdrawn,
    posts_are_found_by_literal_text_in_any_case,
);
