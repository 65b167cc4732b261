use std::sync::{Arc, atomic::Ordering::Relaxed};

use slab::Slab;

use super::{catalog::Catalog, eviction::Eviction, ranked::PageId};
use crate::{SiteId, page::Page};

/// All sites' pages under one budget of bytes.
pub(super) struct Shelf {
    pages: Slab<Arc<Page>>,
    catalogs: Vec<Catalog>,
    eviction: Eviction,
    bytes: usize,
}

impl Shelf {
    pub fn new(sites: usize, capacity: usize) -> Self {
        let catalogs = (0..sites).map(|_| Catalog::default()).collect();
        Self { pages: Slab::new(), catalogs, eviction: Eviction::new(capacity), bytes: 0 }
    }

    pub fn len(&self) -> usize {
        self.pages.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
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

    /// No id is this high.
    pub fn end(&self) -> PageId {
        self.pages.capacity() as PageId
    }

    /// Oldest first.
    pub fn variants(&self, site: SiteId, key: &str) -> impl DoubleEndedIterator<Item = (PageId, &Arc<Page>)> {
        self.catalog(site).variants(key).iter().map(|&id| (id, &self.pages[id as usize]))
    }

    pub fn insert(&mut self, page: Arc<Page>) {
        let slot = self.pages.vacant_entry();
        self.catalogs[page.site.index()].add(slot.key() as PageId, &page);
        self.eviction.insert(slot.key() as PageId, page.rank, page.weight, page.status.is_client_error());
        self.bytes += page.weight;
        slot.insert(page);
    }

    pub fn remove(&mut self, id: PageId) -> Arc<Page> {
        let page = self.pages.remove(id as usize);
        self.catalogs[page.site.index()].remove(id, &page);
        self.eviction.remove(id, page.rank);
        self.bytes -= page.weight;
        page
    }

    pub fn next_to_evict(&mut self) -> Option<PageId> {
        self.eviction.next(|id| self.pages[id as usize].visited.swap(false, Relaxed))
    }
}
