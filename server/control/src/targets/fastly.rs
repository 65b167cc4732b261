use std::time::Duration;

use serde_json::json;
use url::Url;

use super::{ANSWER_BYTES, Answer, ApiToken, Failure, Item, LONGEST_PAUSE};

pub(super) const KEYS_PER_CALL: usize = 256;

#[derive(Clone, PartialEq)]
pub struct Fastly {
    pub api: Url,
    pub service: String,
    pub token: ApiToken,
}

impl Fastly {
    pub(super) async fn send(&self, client: &reqwest::Client, call: &[Item]) -> Result<(), Failure> {
        let post = |path: String| {
            let url = format!("{}/{path}", self.api.as_str().trim_end_matches('/'));
            client.post(url).header("fastly-key", &self.token.0).header("accept", "application/json")
        };
        let keys: Vec<_> = call.iter().filter(|item| matches!(item, Item::Key(_))).map(Item::text).collect();
        let request = match &call[0] {
            url @ Item::Url { .. } => post(format!("purge/{}", url.text())),
            // Fastly has no purge by prefix.
            Item::Prefix { .. } => post(format!("service/{}/purge_all", self.service)),
            Item::Key(_) | Item::Message { .. } => {
                post(format!("service/{}/purge", self.service)).json(&json!({ "surrogate_keys": keys }))
            }
        };
        let answer = Answer::to(request, ANSWER_BYTES).await?;
        if !answer.status.is_success() {
            let failure = answer.failure_saying(&String::from_utf8_lossy(&answer.body), &self.token);
            let reset = rate_limit_reset(&answer).filter(|_| answer.status == 429);
            return Err(Failure { retry_after: failure.retry_after.or(reset), ..failure });
        }
        let purged = answer.json();
        match keys.iter().filter(|key| purged.get(key.as_str()).is_none()).count() {
            0 => Ok(()),
            missing => {
                Err(Failure::passing(format!("{missing} of {} keys came back with no purge id", keys.len())))
            }
        }
    }
}

fn rate_limit_reset(answer: &Answer) -> Option<Duration> {
    let reset: i64 = answer.headers.get("fastly-ratelimit-reset")?.to_str().ok()?.parse().ok()?;
    let seconds = u64::try_from(reset.checked_sub(chrono::Utc::now().timestamp())?).ok()?;
    Some(Duration::from_secs(seconds).min(LONGEST_PAUSE))
}
