//! Answers `/_purgeboard/snapshots/{name}`.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use chrono::Utc;
use futures_util::future::BoxFuture;
use http::{HeaderValue, Response, StatusCode, header, request::Parts};
use isr::{Documents, Site, etag_matches};
use ledger::secret::digest;
use serde_json::{json, value::RawValue};

use super::{
    Found, Publisher,
    edition::{Edition, Row, links},
};
use crate::settings::Source;

const POSTS_PER_PAGE: usize = 100;

pub(super) struct Public(pub Vec<Arc<Publisher>>);

impl Documents for Public {
    fn get<'a>(
        &'a self,
        site: &'a Site,
        path: &'a str,
        request: &'a Parts,
    ) -> BoxFuture<'a, Option<Response<Bytes>>> {
        Box::pin(async move {
            let name = path.strip_prefix("snapshots/")?;
            let publisher = self
                .0
                .iter()
                .find(|publisher| publisher.settings.public && publisher.is(&site.name, name))?;
            let asked = request
                .uri
                .query()
                .unwrap_or_default()
                .split('&')
                .find_map(|pair| pair.strip_prefix("page="));
            let page = asked.map_or(Some(1), |page| page.parse().ok())?;
            let response = Response::builder().header(header::CONTENT_TYPE, "application/json");
            let response = match publisher.find(site).await {
                Found::Fresh(edition) => {
                    let (body, etag) = publisher.rendered(&edition, page)?;
                    let etag = HeaderValue::try_from(etag).ok()?;
                    let is_known = etag_matches(&request.headers, &etag);
                    let response =
                        response.header(header::ETAG, etag).header(header::CACHE_CONTROL, "no-cache");
                    if is_known {
                        response.status(StatusCode::NOT_MODIFIED).body(Bytes::new())
                    } else {
                        response.body(body.clone())
                    }
                }
                Found::Fallback { edition, current_at } => {
                    let age = (Utc::now() - current_at).num_seconds().max(0);
                    let is_shown = |row: &RawValue| {
                        publisher.settings.source != Source::Posts
                            || !links(row).iter().any(|url| site.is_blocked(url))
                    };
                    let body = publisher.render(&edition, page, Some(age), is_shown)?;
                    response
                        .header(header::CACHE_CONTROL, "no-store")
                        .header(header::AGE, age)
                        .body(body.into())
                }
                Found::Nothing => (response.status(StatusCode::SERVICE_UNAVAILABLE))
                    .header(header::CACHE_CONTROL, "no-store")
                    .header(header::RETRY_AFTER, 1)
                    .body(Bytes::from_static(br#"{"code":"unavailable"}"#)),
            };
            response.ok()
        })
    }
}

impl Publisher {
    /// There is always a first page.
    fn pages<'a>(&self, edition: &'a Edition) -> impl ExactSizeIterator<Item = &'a [Row]> + use<'a> {
        let (rows, size) = (
            &edition.rows,
            if self.settings.source == Source::Posts { POSTS_PER_PAGE } else { edition.rows.len().max(1) },
        );
        (0..rows.len().div_ceil(size).max(1))
            .map(move |index| &rows[index * size..rows.len().min((index + 1) * size)])
    }

    /// The ETag comes from the content, so it is the same on every replica and never names other content.
    fn rendered<'a>(&self, edition: &'a Edition, page: usize) -> Option<&'a (Bytes, String)> {
        let pages = edition.derived.pages.get_or_init(|| vec![OnceLock::new(); self.pages(edition).len()]);
        Some(pages.get(page.checked_sub(1)?)?.get_or_init(|| {
            let body = self.render(edition, page, None, |_| true).unwrap_or_default();
            let etag = format!("\"{:.32}\"", digest(&[&body]));
            (body.into(), etag)
        }))
    }

    fn render(
        &self,
        edition: &Edition,
        page: usize,
        age: Option<i64>,
        is_shown: impl Fn(&RawValue) -> bool,
    ) -> Option<String> {
        let mut pages = self.pages(edition);
        let count = pages.len();
        let rows: Vec<&str> = pages
            .nth(page.checked_sub(1)?)?
            .iter()
            .filter(|row| is_shown(row))
            .map(|row| row.get())
            .collect();
        let mut head = json!({ "site": self.site, "revision": edition.revision, "fallback": age.map(|age| json!({ "age_seconds": age })) });
        let field = match self.settings.source {
            Source::Posts => {
                head["next"] =
                    json!((page < count).then(|| format!("/_purgeboard/snapshots/posts?page={}", page + 1)));
                "posts"
            }
            Source::Status => "days",
            Source::Declared(_) => "rows",
        };
        Some(format!("{},\"{field}\":[{}]}}", head.to_string().strip_suffix('}')?, rows.join(",")))
    }
}
