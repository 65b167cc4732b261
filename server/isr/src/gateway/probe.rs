//! Asks this replica for a page as a visitor would, without counting as one.

use std::sync::Arc;

use http::{Request, Response, header, uri::Authority};

use super::Gateway;
use crate::{Body, Site, full, headers::forwarding::Arrival};

impl Site {
    pub(super) fn note_visited(&self, arrival: &Arrival) {
        if !arrival.is_own
            && let Some(mut visited_as) = self.visited_as.try_lock()
        {
            *visited_as = Some(Arrival::own(arrival.scheme, arrival.host.clone()));
        }
    }

    /// The `Host` under which a visitor's page was last stored.
    pub fn visited_host(&self) -> Option<String> {
        Some(self.visited_as.lock().as_ref()?.host.to_string())
    }

    /// Where visitors last found the site, or else a name that its origin answers to.
    pub(super) fn own_arrival(&self) -> Arrival {
        self.visited_as.lock().clone().unwrap_or_else(|| {
            let rules = self.rules();
            let host = rules.hosts.first().and_then(|host| host.parse::<Authority>().ok());
            Arrival::own(self.likely_scheme, host.unwrap_or_else(|| rules.origin.authority.clone()))
        })
    }
}

impl Site {
    /// As [`Self::own_arrival`], under a host that a URL named.
    pub(super) fn arrival_at(&self, host: Option<&str>) -> Arrival {
        let own = self.own_arrival();
        let named = host.and_then(|host| host.to_ascii_lowercase().parse::<Authority>().ok());
        named
            .filter(|host| *host != self.rules().origin.authority)
            .map_or(own.clone(), |host| Arrival::own(own.scheme, host))
    }
}

impl Gateway {
    /// `None` if `url` is not a path and query.
    pub async fn probe(self: &Arc<Self>, site: &Site, url: &str) -> Option<Response<Body>> {
        self.visit_as("purgeboard-probe", site, site.own_arrival(), url).await
    }

    pub(super) async fn visit_as(
        self: &Arc<Self>,
        agent: &str,
        site: &Site,
        arrival: Arrival,
        url: &str,
    ) -> Option<Response<Body>> {
        let (request, ()) = Request::get(url).header(header::USER_AGENT, agent).body(()).ok()?.into_parts();
        let mut answer = self.answer(site, arrival, request, full("")).await;
        answer.status.append_to(answer.response.headers_mut());
        Some(answer.response)
    }
}
