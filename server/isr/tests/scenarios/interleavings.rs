//! Promise 2 under random orders of requests, fetches, busts, evictions and clock steps.
//!
//! The model: each page has a version, which every edit raises. An edit is followed by a purge, and
//! no request that starts after the purge may get a lower version.

use std::sync::Arc;

use model::{Mode, SiteName};
use names::Selection;
use parking_lot::Mutex;
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use purgeboard_isr::{GatewayOptions, full};

use crate::world::*;

const PAGES: usize = 4;
/// A stale route, a purge route, and two paths that follow the origin and revalidate.
const PATHS: [&str; PAGES] = ["/stale/0", "/purge/1", "/own/2", "/own/3"];
const ROUTES: &str = r#"{ path = "/stale/{n}", ttl = "5s" },
    { path = "/purge/{n}", ttl = "5s", max_stale = "5s", tags = ["x"], on_invalidate = "purge" }"#;

#[derive(Debug, Clone)]
enum Step {
    Request { page: usize, variant: bool, cookie: bool },
    FinishFetch(usize),
    EditAndPurge { page: usize, by: usize },
    MarkStale(usize),
    PurgeOther,
    Evict,
    Sweep,
    Wait(u64),
    BreakOrigin(bool),
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        8 => (0..PAGES, any::<bool>(), prop::bool::weighted(0.2)).prop_map(|(page, variant, cookie)| Step::Request { page, variant, cookie }),
        6 => (0..4usize).prop_map(Step::FinishFetch),
        3 => (0..PAGES, 0..4usize).prop_map(|(page, by)| Step::EditAndPurge { page, by }),
        1 => (0..PAGES).prop_map(Step::MarkStale),
        2 => Just(Step::PurgeOther),
        1 => Just(Step::Evict),
        1 => Just(Step::Sweep),
        2 => (1..8u64).prop_map(Step::Wait),
        1 => prop::bool::weighted(0.4).prop_map(Step::BreakOrigin),
    ]
}

#[derive(Default)]
struct Site {
    versions: [u32; PAGES],
    is_broken: bool,
}

/// The validator never changes, so a 304 would bring an old version back if it could.
fn render(site: &Site, seen: &Seen) -> Reply {
    let lifetime = ("cache-control", "s-maxage=3, stale-while-revalidate=3, stale-if-error=60");
    let Some(page) = PATHS.iter().position(|path| *path == seen.url) else {
        return reply_with(200, &[lifetime], full(vec![0; 1_500]));
    };
    let headers = [lifetime, ("etag", "\"coarse\""), ("vary", "rsc"), ("xkey", &format!("page:{page}"))];
    match (site.is_broken, seen.header("if-none-match")) {
        (true, _) => reply(seen, 500, &[]),
        (false, Some(_)) => reply_with(304, &headers[..1], full("")),
        (false, None) => reply_with(200, &headers, full(site.versions[page].to_string())),
    }
}

/// Returns the first breach. Without `purges`, edits are made and nothing is told of them.
async fn run(steps: Vec<Step>, purges: bool) -> Option<String> {
    let options = GatewayOptions { store_size: 9_000, fence_marks: 3, ..GatewayOptions::default() };
    let world = World::with(vec![(SiteName::default(), rules(ROUTES))], options);
    let site = Arc::new(Mutex::new(Site::default()));
    let rendered = site.clone();
    world.origin.script(move |seen| render(&rendered.lock(), seen));
    world.origin.hold();

    let mut requests = Vec::new();
    for (index, step) in steps.into_iter().enumerate() {
        match step {
            Step::Request { page, variant, cookie } => {
                let headers: Vec<_> = [variant.then_some(("rsc", "1")), cookie.then_some(("cookie", "a=b"))]
                    .into_iter()
                    .flatten()
                    .collect();
                let oldest_allowed = site.lock().versions[page];
                requests.push((index, oldest_allowed, world.begin("GET", PATHS[page], &headers).await));
            }
            Step::FinishFetch(which) => world.origin.release_one(which).await,
            Step::EditAndPurge { page, by } => {
                site.lock().versions[page] += 1;
                let selection = match by {
                    0 => world.select(&[&format!("page:{page}")], &[], &[]),
                    1 => world.select(&[], &[PATHS[page]], &[]),
                    2 => world.select(&[], &[], &[&PATHS[page][..4]]),
                    _ => Selection::whole_site(),
                };
                if purges {
                    world.bust(selection, Mode::Purge);
                }
            }
            Step::MarkStale(page) => drop(world.mark_stale(&format!("page:{page}"))),
            Step::PurgeOther => drop(world.purge_tag(&format!("other:{index}"))),
            Step::Evict => drop(world.begin_get(&format!("/filler/{index}")).await),
            Step::Sweep => drop(world.swept()),
            Step::Wait(seconds) => pass(seconds).await,
            Step::BreakOrigin(is_broken) => site.lock().is_broken = is_broken,
        }
    }
    world.origin.release().await;
    for (index, oldest_allowed, request) in requests {
        let got = request.await.unwrap();
        if got.status < 500 && got.text().parse::<u32>().unwrap() < oldest_allowed {
            return Some(format!(
                "step {index} got version {} ({}), below {oldest_allowed}",
                got.text(),
                got.cache()
            ));
        }
    }
    None
}

fn breach(steps: Vec<Step>, purges: bool) -> Option<String> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(run(steps, purges))
}

proptest! {
    #![proptest_config(Config { cases: 1_000, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_request_after_a_purge_gets_a_page_from_before_it(steps in prop::collection::vec(step(), 1..120)) {
        prop_assert_eq!(breach(steps, true), None);
    }
}

#[test]
fn the_model_notices_a_lost_purge() {
    let request = Step::Request { page: 0, variant: false, cookie: false };
    let steps = vec![request.clone(), Step::EditAndPurge { page: 0, by: 0 }, Step::FinishFetch(0), request];
    assert!(breach(steps, false).is_some());
}
