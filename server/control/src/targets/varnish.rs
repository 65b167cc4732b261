use http::{Method, header};
use serde::Deserialize;
use url::{Position, Url};

use super::{ANSWER_BYTES, Answer, Failure, Item};

/// Varnish refuses a header line over 8 KiB by default.
pub(super) const HEADER_BYTES: usize = 7_500;

#[derive(Clone, PartialEq)]
pub struct Varnish {
    pub url: Url,
    pub dialect: Dialect,
}

/// How the site's VCL takes keys.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    /// `PURGE` with `xkey`.
    #[default]
    Purge,
    /// `PURGEKEYS` with `xkey-purge`.
    PurgeKeys,
}

impl Varnish {
    pub(super) async fn send(&self, client: &reqwest::Client, call: &[Item]) -> Result<(), Failure> {
        let request = |method: &str, url: &str| {
            client.request(Method::from_bytes(method.as_bytes()).unwrap_or_default(), url)
        };
        let at_path = |method, host: &Option<String>, path| {
            let request = request(method, &format!("{}{path}", &self.url[..Position::BeforePath]));
            host.iter().fold(request, |request, host| request.header(header::HOST, host))
        };
        let request = match &call[0] {
            Item::Url { host, path } => at_path("PURGE", host, path),
            Item::Prefix { host, path } => at_path("BAN", host, path),
            Item::Key(_) | Item::Message { .. } => {
                let (method, name) = match self.dialect {
                    Dialect::Purge => ("PURGE", "xkey"),
                    Dialect::PurgeKeys => ("PURGEKEYS", "xkey-purge"),
                };
                let keys: Vec<_> = call.iter().map(Item::text).collect();
                request(method, self.url.as_str()).header(name, keys.join(" ").into_bytes())
            }
        };
        let answer = Answer::to(request, ANSWER_BYTES).await?;
        // A Varnish that knows no such method hands the request on, and the site may answer 200.
        if answer
            .headers
            .get_all(header::CACHE_STATUS)
            .iter()
            .any(|member| member.as_bytes().starts_with(b"Purgeboard"))
        {
            let cause = "Varnish passed the purge on to the site: load the VCL that handles it".to_owned();
            return Err(Failure { cause, is_refusal: true, retry_after: None });
        }
        answer.success()
    }
}
