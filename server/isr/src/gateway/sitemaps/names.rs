//! Which URLs are taken for sitemaps, in any spelling.

use std::collections::HashSet;

use arc_swap::ArcSwap;
use http::Uri;
use names::{FoldedPath, address::query};
use url::Url;

use super::ROBOTS;
use crate::{Rules, gateway::visit::Visit, page::Key};

const MOST_KNOWN: usize = 50_000;
/// Stands for the site in a URL that names no host.
const OWN_HOST: &str = "own.invalid";

/// Those that only an index or `robots.txt` shows to be sitemaps, by path and query.
#[derive(Default)]
pub(super) struct Names(ArcSwap<HashSet<(FoldedPath, String)>>);

impl Names {
    /// One that is known with no query is a sitemap under every query.
    pub fn covers(&self, rules: &Rules, uri: &Uri) -> bool {
        let known = self.0.load();
        let is_known = || {
            let bare = (FoldedPath::of(uri.path()), String::new());
            known.contains(&bare) || known.contains(&(bare.0, untracked(rules, uri.query())))
        };
        is_named_so(uri.path()) || (!known.is_empty() && is_known())
    }

    pub fn learn(&self, rules: &Rules, urls: impl IntoIterator<Item = impl AsRef<str>>) {
        let base = Url::parse(&format!("http://{OWN_HOST}/")).ok();
        let named: Vec<_> = urls
            .into_iter()
            .filter(|url| !url.as_ref().is_empty())
            .filter_map(|url| Url::options().base_url(base.as_ref()).parse(url.as_ref()).ok())
            .filter(|url| url.host_str().is_some_and(|host| host == OWN_HOST || rules.lists(host)))
            .filter(|url| !is_named_so(url.path()))
            .map(|url| (FoldedPath::of(url.path()), untracked(rules, url.query())))
            .collect();
        if !named.iter().all(|name| self.0.load().contains(name)) {
            self.0.rcu(|known| {
                named.iter().chain(known.iter()).take(MOST_KNOWN).cloned().collect::<HashSet<_>>()
            });
        }
    }
}

fn is_named_so(path: &str) -> bool {
    // Every hit comes by here, so most paths are not folded.
    let may_be =
        path.contains('%') || path.as_bytes().windows(7).any(|word| word.eq_ignore_ascii_case(b"sitemap"));
    path == ROBOTS
        || may_be.then(|| FoldedPath::of(path)).is_some_and(|path| {
            path.as_str().contains("sitemap")
                && [".xml/", ".xml.gz/", ".txt/"].iter().any(|end| path.as_str().ends_with(end))
        })
}

fn untracked(rules: &Rules, query: Option<&str>) -> String {
    let parameters = query::parameters(query.unwrap_or_default());
    query::joined(parameters.filter(|each| !each.is_in(&rules.ignore_parameters)))
}

/// A route's `query` is written for pages, and would make one file of `?page=1` and `?page=2`.
pub(super) fn key_of(visit: &Visit) -> Key {
    let (arrival, query) = (&visit.arrival, untracked(&visit.rules, visit.uri.query()));
    let mark = if query.is_empty() { "" } else { "?" };
    Key(format!("{}://{}{}{mark}{query}", arrival.scheme, arrival.host, visit.uri.path()).into())
}
