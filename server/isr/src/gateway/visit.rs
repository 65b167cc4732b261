use std::sync::Arc;

use http::{HeaderMap, Method, header, request::Parts};

use crate::{
    Route, Rules, SiteId,
    headers::{self, cookies, forwarding::Arrival},
    page::{Key, Page},
};

/// A GET or HEAD that the store may answer.
#[derive(Clone)]
pub(super) struct Visit {
    pub site: SiteId,
    pub rules: Arc<Rules>,
    pub route: Arc<Route>,
    pub arrival: Arrival,
    pub method: Method,
    pub key: Key,
    /// As the origin would see them, since that is what an answer varies on.
    pub headers: HeaderMap,
    pub has_credentials: bool,
}

pub(super) fn key_of(arrival: &Arrival, rules: &Rules, path: &str, query: &str) -> Key {
    key_on(rules.routes.find(path), arrival, path, query)
}

fn key_on(route: &Route, arrival: &Arrival, path: &str, query: &str) -> Key {
    let query = route.keyed_query(query);
    let mark = if query.is_empty() { "" } else { "?" };
    Key([arrival.scheme, "://", arrival.host.as_str(), path, mark, &query].concat().into())
}

impl Visit {
    pub fn new(site: SiteId, rules: Arc<Rules>, arrival: Arrival, request: Parts) -> Self {
        let Parts { method, uri, mut headers, .. } = request;
        headers::remove_hop_by_hop(&mut headers);
        cookies::remove(&mut headers, |name| rules.ignore_cookies.contains(name));
        let has_credentials =
            headers.contains_key(header::COOKIE) || headers.contains_key(header::AUTHORIZATION);
        let route = rules.routes.find(uri.path()).clone();
        let key = key_on(&route, &arrival, uri.path(), uri.query().unwrap_or_default());
        Self { site, rules, route, arrival, method, key, headers, has_credentials }
    }

    pub fn may_share(&self, page: &Page) -> bool {
        page.lifetime.public || !self.has_credentials
    }

    /// The same request from nobody in particular, for a refresh in the background.
    pub fn anonymous(&self) -> Self {
        let mut visit = Self { has_credentials: false, ..self.clone() };
        visit.headers.remove(header::COOKIE);
        visit.headers.remove(header::AUTHORIZATION);
        visit
    }
}
