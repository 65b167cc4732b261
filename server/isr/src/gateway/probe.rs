//! Asks this replica for a page as a visitor would, without counting as one.

use std::sync::Arc;

use http::{HeaderMap, HeaderValue, Request, Response, header};

use super::{Gateway, answer::Answer};
use crate::{Body, Site, full, headers::forwarding::Arrival};

impl Gateway {
    /// `None` if `url` is not a path and query.
    pub async fn probe(self: &Arc<Self>, site: &Site, url: &str) -> Option<Response<Body>> {
        let visit = self.visit_as("purgeboard-probe", site, site.arrival_at(None), url, HeaderMap::new());
        let Answer { mut response, status } = visit.await?;
        status.append_to(response.headers_mut());
        Some(response)
    }

    pub(super) async fn visit_as(
        self: &Arc<Self>,
        agent: &'static str,
        site: &Site,
        arrival: Arrival,
        url: &str,
        headers: HeaderMap,
    ) -> Option<Answer> {
        let (mut request, ()) = Request::get(url).body(()).ok()?.into_parts();
        request.headers = headers;
        request.headers.insert(header::USER_AGENT, HeaderValue::from_static(agent));
        Some(self.answer(site, arrival, request, full("")).await)
    }
}
