use std::path::PathBuf;

use model::SiteName;
use secrecy::SecretString;

use crate::{DatabaseUrl, StartError, Webhook};

pub struct Settings {
    pub data: PathBuf,
    /// `None`: a SQLite file in the data folder.
    pub database: Option<DatabaseUrl>,
    pub replica: String,
    pub admin_token: Option<SecretString>,
    pub shared_store_size: u64,
    pub sites: Vec<SiteSettings>,
}

/// What a site has beyond its cache rules.
#[derive(Clone, Default, PartialEq)]
pub struct SiteSettings {
    pub name: SiteName,
    pub withdraw_hook: Option<Webhook>,
    pub shared_store: bool,
    pub posts_are_public: bool,
}

impl Settings {
    pub(crate) fn database_url(&self) -> Result<DatabaseUrl, StartError> {
        self.database.clone().map_or_else(|| DatabaseUrl::in_folder(&self.data), Ok)
    }

    pub(crate) fn site(&self, name: &SiteName) -> Option<&SiteSettings> {
        self.sites.iter().find(|site| site.name == *name)
    }
}
