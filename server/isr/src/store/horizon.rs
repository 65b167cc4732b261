//! How long this replica has said that it may keep a page.
//!
//! When a replica goes silent, the others conclude that its purged pages are gone once that time has
//! passed. So no page answers for longer, however long its own lifetime is, until the ledger has the
//! new figure.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use tokio::sync::Notify;

/// Room to get a longer figure into the ledger.
const SHORTEST: Duration = Duration::from_secs(2);

pub struct Horizon {
    /// In milliseconds, as is `declared`.
    needed: AtomicU64,
    declared: AtomicU64,
    grew: Notify,
}

fn millis(span: Duration) -> u64 {
    span.as_millis().try_into().unwrap_or(u64::MAX)
}

impl Default for Horizon {
    /// Until a figure is declared, nobody relies on one.
    fn default() -> Self {
        Self { needed: millis(SHORTEST).into(), declared: u64::MAX.into(), grew: Notify::new() }
    }
}

impl Horizon {
    /// Rounded up to a second, so that it settles quickly.
    pub fn need(&self, span: Duration) {
        let needed = millis(span).checked_next_multiple_of(1_000).unwrap_or(u64::MAX);
        if self.needed.fetch_max(needed, Relaxed) < needed {
            self.grew.notify_one();
        }
    }

    /// The longest that any page so far could answer, counted from the start of its fetch.
    pub fn needed(&self) -> Duration {
        Duration::from_millis(self.needed.load(Relaxed))
    }

    pub async fn grown(&self) {
        self.grew.notified().await;
    }

    /// Call it once the ledger has the figure.
    pub fn declare(&self, span: Duration) {
        self.declared.store(millis(span), Relaxed);
    }

    pub fn declared(&self) -> Duration {
        Duration::from_millis(self.declared.load(Relaxed))
    }
}
