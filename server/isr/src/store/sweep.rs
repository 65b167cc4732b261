//! Frees what the fence has already voided, and counts it for the receipts.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use content::Hosts;
use model::{Mode, Pages, Seq};
use names::{FoldedPath, Selection, UrlRule};
use parking_lot::Mutex;

use super::{Store, ranked::PageId};
use crate::{SiteId, fence::Void, page::Page};

/// Pages looked at per hold of the store's lock, so that hits wait microseconds at most.
const BATCH: usize = 128;
/// So many pages are swept in well under a millisecond.
const FEW: usize = 256;

/// The pages that one event removed or marked. A page counts for the first bust that reached it.
#[derive(Debug, Clone, PartialEq)]
pub struct Swept {
    pub seq: Seq,
    pub pages: Pages,
}

/// Counts pages, and notes which of a selection's URLs they were stored under.
pub(super) struct Tally {
    pages: Pages,
    unmatched: HashMap<FoldedPath, Vec<UrlRule>>,
}

impl Tally {
    pub fn new(selection: &Selection) -> Self {
        let mut unmatched: HashMap<_, Vec<_>> = HashMap::new();
        for url in &selection.urls {
            unmatched.entry(url.page().clone()).or_default().push(url.clone());
        }
        Self { pages: Pages::default(), unmatched }
    }

    pub fn add(&mut self, page: &Page) {
        if page.key.is_data() {
            self.pages.count += 1;
        } else {
            self.pages.add(|| page.url().to_owned());
        }
        if let Some(urls) = self.unmatched.get_mut(&page.belongs_to) {
            urls.retain(|url| !url.covers(page.url()));
        }
    }

    pub fn finish(mut self) -> Pages {
        self.pages.sample.sort();
        self.pages.sample.dedup();
        self.pages.unmatched_urls = self.unmatched.into_values().flatten().map(String::from).collect();
        self.pages.unmatched_urls.sort();
        self.pages
    }
}

struct Unswept {
    site: SiteId,
    selection: Arc<Selection>,
    tally: Tally,
}

#[derive(Default)]
pub(super) struct Sweeper {
    unswept: Mutex<BTreeMap<Seq, Unswept>>,
    /// Held for a whole sweep.
    swept: Mutex<Vec<Swept>>,
    /// The fence is about to forget a generation of busts.
    check_everything: AtomicBool,
}

impl Store {
    pub(super) fn count(&self, page: &Page, verdict: Result<(), Void>) {
        let bust = match verdict {
            Err(Void(bust)) => bust,
            Ok(()) => page.marked_by().filter(|_| !page.counted_as_marked.swap(true, Relaxed)),
        };
        if let Some(bust) = bust
            && let Some(unswept) = self.sweeper.unswept.lock().get_mut(&bust)
        {
            unswept.tally.add(page);
            self.wanted[page.site.index()].note(page);
        }
    }

    /// Takes effect once the fence's cursor reaches `seq`.
    pub(crate) fn bust(
        &self,
        seq: Seq,
        site: SiteId,
        selection: &Arc<Selection>,
        mode: Mode,
        hosts: impl FnOnce() -> Hosts,
    ) {
        let unswept = Unswept { site, selection: selection.clone(), tally: Tally::new(selection) };
        self.sweeper.unswept.lock().insert(seq, unswept);
        if self.fence.mark(seq, site, selection, mode, hosts) {
            self.sweeper.check_everything.store(true, Relaxed);
        }
    }

    /// Voids every page, and forgets every bust.
    pub(crate) fn start_afresh(&self, cursor: Seq) {
        self.fence.reopen(cursor);
        self.sweeper.unswept.lock().clear();
        self.sweeper.check_everything.store(true, Relaxed);
    }

    /// Sweeps, and hands over the counts since the last call. It blocks: keep it off async threads.
    pub fn take_swept(&self) -> Vec<Swept> {
        self.sweep();
        std::mem::take(&mut self.sweeper.swept.lock())
    }

    /// As [`Self::take_swept`], if there is so little to do that an async thread can do it.
    pub fn take_swept_if_quick(&self) -> Option<Vec<Swept>> {
        let mut swept =
            self.sweeper.swept.try_lock().filter(|_| !self.sweeper.check_everything.load(Relaxed))?;
        let busts: Vec<_> =
            self.sweeper.unswept.lock().values().map(|bust| (bust.site, bust.selection.clone())).collect();
        let shelf = self.shelf.read();
        let is_quick = busts.iter().all(|(_, selection)| selection.showing.is_empty())
            && busts
                .iter()
                .flat_map(|(site, selection)| shelf.catalog(*site).candidates(selection))
                .nth(FEW)
                .is_none();
        drop(shelf);
        is_quick.then(|| {
            self.sweep_into(&mut swept);
            std::mem::take(&mut *swept)
        })
    }

    /// Removes the pages of every bust so far.
    pub(super) fn sweep(&self) {
        self.sweep_into(&mut self.sweeper.swept.lock());
    }

    fn sweep_into(&self, swept: &mut Vec<Swept>) {
        let cursor = self.fence.cursor();
        let next = || {
            let unswept = self.sweeper.unswept.lock();
            let (&seq, first) = unswept.first_key_value().filter(|(seq, _)| **seq <= cursor)?;
            Some((seq, first.site, first.selection.clone()))
        };
        while let Some((seq, site, selection)) = next() {
            let ids = self.shelf.read().catalog(site).select(&selection);
            self.check_pages(&ids);
            if !selection.showing.is_empty() {
                // Pages are read before the lock is taken.
                let is_touched = |(_, page): &(PageId, Arc<Page>)| {
                    self.fence.check(page).is_err() || page.marked_by().is_some()
                };
                let mut touched = Vec::new();
                self.in_batches(site, |pages| {
                    touched.extend(pages.drain(..).filter(is_touched).map(|(id, _)| id))
                });
                self.check_pages(&touched);
            }
            let done = self.sweeper.unswept.lock().remove(&seq);
            swept.extend(done.map(|done| Swept { seq, pages: done.tally.finish() }));
        }
        if self.sweeper.check_everything.swap(false, Relaxed) {
            let ids: Vec<_> = self.shelf.read().ids().collect();
            self.check_pages(&ids);
        }
    }

    /// An id may belong to a newer page by now. The fence tells, so that does no harm.
    fn check_pages(&self, ids: &[PageId]) {
        for batch in ids.chunks(BATCH) {
            let mut shelf = self.shelf.write();
            for &id in batch {
                let Some(page) = shelf.get(id) else { continue };
                match self.fence.check(page) {
                    Ok(()) => self.count(page, Ok(())),
                    Err(_) => self.remove(&mut shelf, id),
                }
            }
            parking_lot::RwLockWriteGuard::unlock_fair(shelf);
        }
    }
}
