//! Remembers the most requested of the pages that busts have taken, for the warming.

use std::{collections::BTreeSet, sync::Arc};

use http::{HeaderMap, header};
use parking_lot::Mutex;

use super::Store;
use crate::{
    SiteId,
    page::{Key, Page},
};

const MOST_PAGES: usize = 1_000;

type ByHits = BTreeSet<(u64, Arc<str>)>;

/// `None` on a site that is not warmed.
#[derive(Default)]
pub(super) struct Wanted(Mutex<Option<ByHits>>);

impl Wanted {
    pub fn note(&self, page: &Page) {
        if let Some(pages) = &mut *self.0.lock()
            && page.status.is_success()
            && !page.key.is_entry()
            && is_warmable(page)
            && pages.insert((page.hits(), page.key.0.clone()))
            && pages.len() > MOST_PAGES
        {
            pages.pop_first();
        }
    }
}

/// Warming opens pages as a browser does, so it would not bring back a variant that a script asked for.
fn is_warmable(page: &Page) -> bool {
    page.variant.matches(&HeaderMap::new())
        || (page.headers.iter())
            .any(|(name, value)| name == header::CONTENT_TYPE && value.as_bytes().starts_with(b"text/html"))
}

impl Store {
    pub fn remember_busted(&self, site: SiteId, is_wanted: bool) {
        let mut pages = self.wanted[site.index()].0.lock();
        *pages = is_wanted.then(|| pages.take().unwrap_or_default());
    }

    /// The host, path and query of the busted page that had the most hits.
    pub fn take_most_wanted(&self, site: SiteId) -> Option<String> {
        let key = Key(self.wanted[site.index()].0.lock().as_mut()?.pop_last()?.1);
        let (host, url) = key.split();
        Some(format!("{host}{url}"))
    }
}
