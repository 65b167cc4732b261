//! Whatever a body holds, reading it ends soon and does not panic.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue, header};
use proptest::{prelude::*, test_runner::RngSeed};
use purgeboard_content::{Document, Hosts, Phrase, Sketch, Source, Watchlist, feeds, learn};

const TYPES: [&str; 5] =
    ["text/html", "application/json", "application/rss+xml", "application/feed+json", "text/plain"];
const PIECES: [&str; 40] = [
    "<main>",
    "</main>",
    "<h1>",
    "</h1>",
    "<h2>",
    "</h2>",
    "<li>",
    "</ul>",
    "<article>",
    "<nav>",
    "</div>",
    "<a href=/a/b>",
    "</a>",
    "<script>",
    "</script>",
    "<title>",
    "</title>",
    "<noscript>",
    "<base href=//[>",
    "<rss>",
    "<item>",
    "</item>",
    "<link>",
    "/a",
    "<![CDATA[",
    "]]>",
    "&amp;",
    "&#xD800;",
    "\"",
    "\\",
    "\\u003c",
    "{\"items\":[",
    "{\"url\":\"/a\"}",
    "]}",
    ":",
    "\n",
    "é\u{ad}\u{301}",
    "東",
    " one two three four five six seven eight nine ten eleven twelve ",
    "<link rel=canonical href=/a>",
];

fn read_in_every_way(media_type: &'static str, body: &[u8]) -> Document {
    let headers = HeaderMap::from_iter([(header::CONTENT_TYPE, HeaderValue::from_static(media_type))]);
    let source = Source { host: "site.test", url: "/a/2", headers: &headers, body };
    let (document, hosts) = (Document::read(source), Hosts::default());
    let subject = Arc::new(learn(&"/a".to_owned().into(), &document, None, &hosts));
    let watchlist = Watchlist::from_iter([subject]);
    watchlist.may_be_copy(&Document::read_head(source));
    feeds::without(source, |url| url == "/a");

    // However small a sketch is, it never rules out what reading finds.
    for sketch in [8, 64, 4_096].map(|bytes| Sketch::of(&document, bytes)) {
        let is_shown = watchlist.sightings(&document, &hosts).iter().any(|(_, seen)| !seen.shows.is_empty());
        assert!(!is_shown || watchlist.may_be_in(&sketch));
        let phrase = Phrase::new("two three four five six").unwrap();
        assert!(phrase.excerpt_from(&document).is_none() || phrase.may_be_in(&sketch));
    }
    document
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1_500, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_mix_of_formats_is_read(
        media_type in prop::sample::select(&TYPES[..]),
        pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..40),
        noise in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..3),
    ) {
        let mut body = pieces.concat().into_bytes();
        noise.into_iter().for_each(|(place, byte)| body.insert(place.index(body.len() + 1), byte));
        read_in_every_way(media_type, &body);
    }
}

#[test]
fn nesting_and_repetition_use_no_stack_and_leave_the_end_readable() {
    for piece in [
        "<div>",
        "<ul><li><a href=/x>",
        "[",
        "{\"a\":",
        "\\\\",
        "&amp;amp;",
        "<noscript></noscript>",
        "<a a a a>",
    ] {
        for media_type in TYPES {
            let body = piece.repeat(20_000) + "\" the very end \"";
            assert!(
                read_in_every_way(media_type, body.as_bytes()).text.contains("the very end"),
                "{piece} as {media_type}"
            );
        }
    }
}
