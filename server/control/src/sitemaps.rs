//! Sitemaps tell which pages a site has, so that they can be warmed and their removal noticed.
//!
//! No URL has a row. A file's URLs are one packed *list*, named by a digest of the file, so a file that
//! has not changed is neither parsed nor written. A walk builds a new tree of files beside the old one,
//! and one transaction swaps the two and records the busts: a walk that dies has changed nothing.

mod audience;
mod commands;
mod coverage;
mod difference;
mod download;
mod lastmod;
mod list;
mod reads;
mod tree;
mod walker;
mod warmer;

use std::{sync::Arc, time::Duration};

use chrono::TimeDelta;
use model::SiteName;
use tokio::sync::{Notify, watch};

pub(crate) use audience::save_all as save_visitors;
pub(crate) use commands::{approve_removals, cancel, delete, start as start_walk, start_all};

use crate::{Control, Settings, TaskName};

/// After this long without a heartbeat, a walk is taken over.
const STALLED_AFTER: TimeDelta = TimeDelta::seconds(6);
/// Of each list in a walk's progress.
const SAMPLE: usize = 20;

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

pub(crate) struct Sitemaps {
    /// A walk waits to be claimed.
    pub started: Notify,
    sites: Vec<(SiteName, OfSite)>,
}

#[derive(Default)]
struct OfSite {
    /// Moves when one of the site's trees has changed, or the visitors that its pages are warmed for.
    changed: watch::Sender<()>,
    coverage: coverage::Counts,
}

impl Sitemaps {
    pub fn new(settings: &Settings) -> Self {
        Self {
            started: Notify::new(),
            sites: settings.sites.iter().map(|site| (site.name.clone(), OfSite::default())).collect(),
        }
    }

    fn of(&self, site: &SiteName) -> Option<&OfSite> {
        self.sites.iter().find(|(name, _)| name == site).map(|(_, state)| state)
    }

    pub fn note_changed(&self, site: &SiteName) {
        self.of(site).iter().for_each(|site| site.changed.send_replace(()));
    }
}

pub(crate) fn start(control: &Arc<Control>) {
    control.settings.sites.iter().for_each(|site| audience::recall(control, site));
    // Two, so that one slow origin does not hold up every site.
    for number in 1..=2 {
        control.spawn(TaskName::from("sitemap walker").about(number), walker::run);
    }
    for site in control.settings.sites.iter().filter(|_| control.settings.role != model::ReplicaRole::Console)
    {
        let name = |kind| TaskName::of_site(kind, &site.name);
        let ([followed, warmed, counted], settings) =
            ([&site.name; 3].map(SiteName::clone), site.sitemaps.clone());
        control.spawn(name("visitor habits"), move |control| audience::follow(control, followed.clone()));
        control.spawn(name("warming"), move |control| warmer::run(control, warmed.clone(), settings.clone()));
        control.spawn(name("sitemap coverage"), move |control| {
            coverage::count_when_asked(control, counted.clone())
        });
    }
}
