use model::Mode;
use purgeboard_isr::{RouteConfig, Routes, diff_routes};

use crate::world::*;

const STALE: &str = r#"{ path = "/{*rest}", ttl = "60s", tags = ["all"] }"#;
const PURGE: &str = r#"{ path = "/{*rest}", ttl = "60s", tags = ["all"], on_invalidate = "purge" }"#;

#[tokio::test(start_paused = true)]
async fn a_path_with_no_route_follows_the_origin() {
    let world = World::new(r#"{ path = "/blog/{slug}", ttl = "1h" }"#);
    assert_eq!(world.get("/about").await.cache(), "fwd=uri-miss; fwd-status=200; detail=no-lifetime");
    world.origin.answers(200, &[("cache-control", "max-age=10")]);
    assert_eq!(world.hits(&["/about", "/about"]).await, ["/about"]);
    pass(10).await;
    assert_eq!(world.get("/about").await.cache(), "fwd=stale; fwd-status=200; stored");
}

#[tokio::test(start_paused = true)]
async fn route_tags_take_path_parameters_and_join_the_origins() {
    let world = World::new(
        r#"{ path = "/{locale}/blog/{slug}", ttl = "1m", tags = ["post:{slug}", "in:{locale}"] }"#,
    );
    world.origin.answers(200, &[("xkey", "own")]);
    world.get("//de/./blog/a%20b/").await;
    assert_eq!(
        world.tags().into_iter().map(|row| row.tag).collect::<Vec<_>>(),
        ["in:de", "own", "post:a%20b"]
    );
}

#[tokio::test(start_paused = true)]
async fn past_its_ttl_a_page_is_served_stale_while_one_fetch_renews_it() {
    let world = World::new(STALE);
    let fresh = world.get("/").await;
    assert_eq!(fresh.header("cache-control"), Some("max-age=0, s-maxage=60, stale-if-error=86400"));
    pass(65).await;
    world.origin.hold();
    for _ in 0..3 {
        let stale = world.get("/").await;
        assert_eq!((stale.text(), stale.cache()), ("v1", "hit; ttl=-6"));
        assert_eq!(stale.header("cache-control"), Some("max-age=0, s-maxage=0"));
    }
    world.origin.release().await;
    assert_eq!((world.get("/").await.text(), world.origin.count()), ("v2", 2));
}

#[tokio::test(start_paused = true)]
async fn on_a_purge_route_a_stale_bust_deletes_every_variant() {
    let world = World::new(PURGE);
    world.origin.script(|seen| {
        reply(seen, if seen.url == "/gone" { 404 } else { 200 }, &[("vary", "accept-language")])
    });
    world.hits(&["/a", "/a?page=2", "/gone"]).await;
    world.get_with("/a", &[("accept-language", "de")]).await;
    world.mark_stale("all");
    assert_eq!(world.counts(), [4]);
    assert_eq!(world.get("/a").await.text(), "v5");
}

#[tokio::test(start_paused = true)]
async fn a_purge_route_tells_the_edge_what_is_left_and_never_serves_stale() {
    let world = World::new(PURGE);
    world
        .origin
        .answers(200, &[("cache-control", "s-maxage=300, stale-while-revalidate=999"), ("expires", "0")]);
    world.get("/a").await;
    pass(20).await;
    let got = world.get("/a").await;
    assert_eq!(got.header("cache-control"), Some("max-age=0, s-maxage=39"));
    assert_eq!((got.header("age"), got.header("expires")), (None, None));
    pass(40).await;
    assert_eq!(world.get("/a").await.text(), "v2");
}

#[tokio::test(start_paused = true)]
async fn past_max_stale_a_page_is_dropped_before_the_fetch() {
    let world = World::new(r#"{ path = "/a", ttl = "60s", max_stale = "30s" }"#);
    assert_eq!(
        world.get("/a").await.header("cache-control"),
        Some("max-age=0, s-maxage=60, stale-if-error=30")
    );
    world.origin.answers(500, &[]);
    pass(89).await;
    assert_eq!(world.get("/a").await.text(), "v1");
    pass(2).await;
    assert_eq!(world.get("/a").await.status, 500);
    assert!(world.stored().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_unbounded_route_serves_stale_after_a_year() {
    let world = World::new(r#"{ path = "/a", ttl = "1s", max_stale = "unbounded" }"#);
    world.get("/a").await;
    pass(365 * 86_400).await;
    assert_eq!(world.get("/a").await.text(), "v1");
}

#[tokio::test(start_paused = true)]
async fn an_origins_own_window_is_capped_at_a_day() {
    let world = World::answering(&[("cache-control", "s-maxage=300, stale-while-revalidate=31535700")]);
    let got = world.get("/a").await;
    assert_eq!(got.header("cache-control"), Some("max-age=0, s-maxage=300, stale-if-error=86400"));
    world.get("/b").await;
    pass(86_600).await;
    assert!(world.get("/a").await.is_hit());
    pass(200).await;
    assert!(!world.get("/b").await.is_hit());
}

#[tokio::test(start_paused = true)]
async fn browsers_get_no_stale_window_that_was_meant_for_shared_caches() {
    for (given, sent) in [
        ("s-maxage=60, stale-while-revalidate=600", "max-age=0, s-maxage=60, stale-if-error=600"),
        ("max-age=60, stale-while-revalidate=600", "max-age=60, stale-while-revalidate=600"),
    ] {
        assert_eq!(
            World::answering(&[("cache-control", given)]).get("/a").await.header("cache-control"),
            Some(sent)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn only_listed_parameters_are_keyed_and_reach_the_origin() {
    let world = World::new(r#"{ path = "/list", ttl = "1m", query = ["sort", "page"] }"#);
    assert_eq!(world.get("/list?sort=a;x=1&utm_source=x&page=2&from=x&_rsc=h").await.status, 200);
    assert_eq!(world.origin.last().url, "/list?_rsc=h&page=2&sort=a%3Bx=1");
    assert!(world.get("/list?page=2&_rsc=h&sort=a;x=1&from=y&fbclid=z&to=z").await.is_hit());
    assert!(!world.get("/list?page=3").await.is_hit());
    let usage = world.site().rules().routes.all().next().unwrap().usage();
    assert_eq!(usage.dropped_parameters, [("from".to_owned(), 2), ("to".to_owned(), 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_query_list_keeps_repeated_values_and_what_asks_for_another_form() {
    let world = World::new(r#"{ path = "/{*rest}", ttl = "1m", query = ["colour"] }"#);
    for (asked, sent) in [
        ("/a?colour=red&x=1&colour=blue", "/a?colour=red&colour=blue"),
        ("/a?colour=blue&colour=red", "/a?colour=blue&colour=red"),
        ("/a?colour%5B%5D=red&colour[]=blue", "/a?colour%5B%5D=red&colour[]=blue"),
        ("/a/__data.json?x-sveltekit-invalidated=01&x=1", "/a/__data.json?x-sveltekit-invalidated=01"),
        ("/a?_data=routes%2Fa", "/a?_data=routes%2Fa"),
        ("/?rest_route=/wp/v2/posts", "/?rest_route=/wp/v2/posts"),
        ("/_next/image?url=%2Fa.jpg&w=64&q=75", "/_next/image?url=%2Fa.jpg&w=64&q=75"),
    ] {
        assert!(!world.get(asked).await.is_hit(), "{asked}");
        assert_eq!(world.origin.last().url, sent);
    }
}

#[test]
fn a_query_list_that_would_take_an_apis_parameters_is_found() {
    let found = |routes| rules(routes).routes.overreaching();
    assert_eq!(
        found(r#"{ path = "/{y}/{m}/{d}/{slug}", query = [] }"#),
        [(0, "/wp-json/wp/v2/posts?page=2")]
    );
    assert_eq!(found(r#"{ path = "/{y}/{m}/{d}/{slug}" }, { path = "/search", query = ["q"] }"#), []);
}

#[tokio::test(start_paused = true)]
async fn with_no_query_list_the_whole_string_is_the_key() {
    let world = World::new(STALE);
    assert_eq!(world.hits(&["/a?x=1&y=2", "/a?y=2&x=1", "/a?x=1&y=2"]).await.len(), 1);
    assert_eq!(world.site().rules().routes.all().next().unwrap().usage().stored_with_query, 2);
}

#[tokio::test(start_paused = true)]
async fn a_ttl_stores_only_statuses_that_describe_the_page() {
    let world = World::new(STALE);
    world.origin.script(|seen| reply(seen, seen.url[1..].parse().unwrap(), &[CACHEABLE]));
    let urls = [
        "/200", "/203", "/204", "/301", "/308", "/404", "/410", "/302", "/307", "/400", "/403", "/429",
        "/500",
    ];
    world.hits(&urls).await;
    assert_eq!(world.hits(&urls).await, urls[..7]);
}

#[tokio::test(start_paused = true)]
async fn a_404_lives_a_minute_unless_its_route_says_otherwise() {
    let world =
        World::new(r#"{ path = "/ttl", ttl = "1h" }, { path = "/kept", ttl = "1h", not_found_ttl = "1h" }"#);
    world.origin.answers(404, &[("cache-control", "s-maxage=3600, stale-while-revalidate=3600")]);
    assert_eq!(world.get("/plain").await.header("cache-control"), Some("max-age=0, s-maxage=60"));
    let urls = ["/plain", "/ttl", "/kept"];
    world.hits(&urls).await;
    pass(60).await;
    assert_eq!(world.hits(&urls).await, ["/kept"]);
}

#[tokio::test(start_paused = true)]
async fn a_fetch_under_replaced_rules_is_not_stored() {
    let world = World::new(STALE);
    world.origin.hold();
    world.begin_get("/a").await;
    world.site().replace_rules(rules(PURGE));
    world.origin.release().await;
    assert!(world.stored().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_changed_route_reaches_every_page_that_it_can_match() {
    for (path, url) in [
        ("/blog/{slug}", "/Blog/a"),
        ("/docs/{*rest}", "/docs"),
        ("/pricing", "/pricing/"),
        ("/{locale}/a", "/de/a"),
    ] {
        let manifest = |ttl| rules(&format!(r#"{{ path = "{path}", ttl = "{ttl}" }}"#)).routes.manifest();
        let reach = diff_routes(&manifest("1m"), &manifest("2m")).remove(0).reach();
        let world = World::answering(&[CACHEABLE]);
        world.get(url).await;
        world.bust(world.select(&[], &[], &[&reach.to_string()]), Mode::Purge);
        assert_eq!(world.counts(), [1], "{path}");
    }
}

#[test]
fn a_route_that_cannot_work_is_refused_with_its_fix() {
    for (route, fix) in [
        ("path = '/a'\nttl = '1m'\non_invalidate = 'purge'", "needs both `tags` and `ttl`"),
        ("path = '/a'\ntags = ['t']\non_invalidate = 'purge'", "needs both `tags` and `ttl`"),
        ("path = '/a'\nmax_stale = '1m'", "add `ttl`"),
        ("path = '/{slug}'\ntags = ['post:{id}']", "{id}, which is not a parameter"),
        ("path = '/a'\ntags = ['a, b']", "list tags one by one"),
        ("path = '/blog/*'", "{*rest}"),
        ("path = '/blog/:slug'", "{slug}"),
        ("path = 'blog'", "starts with `/`"),
    ] {
        let config: RouteConfig = toml::from_str(route).unwrap();
        let (_, error) = Routes::new(vec![config], None).err().expect(route);
        assert!(error.contains(fix), "{error}");
    }
}
