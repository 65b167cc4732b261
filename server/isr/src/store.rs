//! The pages in memory, behind the fence.

mod catalog;
mod eviction;
mod horizon;
mod listing;
mod ranked;
mod shelf;
mod sweep;
mod wanted;

use std::sync::Arc;

use http::HeaderMap;
use names::{FoldedPath, Selection, Tag, address::query};
use parking_lot::RwLock;

use self::{shelf::Shelf, sweep::Sweeper};
use crate::{
    SiteId,
    budget::Budget,
    fence::Fence,
    limits,
    page::{Key, Page},
};

pub use horizon::Horizon;
pub use listing::{PageFilter, Size};
pub use sweep::Swept;

pub struct Store {
    pub(crate) fence: Fence,
    pub horizon: Horizon,
    pub(crate) budget: Arc<Budget>,
    shelf: RwLock<Shelf>,
    sweeper: Sweeper,
    wanted: Vec<wanted::Wanted>,
    capacity: usize,
}

pub(crate) enum Lookup {
    Found(Arc<Page>),
    /// Only other variants of the URL are stored, such as this one.
    OtherVariant(Arc<Page>),
    Nothing,
}

impl Store {
    pub(crate) fn new(sites: usize, capacity: usize, fence_marks: usize) -> Self {
        let shelf = RwLock::new(Shelf::new(sites, capacity));
        Self {
            fence: Fence::new(fence_marks),
            horizon: Horizon::default(),
            budget: Budget::new(sites, capacity),
            shelf,
            sweeper: Sweeper::default(),
            wanted: (0..sites).map(|_| Default::default()).collect(),
            capacity,
        }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// The pages and bytes of all sites, counting those that await a sweep.
    pub fn held(&self) -> (u64, u64) {
        let shelf = self.shelf.read();
        (shelf.len() as u64, shelf.bytes() as u64)
    }

    /// The bytes that visitors hold outside the store.
    pub fn held_outside(&self) -> usize {
        self.budget.held()
    }

    /// One page must not push out most of the others.
    pub(crate) fn largest_page(&self) -> usize {
        limits::PAGE_BYTES.min(self.capacity / 4)
    }

    pub(crate) fn is_good(&self, page: &Page) -> bool {
        self.fence.check(page).is_ok() && page.stamp.at.elapsed() < self.horizon.declared()
    }

    /// Finds the newest variant that suits a request. A void page is never returned.
    pub(crate) fn lookup(&self, site: SiteId, key: &str, request: &HeaderMap) -> Lookup {
        let shelf = self.shelf.read();
        let mut other = None;
        for (_, page) in shelf.variants(site, key).rev().filter(|(_, page)| self.is_good(page)) {
            if page.variant.matches(request) {
                return Lookup::Found(page.clone());
            }
            other.get_or_insert(page);
        }
        other.map_or(Lookup::Nothing, |page| Lookup::OtherVariant(page.clone()))
    }

    /// Stores a page in place of those that `request` would have found. Returns false if it is void.
    pub(crate) fn admit(&self, page: &Arc<Page>, request: &HeaderMap) -> bool {
        let mut shelf = self.shelf.write();
        // Under the lock, either this check sees a bust or that bust's sweep sees the page.
        if self.fence.check(page).is_err() {
            return false;
        }
        self.remove_variants(&mut shelf, page.site, &page.key.0, |old| {
            // Once the origin varies on other fields, the older variants are all out of date.
            old.variant.matches(request) || !old.variant.has_fields_of(&page.variant)
        });
        let oldest = shelf.variants(page.site, &page.key.0).nth_back(limits::VARIANTS_PER_URL - 1);
        if let Some(id) = oldest.map(|(id, _)| id) {
            self.remove(&mut shelf, id);
        }
        while shelf.bytes() + page.weight > self.budget.room_for_the_store()
            && let Some(id) = shelf.next_to_evict()
        {
            self.remove(&mut shelf, id);
        }
        shelf.insert(page.clone());
        self.budget.note_stored(shelf.bytes());
        self.horizon.need(page.lifetime.useful_for().saturating_add(page.stamp.at.elapsed()));
        true
    }

    pub(crate) fn note_error(&self, page: &Page, cause: String) {
        self.shelf.write().note_error(page, cause);
    }

    pub(crate) fn drop_page(&self, page: &Page) {
        self.remove_variants(&mut self.shelf.write(), page.site, &page.key.0, |held| {
            std::ptr::eq(held, page)
        });
    }

    /// The tags of what is stored at this path under this query, leaving its companions aside. `None` if it has none.
    pub(crate) fn tags_at(&self, site: SiteId, path: &FoldedPath, query: &str) -> Option<Vec<Tag>> {
        fn own(query: &str) -> impl Iterator<Item = &str> {
            query::parameters(query)
                .filter(|each| !each.is_of_a_router() && !each.tracks_by_default())
                .map(|each| each.0)
        }
        let shelf = self.shelf.read();
        let pages =
            shelf.catalog(site).at(path).filter_map(|id| shelf.get(id)).take(limits::VARIANTS_PER_URL);
        let is_the_page = |page: &&Arc<Page>| {
            page.path == *path
                && page.status.is_success()
                && own(page.key.path_and_query().1).eq(own(query))
                && !page.variant.is_segment_prefetch()
                && self.fence.check(page).is_ok()
        };
        let tags: Vec<_> = pages.filter(is_the_page).flat_map(|page| page.tags.iter().cloned()).collect();
        Some(tags).filter(|tags| !tags.is_empty())
    }

    /// The key of a page that is stored at the same path, under another query.
    pub(crate) fn neighbour_of(&self, page: &Page) -> Option<Key> {
        let shelf = self.shelf.read();
        let pages = shelf.catalog(page.site).at(&page.path).filter_map(|id| shelf.get(id));
        let is_neighbour = |other: &&Arc<Page>| {
            other.path == page.path && other.key.path_and_query().1 != page.key.path_and_query().1
        };
        Some(pages.take(limits::VARIANTS_PER_URL).find(is_neighbour)?.key.clone())
    }

    /// Hands over all of a site's pages, void ones too. The lock is not held meanwhile.
    pub(crate) fn in_batches(
        &self,
        site: SiteId,
        mut each: impl FnMut(&mut Vec<(ranked::PageId, Arc<Page>)>),
    ) {
        const BATCH: ranked::PageId = 1_024;
        let (mut batch, end) = (Vec::new(), self.shelf.read().end());
        for first in (0..end).step_by(BATCH as usize) {
            let shelf = self.shelf.read();
            let pages = (first..first + BATCH).filter_map(|id| Some((id, shelf.get(id)?)));
            batch.extend(pages.filter(|(_, page)| page.site == site).map(|(id, page)| (id, page.clone())));
            drop(shelf);
            each(&mut batch);
            batch.clear();
        }
    }

    /// Up to `most` of the pages that a selection names by tag, URL or prefix.
    pub(crate) fn named_by(&self, site: SiteId, selection: &Selection, most: usize) -> Vec<Arc<Page>> {
        let shelf = self.shelf.read();
        let pages = shelf.catalog(site).candidates(selection).take(most).filter_map(|id| shelf.get(id));
        pages.filter(|page| page.status.is_success() && self.is_good(page)).cloned().collect()
    }

    pub(crate) fn holds(&self, site: SiteId, key: &Key) -> bool {
        self.shelf.read().variants(site, &key.0).next().is_some()
    }

    pub(crate) fn drop_url(&self, site: SiteId, key: &Key) {
        self.remove_variants(&mut self.shelf.write(), site, &key.0, |_| true);
    }

    fn remove_variants(&self, shelf: &mut Shelf, site: SiteId, key: &str, unwanted: impl Fn(&Page) -> bool) {
        let ids: Vec<_> =
            shelf.variants(site, key).filter(|(_, page)| unwanted(page)).map(|(id, _)| id).collect();
        for id in ids {
            self.remove(shelf, id);
        }
    }

    /// Every page leaves through here, so a busted page is counted even if the sweep comes second.
    fn remove(&self, shelf: &mut Shelf, id: ranked::PageId) {
        let page = shelf.remove(id);
        self.budget.note_stored(shelf.bytes());
        page.count_outside(&self.budget);
        self.count(&page, self.fence.check(&page));
    }
}
