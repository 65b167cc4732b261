use serde::{Deserialize, Serialize};

use crate::{Seq, SiteName, Time, words::words};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct NewWalk {
    pub site: Option<SiteName>,
    /// Left out: those that `robots.txt` names, or else `/sitemap.xml`.
    pub url: Option<String>,
    /// Keep its pages in the store. Left out, a sitemap keeps its setting.
    pub warm: Option<bool>,
    /// Walk it again this often, as in `1h`, or `never`. Left out, a sitemap keeps its schedule.
    pub every: Option<String>,
    /// With `false`, the answer waits for the walk to end.
    pub background: Option<bool>,
}

words! {
    pub enum WalkState {
        Running = "running",
        Completed = "completed",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Walk {
    pub id: String,
    pub site: SiteName,
    pub url: String,
    pub state: WalkState,
    pub started_at: Time,
    /// Absent while it waits its turn.
    pub heartbeat_at: Option<Time>,
    /// Its heartbeat has stopped, and a replica will take it over. A slow walk has one.
    pub is_stalled: bool,
    pub ended_at: Option<Time>,
    #[serde(flatten)]
    pub progress: Progress,
}

/// Until the walk ends, `urls` counts a URL each time that it is listed, and the changes are zero.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Progress {
    pub sitemaps_discovered: u64,
    pub sitemaps_processed: u64,
    pub urls: u64,
    pub created: u64,
    pub updated: u64,
    pub unchanged: u64,
    pub removed: u64,
    /// URLs that left, and whose removal waits for an operator.
    pub held: u64,
    /// URLs whose `lastmod` follows the clock and not the page, so that it purges nothing.
    pub lastmod_ignored: u64,
    /// Sitemaps that could not be read. `failed` is a sample of them.
    pub failed_count: u64,
    pub failed: Vec<Fault>,
    /// Entries that are not a page of this site. `skipped` is a sample of them.
    pub skipped_count: u64,
    pub skipped: Vec<Fault>,
    /// Why it failed or was cancelled.
    pub error: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Fault {
    pub url: String,
    pub cause: String,
}

/// A root, with the tree that its last completed walk found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Sitemap {
    pub id: Seq,
    pub site: SiteName,
    pub url: String,
    pub warm: bool,
    pub every_ms: Option<i64>,
    pub next_walk_at: Option<Time>,
    pub last_walk: Walk,
    /// URLs whose removal waits for an operator.
    pub held: u64,
    /// Each index comes before its children. `files` holds the first of `file_count`.
    pub file_count: u64,
    pub files: Vec<SitemapFile>,
    pub coverage: Vec<Held>,
    pub unanswered: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SitemapFile {
    pub url: String,
    pub depth: usize,
    pub urls: u64,
    pub error: Option<String>,
}

/// How much of a sitemap one replica holds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Held {
    pub replica: String,
    pub counted_at: Time,
    pub listed: u64,
    /// Stale ones included.
    pub stored: u64,
    pub stale: u64,
    pub withdrawn: u64,
}
