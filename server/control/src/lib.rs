//! The control plane: the ledger, the commands that write it, and the followers that act on it.

mod access;
mod alerts;
mod backup;
mod bus;
mod busts;
mod commands;
mod data_folder;
mod database;
mod deliveries;
mod error;
mod fleet;
mod input;
mod inspection;
mod ledger;
mod live;
mod names;
mod outages;
mod posts;
mod receipts;
mod refolding;
mod replicas;
mod rules;
mod secret;
mod settings;
mod shared;
mod sitemaps;
mod snapshots;
mod tasks;
mod ultimate;
mod verification;
mod views;
mod vitals;

use std::{sync::Arc, time::Duration};

use isr::{Gateway, Impact, Site};
use model::{Caller, Code, Problem, ReplicaRole, SiteName};
use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, watch};

pub use access::{issue_sign_in_link, require};
pub use backup::back_up;
pub use bus::{Nats, NatsServers};
pub use commands::Outcome;
pub use database::DatabaseUrl;
pub use drivers::{SigningKey, Target, Webhook};
pub use error::{Error, StartError};
pub use ledger::audit::{Audited, Breach, audit};
pub use live::Feed;
pub use secret::random_text;
pub use settings::{Settings, SiteSettings};
pub use sitemaps::SitemapSettings;
pub use snapshots::{Declared, SnapshotSettings, Source};
pub use tasks::{TaskName, TaskStatus};
pub use views::Readiness;
pub use vitals::{Backlog, Vitals};

use crate::{
    access::Guard,
    bus::Bus,
    data_folder::DataFolder,
    database::Database,
    deliveries::Courier,
    ledger::{Event, Ledger},
    replicas::Following,
    tasks::Tasks,
};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

const HOUSEKEEPING_INTERVAL: Duration = Duration::from_secs(60);

/// One replica's control plane. Console, API and CLI all go through its methods.
pub struct Control {
    settings: Settings,
    gateway: Arc<Gateway>,
    folder: DataFolder,
    database: Database,
    ledger: Ledger,
    following: Arc<Following>,
    bus: Option<Bus>,
    /// Moves when some receipt may have come closer to being confirmed.
    progress: watch::Sender<()>,
    changes: live::Changes,
    config_digest: Mutex<String>,
    courier: Courier,
    pool: busts::pooling::Pool,
    waiting: busts::waiting::Waiting,
    guard: Guard,
    snapshots: Vec<Arc<snapshots::Publisher>>,
    sitemaps: sitemaps::Sitemaps,
    tasks: Tasks,
}

impl Control {
    /// Opens the ledger and joins the roster. When it returns, the gateway may serve.
    pub async fn start(settings: Settings, gateway: Arc<Gateway>) -> Result<Arc<Self>, StartError> {
        let folder = DataFolder::lock(&settings.data)?;
        let impact =
            if settings.role == ReplicaRole::Console { Impact::CannotWork } else { Impact::Degraded };
        let database = Database::new(&settings.database_url()?, impact)?;
        let (pool, orders) = busts::pooling::new();
        let control = Arc::new(Self {
            ledger: Ledger::start(database.clone()),
            following: Arc::default(),
            bus: settings.nats.clone().map(Bus::new),
            progress: watch::Sender::default(),
            changes: live::Changes::default(),
            config_digest: Mutex::default(),
            courier: Courier::new(&settings)?,
            pool,
            waiting: Default::default(),
            guard: Guard::new(settings.admin_token.as_ref()),
            snapshots: snapshots::publishers(&settings),
            sitemaps: sitemaps::Sitemaps::new(&settings),
            tasks: Tasks::default(),
            settings,
            gateway,
            folder,
            database,
        });

        control.note_rules();

        let follower = replicas::Follower::start(control.clone()).await?;
        shared::start(&control, follower.has_joined()).await?;
        control.spawn_keeping("follower", follower, |_, mut follower| async move { follower.run().await });
        outages::watch(&control)?;
        bus::start(&control).await;
        if let Some(bus) = control.bus.as_ref().filter(|_| !control.has_joined())
            && bus.knows_as_attested(&control.folder.replica_id).await
        {
            control.tasks.stop().await;
            return Err(StartError::Attested);
        }
        control.spawn_keeping("bust recording", orders, |control, mut orders| async move {
            busts::pooling::run(control, &mut orders).await;
            Ok(())
        });
        control.spawn("receipt waiting", busts::waiting::run);
        control.spawn("deliveries", deliveries::run);
        control.spawn("verification", verification::run);
        ultimate::listen(&control);
        snapshots::start(&control);
        sitemaps::start(&control);
        control.spawn("roster patrol", replicas::patrol);
        control.spawn("alerts", alerts::send_all);
        control.spawn("presence", live::share_presence);
        control.spawn("traffic samples", |control| views::sample_traffic(control.gateway.clone()));
        busts::record_group_invalidations(&control);
        control.spawn("retention", ledger::retention::keep);
        // Only its first run waits: a restart tries again at once.
        let mut wait = HOUSEKEEPING_INTERVAL;
        control.spawn("housekeeping", move |control| control.keep_house(std::mem::take(&mut wait)));
        Ok(control)
    }

    /// Leaves the roster. Call it once the gateway has drained: receipts stop waiting for this replica.
    pub async fn shut_down(&self) {
        self.tasks.stop().await;
        sitemaps::save_visitors(self).await;
        if let Err(error) = self.record_failed_sign_ins().await {
            error.log_unless_outage("record the failed sign-ins");
        }
        if let Err(error) = self.leave().await {
            tracing::warn!(%error, "could not leave the roster; receipts will wait until this replica is back or attested as stopped");
        }
        self.database.close().await;
    }

    /// False while a replica that started without its database has yet to reach it.
    pub fn has_joined(&self) -> bool {
        self.following.boot() > model::Seq(0)
    }

    pub fn gateway(&self) -> &Arc<Gateway> {
        &self.gateway
    }

    /// The sites that a caller can see.
    pub fn sites(&self, caller: &Caller) -> impl Iterator<Item = &Site> {
        self.gateway.sites().iter().filter(|site| caller.reaches(&site.name))
    }

    /// The named site, or else the only one that the caller can see.
    fn site(&self, caller: &Caller, name: Option<&SiteName>) -> Result<&Site, Problem> {
        let names = || self.sites(caller).map(|site| site.name.as_str()).collect::<Vec<_>>().join(", ");
        if let Some(name) = name.filter(|name| !caller.reaches(name)) {
            return Err(Code::Forbidden.because(
                format!("This token is not for the site {name}."),
                "Use a token for that site, or one for all sites.",
            ));
        }
        let mut sites = self.sites(caller).filter(|site| name.is_none_or(|name| *name == site.name));
        match (sites.next(), sites.next()) {
            (Some(site), None) => Ok(site),
            (Some(_), Some(_)) => Err(Code::InvalidRequest
                .because("There is more than one site.", format!("Set `site` to one of: {}.", names()))),
            (None, _) => Err(Code::NotFound.because(
                format!("There is no site {}.", name.or(caller.site.as_ref()).map_or("", SiteName::as_str)),
                format!("The sites are: {}.", names()),
            )),
        }
    }

    /// The site whose entries a caller reads and writes.
    pub fn site_of_entries(&self, caller: &Caller, name: Option<&SiteName>) -> Result<&Site, Problem> {
        if self.settings.role == ReplicaRole::Console {
            let cause = "This replica has the console role, so no receipt would wait for its store.";
            return Err(Code::Conflict.because(cause, "Use a replica in the gateway role, or in both."));
        }
        if !self.gateway.is_storing() {
            let cause = "This replica cannot follow the ledger, so it stores nothing.";
            return Err(Code::Unavailable.because(cause, "See its log."));
        }
        self.site(caller, name)
    }

    /// The site that a list is limited to, by its filter or by the caller's token.
    fn site_filter(&self, caller: &Caller, name: Option<&SiteName>) -> Result<Option<SiteName>, Problem> {
        name.or(caller.site.as_ref()).map(|name| Ok(self.site(caller, Some(name))?.name.clone())).transpose()
    }

    /// All that follows from an event on this replica, beyond what the gateway has applied.
    fn react(&self, seq: model::Seq, event: &Event) {
        match event {
            Event::ReplicaLeft { replica, attested: true } => {
                _ = self.following.attested.lock().insert(replica.clone())
            }
            Event::ReplicaJoined { replica, .. } => _ = self.following.attested.lock().remove(replica),
            Event::RebuildAsked { site, snapshot } => self
                .snapshots
                .iter()
                .filter(|publisher| publisher.is(site, snapshot))
                .for_each(|publisher| publisher.rebuild()),
            Event::WalkStarted { .. } => self.sitemaps.started.notify_one(),
            Event::WalkEnded { site, state: model::WalkState::Completed, .. }
            | Event::SitemapDeleted { site, .. } => self.sitemaps.note_changed(site),
            _ => {}
        }
        self.changes.note(seq, event.topic());
    }

    /// Wakes the commands that wait for a receipt, here and on the other replicas, and the courier.
    fn announce_progress(&self) {
        self.progress.send_replace(());
        self.courier.nudge();
        self.bus.iter().for_each(Bus::announce_progress);
    }

    /// Starts a [supervised task](tasks).
    fn spawn<Run>(
        self: &Arc<Self>,
        name: impl Into<TaskName>,
        mut start: impl FnMut(Arc<Self>) -> Run + Send + 'static,
    ) where
        Run: Future<Output = Result<()>> + Send + 'static,
    {
        let control = self.clone();
        self.tasks.spawn(name, move || start(control.clone()));
    }

    /// Starts a task whose runs each take up `state` as the last one left it.
    fn spawn_keeping<State: Send + 'static, Run>(
        self: &Arc<Self>,
        name: impl Into<TaskName>,
        state: State,
        start: fn(Arc<Self>, OwnedMutexGuard<State>) -> Run,
    ) where
        Run: Future<Output = Result<()>> + Send + 'static,
    {
        let state = Arc::new(tokio::sync::Mutex::new(state));
        self.spawn(name, move |control| {
            let state = state.clone();
            async move { start(control, state.lock_owned().await).await }
        });
    }

    async fn keep_house(self: Arc<Self>, first_wait: Duration) -> Result<()> {
        tokio::time::sleep(first_wait).await;
        loop {
            self.record_failed_sign_ins().await?;
            self.forget_expired_passes().await?;
            self.ledger.write(|tx| Box::pin(deliveries::known::fail_stranded(tx))).await?;
            self.forget_old_outcomes().await?;
            tokio::time::sleep(HOUSEKEEPING_INTERVAL).await;
        }
    }
}
