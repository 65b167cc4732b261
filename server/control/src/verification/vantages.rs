//! The configured addresses outside the replicas. Probes go nowhere else, and follow no redirect.

use drivers::Target;
use http::HeaderMap;
use url::Url;

use crate::settings::SiteSettings;

pub(super) struct Vantage<'a> {
    pub url: &'a Url,
    /// `None` for the public address.
    pub edge: Option<&'a Target>,
}

pub(super) fn outside(site: &SiteSettings) -> Vec<Vantage<'_>> {
    let own = site.edges().filter_map(|edge| Some(Vantage { url: edge.probe_address()?, edge: Some(edge) }));
    own.chain(site.public_url.iter().map(|url| Vantage { url, edge: None })).collect()
}

impl<'a> Vantage<'a> {
    pub fn name(&self) -> &str {
        self.edge.map_or("public address", |edge| &edge.name)
    }

    /// The edge whose answer this was. At the public address it is the one that it shows, or the only one left,
    /// if that leaves no mark.
    pub fn edge_behind(&self, site: &'a SiteSettings, answer: &HeaderMap) -> Option<&'a Target> {
        let only = |mut edges: Vec<&'a Target>| edges.pop().filter(|_| edges.is_empty());
        let unaddressed = || site.edges().filter(|edge| edge.probe_address().is_none());
        let addressed = site
            .edges()
            .find(|edge| edge.probe_address().is_some_and(|own| own.origin() == self.url.origin()));
        (self.edge.or(addressed))
            .or_else(|| only(unaddressed().filter(|edge| edge.shows_in(answer) == Some(true)).collect()))
            .or_else(|| only(unaddressed().collect()).filter(|edge| edge.shows_in(answer).is_none()))
    }
}
