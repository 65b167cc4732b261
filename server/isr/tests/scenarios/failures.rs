use bytes::Bytes;
use futures_util::stream;
use http_body_util::StreamBody;
use hyper::body::Frame;
use purgeboard_isr::{OriginError, streamed};

use crate::world::*;

const ROUTE: &str = r#"{ path = "/{*rest}", ttl = "60s", tags = ["all"] }"#;

fn cut_off(_: &Seen) -> Reply {
    let frames = [Ok(Frame::data(Bytes::from("half"))), Err(std::io::Error::other("reset"))];
    reply_with(200, &[CACHEABLE], streamed(StreamBody::new(stream::iter(frames))))
}

fn stalled(_: &Seen) -> Reply {
    reply_with(
        200,
        &[CACHEABLE],
        streamed(StreamBody::new(stream::pending::<std::io::Result<Frame<Bytes>>>())),
    )
}

type Failure = fn(&Seen) -> Reply;

const FAILURES: [(Failure, u16); 4] = [
    (|seen| reply(seen, 503, &[CACHEABLE, ("surrogate-key", "a")]), 503),
    (|_| Err(OriginError::Unreachable("refused".into())), 502),
    (cut_off, 502),
    (stalled, 504),
];

#[tokio::test(start_paused = true)]
async fn a_failure_never_replaces_a_good_page() {
    for (failure, _) in FAILURES {
        let world = World::new(ROUTE);
        world.get("/a").await;
        world.origin.script(failure);
        for _ in 0..3 {
            pass(61).await;
            assert_eq!(world.get("/a").await.text(), "v1");
        }
        assert_eq!(world.origin.count(), 4);
    }
}

#[tokio::test(start_paused = true)]
async fn with_no_copy_a_failure_goes_out_private_and_is_not_stored() {
    // The head of the last has left by the time that its body stalls.
    for (failure, status) in FAILURES.into_iter().take(3) {
        let world = World::new(ROUTE);
        world.origin.script(failure);
        let got = world.get("/a").await;
        assert_eq!((got.status, got.header("cache-control")), (status, Some("private, no-store")));
        assert_eq!(got.header("surrogate-key"), None);
        assert!(!got.text().contains("refused"), "a cause may name internal addresses");
        assert!(world.stored().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_origin_times_out() {
    let world = World::new(ROUTE);
    world.origin.hold();
    assert_eq!(world.get("/a").await.status, 504);
}

#[tokio::test(start_paused = true)]
async fn for_a_second_after_a_failure_others_get_the_origins_own_error_page() {
    let world = World::new(ROUTE);
    world.origin.answers(503, &[("retry-after", "120"), ("cache-control", "max-age=600")]);
    world.origin.hold();
    let (leader, waiter) = (world.begin_get("/a").await, world.begin_get("/a").await);
    world.origin.release().await;
    for got in [leader.await.unwrap(), waiter.await.unwrap(), world.get("/a").await] {
        assert_eq!((got.status, got.text(), got.header("retry-after")), (503, "v1", Some("120")));
        assert_eq!(got.header("cache-control"), Some("private, no-store"));
    }
    assert_eq!(world.origin.count(), 1);
    world.origin.answers(200, &[]);
    pass(1).await;
    assert_eq!(world.get("/a").await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn an_error_page_that_may_be_one_visitors_goes_to_no_other() {
    for (request, answer) in [
        (("accept", "*/*"), ("set-cookie", "sid=A")),
        (("accept", "*/*"), ("cache-control", "private")),
        (("accept-language", "de"), ("vary", "accept-language")),
        (("cookie", "sid=A"), ("retry-after", "1")),
        (("x-shop", "a"), ("retry-after", "1")),
    ] {
        let world = World::new(ROUTE);
        world.origin.answers(500, &[answer]);
        assert_eq!(world.get_with("/a", &[request]).await.text(), "v1");
        assert_eq!(world.get("/a").await.text(), "v2", "{request:?} {answer:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn for_a_second_after_no_answer_the_origin_is_left_alone() {
    let world = World::new(ROUTE);
    world.origin.script(FAILURES[1].0);
    world.get("/a").await;
    assert_eq!((world.get("/a").await.status, world.origin.count()), (502, 1));
}

#[tokio::test(start_paused = true)]
async fn what_one_cookie_breaks_fails_nobody_else() {
    let world = World::new(ROUTE);
    world
        .origin
        .script(|seen| reply(seen, if seen.header("cookie") == Some("sid=bad") { 500 } else { 200 }, &[]));
    assert_eq!(world.get_with("/a", &[("cookie", "sid=bad")]).await.status, 500);
    assert_eq!(world.get_with("/a", &[("cookie", "sid=good")]).await.status, 200);
    assert_eq!(world.get("/a").await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn stale_if_error_answers_unless_a_purge_came_during_the_failing_fetch() {
    let world = World::answering(&[("cache-control", "max-age=1, stale-if-error=600"), ("xkey", "a")]);
    world.get("/a").await;
    world.origin.answers(500, &[]);
    pass(2).await;
    assert_eq!(world.get("/a").await.text(), "v1");
    pass(2).await;
    world.origin.hold();
    let request = world.begin_get("/a").await;
    world.purge_tag("a");
    world.origin.release().await;
    assert_eq!(request.await.unwrap().status, 500);
}

#[tokio::test(start_paused = true)]
async fn a_refresh_that_may_not_be_stored_drops_the_held_copy() {
    for (status, header) in
        [(404, ("cache-control", "no-store")), (200, ("cache-control", "private")), (302, ("location", "/b"))]
    {
        let world = World::new(ROUTE);
        world.get("/a").await;
        world.origin.answers(status, &[header]);
        pass(61).await;
        world.get("/a").await;
        assert!(world.stored().is_empty());
        world.origin.answers(500, &[]);
        assert_eq!(world.get("/a").await.status, 500);
    }
}

#[tokio::test(start_paused = true)]
async fn one_visitors_refusal_never_replaces_a_page() {
    for status in [400, 403, 429] {
        let world = World::new(ROUTE);
        world.get("/a").await;
        world.origin.answers(status, &[CACHEABLE]);
        pass(61).await;
        world.get("/a").await;
        assert_eq!(world.get("/a").await.text(), "v1");
    }
}

#[tokio::test(start_paused = true)]
async fn the_cooldown_holds_for_a_refused_refresh_and_for_cookies_that_do_not_count() {
    let world = World::new(ROUTE);
    world.get("/held").await;
    pass(61).await;
    world.origin.script(|seen| reply(seen, if seen.url == "/held" { 429 } else { 500 }, &[]));
    world.hits(&["/held", "/held", "/held", "/cold"]).await;
    assert_eq!(world.get_with("/cold", &[("cookie", "OptanonConsent=1")]).await.status, 500);
    assert_eq!(world.origin.count(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_body_that_keeps_flowing_past_the_timeout_streams_through() {
    let world = World::new(ROUTE);
    world.origin.script(|_| {
        let line = async |_| {
            pass(20).await;
            std::io::Result::Ok(Frame::data(Bytes::from("x")))
        };
        reply_with(
            200,
            &[],
            streamed(StreamBody::new(futures_util::StreamExt::then(stream::iter(0..4), line))),
        )
    });
    assert_eq!(world.get("/feed").await.text(), "xxxx");
}
