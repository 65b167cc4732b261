//! `/robots.txt` and sitemaps keep their last good answer, and never list a withdrawn URL.
//!
//! The copy is fetched without a visitor's headers, and kept apart from the store: a purge makes the
//! next request try the origin, but leaves the copy as a fallback.

mod copy;
mod download;
mod file;
mod keeper;
mod names;
mod spool;
mod unkept;

use std::sync::Arc;

use http::{HeaderMap, Uri};
use model::Unstored;
use tokio::time::Instant;

use self::{
    download::Downloads,
    keeper::{Keepers, Outcome, State},
    names::Names,
    spool::Spools,
};
use super::{Gateway, GatewayOptions, answer::Answer, upstream, visit::Visit};
use crate::{
    OriginError, Rules, Site,
    headers::cache_status::{CacheStatus, Forward},
};

const ROBOTS: &str = "/robots.txt";

pub(crate) struct Sitemaps {
    names: Names,
    keepers: Keepers,
    spools: Spools,
    downloads: Downloads,
}

impl Sitemaps {
    pub fn new(options: &GatewayOptions) -> Self {
        Self {
            names: Names::default(),
            keepers: Keepers::new(options.store_size / 4),
            spools: Spools::new(options.spool_folder.clone()),
            downloads: Downloads::default(),
        }
    }

    pub(super) fn covers(&self, rules: &Rules, uri: &Uri) -> bool {
        self.names.covers(rules, uri)
    }
}

impl Site {
    /// Says that these URLs are sitemaps, whatever their names.
    pub fn know_sitemaps(&self, urls: impl IntoIterator<Item = impl AsRef<str>>) {
        self.sitemaps.names.learn(&self.rules(), urls);
    }
}

impl Gateway {
    pub(super) async fn sitemap(self: &Arc<Self>, site: &Site, mut visit: Visit) -> Answer {
        visit.key = names::key_of(&visit);
        let keeper = site.sitemaps.keepers.get(&visit);
        let before = keeper.state();
        if !visit.has_credentials() && (visit.route.ttl.is_none() || !visit.has_unfamiliar_header()) {
            let state = keeper.settled(self).await;
            return match (self.answer_from_copy(site, &before, &state, &visit.headers).await, state.last) {
                (Some(answer), _) => answer,
                (None, Some(Outcome::Failed(error))) if !matches!(error, OriginError::Answered(_)) => {
                    failure(&error)
                }
                (None, _) => self.unkept_sitemap(site, &visit).await,
            };
        }

        // Only a public copy can spare the origin requests with credentials, so no other is renewed for them.
        if before.copy.as_ref().is_none_or(|copy| copy.is_public) {
            keeper.refresh_if_due(self);
        }
        let from_copy = || self.answer_from_copy(site, &before, &before, &visit.headers);
        if before.copy.as_ref().is_some_and(|copy| copy.is_public)
            && before.is_fresh(self)
            && let Some(answer) = from_copy().await
        {
            return answer;
        }
        let own = self.unkept_sitemap(site, &visit).await;
        if own.response.status().is_server_error() { from_copy().await.unwrap_or(own) } else { own }
    }

    /// `before` is the state that the request found. `None` if there is no copy.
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
        let may_be_kept = matches!(state.last, Some(Outcome::Kept)) && !self.is_busted(&copy.marker);
        let response = copy.file.respond(self, site, request, copy.marker.header_map(), may_be_kept).await;
        Some(response.map_or_else(|error| failure(&error), |response| Answer { response, status }))
    }
}

fn forwarded(unstored: Option<Unstored>) -> CacheStatus {
    CacheStatus::Forwarded { why: Forward::UriMiss, status: None, collapsed: false, unstored }
}

fn failure(error: &OriginError) -> Answer {
    Answer { response: upstream::failure(error), status: forwarded(Some(Unstored::OriginFailed)) }
}
