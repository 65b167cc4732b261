use std::sync::{Arc, atomic::Ordering::Relaxed};

use slab::Slab;

use super::catalog::Catalog;
use crate::{SiteId, page::Page};

pub(super) type PageId = u32;

/// All sites' pages under one budget of bytes.
pub(super) struct Shelf {
    pages: Slab<Arc<Page>>,
    catalogs: Vec<Catalog>,
    /// The clock hand of eviction.
    hand: usize,
}

impl Shelf {
    pub fn new(sites: usize) -> Self {
        Self { pages: Slab::new(), catalogs: (0..sites).map(|_| Catalog::default()).collect(), hand: 0 }
    }

    pub fn len(&self) -> usize {
        self.pages.len()
    }

    pub fn bytes(&self) -> usize {
        self.catalogs.iter().map(|catalog| catalog.bytes).sum()
    }

    pub fn catalog(&self, site: SiteId) -> &Catalog {
        &self.catalogs[site.index()]
    }

    pub fn note_error(&mut self, page: &Page, cause: String) {
        let held = self
            .variants(page.site, &page.key.0)
            .find(|(_, held)| std::ptr::eq(&***held, page))
            .map(|(id, _)| id);
        self.catalogs[page.site.index()].errors.extend(held.map(|id| ((page.rank, id), cause)));
    }

    pub fn get(&self, id: PageId) -> Option<&Arc<Page>> {
        self.pages.get(id as usize)
    }

    pub fn ids(&self) -> impl Iterator<Item = PageId> {
        self.pages.iter().map(|(id, _)| id as PageId)
    }

    /// Oldest first.
    pub fn variants(&self, site: SiteId, key: &str) -> impl DoubleEndedIterator<Item = (PageId, &Arc<Page>)> {
        self.catalog(site).variants(key).iter().map(|&id| (id, &self.pages[id as usize]))
    }

    pub fn insert(&mut self, page: Arc<Page>) {
        let slot = self.pages.vacant_entry();
        self.catalogs[page.site.index()].add(slot.key() as PageId, &page);
        slot.insert(page);
    }

    pub fn remove(&mut self, id: PageId) -> Arc<Page> {
        let page = self.pages.remove(id as usize);
        self.catalogs[page.site.index()].remove(id, &page);
        page
    }

    /// The next page that nobody has asked for since the hand last passed it. A new page takes the
    /// slot just behind the hand, so it has one whole turn to be asked for.
    pub fn next_to_evict(&mut self) -> Option<PageId> {
        while !self.pages.is_empty() {
            self.hand = (self.hand + 1) % self.pages.capacity();
            if self.pages.get(self.hand).is_some_and(|page| !page.visited.swap(false, Relaxed)) {
                return Some(self.hand as PageId);
            }
        }
        None
    }
}
