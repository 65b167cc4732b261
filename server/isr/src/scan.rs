//! Looks through stored pages for what they say, a window of URLs at a time.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use content::{Census, Document, Hosts, Phrase, Sighting, Sketch, Watchlist};
use names::Subject;
use serde::{Deserialize, Serialize};

use crate::{
    Site, Store,
    page::{Address, Page},
};

/// A window ends after this long, so that a replica answers in time.
const WINDOW: Duration = Duration::from_millis(600);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scan {
    /// If there are any, a page must show one.
    pub subjects: Vec<Arc<Subject>>,
    pub text: Option<String>,
    /// The `until` of the window before.
    pub after: Option<String>,
    pub limit: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Match {
    pub address: Address,
    /// The URL that windows go by. It may have a router's parameters.
    pub stored_as: String,
    pub title: String,
    pub excerpt: Option<String>,
    /// Each with its subject's place in the scan.
    pub sightings: Vec<(usize, Sighting)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Scanned {
    pub matches: Vec<Match>,
    /// The last URL that it got to, unless that was all.
    pub until: Option<String>,
    /// The public pages with text.
    pub stored: Census,
    /// How many of them are still to be read.
    pub left: u64,
}

/// One window of a scan, over any store.
pub struct Scanner {
    watchlist: Watchlist<usize>,
    phrase: Option<Phrase>,
    hosts: Hosts,
    after: String,
    limit: usize,
    began: Option<Instant>,
    last_url: Option<String>,
    scanned: Scanned,
}

impl Scanner {
    pub fn new(site: &Site, scan: Scan) -> Self {
        let stored = Census::for_subjects(
            scan.subjects.iter().map(Arc::as_ref).filter(|subject| !subject.is_only_linked),
        );
        Self {
            watchlist: scan.subjects.into_iter().collect(),
            phrase: scan.text.as_deref().and_then(Phrase::new),
            hosts: site.rules().own_hosts(),
            after: scan.after.unwrap_or_default(),
            limit: scan.limit,
            began: None,
            last_url: None,
            scanned: Scanned { stored, ..Scanned::default() },
        }
    }

    /// Call it for every page first. Returns whether that one has to be read.
    pub fn wants(&mut self, url: &str, sketch: Option<&Sketch>) -> bool {
        let may_match = |sketch: &Sketch| {
            self.phrase.iter().all(|phrase| phrase.may_be_in(sketch))
                && (self.watchlist.is_empty() || self.watchlist.may_be_in(sketch))
        };
        let is_wanted = (self.after.is_empty() || *url > *self.after) && sketch.is_none_or(may_match);
        self.scanned.stored.count(url);
        self.scanned.left += u64::from(is_wanted);
        is_wanted
    }

    /// Then call it for each wanted page in the order of their URLs, until it says no.
    pub fn has_room_for(&mut self, url: &str) -> bool {
        let is_full = self.scanned.matches.len() >= self.limit
            || self.began.get_or_insert_with(Instant::now).elapsed() > WINDOW;
        if self.last_url.as_deref().is_none_or(|last| last != url) {
            if is_full && self.last_url.is_some() {
                self.scanned.until = self.last_url.take();
                return false;
            }
            self.last_url = Some(url.to_owned());
        }
        self.scanned.left -= 1;
        true
    }

    pub fn read(&mut self, address: Address, document: &Document) {
        let excerpt = self.phrase.as_ref().map(|phrase| phrase.excerpt_from(document));
        if matches!(excerpt, Some(None)) {
            return;
        }
        let sightings = if self.watchlist.is_empty() {
            Vec::new()
        } else {
            self.watchlist.sightings(document, &self.hosts)
        };
        if self.watchlist.is_empty() || !sightings.is_empty() {
            let title = document.title().to_owned();
            self.scanned.matches.push(Match {
                address,
                stored_as: self.last_url.clone().unwrap_or_default(),
                title,
                excerpt: excerpt.flatten(),
                sightings,
            });
        }
    }

    pub fn finish(self) -> Scanned {
        self.scanned
    }
}

impl Store {
    /// It blocks: keep it off async threads.
    pub fn scan(&self, site: &Site, scan: Scan) -> Scanned {
        let (mut scanner, mut wanted) = (Scanner::new(site, scan), Vec::<Arc<Page>>::new());
        self.in_batches(site.id, |pages| {
            let pages = pages.drain(..).map(|(_, page)| page);
            let public =
                pages.filter(|page| page.is_text && page.status.is_success() && !page.variant.is_personal());
            wanted.extend(public.filter(|page| scanner.wants(page.url(), page.sketch.get())));
        });
        wanted.sort_by_cached_key(|page| page.url().to_owned());
        for page in wanted {
            if !scanner.has_room_for(page.url()) {
                break;
            }
            if let Some(address) = page.address().filter(|_| self.is_good(&page)) {
                scanner.read(address, &page.document());
            }
        }
        scanner.finish()
    }
}
