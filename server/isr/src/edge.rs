//! What an answer tells the edges: its keys, its stamp, and whether they may keep it.

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use model::{Seq, SiteName};
use names::{FoldedPath, Tag, address::split_url, edge_keys};

use crate::{
    headers::{
        self,
        cache_control::{self, CacheControl},
        vary::Variant,
    },
    lifetime::is_static_file,
};

/// The replica's cursor when it fetched the answer. A probe reads it to tell old from new.
pub const STAMP_HEADER: HeaderName = HeaderName::from_static("purgeboard-stamp");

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
        is_text: bool,
        stamp: Seq,
    ) -> Self {
        if edges.is_empty() {
            return Self::default();
        }
        let mut keys = edge_keys::of_page(site, [path, page], alias, tags);
        keys.extend(is_text.then(|| edge_keys::of_text(site)));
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
