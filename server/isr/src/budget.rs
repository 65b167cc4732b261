//! Counts the memory that visitors hold outside the store.
//!
//! The larger a need, the sooner it is refused, so slow readers of large files cannot crowd out ordinary
//! pages. An evicted page that is still being sent cannot be refused: the store shrinks for it instead.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use crate::{SiteId, limits};

/// A small store must not make a small proxy.
const SMALLEST_ALLOWANCE: usize = 48 << 20;
const IDLE_CONNECTION_BYTES: usize = 12 << 10;

pub(crate) struct Budget {
    store_size: usize,
    stored: AtomicUsize,
    held: AtomicUsize,
    /// The part of that in bodies of more than ordinary size: in all, and for each site.
    large: AtomicUsize,
    large_by_site: Box<[AtomicUsize]>,
}

/// Bytes that count until it is dropped.
pub(crate) struct Hold {
    budget: Arc<Budget>,
    site: Option<SiteId>,
    bytes: usize,
}

impl Budget {
    pub fn new(sites: usize, store_size: usize) -> Arc<Self> {
        let [stored, held, large] = Default::default();
        let large_by_site = (0..sites).map(|_| AtomicUsize::new(0)).collect();
        Arc::new(Self { store_size, stored, held, large, large_by_site })
    }

    fn allowance(&self) -> usize {
        self.store_size.max(SMALLEST_ALLOWANCE)
    }

    pub fn held(&self) -> usize {
        self.held.load(Relaxed)
    }

    /// Its size, less what is held beyond the allowance.
    pub fn room_for_the_store(&self) -> usize {
        self.store_size.saturating_sub(self.held().saturating_sub(self.allowance()))
    }

    pub fn note_stored(&self, bytes: usize) {
        self.stored.store(bytes, Relaxed);
    }

    /// Each takes some memory even when it is idle.
    pub fn most_connections(&self) -> usize {
        (self.allowance() / IDLE_CONNECTION_BYTES).min(limits::CONNECTIONS)
    }

    /// For memory that is already in use.
    pub fn hold(self: &Arc<Self>, site: Option<SiteId>, bytes: usize) -> Hold {
        let mut hold = Hold { budget: self.clone(), site, bytes: 0 };
        hold.set(bytes);
        hold
    }
}

impl Hold {
    /// Whether it may be for a body of this size. If so, it now is.
    pub fn grow_to(&mut self, bytes: usize) -> bool {
        let (budget, quarter) = (&self.budget, self.budget.allowance() / 4);
        let in_all = || budget.held() + budget.stored.load(Relaxed) + bytes - self.bytes;
        // A site's own share counts twice, which leaves room for the others.
        let large = || {
            self.large_counters()
                .map(|held| held.load(Relaxed) + bytes - large_part(self.bytes))
                .sum::<usize>()
        };
        let fits = bytes <= limits::SMALL_BODY.max(self.bytes)
            || (in_all() <= budget.store_size + 5 * quarter
                && (large_part(bytes) == 0 || large() <= 3 * quarter));
        if fits {
            self.set(bytes.max(self.bytes));
        }
        fits
    }

    /// The same for a connection's buffers. They give way to the bodies of ordinary pages.
    pub fn grow_buffers_to(&mut self, bytes: usize) -> bool {
        let fits = bytes <= self.bytes || self.budget.held() + bytes - self.bytes <= self.budget.allowance();
        if fits {
            self.set(bytes.max(self.bytes));
        }
        fits
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        self.set(bytes.min(self.bytes));
    }

    fn large_counters(&self) -> impl Iterator<Item = &AtomicUsize> {
        let own = self.site.map(|site| &self.budget.large_by_site[site.index()]);
        own.into_iter().chain([&self.budget.large])
    }

    fn set(&mut self, bytes: usize) {
        let before = std::mem::replace(&mut self.bytes, bytes);
        if bytes != before {
            self.budget.held.fetch_add(bytes.wrapping_sub(before), Relaxed);
        }
        if large_part(bytes) != large_part(before) {
            let change = large_part(bytes).wrapping_sub(large_part(before));
            self.large_counters().for_each(|held| _ = held.fetch_add(change, Relaxed));
        }
    }
}

fn large_part(bytes: usize) -> usize {
    if bytes > limits::ORDINARY_BODY { bytes } else { 0 }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.set(0);
    }
}
