//! `/robots.txt` and sitemaps keep their last good answer, and never list a withdrawn URL.
//!
//! They are fetched without a visitor's headers, and kept apart from the store: a purge makes the
//! next request try the origin, but leaves the copy as a fallback.

mod copy;

use std::{collections::HashSet, sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use http::{HeaderMap, StatusCode, Uri};
use model::Unstored;
use quick_cache::{Weighter, sync::Cache};
use tokio::{sync::watch, time::Instant};
use url::{Position, Url};

use self::copy::{Copy, Fetched};
use super::{
    Gateway,
    answer::{Answer, own_answer},
};
use crate::{
    Site, SiteId,
    headers::{
        cache_status::{CacheStatus, Forward},
        forwarding::Arrival,
    },
    limits,
};

const REFRESH: Duration = Duration::from_secs(3_600);
const RETRY: Duration = Duration::from_secs(60);
/// After a purge, how long a request waits for the origin before the old copy answers.
const PATIENCE: Duration = Duration::from_secs(2);
const ERROR_FROM_FAILURE: u32 = 3;
const MOST_KNOWN: usize = 50_000;
const SLOT_BYTES: u64 = 1_024;

pub(crate) struct Sitemaps {
    /// Those that an index or `robots.txt` has named, by path and query.
    known: ArcSwap<HashSet<String>>,
    slots: Cache<String, (u64, Slot), ByBytes>,
}

type Slot = watch::Sender<State>;

#[derive(Clone)]
struct ByBytes;

impl Weighter<String, (u64, Slot)> for ByBytes {
    fn weight(&self, key: &String, (bytes, _): &(u64, Slot)) -> u64 {
        SLOT_BYTES + key.len() as u64 + bytes
    }
}

#[derive(Clone, Default)]
struct State {
    copy: Option<Arc<Copy>>,
    last: Option<Outcome>,
    /// No fetch begins before then, unless a bust asks for one.
    next_fetch: Option<Instant>,
    is_fetching: bool,
    failures: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Kept,
    /// The origin forbids keeping it.
    Unkept,
    /// There is no sitemap here, so the URL is handled like any other.
    Absent,
    Failed(StatusCode),
}

impl Sitemaps {
    pub fn new(capacity: usize) -> Self {
        // Few expected items make one shard, so that one file may take much of the room.
        Self { known: ArcSwap::default(), slots: Cache::with_weighter(16, capacity as u64, ByBytes) }
    }

    pub(super) fn covers(&self, uri: &Uri) -> bool {
        let path = uri.path();
        let is_named_so = path == "/robots.txt"
            || ([".xml", ".xml.gz", ".txt"].iter().any(|end| path.ends_with(end))
                && path.contains("sitemap"));
        is_named_so || uri.path_and_query().is_some_and(|url| self.known.load().contains(url.as_str()))
    }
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
    /// `None` if the origin has no sitemap at this URL.
    pub(super) async fn sitemap(
        self: &Arc<Self>,
        site: &Site,
        arrival: &Arrival,
        uri: &Uri,
        request: &HeaderMap,
    ) -> Option<Answer> {
        let target = uri.path_and_query()?.as_str();
        let key = format!("{}://{}{target}", arrival.scheme, arrival.host);
        let (_, slot) =
            site.sitemaps.slots.get_or_insert_with(&key, || Ok::<_, ()>((0, Slot::default()))).ok()?;
        let is_busted = |state: &State| state.copy.as_ref().is_some_and(|copy| self.is_busted(&copy.marker));

        let is_due = |state: &State| {
            state.next_fetch.is_none_or(|at| at <= Instant::now())
                || (state.failures == 0 && is_busted(state))
        };
        if slot.send_if_modified(|state| {
            !state.is_fetching && is_due(state) && !std::mem::replace(&mut state.is_fetching, true)
        }) {
            tokio::spawn(self.clone().refresh_sitemap(
                site.id,
                arrival.clone(),
                uri.clone(),
                key.clone(),
                slot.clone(),
            ));
        }
        let mut states = slot.subscribe();
        let before = states.borrow().clone();
        if before.copy.is_none() || is_busted(&before) {
            let patience = if before.copy.is_some() { PATIENCE } else { Duration::MAX };
            let _ = tokio::time::timeout(patience, states.wait_for(|state| !state.is_fetching)).await;
        }

        let state = states.borrow().clone();
        let forwarded = |unstored| CacheStatus::Forwarded {
            why: Forward::UriMiss,
            status: None,
            collapsed: false,
            unstored,
        };
        let failure = |status| {
            Some(Answer {
                response: own_answer(status, "The site could not answer. Try again shortly."),
                status: forwarded(Some(Unstored::OriginFailed)),
            })
        };
        let (copy, status) = match (state.copy.clone(), state.last?) {
            (Some(copy), _) if before.copy.as_ref().is_none_or(|old| !Arc::ptr_eq(old, &copy)) => {
                (copy, forwarded(None))
            }
            (Some(copy), _) => {
                let is_fresh = state.failures == 0 && !state.is_fetching && !is_busted(&state);
                let left = state
                    .next_fetch
                    .map_or(0, |at| at.saturating_duration_since(Instant::now()).as_secs().cast_signed());
                (copy, CacheStatus::Hit { ttl: if is_fresh { left } else { -1 } })
            }
            (None, Outcome::Unkept) => match self.fetch_sitemap(site, arrival, uri).await {
                Ok(Fetched::Good { copy, .. }) => (Arc::new(*copy), forwarded(Some(Unstored::NoStore))),
                Ok(_) => return None,
                Err(error) => return failure(error.status()),
            },
            (None, Outcome::Failed(status)) => return failure(status),
            (None, _) => return None,
        };
        let may_be_kept = state.last == Some(Outcome::Kept) && !is_busted(&state);
        Some(Answer { response: copy.respond(self.clone(), site.id, request, may_be_kept).await?, status })
    }

    async fn refresh_sitemap(
        self: Arc<Self>,
        site: SiteId,
        arrival: Arrival,
        uri: Uri,
        key: String,
        slot: Slot,
    ) {
        let site = self.site_by_id(site);
        let State { copy: old, failures, .. } = slot.borrow().clone();
        let refresh = site.rules().routes.find(uri.path()).ttl.unwrap_or(REFRESH).min(REFRESH);
        let failed = |status, cause: String| {
            let (path, failures) = (uri.path(), failures + 1);
            if failures < ERROR_FROM_FAILURE {
                tracing::warn!(site = %site.name, path, failures, cause, "a sitemap or robots.txt could not be refreshed");
            } else {
                tracing::error!(site = %site.name, path, failures, cause, "a sitemap or robots.txt could not be refreshed");
            }
            (old.clone(), Outcome::Failed(status), if old.is_some() { RETRY } else { limits::COOLDOWN })
        };
        let (copy, last, pause) = match self.fetch_sitemap(site, &arrival, &uri).await {
            Ok(Fetched::Good { copy, may_be_kept: true }) => (Some(Arc::new(*copy)), Outcome::Kept, refresh),
            Ok(Fetched::Good { .. }) => (None, Outcome::Unkept, RETRY),
            Ok(Fetched::Unusable(cause)) if old.is_some() => failed(StatusCode::BAD_GATEWAY, cause),
            Ok(Fetched::Unusable(_) | Fetched::Absent) => (None, Outcome::Absent, limits::COOLDOWN),
            Err(error) => failed(error.status(), error.to_string()),
        };
        site.sitemaps.slots.insert(key, (copy.as_ref().map_or(0, |copy| copy.weight()), slot.clone()));
        let failures = if matches!(last, Outcome::Failed(_)) { failures + 1 } else { 0 };
        slot.send_replace(State {
            copy,
            last: Some(last),
            next_fetch: Some(Instant::now() + pause),
            is_fetching: false,
            failures,
        });
    }
}
