use serde_json::json;
use url::Url;

use super::{ANSWER_BYTES, Answer, ApiToken, Failure, Item};

pub(super) const ITEMS_PER_CALL: usize = 100;
/// It can come with any status.
const RATE_LIMITED: i64 = 1_134;

#[derive(Clone, PartialEq)]
pub struct Cloudflare {
    pub api: Url,
    pub zone: String,
    pub token: ApiToken,
}

impl Cloudflare {
    pub(super) async fn send(&self, client: &reqwest::Client, call: &[Item]) -> Result<(), Failure> {
        let texts = call.iter().map(Item::text);
        let (field, names): (_, Vec<_>) = match &call[0] {
            Item::Url { .. } => ("files", texts.map(|address| format!("https://{address}")).collect()),
            Item::Prefix { .. } => ("prefixes", texts.collect()),
            Item::Key(_) | Item::Message { .. } => ("tags", texts.collect()),
        };
        let url =
            format!("{}/client/v4/zones/{}/purge_cache", self.api.as_str().trim_end_matches('/'), self.zone);
        let answer = Answer::to(
            client.post(url).bearer_auth(&self.token.0).json(&json!({ field: names })),
            ANSWER_BYTES,
        )
        .await?;
        let body = answer.json();
        if answer.status.is_success() && body["success"] == true {
            return Ok(());
        }
        let is_rate_limit = body["errors"]
            .as_array()
            .is_some_and(|errors| errors.iter().any(|error| error["code"] == RATE_LIMITED));
        let words = body["errors"][0]["message"].as_str().unwrap_or("it did not report success");
        let failure = answer.failure_saying(words, &self.token);
        Err(Failure { is_refusal: failure.is_refusal && !is_rate_limit, ..failure })
    }
}
