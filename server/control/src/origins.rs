use std::time::Duration;

use isr::{Address, Look, Way};
use model::SiteName;
use url::Url;

/// The way to each site's origin.
#[async_trait::async_trait]
pub trait Origins: Send + Sync {
    /// The scheme by which visitors come to this URL.
    fn usual_scheme(&self, site: &SiteName, url: &Url) -> &'static str;

    /// An error is the whole chain of causes.
    async fn get(&self, site: &SiteName, url: &Url) -> Result<http::Response<isr::Body>, String>;

    /// What an anonymous visitor would get now.
    async fn look(&self, site: &SiteName, address: &Address, way: Way<'_>, wait: Duration) -> Look;
}
