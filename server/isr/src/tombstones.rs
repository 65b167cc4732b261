use std::collections::BTreeMap;

use ahash::HashMap;

use model::{Gone, Seq, SiteName};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use crate::{FoldedPath, Tag, UrlRule};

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
    by_page: HashMap<FoldedPath, Vec<(Seq, Gone, UrlRule)>>,
    by_withdrawal: BTreeMap<Seq, Block>,
    /// Moves with every change.
    version: u64,
}

impl Blocked {
    fn add(&mut self, block: &Block) {
        self.version += 1;
        for url in &block.urls {
            self.by_page.entry(url.page().clone()).or_default().push((
                block.withdrawal,
                block.status,
                url.clone(),
            ));
        }
        (self.by_withdrawal.entry(block.withdrawal))
            .and_modify(|earlier| {
                earlier.urls.extend_from_slice(&block.urls);
                earlier.tags.extend_from_slice(&block.tags);
            })
            .or_insert_with(|| block.clone());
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
        for url in blocked.by_withdrawal.remove(&withdrawal).into_iter().flat_map(|block| block.urls) {
            if let Some(rules) = blocked.by_page.get_mut(url.page()) {
                rules.retain(|(owner, ..)| *owner != withdrawal);
                if rules.is_empty() {
                    blocked.by_page.remove(url.page());
                }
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
        let rules = blocked.by_page.get(&FoldedPath::of(path).page())?;
        rules.iter().filter(|(.., url)| url.covers_query(query)).map(|(_, status, _)| *status).max()
    }
}
