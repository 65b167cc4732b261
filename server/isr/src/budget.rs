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
    /// The part of that in bodies of more than ordinary size.
    large: AtomicUsize,
    /// Each counts twice against its limit, which leaves room for the other sites.
    by_site: Box<[Share]>,
}

#[derive(Default)]
struct Share {
    large: AtomicUsize,
    buffers: AtomicUsize,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Body,
    /// Of a connection or a queued request. They give way to the bodies of ordinary pages.
    Buffers,
}

/// Bytes that count until it is dropped.
pub(crate) struct Hold {
    budget: Arc<Budget>,
    pub site: Option<SiteId>,
    purpose: Purpose,
    bytes: usize,
}

impl Budget {
    pub fn new(sites: usize, store_size: usize) -> Arc<Self> {
        let [stored, held, large] = Default::default();
        Arc::new(Self {
            store_size,
            stored,
            held,
            large,
            by_site: (0..sites).map(|_| Share::default()).collect(),
        })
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

    /// For a body that is already in memory.
    pub fn hold(self: &Arc<Self>, site: Option<SiteId>, bytes: usize) -> Hold {
        let mut hold = Hold { budget: self.clone(), site, purpose: Purpose::Body, bytes: 0 };
        hold.set(bytes);
        hold
    }

    pub fn hold_buffers(self: &Arc<Self>, site: Option<SiteId>) -> Hold {
        Hold { budget: self.clone(), site, purpose: Purpose::Buffers, bytes: 0 }
    }
}

impl Hold {
    /// Whether there is room for this many bytes in all. If so, they are now held.
    pub fn grow_to(&mut self, bytes: usize) -> bool {
        let fits = bytes <= self.bytes || self.has_room_for(bytes);
        if fits {
            self.set(bytes.max(self.bytes));
        }
        fits
    }

    fn has_room_for(&self, bytes: usize) -> bool {
        let (budget, quarter) = (&self.budget, self.budget.allowance() / 4);
        let held = budget.held() + bytes - self.bytes;
        let own = self
            .own_share()
            .map_or(0, |own| own.load(Relaxed) + self.counted(bytes) - self.counted(self.bytes));
        match self.purpose {
            Purpose::Buffers => held + own <= 4 * quarter,
            Purpose::Body if bytes <= limits::SMALL_BODY => true,
            Purpose::Body => {
                let large = budget.large.load(Relaxed) + large_part(bytes) - large_part(self.bytes);
                held + budget.stored.load(Relaxed) <= budget.store_size + 5 * quarter
                    && (large_part(bytes) == 0 || large + own <= 3 * quarter)
            }
        }
    }

    fn own_share(&self) -> Option<&AtomicUsize> {
        let share = &self.budget.by_site[self.site?.index()];
        Some(if self.purpose == Purpose::Body { &share.large } else { &share.buffers })
    }

    /// How much of these bytes goes into its site's share.
    fn counted(&self, bytes: usize) -> usize {
        if self.purpose == Purpose::Body { large_part(bytes) } else { bytes }
    }

    fn set(&mut self, bytes: usize) {
        let before = std::mem::replace(&mut self.bytes, bytes);
        if bytes != before {
            self.budget.held.fetch_add(bytes.wrapping_sub(before), Relaxed);
            let large = (self.purpose == Purpose::Body).then_some(&self.budget.large);
            let change = self.counted(bytes).wrapping_sub(self.counted(before));
            self.own_share()
                .into_iter()
                .chain(large)
                .for_each(|counter| _ = counter.fetch_add(change, Relaxed));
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
