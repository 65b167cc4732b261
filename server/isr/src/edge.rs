//! The keys by which an edge finds the pages to purge. Answers and purges both get theirs from here.
//!
//! Every key starts with its site's name, since edges share one space of keys between hosts.

use std::fmt::Write;

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use model::{Seq, SiteName};
use sha2::{Digest, Sha256};

use crate::{
    FoldedPath, Selection, Tag,
    address::split_url,
    headers::{
        self,
        cache_control::{self, CacheControl},
        vary::Variant,
    },
    lifetime::is_static_file,
};

/// The replica's cursor when it fetched the answer. A probe reads it to tell old from new.
pub const STAMP_HEADER: HeaderName = HeaderName::from_static("purgeboard-stamp");

/// Safe on every edge.
const KEY_BYTES: usize = 256;
/// A deeper prefix purges its ancestor at this depth.
const FOLDER_DEPTH: usize = 4;

/// The header in which one kind of edge reads a page's keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyHeader {
    Xkey,
    SurrogateKey,
    CacheTag,
}

impl KeyHeader {
    /// Its name, the separator of its keys, and the most bytes that the edge takes.
    fn format(self) -> (&'static str, &'static str, usize) {
        match self {
            Self::Xkey => ("xkey", " ", 7_500),
            Self::SurrogateKey => ("surrogate-key", " ", 16_384),
            Self::CacheTag => ("cache-tag", ",", 16_000),
        }
    }
}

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
        .collect()
}

/// What an answer tells the edges.
#[derive(Debug, Default)]
pub(crate) struct EdgeFields {
    pub fields: Box<[(HeaderName, HeaderValue)]>,
    /// Its keys do not fit, so an edge that stored it could not be made to drop it.
    pub overflows: bool,
    /// Set if an edge would share it wrongly.
    pub privacy: Option<Privacy>,
}

/// How an answer is kept from the caches further out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Privacy {
    /// The visitor's browser may still keep it.
    Private,
    /// Edges differ in what they obey, so they are told twice.
    NoStore,
}

impl Privacy {
    pub fn of(edges: &[KeyHeader], path: &str, status: StatusCode, answer: &HeaderMap) -> Self {
        if edges.is_empty() || is_static_file(path, status, answer) { Self::Private } else { Self::NoStore }
    }

    /// For an answer that the gateway itself would share. Edges know nothing of the cookies that choose a
    /// variant, Cloudflare ignores `Vary`, and Fastly stores what says only `no-cache`.
    pub fn of_shareable(
        edges: &[KeyHeader],
        url: &str,
        variant: &Variant,
        status: StatusCode,
        answer: &HeaderMap,
    ) -> Option<Self> {
        let (path, query) = split_url(url);
        let is_misread = variant.is_personal()
            || (edges.contains(&KeyHeader::CacheTag) && !variant.shows_in(query))
            || (!edges.is_empty() && CacheControl::of_answer(answer).no_cache);
        is_misread.then(|| Self::of(edges, path, status, answer))
    }

    pub fn apply(self, answer: &mut HeaderMap) {
        match self {
            Self::NoStore if !CacheControl::parse(answer).private => cache_control::forbid_storing(answer),
            _ => cache_control::keep_private(answer),
        }
    }
}

impl EdgeFields {
    pub fn new(
        site: &SiteName,
        edges: &[KeyHeader],
        [path, page]: [&FoldedPath; 2],
        alias: Option<&FoldedPath>,
        tags: &[Tag],
        stamp: Seq,
    ) -> Self {
        if edges.is_empty() {
            return Self::default();
        }
        let pages: Vec<_> = [page].into_iter().chain(alias).collect();
        let folders = pages.iter().chain([&path]).flat_map(|path| folders(path.as_str()));
        let mut keys: Vec<String> = (tags.iter().map(|tag| key(site, "tag", tag.as_str())))
            .chain(pages.iter().map(|page| key(site, "url", page.as_str())))
            .chain(folders.map(|folder| key(site, "dir", folder)))
            .collect();
        keys.sort_unstable();
        keys.dedup();
        let field = |edge: &KeyHeader| {
            let (name, separator, most_bytes) = edge.format();
            let value = Some(keys.join(separator)).filter(|value| value.len() <= most_bytes)?;
            Some((HeaderName::from_static(name), headers::value(value)))
        };
        let fields: Option<Vec<_>> = edges.iter().map(field).collect();
        let overflows = fields.is_none();
        Self {
            fields: fields.into_iter().flatten().chain([(STAMP_HEADER, stamp.0.into())]).collect(),
            overflows,
            privacy: None,
        }
    }

    pub fn weight(&self) -> usize {
        size_of_val(&*self.fields) + self.fields.iter().map(|(_, value)| value.len()).sum::<usize>()
    }
}
