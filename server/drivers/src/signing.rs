//! JSON posts, signed by the Standard Webhooks scheme.

use std::str::FromStr;

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::Utc;
use hmac::{Hmac, Mac};
use http::{HeaderMap, StatusCode, header};
use serde_json::json;
use sha2::Sha256;
use url::Url;

use crate::{
    answer::{ANSWER_BYTES, Accepted, Answer, Failure},
    plan::{Item, Notice},
};

/// A signed message older than this is a replay.
const TOLERANCE_SECONDS: u64 = 300;

/// A receiver of such posts.
#[derive(Clone, PartialEq)]
pub struct Webhook {
    pub url: Url,
    pub key: Option<SigningKey>,
}

impl Webhook {
    /// A message that names nothing, so that a receiver which ignores `action` does no harm either.
    pub(crate) fn trial(notice: &Notice) -> Item {
        let body = json!({ "action": "probe", "site": notice.site, "urls": [], "tags": [] });
        Item::Message { id: notice.receipt.clone(), body: body.to_string() }
    }

    pub(crate) async fn post(
        &self,
        client: &reqwest::Client,
        id: &str,
        body: &str,
    ) -> Result<Accepted, Failure> {
        let timestamp = Utc::now().timestamp().to_string();
        let mut request = client
            .post(self.url.clone())
            .header(header::CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", &timestamp);
        if let Some(key) = &self.key {
            let signature =
                BASE64_STANDARD.encode(key.mac(id, &timestamp, body.as_bytes()).finalize().into_bytes());
            request = request.header("webhook-signature", format!("v1,{signature}"));
        }
        let answer = Answer::to(request.body(body.to_owned()), ANSWER_BYTES).await?;
        if answer.status.is_success() {
            return Ok(Accepted::default());
        }
        // By the scheme only 410 means "stop". A CMS that is being deployed may well answer 404.
        Err(Failure { is_refusal: answer.status == StatusCode::GONE, ..answer.failure() })
    }
}

/// `whsec_` and then the key in base64.
#[derive(Clone, PartialEq)]
pub struct SigningKey(Vec<u8>);

impl FromStr for SigningKey {
    type Err = &'static str;

    fn from_str(secret: &str) -> Result<Self, Self::Err> {
        let secret = secret.trim();
        let key = BASE64_STANDARD.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok();
        key.filter(|key| key.len() >= 16)
            .map(Self)
            .ok_or("it must be 16 bytes or more in base64, as from: echo whsec_$(openssl rand -base64 32)")
    }
}

impl SigningKey {
    pub fn random() -> Self {
        Self(rand::random::<[u8; 32]>().to_vec())
    }

    fn mac(&self, id: &str, timestamp: &str, body: &[u8]) -> Hmac<Sha256> {
        let mac = Hmac::new_from_slice(&self.0).expect("HMAC takes a key of any length");
        mac.chain_update(format!("{id}.{timestamp}.")).chain_update(body)
    }

    /// The receiving side: whether this key signed the message, and lately.
    pub fn signed(&self, headers: &HeaderMap, body: &[u8]) -> bool {
        let field = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let (id, timestamp) = (field("webhook-id"), field("webhook-timestamp"));
        let is_recent = timestamp
            .parse()
            .is_ok_and(|sent: i64| Utc::now().timestamp().abs_diff(sent) <= TOLERANCE_SECONDS);
        is_recent
            && (field("webhook-signature").split(' '))
                .filter_map(|signature| BASE64_STANDARD.decode(signature.strip_prefix("v1,")?).ok())
                .any(|signature| self.mac(id, timestamp, body).verify_slice(&signature).is_ok())
    }
}
