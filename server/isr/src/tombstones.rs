use std::collections::BTreeMap;

use ahash::HashMap;
use model::{Gone, Seq, SiteName};
use names::{FoldedPath, Tag, UrlRule, address::FoldedParameter};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// URLs that one withdrawal blocks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub site: SiteName,
    pub withdrawal: Seq,
    pub status: Gone,
    pub urls: Vec<UrlRule>,
    /// Not blocked, but they tell what else may show the post.
    pub tags: Vec<Tag>,
}

/// One site's blocked URLs. A URL stays blocked while any withdrawal names it.
#[derive(Default)]
pub(crate) struct Tombstones(RwLock<Blocked>);

#[derive(Default)]
struct Blocked {
    by_page: HashMap<FoldedPath, Queries>,
    by_withdrawal: BTreeMap<Seq, Block>,
    /// Moves with every change.
    version: u64,
}

/// One page's tombstones, as a tree of their sorted parameters. A request visits only the branches that it has.
#[derive(Default)]
struct Queries {
    /// How many tombstones of each status end here.
    statuses: SmallVec<[(Gone, usize); 1]>,
    narrower: BTreeMap<FoldedParameter, Self>,
}

impl Queries {
    fn add(&mut self, parameters: &[FoldedParameter], status: Gone) {
        let end = parameters.iter().fold(self, |node, next| node.narrower.entry(next.clone()).or_default());
        match end.statuses.iter_mut().find(|(own, _)| *own == status) {
            Some((_, count)) => *count += 1,
            None => end.statuses.push((status, 1)),
        }
    }

    /// Returns whether nothing is left.
    fn remove(&mut self, parameters: &[FoldedParameter], status: Gone) -> bool {
        match parameters.split_first() {
            Some((first, rest)) => {
                if self.narrower.get_mut(first).is_some_and(|node| node.remove(rest, status)) {
                    self.narrower.remove(first);
                }
            }
            None => self.statuses.retain(|(own, count)| {
                *count -= usize::from(*own == status);
                *count > 0
            }),
        }
        self.statuses.is_empty() && self.narrower.is_empty()
    }

    fn weightiest(&self, given: &[FoldedParameter]) -> Option<Gone> {
        let unvisited = if self.narrower.is_empty() { &[] } else { given };
        let narrower = (unvisited.iter().enumerate())
            .filter_map(|(index, parameter)| self.narrower.get(parameter)?.weightiest(&given[index + 1..]));
        self.statuses.iter().map(|(status, _)| *status).chain(narrower).max()
    }
}

impl Blocked {
    fn add(&mut self, block: &Block) {
        self.version += 1;
        let whole = (self.by_withdrawal.entry(block.withdrawal))
            .and_modify(|earlier| {
                earlier.urls.extend_from_slice(&block.urls);
                earlier.tags.extend_from_slice(&block.tags);
            })
            .or_insert_with(|| block.clone());
        for url in &block.urls {
            self.by_page.entry(url.page().clone()).or_default().add(url.parameters(), whole.status);
        }
    }
}

impl Tombstones {
    pub fn block(&self, block: &Block) {
        self.0.write().add(block);
    }

    /// In one step, so that no URL is let through in between.
    pub fn replace<'a>(&self, blocks: impl Iterator<Item = &'a Block>) {
        let mut blocked = Blocked::default();
        blocks.for_each(|block| blocked.add(block));
        let mut current = self.0.write();
        *current = Blocked { version: current.version + 1, ..blocked };
    }

    pub fn lift(&self, withdrawal: Seq) {
        let mut blocked = self.0.write();
        blocked.version += 1;
        let Some(Block { urls, status, .. }) = blocked.by_withdrawal.remove(&withdrawal) else { return };
        for url in urls {
            if blocked.by_page.get_mut(url.page()).is_some_and(|node| node.remove(url.parameters(), status)) {
                blocked.by_page.remove(url.page());
            }
        }
    }

    pub fn version(&self) -> u64 {
        self.0.read().version
    }

    pub fn any_tagged(&self, tags: &[Tag]) -> bool {
        self.0.read().by_withdrawal.values().flat_map(|block| &block.tags).any(|tag| tags.contains(tag))
    }

    pub fn all(&self) -> Vec<Block> {
        self.0.read().by_withdrawal.values().cloned().collect()
    }

    /// The status to answer with, if the URL is blocked. Of several, the weightiest: 451, then 410.
    pub fn blocks(&self, path: &str, query: &str) -> Option<Gone> {
        let blocked = self.0.read();
        if blocked.by_page.is_empty() {
            return None;
        }
        let path = FoldedPath::of(path);
        let likely = path.likely_page(query);
        let (page, query) = path.page_and_query(query);
        let tombstones =
            [Some(page), likely].into_iter().flatten().filter_map(|page| blocked.by_page.get(&page));
        tombstones.filter_map(|queries| queries.weightiest(&UrlRule::parameters_in(&query))).max()
    }
}
