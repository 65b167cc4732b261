//! The keys by which an edge finds the pages to purge. Answers and purges both get theirs from here.
//!
//! Every key starts with its site's name, since edges share one space of keys between hosts.

use std::fmt::Write;

use model::SiteName;
use sha2::{Digest, Sha256};

use crate::{address::FoldedPath, selection::Selection, tag::Tag};

/// Safe on every edge.
const KEY_BYTES: usize = 256;
/// A deeper prefix purges its ancestor at this depth.
const FOLDER_DEPTH: usize = 4;

/// Lower-case visible ASCII without a comma. Anything else is escaped, and a long key is hashed.
fn key(site: &SiteName, kind: &str, name: &str) -> String {
    let mut key = format!("{site}:{kind}:");
    let start = key.len();
    for byte in name.bytes() {
        if byte.is_ascii_graphic()
            && !byte.is_ascii_uppercase()
            && !matches!(byte, b',' | b'%' | b'"' | b'\\')
        {
            key.push(byte.into());
        } else {
            let _ = write!(key, "%{byte:02x}");
        }
    }
    if key.len() > KEY_BYTES {
        key.truncate(start);
        let _ = write!(key, "%%{:x}", Sha256::digest(name));
    }
    key
}

/// The folders that hold a path, from the root down.
fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').take(FOLDER_DEPTH + 1).map(|(at, _)| &path[..=at])
}

/// The keys that purge a selection. The root folder stands for the whole site.
pub fn purge_keys(site: &SiteName, selection: &Selection) -> Vec<String> {
    let prefixes = selection.folded_prefixes();
    (selection.tags_reached().map(|tag| key(site, "tag", tag.as_str())))
        .chain(selection.urls.iter().map(|url| key(site, "url", url.page().as_str())))
        .chain(prefixes.filter_map(|prefix| folders(prefix).last()).map(|folder| key(site, "dir", folder)))
        .chain((!selection.showing.is_empty()).then(|| of_text(site)))
        .collect()
}

/// On every page that has text. An edge cannot be asked what its pages say, so it drops them all.
pub fn of_text(site: &SiteName) -> String {
    key(site, "kind", "text")
}

/// Sorted, and each once. `page` is what `path` belongs to.
pub fn of_page(
    site: &SiteName,
    [path, page]: [&FoldedPath; 2],
    alias: Option<&FoldedPath>,
    tags: &[Tag],
) -> Vec<String> {
    let pages: Vec<_> = [page].into_iter().chain(alias).collect();
    let folders = pages.iter().chain([&path]).flat_map(|path| folders(path.as_str()));
    let mut keys: Vec<String> = (tags.iter().map(|tag| key(site, "tag", tag.as_str())))
        .chain(pages.iter().map(|page| key(site, "url", page.as_str())))
        .chain(folders.map(|folder| key(site, "dir", folder)))
        .collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}
