//! Keeps a site's listed pages in this replica's store.
//!
//! A URL's turn comes once in each `warm_every`, at an offset that its hash gives. So it keeps its turn
//! wherever it is listed, and nothing is stored for it. A pass takes every turn since the last pass
//! that finished, which fills any gap.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use chrono::Utc;
use control::{
    settings::SitemapSettings,
    sitemaps::{
        list::{List, target},
        reads,
    },
};
use isr::{Site, Visitors};
use ledger::{Result, error::none_in_outage};
use model::{Seq, SiteName};
use tokio::{
    sync::{Mutex, Semaphore},
    task::JoinSet,
    time::Instant,
};
use xxhash_rust::xxh3::xxh3_64;

use super::Warming;

const PASSES_PER_PERIOD: u32 = 60;
const IDLE: Duration = Duration::from_millis(100);
/// Between passes. A site with no sitemap does nothing meanwhile, unless a walk ends.
const LONGEST_PAUSE: Duration = Duration::from_secs(3_600);
const FIRST_BACKOFF_MS: u64 = 500;
const LONGEST_BACKOFF_MS: u64 = 30_000;
/// Past this share of the store, a listed page would push out one that visitors asked for.
const FULL_PERCENT: u64 = 90;

/// Whether a URL's turn falls into a span of milliseconds since 1970.
fn has_turn(address: &str, period: u64, span: &Range<u64>) -> bool {
    let offset = xxh3_64(address.as_bytes()) % period;
    (offset + period - span.start % period) % period < span.end.saturating_sub(span.start)
}

struct Warmer<'a> {
    warming: &'a Arc<Warming>,
    site: &'a Site,
    settings: SitemapSettings,
    places: Arc<Semaphore>,
    pace: Arc<Pace>,
    visitors: Visitors<'a>,
    fetches: JoinSet<()>,
}

struct Pace {
    between_fetches: Duration,
    next_fetch: Mutex<Instant>,
    /// Added to the pause between fetches while the origin struggles.
    backoff_ms: AtomicU64,
}

impl Pace {
    /// Ends when the next fetch may begin.
    async fn wait(&self) {
        let jittered = |pause: Duration| pause.mul_f64(rand::random_range(0.75..1.25));
        let mut next_fetch = self.next_fetch.lock().await;
        let backoff = jittered(Duration::from_millis(self.backoff_ms.load(Relaxed)));
        tokio::time::sleep_until(*next_fetch + backoff).await;
        // Timers tick in milliseconds, so a high rate may catch up a little.
        *next_fetch =
            (*next_fetch).max(Instant::now() - Duration::from_millis(5)) + jittered(self.between_fetches);
    }

    fn adapt(&self, origin_struggles: bool) {
        let _ = self.backoff_ms.fetch_update(Relaxed, Relaxed, |ms| {
            Some(if origin_struggles { (2 * ms).clamp(FIRST_BACKOFF_MS, LONGEST_BACKOFF_MS) } else { ms / 4 })
        });
    }
}

pub(super) async fn run((warming, name, settings): (Arc<Warming>, SiteName, SitemapSettings)) -> Result<()> {
    let (Some(site), Some(state)) = (warming.gateway.site(&name), warming.of(&name)) else {
        return Ok(());
    };
    let (places, mut changed) =
        (Arc::new(Semaphore::new(settings.warm_concurrency)), state.changed.subscribe());
    let between_passes = (settings.warm_every / PASSES_PER_PERIOD).clamp(IDLE, LONGEST_PAUSE);
    let pace = Arc::new(Pace {
        between_fetches: Duration::from_secs(1) / settings.warm_rate,
        next_fetch: Mutex::new(Instant::now()),
        backoff_ms: AtomicU64::new(0),
    });
    let visitors = warming.gateway.visitors(site);
    let mut warmer =
        Warmer { warming: &warming, site, settings, places, pace, visitors, fetches: JoinSet::new() };
    // At boot, after a walk and for new kinds of visitors, it is every URL's turn.
    let mut done_until = 0;
    loop {
        let pass = async {
            let now = Utc::now().timestamp_millis().cast_unsigned();
            let has_files = none_in_outage(warmer.pass(done_until..now).await)?;
            if has_files == Some(false) {
                tokio::time::sleep(LONGEST_PAUSE).await;
            }
            let is_done = has_files.is_some();
            let next_pass = Instant::now() + if is_done { between_passes } else { Duration::from_secs(1) };
            while Instant::now() < next_pass {
                warmer.warm_busted().await?;
                tokio::time::sleep(IDLE).await;
            }
            Result::<u64>::Ok(if is_done { now } else { done_until })
        };
        done_until = tokio::select! {
            until = pass => until?,
            _ = changed.changed() => 0,
        };
    }
}

impl Warmer<'_> {
    /// Returns whether the site has a sitemap.
    async fn pass(&mut self, span: Range<u64>) -> Result<bool> {
        let (files, store) =
            (reads::listed(&self.warming.database, &self.site.name).await?, self.warming.gateway.store());
        self.site.know_sitemaps(files.iter().map(|file| &file.url));
        store.remember_busted(self.site.id, files.iter().any(|file| file.warm == 1));

        self.visitors = self.warming.gateway.visitors(self.site);

        let period = self.settings.warm_every.as_millis().clamp(1, 1 << 62) as u64;
        let span = if span.start == 0 { 0..period } else { span };
        for file in files.iter().filter(|file| file.warm == 1) {
            let Some(digest) = &file.list else { continue };
            let list = List::load(&self.warming.database, Seq(file.root), digest).await?;
            let due: Vec<_> = list
                .entries()
                .map(|(address, _)| address)
                .filter(|address| has_turn(address, period, &span))
                .collect();
            for address in due {
                self.warm_busted().await?;
                let has_room = store.held().1 * 100 < store.capacity() as u64 * FULL_PERCENT;
                if has_room || self.visitors.state_of(address).is_some() {
                    self.warm(address.to_owned()).await;
                }
                tokio::task::consume_budget().await;
            }
        }
        Ok(!files.is_empty())
    }

    async fn warm_busted(&mut self) -> Result<()> {
        loop {
            while let Some(fetched) = self.fetches.try_join_next() {
                fetched?;
            }
            let Some(address) = self.warming.gateway.store().take_most_wanted(self.site.id) else {
                return Ok(());
            };
            self.warm(address).await;
        }
    }

    async fn warm(&mut self, address: String) {
        if self.site.is_blocked(target(&address)) || self.visitors.all_find_it_fresh(&address) {
            return;
        }
        let Ok(place) = self.places.clone().acquire_owned().await else { return };
        let (gateway, site, pace) = (self.warming.gateway.clone(), self.site.id, self.pace.clone());
        self.fetches.spawn(async move {
            let site = gateway.site_by_id(site);
            if let Some(status) = gateway.warm(site, &address, || pace.wait()).await {
                // A stale page answers 200 even while its refreshes fail.
                pace.adapt(
                    status.is_server_error() || status == 429 || site.health.down_and_last_tried().is_some(),
                );
            }
            drop(place);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::has_turn;

    #[test]
    fn passes_of_any_length_give_each_url_one_turn_a_period() {
        let edges = [5_300, 5_310, 5_900, 6_001, 6_300];
        for address in (0..200).map(|n| format!("site.test/{n}")) {
            assert_eq!(
                edges.windows(2).filter(|pass| has_turn(&address, 1_000, &(pass[0]..pass[1]))).count(),
                1
            );
            assert!(has_turn(&address, 1_000, &(5_300..9_000)), "a long gap is filled");
        }
    }
}
