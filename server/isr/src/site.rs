use std::{
    num::NonZeroU32,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use arc_swap::ArcSwap;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use model::{SiteName, SiteUsage};
use url::{Position, Url};

use crate::{
    GatewayOptions, GroupInvalidations, Health, Impact, Rules, SharedStore, Size,
    gateway::{Audience, Flights, Sitemaps, Turns},
    limits,
    stats::SiteStats,
    tombstones::Tombstones,
    watch::{Seen, Watch},
};

/// A site's position in its gateway.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct SiteId(pub(crate) u32);

impl SiteId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// One site on this replica.
pub struct Site {
    pub id: SiteId,
    pub name: SiteName,
    /// The origin's.
    pub health: Arc<Health>,
    pub group_invalidations: GroupInvalidations,
    pub(crate) rules: ArcSwap<Rules>,
    pub(crate) tombstones: Tombstones,
    pub(crate) watch: Watch,
    pub(crate) flights: Flights,
    pub(crate) turns: Turns,
    pub(crate) stats: SiteStats,
    pub(crate) local_invalidations: DefaultDirectRateLimiter,
    pub(crate) audience: Audience,
    pub(crate) sitemaps: Sitemaps,
    /// The origin answers from a fenced cache of its own, which may be behind this replica.
    pub(crate) is_fenced: AtomicBool,
    pub(crate) shared: OnceLock<Arc<dyn SharedStore>>,
}

impl Site {
    pub(crate) fn new(id: SiteId, name: SiteName, rules: Rules, options: &GatewayOptions) -> Self {
        let rate = const { NonZeroU32::new(limits::LOCAL_INVALIDATIONS_PER_SECOND).unwrap() };
        Self {
            id,
            health: Arc::new(Health::new(format!("the origin of {name}"), Impact::Degraded)),
            name,
            group_invalidations: GroupInvalidations::default(),
            rules: ArcSwap::from_pointee(rules),
            tombstones: Tombstones::default(),
            watch: Watch::default(),
            flights: Flights::default(),
            turns: Turns::default(),
            stats: SiteStats::default(),
            local_invalidations: RateLimiter::direct(Quota::per_second(rate)),
            audience: Audience::new(!options.trusted_proxies.is_empty()),
            sitemaps: Sitemaps::new(options),
            shared: OnceLock::new(),
            is_fenced: AtomicBool::new(false),
        }
    }

    pub fn rules(&self) -> Arc<Rules> {
        self.rules.load_full()
    }

    /// Fetches under the old rules are no longer stored. The caller busts the pages that already are.
    pub fn replace_rules(&self, rules: Rules) {
        self.rules.store(Arc::new(rules));
    }

    /// Puts a shared store behind this site's memory. Only the first call has an effect.
    pub fn share_through(&self, store: Arc<dyn SharedStore>) {
        let _ = self.shared.set(store);
    }

    /// Call it at the end of each span of [`model::Traffic`].
    pub fn sample_traffic(&self, until: model::Time) {
        self.stats.sample(until);
    }

    pub fn has_withdrawal_tagged(&self, tags: &[names::Tag]) -> bool {
        self.tombstones.any_tagged(tags)
    }

    /// Whether a tombstone covers a path, or an absolute URL on one of the site's hosts.
    pub fn is_blocked(&self, url: &str) -> bool {
        let absolute = (!url.starts_with('/')).then(|| Url::parse(url).ok()).flatten();
        let url = match &absolute {
            Some(url) if url.host_str().is_some_and(|host| self.rules.load().lists(host)) => {
                &url[Position::BeforePath..Position::AfterQuery]
            }
            _ if url.starts_with('/') => url.split('#').next().unwrap_or(url),
            _ => return false,
        };
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        self.tombstones.blocks(path, query).is_some()
    }

    /// The copies and mentions in the answers since the last call.
    pub fn take_seen(&self) -> Vec<Seen> {
        self.watch.take_seen()
    }

    pub fn origin_requests(&self) -> u64 {
        self.stats.origin_requests.load(Relaxed)
    }

    pub fn usage(&self, size: Size) -> SiteUsage {
        SiteUsage {
            site: self.name.clone(),
            origin: self.rules().origin.to_string(),
            pages: size.pages,
            bytes: size.bytes,
            tags: size.tags,
            served: self.stats.served(),
            unstored: self.stats.unstored(),
            costs: self.stats.costs.rows(&self.rules()),
            local_invalidations: self.stats.local_invalidations.load(Relaxed),
            traffic: self.stats.traffic(),
            coverage: model::Coverage::default(),
        }
    }
}
