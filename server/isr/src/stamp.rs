//! What a page carries for the fence: when it was fetched, and what a bust can name it by.

use std::sync::LazyLock;

use ahash::RandomState;
use model::Seq;
use names::{FoldedPath, Tag};
use tokio::time::Instant;

use crate::SiteId;

/// Where the fence stood when a fetch began.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stamp {
    pub epoch: u32,
    pub seq: Seq,
    pub at: Instant,
}

impl Stamp {
    pub fn of_body_from(self, earlier: Self) -> Self {
        Self { at: earlier.at, ..self }
    }
}

#[derive(Hash)]
pub(crate) enum Name<'a> {
    Site,
    Tag(&'a str),
    Url(&'a str),
    Prefix(&'a [u8]),
}

impl Name<'_> {
    /// Names are kept as hashes. A collision voids a page too many, never one too few.
    pub fn on(self, site: SiteId) -> u64 {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        HASHER.hash_one((site, self))
    }
}

/// All that a bust can name a page by, but for prefixes.
pub(crate) fn names_of<'a>(
    site: SiteId,
    urls: impl Iterator<Item = &'a FoldedPath>,
    tags: &'a [Tag],
) -> Box<[u64]> {
    let named = urls.map(|url| Name::Url(url.as_str())).chain(tags.iter().map(|tag| Name::Tag(tag.as_str())));
    named.chain([Name::Site]).map(|name| name.on(site)).collect()
}
