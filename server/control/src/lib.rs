//! The control plane: the ledger, the commands that write it, and the followers that act on it.

mod access;
mod busts;
mod commands;
mod data_folder;
mod database;
mod deliveries;
mod error;
mod input;
mod ledger;
mod outages;
mod posts;
mod replicas;
mod secret;
mod settings;
mod shared;
mod snapshots;
mod views;

use std::sync::Arc;

use isr::{Gateway, Site};
use model::{Caller, Code, Problem, SiteName};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use access::{issue_sign_in_link, require};
pub use commands::Outcome;
pub use database::DatabaseUrl;
pub use deliveries::{SigningKey, Webhook};
pub use error::{Error, StartError};
pub use secret::random_text;
pub use settings::{Settings, SiteSettings};
pub use views::Readiness;

use crate::{
    access::Guard, data_folder::DataFolder, database::Database, deliveries::Courier, ledger::Ledger,
    replicas::Following, snapshots::Snapshots,
};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// One replica's control plane. Console, API and CLI all go through its methods.
pub struct Control {
    settings: Settings,
    gateway: Arc<Gateway>,
    folder: DataFolder,
    database: Database,
    ledger: Ledger,
    following: Arc<Following>,
    courier: Courier,
    guard: Guard,
    snapshots: Arc<Snapshots>,
    stop: CancellationToken,
    tasks: TaskTracker,
}

impl Control {
    /// Opens the ledger and joins the roster. When it returns, the gateway may serve.
    pub async fn start(settings: Settings, gateway: Arc<Gateway>) -> Result<Arc<Self>, StartError> {
        let folder = DataFolder::lock(&settings.data)?;
        let database = Database::open(&settings.database_url()?).await?;
        let control = Arc::new(Self {
            ledger: Ledger::start(database.clone()),
            following: Arc::default(),
            courier: Courier::new(&settings)?,
            guard: Guard::new(settings.admin_token.as_ref()),
            snapshots: Arc::new(Snapshots::new(database.clone(), &settings)),
            stop: CancellationToken::new(),
            tasks: TaskTracker::new(),
            settings,
            gateway,
            folder,
            database,
        });
        control.gateway.serve_documents(control.snapshots.clone());

        let follower = replicas::Follower::join(control.clone()).await?;
        control.spawn(follower.run());
        shared::start(&control).await?;
        outages::watch(&control)?;
        deliveries::start(&control);
        busts::record_group_invalidations(&control);
        control.spawn(control.clone().keep_house());
        Ok(control)
    }

    /// Leaves the roster. Call it once the gateway has drained: receipts stop waiting for this replica.
    pub async fn shut_down(&self) {
        self.stop.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        if let Err(error) = self.record_failed_sign_ins().await.and(self.leave().await) {
            tracing::warn!(%error, "could not leave the roster; receipts will wait until this replica is back or attested as stopped");
        }
        self.database.close().await;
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

    /// The site that a list is limited to, by its filter or by the caller's token.
    fn site_filter(&self, caller: &Caller, name: Option<&SiteName>) -> Result<Option<SiteName>, Problem> {
        name.or(caller.site.as_ref()).map(|name| Ok(self.site(caller, Some(name))?.name.clone())).transpose()
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stop.clone().run_until_cancelled_owned(task));
    }

    async fn keep_house(self: Arc<Self>) {
        loop {
            tokio::time::sleep(std::time::Duration::from_secs(60)).await;
            let tidied = async {
                self.record_failed_sign_ins().await?;
                self.forget_expired_passes().await?;
                self.forget_old_outcomes().await
            };
            if let Err(error) = tidied.await {
                tracing::debug!(%error, "housekeeping waits for the database");
            }
        }
    }
}
