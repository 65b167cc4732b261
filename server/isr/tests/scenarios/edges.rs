use model::SiteName;
use names::{Selection, purge_keys};
use purgeboard_isr::{GatewayOptions, KeyHeader};

use crate::world::*;

fn behind_edges() -> World {
    let mut rules = rules("");
    rules.edges = vec![KeyHeader::Xkey, KeyHeader::CacheTag];
    World::with(vec![(SiteName::default(), rules)], GatewayOptions::default())
}

#[tokio::test(start_paused = true)]
async fn whatever_purges_a_page_here_names_one_of_its_keys_at_the_edge() {
    let (world, long) = (behind_edges(), "x".repeat(900));
    // The second is not stored here, but an edge may be told to keep it anyway.
    for lifetime in ["s-maxage=60", "public"] {
        world.origin.answers(
            200,
            &[("cache-control", lifetime), ("cache-tag", &format!("Post:%D7%A7, a b, {long}"))],
        );
        let got = world.get(&format!("/Blog/a/b/c/d/e/_payload.json?{}", lifetime.len())).await;
        let keys: Vec<&str> = got.header("xkey").unwrap().split(' ').collect();
        assert_eq!(got.header("cache-tag").unwrap(), keys.join(","));
        assert!(
            keys.iter().all(|key| key.len() <= 256
                && key.bytes().all(|b| b.is_ascii_graphic() && !b.is_ascii_uppercase()))
        );

        let reaches = |site: &str, selection| {
            purge_keys(&site.parse().unwrap(), &selection).iter().any(|key| keys.contains(&key.as_str()))
        };
        for tag in ["Post:ק", "a%20b", &long] {
            assert!(reaches("default", world.select(&[tag], &[], &[])), "{tag}");
        }
        for prefix in ["/", "/bl", "/blog/", "/blog/a/b/c/d/e/"] {
            assert!(reaches("default", world.select(&[], &[], &[prefix])), "{prefix}");
        }
        assert!(reaches("default", world.select(&[], &["/blog/a/b/c/d/e?x=1"], &[])));
        assert!(reaches("default", Selection::whole_site()) && !reaches("other", Selection::whole_site()));
        assert!(!reaches("default", world.select(&["post:ק"], &["/blog/a"], &["/shop/"])));
    }
}

#[tokio::test(start_paused = true)]
async fn a_page_whose_keys_exceed_an_edges_limit_is_kept_from_it() {
    let world = behind_edges();
    let tags: Vec<_> = (0..1_000).map(|n| n.to_string()).collect();
    world.origin.answers(200, &[CACHEABLE, ("xkey", &tags.join(" "))]);
    world.get("/a").await;
    let hit = world.get("/a").await;
    assert_eq!(
        (hit.is_hit(), hit.header("cache-control"), hit.header("xkey")),
        (true, Some("private, no-store"), None)
    );
}

#[tokio::test(start_paused = true)]
async fn an_answer_carries_the_cursor_at_which_it_was_fetched() {
    let world = behind_edges();
    world.origin.answers(200, &[CACHEABLE, ("purgeboard-stamp", "999")]);
    world.purge_tag("a");
    world.get("/a").await;
    world.purge_tag("b");
    assert_eq!(world.get("/a").await.headers.get_all("purgeboard-stamp").iter().collect::<Vec<_>>(), ["1"]);
}

#[tokio::test(start_paused = true)]
async fn what_the_gateway_would_not_share_an_edge_may_not_keep() {
    let (cookie, nobody) = (("cookie", "sid=A"), ("accept", "*/*"));
    let cases: [(_, &[_]); 11] = [
        (cookie, &[]),
        (cookie, &[("cache-control", "no-cache")]),
        (cookie, &[PUBLIC, ("vary", "Cookie")]),
        (cookie, &[CACHEABLE, ("cdn-cache-control", "max-age=60"), ("surrogate-control", "max-age=60")]),
        (("x-api-key", "a"), &[PUBLIC]),
        (("cookie", "X-Magento-Vary=trade"), &[PUBLIC]),
        (nobody, &[]),
        (nobody, &[("cache-control", "no-store")]),
        (nobody, &[("cache-control", "no-cache"), ("etag", "\"e\"")]),
        (nobody, &[CACHEABLE, ("set-cookie", "sid=A")]),
        (nobody, &[CACHEABLE, ("vary", "accept-language")]),
    ];
    for (request, answer) in cases {
        let world = behind_edges();
        world.origin.answers(200, answer);
        let got = world.get_with("/a", &[request]).await;
        assert_eq!(got.header("cache-control"), Some("private, no-store"), "{request:?} {answer:?}");
        assert_eq!((got.header("cdn-cache-control"), got.header("surrogate-control")), (None, None));
    }
}

#[tokio::test(start_paused = true)]
async fn an_edge_keeps_the_variants_that_it_can_tell_apart() {
    let lifetime = async |edge, url, vary, request: &[_]| {
        let world = World::ruled("", |rules| rules.edges = vec![edge]);
        world.origin.answers(200, &[CACHEABLE, ("vary", vary)]);
        world.get_with(url, request).await.header("cache-control") == Some(CACHEABLE.1)
    };
    assert!(lifetime(KeyHeader::Xkey, "/a", "accept-language", &[]).await);
    assert!(lifetime(KeyHeader::CacheTag, "/a", "rsc, accept-encoding", &[]).await);
    assert!(lifetime(KeyHeader::CacheTag, "/a?_rsc=1", "rsc", &[("rsc", "1")]).await);
    assert!(!lifetime(KeyHeader::CacheTag, "/a", "rsc", &[("rsc", "1")]).await);
}

#[tokio::test(start_paused = true)]
async fn a_signed_in_visitors_browser_still_keeps_static_files() {
    for cookie in ["sid=A", "wordpress_logged_in_x=1"] {
        let world = behind_edges();
        world.origin.answers(200, &[PUBLIC, ("content-type", "text/css")]);
        let got = world.get_with("/a.css", &[("cookie", cookie)]).await;
        assert_eq!(got.header("cache-control"), Some("private, max-age=60"));
    }
}
