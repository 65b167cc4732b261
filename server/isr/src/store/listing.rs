//! What the store holds. Each of these sweeps first, so it shows no void page, and may block.

use std::{collections::BTreeMap, ops::Bound};

use model::{Listing, PageRow, Pages, Problem, TagOrder, TagRow, bad_cursor};
use names::{FoldedPath, Prefix, Selection, Tag};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{
    Store,
    catalog::{Catalog, Tagged},
    ranked::PageId,
    sweep::Tally,
};
use crate::{SiteId, limits, page::Page};

/// It sorts before anything in a folded path, so positions sort as text in the order of the list.
const BEFORE_RANK: char = '\t';
const NARROW_PREFIX: usize = 5_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size {
    pub pages: u64,
    pub bytes: u64,
    pub tags: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct PageFilter {
    pub tag: Option<Tag>,
    pub prefix: Option<Prefix>,
    /// Only pages whose last refresh failed.
    pub stuck: bool,
}

impl Catalog {
    fn row(&self, id: PageId, page: &Page, position: String, now: Instant) -> PageRow {
        PageRow { last_error: self.errors.get(&(page.rank, id)).cloned(), ..page.row(position, now) }
    }
}

impl Store {
    pub fn size(&self, site: SiteId) -> Size {
        self.sweep();
        let shelf = self.shelf.read();
        let catalog = shelf.catalog(site);
        Size {
            pages: catalog.pages as u64,
            bytes: catalog.bytes as u64,
            tags: (catalog.by_tag.len() - catalog.implicit_tags) as u64,
        }
    }

    /// By name, tags come in byte order.
    pub fn tags(
        &self,
        site: SiteId,
        prefix: &str,
        order: TagOrder,
        after: Option<&str>,
        limit: usize,
    ) -> Listing<TagRow> {
        self.sweep();
        let start = after.filter(|after| *after >= prefix).map_or(Bound::Included(prefix), Bound::Excluded);
        let shelf = self.shelf.read();
        let catalog = shelf.catalog(site);
        let by_name = catalog.tags_from(start).take_while(|(tag, _)| tag.as_str().starts_with(prefix));
        let row = |(tag, tagged): (&Tag, &Tagged)| TagRow {
            tag: tag.to_string(),
            pages: tagged.ids.len() as u64,
            bytes: tagged.bytes as u64,
            replicas: Vec::new(),
        };
        if order == TagOrder::Name {
            return Listing::window(by_name.map(row), limit, |row| row.tag.clone());
        }
        let crowded = catalog.crowded.iter().filter(|(_, tag)| tag.as_str().starts_with(prefix));
        let crowded = crowded.filter_map(|(_, tag)| catalog.by_tag.get_key_value(tag));
        let rows = crowded.chain(by_name.filter(|(_, tagged)| tagged.ids.len() == 1));
        Listing { items: rows.take(limit).map(row).collect(), next: None }
    }

    /// A tag's pages, or the stuck ones, in no set order; or else all pages by path.
    pub fn pages(
        &self,
        site: SiteId,
        filter: &PageFilter,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<Listing<PageRow>, Problem> {
        let read_cursor = |cursor: &'_ str| {
            let (path, rank) = cursor.rsplit_once(BEFORE_RANK)?;
            Some((Some((u64::from_str_radix(rank, 16).ok()?, PageId::MAX)), path.to_owned()))
        };
        let (after_id, from_path) = match cursor {
            Some(cursor) => read_cursor(cursor).ok_or_else(|| bad_cursor(cursor))?,
            None => (None, String::new()),
        };
        let prefix = filter.prefix.as_ref().map_or("/", Prefix::folded);

        self.sweep();
        let shelf = self.shelf.read();
        let catalog = shelf.catalog(site);
        let page = |id: PageId| Some((id, shelf.get(id)?));
        let under_prefix = || catalog.under(prefix, "").flat_map(|(_, ids)| ids.ids());
        let pages: Box<dyn Iterator<Item = _>> = match &filter.tag {
            _ if filter.stuck => Box::new(
                catalog
                    .errors
                    .range((after_id.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded))
                    .filter_map(|((_, id), _)| page(*id)),
            ),
            // A narrow prefix would be hard to find among a large tag's pages.
            Some(_) if filter.prefix.is_some() && under_prefix().nth(NARROW_PREFIX).is_none() => {
                let ranked: BTreeMap<_, _> =
                    under_prefix().filter_map(page).map(|(id, page)| ((page.rank, id), (id, page))).collect();
                Box::new(
                    ranked.into_iter().filter(|(place, _)| after_id < Some(*place)).map(|(_, page)| page),
                )
            }
            Some(tag) => Box::new(
                catalog
                    .by_tag
                    .get(tag)
                    .into_iter()
                    .flat_map(|tagged| tagged.ids.after(after_id))
                    .filter_map(page),
            ),
            None => Box::new(catalog.under(prefix, &from_path).flat_map(|(path, ids)| {
                let pages = ids.after(after_id.filter(|_| path.as_str() == from_path)).filter_map(page);
                pages.filter(move |(_, page)| page.path == *path)
            })),
        };
        let is_wanted = |page: &Page| {
            page.path.as_str().starts_with(prefix) && filter.tag.iter().all(|tag| page.tags.contains(tag))
        };
        let now = Instant::now();
        let rows = pages.filter(|(_, page)| is_wanted(page)).map(|(id, page)| {
            let path = if filter.stuck || filter.tag.is_some() { "" } else { page.path.as_str() };
            catalog.row(id, page, format!("{path}{BEFORE_RANK}{:016x}", page.rank), now)
        });
        Ok(Listing::window(rows, limit, |row| row.position.clone()))
    }

    /// The first few copies of one page.
    pub(crate) fn pages_at(&self, site: SiteId, path: &FoldedPath) -> Vec<PageRow> {
        self.sweep();
        let (shelf, now) = (self.shelf.read(), Instant::now());
        let catalog = shelf.catalog(site);
        let ids = catalog.at(path).take(limits::VARIANTS_PER_URL);
        ids.filter_map(|id| Some(catalog.row(id, shelf.get(id)?, String::new(), now))).collect()
    }

    /// The pages that a bust of this selection would reach now.
    pub fn reach(&self, site: SiteId, selection: &Selection) -> Pages {
        self.sweep();
        let shelf = self.shelf.read();
        let catalog = shelf.catalog(site);
        let mut tally = Tally::new(selection);
        // A flush and a single tag can be huge, and their counts are known.
        let known = selection
            .whole_site
            .then_some(catalog.pages)
            .or(catalog.only_tag(selection).map(|tagged| tagged.ids.len()));
        let ids = if known.is_some() {
            catalog.candidates(selection).take(Pages::SAMPLE).collect()
        } else {
            catalog.select(selection)
        };
        // Those of its URLs come first, and are all looked at, to tell which URLs have none.
        let named: usize = selection.urls.iter().map(|url| catalog.at(url.page()).count()).sum();
        ids.iter()
            .take(named + Pages::SAMPLE)
            .filter_map(|id| shelf.get(*id))
            .for_each(|page| tally.add(page));
        Pages { count: known.unwrap_or(ids.len()) as u64, ..tally.finish() }
    }
}
