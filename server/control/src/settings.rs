//! What a site has beyond its cache rules.

use std::time::Duration;

use drivers::Target;
use ledger::DatabaseUrl;
use model::{Layer, Mode, SiteName};
use names::Tag;
use url::Url;

#[derive(Clone, Default, PartialEq)]
pub struct SiteSettings {
    pub name: SiteName,
    pub targets: Vec<Target>,
    /// Where visitors find the site, for probes.
    pub public_url: Option<Url>,
    pub verify: bool,
    /// A withdrawal looks for copies and mentions.
    pub trace: bool,
    pub shared_store: bool,
    pub snapshots: Vec<SnapshotSettings>,
    pub sitemaps: SitemapSettings,
}

impl SiteSettings {
    pub(crate) fn edges(&self) -> impl Iterator<Item = &Target> {
        self.targets.iter().filter(|target| target.layer == Layer::Edge)
    }

    /// It knows pages only by the origin's tags and URLs.
    pub(crate) fn has_upstream_cache(&self) -> bool {
        self.targets.iter().any(|target| target.layer == Layer::Upstream && !target.is_hook())
    }

    pub(crate) fn has_edge_to_probe(&self) -> bool {
        self.edges().any(|edge| self.public_url.is_some() || edge.probe_address().is_some())
    }
}

#[derive(Clone, PartialEq)]
pub struct SitemapSettings {
    /// A walk that would remove more waits for an operator.
    pub max_removed_percent: u8,
    /// Fetches a second, on each replica.
    pub warm_rate: u32,
    pub warm_concurrency: usize,
    pub warm_every: Duration,
}

impl Default for SitemapSettings {
    fn default() -> Self {
        Self {
            max_removed_percent: 25,
            warm_rate: 10,
            warm_concurrency: 4,
            warm_every: Duration::from_secs(3_600),
        }
    }
}

#[derive(Clone, PartialEq)]
pub struct SnapshotSettings {
    pub name: String,
    pub public: bool,
    pub source: Source,
    /// Of the pages that are built from the same data.
    pub tags: Vec<Tag>,
    /// How a new revision busts those tags, if it does.
    pub on_change: Option<Mode>,
}

#[derive(Clone, PartialEq)]
pub enum Source {
    Posts,
    Status,
    Declared(Declared),
}

impl SnapshotSettings {
    pub fn new(name: &str, public: bool, source: Source) -> Self {
        Self { name: name.to_owned(), public, source, tags: Vec::new(), on_change: None }
    }
}

#[derive(Clone, PartialEq)]
pub struct Declared {
    pub database: DatabaseUrl,
    /// Gives one value.
    pub revision: String,
    pub body: String,
    pub timeout: Duration,
    pub max_size: u64,
}
