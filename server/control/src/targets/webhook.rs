//! JSON posts, signed by the Standard Webhooks scheme.

use std::str::FromStr;

use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::Utc;
use hmac::{Hmac, Mac};
use http::{HeaderMap, header};
use sha2::Sha256;
use url::Url;

use super::{ANSWER_BYTES, Answer, Failure};

/// A signed message older than this is a replay.
const TOLERANCE_SECONDS: u64 = 300;

#[derive(Clone, PartialEq)]
pub struct Webhook {
    pub url: Url,
    pub key: Option<SigningKey>,
}

impl Webhook {
    pub(super) async fn send(&self, client: &reqwest::Client, id: &str, body: &str) -> Result<(), Failure> {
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
        Answer::to(request.body(body.to_owned()), ANSWER_BYTES).await?.success()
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
