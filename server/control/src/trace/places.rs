//! Where a page is usually listed. A trace looks there whether or not those pages are stored.

use std::collections::HashSet;

use content::{Document, Hosts, Relation, nearness::shape};
use isr::Address;
use names::UrlRule;

use super::survey::Survey;
use crate::findings::Lead;

/// Of the pages that a withdrawn one and the front page link to, so many are looked at unasked.
const GUESSES: usize = 16;
const PEERS: usize = 4;
const MOST_FEEDS: usize = 20;

impl Survey {
    pub fn add_places(&mut self, home: Option<&Document>, hosts: &Hosts) {
        let pages = || self.documents.iter().chain(home);
        let links = |wanted: fn(&content::Link) -> bool| {
            pages().flat_map(move |page| {
                page.links.iter().filter(move |link| wanted(link) && hosts.keep(link, page, &[]))
            })
        };
        let feeds =
            links(|link| link.relation == Relation::Feed).map(|link| link.url.to_string()).take(MOST_FEEDS);
        let places: Vec<_> =
            ["/".to_owned()].into_iter().chain(home.map(|home| home.url.clone())).chain(feeds).collect();

        let folders = self.knowledge.subjects.iter().flat_map(|subject| {
            let path = names::address::split_url(subject.urls[0].as_str()).0;
            let ends = path.trim_end_matches('/').rmatch_indices('/').filter(|(at, _)| *at > 0);
            ends.map(move |(at, _)| path[..at + usize::from(path.ends_with('/'))].to_owned())
        });
        // A link with a query may act, as one that votes does.
        let is_page = |link: &content::Link| {
            link.relation == Relation::Plain
                && link.url.parameters().is_empty()
                && !isr::is_file(link.url.page().as_str())
        };
        // A few pages like it show which of its text is the template's.
        let shapes: HashSet<_> =
            self.named.iter().chain(&self.targets).map(|url| shape(url.as_str())).collect();
        let mut alike = HashSet::new();
        let peers = links(is_page)
            .filter(|link| shapes.contains(&shape(link.url.as_str())) && alike.insert(link.url.page()));
        let peers: Vec<_> = peers.take(PEERS + self.named.len()).collect();
        let (own, others): (Vec<_>, Vec<_>) = links(is_page).partition(|link| link.is_own);
        let mut seen: HashSet<String> = self.leads.keys().cloned().collect();
        let linked = own
            .into_iter()
            .filter(|link| is_listing(&link.url))
            .chain(peers)
            .chain(others)
            .map(|link| link.url.to_string());
        let guesses = folders
            .chain(linked)
            .filter(|url| !self.knowledge.subjects.iter().any(|subject| subject.urls[0].covers(url)));
        let guesses: Vec<_> = guesses.filter(|url| seen.insert(url.clone())).take(GUESSES).collect();

        places.iter().for_each(|url| self.add(Lead::place(Address::of(url))));
        guesses
            .iter()
            .map(String::as_str)
            .chain(["/sitemap.xml", "/robots.txt"])
            .for_each(|url| self.add(Lead::guess(Address::of(url))));
    }
}

/// Whether an address looks like that of an archive. Other links in a page's text lead to other stories.
fn is_listing(url: &UrlRule) -> bool {
    const LISTS: [&str; 10] = [
        "tag",
        "tags",
        "category",
        "categories",
        "topic",
        "topics",
        "author",
        "authors",
        "archive",
        "series",
    ];
    url.page().as_str().split('/').any(|segment| LISTS.contains(&segment))
}
