//! One sitemap's copy: when it is fetched again, who waits for that, and what may replace it.

use std::{convert::Infallible, sync::Arc, time::Duration};

use quick_cache::{Weighter, sync::Cache};
use tokio::{sync::watch, time::Instant};

use super::copy::{Copy, Fetched};
use crate::{
    Gateway, OriginError, SiteId, gateway::visit::Visit, headers::forwarding::Arrival, limits, page::Key,
};

const RETRY: Duration = Duration::from_secs(60);
/// How long a request waits for the origin once the lifetime that the origin gave is over.
const WAIT_WHEN_EXPIRED: Duration = Duration::from_secs(10);
/// The same after a bust, or while the origin fails.
const SHORT_WAIT: Duration = Duration::from_secs(2);
/// An empty file or an error page may be a fault of the moment. After this long, it is what the site has.
const DOUBT: Duration = Duration::from_secs(3_600);
const ERROR_FROM_FAILURE: u32 = 3;
const KEEPER_BYTES: u64 = 1_024;

pub(super) struct Keepers(Cache<Key, Weighed, ByBytes>);

type Weighed = (u64, watch::Sender<State>);

#[derive(Clone)]
struct ByBytes;

impl Weighter<Key, Weighed> for ByBytes {
    fn weight(&self, key: &Key, (bytes, _): &Weighed) -> u64 {
        KEEPER_BYTES + key.0.len() as u64 + bytes
    }
}

impl Keepers {
    pub fn new(capacity: usize) -> Self {
        // Few expected items make one shard, so that one file may take much of the room.
        Self(Cache::with_weighter(16, capacity as u64, ByBytes))
    }

    pub fn get(&self, visit: &Visit) -> Keeper {
        let Ok((_, state)) =
            self.0.get_or_insert_with(&visit.key, || Ok::<_, Infallible>(Weighed::default()));
        Keeper { key: visit.key.clone(), site: visit.site, arrival: visit.arrival.clone(), state }
    }
}

/// One request's hold on the state that all requests for the URL share.
#[derive(Clone)]
pub(super) struct Keeper {
    key: Key,
    site: SiteId,
    arrival: Arrival,
    state: watch::Sender<State>,
}

#[derive(Clone, Default)]
pub(super) struct State {
    pub copy: Option<Arc<Copy>>,
    pub last: Option<Outcome>,
    /// When the fetch began that had that outcome.
    asked_at: Option<Instant>,
    /// No fetch begins before then, unless a bust asks for one.
    next_fetch: Option<Instant>,
    is_fetching: bool,
    failures: u32,
    doubted_since: Option<Instant>,
}

#[derive(Clone)]
pub(super) enum Outcome {
    Kept,
    Unkept,
    Failed(OriginError),
}

impl State {
    fn is_busted(&self, gateway: &Gateway) -> bool {
        self.copy.as_ref().is_some_and(|copy| gateway.is_busted(&copy.marker))
    }

    pub fn is_fresh(&self, gateway: &Gateway) -> bool {
        self.copy.as_ref().is_some_and(|copy| Instant::now() < copy.fresh_until) && !self.is_busted(gateway)
    }

    /// How long a request waits for a fetch. `None` if the copy may answer it at once.
    fn longest_wait(&self, gateway: &Gateway, arrived: Instant) -> Option<Duration> {
        let Some(copy) = &self.copy else { return Some(Duration::MAX) };
        if copy.expires_at.is_some_and(|at| at <= arrived) {
            Some(if self.failures == 0 { WAIT_WHEN_EXPIRED } else { SHORT_WAIT })
        } else {
            self.is_busted(gateway).then_some(SHORT_WAIT)
        }
    }
}

impl Keeper {
    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    pub fn refresh_if_due(&self, gateway: &Arc<Gateway>) {
        let claim = |state: &mut State| {
            let is_due = state.next_fetch.is_none_or(|at| at <= Instant::now())
                || (state.failures == 0 && state.is_busted(gateway));
            is_due && !std::mem::replace(&mut state.is_fetching, true)
        };
        if self.state.send_if_modified(claim) {
            tokio::spawn(self.clone().refresh(gateway.clone()));
        }
    }

    /// The state that may answer a request which arrives now.
    pub async fn settled(&self, gateway: &Arc<Gateway>) -> State {
        let (arrived, mut states) = (Instant::now(), self.state.subscribe());
        let mut seen = self.state();
        // A fetch that was already under way may be too old for this request, but the next one is not.
        loop {
            self.refresh_if_due(gateway);
            let Some(wait) = seen.longest_wait(gateway, arrived) else { return seen };
            let landed = states.wait_for(|state| !state.is_fetching || state.asked_at != seen.asked_at);
            let _ = tokio::time::timeout(wait.saturating_sub(arrived.elapsed()), landed).await;
            let state = self.state();
            let may_be_too_old = matches!(state.last, Some(Outcome::Kept))
                && state.asked_at != seen.asked_at
                && state.asked_at < Some(arrived);
            if !may_be_too_old {
                return state;
            }
            seen = state;
        }
    }

    async fn refresh(self, gateway: Arc<Gateway>) {
        let (site, old, asked_at) = (gateway.site_by_id(self.site), self.state(), Instant::now());
        let fetched = gateway.fetch_sitemap(site, &self.arrival, &self.key).await;

        let without_copy = |last, pause| State {
            last: Some(last),
            next_fetch: Some(Instant::now() + pause),
            ..State::default()
        };
        let failed = |error: OriginError, cause: &str, doubted_since| {
            let (path, failures) = (self.key.path_and_query().0, old.failures + 1);
            if failures < ERROR_FROM_FAILURE {
                tracing::warn!(site = %site.name, path, failures, cause, "a sitemap or robots.txt could not be refreshed");
            } else {
                tracing::error!(site = %site.name, path, failures, cause, "a sitemap or robots.txt could not be refreshed");
            }
            let lifetime = old.copy.as_ref().map_or(Duration::ZERO, |copy| copy.lifetime);
            let paused = without_copy(Outcome::Failed(error), lifetime.clamp(limits::COOLDOWN, RETRY));
            State { copy: old.copy.clone(), failures, doubted_since, ..paused }
        };
        let doubted_since = old.doubted_since.unwrap_or(asked_at);
        let prefers_old_copy =
            old.copy.as_ref().is_some_and(|copy| copy.is_whole) && doubted_since.elapsed() < DOUBT;
        let state = match fetched {
            Err(error) => failed(error.clone(), &error.to_string(), old.doubted_since),
            Ok((_, Some(fault))) if prefers_old_copy => {
                failed(OriginError::Broken(fault.clone()), &fault, Some(doubted_since))
            }
            Ok((Fetched::Copy(copy), _)) => State {
                last: Some(Outcome::Kept),
                next_fetch: Some(copy.fresh_until),
                copy: Some(copy),
                ..State::default()
            },
            Ok((Fetched::Unshared, _)) => without_copy(Outcome::Unkept, RETRY),
            Ok((Fetched::Absent, _)) => without_copy(Outcome::Unkept, limits::COOLDOWN),
        };
        let weight = state.copy.as_ref().map_or(0, |copy| copy.file.weight());
        site.sitemaps.keepers.0.insert(self.key.clone(), (weight, self.state.clone()));
        self.state.send_replace(State { asked_at: Some(asked_at), ..state });
    }
}
