//! What changed between two trees. A URL is known by its hash alone, whichever file lists it.

use std::collections::HashSet;

use chrono::Utc;
use ledger::{Result, database::Database};
use model::{Progress, Seq, Time};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    lastmod::{self, ABSENT, FOLLOWS_THE_CLOCK, Move},
    list::{List, target},
};

#[derive(Default)]
pub(super) struct Difference {
    pub urls: u64,
    pub created: u64,
    /// Those whose `lastmod` moved.
    pub updated: Changed,
    pub removed: Changed,
    pub lastmod_ignored: u64,
}

#[derive(Default)]
pub(super) struct Changed {
    pub count: u64,
    pub list: List,
}

impl Difference {
    pub fn report(&self, progress: &mut Progress) {
        (progress.urls, progress.created, progress.updated) = (self.urls, self.created, self.updated.count);
        (progress.unchanged, progress.removed) =
            (self.urls - self.created - self.updated.count, self.removed.count);
        progress.lastmod_ignored = self.lastmod_ignored;
    }
}

/// Compares the trees of one root.
pub(super) struct Comparison<'a> {
    pub database: &'a Database,
    pub root: Seq,
    /// With no `hosts`, a generator may write whichever host it was asked under.
    pub ignores_hosts: bool,
}

impl Comparison<'_> {
    fn hash(&self, address: &str) -> u64 {
        xxh3_64(if self.ignores_hosts { target(address) } else { address }.as_bytes())
    }

    /// Each URL's hash and latest `lastmod`, in order.
    async fn index(&self, lists: &[&str]) -> Result<Vec<(u64, u64)>> {
        let (database, root) = (self.database, self.root);
        // Growing it would hold it twice.
        let size = sqlx::query_as("SELECT digest, urls FROM sitemap_lists WHERE root = $1").bind(root.0);
        let sizes: Vec<(String, i64)> =
            database.watched(async { Ok(size.fetch_all(&database.pool()).await?) }).await?;
        let urls = sizes
            .iter()
            .filter(|(digest, _)| lists.binary_search(&digest.as_str()).is_ok())
            .map(|(_, urls)| *urls as usize);
        let mut index = Vec::with_capacity(urls.sum());
        for digest in lists {
            let list = List::load(database, root, digest).await?;
            index.extend(list.entries().map(|(address, lastmod)| (self.hash(address), lastmod)));
        }
        let sort = move || {
            index.sort_unstable_by_key(|&(hash, lastmod)| (hash, !lastmod));
            index.dedup_by_key(|(hash, _)| *hash);
            index
        };
        tokio::task::spawn_blocking(sort).await.map_err(Into::into)
    }

    /// The entries of these hashes, each once.
    async fn find(&self, lists: &[&str], mut hashes: HashSet<u64>) -> Result<Changed> {
        let mut changed = Changed { count: hashes.len() as u64, list: List::default() };
        for digest in lists {
            if hashes.is_empty() {
                break;
            }
            for (address, lastmod) in List::load(self.database, self.root, digest).await?.entries() {
                if hashes.remove(&self.hash(address)) {
                    changed.list.push(address, lastmod);
                }
            }
        }
        Ok(changed)
    }

    pub async fn between(&self, old_lists: &[&str], old_at: Time, new_lists: &[&str]) -> Result<Difference> {
        let (old, new) = (self.index(old_lists).await?, self.index(new_lists).await?);
        let removed: HashSet<_> =
            old.iter().map(|(url, _)| *url).filter(|&url| lastmod_in(&new, url).is_none()).collect();
        let (mut moved, mut believed) = (HashSet::new(), HashSet::new());
        // Each file may have a generator, and so a clock, of its own.
        for digest in new_lists.iter().filter(|digest| old_lists.binary_search(digest).is_err()) {
            let dated = |(address, after)| {
                let url = self.hash(address);
                let before = lastmod_in(&old, url).filter(|before| *before != ABSENT)?;
                // One that has stopped following the clock counts: the page may have been edited between
                // the two readings.
                let counts =
                    ![ABSENT, FOLLOWS_THE_CLOCK].contains(&after) && lastmod_in(&new, url) == Some(after);
                counts.then_some(Move { url, before, after })
            };
            let list = List::load(self.database, self.root, digest).await?;
            let mut moves: Vec<_> = list.entries().filter_map(dated).collect();
            let dated = moves.len();
            moves.retain(|each| each.before != each.after);
            moved.extend(moves.iter().map(|each| each.url));
            lastmod::remove_restamped(&mut moves, dated, old_at, Utc::now());
            believed.extend(moves.iter().map(|each| each.url));
        }
        let clocks = new.iter().filter(|(_, lastmod)| *lastmod == FOLLOWS_THE_CLOCK).count();
        Ok(Difference {
            urls: new.len() as u64,
            created: (new.len() + removed.len() - old.len()) as u64,
            lastmod_ignored: (clocks + moved.len() - believed.len()) as u64,
            updated: self.find(new_lists, believed).await?,
            removed: self.find(old_lists, removed).await?,
        })
    }
}

fn lastmod_in(index: &[(u64, u64)], url: u64) -> Option<u64> {
    index.binary_search_by_key(&url, |(url, _)| *url).ok().map(|at| index[at].1)
}
