use serde::{Deserialize, Serialize};

use crate::{Gone, Mode, Seq, SiteName, Time, Trace, words::words};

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
        /// Nothing is waited for, but a target was given up.
        Incomplete = "incomplete",
        /// Probes found the old content gone.
        Verified = "verified",
        StillServed = "still_served",
    }
}

impl ReceiptState {
    /// It waits for no target.
    pub fn is_settled(self) -> bool {
        !matches!(self, Self::Pending | Self::Partial)
    }

    pub fn is_confirmed(self) -> bool {
        matches!(self, Self::Confirmed | Self::Verified)
    }
}

words! {
    /// In the order in which they are cleared.
    pub enum Layer {
        Upstream = "upstream",
        Replica = "replica",
        Edge = "edge",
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
        /// The replica is silent, but every page that it held has expired.
        Expired = "expired",
        /// The target refused in a way that retrying will not fix.
        Failed = "failed",
        /// Given up by an operator, or overtaken by a later message.
        Waived = "waived",
        /// Sent to a target that gives no acknowledgement.
        Sent = "sent",
    }
}

/// A bust's report: who, why, and what each target did about it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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
    /// On a purge: it also took the pages that link to its URLs.
    #[serde(default)]
    pub mentions: bool,
    /// Names left out of those three, in the console's lists.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schema", schemars(skip))]
    pub unlisted: Option<usize>,
    pub accepted_at: Time,
    pub confirmed_at: Option<Time>,
    pub duration_ms: Option<i64>,
    /// Until confirmed: when old content stops being served at the latest, or `unknown`.
    pub old_content_until: Option<Deadline>,
    /// What the replicas removed or marked. `null` until the first of them has counted.
    pub pages: Option<Pages>,
    pub deliveries: Vec<Delivery>,
    /// What the latest probes found.
    pub verification: Option<Verification>,
    /// On a withdrawal: its copies and mentions.
    #[serde(default)]
    pub trace: Option<Trace>,
    /// On a withdrawal: the status that its URLs answer with.
    pub status: Option<Gone>,
    /// On a bust that blocks a withdrawn post's new URLs: that withdrawal.
    #[serde(default)]
    pub part_of: Option<String>,
    /// On a restore: the withdrawal that it ends.
    pub restores: Option<String>,
    /// On a withdrawal that has ended: its restore.
    pub restored_by: Option<String>,
}

impl Receipt {
    /// With only the first few of each kind of name.
    #[must_use]
    pub fn abridged(mut self) -> Self {
        self.trace =
            self.trace.map(|Trace { stage, counts, .. }| Trace { stage, counts, ..Trace::default() });
        let cut = |names: &mut Vec<String>| names.drain(names.len().min(3)..).len();
        Self { unlisted: Some(cut(&mut self.tags) + cut(&mut self.urls) + cut(&mut self.prefixes)), ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Deadline {
    Unknown,
    #[serde(untagged)]
    At(Time),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Delivery {
    pub layer: Layer,
    pub target: String,
    pub state: DeliveryState,
    pub attempts: i64,
    /// The attempts that succeeded: one for each batch, and an edge is purged twice.
    pub calls: i64,
    pub acknowledged_at: Option<Time>,
    /// The last error, or why no acknowledgement is needed.
    pub note: Option<String>,
    pub next_try_at: Option<Time>,
    pub pages: Option<u64>,
}

/// An exact count of pages, with a bounded sample.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Verification {
    /// Counts from 1. Each round that finds old content is followed by another purge.
    pub round: i64,
    pub is_final: bool,
    /// The innermost layer in which old content was found.
    pub still_served_by: Option<Layer>,
    pub probes: Vec<Probe>,
    pub not_checked: Vec<String>,
}

words! {
    pub enum Finding {
        Gone = "gone",
        Unknown = "unknown",
        StillServed = "still_served",
    }
}

/// One URL, as seen from one vantage point.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Probe {
    pub vantage: String,
    pub layer: Layer,
    pub url: String,
    pub at: Time,
    pub status: Option<u16>,
    pub cache_headers: Vec<String>,
    pub finding: Finding,
    pub detail: String,
}
