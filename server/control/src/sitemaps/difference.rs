//! What changed between two trees. A URL is known by its hash alone, whichever file lists it.

use std::collections::HashSet;

use model::{Progress, Seq};
use xxhash_rust::xxh3::xxh3_64;

use super::list::List;
use crate::{Control, Result};

#[derive(Default)]
pub(super) struct Difference {
    pub urls: u64,
    pub created: u64,
    /// Those whose `lastmod` moved.
    pub updated: Changed,
    pub removed: Changed,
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
    }
}

/// Each URL's hash and latest `lastmod`, in order.
async fn index(control: &Control, root: Seq, lists: &[&str]) -> Result<Vec<(u64, u64)>> {
    // Growing it would hold it twice.
    let size = sqlx::query_as("SELECT digest, urls FROM sitemap_lists WHERE root = $1").bind(root.0);
    let sizes: Vec<(String, i64)> =
        control.database.watched(async { Ok(size.fetch_all(&control.database.pool()).await?) }).await?;
    let urls = sizes
        .iter()
        .filter(|(digest, _)| lists.binary_search(&digest.as_str()).is_ok())
        .map(|(_, urls)| *urls as usize);
    let mut index = Vec::with_capacity(urls.sum());
    for digest in lists {
        let list = List::load(control, root, digest).await?;
        index.extend(list.entries().map(|(address, lastmod)| (xxh3_64(address.as_bytes()), lastmod)));
    }
    let sort = move || {
        index.sort_unstable_by_key(|&(hash, lastmod)| (hash, !lastmod));
        index.dedup_by_key(|(hash, _)| *hash);
        index
    };
    tokio::task::spawn_blocking(sort).await.map_err(|error| crate::Error::Unreadable(error.to_string()))
}

/// The entries of these hashes, each once.
async fn find(control: &Control, root: Seq, lists: &[&str], mut hashes: HashSet<u64>) -> Result<Changed> {
    let mut changed = Changed { count: hashes.len() as u64, list: List::default() };
    for digest in lists {
        if hashes.is_empty() {
            break;
        }
        for (address, lastmod) in List::load(control, root, digest).await?.entries() {
            if hashes.remove(&xxh3_64(address.as_bytes())) {
                changed.list.push_known(address, lastmod);
            }
        }
    }
    Ok(changed)
}

pub(super) async fn between(
    control: &Control,
    root: Seq,
    old_lists: &[&str],
    new_lists: &[&str],
) -> Result<Difference> {
    let (old, new) = (index(control, root, old_lists).await?, index(control, root, new_lists).await?);
    let (mut updated, mut removed, mut rest) = (HashSet::new(), HashSet::new(), new.iter().peekable());
    for &(hash, before) in &old {
        while rest.next_if(|(other, _)| *other < hash).is_some() {}
        match rest.next_if(|(other, _)| *other == hash) {
            Some(&(_, after)) if before != after && before != 0 && after != 0 => updated.insert(hash),
            Some(_) => false,
            None => removed.insert(hash),
        };
    }
    Ok(Difference {
        urls: new.len() as u64,
        created: (new.len() + removed.len() - old.len()) as u64,
        updated: find(control, root, new_lists, updated).await?,
        removed: find(control, root, old_lists, removed).await?,
    })
}
