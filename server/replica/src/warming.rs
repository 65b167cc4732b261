//! Keeps the pages that sitemaps list in this replica's store, and counts how many it holds.

pub(crate) mod audience;
mod coverage;
mod warmer;

use std::sync::Arc;

use control::{data_folder::Files, sites::Sites};
use isr::Gateway;
use ledger::{
    database::Database,
    tasks::{TaskName, Tasks},
};
use model::{ReplicaRole, SiteName};
use tokio::sync::watch;

pub(crate) struct Warming {
    gateway: Arc<Gateway>,
    database: Database,
    files: Files,
    replica_name: String,
    sites: Vec<(SiteName, OfSite)>,
}

#[derive(Default)]
struct OfSite {
    /// Moves when one of the site's trees has changed, or the visitors that its pages are warmed for.
    changed: watch::Sender<()>,
    coverage: coverage::Counts,
}

impl Warming {
    pub fn new(gateway: Arc<Gateway>, database: Database, files: Files, replica_name: String) -> Self {
        let sites = gateway.sites().iter().map(|site| (site.name.clone(), OfSite::default())).collect();
        Self { gateway, database, files, replica_name, sites }
    }

    pub fn start(self: &Arc<Self>, tasks: &Tasks, sites: &Sites, role: ReplicaRole) {
        sites.all().iter().for_each(|site| audience::recall(self, &site.settings));
        for site in sites.all().iter().filter(|_| role != ReplicaRole::Console) {
            let (name, state) =
                (|kind| TaskName::of_site(kind, &site.name), (self.clone(), site.name.clone()));
            tasks.spawn_with(name("visitor habits"), state.clone(), audience::follow);
            tasks.spawn_with(
                name("warming"),
                (self.clone(), site.name.clone(), site.settings.sitemaps.clone()),
                warmer::run,
            );
            tasks.spawn_with(name("sitemap coverage"), state, coverage::count_when_asked);
        }
    }

    fn of(&self, site: &SiteName) -> Option<&OfSite> {
        self.sites.iter().find(|(name, _)| name == site).map(|(_, state)| state)
    }

    pub fn note_changed(&self, site: &SiteName) {
        self.of(site).iter().for_each(|site| site.changed.send_replace(()));
    }
}
