//! Seeded property tests of what the gateway reads from visitors and origins.

use names::{FoldedPath, Tag, UrlRule};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::world::*;

fn run(scenario: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(scenario);
}

const DIRECTIVES: &str = "((max-age|s-maxage|public|stale-while-revalidate|stale-if-error|x)(=(0|60|-1|99999999999999999999|\"60\"|\"a, b\"))?, ?){0,4}";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(10), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_tag_has_one_spelling(raw in "[^%]{1,20}") {
        let tag = Tag::from_bytes(raw.as_bytes()).unwrap();
        prop_assert_eq!(tag.as_str().parse(), Ok(tag.clone()));
        prop_assert_eq!(utf8_percent_encode(&raw, NON_ALPHANUMERIC).to_string().parse(), Ok(tag));
    }

    #[test]
    fn a_tombstone_covers_every_spelling_and_no_neighbour(segments in prop::collection::vec("[a-zé]{1,5}", 1..4), slash in "(/|//|/\\./|%2F|;v=1/|/x/\\.\\./)") {
        let (path, escaped) = (format!("/{}", segments.join("/")), segments.iter().map(|segment| utf8_percent_encode(&segment.to_uppercase(), NON_ALPHANUMERIC).to_string()));
        let (rule, spelled) = (UrlRule::from(path.clone()), format!("/{}/?any=1", escaped.collect::<Vec<_>>().join(&slash)));
        prop_assert!(rule.covers(&spelled) && !rule.covers(&(path.clone() + "x")) && !rule.covers(&(path.clone() + "/x")));
        prop_assert_eq!(FoldedPath::of(FoldedPath::of(&path).as_str()), FoldedPath::of(&path));
    }

    #[test]
    fn a_private_answer_is_never_shared(before in DIRECTIVES, word in "(private|PRIVATE|no-store|No-Store)", after in DIRECTIVES) {
        run(async {
            let world = World::answering(&[("cache-control", &format!("s-maxage=60, {before}{word}, {after}"))]);
            assert_eq!(world.hits(&["/a", "/a"]).await, [""; 0]);
        });
    }

    #[test]
    fn a_range_gets_the_bytes_that_it_names_or_all_or_none(range in "bytes=([0-9]{0,2}|99999999999999999999)-[0-9]{0,2}(,0-1)?") {
        run(async {
            let (world, text) = (World::new(""), "abcdefghijklmnopqrstuvwxyz");
            world.origin.script(move |_| reply_with(200, &[CACHEABLE], purgeboard_isr::full(text)));
            let got = world.get_with("/a", &[("range", &range)]).await;
            let named = got.header("content-range").and_then(|range| range.strip_prefix("bytes ")?.strip_suffix("/26")?.split_once('-'));
            let part = named.map(|(first, last)| &text[first.parse().unwrap()..=last.parse().unwrap()]);
            assert!([(200, Some(text)), (206, part), (416, Some(""))].contains(&(got.status, Some(got.text()))), "{range}");
        });
    }
}
