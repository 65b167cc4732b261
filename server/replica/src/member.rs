//! This replica as a member of the fleet: what it needs to join the ledger, follow it and leave it.

use std::sync::Arc;

use control::{
    bus::{Bus, Conversation},
    busts::Recorder,
    data_folder::DataFolder,
    following::Following,
    questions::OwnStore,
    settings::SiteSettings,
    signals::Signals,
    sites::{Site, Sites},
    ultimate::Listener,
};
use isr::{Gateway, Impact};
use ledger::{Ledger, StartError, database::Database, tasks::Tasks};
use model::ReplicaRole;
use parking_lot::Mutex;

use crate::settings::Settings;

pub(crate) struct Member {
    pub name: String,
    pub role: ReplicaRole,
    pub folder: DataFolder,
    pub gateway: Arc<Gateway>,
    pub ledger: Ledger,
    pub sites: Sites,
    pub recorder: Recorder,
    pub following: Arc<Following>,
    pub signals: Signals,
    pub config_digest: Arc<Mutex<String>>,
}

impl Member {
    /// Connects to nothing yet.
    pub fn new(settings: &Settings, gateway: Arc<Gateway>) -> Result<Self, StartError> {
        let folder = DataFolder::lock(&settings.data)?;
        let impact =
            if settings.role == ReplicaRole::Console { Impact::CannotWork } else { Impact::Degraded };
        let sites = Sites::new(gateway.sites().iter().map(|site| {
            let own = settings.sites.iter().find(|own| own.name == site.name).cloned();
            Site::new(SiteSettings { name: site.name.clone(), ..own.unwrap_or_default() }, site.rules())
        }));
        Ok(Self {
            name: settings.replica.clone(),
            role: settings.role,
            ledger: Ledger::start(Database::new(&settings.database_url()?, impact)?),
            recorder: Recorder::new(sites.clone()),
            following: Arc::default(),
            signals: Signals::default(),
            config_digest: Arc::default(),
            folder,
            gateway,
            sites,
        })
    }

    /// Without the database, only the other replicas can tell it that it was attested as stopped.
    pub async fn join_bus(
        &self,
        tasks: &Tasks,
        bus: &Arc<Bus>,
        own_store: Arc<dyn OwnStore>,
    ) -> Result<(), StartError> {
        let Self { ledger, following, signals, folder: DataFolder { replica_id, .. }, .. } = self;
        let conversation = Conversation {
            bus: bus.clone(),
            ledger: ledger.clone(),
            following: following.clone(),
            signals: signals.clone(),
            own_store,
            replica_id: replica_id.clone(),
            replica_name: self.name.clone(),
        };
        conversation.start(tasks).await;
        if !following.has_joined() && bus.knows_as_attested(replica_id).await {
            return Err(StartError::Attested);
        }
        let listener = Listener {
            ledger: ledger.clone(),
            recorder: self.recorder.clone(),
            signals: signals.clone(),
            replica_id: replica_id.clone(),
        };
        listener.start(tasks, &self.sites, bus);
        Ok(())
    }
}
