//! Fastly, by its purge API.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use chrono::Utc;
use http::{HeaderMap, StatusCode};
use isr::{Rules, parse_duration};
use model::Layer;
use serde_json::json;
use url::Url;

use crate::{
    answer::{ANSWER_BYTES, Accepted, Answer, Failure, LONGEST_PAUSE, list_members},
    config::{ApiToken, TargetConfig},
    driver::{Call, Configured, Driver, Kind},
    origin_names::{HiddenTags, OriginNames},
    plan::{Item, Notice},
};

pub(super) const KIND: Kind = Kind {
    name: "fastly",
    keys: &["url", "service", "token_env", "token_file", "origin_tags", "purge_all_takes"],
    read,
};

const KEYS_PER_CALL: usize = 256;
const KEY_BYTES: usize = 1_024;
const PURGE_ALL_TAKES: Duration = Duration::from_secs(120);
/// For so long, one of its caches can refill from a shield that is not yet purged.
const SHIELD_LAG: Duration = Duration::from_secs(2);
const SHIELD_LAG_OF_PURGE_ALL: Duration = Duration::from_secs(30);
/// With fewer calls left than this, they are spread over the time until the limit is reset.
const FEW_CALLS: u32 = 100;

#[derive(PartialEq)]
struct Fastly {
    layer: Layer,
    api: Url,
    service: String,
    token: ApiToken,
    hidden_tags: Option<HiddenTags>,
    purge_all_takes: Duration,
}

fn read(config: &TargetConfig<'_>) -> Configured {
    let purge_all_takes = (config.text("purge_all_takes"))
        .map_or(Some(PURGE_ALL_TAKES), |text| parse_duration(text).ok())
        .filter(|time| *time <= LONGEST_PAUSE);
    Ok(Arc::new(Fastly {
        layer: config.layer,
        api: config.url(Some("https://api.fastly.com"))?,
        service: config.id("service")?,
        token: config.token()?,
        hidden_tags: HiddenTags::read(config, "Surrogate-Key")?,
        purge_all_takes: purge_all_takes
            .ok_or("`purge_all_takes` is a duration of at most 1h, as in \"2m\"")?,
    }))
}

#[async_trait]
impl Driver for Fastly {
    fn plan(&self, notice: &Notice, rules: &Rules) -> Vec<Item> {
        if self.layer == Layer::Edge {
            return notice.edge_keys();
        }
        let OriginNames { mut tags, urls, prefixes } = OriginNames::of(&notice.selection, rules);
        // No page is stored under a longer spelling, and one would have the whole call refused.
        tags.retain(|tag| tag.key().is_some_and(|key| key.len() <= KEY_BYTES));
        // Its purge by URL misses the page's other queries, and it has none by prefix.
        if urls.is_empty() && prefixes.is_empty() { tags } else { vec![Item::Everything] }
    }

    fn takes(&self, call: &[Item], next: &Item) -> bool {
        next.key().is_some() && call.len() < KEYS_PER_CALL
    }

    async fn send(&self, call: Call<'_>) -> Result<Accepted, Failure> {
        let post = |action: &str| {
            let url =
                format!("{}/service/{}/{action}", self.api.as_str().trim_end_matches('/'), self.service);
            call.client
                .post(url)
                .header("fastly-key", self.token.reveal())
                .header("accept", "application/json")
        };
        let keys: Vec<_> = call.items.iter().filter_map(Item::key).collect();
        let request = match call.items {
            [Item::Everything] => post("purge_all"),
            [Item::Key(_), ..] => post("purge").json(&json!({ "surrogate_keys": keys })),
            _ => return Err(Failure::foreign_plan()),
        };
        let answer = Answer::to(request, ANSWER_BYTES).await?;
        if !answer.status.is_success() {
            let failure = answer.failure_saying(&String::from_utf8_lossy(&answer.body), self.token.reveal());
            let reset = time_to_reset(&answer).filter(|_| answer.status == StatusCode::TOO_MANY_REQUESTS);
            return Err(Failure { retry_after: failure.retry_after.or(reset), ..failure });
        }
        let purged = answer.json();
        match keys.iter().filter(|key| purged.get(key).is_none()).count() {
            0 => Ok(Accepted { pause: pause_after(&answer).unwrap_or_default() }),
            missing => {
                Err(Failure::passing(format!("{missing} of {} keys came back with no purge id", keys.len())))
            }
        }
    }

    fn clearing_time(&self, plan: &[Item]) -> Duration {
        if plan.contains(&Item::Everything) { self.purge_all_takes } else { Duration::ZERO }
    }

    fn second_purge_after(&self, plan: &[Item]) -> Option<Duration> {
        // A shield cannot lag for longer than the whole purge takes.
        let lag_of_purge_all = SHIELD_LAG_OF_PURGE_ALL.min(self.clearing_time(plan));
        Some(SHIELD_LAG.max(lag_of_purge_all))
    }

    fn shows_in(&self, answer: &HeaderMap) -> Option<bool> {
        Some(list_members(answer, "x-served-by").any(|server| server.starts_with(b"cache-")))
    }

    fn blind_spot(&self, _: &Rules) -> Option<String> {
        self.hidden_tags.as_ref().map(HiddenTags::advice)
    }
}

fn time_to_reset(answer: &Answer) -> Option<Duration> {
    let reset: i64 = answer.header("fastly-ratelimit-reset")?.parse().ok()?;
    let seconds = u64::try_from(reset.checked_sub(Utc::now().timestamp())?).ok()?;
    Some(Duration::from_secs(seconds).min(LONGEST_PAUSE))
}

fn pause_after(answer: &Answer) -> Option<Duration> {
    let calls_left: u32 = answer.header("fastly-ratelimit-remaining")?.parse().ok()?;
    time_to_reset(answer).filter(|_| calls_left < FEW_CALLS).map(|time| time / (calls_left + 1))
}
