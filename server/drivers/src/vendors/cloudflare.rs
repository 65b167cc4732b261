//! Cloudflare, by its purge API.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use http::{HeaderMap, StatusCode};
use isr::{KeyHeader, Rules};
use model::Layer;
use serde_json::json;
use url::Url;

use crate::{
    answer::{ANSWER_BYTES, Accepted, Answer, Failure},
    bucket::{Bucket, Rate},
    config::{ApiToken, TargetConfig},
    driver::{Call, Configured, Driver, Kind},
    origin_names::{HiddenTags, OriginNames, on_each_host},
    plan::{Item, Notice},
};

pub(super) const KIND: Kind = Kind {
    name: "cloudflare",
    keys: &["url", "zone", "token_env", "token_file", "plan", "origin_tags"],
    read,
};

const ITEMS_PER_CALL: usize = 100;
/// It can come with any status.
const RATE_LIMITED: i64 = 1_134;
/// Calls by tag or prefix, for the whole account.
const PLANS: &[(&str, Rate)] = &[
    ("free", Rate { burst: 25, one_per: Duration::from_secs(12) }),
    ("pro", Rate { burst: 25, one_per: Duration::from_millis(200) }),
    ("business", Rate { burst: 50, one_per: Duration::from_millis(100) }),
    ("enterprise", Rate { burst: 500, one_per: Duration::from_millis(20) }),
];

#[derive(PartialEq)]
struct Cloudflare {
    layer: Layer,
    api: Url,
    zone: String,
    token: ApiToken,
    hidden_tags: Option<HiddenTags>,
    bucket: Bucket,
}

fn read(config: &TargetConfig<'_>) -> Configured {
    Ok(Arc::new(Cloudflare {
        layer: config.layer,
        api: config.url(Some("https://api.cloudflare.com"))?,
        zone: config.id("zone")?,
        token: config.token()?,
        hidden_tags: HiddenTags::read(config, "Cache-Tag")?,
        bucket: Bucket::new(config.choice("plan", PLANS)?),
    }))
}

#[async_trait]
impl Driver for Cloudflare {
    fn key_header(&self) -> KeyHeader {
        KeyHeader::CacheTag
    }

    fn plan(&self, notice: &Notice, rules: &Rules) -> Vec<Item> {
        if self.layer == Layer::Edge {
            return notice.edge_keys();
        }
        let OriginNames { tags, urls, prefixes } = OriginNames::of(&notice.selection, rules);
        // Its purge by URL misses the page's other queries, so a URL goes as a prefix too.
        let paths: BTreeSet<_> = (urls.iter().map(|url| page_of(url)))
            .chain(prefixes.iter().map(|prefix| folder_of(prefix)))
            .collect();
        let paths = if paths.contains("/") {
            vec!["/".to_owned()]
        } else {
            paths.into_iter().map(str::to_owned).collect()
        };
        let prefixes = on_each_host(paths, rules).into_iter().map(|(host, path)| Item::Prefix { host, path });
        tags.into_iter().chain(prefixes).collect()
    }

    fn takes(&self, call: &[Item], _: &Item) -> bool {
        call.len() < ITEMS_PER_CALL
    }

    async fn send(&self, call: Call<'_>) -> Result<Accepted, Failure> {
        let name = |item: &Item| match item {
            Item::Key(tag) => Ok(tag.clone()),
            Item::Prefix { host: Some(host), path } => Ok(format!("{host}{path}")),
            Item::Prefix { host: None, .. } => Err(Failure::refusal(NEEDS_HOSTS)),
            _ => Err(Failure::foreign_plan()),
        };
        let names: Vec<_> = call.items.iter().map(name).collect::<Result<_, _>>()?;
        let field = if matches!(call.items, [Item::Key(_), ..]) { "tags" } else { "prefixes" };
        let url =
            format!("{}/client/v4/zones/{}/purge_cache", self.api.as_str().trim_end_matches('/'), self.zone);
        let request = call.client.post(url).bearer_auth(self.token.reveal()).json(&json!({ field: names }));
        let answer = Answer::to(request, ANSWER_BYTES).await?;

        let body = answer.json();
        if answer.status.is_success() && body["success"] == true {
            return Ok(Accepted { pause: self.bucket.spend(Instant::now()) });
        }
        let words = body["errors"][0]["message"].as_str().unwrap_or("it did not report success");
        let failure = answer.failure_saying(words, self.token.reveal());
        let mut errors = body["errors"].as_array().into_iter().flatten();
        if answer.status == StatusCode::TOO_MANY_REQUESTS || errors.any(|error| error["code"] == RATE_LIMITED)
        {
            let refill = self.bucket.found_empty(Instant::now());
            return Err(Failure {
                is_refusal: false,
                retry_after: failure.retry_after.or(Some(refill)),
                ..failure
            });
        }
        Err(failure)
    }

    fn shows_in(&self, answer: &HeaderMap) -> Option<bool> {
        Some(answer.contains_key("cf-cache-status"))
    }

    fn blind_spot(&self, rules: &Rules) -> Option<String> {
        let knows_no_host = self.layer == Layer::Upstream && rules.keep_host && rules.hosts.is_empty();
        (knows_no_host.then(|| NEEDS_HOSTS.to_owned()))
            .or_else(|| self.hidden_tags.as_ref().map(HiddenTags::advice))
    }
}

const NEEDS_HOSTS: &str = "cloudflare purges a URL by its host: give the site `hosts`";

/// As a prefix, it takes every query and the companions beneath it.
fn page_of(url: &str) -> &str {
    let page = url.split('?').next().unwrap_or_default().trim_end_matches('/');
    if page.is_empty() { "/" } else { page }
}

/// Nothing then depends on whether Cloudflare lets a prefix end within a segment.
fn folder_of(prefix: &str) -> &str {
    &prefix[..prefix.rfind('/').map_or(0, |slash| slash + 1)]
}
