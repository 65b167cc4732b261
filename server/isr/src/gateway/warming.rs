//! What a walk and the warming after it need of the gateway. An address is a host, a path and a query.

use std::sync::Arc;

use http::{HeaderMap, Response, StatusCode};
use model::PageState;
use tokio::time::Instant;

use super::{Gateway, visit::key_of};
use crate::{Body, OriginError, Site, headers::forwarding::Arrival, store::Lookup};

fn locate<'a>(site: &Site, address: &'a str) -> (Arrival, &'a str) {
    let (host, url) = address.split_at(address.find('/').unwrap_or(0));
    (site.arrival_at(Some(host)), url)
}

impl Gateway {
    /// Whatever the host, it is the origin that is asked.
    pub async fn download(&self, site: &Site, address: &str) -> Result<Response<Body>, OriginError> {
        let (arrival, url) = locate(site, address);
        self.get_from_origin(site, &arrival, url).await
    }

    /// Of the copy that a request with no headers would find.
    pub fn state_of(&self, site: &Site, address: &str) -> Option<PageState> {
        let (arrival, url) = locate(site, address);
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let key = key_of(&arrival, &site.rules(), path, query);
        let Lookup::Found(page) = self.store.lookup(site.id, &key.0, &HeaderMap::new()) else { return None };
        Some(page.state(Instant::now())).filter(|state| *state != PageState::Expired)
    }

    /// Asks for a page as a visitor would.
    pub async fn warm(self: &Arc<Self>, site: &Site, address: &str) -> Option<StatusCode> {
        let (arrival, url) = locate(site, address);
        Some(self.visit_as("purgeboard-warmer", site, arrival, url).await?.status())
    }
}
