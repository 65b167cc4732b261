use std::path::PathBuf;

use model::{Layer, ReplicaRole, SiteName};
use secrecy::SecretString;
use url::Url;

use crate::{DatabaseUrl, Nats, SitemapSettings, SnapshotSettings, StartError, Target};

#[derive(Default)]
pub struct Settings {
    pub data: PathBuf,
    /// `None`: a SQLite file in the data folder.
    pub database: Option<DatabaseUrl>,
    pub nats: Option<Nats>,
    pub replica: String,
    pub role: ReplicaRole,
    pub admin_token: Option<SecretString>,
    pub alert_webhook: Option<Url>,
    pub shared_store_size: u64,
    /// `None` keeps every event.
    pub retention: Option<std::time::Duration>,
    pub sites: Vec<SiteSettings>,
}

/// What a site has beyond its cache rules.
#[derive(Clone, Default, PartialEq)]
pub struct SiteSettings {
    pub name: SiteName,
    pub targets: Vec<Target>,
    /// Where visitors find the site, for probes.
    pub public_url: Option<Url>,
    pub verify: bool,
    pub shared_store: bool,
    pub snapshots: Vec<SnapshotSettings>,
    pub sitemaps: SitemapSettings,
}

impl SiteSettings {
    pub(crate) fn has_edges(&self) -> bool {
        self.targets.iter().any(|target| target.layer == Layer::Edge)
    }
}

impl Settings {
    pub(crate) fn database_url(&self) -> Result<DatabaseUrl, StartError> {
        self.database.clone().map_or_else(|| DatabaseUrl::in_folder(&self.data), Ok)
    }

    pub(crate) fn site(&self, name: &SiteName) -> Option<&SiteSettings> {
        self.sites.iter().find(|site| site.name == *name)
    }

    pub(crate) fn targets(&self, site: &SiteName) -> &[Target] {
        self.site(site).map_or(&[], |site| &site.targets)
    }
}
