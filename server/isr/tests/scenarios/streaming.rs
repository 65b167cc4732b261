//! A miss leaves as it arrives, and the fence holds all the same.

use std::io::Write;

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use http::Response;
use http_body_util::BodyExt;
use model::SiteName;
use purgeboard_isr::{Body, GatewayOptions, KeyHeader};

use crate::world::*;

const TAGGED: &[(&str, &str)] = &[CACHEABLE, ("xkey", "a")];

fn send(trickle: &Trickle, piece: impl Into<Bytes>) {
    trickle.send(Ok(piece.into())).unwrap();
}

async fn next_piece(answer: &mut Response<Body>) -> Bytes {
    answer.frame().await.unwrap().unwrap().into_data().unwrap()
}

async fn rest(answer: Response<Body>) -> String {
    Got::read(answer).await.text().to_owned()
}

#[tokio::test(start_paused = true)]
async fn the_leader_and_those_who_wait_get_the_shell_before_the_rest_is_rendered() {
    let world = World::new("");
    let mut trickles = world.origin.trickles(TAGGED);
    let (leader, waiter) = tokio::join!(world.ask("GET", "/a", &[]), world.ask("GET", "/a", &[]));
    let trickle = trickles.recv().await.unwrap();
    send(&trickle, "shell");
    let mut answers = [leader, waiter, world.ask("GET", "/a", &[]).await];
    for answer in &mut answers {
        assert_eq!(next_piece(answer).await, "shell");
    }
    send(&trickle, " and rest");
    drop(trickle);
    for answer in answers {
        assert_eq!(rest(answer).await, " and rest");
    }
    let hit = world.get("/a").await;
    assert_eq!((hit.is_hit(), hit.text(), world.origin.count()), (true, "shell and rest", 1));
}

#[tokio::test(start_paused = true)]
async fn a_page_is_stored_though_its_readers_have_left() {
    let world = World::new("");
    let mut trickles = world.origin.trickles(TAGGED);
    drop(world.ask("GET", "/a", &[]).await);
    send(&trickles.recv().await.unwrap(), "whole");
    assert_eq!(world.get("/a").await.text(), "whole");
    assert_eq!((world.stored().len(), world.origin.count()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_body_that_breaks_off_or_stalls_is_cut_off_and_never_stored() {
    for breaks in [true, false] {
        let world = World::new("");
        let mut trickles = world.origin.trickles(TAGGED);
        let answer = world.ask("GET", "/a", &[]).await;
        let trickle = trickles.recv().await.unwrap();
        send(&trickle, "half");
        if breaks {
            trickle.send(Err(std::io::Error::other("reset"))).unwrap();
        }
        assert_eq!(rest(answer).await, "(cut off)");
        assert!(world.stored().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn after_a_purge_nobody_joins_the_old_body_and_the_new_fetch_is_shared() {
    let world = World::new("");
    let mut trickles = world.origin.trickles(TAGGED);
    let early = world.ask("GET", "/a", &[]).await;
    world.purge_tag("a");
    let late = [world.ask("GET", "/a", &[]).await, world.ask("GET", "/a", &[]).await];
    let (old, new) = (trickles.recv().await.unwrap(), trickles.recv().await.unwrap());
    send(&new, "new");
    drop(new);
    for answer in late {
        assert_eq!(rest(answer).await, "new");
    }
    send(&old, "old");
    drop(old);
    assert_eq!(rest(early).await, "old");
    assert_eq!((world.get("/a").await.text(), world.origin.count()), ("new", 2));
}

#[tokio::test(start_paused = true)]
async fn a_withdrawal_cuts_off_what_is_being_sent_stored_or_not() {
    for headers in [TAGGED, &[("cache-control", "private")]] {
        let world = World::new("");
        let mut trickles = world.origin.trickles(headers);
        let answers = [world.ask("GET", "/a", &[]).await, world.ask("GET", "/b", &[]).await];
        world.withdraw(&["/a"], &[]);
        for (answer, expected) in answers.into_iter().zip(["(cut off)", "rest"]) {
            send(&trickles.recv().await.unwrap(), "rest");
            assert_eq!(rest(answer).await, expected);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_purge_cuts_off_what_an_edge_would_store_after_it() {
    let world = World::ruled("", |rules| rules.edges = vec![KeyHeader::Xkey]);
    let mut trickles = world.origin.trickles(TAGGED);
    for (method, url, tag, expected) in
        [("GET", "/a", "other", "rest"), ("GET", "/b", "a", "(cut off)"), ("POST", "/c", "a", "rest")]
    {
        let answer = world.ask(method, url, &[]).await;
        world.purge_tag(tag);
        send(&trickles.recv().await.unwrap(), "rest");
        assert_eq!(rest(answer).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_waiter_who_cannot_read_gzip_gets_the_text_as_it_comes() {
    let world = World::new("");
    let mut trickles = world.origin.trickles(&[CACHEABLE, ("content-encoding", "gzip")]);
    let leader = world.ask("GET", "/a", &[("accept-encoding", "gzip")]).await;
    let mut waiter = world.ask("GET", "/a", &[]).await;
    assert_eq!(
        [&leader, &waiter].map(|answer| answer.headers().contains_key("content-encoding")),
        [true, false]
    );
    let (trickle, mut packer) =
        (trickles.recv().await.unwrap(), GzEncoder::new(Vec::new(), Compression::fast()));
    packer.write_all(b"shell").and_then(|()| packer.flush()).unwrap();
    send(&trickle, std::mem::take(packer.get_mut()));
    assert_eq!(next_piece(&mut waiter).await, "shell");
    packer.write_all(b" and rest").unwrap();
    send(&trickle, packer.finish().unwrap());
    drop(trickle);
    assert_eq!(rest(waiter).await, " and rest");
    assert_eq!((world.get("/a").await.text(), world.origin.count()), ("shell and rest", 1));
}

#[tokio::test(start_paused = true)]
async fn a_range_of_a_body_of_unknown_length_waits_for_its_end() {
    let world = World::new("");
    let mut trickles = world.origin.trickles(TAGGED);
    let request = world.begin("GET", "/a", &[("range", "bytes=-2")]).await;
    pass(1).await;
    send(&trickles.recv().await.unwrap(), "0123");
    let got = request.await.unwrap();
    assert_eq!((got.status, got.text(), world.origin.count()), (206, "23", 1));
}

#[tokio::test(start_paused = true)]
async fn every_reader_of_a_body_that_outgrows_the_store_gets_all_of_it() {
    let options = GatewayOptions { store_size: 100_000, ..GatewayOptions::default() };
    let world = World::with(vec![(SiteName::default(), rules(""))], options);
    let mut trickles = world.origin.trickles(TAGGED);
    let readers = [world.begin_get("/a").await, world.begin_get("/a").await];
    pass(1).await;
    let (trickle, pieces) = (trickles.recv().await.unwrap(), (0..9).map(|n| vec![n; 10_000]));
    pieces.clone().for_each(|piece| send(&trickle, piece));
    drop(trickle);
    for reader in readers {
        assert_eq!(reader.await.unwrap().body, pieces.clone().flatten().collect::<Vec<_>>());
    }
    assert_eq!((world.stored().len(), world.origin.count(), world.gateway.store().held_outside()), (0, 1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_slow_reader_of_such_a_body_holds_up_nobody_and_never_gets_parts_of_two() {
    for (again, is_whole) in [(0, true), (1, false)] {
        let options = GatewayOptions { store_size: 100_000, ..GatewayOptions::default() };
        let world = World::with(vec![(SiteName::default(), rules(""))], options);
        let mut trickles = world.origin.trickles(TAGGED);
        let (slow, quick) = (world.ask("GET", "/a", &[]).await, world.begin_get("/a").await);
        let mut answer_with = async |first: u8| {
            let trickle = trickles.recv().await.unwrap();
            (first..first + 9).for_each(|n| send(&trickle, vec![n; 10_000]));
        };
        answer_with(0).await;
        let whole = quick.await.unwrap().body;
        let (got, ()) = tokio::join!(Got::read(slow), answer_with(again));
        assert_eq!((whole.len(), got.body), (90_000, if is_whole { whole } else { "(cut off)".into() }));
    }
}
