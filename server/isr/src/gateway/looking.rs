//! What a trace needs of the gateway: the pages that it holds, and the origin's own answers.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use content::{Document, Kind, Source, feeds};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use model::Seq;
use names::{Selection, Tag, UrlRule, address::split_url};
use serde::{Deserialize, Serialize};
use url::{Position, Url};

use super::{Gateway, audience::Browser, upstream::Outgoing};
use crate::{
    Block, Site, cause_chain, full,
    headers::tags,
    limits,
    page::{Address, Page, unpacked},
};

/// Carries the key with which our Next.js handler lets a trace read a page that is already blocked.
pub const LEARNING_HEADER: &str = "purgeboard-learning";

const AGENT: &str = "Mozilla/5.0 (compatible; purgeboard-trace)";
/// Of the pages that one withdrawal purges.
const MOST_KEPT: usize = 2_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredText {
    pub document: Document,
    pub tags: Vec<Tag>,
}

/// How a page is fetched. None sends a validator.
#[derive(Clone, Copy)]
pub enum Way<'a> {
    /// As a visitor would, which puts a purged page back into the store.
    ThroughTheStore,
    PastTheStore,
    PastTheTombstones,
    /// With the key for the Next.js handler too. A visitor who asks Next.js itself meanwhile joins that render,
    /// so this is only for a page that no store has.
    ToLearn(&'a str),
}

/// What an anonymous visitor would get from the origin now.
pub enum Look {
    Page(Box<StoredText>),
    /// An image, or anything else that has no text.
    File,
    /// To this path and query, or away from the site.
    Redirect(Option<String>),
    Missing,
    /// The origin does not show it to strangers.
    Refused(StatusCode),
    Failed(String),
}

impl Gateway {
    /// A withdrawal purges its pages before they can be learned, and the origin may no longer have them.
    pub(super) fn keep_for_the_trace(&self, site: &Site, block: &Block) {
        let named = Selection { urls: block.urls.clone(), tags: block.tags.clone(), ..Selection::default() };
        let mut pages = self.store.named_by(site.id, &named, MOST_KEPT);
        // Those that its URLs name come first, and must be the last to go.
        pages.retain(|page| page.is_text);
        pages.reverse();
        site.watch.keep_purged(block.withdrawal, pages, self.store.capacity() / 8);
    }

    /// The page at a URL, as it is stored or as it was when `withdrawal` purged it. It blocks.
    pub fn stored_text(&self, site: &Site, url: &UrlRule, withdrawal: Option<Seq>) -> Option<StoredText> {
        let named = Selection { urls: vec![url.clone()], ..Selection::default() };
        let mut pages = self.store.named_by(site.id, &named, MOST_KEPT);
        pages.extend(withdrawal.into_iter().flat_map(|withdrawal| site.watch.purged_by(withdrawal)));
        let is_it = |page: &&Arc<Page>| {
            let own = UrlRule::from(page.url().to_owned());
            let is_plain = page.address().is_some_and(|address| address.url == page.url());
            page.is_text && is_plain && !page.key.is_entry() && url.includes(&own) && own.includes(url)
        };
        // The page itself comes before its data files.
        let page = pages
            .iter()
            .filter(is_it)
            .min_by_key(|page| (page.path != page.belongs_to, page.variant.weight()))?;
        let document = page.document();
        let is_the_page = page.path == page.belongs_to || document.kind == Kind::Html;
        is_the_page.then(|| StoredText { document, tags: page.tags.to_vec() })
    }

    /// The pages that a withdrawal's tags took before they could be looked through.
    pub fn purged_by(&self, site: &Site, withdrawal: Seq) -> Vec<Address> {
        site.watch.purged_by(withdrawal).iter().filter_map(|page| page.address()).collect()
    }

    /// Feeds and sitemaps are filtered as for a visitor.
    pub async fn look(
        self: &Arc<Self>,
        site: &Site,
        address: &Address,
        way: Way<'_>,
        wait: Duration,
    ) -> Look {
        let looked = tokio::time::timeout(wait, self.try_to_look(site, address, way)).await;
        let in_time =
            looked.unwrap_or_else(|_| Err(format!("the origin did not answer within {} s", wait.as_secs())));
        in_time.unwrap_or_else(Look::Failed)
    }

    async fn try_to_look(
        self: &Arc<Self>,
        site: &Site,
        address: &Address,
        way: Way<'_>,
    ) -> Result<Look, String> {
        let (rules, mut arrival) = (site.rules(), site.arrival_at(address.host.as_deref()));
        if let Some(host) = address.host.as_deref().and_then(|host| host.parse().ok()) {
            arrival.host = host;
        }
        // The base only lends its syntax.
        let base = Url::parse(&format!("http://{}{}", arrival.host, address.url))
            .map_err(|error| error.to_string())?;
        let url = base[Position::BeforePath..Position::AfterQuery].to_owned();
        let key = if let Way::ToLearn(key) = way { Some(key) } else { None };
        if matches!(way, Way::ThroughTheStore | Way::PastTheStore) && site.is_blocked(&url) {
            return Ok(Look::Missing);
        }
        let mut headers = Browser::neutral().fields();
        let own = [("user-agent", AGENT), ("accept-encoding", "gzip")];
        let given = address.fields.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        for (name, value) in own.into_iter().chain(given).chain(key.map(|key| (LEARNING_HEADER, key))) {
            if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
                headers.insert(name, value);
            }
        }
        let answer = if matches!(way, Way::ThroughTheStore) {
            self.visit_as(AGENT, site, arrival.clone(), &url, headers)
                .await
                .ok_or("it cannot be requested")?
                .response
        } else {
            let outgoing = Outgoing {
                arrival: &arrival,
                method: Method::GET,
                path_and_query: &url,
                headers,
                body: full(Bytes::new()),
            };
            self.send(site, &rules, outgoing).await.map_err(|error| error.to_string())?
        };
        let (answer, body) = answer.into_parts();
        match answer.status.as_u16() {
            200..300 if content::is_readable(&url, &answer.headers) => {}
            200..300 => return Ok(Look::File),
            300..400 => return Ok(Look::Redirect(redirect_within(site, &base, &answer.headers))),
            404 | 410 | 451 => return Ok(Look::Missing),
            400..408 => return Ok(Look::Refused(answer.status)),
            _ => return Err(format!("the origin answered {}", answer.status)),
        }
        let body = Limited::new(body, content::sitemap::FILE_BYTES as usize).collect().await;
        let body =
            body.map_err(|error| format!("its body could not be read: {}", cause_chain(&*error)))?.to_bytes();
        let known = rules.routes.tags(split_url(&url).0).unwrap_or_default();
        let tags = tags::read(&answer.headers, known).unwrap_or_default();
        let (gateway, id, host) = (self.clone(), site.id, arrival.host.to_string());
        let _core = self.encoders.acquire().await;
        let read = tokio::task::spawn_blocking(move || {
            let body = unpacked(&answer.headers, &body);
            let source = Source { host: &host, url: &url, headers: &answer.headers, body: &body };
            let is_feed = source.kind() == Kind::Feed;
            if body.len() >= limits::PAGE_BYTES && !is_feed {
                return Err("it is larger than 16 MiB".to_owned());
            }
            let filtered = is_feed
                .then(|| feeds::without(source, |url| gateway.site_by_id(id).is_blocked(url)))
                .flatten();
            let document = Document::read(Source { body: filtered.as_deref().unwrap_or(&body), ..source });
            Ok(Look::Page(Box::new(StoredText { document, tags })))
        });
        read.await.map_err(|error| error.to_string())?
    }
}

fn redirect_within(site: &Site, base: &Url, answer: &HeaderMap) -> Option<String> {
    let target = base.join(answer.get(header::LOCATION)?.to_str().ok()?).ok()?;
    let host = target.host_str()?;
    let is_own = Some(host) == base.host_str() || site.rules().own_hosts().0.iter().any(|own| own == host);
    is_own.then(|| target[Position::BeforePath..Position::AfterQuery].to_owned())
}
