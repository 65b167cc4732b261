//! Public JSON documents, each built from one consistent read and stamped with its revision.
//!
//! One task for each snapshot does all of its checks and builds, one after another. So requests share
//! them, a stalled source collects no pile of them, and an old build can never land after a newer one.

mod builder;
mod declared;
mod edition;
pub mod history;
mod posts;
mod rows;
mod serving;
mod sqlite_rows;
mod status;
pub mod survey;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use isr::Site;
use ledger::{
    Ledger,
    tasks::{TaskName, Tasks},
};
use model::{SiteName, Time};
use tokio::sync::{Notify, watch};

use self::edition::Edition;
use crate::{
    busts::Recorder,
    data_folder::Files,
    settings::{Declared, SnapshotSettings, Source},
    sites::Sites,
};

/// How long a request waits for a fresh answer.
const WAIT_FOR_FRESH: Duration = Duration::from_secs(1);

/// Keeps one snapshot current on this replica.
pub(crate) struct Publisher {
    site: SiteName,
    settings: SnapshotSettings,
    /// In the config, and so kept warm. Otherwise it is built only for the console.
    is_configured: bool,
    /// The number of requests so far.
    asked: AtomicU64,
    wanted: Notify,
    must_rebuild: AtomicBool,
    state: watch::Sender<State>,
}

#[derive(Clone, Default)]
struct State {
    /// The requests up to this number came before the last check began.
    answered: u64,
    /// The last good one, and when it was last found current.
    edition: Option<(Arc<Edition>, Time)>,
    /// Of the last check.
    error: Option<String>,
    source_revision: Option<(Time, String)>,
}

enum Found {
    Fresh(Arc<Edition>),
    Fallback { edition: Arc<Edition>, current_at: Time },
    Nothing,
}

/// One for each snapshot of each site.
#[derive(Clone)]
pub struct Publishers(Arc<[Arc<Publisher>]>);

fn publishers(sites: &Sites) -> Vec<Arc<Publisher>> {
    let mut publishers = Vec::new();
    for site in sites.all().iter().map(|site| &site.settings) {
        let has_posts = site.snapshots.iter().any(|snapshot| snapshot.source == Source::Posts);
        let posts = (!has_posts).then(|| (SnapshotSettings::new("posts", false, Source::Posts), false));
        publishers.extend(site.snapshots.iter().map(|snapshot| (snapshot.clone(), true)).chain(posts).map(
            |(settings, is_configured)| {
                Arc::new(Publisher {
                    site: site.name.clone(),
                    settings,
                    is_configured,
                    asked: AtomicU64::new(0),
                    wanted: Notify::new(),
                    must_rebuild: AtomicBool::new(false),
                    state: watch::Sender::default(),
                })
            },
        ));
    }
    publishers
}

impl Publishers {
    pub fn new(sites: &Sites) -> Self {
        Self(publishers(sites).into())
    }

    pub fn start(&self, tasks: &Tasks, ledger: &Ledger, recorder: &Recorder, files: &Files) {
        for publisher in self.0.iter() {
            history::load(files, publisher);
            let name = |kind| TaskName::of_site(kind, &publisher.site).about(&publisher.settings.name);
            tasks.spawn_with(name("snapshot"), (ledger.database().clone(), publisher.clone()), builder::run);
            tasks.spawn_with(
                name("snapshot copy"),
                (files.clone(), publisher.clone()),
                history::keep_on_disk,
            );
            tasks.spawn_with(
                name("snapshot history"),
                (ledger.clone(), recorder.clone(), publisher.clone()),
                history::record,
            );
        }
    }

    /// The public ones, for a gateway to serve.
    pub fn documents(&self) -> Arc<dyn isr::Documents> {
        Arc::new(serving::Public(self.0.to_vec()))
    }

    pub fn rebuild(&self, site: &SiteName, name: &str) {
        self.of(site).filter(|publisher| publisher.settings.name == name).for_each(Publisher::rebuild);
    }

    fn of(&self, site: &SiteName) -> impl Iterator<Item = &Publisher> {
        self.0.iter().map(Arc::as_ref).filter(move |publisher| publisher.site == *site)
    }
}

impl Publisher {
    pub fn is(&self, site: &SiteName, name: &str) -> bool {
        self.site == *site && self.settings.name == name
    }

    fn rebuild(&self) {
        self.must_rebuild.store(true, Ordering::SeqCst);
        self.wanted.notify_one();
    }

    fn source_digest(&self) -> String {
        let Source::Declared(Declared { database, revision, body, .. }) = &self.settings.source else {
            return String::new();
        };
        ledger::secret::digest(&[&database.to_string(), revision, body])
    }

    /// Waits for a check that begins after now: an earlier one could have missed a write that the caller has seen.
    async fn find(&self, site: &Site) -> Found {
        let number = self.asked.fetch_add(1, Ordering::SeqCst) + 1;
        self.wanted.notify_one();
        let mut state = self.state.subscribe();
        let _ = tokio::time::timeout(WAIT_FOR_FRESH, state.wait_for(|state| state.answered >= number)).await;

        let state = state.borrow();
        let (edition, is_current) =
            (state.edition.clone(), state.answered >= number && state.error.is_none());
        drop(state);
        match edition {
            Some((edition, _)) if is_current => Found::Fresh(edition),
            Some((edition, current_at)) if !self.may_show_withdrawn(site, &edition) => {
                Found::Fallback { edition, current_at }
            }
            _ => Found::Nothing,
        }
    }

    /// Only in a built-in snapshot is it known which row is which post.
    fn may_show_withdrawn(&self, site: &Site, edition: &Edition) -> bool {
        matches!(self.settings.source, Source::Declared(_))
            && (site.has_withdrawal_tagged(&self.settings.tags)
                || edition.links().iter().any(|link| site.is_blocked(link)))
    }
}
