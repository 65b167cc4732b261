//! An address means what a person means by it.

use model::Mode;

use crate::world::*;

#[tokio::test(start_paused = true)]
async fn a_pasted_address_blocks_the_page_that_it_shows() {
    for (pasted, recorded, asked) in [
        ("/blog/a?srsltid=x&mc_cid=1", "/blog/a", "/blog/a"),
        ("/blog/a\u{200b}", "/blog/a", "/blog/a"),
        ("\u{feff}\u{202a}https://site.test/blog/\u{ad}a%E2%80%8E\u{a0}", "/blog/a", "/blog/a"),
        ("/?p=5\u{200d}&fbclid=1", "/?p=5", "/?p=5"),
        ("/cafe\u{301}", "/cafe\u{301}", "/caf%C3%A9"),
        ("/caf%C3%A9", "/caf%C3%A9", "/cafe%CC%81"),
        ("/\u{645}\u{200c}\u{62e}", "/\u{645}\u{200c}\u{62e}", "/%D9%85%E2%80%8C%D8%AE"),
        ("/a/__data.json?x-sveltekit-invalidated=01", "/a/__data.json?x-sveltekit-invalidated=01", "/a"),
        ("/a%2Ab", "/a%2Ab", "/a*b"),
    ] {
        let world = World::new("");
        assert_eq!(world.select(&[], &[pasted], &[]).urls[0].as_str(), recorded);
        world.withdraw(&[pasted], &[]);
        assert_eq!(world.get(asked).await.status, 404, "{pasted:?}");
    }
}

const COMPANIONS: [(&str, &[&str]); 5] = [
    (
        "/blog/a",
        &[
            "/blog/a/__data.json?x-sveltekit-invalidated=01",
            "/blog/a.data",
            "/blog/a.rsc",
            "/blog/a/index.txt?_rsc=1",
            "/blog/a.txt?_rsc=1",
            "/blog/a.html",
            "/blog/a/__next._full.txt",
            "/blog/a.segments/_tree.segment.rsc",
            "/_next/data/b1/en-US/blog/a.json",
            "/blog/a/q-data.json",
            "/blog/a/index.pageContext.json",
            "/page-data/blog/a/page-data.json",
            "/blog/_next/data/b1/a.json",
        ],
    ),
    ("/", &["/__data.json", "/_root.data", "/page-data/index/page-data.json"]),
    (
        "/up/a.jpg",
        &[
            "/_next/image?url=%2Fup%2Fa.jpg&w=640",
            "/base/_next/image/?w=64&url=https%3A%2F%2Fsite.test%2Fup%2FA.jpg%3Fv%3D2",
            "/_image?href=/up/a.jpg",
            "/_ipx/w_640/up/a.jpg",
            "/cdn-cgi/image/width=80/up/a.jpg",
            "/cdn-cgi/image/width=80/https://site.test/up/a.jpg",
            "/up/a.jpg.webp",
        ],
    ),
    (
        "/wp-content/uploads/a.jpg",
        &[
            "/wp-content/uploads/a-300x200.jpg",
            "/wp-content/uploads/a-scaled.jpg.webp",
            "/_next/image?url=/wp-content/uploads/a-300x200.jpg",
        ],
    ),
    ("/sites/default/files/a.png", &["/sites/default/files/styles/large/public/a.png.webp?itok=x"]),
];

const NEIGHBOURS: [&str; 6] = [
    "/blog/ab/__data.json",
    "/blog/a.txt",
    "/up/a-300x200.jpg",
    "/wp-content/uploads/a-2.jpg",
    "/_next/image?url=%2Fup%2Fb.jpg&w=640",
    "/_next/image?url=https://other.test/",
];

#[tokio::test(start_paused = true)]
async fn data_files_and_resized_images_go_with_their_page_and_nothing_else_does() {
    for (page, companions) in COMPANIONS {
        let world = World::new(TTL);
        let urls = [companions, &NEIGHBOURS].concat();
        world.hits(&urls).await;
        world.bust(world.select(&[], &[page], &[]), Mode::Purge);
        assert_eq!(world.hits(&urls).await, NEIGHBOURS);
        world.withdraw(&[page], &[]);
        for url in urls {
            assert_eq!(
                world.get(url).await.status,
                if companions.contains(&url) { 404 } else { 200 },
                "{url}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn tombstones_with_queries_are_told_apart_and_lifted_one_by_one() {
    let world = World::new("");
    let blocked = async |urls: [&'static str; 4]| {
        let answers = futures_util::future::join_all(urls.map(|url| world.get(url))).await;
        answers.iter().map(|got| got.status == 404).collect::<Vec<_>>()
    };
    let urls = ["/?a=1", "/?c=3&x=0&a=1", "/?b=2&c=3", "/?c=3"];
    let wide = world.withdraw(&["/?a=1"], &[]);
    let narrow = world.withdraw(&["/?a=1&c=3", "/?c=3&b=2&b=2"], &[]);
    assert_eq!(blocked(urls).await, [true, true, true, false]);
    world.restore(wide);
    assert_eq!(blocked(urls).await, [false, true, true, false]);
    world.restore(narrow);
    assert_eq!(blocked(urls).await, [false; 4]);
}

#[tokio::test(start_paused = true)]
async fn naming_what_may_be_a_thing_of_its_own_leaves_the_page_up() {
    let world = World::new("");
    world
        .withdraw(&["/_next/image?url=https%3A%2F%2Fcdn.test%2Flogo.png&w=64", "/index.txt", "/a.html"], &[]);
    for url in ["/logo.png", "/_next/image?url=%2Flogo.png", "/", "/a"] {
        assert_eq!(world.get(url).await.status, 200, "{url}");
    }
    assert_eq!(world.get("/_next/image?w=640&url=https://cdn.test/logo.png").await.status, 404);
}

#[tokio::test(start_paused = true)]
async fn a_data_file_takes_no_tags_from_a_redirect_or_from_another_query() {
    for (other, data) in [("/a", "/a/__data.json"), ("/b?page=1", "/b/__data.json?page=2")] {
        let world = World::new(TTL);
        world.origin.script(|seen| match seen.url.as_str() {
            "/a" => reply(seen, 308, &[("location", "/a/"), ("xkey", "other")]),
            "/b?page=1" => reply(seen, 200, &[("xkey", "other")]),
            _ => reply(seen, 200, &[]),
        });
        world.hits(&[other, data]).await;
        world.purge_tag("post");
        assert_eq!(world.stored(), [other]);
    }
}
