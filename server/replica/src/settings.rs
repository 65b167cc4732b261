//! How one replica runs.

use std::path::PathBuf;

use control::{bus::Nats, settings::SiteSettings};
use ledger::{DatabaseUrl, StartError};
use model::ReplicaRole;
use secrecy::SecretString;
use url::Url;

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

impl Settings {
    pub(crate) fn database_url(&self) -> Result<DatabaseUrl, StartError> {
        self.database.clone().map_or_else(|| DatabaseUrl::in_folder(&self.data), Ok)
    }
}
