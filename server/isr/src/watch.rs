//! What one site's answers are screened for, and what was seen in them.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use content::{Document, Hosts, Sighting, Watchlist};
use model::{Gone, Seq};
use names::{Subject, UrlRule};
use parking_lot::{Mutex, RwLock};
use quick_cache::sync::Cache;
use tokio::time::Instant;

use crate::{
    page::{Address, Page},
    tombstones::Block,
};

/// An unstored page is seen on every request, and reported this often.
const REPORT_EVERY: Duration = Duration::from_secs(5);
const MOST_WAITING: usize = 4_096;

/// A public page that shows a withdrawn one.
#[derive(Debug, Clone)]
pub struct Seen {
    pub withdrawal: Seq,
    pub address: Address,
    pub sighting: Sighting,
    /// It is a copy that never left, so no cache has it.
    pub was_refused: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Moment {
    BeforeItLeaves,
    AfterItLeft,
    /// A stored page is read only once, so an earlier report of its URL must not hide it.
    Stored,
}

pub(crate) struct Watch {
    watched: RwLock<Watched>,
    reported: Cache<(Seq, String), Instant>,
    waiting: Mutex<Vec<Seen>>,
    /// What recent withdrawals purged, the latest last, until their traces have had a look.
    purged: Mutex<Purged>,
}

#[derive(Default)]
struct Watched {
    list: Watchlist<(Seq, Gone)>,
    by_withdrawal: BTreeMap<Seq, Vec<usize>>,
}

#[derive(Default)]
struct Purged {
    pages: VecDeque<(Seq, Arc<Page>)>,
    bytes: usize,
}

impl Watched {
    fn set(&mut self, withdrawal: Seq, status: Gone, subjects: &[Arc<Subject>]) {
        self.by_withdrawal.remove(&withdrawal).into_iter().flatten().for_each(|id| self.list.remove(id));
        if !subjects.is_empty() {
            let ids =
                subjects.iter().map(|subject| self.list.add((withdrawal, status), subject.clone())).collect();
            self.by_withdrawal.insert(withdrawal, ids);
        }
    }
}

impl Default for Watch {
    fn default() -> Self {
        Self {
            watched: RwLock::default(),
            reported: Cache::new(MOST_WAITING),
            waiting: Mutex::default(),
            purged: Mutex::default(),
        }
    }
}

impl Watch {
    pub fn replace<'a>(&self, blocks: impl Iterator<Item = &'a Block>) {
        let mut watched = Watched::default();
        for block in blocks.filter(|block| !block.subjects.is_empty()) {
            watched.set(block.withdrawal, block.status, &block.subjects);
        }
        *self.watched.write() = watched;
    }

    /// With no subjects, it ends the watch for that withdrawal.
    pub fn set(&self, withdrawal: Seq, status: Gone, subjects: &[Arc<Subject>]) {
        self.watched.write().set(withdrawal, status, subjects);
        let mut purged = self.purged.lock();
        purged.pages.retain(|(own, _)| *own != withdrawal);
        purged.bytes = purged.pages.iter().map(|(_, page)| page.weight).sum();
    }

    pub fn keep_purged(&self, withdrawal: Seq, pages: Vec<Arc<Page>>, most_bytes: usize) {
        let mut purged = self.purged.lock();
        purged.bytes += pages.iter().map(|page| page.weight).sum::<usize>();
        purged.pages.extend(pages.into_iter().map(|page| (withdrawal, page)));
        while purged.bytes > most_bytes
            && let Some((_, oldest)) = purged.pages.pop_front()
        {
            purged.bytes -= oldest.weight;
        }
    }

    pub fn purged_by(&self, withdrawal: Seq) -> Vec<Arc<Page>> {
        self.purged
            .lock()
            .pages
            .iter()
            .filter(|(own, _)| *own == withdrawal)
            .map(|(_, page)| page.clone())
            .collect()
    }

    pub fn is_on(&self) -> bool {
        !self.watched.read().list.is_empty()
    }

    pub fn is_near(&self, url: &UrlRule) -> bool {
        self.watched.read().list.is_near(url)
    }

    pub fn may_be_copy(&self, head: &Document) -> bool {
        self.watched.read().list.may_be_copy(head)
    }

    /// Returns the status to answer with, if it is a copy. With an address, what it shows is reported, except the
    /// mentions in an answer that may yet be sent.
    pub fn screen(
        &self,
        document: &Document,
        hosts: &Hosts,
        address: Option<&Address>,
        moment: Moment,
    ) -> Option<Gone> {
        let sightings = self.watched.read().list.sightings(document, hosts);
        let status = sightings.iter().filter(|(_, seen)| seen.is_copy).map(|((_, status), _)| *status).max();
        let was_refused = moment == Moment::BeforeItLeaves;
        if let Some(address) = address {
            for ((withdrawal, _), sighting) in
                sightings.into_iter().filter(|(_, seen)| seen.is_copy || !was_refused)
            {
                self.report(Seen { withdrawal, address: address.clone(), sighting, was_refused }, moment);
            }
        }
        status
    }

    fn report(&self, seen: Seen, moment: Moment) {
        let (key, mut waiting) = ((seen.withdrawal, seen.address.url.clone()), self.waiting.lock());
        let is_news =
            moment == Moment::Stored || self.reported.get(&key).is_none_or(|at| at.elapsed() >= REPORT_EVERY);
        if is_news && waiting.len() < MOST_WAITING {
            self.reported.insert(key, Instant::now());
            waiting.push(seen);
        }
    }

    pub fn take_seen(&self) -> Vec<Seen> {
        std::mem::take(&mut self.waiting.lock())
    }
}
