//! `/robots.txt` and sitemaps keep their last good answer, and never list a withdrawn URL.
//!
//! The copy is fetched without a visitor's headers, and kept apart from the store: a purge makes the
//! next request try the origin, but leaves the copy as a fallback.

mod copy;
mod download;
mod file;
mod personal;
mod slot;

use std::{collections::HashSet, sync::Arc};

use arc_swap::ArcSwap;
use http::{HeaderMap, Request, StatusCode, Uri};
use model::Unstored;
use tokio::time::Instant;
use url::{Position, Url};

use self::{
    download::Downloads,
    slot::{Outcome, Slots, State},
};
use super::{
    Gateway,
    answer::{Answer, own_answer},
    visit::Visit,
};
use crate::{
    Site,
    headers::{
        cache_status::{CacheStatus, Forward},
        cookies::SortedCookies,
        forwarding::Arrival,
    },
};

const MOST_KNOWN: usize = 50_000;
const ROBOTS: &str = "/robots.txt";

pub(crate) struct Sitemaps {
    /// Those that an index or `robots.txt` has named, by path and query.
    known: ArcSwap<HashSet<String>>,
    slots: Slots,
    downloads: Downloads,
}

impl Sitemaps {
    pub fn new(capacity: usize) -> Self {
        Self { known: ArcSwap::default(), slots: Slots::new(capacity), downloads: Downloads::default() }
    }

    pub(super) fn covers(&self, uri: &Uri) -> bool {
        let path = uri.path();
        let is_named_so = path == ROBOTS
            || ([".xml", ".xml.gz", ".txt"].iter().any(|end| path.ends_with(end))
                && path.to_ascii_lowercase().contains("sitemap"));
        is_named_so || self.known.load().contains(target(uri))
    }
}

fn target(uri: &Uri) -> &str {
    uri.path_and_query().map_or("/", |target| target.as_str())
}

impl Site {
    /// Says that these absolute URLs are sitemaps, whatever their names.
    pub fn know_sitemaps(&self, urls: impl IntoIterator<Item = impl AsRef<str>>) {
        let rules = self.rules();
        let own = urls
            .into_iter()
            .filter_map(|url| Url::parse(url.as_ref()).ok())
            .filter(|url| url.host_str().is_some_and(|host| rules.lists(host)));
        let targets: Vec<_> =
            own.map(|url| url[Position::BeforePath..Position::AfterQuery].to_owned()).collect();
        if !targets.iter().all(|target| self.sitemaps.known.load().contains(target)) {
            self.sitemaps.known.rcu(|known| {
                targets.iter().chain(known.iter()).take(MOST_KNOWN).cloned().collect::<HashSet<_>>()
            });
        }
    }
}

impl Gateway {
    /// `None` if the origin has no sitemap at this URL, which is then handled like any other.
    pub(super) async fn sitemap(
        self: &Arc<Self>,
        site: &Site,
        arrival: &Arrival,
        uri: &Uri,
        request: &HeaderMap,
    ) -> Option<Answer> {
        let slot = site.sitemaps.slots.get(site.id, arrival, uri)?;
        let before = slot.state();
        if has_credentials(site, arrival, uri, request) {
            // Only a public copy can spare the origin such requests, so no other is renewed for them.
            if before.copy.as_ref().is_none_or(|copy| copy.is_public) {
                slot.refresh_if_due(self);
            }
            if before.copy.as_ref().is_some_and(|copy| copy.is_public) && before.is_fresh(self) {
                return self.answer_from_copy(site, &before, &before, request).await;
            }
            return match self.personal_sitemap(site, arrival, uri, request).await {
                Ok(answer) => answer,
                Err(status) => {
                    let fallback = self.answer_from_copy(site, &before, &before, request).await;
                    Some(fallback.unwrap_or_else(|| failure(status)))
                }
            };
        }

        let state = slot.settled(self).await;
        match state.last? {
            _ if state.copy.is_some() => self.answer_from_copy(site, &before, &state, request).await,
            Outcome::Unshared => {
                let answer = self.personal_sitemap(site, arrival, uri, request).await;
                answer.unwrap_or_else(|status| Some(failure(status)))
            }
            Outcome::Failed(status) => Some(failure(status)),
            Outcome::Kept | Outcome::Absent => None,
        }
    }

    /// `before` is the state that the request found.
    async fn answer_from_copy(
        self: &Arc<Self>,
        site: &Site,
        before: &State,
        state: &State,
        request: &HeaderMap,
    ) -> Option<Answer> {
        let copy = state.copy.as_ref()?;
        let status = if before.copy.as_ref().is_none_or(|old| !Arc::ptr_eq(old, copy)) {
            forwarded(None)
        } else if state.is_fresh(self) {
            let left = copy.fresh_until.saturating_duration_since(Instant::now());
            CacheStatus::Hit { ttl: left.as_secs().cast_signed() }
        } else {
            CacheStatus::Hit { ttl: -1 }
        };
        let may_be_kept = state.last == Some(Outcome::Kept) && !self.is_busted(&copy.marker);
        let response = copy.file.respond(self, site, request, copy.marker.header_map(), may_be_kept).await?;
        Some(Answer { response, status })
    }
}

fn has_credentials(site: &Site, arrival: &Arrival, uri: &Uri, request: &HeaderMap) -> bool {
    let (mut parts, ()) = Request::new(()).into_parts();
    (parts.uri, parts.headers) = (uri.clone(), request.clone());
    let rules = site.rules();
    let cookies = SortedCookies::take(&mut parts.headers, &rules.cookies);
    let visit = Visit::new(site.id, rules, arrival.clone(), parts, cookies);
    visit.has_credentials() || (visit.route.ttl.is_some() && visit.has_unfamiliar_header())
}

fn forwarded(unstored: Option<Unstored>) -> CacheStatus {
    CacheStatus::Forwarded { why: Forward::UriMiss, status: None, collapsed: false, unstored }
}

fn failure(status: StatusCode) -> Answer {
    Answer {
        response: own_answer(status, "The site could not answer. Try again shortly."),
        status: forwarded(Some(Unstored::OriginFailed)),
    }
}
