//! The schemes and hosts under which visitors find a site, and the guesses until they have.

use http::uri::Authority;
use serde::{Deserialize, Serialize};

use super::tally::Tally;
use crate::{Rules, headers::forwarding::Arrival};

/// Each one more makes the warming fetch every page again.
const MOST_VISITED: usize = 2;
/// A person counts for more than a script or a health check.
const BROWSER_WEIGHT: u32 = 20;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Place {
    pub is_https: bool,
    pub host: String,
}

impl Place {
    pub fn arrival(&self) -> Option<Arrival> {
        Some(Arrival::own(if self.is_https { "https" } else { "http" }, self.host.parse().ok()?))
    }

    /// Whether a URL with this host, or with none, may mean this place. Ports often differ.
    fn suits(&self, rules: &Rules, named: Option<&str>) -> bool {
        let name = name_of(&self.host);
        rules.answers_for(name) && named.is_none_or(|named| name_of(named) == name)
    }
}

/// A host without its port.
pub(super) fn name_of(host: &str) -> &str {
    &host[..host.parse::<Authority>().map_or(host.len(), |authority| authority.host().len())]
}

#[derive(Default)]
pub(super) struct Places {
    pub published_at: Option<Place>,
    pub listening_at: Option<Place>,
    /// Only a trusted proxy can say that a visitor came by https.
    may_be_https: bool,
    visited: Tally<Place>,
    has_seen_browsers: bool,
    has_had_visitors_since_boot: bool,
}

impl Places {
    pub fn new(may_be_https: bool) -> Self {
        Self { may_be_https, ..Self::default() }
    }

    pub fn count(&mut self, place: Place, is_browser: bool) {
        self.has_had_visitors_since_boot = true;
        self.has_seen_browsers |= is_browser;
        self.visited.add(place, if is_browser { BROWSER_WEIGHT } else { 1 });
    }

    pub fn recall(&mut self, places: Vec<Place>, had_browsers: bool) {
        self.has_seen_browsers |= had_browsers;
        for place in places.into_iter().filter(|place| self.may_be_https || !place.is_https) {
            self.visited.add(place, if had_browsers { BROWSER_WEIGHT } else { 1 });
        }
    }

    pub fn usual(&self) -> impl Iterator<Item = &Place> {
        self.visited.leaders(|_| true)
    }

    /// For a page that a URL names under one of the site's hosts, or under none. The likeliest first.
    pub fn likeliest(&self, rules: &Rules, named: Option<&str>) -> Vec<Place> {
        let visited = |named| -> Vec<_> {
            self.visited.leaders(|place| place.suits(rules, named)).take(MOST_VISITED).cloned().collect()
        };
        let mut places = visited(named);
        // With no `hosts`, the site is wherever it is opened, whatever its sitemap calls it.
        if places.is_empty() && rules.hosts.is_empty() {
            places = visited(None);
        }
        // Scripts and health checks come by ways that people do not use.
        if places.is_empty() || !self.has_seen_browsers {
            let host = self.configured_host(rules, named, &places);
            places.extend(host.map(|host| Place { is_https: self.expects_https(), host }));
        }
        if rules.hosts.is_empty() && !self.has_had_visitors_since_boot {
            places.extend(self.listening_at.clone());
        }
        let is_first = |(index, place): &(usize, &Place)| !places[..*index].contains(place);
        places.iter().enumerate().filter(is_first).map(|(_, place)| place.clone()).collect()
    }

    /// Of two spellings of a name, that which is known to have the visitors' port comes first.
    fn configured_host(&self, rules: &Rules, named: Option<&str>, visited: &[Place]) -> Option<String> {
        let listening = self.listening_at.iter().filter(|_| !rules.hosts.is_empty());
        let mut known = self.published_at.iter().chain(visited).chain(listening);
        let known = known.find(|place| place.suits(rules, named)).map(|place| place.host.as_str());
        known.or(named).or(rules.hosts.first().map(String::as_str)).map(str::to_owned)
    }

    fn expects_https(&self) -> bool {
        let known = self.usual().find(|_| self.has_seen_browsers).or(self.published_at.as_ref());
        self.may_be_https && known.is_none_or(|place| place.is_https)
    }
}
