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

#[cfg(test)]
mod tests {
    use super::*;

    const FIVE_A_MINUTE: Rate = Rate { burst: 25, one_per: Duration::from_secs(12) };

    #[test]
    fn a_caller_is_slowed_before_the_bucket_is_empty() {
        let (bucket, mut now) = (Bucket::new(FIVE_A_MINUTE), Instant::now());
        let mut pauses = Vec::new();
        for _ in 0..30 {
            let pause = bucket.spend(now);
            now += pause;
            pauses.push(pause.as_secs());
        }
        assert_eq!(pauses, [[0; 20].as_slice(), &[12; 10]].concat());
    }

    #[test]
    fn an_empty_bucket_is_paced_until_it_has_had_time_to_refill() {
        let (bucket, start) = (Bucket::new(FIVE_A_MINUTE), Instant::now());
        assert_eq!(bucket.found_empty(start).as_secs(), 12);
        let pause_at = |second| bucket.spend(start + Duration::from_secs(second)).as_secs();
        assert_eq!([pause_at(12), pause_at(24), pause_at(120)], [12, 12, 0]);
    }
}
