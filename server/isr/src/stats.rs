//! Counters since the replica started.

use std::{
    collections::VecDeque,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use model::{RouteUsage, Served, Time, Traffic, Unstored, UnstoredRow};
use parking_lot::Mutex;

use crate::{
    Route,
    costs::{Costs, NameCounts},
};

const SHOWN_CHARS: usize = 200;

#[derive(Default)]
pub(crate) struct SiteStats {
    served: [AtomicU64; Served::ALL.len()],
    unstored: [(AtomicU64, Mutex<String>); Unstored::ALL.len()],
    pub costs: Costs,
    pub local_invalidations: AtomicU64,
    /// Each request to the origin, refreshes included.
    pub origin_requests: AtomicU64,
    /// The totals at the last sample, and the samples.
    traffic: Mutex<([u64; 3], VecDeque<Traffic>)>,
}

impl SiteStats {
    pub fn count_served(&self, served: Served) {
        self.served[served as usize].fetch_add(1, Relaxed);
    }

    pub fn count_unstored(&self, reason: Unstored, path: &str) {
        let (count, last_path) = &self.unstored[reason as usize];
        count.fetch_add(1, Relaxed);
        if let Some(mut last_path) = last_path.try_lock() {
            last_path.clear();
            last_path.extend(path.chars().take(SHOWN_CHARS));
        }
    }

    pub fn sample(&self, until: Time) {
        let sum = |kinds: &[Served]| {
            kinds.iter().map(|&served| self.served[served as usize].load(Relaxed)).sum::<u64>()
        };
        let totals =
            [sum(Served::ALL), sum(&[Served::Hit, Served::Stale]), self.origin_requests.load(Relaxed)];
        let (earlier, samples) = &mut *self.traffic.lock();
        let [requests, from_store, to_origin] = std::array::from_fn(|index| totals[index] - earlier[index]);
        *earlier = totals;
        samples.push_back(Traffic { until, requests, from_store, to_origin });
        if samples.len() > Traffic::KEPT {
            samples.pop_front();
        }
    }

    pub fn traffic(&self) -> Vec<Traffic> {
        self.traffic.lock().1.iter().copied().collect()
    }

    pub fn served(&self) -> Vec<(Served, u64)> {
        Served::ALL.iter().map(|&served| (served, self.served[served as usize].load(Relaxed))).collect()
    }

    pub fn unstored(&self) -> Vec<UnstoredRow> {
        let mut rows: Vec<_> = (Unstored::ALL.iter().zip(&self.unstored))
            .map(|(&reason, (count, last_path))| UnstoredRow {
                reason,
                count: count.load(Relaxed),
                last_path: last_path.lock().clone(),
            })
            .filter(|row| row.count > 0)
            .collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.count));
        rows
    }
}

#[derive(Debug, Default)]
pub(crate) struct RouteStats {
    stored: AtomicU64,
    stored_with_query: AtomicU64,
    pub dropped: NameCounts,
}

impl RouteStats {
    pub fn count_stored(&self, has_query: bool) {
        self.stored.fetch_add(1, Relaxed);
        self.stored_with_query.fetch_add(has_query.into(), Relaxed);
    }
}

impl Route {
    pub fn usage(&self) -> RouteUsage {
        RouteUsage {
            route: self.manifest(),
            stored: self.stats.stored.load(Relaxed),
            stored_with_query: self.stats.stored_with_query.load(Relaxed),
            dropped_parameters: self.stats.dropped.most_frequent(),
        }
    }
}
