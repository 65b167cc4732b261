//! Making a call over HTTP, and what came of it.

use std::time::{Duration, SystemTime};

use http::{HeaderMap, StatusCode, header};
use isr::cause_chain;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// A longer pause that a target asks for is taken for a mistake.
pub(crate) const LONGEST_PAUSE: Duration = Duration::from_secs(3_600);
/// More than the answer to any batch.
pub(crate) const ANSWER_BYTES: usize = 1 << 20;

/// It follows no redirect, which would take a credential elsewhere.
pub fn client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder()
        .timeout(CALL_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("purgeboard/", env!("CARGO_PKG_VERSION")))
        .build()
}

/// A call that counted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Accepted {
    /// How long to leave the target alone before the next call.
    pub pause: Duration,
}

/// Why a call did not count.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub cause: String,
    /// Retrying will not fix it.
    pub is_refusal: bool,
    pub retry_after: Option<Duration>,
}

impl Failure {
    pub fn passing(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), is_refusal: false, retry_after: None }
    }

    pub fn refusal(cause: impl Into<String>) -> Self {
        Self { is_refusal: true, ..Self::passing(cause) }
    }

    /// A stored plan can outlive a change of its target's `kind`.
    pub(crate) fn foreign_plan() -> Self {
        Self::refusal("this purge was planned for another kind of target: give it up, and purge again")
    }
}

/// What a target answered.
pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    /// An error names its cause but never the URL, which may hold a secret. A long body is cut short.
    pub async fn to(request: reqwest::RequestBuilder, most_bytes: usize) -> Result<Self, Failure> {
        let broke = |error: reqwest::Error| Failure::passing(cause_chain(&error.without_url()));
        let mut response = request.send().await.map_err(broke)?;
        let mut body = Vec::new();
        while body.len() < most_bytes
            && let Some(chunk) = response.chunk().await.map_err(broke)?
        {
            body.extend_from_slice(&chunk);
        }
        Ok(Self { status: response.status(), headers: response.headers().clone(), body })
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(crate) fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub(crate) fn failure(&self) -> Failure {
        let status = self.status;
        let retry_after = self.header(header::RETRY_AFTER.as_str()).and_then(|text| {
            let until = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
            text.trim().parse().ok().map(Duration::from_secs).or_else(until)
        });
        Failure {
            cause: format!("answered {status}"),
            is_refusal: (status.is_redirection() || status.is_client_error())
                && !matches!(status.as_u16(), 408 | 409 | 425 | 429),
            retry_after: retry_after.map(|pause| pause.min(LONGEST_PAUSE)),
        }
    }

    /// The failure with a vendor's own words, less the token in case they repeat it.
    pub(crate) fn failure_saying(&self, words: &str, token: &str) -> Failure {
        let words: String =
            words.replace(token, "(token)").chars().filter(|c| !c.is_control()).take(200).collect();
        let failure = self.failure();
        Failure { cause: format!("{}: {words}", failure.cause), ..failure }
    }

    pub fn success(self) -> Result<(), Failure> {
        if self.status.is_success() { Ok(()) } else { Err(self.failure()) }
    }
}

/// The members of a header to which each cache on the way adds itself.
pub(crate) fn list_members<'a>(headers: &'a HeaderMap, name: &str) -> impl Iterator<Item = &'a [u8]> {
    let lines = headers.get_all(name).into_iter();
    lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b',')).map(<[u8]>::trim_ascii)
}
