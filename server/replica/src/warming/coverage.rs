//! How much of each sitemap this replica holds. Counting takes a look at every URL, so it is done in
//! the background, only while somebody asks, and for a small share of the time.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use control::sitemaps::{
    list::{List, target},
    reads,
};
use ledger::Result;
use model::{Held, PageState, Seq, SiteName};
use tokio::sync::{Notify, watch};
use xxhash_rust::xxh3::xxh3_64;

use super::Warming;
use crate::blocking::in_gateway;

const WAIT_FOR_NEW_COUNT: Duration = Duration::from_millis(100);
/// It rests so many times as long as it counted.
const REST: u32 = 10;

#[derive(Default)]
pub(super) struct Counts {
    asked: Notify,
    latest: watch::Sender<Vec<(Seq, Held)>>,
}

impl Warming {
    /// The last count, if a new one is not quick.
    pub(crate) async fn coverage(&self, site: &SiteName) -> Vec<(Seq, Held)> {
        let Some(Counts { asked, latest }) = self.of(site).map(|site| &site.coverage) else {
            return Vec::new();
        };
        let mut latest = latest.subscribe();
        asked.notify_one();
        let _ = tokio::time::timeout(WAIT_FOR_NEW_COUNT, latest.changed()).await;
        latest.borrow().clone()
    }
}

pub(super) async fn count_when_asked((warming, site): (Arc<Warming>, SiteName)) -> Result<()> {
    let Some(Counts { asked, latest }) = warming.of(&site).map(|site| &site.coverage) else {
        return Ok(());
    };
    loop {
        asked.notified().await;
        let began = Instant::now();
        latest.send_replace(count(&warming, &site).await?);
        tokio::time::sleep(began.elapsed() * REST).await;
    }
}

async fn count(warming: &Warming, site: &SiteName) -> Result<Vec<(Seq, Held)>> {
    let mut counts = Vec::new();
    let Some(id) = warming.gateway.site(site).map(|site| site.id) else { return Ok(counts) };
    for files in reads::listed(&warming.database, site).await?.chunk_by(|a, b| a.root == b.root) {
        let (root, mut seen) = (Seq(files[0].root), HashSet::new());
        let mut held =
            Held { replica: warming.replica_name.clone(), counted_at: Utc::now(), ..Held::default() };
        for digest in files.iter().filter_map(|file| file.list.as_deref()) {
            let list = List::load(&warming.database, root, digest).await?;
            let add = move |gateway: &isr::Gateway| {
                let site = gateway.site_by_id(id);
                let mut visitors = gateway.visitors(site);
                for (address, _) in
                    list.entries().filter(|(address, _)| seen.insert(xxh3_64(address.as_bytes())))
                {
                    let state = visitors.state_of(address);
                    held.listed += 1;
                    held.stored += u64::from(state.is_some());
                    held.stale += u64::from(state == Some(PageState::Stale));
                    held.withdrawn += u64::from(site.is_blocked(target(address)));
                }
                (held, seen)
            };
            (held, seen) = in_gateway(&warming.gateway, add).await;
        }
        counts.push((root, held));
    }
    Ok(counts)
}
