use std::{collections::BTreeMap, sync::Arc};

use ahash::HashMap;
use model::{Gone, Seq, SiteName};
use names::{FoldedPath, Subject, Tag, UrlRule, address::FoldedParameter};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// URLs that one withdrawal blocks.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub site: SiteName,
    pub withdrawal: Seq,
    pub status: Gone,
    pub urls: Vec<UrlRule>,
    /// Not blocked, but they tell what else may show the post.
    pub tags: Vec<Tag>,
    /// Blocked like `urls`, except to an editor who saves the page through one of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<UrlRule>,
    /// What answers are screened for. They replace those that the withdrawal had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subjects: Vec<Arc<Subject>>,
}

/// One site's blocked URLs. A URL stays blocked while any withdrawal names it.
#[derive(Default)]
pub(crate) struct Tombstones(RwLock<Blocked>);

#[derive(Default)]
struct Blocked {
    named: Pages,
    copies: Pages,
    by_withdrawal: BTreeMap<Seq, Block>,
    /// Moves with every change.
    version: u64,
}

#[derive(Default)]
struct Pages(HashMap<FoldedPath, Queries>);

impl Pages {
    fn add(&mut self, urls: &[UrlRule], status: Gone) {
        for url in urls {
            self.0.entry(url.page().clone()).or_default().add(url.parameters(), status);
        }
    }

    fn remove(&mut self, urls: &[UrlRule], status: Gone) {
        for url in urls {
            if self.0.get_mut(url.page()).is_some_and(|node| node.remove(url.parameters(), status)) {
                self.0.remove(url.page());
            }
        }
    }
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
                earlier.copies.extend_from_slice(&block.copies);
                if !block.subjects.is_empty() {
                    earlier.subjects.clone_from(&block.subjects);
                }
            })
            .or_insert_with(|| block.clone());
        self.named.add(&block.urls, whole.status);
        self.copies.add(&block.copies, whole.status);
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
        let Some(Block { urls, copies, status, .. }) = blocked.by_withdrawal.remove(&withdrawal) else {
            return;
        };
        blocked.named.remove(&urls, status);
        blocked.copies.remove(&copies, status);
    }

    pub fn is_empty(&self) -> bool {
        self.0.read().by_withdrawal.is_empty()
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
        self.blocks_unless(path, query, false)
    }

    pub fn blocks_unless(&self, path: &str, query: &str, spares_copies: bool) -> Option<Gone> {
        let blocked = self.0.read();
        if blocked.by_withdrawal.is_empty() {
            return None;
        }
        let path = FoldedPath::of(path);
        let likely = path.likely_page(query);
        let (page, query) = path.page_and_query(query);
        let lists = [Some(&blocked.named), (!spares_copies).then_some(&blocked.copies)];
        let pages = [Some(&page), likely.as_ref()].into_iter().flatten();
        let tombstones =
            pages.flat_map(|page| lists.into_iter().flatten().filter_map(move |list| list.0.get(page)));
        tombstones.filter_map(|queries| queries.weightiest(&UrlRule::parameters_in(&query))).max()
    }
}
