//! Public JSON documents, each built from one consistent read and stamped with its revision.
//!
//! One task for each snapshot does all of its checks and builds, one after another. So requests share
//! them, a stalled source collects no pile of them, and an old build can never land after a newer one.

mod builder;
mod declared;
mod edition;
mod history;
mod posts;
mod serving;
mod sqlite_rows;
mod status;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use isr::{Site, Tag};
use model::{Mode, SiteName, Time};
use tokio::sync::{Notify, watch};

pub use declared::Declared;
use edition::Edition;
pub(crate) use history::{Seen, ask_rebuild};
pub(crate) use posts::posts_changed;
pub(crate) use status::outages_changed;

use crate::{Control, Result, Settings, TaskName, database::Connection, ledger::Tx};

/// How long a request waits for a fresh answer.
const WAIT_FOR_FRESH: Duration = Duration::from_secs(1);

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

pub(crate) fn publishers(settings: &Settings) -> Vec<Arc<Publisher>> {
    let mut publishers = Vec::new();
    for site in &settings.sites {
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

pub(crate) fn start(control: &Arc<Control>) {
    control.gateway.serve_documents(Arc::new(serving::Public(control.snapshots.clone())));
    for publisher in &control.snapshots {
        history::load(control, publisher);
        let name = |kind| TaskName::of_site(kind, &publisher.site).about(&publisher.settings.name);
        let [built, kept, recorded] = [publisher; 3].map(Arc::clone);
        control.spawn(name("snapshot"), move |control| builder::run(control, built.clone()));
        control.spawn(name("snapshot copy"), move |control| history::keep_on_disk(control, kept.clone()));
        control.spawn(name("snapshot history"), move |control| history::record(control, recorded.clone()));
    }
}

impl Publisher {
    pub fn is(&self, site: &SiteName, name: &str) -> bool {
        self.site == *site && self.settings.name == name
    }

    pub fn rebuild(&self) {
        self.must_rebuild.store(true, Ordering::SeqCst);
        self.wanted.notify_one();
    }

    fn source_digest(&self) -> String {
        let Source::Declared(Declared { database, revision, body, .. }) = &self.settings.source else {
            return String::new();
        };
        crate::secret::digest(&[&database.to_string(), revision, body])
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

/// Call it after the event of the change.
async fn move_revision(tx: &mut Tx, subject: &str) -> Result<()> {
    sqlx::query("INSERT INTO revisions (subject, revision) VALUES ($1, $2) ON CONFLICT (subject) DO UPDATE SET revision = excluded.revision")
        .bind(subject)
        .bind(tx.head.id())
        .execute(tx.sql())
        .await?;
    Ok(())
}

async fn revision(connection: &mut Connection, subject: &str) -> Result<String> {
    let query = sqlx::query_scalar("SELECT revision FROM revisions WHERE subject = $1").bind(subject);
    Ok(query.fetch_optional(connection).await?.unwrap_or_else(|| "0".to_owned()))
}
