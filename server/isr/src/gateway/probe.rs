//! Asks this replica for a page as a visitor would, without counting as one.

use std::sync::Arc;

use http::{Request, Response, header, uri::Authority};

use super::Gateway;
use crate::{Body, Site, full, headers::forwarding::Arrival};

impl Site {
    pub(super) fn note_visited(&self, arrival: &Arrival) {
        if let Some(mut visited_as) = self.visited_as.try_lock() {
            *visited_as = Some(Arrival::own(arrival.scheme, arrival.host.clone()));
        }
    }

    /// The `Host` that a probe of an edge should send.
    pub fn visited_host(&self) -> String {
        self.own_arrival().host.to_string()
    }

    /// Where visitors last found the site, or else a name that its origin answers to.
    fn own_arrival(&self) -> Arrival {
        self.visited_as.lock().clone().unwrap_or_else(|| {
            let rules = self.rules();
            let host = rules.hosts.first().and_then(|host| host.parse::<Authority>().ok());
            Arrival::own("http", host.unwrap_or_else(|| rules.origin.authority.clone()))
        })
    }
}

impl Gateway {
    /// `None` if `url` is not a path and query.
    pub async fn probe(self: &Arc<Self>, site: &Site, url: &str) -> Option<Response<Body>> {
        let (request, ()) =
            Request::get(url).header(header::USER_AGENT, "purgeboard-probe").body(()).ok()?.into_parts();
        let mut answer = self.answer(site, site.own_arrival(), request, full("")).await;
        answer.status.append_to(answer.response.headers_mut());
        Some(answer.response)
    }
}
