//! Counters since the replica started.

use std::{
    collections::{HashMap, VecDeque},
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use model::{RouteUsage, Served, Time, Traffic, Unstored, UnstoredRow};
use parking_lot::Mutex;

use crate::Route;

/// Visitors choose parameter names, so only so many of them, and so much of each, is kept.
const DROPPED_NAMES: usize = 32;
const SHOWN_CHARS: usize = 200;

#[derive(Default)]
pub(crate) struct SiteStats {
    served: [AtomicU64; Served::ALL.len()],
    unstored: [(AtomicU64, Mutex<String>); Unstored::ALL.len()],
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
    dropped: Mutex<HashMap<Box<str>, u64>>,
    saw_unkeyed_query: AtomicBool,
}

impl RouteStats {
    pub fn count_stored(&self, has_query: bool) {
        self.stored.fetch_add(1, Relaxed);
        self.stored_with_query.fetch_add(has_query.into(), Relaxed);
    }

    pub fn count_dropped(&self, name: &str) {
        let mut dropped = self.dropped.lock();
        if let Some(count) = dropped.get_mut(name) {
            *count += 1;
        } else if name.len() <= SHOWN_CHARS {
            if dropped.len() == DROPPED_NAMES {
                // The rarest make room, so a flood of made-up names cannot hide the real ones.
                let rarest = dropped.values().copied().min();
                dropped.retain(|_, count| Some(*count) != rarest);
            }
            dropped.insert(name.into(), 1);
        }
    }

    pub fn first_unkeyed_query(&self) -> bool {
        !self.saw_unkeyed_query.load(Relaxed) && !self.saw_unkeyed_query.swap(true, Relaxed)
    }
}

impl Route {
    pub fn usage(&self) -> RouteUsage {
        let mut dropped_parameters: Vec<_> =
            self.stats.dropped.lock().iter().map(|(name, count)| (name.to_string(), *count)).collect();
        dropped_parameters.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        RouteUsage {
            route: self.manifest(),
            stored: self.stats.stored.load(Relaxed),
            stored_with_query: self.stats.stored_with_query.load(Relaxed),
            dropped_parameters,
        }
    }
}
