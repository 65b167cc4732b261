//! What slow readers hold is counted, and floods do not push out the pages in demand.

use bytes::Bytes;
use futures_util::stream;
use http_body_util::StreamBody;
use hyper::body::Frame;
use model::SiteName;
use purgeboard_isr::{GatewayOptions, full, streamed};

use crate::world::*;

const MIB: usize = 1 << 20;

fn two_sites(store_size: usize) -> World {
    let mut other = rules(TTL);
    other.hosts = strings(&["other.test"]);
    let sites = vec![(SiteName::default(), rules(TTL)), ("other".parse().unwrap(), other)];
    World::with(sites, GatewayOptions { store_size, ..GatewayOptions::default() })
}

#[tokio::test(start_paused = true)]
async fn readers_who_never_read_hold_a_bounded_amount_and_keep_nobody_from_storing() {
    for is_chunked in [false, true] {
        let (world, megabyte) = (two_sites(64 * MIB), Bytes::from(vec![0; MIB]));
        let file = Bytes::from(vec![0; 15 * MIB]);
        world.origin.script(move |seen| {
            let chunks = stream::iter(
                vec![megabyte.clone(); 50].into_iter().map(Frame::data).map(std::io::Result::Ok),
            );
            let body = match seen.url.as_str() {
                "/page" => full(file.slice(..200_000)),
                "/photo" => full(file.slice(..2 * MIB)),
                _ if is_chunked => streamed(StreamBody::new(chunks)),
                _ => full(file.clone()),
            };
            reply_with(200, &[], body)
        });
        let (store, mut readers) = (world.gateway.store(), Vec::new());
        for n in 0..40 {
            readers.push(world.ask("GET", &format!("/file?{n}"), &[]).await);
            assert!(store.held().1 as usize + store.held_outside() <= 144 * MIB, "after {n}");
        }
        assert!(store.held_outside() > 14 * MIB);
        for (url, host) in [("/page", "site.test"), ("/page", "other.test"), ("/photo", "other.test")] {
            world.get_with(url, &[("host", host)]).await;
            assert!(world.get_with(url, &[("host", host)]).await.is_hit(), "{url} {host} {is_chunked}");
        }
        drop(readers);
        settle().await;
        assert_eq!(store.held_outside(), 0);
    }
}

#[tokio::test(start_paused = true)]
async fn the_hot_set_holds_through_a_flood_of_pages_that_are_asked_for_once() {
    for status in [404, 200] {
        let world = two_sites(400_000);
        world
            .origin
            .script(move |seen| reply(seen, if seen.url.starts_with("/hot") { 200 } else { status }, &[]));
        let mut hits = 0;
        for round in 0..6 {
            for hot in 0..10 {
                hits += usize::from(world.get(&format!("/hot/{hot}")).await.is_hit() && round >= 3);
                for once in 0..99 {
                    world.ask("GET", &format!("/{round}/{hot}/{once}"), &[]).await;
                }
            }
        }
        assert!(world.stored().len() < 500, "a round is more than the store holds");
        assert!(hits >= 28, "{hits} of 30 under a flood of {status}");
    }
}
