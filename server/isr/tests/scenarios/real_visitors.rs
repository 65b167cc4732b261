//! What browsers, CDNs and campaigns add to a request costs no hit.

use model::CostKind;
use names::{NameList, TRACKING_PARAMETERS};
use purgeboard_isr::{CookieLists, CookieRules, full};

use crate::world::*;

#[tokio::test(start_paused = true)]
async fn consent_analytics_and_load_balancer_cookies_do_not_count() {
    let world = World::new(TTL);
    world.get("/a").await;
    for name in
        "OptanonConsent euconsent-v2 _chartbeat2 AWSALB AWSALBCORS CookieConsent _ttp didomi_token GCLB"
            .split(' ')
    {
        assert!(world.get_with("/a", &[("cookie", &format!("_ga=1; {name}=x"))]).await.is_hit(), "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_headers_of_browsers_cdns_and_load_balancers_cost_no_hit() {
    let names = "sec-ch-ua-platform sec-fetch-user sec-gpc dnt priority upgrade-insecure-requests referer origin \
        accept-language x-requested-with x-client-data cf-ray cf-ipcountry cf-connecting-ip cdn-loop via x-amzn-trace-id \
        x-amz-cf-id cloudfront-viewer-country fastly-client-ip x-timer x-varnish akamai-origin-hop x-azure-ref \
        x-cloud-trace-context x-request-id x-correlation-id traceparent sentry-trace baggage x-b3-spanid x-forwarded-port \
        x-envoy-external-address fly-request-id x-real-ip x-scheme x-client-port x-azure-clientip";
    let headers: Vec<_> =
        names.split_whitespace().map(|name| (name, "app.8c1f2e3d4b5a69788796a5b4")).collect();
    let world = World::new(TTL);
    world.get_with("/a", &headers).await;
    assert_eq!((world.get_with("/a", &headers).await.text(), world.origin.count()), ("v1", 1));
}

#[tokio::test(start_paused = true)]
async fn cookies_that_a_site_says_do_not_matter_still_reach_the_pages_that_need_them() {
    for lists in [
        CookieLists { only: Some(strings(&["sid"])), ..CookieLists::default() },
        CookieLists { ignore: Some(strings(&["*"])), ..CookieLists::default() },
    ] {
        let world = World::ruled(TTL, |rules| rules.cookies = CookieRules::new(lists));
        world.origin.script(|seen| {
            let lifetime =
                if seen.url == "/a" { "max-age=0" } else { "no-cache, must-revalidate, max-age=0" };
            reply_with(
                200,
                &[("cache-control", lifetime)],
                full(seen.header("cookie").unwrap_or("").to_owned()),
            )
        });
        let reset = [("cookie", "wp-resetpass-1=key")];
        assert_eq!(world.get_with("/wp-login.php?action=rp", &reset).await.text(), reset[0].1);
        assert_eq!(world.origin.count(), 1);
        world.get_with("/a", &reset).await;
        let second = world.get_with("/a", &[("cookie", "theme=dark")]).await;
        assert_eq!((second.is_hit(), second.text()), (true, ""));
        assert!(!world.get_with("/a", &[("cookie", "wordpress_logged_in_1=x")]).await.is_hit());
    }
}

#[tokio::test(start_paused = true)]
async fn tracking_parameters_are_out_of_the_key_and_out_of_the_shared_fetch() {
    let world = World::new(TTL);
    for query in [
        "fbclid=1&page=2",
        "page=2&fbclid=2",
        "page=2&UTM_Source=x&amp;utm_medium=y",
        "srsltid=x&page=2&gclid",
    ] {
        assert_eq!(world.get(&format!("/a?{query}")).await.text(), "v1", "{query}");
    }
    assert_eq!(world.origin.last().url, "/a?page=2");
}

#[tokio::test(start_paused = true)]
async fn a_page_that_is_not_shared_gets_its_tracking_parameters_and_cookies_from_then_on() {
    let world = World::answering(&[("cache-control", "private")]);
    for _ in 0..3 {
        world.get_with("/a?utm_source=x", &[("cookie", "_ga=1")]).await;
        pass(20).await;
    }
    let seen = world.origin.last();
    assert_eq!(
        (seen.number, seen.url.as_str(), seen.header("cookie")),
        (3, "/a?utm_source=x", Some("_ga=1"))
    );
    world.origin.answers(200, &[CACHEABLE]);
    world.get_with("/a?utm_source=x", &[("cookie", "_ga=1")]).await;
    assert_eq!((world.get("/a").await.text(), world.origin.last().url.as_str()), ("v5", "/a"));
}

#[tokio::test(start_paused = true)]
async fn a_sites_own_list_of_parameters_holds_for_keys_and_tombstones_alike() {
    let world = World::ruled(TTL, |rules| {
        rules.ignore_parameters = NameList::new(strings(&["ref"]), TRACKING_PARAMETERS)
    });
    assert_eq!(world.hits(&["/a", "/a?ref=x", "/a?utm_content=1"]).await, ["/a?ref=x"]);
    world.withdraw(&["/a?ref=x", "/b?utm_content=1"], &[]);
    world.site().replace_rules(rules(TTL));
    for (url, status) in [("/a", 404), ("/b?utm_content=1", 404), ("/b?utm_content=2", 200)] {
        assert_eq!(world.get(url).await.status, status, "{url}");
    }
}

#[tokio::test(start_paused = true)]
async fn what_costs_hits_is_named_with_the_line_that_mends_it() {
    let world = World::new(TTL);
    for visitor in 0..3 {
        world.get_with("/a", &[("cookie", "_ga=1; theme=dark; PHPSESSID=1")]).await;
        world.get_with("/a", &[("x-lb-node", "7")]).await;
        world.hits(&[&format!("/b?from={visitor}&page=1"), "/b?from=0&page=1"]).await;
        world.get(&format!("/{visitor}.css?ver=1")).await;
    }
    let costs = world.site().usage(world.gateway.store().size(world.site().id)).costs;
    let costs: Vec<_> =
        costs.iter().map(|cost| (cost.kind, cost.name.as_str(), cost.misses, cost.fix.as_deref())).collect();
    assert_eq!(
        costs,
        [
            (CostKind::Cookie, "PHPSESSID", 3, None),
            (CostKind::Cookie, "theme", 3, Some(r#"ignore_cookies = ["@defaults", "theme"]"#)),
            (CostKind::Header, "x-lb-node", 3, Some(r#"ignore_headers = ["x-lb-node"]"#)),
            (CostKind::Parameter, "from", 2, Some(r#"ignore_parameters = ["@defaults", "from"]"#)),
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn an_origin_that_turns_away_a_shared_fetch_gets_the_request_as_it_came() {
    for (status, location) in [(403, ""), (302, "/consent?next=%2Fa")] {
        for (url, cookie) in [("/a", "aws-waf-token=1"), ("/a?utm_source=signed", "")] {
            let world = World::new(TTL);
            world.origin.script(move |seen| match seen.url == "/a" && seen.header("cookie").is_none() {
                true => reply(seen, status, &[("location", location)]),
                false => reply(seen, 200, &[]),
            });
            for _ in 0..2 {
                assert_eq!(world.get_with(url, &[("cookie", cookie)]).await.status, 200);
            }
            assert_eq!(world.get("/a").await.status, status);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_page_that_varies_on_cookies_is_not_read_with_one_that_was_only_left_off_a_list() {
    let lists = CookieLists { only: Some(strings(&["sid"])), ..CookieLists::default() };
    let world = World::ruled(TTL, |rules| rules.cookies = CookieRules::new(lists));
    world.origin.answers(200, &[("vary", "cookie")]);
    world.get("/reset").await;
    assert!(!world.get_with("/reset", &[("cookie", "key=1")]).await.is_hit());
}
