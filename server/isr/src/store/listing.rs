//! What the store holds. Each of these sweeps first, so it shows no void page, and may block.

use std::ops::Bound;

use model::{Listing, PageRow, Pages, Problem, TagRow, bad_cursor};
use tokio::time::Instant;

use super::{Store, shelf::PageId, sweep::Tally};
use crate::{Prefix, Selection, SiteId, Tag};

/// It sorts before anything in a folded path, so positions sort as text in the order of the list.
const BEFORE_RANK: char = '\t';

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size {
    pub pages: u64,
    pub bytes: u64,
    pub tags: u64,
}

impl Store {
    pub fn size(&self, site: SiteId) -> Size {
        self.sweep();
        let shelf = self.shelf.read();
        let catalog = shelf.catalog(site);
        Size { pages: catalog.pages as u64, bytes: catalog.bytes as u64, tags: catalog.by_tag.len() as u64 }
    }

    /// Tags in byte order.
    pub fn tags(&self, site: SiteId, prefix: &str, after: Option<&str>, limit: usize) -> Listing<TagRow> {
        self.sweep();
        let start = after.filter(|after| *after >= prefix).map_or(Bound::Included(prefix), Bound::Excluded);
        let shelf = self.shelf.read();
        let rows = (shelf.catalog(site).by_tag.range::<str, _>((start, Bound::Unbounded)))
            .take_while(|(tag, _)| tag.as_str().starts_with(prefix))
            .map(|(tag, tagged)| TagRow {
                tag: tag.to_string(),
                pages: tagged.ids.len() as u64,
                bytes: tagged.bytes as u64,
                replicas: Vec::new(),
            });
        Listing::window(rows, limit, |row| row.tag.clone())
    }

    /// A tag's pages in no set order, or else all pages by path.
    pub fn pages(
        &self,
        site: SiteId,
        tag: Option<&Tag>,
        prefix: Option<&Prefix>,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Listing<PageRow>, Problem> {
        let read_cursor = |cursor: &'_ str| {
            let (path, rank) = cursor.rsplit_once(BEFORE_RANK)?;
            Some((Bound::Excluded((u64::from_str_radix(rank, 16).ok()?, PageId::MAX)), path.to_owned()))
        };
        let (after_id, from_path) = match cursor {
            Some(cursor) => read_cursor(cursor).ok_or_else(|| bad_cursor(cursor))?,
            None => (Bound::Unbounded, String::new()),
        };
        let prefix = prefix.map_or("/", Prefix::folded);

        self.sweep();
        let shelf = self.shelf.read();
        let catalog = shelf.catalog(site);
        let page = |(_, id): &(u64, PageId)| shelf.get(*id);
        let pages: Box<dyn Iterator<Item = _>> = match tag {
            Some(tag) => Box::new(
                (catalog.by_tag.get(tag).into_iter())
                    .flat_map(|tagged| tagged.ids.range((after_id, Bound::Unbounded)))
                    .filter_map(page)
                    .filter(|page| page.path.as_str().starts_with(prefix)),
            ),
            None => Box::new(catalog.under(prefix, &from_path).flat_map(|(path, ids)| {
                let after = if path.as_str() == from_path { after_id } else { Bound::Unbounded };
                ids.range((after, Bound::Unbounded)).filter_map(page).filter(move |page| page.path == *path)
            })),
        };
        let now = Instant::now();
        let rows = pages.map(|page| {
            let path = if tag.is_some() { "" } else { page.path.as_str() };
            page.row(format!("{path}{BEFORE_RANK}{:016x}", page.rank), now)
        });
        Ok(Listing::window(rows, limit, |row| row.position.clone()))
    }

    /// The pages that a bust of this selection would reach now.
    pub fn reach(&self, site: SiteId, selection: &Selection) -> Pages {
        self.sweep();
        let shelf = self.shelf.read();
        let mut tally = Tally::new(selection);
        for page in shelf.catalog(site).select(selection).into_iter().filter_map(|id| shelf.get(id)) {
            tally.add(page);
        }
        tally.finish()
    }
}
