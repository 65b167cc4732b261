use model::{Mode, SiteName};
use names::Selection;
use purgeboard_isr::GatewayOptions;

use crate::world::*;

const BY_SLUG: &str = r#"{ path = "/{slug}", ttl = "5m", tags = ["posts", "post:{slug}"] }"#;

#[tokio::test(start_paused = true)]
async fn a_purge_of_a_tag_removes_only_its_own_pages() {
    let world = World::new(BY_SLUG);
    world.hits(&["/1", "/10"]).await;
    world.purge_tag("post:1");
    assert_eq!(world.hits(&["/1", "/10"]).await, ["/10"]);
    world.purge_tag("post:10");
    assert_eq!(world.hits(&["/1", "/10"]).await, ["/1"]);
}

#[tokio::test(start_paused = true)]
async fn tags_are_learned_from_every_header_and_hidden_from_visitors() {
    let fields = [
        ("surrogate-key", "a  b"),
        ("surrogate-key", "c"),
        ("cache-tag", "d, e f"),
        ("x-magento-tags", "g"),
        ("vercel-cache-tag", "h"),
        ("x-next-cache-tags", "i,j"),
        ("xkey", "k,l m"),
        ("x-drupal-cache-tags", "n o"),
        ("cache-tags", "s,t u"),
        ("purge-cache-tags", "v w"),
        ("x-cache-tags", "x,y"),
        ("cache-groups", r#""p", "q,r""#),
    ];
    let world = World::answering(&[&fields[..], &[CACHEABLE]].concat());
    let stored = [world.get("/a").await, world.get("/a").await];
    let passed = world.send("POST", "/b", &[]).await;
    let tags: Vec<_> = world.tags().into_iter().map(|row| row.tag).collect();
    assert_eq!(tags.join(" "), "a b c d e%20f g h i j k l m n o p q%2Cr s t u v w x y");
    for got in stored.iter().chain([&passed]) {
        assert!(fields.iter().all(|(name, _)| got.header(name).is_none()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_tag_matches_raw_or_percent_encoded() {
    let world = World::new(BY_SLUG);
    for spelling in ["post:קפה", "post:%D7%A7%D7%A4%D7%94"] {
        world.get("/%d7%a7%d7%a4%d7%94").await;
        world.purge_tag(spelling);
        assert_eq!(world.counts(), [1]);
    }
}

#[tokio::test(start_paused = true)]
async fn two_sites_that_share_a_tag_are_purged_apart() {
    let site = |name: &str| {
        let mut rules = rules(BY_SLUG);
        rules.hosts = vec![format!("{name}.test")];
        (name.parse::<SiteName>().unwrap(), rules)
    };
    let world = World::with(vec![site("one"), site("two")], GatewayOptions::default());
    let get = |host| {
        let world = &world;
        async move { world.get_with("/a", &[("host", host)]).await }
    };
    get("one.test").await;
    get("two.test").await;
    world.purge_tag("posts");
    world.bust(Selection::whole_site(), Mode::Purge);
    assert!(!get("one.test").await.is_hit());
    assert!(get("TWO.test").await.is_hit());
    assert_eq!(get("three.test").await.status, 421);
}

#[tokio::test(start_paused = true)]
async fn a_url_purge_takes_every_spelling_query_and_companion() {
    let world = World::answering(&[CACHEABLE]);
    let urls = ["/a", "/a/", "/A", "//a", "/%61", "/a;v=1", "/a?x=1", "/a/_payload.json?b1", "/ab", "/a/b"];
    world.hits(&urls).await;
    world.bust(world.select(&[], &["https://site.test/a?y=2#top"], &[]), Mode::Purge);
    assert_eq!(world.hits(&urls).await, ["/ab", "/a/b"]);
}

#[tokio::test(start_paused = true)]
async fn a_prefix_with_a_slash_takes_its_folder_and_no_neighbour() {
    let world = World::answering(&[CACHEABLE]);
    let urls = ["/blog", "/Blog/a", "/_next/data/b1/blog/a.json", "/blogroll", "/"];
    world.hits(&urls).await;
    world.bust(world.select(&[], &[], &["/blog/"]), Mode::Purge);
    assert_eq!(world.hits(&urls).await, ["/blogroll", "/"]);
    world.bust(world.select(&[], &[], &["/blog"]), Mode::Purge);
    assert_eq!(world.hits(&urls).await, ["/"]);
    assert_eq!(world.counts(), [3, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_stale_bust_lets_the_old_page_answer_once_more() {
    let world = World::new(BY_SLUG);
    world.origin.answers(200, &[("etag", "\"same\"")]);
    world.get("/a").await;
    world.mark_stale("posts");
    let stale = world.get("/a").await;
    assert_eq!((stale.text(), stale.cache()), ("v1", "hit; ttl=-1"));
    assert_eq!(world.origin.last().header("if-none-match"), None, "a validator may not show the change");
    assert_eq!(world.get("/a").await.text(), "v2");
    assert_eq!(world.counts(), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_page_counts_once_for_the_first_bust_that_reached_it() {
    let world = World::new(BY_SLUG);
    world.hits(&["/a", "/b", "/c"]).await;
    world.purge_tag("post:a");
    world.purge_tag("posts");
    world.purge_tag("posts");
    // Refilled before the sweep: the old page still counts, and the new one stays.
    world.get("/b").await;
    let swept = world.swept();
    assert_eq!(swept.iter().map(|pages| pages.count).collect::<Vec<_>>(), [1, 2, 0]);
    assert_eq!(swept[1].sample, ["/b", "/c"]);
    assert_eq!(world.stored(), ["/b"]);
}

#[tokio::test(start_paused = true)]
async fn listing_count_and_store_agree_after_retagging_and_eviction() {
    let options = GatewayOptions { store_size: 64 << 10, ..GatewayOptions::default() };
    let world = World::with(vec![(SiteName::default(), rules(""))], options);
    world.origin.script(|seen| reply(seen, 200, &[CACHEABLE, ("xkey", ["red", "blue"][seen.number % 2])]));
    for round in 0..2 {
        for page in 0..101 {
            world.get(&format!("/{}", page * (round + 1) % 101)).await;
        }
        pass(61).await;
    }
    let (tags, stored) = (world.tags(), world.stored().len() as u64);
    assert!((20..101).contains(&stored), "{stored} pages");
    assert_eq!(tags[0].pages + tags[1].pages, stored);
    assert_eq!(tags[0].bytes + tags[1].bytes, world.gateway.store().held().1);

    let listed = world.gateway.store().pages(
        world.site().id,
        &purgeboard_isr::PageFilter { tag: "blue".parse().ok(), ..Default::default() },
        None,
        1_000,
    );
    assert_eq!(listed.unwrap().items.len() as u64, tags[0].pages);
    world.purge_tag("blue");
    assert_eq!(world.counts(), [tags[0].pages]);
    assert_eq!(world.tags(), [tags[1].clone()]);
}

#[tokio::test(start_paused = true)]
async fn paging_through_the_store_shows_each_page_once() {
    let world = World::answering(&[CACHEABLE, ("xkey", "all")]);
    let urls = ["/a", "/a?1", "/a?2", "/a/index.html", "/b", "/c"];
    world.hits(&urls).await;
    for tag in [None, Some("all".parse().unwrap())] {
        let (mut cursor, mut listed) = (None, Vec::new());
        loop {
            let window = world
                .gateway
                .store()
                .pages(
                    world.site().id,
                    &purgeboard_isr::PageFilter { tag: tag.as_ref().cloned(), ..Default::default() },
                    cursor.as_deref(),
                    2,
                )
                .unwrap();
            listed.extend(window.items.into_iter().map(|page| page.url));
            cursor = window.next;
            if cursor.is_none() {
                break;
            }
        }
        listed.sort_by_key(|url| urls.iter().position(|each| each == url));
        assert_eq!(listed, urls);
    }
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_stops_storing_serves_no_stored_page() {
    let world = World::new(BY_SLUG);
    world.get("/a").await;
    world.withdraw(&["/b"], &[]);
    world.get("/a").await;
    world.gateway.stop_storing();
    assert_eq!(world.hits(&["/a", "/a"]).await, [""; 0]);
    assert_eq!(world.get("/b").await.status, 404);
}

#[tokio::test(start_paused = true)]
async fn untagged_companions_and_prefetches_go_with_their_pages_tags() {
    const PREFETCH: [(&str, &str); 1] = [("next-router-segment-prefetch", "/_tree")];
    let world = World::new(r#"{ path = "/blog/{slug}", tags = ["slug:{slug}"] }"#);
    world.origin.script(|seen| {
        let headers = [CACHEABLE, ("vary", PREFETCH[0].0), ("xkey", "post:1")];
        reply(seen, 200, &headers[..if seen.url == "/blog/A" { 3 } else { 2 }])
    });
    let companions =
        ["/blog/A/_payload.json", "/_next/data/b1/blog/A.json", "/blog/A/index.html", "/blog/A/__data.json"];
    for (page_is_stored, tag) in [(false, "post:1"), (true, "post:1"), (true, "slug:A")] {
        world.bust(Selection::whole_site(), Mode::Purge);
        if page_is_stored {
            world.get("/blog/A").await;
        }
        world.hits(&companions).await;
        world.get_with("/blog/A?_rsc=1", &PREFETCH).await;
        world.purge_tag("other");
        assert!(!page_is_stored || world.stored().len() == 6);
        world.purge_tag(tag);
        assert_eq!(
            world.stored().iter().filter(|url| page_is_stored || **url != companions[2]).count(),
            0,
            "{tag}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn starting_afresh_at_a_lower_cursor_voids_pages_and_fetches_under_way() {
    let world = World::new(BY_SLUG);
    world.purge_tag("a");
    world.get("/stored").await;
    world.origin.hold();
    world.begin_get("/slow").await;
    world.gateway.start_afresh(model::Seq(0), &[]);
    world.origin.release().await;
    assert_eq!(world.hits(&["/stored", "/slow", "/slow"]).await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn no_page_answers_past_the_declared_horizon_not_even_through_a_304() {
    let world = World::answering(&[("cache-control", "s-maxage=10"), ("etag", "\"e\"")]);
    let horizon = &world.gateway.store().horizon;
    horizon.declare(std::time::Duration::from_secs(15));
    world.get("/a").await;
    assert_eq!(horizon.needed().as_secs(), 10);
    pass(11).await;
    world
        .origin
        .script(|seen| reply(seen, if seen.header("if-none-match").is_some() { 304 } else { 200 }, &[]));
    assert_eq!(world.get("/a").await.text(), "v1");
    pass(5).await;
    assert_eq!(world.get("/a").await.text(), "v3");
}
