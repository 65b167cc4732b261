use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
};

use ahash::HashMap;
use names::{
    FoldedPath, Selection, Tag,
    implicit_tags::{AFTER_IMPLICIT, IMPLICIT},
};
use smallvec::SmallVec;

use super::ranked::{PageId, Ranked};
use crate::page::{Key, Page};

type Ids = SmallVec<[PageId; 4]>;

/// One site's pages by key, tag and path.
#[derive(Default)]
pub(super) struct Catalog {
    by_key: HashMap<Key, Ids>,
    pub by_tag: BTreeMap<Tag, Tagged>,
    /// A companion is here under its own path and under its page's.
    by_path: BTreeMap<FoldedPath, Ranked>,
    /// The tags that have more than one page, the most first.
    pub crowded: BTreeSet<(Reverse<usize>, Tag)>,
    /// Why a page's last refresh failed.
    pub errors: BTreeMap<(u64, PageId), String>,
    pub pages: usize,
    /// Those in `by_tag` that listings leave out.
    pub implicit_tags: usize,
    pub bytes: usize,
}

#[derive(Default)]
pub(super) struct Tagged {
    pub ids: Ranked,
    pub bytes: usize,
}

impl Catalog {
    pub fn add(&mut self, id: PageId, page: &Page) {
        self.pages += 1;
        self.bytes += page.weight;
        self.by_key.entry(page.key.clone()).or_default().push(id);
        for path in page.paths() {
            self.by_path.entry(path.clone()).or_default().insert((page.rank, id));
        }
        for tag in &page.tags {
            let tagged = self.by_tag.entry(tag.clone()).or_default();
            tagged.ids.insert((page.rank, id));
            self.implicit_tags += usize::from(tagged.ids.len() == 1 && tag.is_implicit());
            tagged.bytes += page.weight;
            recount(&mut self.crowded, tag, tagged.ids.len() - 1, tagged.ids.len());
        }
    }

    pub fn remove(&mut self, id: PageId, page: &Page) {
        self.pages -= 1;
        self.errors.remove(&(page.rank, id));
        self.bytes -= page.weight;
        if let Some(ids) = self.by_key.get_mut(&page.key) {
            ids.retain(|each| *each != id);
            if ids.is_empty() {
                self.by_key.remove(&page.key);
            }
        }
        for path in page.paths() {
            if self.by_path.get_mut(path).is_some_and(|ids| ids.remove((page.rank, id)) == 0) {
                self.by_path.remove(path);
            }
        }
        for tag in &page.tags {
            let Some(tagged) = self.by_tag.get_mut(tag) else { continue };
            tagged.bytes -= page.weight;
            recount(&mut self.crowded, tag, tagged.ids.len(), tagged.ids.len() - 1);
            if tagged.ids.remove((page.rank, id)) == 0 {
                self.by_tag.remove(tag);
                self.implicit_tags -= usize::from(tag.is_implicit());
            }
        }
    }

    pub fn variants(&self, key: &str) -> &[PageId] {
        self.by_key.get(key).map_or(&[], Ids::as_slice)
    }

    pub fn at(&self, path: &FoldedPath) -> impl Iterator<Item = PageId> + use<'_> {
        self.by_path.get(path).into_iter().flat_map(Ranked::ids)
    }

    /// The paths under a prefix, in order, starting at `from`.
    pub fn under<'a>(
        &'a self,
        prefix: &'a str,
        from: &str,
    ) -> impl Iterator<Item = (&'a FoldedPath, &'a Ranked)> + use<'a> {
        (self.by_path.range::<str, _>((Bound::Included(prefix.max(from)), Bound::Unbounded)))
            .take_while(move |(path, _)| path.as_str().starts_with(prefix))
    }

    /// The tags from `start` on, in byte order, leaping over those that Next.js gives by itself.
    pub fn tags_from<'a>(&'a self, start: Bound<&'a str>) -> impl Iterator<Item = (&'a Tag, &'a Tagged)> {
        let from = |start: Bound<&'a str>| self.by_tag.range::<str, _>((start, Bound::Unbounded));
        let is_past = matches!(start, Bound::Included(tag) | Bound::Excluded(tag) if tag >= AFTER_IMPLICIT);
        let after = from(if is_past { start } else { Bound::Included(AFTER_IMPLICIT) });
        from(start).take_while(|(tag, _)| tag.as_str() < IMPLICIT).chain(after)
    }

    /// The one tag that accounts for all that a selection names, if there is one.
    pub fn only_tag(&self, selection: &Selection) -> Option<&Tagged> {
        let mut tagged = selection.tags_reached().filter_map(|tag| self.by_tag.get(tag));
        tagged
            .next()
            .filter(|_| tagged.next().is_none() && selection.urls.is_empty() && selection.prefixes.is_empty())
    }

    /// The pages that a selection names. One that it names in several ways comes as often.
    pub fn candidates<'a>(&'a self, selection: &'a Selection) -> impl Iterator<Item = PageId> {
        let tagged =
            selection.tags_reached().filter_map(|tag| self.by_tag.get(tag)).map(|tagged| &tagged.ids);
        let named = selection.urls.iter().filter_map(|url| self.by_path.get(url.page()));
        let under = selection.folded_prefixes().flat_map(|prefix| self.under(prefix, "")).map(|(_, ids)| ids);
        named.chain(tagged).chain(under).flat_map(Ranked::ids)
    }

    /// Each page that a selection names, once.
    pub fn select(&self, selection: &Selection) -> Vec<PageId> {
        // The marks take a bit for each page in the store, which one page should not pay for.
        if self.candidates(selection).nth(1).is_none() {
            return self.candidates(selection).collect();
        }
        let mut seen = Vec::new();
        let is_new = |id: &PageId| {
            let (word, bit) = (*id as usize / 64, 1 << (id % 64));
            seen.resize(seen.len().max(word + 1), 0_u64);
            let before = seen[word];
            seen[word] |= bit;
            before & bit == 0
        };
        self.candidates(selection).filter(is_new).collect()
    }
}

fn recount(crowded: &mut BTreeSet<(Reverse<usize>, Tag)>, tag: &Tag, before: usize, after: usize) {
    if tag.is_implicit() {
        return;
    }
    if before > 1 {
        crowded.remove(&(Reverse(before), tag.clone()));
    }
    if after > 1 {
        crowded.insert((Reverse(after), tag.clone()));
    }
}
