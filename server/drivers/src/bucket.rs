//! An estimate of a vendor's token bucket, by which calls are spaced before it runs out.
//!
//! Other replicas and other programs draw on the same bucket unseen, so the vendor's word corrects it.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Calls are paced while this many are still left, to make up for those that others made.
const RESERVE: u32 = 5;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Rate {
    pub burst: u32,
    pub one_per: Duration,
}

pub(crate) struct Bucket {
    rate: Rate,
    full_at: Mutex<Instant>,
}

/// What has been spent is no part of the config.
impl PartialEq for Bucket {
    fn eq(&self, other: &Self) -> bool {
        self.rate == other.rate
    }
}

impl Bucket {
    pub fn new(rate: Rate) -> Self {
        Self { rate, full_at: Mutex::new(Instant::now()) }
    }

    /// Counts a call, and returns the pause before the next.
    pub fn spend(&self, now: Instant) -> Duration {
        let Rate { burst, one_per } = self.rate;
        let mut full_at = self.full_at.lock();
        let time_to_fill = (full_at.saturating_duration_since(now) + one_per).min(one_per * burst);
        *full_at = now + time_to_fill;
        time_to_fill.saturating_sub(one_per * burst.saturating_sub(RESERVE)).min(one_per)
    }

    /// The vendor has said so. Returns how long it takes to allow a call again.
    pub fn found_empty(&self, now: Instant) -> Duration {
        *self.full_at.lock() = now + self.rate.one_per * self.rate.burst;
        self.rate.one_per
    }
}
