use std::collections::HashMap;

use model::Seq;
use parking_lot::RwLock;

use crate::{FoldedPath, UrlRule};

/// One site's blocked URLs. A URL stays blocked while any withdrawal names it.
#[derive(Default)]
pub(crate) struct Tombstones(RwLock<Blocked>);

#[derive(Default)]
struct Blocked {
    by_page: HashMap<FoldedPath, Vec<(Seq, UrlRule)>>,
    by_withdrawal: HashMap<Seq, Vec<FoldedPath>>,
}

impl Tombstones {
    pub fn block(&self, withdrawal: Seq, urls: &[UrlRule]) {
        let mut blocked = self.0.write();
        for url in urls {
            blocked.by_page.entry(url.page().clone()).or_default().push((withdrawal, url.clone()));
            blocked.by_withdrawal.entry(withdrawal).or_default().push(url.page().clone());
        }
    }

    pub fn lift(&self, withdrawal: Seq) {
        let mut blocked = self.0.write();
        for page in blocked.by_withdrawal.remove(&withdrawal).unwrap_or_default() {
            if let Some(rules) = blocked.by_page.get_mut(&page) {
                rules.retain(|(owner, _)| *owner != withdrawal);
                if rules.is_empty() {
                    blocked.by_page.remove(&page);
                }
            }
        }
    }

    pub fn blocks(&self, path: &str, query: &str) -> bool {
        let blocked = self.0.read();
        !blocked.by_page.is_empty()
            && (blocked.by_page.get(&FoldedPath::of(path).page()))
                .is_some_and(|rules| rules.iter().any(|(_, url)| url.covers_query(query)))
    }
}
