use serde::{Deserialize, Serialize};

use crate::{Mode, Seq, SiteName, Time, words::words};

words! {
    pub enum BustKind {
        Bust = "bust",
        Flush = "flush",
        Withdrawal = "withdrawal",
        Restore = "restore",
    }
}

words! {
    pub enum ReceiptState {
        Pending = "pending",
        /// Something is late or failed, and is being retried.
        Partial = "partial",
        /// Every target acknowledged.
        Confirmed = "confirmed",
    }
}

impl ReceiptState {
    pub fn is_confirmed(self) -> bool {
        self >= Self::Confirmed
    }
}

words! {
    /// In the order in which they are cleared.
    pub enum Layer {
        Upstream = "upstream",
        Replica = "replica",
    }
}

words! {
    pub enum DeliveryState {
        Pending = "pending",
        Late = "late",
        Retrying = "retrying",
        Confirmed = "confirmed",
        /// The replica shut down, or an operator attested that it is stopped.
        Stopped = "stopped",
    }
}

/// A bust's report: who, why, and what each target did about it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub id: String,
    pub seq: Seq,
    pub state: ReceiptState,
    pub kind: BustKind,
    pub mode: Mode,
    pub site: SiteName,
    pub actor: String,
    pub reason: String,
    pub post: Option<String>,
    pub tags: Vec<String>,
    pub urls: Vec<String>,
    pub prefixes: Vec<String>,
    pub accepted_at: Time,
    pub confirmed_at: Option<Time>,
    pub duration_ms: Option<i64>,
    /// Until confirmed: when old content stops being served at the latest, or `unknown`.
    pub old_content_until: Option<Deadline>,
    /// What the replicas removed or marked. `null` until the first of them has counted.
    pub pages: Option<Pages>,
    pub deliveries: Vec<Delivery>,
    /// On a restore: the withdrawal that it ends.
    pub restores: Option<String>,
    /// On a withdrawal that has ended: its restore.
    pub restored_by: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Deadline {
    Unknown,
    #[serde(untagged)]
    At(Time),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub layer: Layer,
    pub target: String,
    pub state: DeliveryState,
    pub attempts: i64,
    pub acknowledged_at: Option<Time>,
    /// The last error, or why no acknowledgement is needed.
    pub note: Option<String>,
    pub next_try_at: Option<Time>,
    pub pages: Option<u64>,
}

/// An exact count of pages, with a bounded sample.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pages {
    pub count: u64,
    pub sample: Vec<String>,
    /// The named URLs under which nothing was stored.
    pub unmatched_urls: Vec<String>,
}

impl Pages {
    pub const SAMPLE: usize = 20;

    pub fn add(&mut self, url: impl FnOnce() -> String) {
        self.count += 1;
        if self.sample.len() < Self::SAMPLE {
            self.sample.push(url());
        }
    }

    #[must_use]
    pub fn merge(mut self, other: Self) -> Self {
        self.count += other.count;
        self.sample.extend(other.sample);
        self.sample.sort();
        self.sample.dedup();
        self.sample.truncate(Self::SAMPLE);
        let unmatched: std::collections::HashSet<_> = other.unmatched_urls.iter().collect();
        self.unmatched_urls.retain(|url| unmatched.contains(url));
        self
    }
}
