//! Varnish with the xkey module, and the VCL in `server/integrations/varnish`.

use std::sync::Arc;

use async_trait::async_trait;
use http::{HeaderMap, Method, header};
use isr::{KeyHeader, Rules};
use model::Layer;
use url::{Position, Url};

use crate::{
    answer::{ANSWER_BYTES, Accepted, Answer, Failure, list_members},
    config::TargetConfig,
    driver::{Call, Configured, Driver, Kind},
    origin_names::{OriginNames, on_each_host},
    plan::{Item, Notice},
};

pub(super) const KIND: Kind = Kind { name: "varnish", keys: &["url", "dialect"], read };

/// Varnish refuses a header line over 8 KiB by default.
const HEADER_BYTES: usize = 7_500;
const DIALECTS: &[(&str, Dialect)] = &[
    ("purge", Dialect { method: "PURGE", header: "xkey" }),
    ("purgekeys", Dialect { method: "PURGEKEYS", header: "xkey-purge" }),
];

/// How the site's VCL takes keys.
#[derive(Clone, Copy, PartialEq)]
struct Dialect {
    method: &'static str,
    header: &'static str,
}

#[derive(PartialEq)]
struct Varnish {
    layer: Layer,
    url: Url,
    dialect: Dialect,
}

fn read(config: &TargetConfig<'_>) -> Configured {
    let (url, dialect) = (config.url(None)?, config.choice("dialect", DIALECTS)?);
    Ok(Arc::new(Varnish { layer: config.layer, url, dialect }))
}

#[async_trait]
impl Driver for Varnish {
    fn key_header(&self) -> KeyHeader {
        KeyHeader::Xkey
    }

    fn plan(&self, notice: &Notice, rules: &Rules) -> Vec<Item> {
        if self.layer == Layer::Edge {
            return notice.edge_keys();
        }
        // Our VCL finds a URL's queries and companions by itself.
        let OriginNames { tags, urls, prefixes } = OriginNames::of(&notice.selection, rules);
        (tags.into_iter())
            .chain(on_each_host(urls, rules).into_iter().map(|(host, path)| Item::Url { host, path }))
            .chain(on_each_host(prefixes, rules).into_iter().map(|(host, path)| Item::Prefix { host, path }))
            .collect()
    }

    fn takes(&self, call: &[Item], next: &Item) -> bool {
        let bytes: usize = call.iter().filter_map(Item::key).map(|key| key.len() + " ".len()).sum();
        next.key().is_some_and(|key| bytes + key.len() <= HEADER_BYTES)
    }

    async fn send(&self, call: Call<'_>) -> Result<Accepted, Failure> {
        let request = |method: &str, url: &str| {
            call.client.request(Method::from_bytes(method.as_bytes()).unwrap_or_default(), url)
        };
        let at_path = |method, host: &Option<String>, path| {
            let request = request(method, &format!("{}{path}", &self.url[..Position::BeforePath]));
            host.iter().fold(request, |request, host| request.header(header::HOST, host))
        };
        let request = match call.items {
            [Item::Url { host, path }] => at_path("PURGE", host, path),
            [Item::Prefix { host, path }] => at_path("BAN", host, path),
            [Item::Key(_), ..] => {
                let keys: Vec<_> = call.items.iter().filter_map(Item::key).collect();
                request(self.dialect.method, self.url.as_str())
                    .header(self.dialect.header, keys.join(" ").into_bytes())
            }
            _ => return Err(Failure::foreign_plan()),
        };
        let answer = Answer::to(request, ANSWER_BYTES).await?;
        // A Varnish that knows no such method hands the request on, and the site may answer 200.
        if list_members(&answer.headers, "cache-status").any(|cache| cache.starts_with(b"Purgeboard")) {
            return Err(Failure::refusal(
                "Varnish passed the purge on to the site: load the VCL that handles it",
            ));
        }
        answer.success().map(|()| Accepted::default())
    }

    fn probe_address(&self) -> Option<&Url> {
        Some(&self.url)
    }

    fn shows_in(&self, answer: &HeaderMap) -> Option<bool> {
        Some(answer.contains_key("x-varnish"))
    }
}
